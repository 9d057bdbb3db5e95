#include "backends/speed.h"

#include <algorithm>
#include <cmath>

#include "core/stopwatch.h"

namespace tsrun {

double Speed::gbps_for(double bytes) const {
  const auto last = static_cast<double>(copy_gbps.size() - 1);
  const double place = std::clamp(std::log2(std::max(bytes, 1.0) / smallest_copy) / 2, 0.0, last);
  const double below = std::floor(place);
  return std::lerp(copy_gbps[static_cast<std::size_t>(below)],
                   copy_gbps[static_cast<std::size_t>(std::ceil(place))], place - below);
}

double Speed::least_milliseconds(double flops, double bytes) const {
  return std::max(flops / gflops, bytes / gbps_for(bytes)) / 1e6;
}

double best_milliseconds(const std::function<double()>& run, double effort_milliseconds) {
  constexpr int fewest_tries = 4;
  constexpr double clock_tick_milliseconds = 1e-6;
  double best = run();
  const Stopwatch watch;
  for (int tries = 1; tries < fewest_tries || watch.milliseconds() < effort_milliseconds; ++tries)
    best = std::min(best, run());
  return std::max(best, clock_tick_milliseconds);
}

std::vector<double> measure_copies(std::size_t largest_buffer,
                                   const std::function<double(std::size_t bytes)>& copy) {
  std::vector<double> gbps;
  for (std::size_t traffic = Speed::smallest_copy;
       traffic <= Speed::largest_copy && traffic / 2 <= largest_buffer; traffic *= 4) {
    const double milliseconds = best_milliseconds([&] { return copy(traffic / 2); });
    gbps.push_back(static_cast<double>(traffic) / milliseconds / 1e6);
  }
  return gbps;
}

}  // namespace tsrun
