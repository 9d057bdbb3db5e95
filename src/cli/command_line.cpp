// Parses the arguments, gives help, and turns errors into exit codes.

#include "cli/command_line.h"

#include <CLI/CLI.hpp>
#include <filesystem>

#include "cli/limits.h"
#include "cli/shared_options.h"
#include "core/current_error.h"

namespace tsrun::cli {
namespace {

constexpr std::array commands = {&run_command,     &eval_command,  &batch_command,
                                 &train_command,   &check_command, &test_command,
                                 &diff_command,    &bench_command, &show_command,
                                 &convert_command, &ops_command,   &devices_command};

const Command* find_command(std::string_view name) {
  const auto* const found = std::ranges::find(commands, name, &Command::name);
  return found == commands.end() ? nullptr : *found;
}

/// Its own options, and those that all commands on models share.
Invocation declare(const Command& command, CLI::App& app) {
  Invocation made = command.declare(app);
  if (!command.subject.empty()) add_limit_options(app, *made.options);
  return made;
}

OptionHelp describe_option(const CLI::Option& option) {
  OptionHelp help{
      .help = option.get_description(),
      .is_repeatable = option.get_multi_option_policy() == CLI::MultiOptionPolicy::TakeAll};
  for (const std::string& name : option.get_snames()) help.names.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) help.names.push_back("--" + name);
  if (option.get_items_expected_max() > 0) help.value = option.get_type_name();
  if (help.names.empty() && help.value.empty()) help.value = option.get_name();
  return help;
}

std::string overview() {
  std::string text =
      "Evaluates tensor graphs on the CPU and on OpenCL devices.\n"
      "Usage: tsrun [run] MODEL [OPTIONS]\n"
      "       tsrun COMMAND [ARGUMENTS] [OPTIONS]\n\nCommands:\n";
  for (const Command* command : commands) {
    text += cat("  ", command->name, std::string(10 - command->name.size(), ' '), command->summary,
                "\n");
  }
  text += "\nExamples:\n";
  for (const Command* command : commands)
    text += cat(command->examples.substr(0, command->examples.find('\n')), "\n");
  return text +
         "\n`tsrun COMMAND --help` lists a command's options, and `man tsrun` is the manual.\n";
}

/// Removes the command's name from `arguments`. Without one the command is `run`.
const Command& take_command(std::vector<std::string>& arguments) {
  const std::string first = arguments[0];
  if (const Command* command = find_command(first)) {
    arguments.erase(arguments.begin());
    return *command;
  }
  std::error_code ignored;
  if (first.find_first_of("./-") != std::string::npos || std::filesystem::exists(first, ignored))
    return run_command;
  std::vector<std::string> names;
  names.reserve(commands.size());
  for (const Command* command : commands) names.emplace_back(command->name);
  throw Error("'", first, "' is neither a command nor a file")
      .hint(suggestion(first, names, "the commands are"));
}

/// Throws for what CLI11 left over, apart from an expression such as -x, which it took for options.
void take_leftovers(const CLI::App& app, const Command& command, Options& options) {
  for (const std::string& word : app.remaining()) {
    if (word == "--") continue;
    if (&command == &eval_command && options.arguments.empty() && !word.starts_with("--")) {
      options.arguments = {word};
    } else if (word.starts_with('-')) {
      std::vector<std::string> names;
      for (const CLI::Option* option : app.get_options()) {
        for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
      }
      throw Error("unknown option '", word, "'")
          .hint(suggestion(word.substr(0, word.find('=')), names));
    } else {
      throw Error("unexpected argument '", word, "'")
          .hint(&command == &train_command ? "give the data with --data FILE"
                                           : "quote a value that holds spaces");
    }
  }
}

int dispatch(std::vector<std::string> arguments, const Console& console) {
  if (arguments.empty()) {
    console.err(overview());
    return exit_code::bad_input;
  }
  if (arguments[0] == "help" && arguments.size() > 1) arguments = {arguments[1], "--help"};
  if (arguments[0] == "--help" || arguments[0] == "-h" || arguments[0] == "help" ||
      arguments[0] == "--version") {
    console.out(arguments[0] == "--version" ? "tsrun " TSRUN_VERSION "\n" : overview());
    return exit_code::success;
  }

  // Only the chosen command's options are built, which shortens the start.
  const Command& command = take_command(arguments);
  CLI::App app(cat(command.summary, "."), cat("tsrun ", command.name));
  app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  app.allow_extras();
  const Invocation call = declare(command, app);
  Options& options = *call.options;
  const std::string help = cat("`tsrun ", command.name, " --help` lists the options");
  try {
    std::ranges::reverse(arguments);
    app.parse(arguments);
    take_leftovers(app, command, options);
    if (options.arguments.empty() && !command.subject.empty())
      throw Error(command.name, " needs ", command.subject);
  } catch (const CLI::CallForHelp&) {
    console.out(cat(app.help(), "Examples:\n", command.examples, "\n"));
    return exit_code::success;
  } catch (const CLI::ParseError& error) {
    throw Error(error.what()).hint(help);
  } catch (Error& error) {
    error.hint(help);
    throw;
  }
  const LimitsInForce limits(options);
  try {
    return call.run(console);
  } catch (const std::bad_alloc&) {
    throw current_error();  // It names the limit, which must still be in force.
  }
}

}  // namespace

std::vector<CommandHelp> describe_commands() {
  std::vector<CommandHelp> all;
  for (const Command* command : commands) {
    CLI::App app;
    const Invocation unused = declare(*command, app);
    all.push_back({cat(command->name), cat(command->summary), cat(command->examples)});
    for (const CLI::Option* option : app.get_options())
      all.back().options.push_back(describe_option(*option));
  }
  return all;
}

int run_command_line(std::vector<std::string> arguments, const Console& console) {
  try {
    return dispatch(std::move(arguments), console);
  } catch (const std::exception&) {
    const ErrorList error = current_error();
    console.report(error);
    return exit_code::of(error);
  }
}

}  // namespace tsrun::cli
