// Lowering one node, once all that it needs has been lowered.

#include "frontend/site_context.h"
#include "ops/call.h"
#include "ops/literal_arithmetic.h"

namespace tsrun {
namespace {

using Purpose = Environment::Purpose;

Error missing_feed(const Graph& graph, const Node& node) {
  return Error("input '", node.name, "' has no feed")
      .at(node.span)
      .hint("give it one with -i ", node.name, "=VALUE or -i ", node.name,
            "=@FILE, or in a case under `feeds`")
      .hint("the model's inputs are ", describe_inputs(graph));
}

Datum unpack(Datum list, const Node::Unpack& wanted) {
  const bool is_list = list.is(Datum::Kind::List);
  if (is_list && std::ssize(list.items) == wanted.count) return std::move(list.items[wanted.index]);
  throw Error(counted(wanted.count, "name"), " for ",
              counted(is_list ? std::ssize(list.items) : 1, "result"))
      .hint(is_list ? "" : "unstack(x) gives one result for each row of a tensor");
}

void watch_all(Builder& builder, Datum& datum) {
  if (datum.is_bare) datum = to_value(builder, datum, DType::Float32);
  if (datum.is(Datum::Kind::Literal)) {
    // A number without a dtype is differentiated as a float.
    const bool is_open = !datum.literal->has_dtype && is_number(datum.literal->tensor.dtype());
    datum = is_open ? to_value(builder, datum, DType::Float32) : to_value(builder, datum);
  }
  if (datum.is(Datum::Kind::Value) && is_float(datum.value.dtype()))
    datum.value = watch(datum.value);
  for (Datum& item : datum.items) watch_all(builder, item);
}

/// Whether an op works on a table, and nothing that it is given decides the dtype of its result.
bool gives_weak_result(const Op& op, const std::vector<Datum>& arguments) {
  if (op.assigns || std::ranges::none_of(arguments, is_from_table)) return false;
  bool has_table = false;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Param& param = op.params[i];
    const bool is_operand =
        (param.kind == Param::Kind::Tensor || param.kind == Param::Kind::Tensors) &&
        !param.is_apart;
    const bool is_dtype =
        param.kind == Param::Kind::DType &&
        (!arguments[i].is(Datum::Kind::None) ||
         !std::holds_alternative<std::monostate>(param.fallback.value_or(std::monostate())));
    if (is_dtype || param.kind == Param::Kind::Callee || (is_operand && stated_dtype(arguments[i])))
      return false;
    has_table = has_table || (is_operand && is_from_table(arguments[i]));
  }
  return has_table;
}

}  // namespace

Datum Lowering::compute(Site site, Slot& slot) {
  Effects& effects = slot.effects;
  const auto invoke = [&](const Node::Invoke& called) {
    return datum_of(slot.callee, {graph_.functions[called.function].result}, effects);
  };
  const auto invalid = [](const Node::Invalid& node) -> Datum {
    if (node.error) throw Error(*node.error);
    throw LeftOut();
  };
  return std::visit(
      Overloaded{
          [&](const Node::Input& input) { return default_input(site, input, effects); },
          [&](const Node::Apply& op) { return apply(site, op, effects); },
          [&](const Node::Define& define) { return evaluate(site.frame, define.value, effects); },
          [&](const Node::Unpack& one) {
            return unpack(evaluate(site.frame, one.list, effects), one);
          },
          [&](const Node::Variable& one) { return variable(site, one.index); },
          [&](const Node::Parameter& wanted) { return parameter(site, wanted, effects); },
          [&](const Node::Own&) { return own(site, effects); },
          [&](const Node::Archive&) { return Datum::of_archive(site.node); }, invoke, invalid},
      graph_[site.node].body);
}

Datum Lowering::parameter(Site site, const Node::Parameter& wanted, Effects& effects) {
  const Frame& frame = frames_[site.frame];
  Datum given =
      frame.arguments
          ? (*frame.arguments)[wanted.index]
          : evaluate(frame.caller, graph_[frame.call].as<Node::Invoke>()->arguments[wanted.index],
                     effects);
  if (!given.is(Datum::Kind::None) || wanted.fallback.kind == Operand::Kind::None) return given;
  run_for(site.frame, wanted.fallback);
  return evaluate(site.frame, wanted.fallback, effects);
}

Datum Lowering::apply(Site site, const Node::Apply& apply, Effects& effects) {
  const std::vector<Param>& params = apply.op->params;
  std::vector<Datum> arguments;
  arguments.reserve(apply.arguments.size());
  for (const Operand& operand : apply.arguments) {
    const bool is_lazy = params[arguments.size()].kind == Param::Kind::Callee;
    arguments.push_back(is_lazy ? postpone(site.frame, operand)
                                : evaluate(site.frame, operand, effects));
  }
  if (apply.op->name == "index" && arguments[0].is(Datum::Kind::Archive))
    return member(arguments[0], arguments[1], effects);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!params[i].takes_variables()) {
      read_variables(arguments[i], effects, site.frame);
    } else if (arguments[i].is(Datum::Kind::Archive)) {
      arguments[i] = variables_of(arguments[i], effects);
    }
  }
  return environment_.inspection.on_non_finite
             ? call_checked(site, apply, std::move(arguments), effects)
             : call(site, apply, std::move(arguments), effects);
}

Datum Lowering::call(Site site, const Node::Apply& apply, std::vector<Datum> arguments,
                     Effects& effects) {
  // A named node that works on named constants is computed where it is placed.
  const auto is_named = [](const Datum& argument) { return argument.origin >= 0; };
  if (graph_[site.node].role != Node::Role::Named || std::ranges::none_of(arguments, is_named)) {
    if (auto folded = fold_literals(*apply.op, arguments)) return Datum(std::move(*folded));
    if (is_size_arithmetic(*apply.op, arguments)) {
      begin(site);
      return compute_with_sizes(builder_, *apply.op, arguments);
    }
  }
  const OriginId origin = slots_.at(site).origin = begin(site);
  SiteContext context(*this, site, effects);
  const bool is_weak = gives_weak_result(*apply.op, arguments);
  Call use(*apply.op, std::move(arguments), builder_, context);
  Datum result = apply.op->lower(use);
  if (is_weak) weaken(result);
  if (result.is(Datum::Kind::Value)) builder_.program().origins[origin].result = result.value.id();
  return result;
}

Datum Lowering::default_input(Site site, const Node::Input& input, Effects& effects) {
  const Node& node = graph_[site.node];
  if (input.fallback.kind == Operand::Kind::None) {
    problems_.push_back({site.node, site.node, missing_feed(graph_, node), true});
    throw LeftOut();
  }
  Datum fallback = evaluate(site.frame, input.fallback, effects);
  read_variables(fallback, effects);
  begin(site);
  const Value value = to_value(builder_, fallback, input.type.dtype);
  dimensions_.bind(builder_, node, value.shape());
  return value;
}

Value Lowering::initial_value(int index) {
  const Variable& declared = graph_.variables[index];
  Effects effects;
  Datum initial;
  if (const auto frame = initial_frames_.find(declared.node); frame != initial_frames_.end()) {
    initial = datum_of(frame->second, {graph_.functions[frames_[frame->second].function].result},
                       effects);
    read_variables(initial, effects, frame->second);
  } else if (declared.initial.kind == Operand::Kind::None) {
    throw LeftOut();
  } else {
    initial = evaluate(0, declared.initial, effects);
    read_variables(initial, effects);
    if (!effects.writes.empty())
      throw Error("the initial value of '", declared.name, "' cannot assign to a variable");
  }
  // A variable cannot take a dtype from each use, and weights that a table holds are float32.
  const DType dtype = stated_dtype(initial).value_or(default_dtype({&initial}));
  const bool narrows = !stated_dtype(initial) && is_float(dtype);
  return stop_gradient(to_value(builder_, initial, narrows ? DType::Float32 : dtype));
}

/// A reference to a variable, which is read only once it is known what comes before the reader.
Datum Lowering::variable(Site site, int index) {
  const Variable& declared = graph_.variables[index];
  if (const auto known = variables_.find(declared.name); known != variables_.end())
    return Datum::of_variable(known->second);

  State::Variable variable{declared.name, declared.is_trainable, declared.dtype};
  variable.origin =
      builder_.begin({declared.name, "", graph_[site.node].span, graph_[declared.node].device});
  std::optional<ValueType> type;
  if (environment_.purpose == Purpose::Run) {
    const Environment::Held held = environment_.declared_variable(index);
    variable.key = held.key;
    if (held.type) type = *held.type;
  } else {
    variable.start = variable.initial = initial_value(index);
    variable.key = state_.variables().size();
    if (environment_.purpose == Purpose::Check) type = variable.start->type();
  }
  if (type) {
    variable.start = builder_.emit(prim::Input{prim::Input::Source::Variable, variable.key, *type});
    inspect_given(declared.node, declared.name, *variable.start, NonFinite::Source::Variable);
  }
  return Datum::of_variable(variables_[declared.name] = state_.add(std::move(variable)));
}

/// Gives a named node an origin, for logs and profiles, and a dtype if it is still a literal.
Datum Lowering::settle(Site site, Datum datum, const Effects& effects) {
  const Node& node = graph_[site.node];
  const bool has_origin = node.as<Node::Apply>() != nullptr && !datum.is_like_literal();
  if (node.role == Node::Role::Part || node.as<Node::Parameter>() != nullptr ||
      node.as<Node::Variable>() != nullptr || node.as<Node::Own>() != nullptr || has_origin) {
    return datum;
  }
  read_variables(datum, effects, site.frame);
  const OriginId origin = begin(site);
  const auto* define = node.as<Node::Define>();
  const bool is_written_list = define != nullptr && define->value.kind == Operand::Kind::List;
  if (is_written_list ||
      (datum.is_like_literal() && !(datum.is_bare && node.role == Node::Role::Constant))) {
    const bool is_weak = is_from_table(datum) && !stated_dtype(datum);
    const std::optional<Literal> literal =
        node.role == Node::Role::Constant ? as_literal(datum) : std::nullopt;
    if (literal) {
      datum = Datum(*literal);
      datum.origin = origin;
    } else {
      datum = to_value(builder_, datum);
      if (is_weak) weaken(datum);
    }
  }
  if (datum.is(Datum::Kind::Value)) builder_.program().origins[origin].result = datum.value.id();
  return datum;
}

/// Keeps a node apart from equal ones, if a gradient is taken with respect to it.
Datum Lowering::watched(Site site, Datum datum) {
  const Node& node = graph_[site.node];
  if (!node.is_watched) return datum;
  // An argument that is a node is watched itself, so that its other uses count too.
  const Frame& frame = frames_[site.frame];
  if (const auto* parameter = node.as<Node::Parameter>();
      parameter != nullptr && !frame.arguments) {
    if (!nodes_in(graph_[frame.call].as<Node::Invoke>()->arguments[parameter->index]).empty())
      return datum;
    if (const std::optional<Literal> literal = as_literal(datum)) datum = Datum(*literal);
  }
  if (datum.is(Datum::Kind::Literal)) begin(site);
  watch_all(builder_, datum);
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
                         .device = node.device.spec.empty() ? frame.device : node.device,
                         .is_repeated = frame.trip.has_value(),
                         .is_whole = site.frame == 0 && node.role != Node::Role::Part,
                         .inner = is_moved ? "" : inner_name(site),
                         .trips = frame.trips});
}

/// Adds the effects of the nodes that `operand` names to `effects`.
Datum Lowering::evaluate(int frame, const Operand& operand, Effects& effects) {
  Datum datum;
  switch (operand.kind) {
    case Operand::Kind::None: break;
    case Operand::Kind::Port: datum = datum_of(frame, operand.port, effects); break;
    case Operand::Kind::Literal: datum = Datum(*operand.literal); break;
    case Operand::Kind::Dimension:
      datum_of(0, source_of(operand), effects);  // Binds it.
      datum = Datum::of_size(builder_, dimensions_.size_of(operand.dimension));
      break;
    case Operand::Kind::Function: throw Error("a function cannot stand here").at(operand.span);
    case Operand::Kind::List: datum.kind = Datum::Kind::List; break;
    case Operand::Kind::Slice: datum.kind = Datum::Kind::Slice; break;
    case Operand::Kind::Ellipsis: datum.kind = Datum::Kind::Ellipsis; break;
  }
  for (const Operand& item : operand.items) datum.items.push_back(evaluate(frame, item, effects));
  datum.span = operand.span;
  return datum;
}

/// A callee, or a list of them.
Datum Lowering::postpone(int frame, const Operand& operand) {
  Datum datum;
  datum.span = operand.span;
  if (operand.kind == Operand::Kind::None) return datum;
  datum.kind = Datum::Kind::Callee;
  datum.number = static_cast<int>(callees_.size());
  callees_.push_back({frame, &operand});
  for (const Operand& item : operand.items) datum.items.push_back(postpone(frame, item));
  return datum;
}

void Lowering::read_variables(Datum& datum, const Effects& effects, int frame) const {
  for (Datum& item : datum.items) read_variables(item, effects, frame);
  if (!datum.is(Datum::Kind::Variable)) return;
  const std::optional<Value>& initial = state_.variables()[datum.number].initial;
  datum.value =
      frames_[frame].is_initial && initial ? *initial : state_.read(datum.number, effects);
  datum.kind = Datum::Kind::Value;
}

Datum Lowering::datum_of(int frame, Port port, Effects& effects) {
  if (const auto feed = feed_for(port)) return fed_value(*feed);
  const Slot& slot = slots_.at(site_of(frame, port.node));
  const std::optional<Datum>& datum = slot.datum;
  if (!datum) throw LeftOut();
  state_.merge(effects, slot.effects);
  const bool is_list = datum->is(Datum::Kind::List);
  if (port.result == Port::whole || (port.result == 0 && !is_list)) return *datum;
  if (is_list && port.result < std::ssize(datum->items)) return datum->items[port.result];
  throw Error("'", graph_[port.node].name, "' has ",
              counted(is_list ? std::ssize(datum->items) : 1, "result"),
              ", so there is no :", port.result);
}

Datum Lowering::fed_value(std::size_t feed) {
  const auto& [port, type, literal] = feeds_[feed];
  if (literal) {
    const bool is_wide = is_number(type.dtype) && type.dtype == literal->dtype();

    return Datum(Literal{.tensor = *literal, .has_dtype = false, .is_wide = is_wide});
  }
  const auto [entry, is_new] = fed_values_.try_emplace(feed);
  if (is_new) {
    try {
      if (graph_[port.node].as<Node::Input>() != nullptr)
        dimensions_.bind(builder_, graph_[port.node], type.shape);
      const OriginId origin = begin({0, port.node});
      entry->second = builder_.emit(prim::Input{prim::Input::Source::Feed, feed, type});
      builder_.program().origins[origin].result = entry->second->id();
      inspect_given(port.node, graph_[port.node].name, *entry->second, NonFinite::Source::Fed);
    } catch (Error& error) {
      fed_values_.erase(entry);
      const auto is_known = [node = port.node](const Problem& problem) {
        return problem.node == node;
      };
      if (std::ranges::none_of(problems_, is_known)) report({0, port.node}, std::move(error));
      throw LeftOut();
    }
  }
  Datum datum = *entry->second;
  if (const auto* input = graph_[port.node].as<Node::Input>(); input != nullptr && input->is_weak)
    weaken(datum);
  return datum;
}

}  // namespace tsrun
