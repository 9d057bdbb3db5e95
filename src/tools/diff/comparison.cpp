#include "tools/diff/comparison.h"

#include <cmath>

#include "io/tensors/tensor_text.h"
#include "tools/diff/pairing.h"
#include "tools/diff/rounding.h"
#include "tools/diff/state.h"
#include "tools/diff/trace.h"

namespace tsrun {
namespace {

struct FirstResults {
  std::vector<NamedTensor> tensors;
  std::map<std::string, Labels> labels;
};

FirstResults first_results(const Side& side) {
  try {
    const std::unique_ptr<Session> session = side.start(side.options.on_new_plan);
    FirstResults results{session->run(side.feeds, side.fetches)};
    for (std::size_t i = 0; i < results.tensors.size(); ++i)
      results.labels[results.tensors[i].name] = session->current().labels.at(i);
    return results;
  } catch (const Error& error) {
    std::vector<Error> errors = errors_in(error);
    errors.back().note("this was in " + side.label, {});
    throw ErrorList(std::move(errors));
  }
}

/// NaN shows nothing in any output. An infinity or an empty tensor may be right, beside other
/// results.
void mark_blanks(const std::vector<NamedTensor>& wanted, std::vector<OutputDrift>& outputs) {
  const bool has_value = std::ranges::any_of(wanted, shows_value, &NamedTensor::tensor);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& want = wanted[i].tensor;
    if (outputs[i].drift.differs()) continue;
    if (has_no_finite_value(want) && (!has_value || count_nans(want) > 0)) {
      outputs[i].blank = cat("all ", non_finite_kind(want));
    } else if (!has_value) {
      outputs[i].blank = "empty";
    }
  }
}

void judge_rounding(RoundingNoise& noise, const std::vector<NamedTensor>& wanted,
                    const TensorsByName& got, std::vector<OutputDrift>& outputs) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    OutputDrift& output = outputs[i];
    if (!output.drift.mismatch.empty() || !is_float(output.type.dtype)) continue;
    const Tensor& want = wanted[i].tensor;
    const double bound =
        std::max(noise.of(output.name),
                 noise.margin() * unit_roundoff(output.type.dtype) * largest_magnitude(want));
    output.rounding = {bound, output.drift.largest <= bound,
                       std::isinf(output.drift.largest) && noise.overflows(output.name),
                       propose_tolerance(got.at(output.other_name), want)};
  }
}

/// Sets the candidate's fetches.
std::vector<OutputDrift> pair_results(const Side& reference, const std::vector<NamedTensor>& wanted,
                                      Side& candidate) {
  const bool are_outputs = reference.fetches == default_fetches(reference.graph);
  const OutputPairs pairs(reference.graph, candidate.graph);
  std::vector<OutputDrift> outputs;
  candidate.fetches.clear();
  for (const auto& [name, tensor] : wanted) {
    const std::string other = are_outputs ? pairs.for_output(name) : pairs.for_fetch(name);
    outputs.push_back({.name = name,
                       .other_name = other,
                       .type = tensor.type(),
                       .is_dropped = are_outputs && pairs.is_inner_node(other)});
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

std::string labels_mismatch(const Labels& got, const Labels& want) {
  for (std::int64_t i = 0; got && want && i < std::min(got->count(), want->count()); ++i) {
    if (element_text(*got, i) != element_text(*want, i))
      return cat("its label ", i, " is '", printable(element_text(*got, i)), "', but was '",
                 printable(element_text(*want, i)), "'");
  }
  return "";
}

bool shows_value(const Tensor& tensor) {
  return tensor.count() > 0 && !has_no_finite_value(tensor);
}

bool Comparison::differs() const { return std::ranges::any_of(outputs, &OutputDrift::differs); }

Comparison compare_sides(const Side& reference, Side& candidate, const Limits& limits) {
  const auto [wanted, wanted_labels] = first_results(reference);
  if (wanted.empty()) throw Error("there is no value to compare").hint("name one with --fetch");
  Comparison comparison{reference.label, candidate.label,
                        pair_results(reference, wanted, candidate)};
  TensorsByName got;
  FirstResults others = first_results(candidate);
  for (auto& [name, tensor] : others.tensors) got[name] = std::move(tensor);

  const bool is_widened = reference.options.precision == Precision::Float64;
  RoundingNoise ours(reference);
  RoundingNoise theirs(candidate);
  Limits traced = limits;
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
    const Limits own = limits_for({result->second, output.other_name, theirs},
                                  {want, output.name, ours}, limits, is_widened);
    output.drift = measure_drift(result->second, want, own);
    if (output.drift.differs() && missed.empty()) traced = own;
    if (output.drift.differs()) missed.push_back({output.other_name, want});
    if (!is_widened && output.drift.mismatch.empty() && output.type.dtype != want.dtype()) {
      output.former_dtype = want.dtype();
      retyped.push_back({output.other_name, want});
    }
    if (const std::string other =
            labels_mismatch(others.labels.at(output.other_name), wanted_labels.at(output.name));
        !other.empty())
      output.drift = {.mismatch = other, .excess = HUGE_VAL};
  }
  mark_blanks(wanted, comparison.outputs);
  if (is_widened) judge_rounding(ours, wanted, got, comparison.outputs);
  if (!missed.empty()) {
    trace(reference, candidate, missed, traced, comparison);
  } else if (!retyped.empty()) {
    trace(reference, candidate, retyped, {limits.rtol, limits.atol, true}, comparison);
  }
  return comparison;
}

}  // namespace tsrun
