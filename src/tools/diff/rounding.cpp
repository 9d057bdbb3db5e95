#include "tools/diff/rounding.h"

#include <cmath>

namespace tsrun {
namespace {

/// How many terms the longest product or running sum has. Reductions accumulate in float64.
std::int64_t longest_sum(const Program& program) {
  std::int64_t longest = 1;
  for (const Instruction& instruction : program.instructions) {
    if (instruction.as<prim::MatMul>() != nullptr)
      longest = std::max(longest, program.usual_type(instruction.inputs[0]).shape.back());
    if (instruction.as<prim::Accumulate>() != nullptr)
      longest = std::max(longest, program.usual_type(instruction.inputs[0]).shape[1]);
    if (const auto* loop = instruction.as<prim::Loop>())
      longest = std::max(longest, longest_sum(*loop->body));
  }
  return longest;
}

bool is_far_off(double a, double b) {
  return std::abs(a - b) > std::max(std::abs(a), std::abs(b)) / 4;
}

/// The least magnitude among values that are small beside the others but far off, as a column in
/// other units may be. Rounding does that to few values, and not by the same amount in float64.
std::optional<double> find_small_faults(const NoisyResult& got, const NoisyResult& want) {
  if (!is_float(got.value.dtype()) || is_half(got.value.dtype()) || is_half(want.value.dtype()))
    return std::nullopt;
  const auto are_many = [&](const Ints& places) {
    return 1000 * std::ssize(places) > want.value.count();
  };
  Ints places;
  for (std::int64_t i = 0, count = want.value.count(); i < count; ++i) {
    if (is_far_off(got.value.number_at(i), want.value.number_at(i))) places.push_back(i);
  }
  if (!are_many(places)) return std::nullopt;
  const Tensor* got_wide = got.noise.wide(got.name);
  const Tensor* want_wide = want.noise.wide(want.name);
  if (got_wide == nullptr || want_wide == nullptr || got_wide->shape() != got.value.shape() ||
      want_wide->shape() != got.value.shape())
    return std::nullopt;
  const auto gap = [&](std::int64_t i) { return got.value.number_at(i) - want.value.number_at(i); };
  std::erase_if(places, [&](std::int64_t i) {
    return std::abs(got_wide->number_at(i) - want_wide->number_at(i) - gap(i)) >
           std::abs(gap(i)) / 1000;
  });
  if (!are_many(places)) return std::nullopt;
  double least = HUGE_VAL;
  for (const std::int64_t i : places) least = std::min(least, std::abs(gap(i)));
  return least;
}

}  // namespace

void RoundingNoise::measure() {
  if (margin_ > 0) return;
  margin_ = 8;
  Side exact = side_;
  exact.options.placement = {"cpu"};
  exact.options.precision = Precision::Float64;
  for (auto& [name, tensor] : exact.results()) wide_[name] = std::move(tensor);
  exact.options.precision = Precision::Ideal;
  const auto add_sums = [&](const Plan& plan) {
    margin_ += std::sqrt(static_cast<double>(longest_sum(plan.program())));
  };
  for (auto& [name, tensor] : exact.results(add_sums)) rounded_[name] = std::move(tensor);
}

double RoundingNoise::margin() {
  measure();
  return margin_;
}

const Tensor* RoundingNoise::wide(const std::string& result) {
  measure();
  const auto found = wide_.find(result);
  return found != wide_.end() ? &found->second : nullptr;
}

const Tensor* RoundingNoise::rounded(const std::string& result) {
  measure();
  const auto found = rounded_.find(result);
  const bool fits = found != rounded_.end() && found->second.shape() == wide_.at(result).shape();
  return fits ? &found->second : nullptr;
}

double RoundingNoise::of(const std::string& result) {
  const Tensor* tensor = rounded(result);
  return tensor != nullptr ? margin_ * largest_finite_error(*tensor, wide_.at(result)) : 0;
}

bool RoundingNoise::overflows(const std::string& result) {
  const Tensor* tensor = rounded(result);
  return tensor != nullptr && std::isinf(measure_drift(*tensor, wide_.at(result), {}).largest);
}

Limits limits_for(const NoisyResult& got, const NoisyResult& want, Limits limits, bool is_widened) {
  if (limits.atol) return limits;
  const auto differs = [&] { return measure_drift(got.value, want.value, limits).differs(); };
  // Against float64, a formula that magnifies rounding is itself what the user is looking for.
  limits.leeway = is_widened ? 1 : 10;
  if (differs()) return {limits.rtol};
  limits.noise = 0;
  if (differs()) limits.noise = std::max(got.noise.of(got.name), want.noise.of(want.name));
  if (differs()) return {.rtol = limits.rtol, .noise = limits.noise};
  if (const std::optional<double> least = find_small_faults(got, want)) limits.atol = *least / 2;
  return limits;
}

}  // namespace tsrun
