#pragma once

#include <span>

#include "cli/commands.h"

// NOLINTNEXTLINE(readability-identifier-naming): CLI11's own, whose header is slow to compile.
namespace CLI {
class App;
}

namespace tsrun::cli {

struct Command {
  std::string_view name;
  std::string_view summary;
  std::string_view subject;  ///< What it cannot do without, if anything.
  std::string_view examples;
  int (*run)(const Options&, const Console&);
  void (*add_options)(CLI::App&, Options&);
};

/// The first is `run`.
std::span<const Command> all_commands();

/// Its own, and those that all commands on models share.
void add_options(const Command& command, CLI::App& app, Options& options);

}  // namespace tsrun::cli
