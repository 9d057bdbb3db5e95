// Writes the files that derive from the command line's description and from the registry.

#include <iostream>

#include "core/error.h"
#include "generate/completions.h"
#include "generate/op_reference.h"
#include "io/file.h"

namespace tsrun::generate {
namespace {

std::string text_for(const std::vector<std::string>& words) {
  if (words.size() == 1 && words[0] == "ops") return op_reference();
  if (words.size() == 2) {
    const std::string script(read_file(words[1]).view());
    if (words[0] == "bash") return fill_in(script, bash_tables());
    if (words[0] == "zsh") return fill_in(script, zsh_tables());
    if (words[0] == "fish") return fill_in(script, fish_tables());
  }
  throw Error("usage: tsrun_generate ops OUT, or tsrun_generate bash|zsh|fish SCRIPT OUT");
}

}  // namespace
}  // namespace tsrun::generate

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + std::max(argc - 1, 1));
  tsrun::write_file(argv[argc - 1], {tsrun::generate::text_for(words)});
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
