#include "tools/test/compare.h"

#include <cmath>
#include <cstring>

#include "core/error.h"
#include "core/non_finite.h"
#include "core/small_types.h"
#include "core/unicode.h"
#include "io/tensors/tensor_text.h"

namespace tsrun {

double excess_at(const Tensor& got, const Tensor& want, std::int64_t i, Tolerance tolerance) {
  if (got.dtype() == DType::String) return got.string_at(i) == want.string_at(i) ? 0 : infinity;
  const double a = got.number_at(i);
  const double b = want.number_at(i);
  if (!is_float(got.dtype())) {
    const std::size_t size = size_of(got.dtype());
    return std::memcmp(got.data() + i * size, want.data() + i * size, size) == 0
               ? 0
               : 2 + std::abs(a - b);
  }
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  if (!std::isfinite(a) || !std::isfinite(b)) return infinity;
  return std::abs(a - b) / (tolerance.atol + tolerance.rtol * std::abs(b));
}

double largest_magnitude(const Tensor& tensor) {
  double largest = 0;
  for (std::int64_t i = 0, count = tensor.count(); i < count; ++i) {
    if (std::isfinite(tensor.number_at(i)))
      largest = std::max(largest, std::abs(tensor.number_at(i)));
  }
  return largest;
}

bool has_no_finite_value(const Tensor& tensor) {
  if (!is_float(tensor.dtype()) || tensor.count() == 0) return false;
  for (std::int64_t i = 0, count = tensor.count(); i < count; ++i) {
    if (std::isfinite(tensor.number_at(i))) return false;
  }
  return true;
}

std::int64_t count_nans(const Tensor& tensor) {
  std::int64_t nans = 0;
  for (std::int64_t i = 0, count = tensor.count(); i < count; ++i)
    nans += std::isnan(tensor.number_at(i)) ? 1 : 0;
  return nans;
}

std::string_view non_finite_kind(const Tensor& tensor) {
  const std::int64_t nans = count_nans(tensor);
  return nans == tensor.count() ? "NaN" : nans == 0 ? "infinite" : "NaN or infinite";
}

void require_recordable(const std::vector<NamedTensor>& results) {
  for (const auto& [name, tensor] : results) {
    if (!has_no_finite_value(tensor)) continue;
    throw Error("'", name, "' is all ", non_finite_kind(tensor), ", so it is not recorded")
        .hint("`tsrun run --check-numerics` finds where that starts")
        .hint("if it is the right result, write it under `expect` yourself");
  }
}

std::string shown_element(const Tensor& tensor, std::int64_t index) {
  const std::string text = element_text(tensor, index);
  return tensor.dtype() == DType::String ? cat("\"", printable(abridged(text)), "\"") : text;
}

double unit_roundoff(DType dtype) {
  if (dtype == DType::Float16) return 0x1p-11;
  if (dtype == DType::BFloat16) return 0x1p-8;
  return dtype == DType::Float32 ? 0x1p-24 : 0x1p-53;
}

Tolerance Tolerance::default_for(DType dtype) {
  if (dtype == DType::Float16) return {1e-2, 1e-3};
  if (dtype == DType::BFloat16) return {4e-2, 1e-2};
  return {1e-4, 1e-5};
}

std::optional<std::string> compare(const Tensor& got, const Literal& want, Tolerance tolerance) {
  if (want.has_dtype && want.tensor.dtype() != got.dtype()) {
    return cat("its dtype is ", got.dtype(), ", not ", want.tensor.dtype());
  }
  // Nested lists cannot spell the axes after an empty one.
  const Shape& shape = want.tensor.shape();
  const bool is_cut_short = !want.has_dtype && !shape.empty() && shape.back() == 0 &&
                            got.rank() > std::ssize(shape) &&
                            std::equal(shape.begin(), shape.end(), got.shape().begin());
  if (shape != got.shape() && !is_cut_short)
    return cat("its shape is ", got.shape(), ", not ", shape);

  Tensor wanted;
  try {
    // In the result's own dtype, so that the text which tsrun printed passes at any tolerance.
    wanted = widened(convert(want, got.dtype()));
  } catch (const Error& error) {
    return cat("it is ", got.dtype(), ", which the expected value is not: ", error.message());
  }
  const Tensor wide = widened(got);
  std::int64_t wrong = 0;
  std::int64_t worst = 0;
  double worst_excess = 1;
  const std::int64_t count = got.count();
  for (std::int64_t i = 0; i < count; ++i) {
    const double off = excess_at(wide, wanted, i, tolerance);
    wrong += off > 1 ? 1 : 0;
    if (off > worst_excess) std::tie(worst, worst_excess) = std::pair(i, off);
  }
  if (wrong == 0) return std::nullopt;
  std::string values = cat(
      "got ", shown_element(got, worst), ", want ", shown_element(wanted, worst),
      is_float(got.dtype()) ? cat(" (rtol ", tolerance.rtol, ", atol ", tolerance.atol, ")") : "");
  if (got.rank() == 0) return values;
  return cat(wrong, " of ", counted(count, "value"), wrong == 1 ? " is" : " are",
             " off; the worst is at ", unravel(worst, got.shape()), ": ", values);
}

}  // namespace tsrun
