#pragma once

#include "ir/program.h"

namespace tsrun {

enum class Precision : std::uint8_t {
  AsWritten,
  Float64,
  /// Each primitive works in float64, and its result is rounded once to the dtype as written. That
  /// shows how much error is inevitable, whatever the kernels for that dtype do.
  Ideal,
};

/// Inputs and kept values keep their dtypes. Unless it is as written, float outputs are float64.
Program in_precision(Program program, Precision precision);

}  // namespace tsrun
