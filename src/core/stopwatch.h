#pragma once

#include <chrono>

namespace tsrun {

/// The time on a clock that never jumps. Only differences mean something.
inline double clock_milliseconds() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double, std::milli>(now).count();
}

struct Interval {
  double start = 0;  ///< By clock_milliseconds().
  double milliseconds = 0;

  double end() const { return start + milliseconds; }
};

/// Measures wall time from its making.
class Stopwatch {
 public:
  double milliseconds() const { return clock_milliseconds() - start_; }
  Interval interval() const { return {start_, milliseconds()}; }

 private:
  double start_ = clock_milliseconds();
};

}  // namespace tsrun
