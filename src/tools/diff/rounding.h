#pragma once

#include "tools/diff/drift.h"
#include "tools/diff/side.h"

namespace tsrun {

/// How far rounding alone may move the results of one side. At the first question the side runs
/// twice more: in float64, and with each primitive's exact result rounded to the dtype as written.
class RoundingNoise {
 public:
  explicit RoundingNoise(const Side& side) : side_(side) {}

  /// The largest inevitable error of a result, times the margin.
  double of(const std::string& result);
  /// Whether even exact kernels would give an infinity or NaN that float64 does not.
  bool overflows(const std::string& result);
  /// Real kernels round more often than once for each primitive: a sum of k terms is about sqrt(k)
  /// times as far off, and a function a few units in the last place.
  double margin();
  /// The result in float64. Null if there is none.
  const Tensor* wide(const std::string& result);

 private:
  void measure();
  /// Null unless both runs gave it, in one shape.
  const Tensor* rounded(const std::string& result);

  const Side& side_;
  TensorsByName wide_;
  TensorsByName rounded_;
  double margin_ = 0;
};

/// One result of one side.
struct NoisyResult {
  const Tensor& value;
  const std::string& name;
  RoundingNoise& noise;
};

/// The limits under which to compare two results. Unless the user has set the atol, a difference
/// passes only if the values around it are much larger, or if rounding explains it.
Limits limits_for(const NoisyResult& got, const NoisyResult& want, Limits limits, bool is_widened);

}  // namespace tsrun
