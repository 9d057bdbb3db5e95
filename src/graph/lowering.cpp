#include "graph/lowering.h"

#include "ops/call.h"
#include "ops/literal_arithmetic.h"

namespace tsrun {
namespace {

/// NAME and NAME:0 are the same feed.
Port first_if_whole(Port port) { return {port.node, std::max(port.result, 0)}; }

Error missing_feed(const Graph& graph, const Node& node) {
  return Error("input '", node.name, "' has no feed")
      .at(node.span)
      .hint("give it one with -i ", node.name, "=VALUE or -i ", node.name,
            "=@FILE, or in a case under `feeds`")
      .hint("the model's inputs are ", describe_inputs(graph));
}

/// Calls `visit` on each tensor that `datum` computes.
template <class Visit>
void for_each_value(const Datum& datum, const Visit& visit) {
  if (datum.is(Datum::Kind::Value)) visit(datum.value);
  for (const Datum& item : datum.items) for_each_value(item, visit);
}

}  // namespace

Lowering::Lowering(const Graph& graph, std::vector<FeedType> feeds, Builder& builder)
    : graph_(graph), feeds_(std::move(feeds)), builder_(builder) {
  for (std::size_t i = 0; i < feeds_.size(); ++i) feed_by_port_[first_if_whole(feeds_[i].port)] = i;
}

std::optional<Datum> Lowering::lower(Port port) {
  if (!feed_for(port)) run({0, port.node});
  try {
    return datum_of(0, port);
  } catch (Error& error) {
    problems_.push_back({port.node, port.node, error.at(graph_[port.node].span)});
  } catch (const Skipped&) {  // NOLINT(bugprone-empty-catch): its cause is among the problems
  }
  return std::nullopt;
}

// Walking the graph. The stack is explicit because a chain of nodes can be a million long.

void Lowering::run(Site root) {
  for (std::vector<Site> stack = {root}; !stack.empty();) {
    const Site site = stack.back();
    const auto [entry, is_new] = slots_.try_emplace(site);
    Slot& slot = entry->second;
    if (is_new) {
      const std::size_t first = stack.size();
      push_needs(site, slot, stack);
      std::reverse(stack.begin() + first, stack.end());
    } else {
      stack.pop_back();
      if (!slot.is_finished) finish(site, slot);
    }
  }
}

void Lowering::push_needs(Site site, Slot& slot, std::vector<Site>& stack) {
  const auto push = [&](int frame, const Operand& operand) {
    for_each_part(operand, [&](const Operand& part) {
      const Port port = source_of(part);
      if (port.node >= 0 && !feed_for(port)) stack.push_back(site_of(frame, port.node));
    });
  };
  const Node& node = graph_[site.node];
  const Frame& frame = frames_[site.frame];
  if (const auto* invoke = node.as<Node::Invoke>()) {
    // The arguments are lowered when the body asks for them, so unused ones never run.
    for (const Operand& first : node.after) push(site.frame, first);
    slot.callee = static_cast<int>(frames_.size());
    frames_.push_back({site.frame, site.node, site.frame == 0 ? node.name : frame.name,
                       node.device.spec.empty() ? frame.device : node.device});
    stack.push_back({slot.callee, graph_.functions[invoke->function].result});
  } else if (const auto* parameter = node.as<Node::Parameter>()) {
    push(frame.caller, graph_[frame.call].as<Node::Invoke>()->arguments[parameter->index]);
  } else {
    for (const Operand* operand : operands_of(node)) push(site.frame, *operand);
  }
}

void Lowering::finish(Site site, Slot& slot) {
  slot.is_finished = true;
  const Node& node = graph_[site.node];
  try {
    for (const Operand& first : node.after) {
      for_each_value(evaluate(site.frame, first),
                     [&](Value value) { builder_.program().effects.push_back(value.id()); });
    }
    slot.datum = settle(site, compute(site, slot));
  } catch (Error& error) {
    report(site, std::move(error));
  } catch (const Skipped&) {      // NOLINT(bugprone-empty-catch): the slot stays empty
  } catch (const NotKnownYet&) {  // NOLINT(bugprone-empty-catch)
  }
}

void Lowering::report(Site site, Error error) {
  const Node& node = graph_[site.node];
  error.at(node.span);
  const bool is_input = node.as<Node::Input>() != nullptr;
  if (!is_input)
    error.within(cat("node '", site.frame == 0 ? node.name : frames_[site.frame].name, "'"));
  NodeId owner = site.node;
  for (int frame = site.frame; frame > 0; frame = frames_[frame].caller) {
    owner = frames_[frame].call;
    const Node& call = graph_[frames_[frame].call];
    const std::string& function = graph_.functions[call.as<Node::Invoke>()->function].name;
    error.note(cat("in ", function, "(), which is called here"), call.span);
  }
  problems_.push_back({site.node, owner, std::move(error)});
}

// One node.

Datum Lowering::compute(Site site, const Slot& slot) {
  const Frame& frame = frames_[site.frame];
  const auto invoke = [&](const Node::Invoke& call) {
    return datum_of(slot.callee, {graph_.functions[call.function].result});
  };
  const auto parameter = [&](const Node::Parameter& wanted) {
    return evaluate(frame.caller, graph_[frame.call].as<Node::Invoke>()->arguments[wanted.index]);
  };
  const auto invalid = [](const Node::Invalid& node) -> Datum {
    if (node.error) throw Error(*node.error);
    throw Skipped();
  };
  return std::visit(
      Overloaded{[&](const Node::Input& input) { return default_input(site, input); },
                 [&](const Node::Apply& call) { return apply(site, call); },
                 [&](const Node::Define& define) { return evaluate(site.frame, define.value); },
                 [&](const Node::Unpack& one) { return unpack(site, one); }, invoke, parameter,
                 invalid},
      graph_[site.node].body);
}

Datum Lowering::apply(Site site, const Node::Apply& apply) {
  std::vector<Datum> arguments;
  arguments.reserve(apply.arguments.size());
  for (const Operand& operand : apply.arguments) arguments.push_back(evaluate(site.frame, operand));
  // A named node that works on named constants is computed where it is placed.
  const auto is_named = [](const Datum& argument) { return argument.origin >= 0; };
  if (graph_[site.node].role != Node::Role::Named || std::ranges::none_of(arguments, is_named)) {
    if (auto folded = fold_literals(*apply.op, arguments)) return Datum(std::move(*folded));
  }
  const OriginId origin = begin(site);
  Call call(*apply.op, std::move(arguments), builder_);
  Datum result = apply.op->lower(call);
  if (result.is(Datum::Kind::Value)) builder_.program().origins[origin].result = result.value.id();
  return result;
}

Datum Lowering::unpack(Site site, const Node::Unpack& unpack) {
  Datum list = evaluate(site.frame, unpack.list);
  const bool is_list = list.is(Datum::Kind::List);
  if (is_list && std::ssize(list.items) == unpack.count) return std::move(list.items[unpack.index]);
  throw Error(counted(unpack.count, "name"), " for ",
              counted(is_list ? std::ssize(list.items) : 1, "result"))
      .hint(is_list ? "" : "unstack(x) gives one result for each row of a tensor");
}

Datum Lowering::default_input(Site site, const Node::Input& input) {
  const Node& node = graph_[site.node];
  if (input.fallback.kind == Operand::Kind::None) {
    problems_.push_back({site.node, site.node, missing_feed(graph_, node), true});
    throw Skipped();
  }
  const Datum fallback = evaluate(site.frame, input.fallback);
  begin(site);
  const Value value = to_value(builder_, fallback, input.type.dtype);
  dimensions_.bind(node, value.shape());
  return value;
}

/// Gives a named node an origin, for logs and profiles, and a dtype if it is still a literal.
Datum Lowering::settle(Site site, Datum datum) {
  const Node& node = graph_[site.node];
  const bool has_origin = node.as<Node::Apply>() != nullptr && !datum.is(Datum::Kind::Literal);
  if (node.role == Node::Role::Part || node.as<Node::Parameter>() != nullptr || has_origin)
    return datum;

  const OriginId origin = begin(site);
  const auto* define = node.as<Node::Define>();
  const bool is_written_list = define != nullptr && define->value.kind == Operand::Kind::List;
  if (is_written_list || datum.is(Datum::Kind::Literal)) {
    if (node.role == Node::Role::Constant && !stated_dtype(datum)) {
      datum = Datum(*as_literal(datum));
      datum.origin = origin;
    } else {
      datum = to_value(builder_, datum);
    }
  }
  if (datum.is(Datum::Kind::Value)) builder_.program().origins[origin].result = datum.value.id();
  return datum;
}

OriginId Lowering::begin(Site site) {
  const Node& node = graph_[site.node];
  const Frame& frame = frames_[site.frame];
  const auto* apply = node.as<Node::Apply>();
  const bool is_moved = site.frame > 0 && !node.device.spec.empty();
  return builder_.begin({.node = site.frame == 0 ? node.name
                                 : is_moved      ? cat(frame.name, "/", node.name)
                                                 : frame.name,
                         .op = std::string(apply != nullptr ? apply->op->name : ""),
                         .span = node.span,
                         .device = node.device.spec.empty() ? frame.device : node.device});
}

// Operands.

Datum Lowering::evaluate(int frame, const Operand& operand) {
  Datum datum;
  switch (operand.kind) {
    case Operand::Kind::None: break;
    case Operand::Kind::Port: datum = datum_of(frame, operand.port); break;
    case Operand::Kind::Literal: datum = Datum(*operand.literal); break;
    case Operand::Kind::Dimension:
      datum_of(0, source_of(operand));  // Binds it.
      datum = Datum(Literal{Tensor::scalar(dimensions_.size_of(operand.dimension)), false});
      break;
    case Operand::Kind::List: datum.kind = Datum::Kind::List; break;
    case Operand::Kind::Slice: datum.kind = Datum::Kind::Slice; break;
    case Operand::Kind::Ellipsis: datum.kind = Datum::Kind::Ellipsis; break;
  }
  for (const Operand& item : operand.items) datum.items.push_back(evaluate(frame, item));
  datum.span = operand.span;
  return datum;
}

Datum Lowering::datum_of(int frame, Port port) {
  if (const auto feed = feed_for(port)) return fed_value(*feed);
  const std::optional<Datum>& datum = slots_.at(site_of(frame, port.node)).datum;
  if (!datum) throw Skipped();
  const bool is_list = datum->is(Datum::Kind::List);
  if (port.result == Port::whole || (port.result == 0 && !is_list)) return *datum;
  if (is_list && port.result < std::ssize(datum->items)) return datum->items[port.result];
  throw Error("'", graph_[port.node].name, "' has ",
              counted(is_list ? std::ssize(datum->items) : 1, "result"),
              ", so there is no :", port.result)
      .as(Error::Kind::Missing);
}

Datum Lowering::fed_value(std::size_t feed) {
  if (feeds_[feed].literal) return Datum(Literal{*feeds_[feed].literal, false});
  const auto [entry, is_new] = fed_values_.try_emplace(feed);
  if (is_new) {
    const auto& [port, type, literal] = feeds_[feed];
    try {
      if (graph_[port.node].as<Node::Input>() != nullptr)
        dimensions_.bind(graph_[port.node], type.shape);
      const OriginId origin = begin({0, port.node});
      entry->second = builder_.emit(prim::Input{feed, type});
      builder_.program().origins[origin].result = entry->second->id();
    } catch (Error& error) {
      report({0, port.node}, std::move(error));
    }
  }
  if (!entry->second) throw Skipped();
  return *entry->second;
}

std::optional<std::size_t> Lowering::feed_for(Port port) const {
  const auto found = feed_by_port_.find(first_if_whole(port));
  if (found == feed_by_port_.end()) return std::nullopt;
  return found->second;
}

/// The port that an operand needs. For a dimension that is an input that names it: a fed one if
/// any.
Port Lowering::source_of(const Operand& operand) const {
  if (operand.kind != Operand::Kind::Dimension) return operand.port;
  const std::vector<NodeId> inputs = inputs_with_dimension(graph_, operand.dimension);
  const auto fed =
      std::ranges::find_if(inputs, [&](NodeId id) { return feed_for({id}).has_value(); });
  return {fed != inputs.end() ? *fed : inputs.at(0)};
}

}  // namespace tsrun
