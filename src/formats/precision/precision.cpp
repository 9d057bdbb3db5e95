#include "formats/precision/precision.h"

#include <cmath>
#include <set>

#include "core/pattern.h"
#include "formats/export/formula.h"
#include "formats/precision/quantizer.h"
#include "frontend/inlining.h"

namespace tsrun {
namespace {

/// Fewer save nothing worth their error.
constexpr std::int64_t fewest_weights = 1024;

std::int64_t count_finite(const Tensor& tensor) {
  const Tensor wide =
      convert(tensor, tensor.dtype() == DType::Float64 ? DType::Float64 : DType::Float32);
  const auto is_finite = [](auto x) { return std::isfinite(x); };
  return wide.dtype() == DType::Float64 ? std::ranges::count_if(wide.elements<double>(), is_finite)
                                        : std::ranges::count_if(wide.elements<float>(), is_finite);
}

bool is_large(const Operand& operand) {
  return operand.literal && is_float(operand.literal->tensor.dtype()) &&
         operand.literal->tensor.count() >= fewest_weights;
}

/// Old ONNX files had to list their weights among the inputs.
void make_defaults_constant(Graph& graph) {
  for (const NodeId id : std::vector(graph.inputs())) {
    if (graph.format == "ONNX" && is_large(graph[id].as<Node::Input>()->fallback))
      graph.fix_at_default(id);
  }
}

/// Replaces each large literal for which `formula` gives something. Says whether there was one.
bool replace_literals(Graph& graph,
                      const std::function<Expr(const NodeWriter&, const Literal&)>& formula) {
  const NodeId end = graph.size();
  for (NodeId id = 0; id < end; ++id) {
    Node node = graph[id];  // A copy, since adding nodes moves the others.
    if (node.as<Node::Input>() != nullptr) continue;
    const NodeWriter writer(graph, id);
    change_operands(node, [&](Operand& operand) {
      if (const Expr other = is_large(operand) ? formula(writer, *operand.literal) : Expr())
        operand = other.operand();
    });
    graph[id].body = std::move(node.body);
  }
  return graph.size() > end;
}

/// Makes a node that takes the place of `id` for all its users, and has no body yet.
NodeId add_stand_in(Graph& graph, NodeId id) {
  Node node = graph[id];
  node.body = Node::Invalid{};
  node.role = Node::Role::Named;
  while (graph.find(node.name)) node.name += "_float32";
  return graph.add(std::move(node));
}

/// A 16-bit float in a literal, or named as the dtype of a result, becomes float32.
bool widen_node(Node& node) {
  bool has_changed = false;
  change_operands(node, [&](Operand& operand) {
    if (!operand.literal || !is_half(operand.literal->tensor.dtype())) return;
    operand.literal->tensor = convert(operand.literal->tensor, DType::Float32);
    has_changed = true;
  });
  auto* apply = std::get_if<Node::Apply>(&node.body);
  for (std::size_t i = 0;
       apply != nullptr && apply->op->name != "bitcast" && i < apply->arguments.size(); ++i) {
    const std::optional<Literal>& name = apply->arguments[i].literal;
    if (apply->op->params[i].kind != Param::Kind::DType || !name ||
        name->tensor.dtype() != DType::String || name->tensor.count() != 1 ||
        !is_half(dtype_named(name->tensor.string_at(0)).value_or(DType::Float32)))
      continue;
    apply->arguments[i] = Operand::text(name_of(DType::Float32));
    has_changed = true;
  }
  return has_changed;
}

/// All that lies between the inputs and the outputs becomes float32.
bool widen_graph(Graph& graph, const exporting::Formula& formula) {
  std::map<NodeId, NodeId> stand_ins;
  std::map<NodeId, DType> outputs;
  for (const NodeId id : graph.inputs()) {
    if (is_half(graph[id].as<Node::Input>()->type.dtype)) stand_ins[id] = add_stand_in(graph, id);
  }
  for (std::size_t i = 0; const std::string& name : formula.outputs) {
    const DType dtype = formula.program[formula.program.outputs[i++]].type.dtype;
    const std::optional<Port> port = graph.find(name);
    if (!is_half(dtype) || (port && stand_ins.contains(port->node))) continue;
    if (!port || port->result != Port::whole)
      throw Error("cannot keep the dtype of '", name, "', which is one of several results")
          .hint("give it a name of its own");
    outputs[port->node] = dtype;
    stand_ins[port->node] = add_stand_in(graph, port->node);
  }
  change_operands(graph, [&](Operand& operand) {
    if (operand.kind == Operand::Kind::Port && stand_ins.contains(operand.port.node))
      operand.port.node = stand_ins[operand.port.node];
  });
  bool has_changed = false;
  for (NodeId id = 0; id < graph.size(); ++id)
    has_changed |= graph[id].as<Node::Input>() == nullptr && widen_node(graph[id]);
  for (const auto& [id, stand_in] : stand_ins) {
    const bool is_output = outputs.contains(id);
    if (is_output) graph[stand_in].body = graph[id].body;
    const NodeWriter n(graph, is_output ? id : stand_in);
    graph.define(n.node(),
                 n.cast(n.use(is_output ? stand_in : id), is_output ? outputs[id] : DType::Float32)
                     .operand());
  }
  return has_changed;
}

/// A small matrix adds as much error as a large one, and saves less. So beside 4-bit weights, those
/// of fewer elements than this keep 8 bits. Together they are at most a fifth.
std::int64_t fewest_for_four_bits(const std::vector<ModelWeight>& weights) {
  std::set<const std::byte*> seen;
  std::map<std::int64_t, std::int64_t> totals_by_size;
  std::int64_t all = 0;
  for (const ModelWeight& weight : weights) {
    if (!seen.insert(weight.value.raw().data()).second) continue;
    totals_by_size[weight.value.count()] += weight.value.count();
    all += weight.value.count();
  }
  for (std::int64_t kept = 0; const auto& [size, total] : totals_by_size) {
    kept += total;
    if (kept > all / 5) return size;
  }
  return 0;
}

Expr stored_as(const NodeWriter& n, const ModelWeight& weight, DType dtype) {
  const Tensor& value = weight.value;
  if (value.dtype() == dtype || count_finite(value) != value.count()) return {};
  // A code or a rounding may stand for a little more than its weight.
  const Tensor wide = convert(value, DType::Float64);
  const auto [lowest, highest] = std::ranges::minmax(wide.elements<double>());
  const double largest = std::max(-lowest, highest);
  const auto holds = [&](DType type) {
    return count_finite(convert(Tensor::scalar(largest * 1.25), type)) == 1;
  };
  constexpr double least_normal_float16 = 0x1p-14;
  if (!holds(value.dtype()) || !holds(is_float(dtype) ? dtype : DType::Float32) ||
      (dtype == DType::Float16 && largest > 0 && largest < least_normal_float16))
    return {};
  return is_float(dtype) ? n.cast(convert(value, dtype), value.dtype())
                         : quantized(n, weight, bit_width_of(dtype));
}

std::vector<ModelWeight> weights_of(const Graph& graph, const ExportOptions& options) {
  return find_weights(
      exporting::lower_formula(graph, options, exporting::Flags::Fixed, true).program);
}

std::vector<std::string> readers_of(const std::vector<ModelWeight>& weights) {
  std::vector<std::string> readers;
  for (const ModelWeight& weight : weights) {
    const std::string path = weight.reader.path();
    if (std::ranges::count(readers, path) == 0) readers.push_back(path);
  }
  return readers;
}

/// A weight stays as it is if any of its readers is excluded. One inside a function goes by its
/// caller's name, and also by the one under which `diff` ranks it.
std::vector<ModelWeight> without(const std::vector<std::string>& patterns,
                                 std::vector<ModelWeight> rest, const Graph& graph,
                                 const ExportOptions& options) {
  if (patterns.empty()) return rest;
  std::vector<ModelWeight> weights = weights_of(with_calls_inlined(graph), options);
  weights.insert(weights.end(), rest.begin(), rest.end());
  for (const std::string& pattern : patterns) {
    bool has_match = false;
    for (const ModelWeight& weight : weights) {
      if (!matches_pattern(pattern, weight.reader.path()) &&
          !matches_pattern(pattern, weight.reader.node))
        continue;
      has_match = true;
      std::erase_if(rest,
                    [&](const ModelWeight& other) { return identical(other.value, weight.value); });
    }
    if (!has_match)
      throw Error("no node that reads weights matches --exclude '", pattern, "'")
          .hint(suggestion(pattern, readers_of(weights), "those are"));
  }
  return rest;
}

void allow_rounded_activations(Graph& graph) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    auto* apply = std::get_if<Node::Apply>(&graph[id].body);
    if (apply == nullptr || apply->op->name != "matmul") continue;
    const std::vector<Param>& params = apply->op->params;
    apply->arguments[std::ranges::find(params, "accuracy_level", &Param::name) - params.begin()] =
        Operand::integer(4);
  }
}

}  // namespace

std::optional<Tensor> rounded_to(const Tensor& tensor, DType dtype) {
  const Tensor rounded = convert(tensor, dtype);
  return count_finite(rounded) == count_finite(tensor) ? std::optional(rounded) : std::nullopt;
}

bool change_precision(Graph& graph, const WeightStorage& precision, const ExportOptions& options) {
  make_defaults_constant(graph);
  const exporting::Formula formula =
      exporting::lower_formula(graph, options, exporting::Flags::Fixed, true);
  const std::vector<ModelWeight> all = find_weights(formula.program);
  const std::vector<ModelWeight> weights = without(precision.excluded, all, graph, options);
  // Of all, so that to exclude one weight takes no bits from another.
  const std::int64_t fewest = fewest_for_four_bits(all);
  const bool has_changed =
      replace_literals(graph, [&](const NodeWriter& n, const Literal& literal) {
        const auto weight = std::ranges::find_if(weights, [&](const ModelWeight& own) {
          return own.value.shape() == literal.tensor.shape() &&
                 takes_dtype(literal, own.value.dtype()) &&
                 identical(convert(literal, own.value.dtype()), own.value);
        });
        const bool is_widened =
            precision.dtype == DType::Float32 && is_half(literal.tensor.dtype());
        if (weight == weights.end() || is_widened) return Expr();
        return stored_as(n, *weight,
                         precision.dtype == DType::Int4 && literal.tensor.count() < fewest
                             ? DType::Int8
                             : precision.dtype);
      });
  if (precision.may_round_activations) allow_rounded_activations(graph);
  return (precision.dtype == DType::Float32 && widen_graph(graph, formula)) || has_changed;
}

}  // namespace tsrun
