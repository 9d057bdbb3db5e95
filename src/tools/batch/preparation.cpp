#include "tools/batch/preparation.h"

#include "frontend/analysis.h"
#include "frontend/check.h"
#include "ops/registry.h"

namespace tsrun::batch {
namespace {

bool has_state_or_chance(const Op& op) {
  return op.assigns || op.name == "print" || std::ranges::any_of(op.params, [](const Param& param) {
           return param.takes_variables() || param.kind == Param::Kind::Callee ||
                  param.name == "seed";
         });
}

bool holds_weights(const Node& node) {
  constexpr std::int64_t most_numbers = 4096;
  bool found = false;
  for (const Operand* operand : operands_of(node)) {
    for_each_part(*operand, [&](const Operand& part) {
      found = found || (part.literal && part.literal->tensor.dtype() != DType::String &&
                        part.literal->tensor.count() > most_numbers);
    });
  }
  return found;
}

/// Whether another session on one thread of the CPU would give the same value, and about as fast.
bool can_run_ahead(const Node& node) {
  if (!node.after.empty() || !node.device.spec.empty() || node.is_watched || holds_weights(node))
    return false;
  if (const auto* apply = node.as<Node::Apply>()) return !has_state_or_chance(*apply->op);
  return node.as<Node::Input>() != nullptr || node.as<Node::Define>() != nullptr ||
         node.as<Node::Unpack>() != nullptr;
}

bool prepares(const Node& node) {
  const auto* apply = node.as<Node::Apply>();
  return apply != nullptr && apply->op->prepares && node.function < 0;
}

/// The nodes that prepare a row, and that every run needs.
std::vector<bool> find_preparing(const Graph& graph, const RowInputs& inputs,
                                 const std::vector<Port>& wanted) {
  std::vector<NodeId> bound;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!can_run_ahead(graph[id])) bound.push_back(id);
  }
  // What is carried from row to row is not known ahead.
  for (const NodeId id : graph.inputs()) {
    if (std::ranges::count(inputs.all(), id, &RowInput::node) == 0) bound.push_back(id);
  }
  std::vector<NodeId> fed_by_rows;
  for (const RowInput& input : inputs.all()) {
    if (input.is_open || &input == inputs.only()) fed_by_rows.push_back(input.node);
  }
  const std::vector<bool> is_bound = find_dependents(graph, bound);
  const std::vector<bool> is_of_row = find_dependents(graph, fed_by_rows);
  std::vector<bool> found = find_needed_nodes(graph, wanted, Operands::Eager);
  for (NodeId id = 0; id < graph.size(); ++id)
    found[id] = found[id] && is_of_row[id] && !is_bound[id] && prepares(graph[id]);
  return found;
}

/// What a node needs, with the inputs that bind the dimensions that it names.
std::vector<NodeId> needs_of(const Graph& graph, NodeId id) {
  std::vector<NodeId> needs = dependencies_of(graph, id);
  for (const Operand* operand : operands_of(graph[id])) {
    for_each_part(*operand, [&](const Operand& part) {
      if (part.kind == Operand::Kind::Dimension)
        std::ranges::copy(inputs_with_dimension(graph, part.dimension), std::back_inserter(needs));
    });
  }
  return needs;
}

}  // namespace

Preparation::Preparation(Graph& graph, const RowInputs& inputs, const std::vector<Feed>& feeds,
                         const std::vector<Fetch>& fetches, int threads)
    : graph_(graph), feeds_(feeds), is_in_rest_(graph.size()), workers_(threads) {
  bool has_any = false;
  for (NodeId id = 0; id < graph.size(); ++id) has_any = has_any || prepares(graph[id]);
  if (!has_any) return;
  std::vector<Port> wanted;
  wanted.reserve(fetches.size());
  for (const Fetch& fetch : fetches) wanted.push_back(port_of_fetch(graph, fetch));
  for (const auto& [id, types] : find_cuts(inputs, wanted)) cut_at(graph, id, types);
}

/// Goes back from what is wanted, as far as the nodes that prepare and whose types can be told.
Preparation::Cuts Preparation::find_cuts(const RowInputs& inputs, const std::vector<Port>& wanted) {
  Worker planner(graph_);
  const std::vector<FeedType> given = planner.session.types_of(feeds_);
  std::vector<FeedType> known = assumed_feeds(graph_, {given});
  for (const RowInput& input : inputs.all()) {
    if (input.type.shape || input.is_fed || input.type.dtype != DType::String) continue;
    known.push_back({{input.node}, {DType::String, {}}});
    knows_ranks_ = false;
  }
  const std::vector<bool> is_preparing = find_preparing(graph_, inputs, wanted);
  std::vector<NodeId> stack(wanted.size());
  std::ranges::transform(wanted, stack.begin(), &Port::node);
  Cuts cuts;
  while (!stack.empty()) {
    const NodeId id = stack.back();
    stack.pop_back();
    if (is_in_rest_[id]) continue;
    is_in_rest_[id] = true;
    if (std::ranges::count(given, Port{id}, &FeedType::port) > 0) continue;
    for (Port result{id, 0}; is_preparing[id]; ++result.result) {
      const std::optional<ValueType> type =
          infer_type(graph_, known, result, host_evaluator(planner.context));
      if (!type) break;
      cuts[id].push_back(*type);
    }
    if (!cuts.contains(id)) std::ranges::copy(needs_of(graph_, id), std::back_inserter(stack));
  }
  return cuts;
}

void Preparation::cut_at(Graph& graph, NodeId id, const std::vector<ValueType>& types) {
  Node computed = graph[id];
  computed.role = Node::Role::Part;
  const NodeId source = graph.add(computed);
  std::vector<Operand> results;
  for (const ValueType& type : types) {
    RowInput& value = values_.emplace_back(RowInput{
        cat(computed.name, " (prepared value ", values_.size() + 1, ")"), -1, declared(type)});
    const Node::Input input{knows_ranks_ ? value.type : DeclaredType{type.dtype},
                            Operand::of(Port{source, static_cast<int>(results.size())})};
    value.node = graph.add({input, value.name, Node::Role::Named, computed.span});
    fetches_.push_back({value.name});
    results.push_back(Operand::of(Port{value.node}, computed.span));
  }
  graph[id].body = results.size() > 1
                       ? Node::Body(Node::Apply{registry().find("tuple"), {Operand::list(results)}})
                       : Node::Define{results[0]};
}

/// Equal sizes get one name, so that the rest is compiled knowing that they are equal.
DeclaredType Preparation::declared(const ValueType& type) {
  std::vector<Dimension> axes;
  for (const Dim size : type.shape) {
    if (size.is_fixed()) {
      axes.push_back({size.fixed()});
      continue;
    }
    if (std::ranges::count(open_sizes_, size) == 0) open_sizes_.push_back(size);
    const auto number = std::ranges::find(open_sizes_, size) - open_sizes_.begin() + 1;
    axes.push_back({std::nullopt, cat("prepared size ", number), true});
  }
  return {type.dtype, axes};
}

void Preparation::apply(std::vector<Field>& fields, int thread) {
  std::unique_ptr<Worker>& worker = workers_[thread];
  if (!worker) worker = std::make_unique<Worker>(graph_);
  std::vector<Feed> feeds = feeds_;
  for (const Field& field : fields) {
    feeds.push_back({field.input->name, {field.value}});
    expect_open_axes(worker->session, feeds.back(), *field.input, field.has_batch_axis);
  }
  const bool has_batch_axis = std::ranges::any_of(fields, &Field::has_batch_axis);
  std::vector<NamedTensor> results = worker->session.evaluate(feeds, fetches_);
  std::erase_if(fields, [&](const Field& field) { return !is_in_rest_[field.input->node]; });
  for (std::size_t i = 0; i < results.size(); ++i)
    fields.push_back({&values_[i], std::move(results[i].tensor), has_batch_axis});
}

}  // namespace tsrun::batch
