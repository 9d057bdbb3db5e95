#include "backends/opencl/build_helpers.h"
#include "cli/command_line.h"

int main(int argc, char** argv) {
  if (argc == 4 && argv[1] == tsrun::opencl::build_helper_flag)
    return tsrun::opencl::help_to_build(argv[2], argv[3]);
  tsrun::cli::Console console = tsrun::cli::Console::standard();
  console.executable = "/proc/self/exe";
  return tsrun::cli::run_command_line({argv + 1, argv + argc}, console);
}
