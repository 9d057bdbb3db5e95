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

/// The largest relative error of one rounding to that float type.
double unit_roundoff(DType dtype);

/// How many times its tolerance an element is off. It passes at 1 or less.
double excess_at(const Tensor& got, const Tensor& want, std::int64_t i, Tolerance tolerance);

/// The largest magnitude that is finite.
double largest_magnitude(const Tensor& tensor);

/// Whether it is of floats, has elements, and none is finite. Such a result equals that of almost
/// any other model that has gone wrong.
bool has_no_finite_value(const Tensor& tensor);

std::int64_t count_nans(const Tensor& tensor);

/// "NaN", "infinite" or "NaN or infinite", for such a tensor.
std::string_view non_finite_kind(const Tensor& tensor);

/// Throws for results that would be worthless as expected values.
void require_recordable(const std::vector<NamedTensor>& results);

/// For messages.
std::string shown_element(const Tensor& tensor, std::int64_t index);

/// How `got` falls short of `want`, or nothing if it does not. NaN equals NaN, an infinity equals
/// only itself, and all but floats are exact.
std::optional<std::string> compare(const Tensor& got, const Literal& want, Tolerance tolerance);

}  // namespace tsrun
