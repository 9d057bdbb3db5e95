#pragma once

#include <functional>
#include <vector>

namespace tsrun {

/// The best that a device does on the plainest work, which is the yardstick for its kernels.
struct Speed {
  /// Copies are timed for this many bytes of traffic, and for four times as many, and so on.
  static constexpr std::size_t smallest_copy = 4096;
  static constexpr std::size_t largest_copy = std::size_t{256} << 20;

  double gflops = 0;  ///< Of float32 multiply-adds.
  /// GB/s, read plus written, for each size. Small copies stay in a cache.
  std::vector<double> copy_gbps;
  // Each is 0 unless the device has faster arithmetic for them.
  double int8_gflops = 0;  ///< Of 8-bit integers.
  double half_gflops = 0;  ///< Of 16-bit floats.

  /// For a copy of any size, by interpolation.
  double gbps_for(double bytes) const;
  /// The time for the arithmetic alone or for the traffic alone, whichever is longer.
  double least_milliseconds(double flops, double bytes) const;
};

/// The shortest of the times that `run` gives, over a few tries.
double best_milliseconds(const std::function<double()>& run, double effort_milliseconds = 15);

/// Gives Speed::copy_gbps. `copy` moves that many bytes, and gives the time that it took.
std::vector<double> measure_copies(std::size_t largest_buffer,
                                   const std::function<double(std::size_t bytes)>& copy);

}  // namespace tsrun
