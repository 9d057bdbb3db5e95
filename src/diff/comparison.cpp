#include "diff/comparison.h"

#include <cmath>

namespace tsrun {
namespace {

std::vector<std::string> required_inputs(const Graph& graph) {
  std::vector<std::string> names;
  for (const NodeId id : graph.inputs()) {
    const auto* input = graph[id].as<Node::Input>();
    if (input != nullptr && input->fallback.kind == Operand::Kind::None)
      names.push_back(graph[id].name);
  }
  return names;
}

/// The name in `theirs` for one of `ours`, or none.
std::string counterpart(const std::string& name, const Graph& from,
                        const std::vector<std::string>& ours, const Graph& to,
                        const std::vector<std::string>& theirs) {
  if (to.find(name)) return name;
  const auto place = std::ranges::find(ours, name);
  if (place == ours.end() || ours.size() != theirs.size()) return {};
  const std::string& other = theirs[place - ours.begin()];
  return from.find(other) ? "" : other;
}

/// How many terms the longest sum in a product has. Reductions accumulate in float64.
std::int64_t longest_sum(const Program& program) {
  std::int64_t longest = 1;
  for (const Instruction& instruction : program.instructions) {
    if (instruction.as<prim::MatMul>() != nullptr)
      longest = std::max(longest, program[instruction.inputs[0]].type.shape.back());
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
    const double inevitable = std::max(measure_drift(rounded[i].tensor, want, {}).largest,
                                       unit_roundoff(output.type.dtype) * largest_magnitude(want));
    output.rounding = {margin * inevitable, output.drift.largest <= margin * inevitable,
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

}  // namespace

bool Comparison::differs() const {
  return std::ranges::any_of(outputs,
                             [](const OutputDrift& output) { return output.drift.differs(); });
}

std::vector<Feed> translate_feeds(const std::vector<Feed>& feeds, const Graph& from,
                                  const Graph& to) {
  std::vector<Feed> translated;
  for (Feed feed : feeds) {
    feed.name = counterpart(feed.name, from, required_inputs(from), to, required_inputs(to));
    if (!feed.name.empty()) translated.push_back(std::move(feed));
  }
  return translated;
}

Comparison compare_sides(const Side& reference, Side& candidate, const Limits& limits) {
  Comparison comparison{reference.label, candidate.label};
  const std::vector<NamedTensor> wanted = first_results(reference);
  if (wanted.empty()) throw Error("there is no value to compare").hint("name one with --fetch");
  candidate.fetches.clear();
  for (const auto& [name, tensor] : wanted) {
    const std::string other = counterpart(name, reference.graph, reference.graph.outputs,
                                          candidate.graph, candidate.graph.outputs);
    comparison.outputs.push_back({name, other, tensor.type()});
    if (!other.empty()) candidate.fetches.push_back({other});
  }
  TensorsByName got;
  for (auto& [name, tensor] : first_results(candidate)) got[name] = std::move(tensor);

  std::vector<NamedTensor> missed;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    OutputDrift& output = comparison.outputs[i];
    const auto result = got.find(output.other_name);
    if (result == got.end()) {
      output.drift = {.mismatch = "the candidate lacks it", .excess = HUGE_VAL};
      continue;
    }
    output.type = result->second.type();
    output.drift = measure_drift(result->second, wanted[i].tensor, limits);
    if (output.drift.differs()) missed.push_back({output.other_name, wanted[i].tensor});
  }
  if (reference.options.precision == Precision::Float64)
    judge_rounding(reference, wanted, got, comparison.outputs);
  if (&reference.graph != &candidate.graph)
    comparison.changes = find_changes(reference.graph, candidate.graph);
  if (!missed.empty())
    comparison.divergence = trace_divergence(reference, candidate, missed, limits);
  return comparison;
}

}  // namespace tsrun
