#pragma once

#include <functional>
#include <memory>

#include "cli/console.h"
#include "cli/options.h"

// NOLINTBEGIN(readability-identifier-naming): CLI11's own, whose header is slow to compile.
namespace CLI {
class App;
class Option;
}  // namespace CLI
// NOLINTEND(readability-identifier-naming)

namespace tsrun::cli {

/// The options of a command, for a parser to fill in, and what then runs it.
struct Invocation {
  std::shared_ptr<Options> options;
  std::function<int(const Console&)> run;
};

template <std::derived_from<Options> Own>
Invocation invocation(CLI::App& app, void (*declare)(CLI::App&, Own&),
                      int (*run)(const Own&, const Console&)) {
  const auto options = std::make_shared<Own>();
  declare(app, *options);
  return {options, [options, run](const Console& console) { return run(*options, console); }};
}

struct Command {
  std::string_view name;
  std::string_view summary;
  std::string_view subject;  ///< What it cannot do without, if anything.
  std::string_view examples;
  Invocation (*declare)(CLI::App&);
};

extern const Command run_command;
extern const Command eval_command;
extern const Command batch_command;
extern const Command train_command;
extern const Command check_command;
extern const Command test_command;
extern const Command diff_command;
extern const Command bench_command;
extern const Command show_command;
extern const Command convert_command;
extern const Command ops_command;
extern const Command devices_command;

}  // namespace tsrun::cli
