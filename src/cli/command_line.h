#pragma once

#include "cli/console.h"

namespace tsrun::cli {

/// What `--help` says, for those who write completions.
struct OptionHelp {
  std::vector<std::string> names;  ///< With their dashes. None for a positional argument.
  std::string value;               ///< "FILE" or "text|json", say. Empty for a flag.
  std::string help;
  bool is_repeatable = false;
};
struct CommandHelp {
  std::string name;
  std::string summary;
  std::string examples;
  std::vector<OptionHelp> options;
};
std::vector<CommandHelp> describe_commands();

/// Runs a command line, given without the program's name, and gives its exit code.
int run_command_line(std::vector<std::string> arguments, const Console& console);

}  // namespace tsrun::cli
