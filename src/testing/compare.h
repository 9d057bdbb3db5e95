#pragma once

#include <optional>
#include <string>

#include "core/convert.h"

namespace tsrun {

/// A float passes if |got - want| <= atol + rtol * |want|.
struct Tolerance {
  double rtol;
  double atol;

  static Tolerance default_for(DType dtype);
};

/// How `got` falls short of `want`, or nothing if it does not. NaN equals NaN, an infinity equals
/// only itself, and all but floats are exact.
std::optional<std::string> compare(const Tensor& got, const Literal& want, Tolerance tolerance);

}  // namespace tsrun
