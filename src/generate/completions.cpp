#include "generate/completions.h"

#include <algorithm>

#include "cli/command_line.h"
#include "ops/registry.h"

namespace tsrun::generate {
namespace {

using cli::CommandHelp;
using cli::OptionHelp;

bool is_positional(const OptionHelp& option) { return option.names.empty(); }

/// What to offer for a value, told by its name in `--help`. It is a call of one of the functions
/// `_tsrun_offer_KIND` that each script defines.
std::string offer(const OptionHelp& option) {
  const std::string& value = option.value;
  const auto call = [](const std::string& kind) { return "_tsrun_offer_" + kind; };
  if (value.find('|') != std::string::npos) return call("words " + join(split(value, '|'), " "));
  if (value == "NAME=VALUE" || value == "NAME=@FILE") return call("feed_files");
  if (value == "[NAME=@]FILE") return call("data_files");
  if (value == "SPEC") return call("devices");
  if (value == "OP") return call("ops");
  if (value == "DIR") return call("folders");
  const bool is_file = is_positional(option) ? value != "EXPR" : value.starts_with("FILE");
  return call(is_file ? "files" : "nothing");
}

std::string offer_for_arguments(const CommandHelp& command) {
  const auto found = std::ranges::find_if(command.options, is_positional);
  return found != command.options.end() ? offer(*found) : "_tsrun_offer_nothing";
}

std::string escaped(std::string_view text, std::string_view special) {
  std::string result;
  for (const char c : text) {
    if (special.find(c) != std::string_view::npos) result += '\\';
    result += c;
  }
  return result;
}

std::string zsh_quoted(std::string_view text) {
  return cat("'", join(split(text, '\''), R"('\'')"), "'");
}

std::string fish_quoted(std::string_view text) { return cat("'", escaped(text, "\\'"), "'"); }

std::string op_names() { return join(registry().names(), " "); }

/// The branches of a `case` on "COMMAND OPTION", for the options that take a value.
std::string bash_value_branches(const CommandHelp& command) {
  std::string branches;
  for (const OptionHelp& option : command.options) {
    if (is_positional(option) || option.value.empty()) continue;
    std::vector<std::string> patterns;
    for (const std::string& name : option.names)
      patterns.push_back(cat("'", command.name, " ", name, "'"));
    branches += cat("    ", join(patterns, " | "), ") ", offer(option), " ;;\n");
  }
  return branches;
}

std::string option_names(const CommandHelp& command) {
  std::string names;
  for (const OptionHelp& option : command.options) {
    for (const std::string& name : option.names) names += " " + name;
  }
  return names;
}

/// A function that is one `case` on `subject`, and fails if no branch matches.
std::string case_function(std::string_view name, std::string_view subject,
                          std::string_view branches) {
  return cat("\n", name, "() {\n  case ", subject, " in\n", branches,
             "    *) return 1 ;;\n  esac\n}\n");
}

/// A specification for zsh's _arguments. The blank before an action has it called as it stands.
std::string zsh_option(const OptionHelp& option, const std::string& name) {
  const bool is_flag = option.value.empty();
  const std::string_view joint = is_flag ? "" : name.starts_with("--") ? "=" : "+";
  return zsh_quoted(cat(option.is_repeatable ? "*" : cat("(", join(option.names, " "), ")"), name,
                        joint, "[", escaped(option.help, "\\[]"), "]",
                        is_flag ? "" : cat(":", escaped(option.value, ":"), ": ", offer(option))));
}

std::string zsh_branch(const CommandHelp& command) {
  std::string branch = cat("    ", command.name, ") _arguments -S \\\n");
  for (const OptionHelp& option : command.options) {
    for (const std::string& name : option.names)
      branch += cat("      ", zsh_option(option, name), " \\\n");
  }
  return cat(branch, "      '*:argument: ", offer_for_arguments(command), "' ;;\n");
}

std::string fish_option(const OptionHelp& option) {
  std::string flags;
  for (const std::string& name : option.names)
    flags += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
  if (!option.value.empty()) flags += cat(" -x -a '(", offer(option), ")'");
  return cat(flags, " -d ", fish_quoted(option.help));
}

std::string fish_rules(const CommandHelp& command) {
  const std::string rule = cat("complete -c tsrun -n '_tsrun_is_in ", command.name, "'");
  std::string rules = cat("\nset -ga _tsrun_commands ", command.name, "\n",
                          "complete -c tsrun -n _tsrun_wants_command -a ", command.name, " -d ",
                          fish_quoted(command.summary), "\n");
  for (const OptionHelp& option : command.options) {
    if (!is_positional(option)) rules += cat(rule, fish_option(option), "\n");
  }
  return cat(rules, rule, " -a '(", offer_for_arguments(command), ")'\n");
}

}  // namespace

std::string bash_tables() {
  std::vector<std::string> names;
  std::string options;
  std::string values;
  std::string arguments;
  for (const CommandHelp& command : cli::describe_commands()) {
    names.push_back(command.name);
    options += cat("    ", command.name, ") _tsrun_offer_words", option_names(command), " ;;\n");
    values += bash_value_branches(command);
    arguments += cat("    ", command.name, ") ", offer_for_arguments(command), " ;;\n");
  }
  return cat("_tsrun_commands() { echo ", join(names, " "), "; }\n",
             "_tsrun_offer_ops() { _tsrun_offer_words ", op_names(), "; }\n",
             case_function("_tsrun_offer_options", "$1", options),
             case_function("_tsrun_offer_value", R"("$1 $2")", values),
             case_function("_tsrun_offer_arguments", "$1", arguments));
}

std::string zsh_tables() {
  std::string commands;
  std::string branches;
  for (const CommandHelp& command : cli::describe_commands()) {
    commands += cat("  ", zsh_quoted(cat(command.name, ":", command.summary)), "\n");
    branches += zsh_branch(command);
  }
  return cat("_tsrun_commands=(\n", commands, ")\n",  //
             "_tsrun_offer_ops() { _tsrun_offer_words ", op_names(), " }\n",
             case_function("_tsrun_complete_command", "$1", branches));
}

std::string fish_tables() {
  std::string tables = cat("function _tsrun_offer_ops\n    _tsrun_offer_words ", op_names(),
                           "\nend\n\nset -g _tsrun_commands\n");
  for (const CommandHelp& command : cli::describe_commands()) tables += fish_rules(command);
  return tables;
}

std::string fill_in(std::string script, std::string_view tables) {
  constexpr std::string_view marker = "# @TABLES@\n";
  const std::size_t at = script.find(marker);
  if (at == std::string::npos) throw Error("the script has no place for the tables");
  return script.replace(at, marker.size(), tables);
}

}  // namespace tsrun::generate
