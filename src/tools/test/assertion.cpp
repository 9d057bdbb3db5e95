#include "tools/test/assertion.h"

#include "formats/native/reader.h"
#include "tools/test/compare.h"

namespace tsrun {
namespace {

bool applies_one_of(const Node& node, std::initializer_list<std::string_view> ops) {
  const auto* apply = node.as<Node::Apply>();
  return apply != nullptr && std::ranges::count(ops, apply->op->name) > 0;
}

std::int64_t first_false(const Tensor& truths) {
  const auto holds = truths.elements<bool>();
  return std::ranges::find(holds, false) - holds.begin();
}

/// The element that broadcasting puts at `index`.
std::string broadcast_element(const Tensor& tensor, const Ints& index) {
  const std::size_t skipped = index.size() - tensor.shape().size();
  std::int64_t at = 0;
  for (std::size_t axis = 0; axis < tensor.shape().size(); ++axis)
    at = at * tensor.shape()[axis] + (tensor.shape()[axis] == 1 ? 0 : index[skipped + axis]);
  return shown_element(tensor, at);
}

std::string first_elements(const Tensor& tensor) {
  constexpr std::int64_t most = 6;
  if (tensor.rank() == 0) return shown_element(tensor, 0);
  std::vector<std::string> elements(std::min(tensor.count(), most));
  for (std::int64_t i = 0; i < std::ssize(elements); ++i) elements[i] = shown_element(tensor, i);
  return cat(tensor.type(), " (", join(elements), tensor.count() > most ? ", ...)" : ")");
}

}  // namespace

Assertion::Assertion(Graph& graph, const Doc& expression)
    : graph_(graph),
      first_(graph.size()),
      name_(add_expression(graph, expression)),
      span_(expression.span()) {}

std::vector<Fetch> Assertion::subjects() const {
  std::set<NodeId> seen;
  std::vector<Fetch> found;
  for (std::vector<NodeId> stack = {graph_.find(name_)->node}; !stack.empty();) {
    const NodeId id = stack.back();
    stack.pop_back();
    if (!seen.insert(id).second) continue;
    if (id >= first_ || graph_[id].function >= 0) {
      for (const NodeId next : dependencies_of(graph_, id)) stack.push_back(next);
    } else if (graph_.find(graph_[id].name)) {
      found.push_back({graph_[id].name});
    }
  }
  return found;
}

/// The expression itself, or what its all() or any() reduces.
std::optional<NodeId> Assertion::find_comparison() const {
  NodeId id = graph_.find(name_)->node;
  while (applies_one_of(graph_[id], {"all", "any", "reduce_all", "reduce_any"})) {
    const Operand& reduced = graph_[id].as<Node::Apply>()->arguments[0];
    if (reduced.kind != Operand::Kind::Port || reduced.port.node < first_) return std::nullopt;
    id = reduced.port.node;
  }
  const bool compares = applies_one_of(
      graph_[id], {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"});
  return compares ? std::optional(id) : std::nullopt;
}

/// A part of an expression cannot be fetched without a name of its own.
Fetch Assertion::name_part(const Operand& operand) {
  std::string name = name_;
  while (graph_.find(name)) name += "'";
  graph_.add({Node::Define{operand}, name});
  return {name};
}

std::vector<std::string> Assertion::compared_values(NodeId comparison, const Evaluate& evaluate) {
  const std::vector<Operand> sides = graph_[comparison].as<Node::Apply>()->arguments;
  const std::vector<NamedTensor> values = evaluate(
      {name_part(Operand::of(Port{comparison})), name_part(sides[0]), name_part(sides[1])});
  if (values.size() != 3) return {};
  const Tensor& truths = values[0].tensor;
  const std::int64_t first = first_false(truths);
  if (first == truths.count()) return {};
  const Ints index = unravel(first, truths.shape());
  return {cat(index.empty() ? "" : cat("at ", index, " "), "the left side is ",
              broadcast_element(values[1].tensor, index), ", and the right side is ",
              broadcast_element(values[2].tensor, index))};
}

std::optional<Error> Assertion::check(const Tensor* result, const Evaluate& evaluate) {
  if (result == nullptr || result->dtype() != DType::Bool)
    return Error("an assertion must give true or false").at(span_);
  if (result->count() == 0)
    return Error("the assertion checks nothing: it is ", result->type(), ", which is empty")
        .at(span_);
  const std::int64_t first = first_false(*result);
  if (first == result->count()) return std::nullopt;
  std::string message = "the assertion is false";
  if (result->rank() > 0) {
    message += cat(" for ", std::ranges::count(result->elements<bool>(), false), " of ",
                   result->count(), " values, first at ", unravel(first, result->shape()));
  }
  std::vector<std::string> values;
  if (const std::optional<NodeId> comparison = find_comparison()) {
    values = compared_values(*comparison, evaluate);
  } else {
    for (const auto& [name, tensor] : evaluate(subjects()))
      values.push_back(cat("'", name, "' is ", first_elements(tensor)));
  }
  return Error(message, values.empty() ? "" : ": ", join_some(values, 4)).at(span_);
}

}  // namespace tsrun
