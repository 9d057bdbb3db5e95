#pragma once

#include "schedule/kernel.h"

namespace tsrun {

/// Devices are numbered by whoever places a program. This one holds feeds, constants and results.
inline constexpr int host_device = 0;

/// When a step runs.
enum class Phase : std::uint8_t {
  Setup,    ///< Once: whatever depends on no feed.
  Load,     ///< For each set of feeds: their transfers.
  Compute,  ///< In each run.
  Fetch,    ///< When the results are wanted: their transfers.
};

/// Kernels and transfers in order, and the memory that they use.
struct Schedule {
  /// One block of memory. Values whose lifetimes do not overlap share one.
  struct Buffer {
    int device = host_device;
    std::size_t bytes = 0;  ///< At the usual sizes.
    ValueId given = -1;     ///< The input or constant whose own memory this is, or -1.
    Phase written = Phase::Setup;
    bool is_temporary = false;  ///< Nothing after that phase reads it.
    bool is_late = false;       ///< Only the run tells its size.
    /// If not 0, it has no memory of its own: it takes some when it is written, and gives that back
    /// after so many reads.
    int pooled_reads = 0;
  };

  struct Step {
    enum class Kind : std::uint8_t { Launch, Transfer, Control };

    Kind kind;
    Phase phase;
    int kernel;  ///< Its place in `kernels`, or -1 for a transfer.
    ValueId value;
    std::vector<int> inputs;  ///< Buffers.
    int output;
    std::vector<int> waits;  ///< The buffers of its binders, until `needs` is known.
    int flag = -1;           ///< The host buffer of its kernel's condition, if there is one.

    /// An input that nothing reads after it, and that it would copy to the start of its output. If
    /// that may be written, it becomes the output.
    std::optional<std::size_t> reuses;
    /// That input is a variable, and it makes the new value of that.
    bool overwrites_variable = false;
    /// It rearranges a constant just before that is needed, to spare the memory of keeping it.
    bool is_deferred = false;

    /// It runs only when a step that runs needs it, as those of an untaken branch do not.
    bool is_lazy = false;
    /// The lazy steps that it needs: first those for its flag, and then those for its inputs.
    std::vector<int> needs;
    std::size_t flag_needs = 0;
  };

  std::vector<Kernel> kernels;
  std::vector<Buffer> buffers;
  std::vector<Step> steps;   ///< Sorted by phase.
  std::vector<int> results;  ///< A host buffer for each output of the program.
  std::vector<int> kept;     ///< A buffer for each value that the program keeps.
};

Schedule make_schedule(const Program& program, std::vector<Kernel> kernels,
                       const std::vector<int>& device_of, bool runs_once);

}  // namespace tsrun
