#include "tools/ranks/ranks.h"

#include <thread>

#include "core/stopwatch.h"

namespace tsrun {

bool can_add_up(DType dtype) {
  return dtype == DType::Float32 || dtype == DType::Float64 || dtype == DType::Int32 ||
         dtype == DType::Int64;
}

void wait_until(const std::function<bool()>& holds) {
  constexpr double eager_milliseconds = 2;
  constexpr double longest_pause = 4;
  // A pause is a small part of the time that is lost already.
  constexpr double pause_per_wait = 1.0 / 32;
  for (const Stopwatch watch; !holds();) {
    const double waited = watch.milliseconds();
    if (waited < eager_milliseconds) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::duration<double, std::milli>(
          std::min(waited * pause_per_wait, longest_pause)));
    }
  }
}

}  // namespace tsrun
