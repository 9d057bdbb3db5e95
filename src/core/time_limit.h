#pragma once

#include "core/error.h"

namespace tsrun {

/// While it lives, check_time() throws once that many seconds have passed. 0 is no limit.
class TimeLimit {
 public:
  explicit TimeLimit(double seconds);
  ~TimeLimit();
  TimeLimit(const TimeLimit&) = delete;
  TimeLimit& operator=(const TimeLimit&) = delete;

  Error error() const;

 private:
  friend void check_time();

  double seconds_;
  double end_milliseconds_;
  const TimeLimit* outer_;
};

/// For work that may go on without end. Throws an Abort if the time is up.
void check_time();

}  // namespace tsrun
