#include "diff/comparison.h"

#include <cmath>

#include "diff/pairing.h"
#include "diff/state.h"
#include "diff/trace.h"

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

/// Real kernels round more often than once for each primitive: a sum of k terms is about sqrt(k)
/// times as far off, and a function a few units in the last place.
void judge_rounding(const Side& reference, const std::vector<NamedTensor>& wanted,
                    const TensorsByName& got, std::vector<OutputDrift>& outputs) {
  Side ideal = reference;
  ideal.options.precision = Precision::Ideal;
  double margin = 8;
  const std::vector<NamedTensor> rounded = ideal.results([&](const Plan& plan) {
    margin += std::sqrt(static_cast<double>(longest_sum(plan.program())));
  });
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    OutputDrift& output = outputs[i];
    if (!output.drift.mismatch.empty() || !is_float(output.type.dtype)) continue;
    const Tensor& want = wanted[i].tensor;
    const double inevitable = std::max(largest_finite_error(rounded[i].tensor, want),
                                       unit_roundoff(output.type.dtype) * largest_magnitude(want));
    output.rounding = {margin * inevitable, output.drift.largest <= margin * inevitable,
                       std::isinf(output.drift.largest) &&
                           std::isinf(measure_drift(rounded[i].tensor, want, {}).largest),
                       propose_tolerance(got.at(output.other_name), want)};
  }
}

std::vector<NamedTensor> first_results(const Side& side) {
  try {
    return side.results(side.options.on_new_plan);
  } catch (const Error& error) {
    std::vector<Error> errors = errors_in(error);
    errors.back().note("this was in " + side.label, {});
    throw ErrorList(std::move(errors));
  }
}

bool is_all_nan(const Tensor& tensor) {
  if (!is_float(tensor.dtype()) || tensor.count() == 0) return false;
  for (std::int64_t i = 0, count = tensor.count(); i < count; ++i) {
    if (!std::isnan(tensor.number_at(i))) return false;
  }
  return true;
}

/// Sets the candidate's fetches.
std::vector<OutputDrift> pair_results(const Side& reference, const std::vector<NamedTensor>& wanted,
                                      Side& candidate) {
  const bool are_outputs = reference.fetches == default_fetches(reference.graph);
  std::vector<OutputDrift> outputs;
  candidate.fetches.clear();
  for (const auto& [name, tensor] : wanted) {
    const std::string other =
        (are_outputs ? pair_output : pair_fetch)(name, reference.graph, candidate.graph);
    outputs.push_back({.name = name,
                       .other_name = other,
                       .type = tensor.type(),
                       .is_dropped = are_outputs && is_inner_node(candidate.graph, other)});
    if (!other.empty()) candidate.fetches.push_back({other});
  }
  return outputs;
}

/// The outputs have been compared, and that stands even if their nodes cannot be.
void trace(const Side& reference, const Side& candidate, const std::vector<NamedTensor>& missed,
           const Limits& limits, Comparison& comparison) {
  try {
    comparison.divergence = trace_divergence(reference, candidate, missed, limits);
    if (comparison.divergence && !comparison.divergence->causes.empty()) {
      if (std::optional<Divergence> earlier = trace_state(reference, candidate, limits))
        comparison.divergence = std::move(earlier);
    }
  } catch (const Error& error) {
    comparison.trace_failure = error.message();
  }
  if (!comparison.divergence) return;
  // If no part shows it by itself, the whole model does.
  const auto& [name, tensor] = missed[0];
  const auto output = std::ranges::find(comparison.outputs, name, &OutputDrift::other_name);
  comparison.divergence->extracts.push_back(
      {name, tensor, output->drift.tolerance, limits.holds_dtypes, {}, candidate.run_first});
}

}  // namespace

bool Comparison::differs() const { return std::ranges::any_of(outputs, &OutputDrift::differs); }

Comparison compare_sides(const Side& reference, Side& candidate, const Limits& limits) {
  const std::vector<NamedTensor> wanted = first_results(reference);
  if (wanted.empty()) throw Error("there is no value to compare").hint("name one with --fetch");
  Comparison comparison{reference.label, candidate.label,
                        pair_results(reference, wanted, candidate)};
  TensorsByName got;
  for (auto& [name, tensor] : first_results(candidate)) got[name] = std::move(tensor);

  const bool is_widened = reference.options.precision == Precision::Float64;
  std::vector<NamedTensor> missed;
  std::vector<NamedTensor> retyped;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    OutputDrift& output = comparison.outputs[i];
    const Tensor& want = wanted[i].tensor;
    const auto result = got.find(output.other_name);
    if (result == got.end()) {
      output.drift = {.mismatch = "the candidate lacks it", .excess = HUGE_VAL};
      continue;
    }
    output.type = result->second.type();
    output.drift = measure_drift(result->second, want, limits);
    output.is_all_nan = !output.drift.differs() && is_all_nan(want);
    if (output.drift.differs()) missed.push_back({output.other_name, want});
    if (!is_widened && output.drift.mismatch.empty() && output.type.dtype != want.dtype()) {
      output.former_dtype = want.dtype();
      retyped.push_back({output.other_name, want});
    }
  }
  if (is_widened) judge_rounding(reference, wanted, got, comparison.outputs);
  if (!missed.empty()) {
    trace(reference, candidate, missed, limits, comparison);
  } else if (!retyped.empty()) {
    trace(reference, candidate, retyped, {limits.rtol, limits.atol, true}, comparison);
  }
  return comparison;
}

}  // namespace tsrun
