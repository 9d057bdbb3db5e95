#include "formats/native/constant_uses.h"

#include <map>
#include <set>

namespace tsrun {
namespace {

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

bool reads_elements(const Op& op, const Param& param) {
  using enum Param::Kind;
  const bool takes_values =
      param.kind == Tensor || param.kind == Tensors || param.kind == Index || param.kind == Callee;
  return takes_values && param.name != "like" &&
         !is_among(op.name, {"shape", "size", "rank", "has_dtype", "zeros_like", "ones_like"});
}

bool casts_to_float(const Node::Apply& cast) {
  const std::optional<Literal>& name = cast.arguments[1].literal;
  if (!name || name->tensor.dtype() != DType::String) return true;
  const std::optional<DType> dtype = dtype_named(name->tensor.string_at(0));
  return !dtype || is_float(*dtype);
}

}  // namespace

const Literal* stored_literal(const Node& node) {
  const Operand* value = nullptr;
  if (const auto* input = node.as<Node::Input>()) value = &input->fallback;
  if (const auto* define = node.as<Node::Define>()) value = &define->value;
  return value != nullptr && value->literal ? &*value->literal : nullptr;
}

ConstantUses::ConstantUses(const Graph& graph, const std::vector<NodeId>& inputs,
                           const std::vector<Port>& outputs)
    : graph_(graph),
      uses_(graph.size()),
      operands_(graph.size()),
      is_needed_(graph.size()),
      purposes_(graph.size()) {
  link_all(inputs, outputs);
  // A parameter that no call is linked to is the state of a loop, or the like.
  std::vector<NodeId> sources = nodes_where([&](NodeId id) {
    return graph[id].as<Node::Parameter>() != nullptr && operands_[id].empty();
  });
  sources.insert(sources.end(), inputs.begin(), inputs.end());
  is_data_ = spread(std::move(sources), Way::ToUsers, [](NodeId) { return true; });
  follows_product_ = spread(nodes_where([&](NodeId id) { return is_product(id); }), Way::ToUsers,
                            [&](NodeId id) { return only_moves(id); });
  is_scale_ = find_scales();
  is_angle_ = find_angles();
  find_purposes();
}

void ConstantUses::link(NodeId user, const Operand& operand, const Param* param) {
  for_each_part(operand, [&](const Operand& part) {
    if (part.kind != Operand::Kind::Port && part.kind != Operand::Kind::Function) return;
    const Use use{
        part.kind == Operand::Kind::Port ? part.port.node : graph_.functions[part.function].result,
        user, param};
    uses_[use.value].push_back(use);
    operands_[user].push_back(use);
  });
}

void ConstantUses::link_all(const std::vector<NodeId>& inputs, const std::vector<Port>& outputs) {
  const std::set<NodeId> cuts(inputs.begin(), inputs.end());
  std::vector<NodeId> pending;
  for (const Port port : outputs) pending.push_back(port.node);
  while (!pending.empty()) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (is_needed_[id] || cuts.contains(id)) continue;
    is_needed_[id] = true;
    std::ranges::copy(dependencies_of(graph_, id), std::back_inserter(pending));
  }
  std::multimap<int, NodeId> parameters;
  for (NodeId id = 0; id < graph_.size(); ++id) {
    if (graph_[id].as<Node::Parameter>() != nullptr) parameters.emplace(graph_[id].function, id);
  }
  for (const NodeId id : nodes_where([](NodeId) { return true; })) {
    if (const auto* define = graph_[id].as<Node::Define>()) link(id, define->value, nullptr);
    if (const auto* unpack = graph_[id].as<Node::Unpack>()) link(id, unpack->list, nullptr);
    if (const auto* call = graph_[id].as<Node::Invoke>()) {
      link(id, Operand::of(Port{graph_.functions[call->function].result}), nullptr);
      for (auto [at, end] = parameters.equal_range(call->function); at != end; ++at) {
        const int index = graph_[at->second].as<Node::Parameter>()->index;
        if (index < std::ssize(call->arguments)) link(at->second, call->arguments[index], nullptr);
      }
    }
    const auto* apply = graph_[id].as<Node::Apply>();
    for (std::size_t i = 0; apply != nullptr && i < apply->arguments.size(); ++i) {
      const Param& param = apply->op->params[i];
      if (reads_elements(*apply->op, param)) link(id, apply->arguments[i], &param);
    }
  }
}

std::vector<NodeId> ConstantUses::nodes_where(const Passes& holds) const {
  std::vector<NodeId> found;
  for (NodeId id = 0; id < graph_.size(); ++id) {
    if (is_needed_[id] && holds(id)) found.push_back(id);
  }
  return found;
}

ConstantUses::Marks ConstantUses::spread(std::vector<NodeId> from, Way way,
                                         const Passes& passes) const {
  Marks marks(graph_.size());
  while (!from.empty()) {
    const NodeId id = from.back();
    from.pop_back();
    if (marks[id]) continue;
    marks[id] = true;
    for (const Use& use : way == Way::ToUsers ? uses_[id] : operands_[id]) {
      if (passes(use.user)) from.push_back(way == Way::ToUsers ? use.user : use.value);
    }
  }
  return marks;
}

/// The factors of quantised values and of their sums, where a model spells that out.
ConstantUses::Marks ConstantUses::find_scales() const {
  const auto makes_codes = [&](NodeId id) {
    const Literal* stored = is_data_[id] ? nullptr : stored_literal(graph_[id]);
    return is_op(id, {"quantize", "unpack_bits"}) ||
           (stored != nullptr && is_integer(stored->tensor.dtype()) &&
            size_of(stored->tensor.dtype()) == 1);
  };
  const Marks is_code = spread(nodes_where(makes_codes), Way::ToUsers, [&](NodeId id) {
    return only_moves(id) || is_product(id) || is_op(id, {"subtract", "add"});
  });
  std::vector<NodeId> factors;
  for (const NodeId id : nodes_where([&](NodeId node) { return is_op(node, {"multiply"}); })) {
    const std::vector<Use>& sides = operands_[id];
    if (sides.size() == 2 && is_code[sides[0].value] != is_code[sides[1].value])
      factors.push_back(sides[is_code[sides[0].value] ? 1 : 0].value);
  }
  return spread(std::move(factors), Way::ToOperands, [&](NodeId id) {
    return only_moves(id) || is_op(id, {"multiply", "divide"});
  });
}

/// The nodes by which one value reaches both a sine and a cosine.
ConstantUses::Marks ConstantUses::find_angles() const {
  const auto leading_to = [&](std::string_view op) {
    return spread(nodes_where([&](NodeId id) { return is_op(id, {op}); }), Way::ToOperands,
                  [&](NodeId id) {
                    return only_moves(id) || is_op(id, {op, "multiply"});
                  });
  };
  const Marks sines = leading_to("sin");
  const Marks cosines = leading_to("cos");
  Marks angles(graph_.size());
  for (const std::vector<Use>& uses : uses_) {
    const auto reaches = [&](const Marks& marks) {
      return std::ranges::any_of(uses, [&](const Use& use) { return marks[use.user]; });
    };
    if (!reaches(sines) || !reaches(cosines)) continue;
    for (const Use& use : uses) angles[use.user] = sines[use.user] || cosines[use.user];
  }
  return angles;
}

void ConstantUses::find_purposes() {
  std::vector<NodeId> pending = nodes_where([](NodeId) { return true; });
  while (!pending.empty()) {
    const NodeId user = pending.back();
    pending.pop_back();
    for (const Use& use : operands_[user]) {
      const Purpose purpose = purpose_of(use);
      if (purpose <= purposes_[use.value]) continue;
      purposes_[use.value] = purpose;
      pending.push_back(use.value);
    }
  }
}

std::optional<NodeId> ConstantUses::bias_after(NodeId product) const {
  for (const Use& sum : uses_[product]) {
    if (!is_op(sum.user, {"add"})) continue;
    for (const Use& term : operands_[sum.user]) {
      if (stored_literal(graph_[term.value]) != nullptr) return term.value;
    }
  }
  return std::nullopt;
}

bool ConstantUses::is_op(NodeId id, std::initializer_list<std::string_view> names) const {
  const auto* apply = graph_[id].as<Node::Apply>();
  return apply != nullptr && is_among(apply->op->name, names);
}

bool ConstantUses::is_in_group(NodeId id, std::initializer_list<std::string_view> groups) const {
  const auto* apply = graph_[id].as<Node::Apply>();
  return apply != nullptr && is_among(apply->op->group, groups);
}

bool ConstantUses::is_product(NodeId id) const {
  return is_in_group(id, {"Linear algebra", "Convolution and pooling"}) && operands_[id].size() > 1;
}

bool ConstantUses::only_moves(NodeId id) const {
  return graph_[id].as<Node::Apply>() == nullptr ||
         is_in_group(id, {"Shapes", "Joining and splitting", "Indexing"}) ||
         is_op(id,
               {"cast", "cast_like", "widen", "narrow_like", "as_float", "ensure_shape", "cond"});
}

bool ConstantUses::stops_gradient(const Use& use) const {
  if (is_op(use.user, {"cast"})) return !casts_to_float(*graph_[use.user].as<Node::Apply>());
  if (is_in_group(use.user, {"Comparison, logic and casts"}))
    return !only_moves(use.user) && !is_op(use.user, {"where"});
  return use.param->kind == Param::Kind::Index ||
         is_among(use.param->name, {"condition", "pred", "indices", "mask"}) ||
         is_op(use.user, {"floor", "ceil", "round", "sign", "argmax", "argmin", "range", "linspace",
                          "stop_gradient", "quantize"});
}

std::optional<Purpose> ConstantUses::verdict(const Use& use) const {
  if (use.param == nullptr || use.param->kind == Param::Kind::Callee) return std::nullopt;
  const std::string_view param = use.param->name;
  if (is_op(use.user, {"quantize", "dequantize"}) && param != "x") return Purpose::Scale;
  if (stops_gradient(use)) return Purpose::Setting;
  if (is_op(use.user, {"multiply"}) && is_scale_[use.value]) return Purpose::Scale;
  if (is_angle_[use.user]) return Purpose::Frequency;
  if (is_among(param, {"mean", "variance", "moving_mean", "moving_variance"}) ||
      is_op(use.user, {"sqrt", "rsqrt"}) ||
      (is_op(use.user, {"subtract", "divide", "div"}) && param == "y"))
    return Purpose::Statistic;
  if (!is_data_[use.user]) return std::nullopt;
  return meeting(use);
}

Purpose ConstantUses::meeting(const Use& use) const {
  const NodeId user = use.user;
  if (is_in_group(user, {"Recurrent layers"}))
    return is_among(use.param->name, {"hidden", "cell"}) ? Purpose::Setting : Purpose::Layer;
  if (is_product(user) ||
      is_op(user, {"layer_norm", "rms_norm", "batch_norm", "batch_normalization"}))
    return Purpose::Layer;
  const auto is_biased = [&](const Use& term) { return follows_product_[term.value]; };
  if (is_op(user, {"add"}) && std::ranges::any_of(operands_[user], is_biased)) return Purpose::Bias;
  const std::optional<Port> whole = graph_.find(graph_[user].name);
  const std::string_view foreign_op = whole ? graph_[whole->node].foreign_op : std::string_view();
  if (foreign_op == "PRelu") return Purpose::Bias;
  // PyTorch writes a group norm so, with ones and zeros. The true weights come after the Reshape.
  const auto reshapes = [&](const Use& next) { return graph_[next.user].foreign_op == "Reshape"; };
  if (foreign_op == "InstanceNormalization" && std::ranges::any_of(uses_[whole->node], reshapes))
    return Purpose::Setting;
  const bool is_term =
      only_moves(user) || is_in_group(user, {"Control flow", "Lists of tensors"}) ||
      is_op(user,
            {"add", "add_n", "subtract", "multiply", "where", "attention", "embedding_lookup"});
  return is_term ? Purpose::Term : Purpose::Setting;
}

}  // namespace tsrun
