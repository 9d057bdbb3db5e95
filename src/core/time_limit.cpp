#include "core/time_limit.h"

#include "core/abort.h"
#include "core/stopwatch.h"

namespace tsrun {
namespace {

const TimeLimit* in_force = nullptr;

}  // namespace

TimeLimit::TimeLimit(double seconds)
    : seconds_(seconds),
      end_milliseconds_(clock_milliseconds() + seconds * 1000),
      outer_(in_force) {
  if (seconds > 0) in_force = this;
}

TimeLimit::~TimeLimit() { in_force = outer_; }

Error TimeLimit::error() const {
  return Error("it ran past the time limit of ", seconds_, " s").hint("--timeout sets that limit");
}

void check_time() {
  if (in_force != nullptr && clock_milliseconds() > in_force->end_milliseconds_)
    throw Abort(Abort::Cause::Time, in_force->error());
}

}  // namespace tsrun
