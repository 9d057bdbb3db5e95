// Nodes that are found by a name that only lowering makes up.

#include "frontend/owned_variables.h"
#include "frontend/site_context.h"
#include "ops/library/chains.h"

namespace tsrun {

/// The first call that reaches a variable gives it its value.
void Lowering::push_own(Site site, const Node::Own& own, std::vector<Site>& stack) {
  const std::string name = scope_of(frames_[site.frame].scope, graph_[site.node].name);
  const std::optional<Port> port = graph_.find(name);
  if (!port || feed_for(*port)) return;
  if (environment_.purpose != Environment::Purpose::Run && graph_.is_implied(port->node) &&
      !variables_.contains(name)) {
    const int number = initial_frames_[port->node] = open_frame(site, own.initial.function, "");
    // Its random values depend on its name alone.
    Frame& frame = frames_[number];
    frame.is_initial = true;
    frame.name = name;
    frame.inner = frame.trips = "";
    frame.path = extend_path(0, name);
    frame.trip.reset();
    stack.push_back({number, graph_.functions[own.initial.function].result});
  }
  stack.push_back({0, port->node});
}

/// For an implied variable that is named before any call has reached it.
void Lowering::push_owner(NodeId variable, std::vector<Site>& stack) const {
  const NodeId owner = owner_of(graph_, variable);
  if (owner >= 0 && !initial_frames_.contains(variable) && !slots_.contains({0, owner}))
    stack.push_back({0, owner});
}

Datum Lowering::own(Site site, Effects& effects) {
  const std::string& scope = frames_[site.frame].scope;
  const std::string& name = graph_[site.node].name;
  if (scope.empty())
    throw Error(
        "an initial value, a default, an `after` or a layer's argument cannot call a function that "
        "has variables")
        .hint("make the call a node of its own");
  if (const std::optional<Port> port = graph_.find(scope_of(scope, name)))
    return datum_of(0, *port, effects);
  throw Error("the model has no variable '", scope, "/", name, "'")
      .hint("a feed cannot add trips to a chain whose function has variables");
}

Datum Lowering::member(const Datum& archive, const Datum& key, Effects& effects) {
  const Node& whole = graph_[archive.number];
  const Datum& only = items_of(key).size() == 1 ? items_of(key)[0] : key;
  if (default_dtype({&only}) != DType::String && stated_dtype(only) != DType::String)
    throw Error("'", whole.name, "' is an archive, so its index is one string").at(only.span);
  const Value value = to_value(builder_, only);
  if (value.rank() != 0 || !builder_.is_constant(value))
    throw Error("the key of an archive must be one string that is known before the run")
        .at(only.span);
  const Tensor text = builder_.read(value);
  const std::string wanted = cat(whole.name, "/", text.string_at(0));
  if (const std::optional<Port> port = graph_.find(wanted)) {
    run_for(0, Operand::of(*port));
    return datum_of(0, *port, effects);
  }
  std::vector<std::string> keys;
  keys.reserve(whole.owned.size());
  for (const Operand& owned : whole.owned)
    keys.push_back(graph_[owned.port.node].name.substr(whole.name.size() + 1));
  throw Error("the archive '", whole.name, "' has no key '", text.string_at(0), "'")
      .at(only.span)
      .hint(suggestion(text.string_at(0), keys, "its keys are"));
}

Datum Lowering::variables_of(const Datum& archive, Effects& effects) {
  Operand list = Operand::list({}, archive.span);
  std::ranges::copy_if(graph_[archive.number].owned, std::back_inserter(list.items),
                       [&](const Operand& owned) {
                         return graph_[owned.port.node].as<Node::Variable>() != nullptr;
                       });
  run_for(0, list);
  return evaluate(0, list, effects);
}

/// None if it cannot be had.
Datum Lowering::try_evaluate(int frame, const Operand& operand) {
  Datum datum;
  error_in([&] {
    Effects effects;
    run_for(frame, operand);
    datum = evaluate(frame, operand, effects);
  });
  return datum;
}

/// Opens the frame of a call without lowering it. What a loop or a chain carries is unknown.
int Lowering::enter(int frame, const Step& call) {
  const int number = open_frame({frame, call.node}, call.function, "");
  frames_[number].effects = Effects();
  const auto* apply = graph_[call.node].as<Node::Apply>();
  if (apply == nullptr) return number;
  const Function& called = graph_.functions[call.function];
  std::vector<Datum> arguments;
  if (call.trip) {
    const Datum more = try_evaluate(frame, apply->arguments[chain_parameter::args]);
    const ChainLayout layout({called.required(), called.parameters.size()}, more);
    arguments = layout.arguments(std::vector<Datum>(layout.states()), *call.trip);
  }
  arguments.resize(called.parameters.size());
  frames_[number].arguments = std::move(arguments);
  return number;
}

std::optional<std::int64_t> Lowering::trips_of(std::span<const Step> calls, NodeId chain) {
  const Operand& times = graph_[chain].as<Node::Apply>()->arguments[chain_parameter::times];
  int frame = 0;
  for (const Step& call : times.literal ? calls.first(0) : calls) frame = enter(frame, call);
  const Datum datum = try_evaluate(frame, times);
  std::optional<std::int64_t> trips;
  error_in([&] {
    builder_.begin({});
    const Tensor numbers = read_integers(builder_, datum);
    if (numbers.count() == 1) trips = numbers.elements<std::int64_t>()[0];
  });
  return trips;
}

}  // namespace tsrun
