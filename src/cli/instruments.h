#pragma once

#include "cli/console.h"
#include "cli/options.h"
#include "runtime/session.h"
#include "tools/debug/debugger.h"
#include "tools/profile/curves.h"

namespace tsrun::cli {

/// The devices of a command that runs a model, with the profiler and the debugger that its options
/// ask for.
class Instruments {
 public:
  Instruments(const Options& options, const Console& console);

  /// Runs a command from its very start, and then writes the dump and the profile.
  int run(const std::function<int()>& command);

  Context& context() { return context_; }
  /// Null without one.
  Profiler* profiler() { return profiler_ ? &*profiler_ : nullptr; }
  /// Those of cli::session_options(), and the instruments.
  SessionOptions session_options(const Graph& graph);

  /// For the profile to show.
  Curves curves;

 private:
  void report_profile();

  const Options& options_;
  const Console& console_;
  std::optional<Profiler> profiler_;
  Context context_;
  Debugger debugger_;
};

}  // namespace tsrun::cli
