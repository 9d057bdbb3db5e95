#pragma once

#include "backends/catalog.h"
#include "schedule/schedule.h"

namespace tsrun {

/// The compiled kernels of a plan, and what each step comes to at the current sizes.
class PlanLaunches {
 public:
  struct Step {
    std::size_t bytes = 0;     ///< Of its value.
    Launch* launch = nullptr;  ///< Null if it is no kernel, or has no points.
  };

  /// All three must outlive it.
  PlanLaunches(const Program& program, const Schedule& schedule, DeviceCatalog& devices);

  /// Whether some size is a symbol.
  bool is_open() const { return !open_.empty(); }
  /// Has the devices compile the kernels.
  void compile();
  /// Sets the steps whose symbols are given from outside. Gives whether any has changed.
  bool resize(const Bindings& sizes);
  /// A step that is about to run. `sizes` has what the run has bound so far.
  const Step& at(int step, const Bindings& sizes) {
    if (steps_[step].is_late) resize_late(step, sizes);
    return steps_[step];
  }

  /// The most that each buffer must hold, as far as is known before the run.
  std::vector<std::size_t> buffer_bytes() const;
  std::size_t known_bytes(int step) const { return steps_[step].is_late ? 0 : steps_[step].bytes; }

 private:
  struct State : Step {
    Symbols symbols;
    Ints values;           ///< Those that it is set for.
    bool is_late = false;  ///< The plan itself binds one of its symbols.
    Dim points = 1;
    Dim terms = 1;
    std::unique_ptr<Launch> compiled;
    std::unique_ptr<Launch> without_terms;
  };

  bool resize(int step, const Bindings& sizes);
  void resize_late(int step, const Bindings& sizes);
  Device& device_of(int step) {
    return devices_[schedule_.buffers[schedule_.steps[step].output].device];
  }

  const Program& program_;
  const Schedule& schedule_;
  DeviceCatalog& devices_;
  std::vector<State> steps_;
  std::vector<int> open_;           ///< The steps that have symbols.
  std::vector<Device*> compilers_;  ///< The devices of its kernels.
};

}  // namespace tsrun
