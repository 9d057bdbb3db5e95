#include "tools/diff/drift.h"

#include <array>
#include <charconv>
#include <cmath>

#include "core/non_finite.h"
#include "core/text.h"

namespace tsrun {
namespace {

/// The median, without zeros, since those of a relu say nothing about the scale.
double typical_magnitude(const Tensor& tensor) {
  std::vector<double> magnitudes;
  for (std::int64_t i = 0, count = tensor.count(); i < count; ++i) {
    const double magnitude = std::abs(tensor.number_at(i));
    if (magnitude > 0 && magnitude < infinity) magnitudes.push_back(magnitude);
  }
  if (magnitudes.empty()) return 0;
  const auto middle = magnitudes.begin() + (std::ssize(magnitudes) - 1) / 2;
  std::ranges::nth_element(magnitudes, middle);
  return *middle;
}

Tolerance tolerance_for(const Tensor& got, const Tensor& want, const Limits& limits) {
  if (!is_float(got.dtype())) return {0, 0};
  const Tolerance usual = Tolerance::default_for(
      size_of(got.dtype()) < size_of(want.dtype()) ? got.dtype() : want.dtype());
  const double rtol = limits.rtol.value_or(usual.rtol);
  if (limits.atol) return {rtol, *limits.atol};
  const double typical = rtol * typical_magnitude(want);
  const double scaled =
      std::max(typical, std::min(limits.leeway * std::max(usual.atol, typical), limits.noise));
  return {rtol, limits.rtol ? std::min(scaled, usual.atol) : scaled};
}

/// Infinite if just one is not finite.
double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : infinity;
}

/// A double cannot tell neighbouring 64-bit integers apart.
double distance_at(const Tensor& got, const Tensor& want, std::int64_t i) {
  const auto between = [](auto a, auto b) {
    return static_cast<double>(static_cast<std::uint64_t>(std::max(a, b)) -
                               static_cast<std::uint64_t>(std::min(a, b)));
  };
  if (got.dtype() == DType::Int64)
    return between(got.elements<std::int64_t>()[i], want.elements<std::int64_t>()[i]);
  if (got.dtype() == DType::UInt64)
    return between(got.elements<std::uint64_t>()[i], want.elements<std::uint64_t>()[i]);
  return distance(got.number_at(i), want.number_at(i));
}

/// The next of 1, 2, 5, 10, ...
double round_up(double number) {
  if (number <= 0) return 0;
  const auto exponent = static_cast<int>(std::floor(std::log10(number)));
  for (const int digit : {1, 2, 5, 10}) {
    const std::string text = cat(digit, "e", exponent);
    double candidate = 0;
    std::from_chars(text.data(), text.data() + text.size(), candidate);
    if (candidate >= number) return candidate;
  }
  return number;
}

}  // namespace

std::string roughly(double number) { return significant(number, 2); }

std::string Drift::text() const {
  if (!mismatch.empty()) return mismatch;
  if (unequal == 0) return "equal";
  if (wrong == 0) return cat("within tolerance, off by up to ", roughly(largest));
  std::string values = cat("got ", got, ", want ", want);
  if (index.empty()) return values;
  return cat(wrong, " of ", counted(count, "value"), wrong == 1 ? " is" : " are",
             " off; the worst is at ", index, ": ", values);
}

Drift measure_drift(const Tensor& got, const Tensor& want, const Limits& limits) {
  const bool are_floats = is_float(got.dtype()) && is_float(want.dtype());
  if (got.shape() != want.shape() ||
      (got.dtype() != want.dtype() && (!are_floats || limits.holds_dtypes)))
    return {.mismatch = cat("it is ", got.type(), ", not ", want.type()), .excess = infinity};
  Drift drift{.count = got.count(), .tolerance = tolerance_for(got, want, limits)};
  std::int64_t worst = -1;
  for (std::int64_t i = 0; i < drift.count; ++i) {
    const double excess = excess_at(got, want, i, drift.tolerance);
    if (excess == 0) continue;
    ++drift.unequal;
    drift.wrong += excess > 1 ? 1 : 0;
    if (got.dtype() != DType::String)
      drift.largest = std::max(drift.largest, distance_at(got, want, i));
    if (excess > drift.excess) std::tie(worst, drift.excess) = std::pair(i, excess);
  }
  if (worst < 0) return drift;
  drift.index = unravel(worst, got.shape());
  drift.got = shown_element(got, worst);
  drift.want = shown_element(want, worst);
  return drift;
}

Drift measure_change(const Literal& after, const Literal& before) {
  // Without a dtype they may be used as float64.
  if (!after.has_dtype && !before.has_dtype && after.tensor.dtype() == before.tensor.dtype())
    return measure_drift(after.tensor, before.tensor, {0.0, 0.0});
  return measure_drift(settle(after), settle(before), {0.0, 0.0});
}

std::optional<Tolerance> propose_tolerance(const Tensor& got, const Tensor& want) {
  // Other inputs and devices round otherwise.
  constexpr double room = 4;
  const double typical = typical_magnitude(want);
  double relative = 0;
  double absolute = 0;
  for (std::int64_t i = 0, count = got.count(); i < count; ++i) {
    const double magnitude = std::abs(want.number_at(i));
    const double off = distance(got.number_at(i), want.number_at(i));
    if (off == infinity) return std::nullopt;
    if (magnitude > 0 && magnitude >= typical && off < magnitude / 100) {
      relative = std::max(relative, off / magnitude);
    } else {
      absolute = std::max(absolute, off);
    }
  }
  const double rtol = round_up(room * std::max(relative, unit_roundoff(got.dtype())));
  return {{rtol, round_up(std::max(room * absolute, rtol * typical / room))}};
}

double largest_finite_error(const Tensor& got, const Tensor& want) {
  double largest = 0;
  for (std::int64_t i = 0, count = got.count(); i < count; ++i) {
    if (const double off = distance_at(got, want, i); off < infinity)
      largest = std::max(largest, off);
  }
  return largest;
}

}  // namespace tsrun
