#pragma once

#include "backends/device.h"
#include "ir/program.h"
#include "schedule/fusion.h"

// What the runs of a program will take, as far as can be told before the first.

namespace tsrun {

/// Of one run, at the usual sizes.
struct RunForecast {
  Cost cost;
  double weight_bytes = 0;  ///< That products read, if they are too many for a cache.
  double transferred_bytes = 0;
  std::size_t largest_bytes = 0;
};

RunForecast forecast_run(const Program& program);

/// The kernels that the first GPU has not cached, with a variant counting as one.
struct CompileForecast {
  std::int64_t kernels;
  double seconds;
};

/// It fuses the program, but loads no driver.
CompileForecast forecast_compiling(const Program& program, const DeviceOptions& options,
                                   std::int64_t runs);

/// The largest value that a device other than the host would hold. Fusion stores few, and never
/// the scores of an attention. Without `device_of`, all that can be is on a GPU.
std::size_t largest_stored_bytes(const Program& program, const FusionOptions& options,
                                 std::vector<int> device_of = {});

}  // namespace tsrun
