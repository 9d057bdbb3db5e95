#include "cli/command_line.h"

int main(int argc, char** argv) {
  return tsrun::cli::run_command_line({argv + 1, argv + argc}, tsrun::cli::Console::standard());
}
