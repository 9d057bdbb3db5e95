// Where lowering puts the taps of an Inspection.

#include "core/scoped_value.h"
#include "frontend/site_context.h"
#include "frontend/taps.h"
#include "ops/call.h"

namespace tsrun {
namespace {

/// What the user would call an argument.
std::string label_of(const Graph& graph, const Operand& operand, const Param& param) {
  constexpr std::size_t longest = 40;
  if (operand.kind == Operand::Kind::Port && graph[operand.port.node].role != Node::Role::Part)
    return graph[operand.port.node].name;
  const bool is_short = operand.span && graph.format.empty() && !operand.literal &&
                        operand.span.text().size() <= longest;
  return std::string(is_short ? operand.span.text() : param.name);
}

void add_inputs(const Graph& graph, const Param& param, const Operand& operand, const Datum& datum,
                Taps::Inputs& inputs) {
  if (const auto literal = param.kind == Param::Kind::Tensor ? as_literal(datum) : std::nullopt) {
    inputs.emplace_back(label_of(graph, operand, param), Datum(*literal));
  } else if (datum.is(Datum::Kind::Value) || datum.is(Datum::Kind::Literal)) {
    inputs.emplace_back(label_of(graph, operand, param), datum);
  } else {
    const bool is_written_out = operand.items.size() == datum.items.size();
    for (std::size_t i = 0; i < datum.items.size(); ++i)
      add_inputs(graph, param, is_written_out ? operand.items[i] : operand, datum.items[i], inputs);
  }
}

Taps::Inputs inputs_of(const Graph& graph, const Node::Apply& apply,
                       const std::vector<Datum>& arguments) {
  Taps::Inputs inputs;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Param& param = apply.op->params[i];
    if (param.kind == Param::Kind::Tensor || param.kind == Param::Kind::Tensors ||
        param.kind == Param::Kind::Number)
      add_inputs(graph, param, apply.arguments[i], arguments[i], inputs);
  }
  return inputs;
}

/// The op in "a, b: op()" bears both names.
std::string first_name(const Graph& graph, const std::string& name) {
  return graph.find(name) ? name : name.substr(0, name.find(", "));
}

bool has_callee(const Op& op) {
  return std::ranges::count(op.params, Param::Kind::Callee, &Param::kind) > 0;
}

}  // namespace

void Lowering::watch_node(Site site, Slot& slot) {
  const Inspection& inspection = environment_.inspection;
  const Node& node = graph_[site.node];
  // The arguments of a plain call are values of the caller, but those of a loop are its own.
  const bool is_alias = node.as<Node::Parameter>() != nullptr && !frames_[site.frame].arguments;
  if (!inspection.wants || node.role == Node::Role::Part || is_alias) return;
  const std::string name = site.frame == 0
                               ? node.name
                               : cat(first_name(graph_, frames_[site.frame].name), "/", node.name);
  if (!inspection.wants(name)) return;
  begin(site);
  SiteContext context(*this, site, slot.effects);
  Taps(inspection, builder_, context).watch(name, node.span, *slot.datum);
}

void Lowering::for_each_outcome(const std::function<void(const Outcome&)>& visit) const {
  for (const auto& [site, slot] : slots_) {
    if (!slot.datum) continue;
    Outcome outcome{{}, site.node, *slot.datum, slot.origin};
    for (int frame = site.frame; frame > 0; frame = frames_[frame].caller)
      outcome.calls.push_back({frames_[frame].call, frames_[frame].function});
    std::ranges::reverse(outcome.calls);
    visit(outcome);
  }
}

void Lowering::SiteContext::offer(const std::string& name, Value value) {
  const Inspection& inspection = lowering_.environment_.inspection;
  const std::string whole = cat(node().name, "/", name);
  if (inspection.wants && inspection.wants(whole))
    Taps(inspection, lowering_.builder_, *this).watch(whole, node().span, value);
}

void Lowering::inspect_given(NodeId id, const std::string& name, Value value,
                             NonFinite::Source source) {
  const Inspection& inspection = environment_.inspection;
  SiteContext context(*this, {0, id}, given_effects_);
  Taps taps(inspection, builder_, context);
  if (inspection.wants && inspection.wants(name)) taps.watch(name, graph_[id].span, value);
  if (inspection.on_non_finite) taps.check({source, name, graph_[id].span}, value);
}

void Lowering::check_result(Port port, const Datum& datum, Effects& effects) {
  if (!environment_.inspection.on_non_finite) return;
  begin({0, port.node});
  SiteContext context(*this, {0, port.node}, effects);
  Taps(environment_.inspection, builder_, context)
      .check({NonFinite::Source::Result, graph_[port.node].name, graph_[port.node].span}, datum);
}

Datum Lowering::call_checked(Site site, const Node::Apply& apply, std::vector<Datum> arguments,
                             Effects& effects) {
  const Taps::Inputs inputs = inputs_of(graph_, apply, arguments);
  const Span& span = graph_[site.node].span;
  const Effects before = effects;
  Effects checks;
  SiteContext context(*this, site, checks);
  Taps taps(environment_.inspection, builder_, context);
  const ScopedValue listening(builder_.on_gradient, [&](const Builder::PassedGradient& passed) {
    const Program& program = builder_.program();
    const Origin forward = *program.origins[builder_.origin()].differentiates;
    const Origin& source = program.origin_of(passed.input.id());
    const bool is_named = source.is_whole && source.result == passed.input.id();
    const std::string label = is_named ? source.node : "";
    taps.check(
        {NonFinite::Source::Gradient,
         cat(forward.op, forward.op.empty() ? "'" : " in '", forward.node, "'"), forward.span},
        passed.gradient, {{label, passed.input}}, passed.is_live);
  });

  Datum result = call(site, apply, std::move(arguments), effects);
  begin(site);
  // The nodes in a branch or a body are checked themselves.
  if (!has_callee(*apply.op))
    taps.check({NonFinite::Source::Op, cat(apply.op->name), span}, result, inputs);
  if (apply.op->assigns) {
    for (const auto& [variable, write] : effects.writes.since(before.writes)) {
      const std::string name = state_.variables()[variable].name;
      Taps::Inputs with_old = inputs;
      if (state_.is_set(variable, before))
        with_old.emplace_back(name, state_.read(variable, before));
      taps.check({NonFinite::Source::Update, name, span}, state_.write_at(write).value, with_old);
    }
  }
  state_.merge(effects, checks);
  return result;
}

}  // namespace tsrun
