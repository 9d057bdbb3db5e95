#include "diff/rounding.h"

#include <cmath>

#include "diff/drift.h"

namespace tsrun {
namespace {

/// How many terms the longest product or running sum has. Reductions accumulate in float64.
std::int64_t longest_sum(const Program& program) {
  std::int64_t longest = 1;
  for (const Instruction& instruction : program.instructions) {
    if (instruction.as<prim::MatMul>() != nullptr)
      longest = std::max(longest, program[instruction.inputs[0]].type.shape.back());
    if (instruction.as<prim::Accumulate>() != nullptr)
      longest = std::max(longest, program[instruction.inputs[0]].type.shape[1]);
    if (const auto* loop = instruction.as<prim::Loop>())
      longest = std::max(longest, longest_sum(*loop->body));
  }
  return longest;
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

}  // namespace tsrun
