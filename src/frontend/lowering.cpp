// Walking the graph. The stack is explicit because a chain of nodes can be a million long.

#include "frontend/lowering.h"

#include "core/time_limit.h"
#include "frontend/owned_variables.h"
#include "frontend/site_context.h"
#include "frontend/size_limits.h"

namespace tsrun {
namespace {

/// NAME and NAME:0 are the same feed.
Port first_if_whole(Port port) { return {port.node, std::max(port.result, 0)}; }

/// Calls can wrap a list again and again, and whatever walks it recurses.
void check_nesting(const Datum& datum, int depth = 0) {
  constexpr int deepest_list = 256;
  if (depth > deepest_list) throw Error("lists are nested more than ", deepest_list, " deep");
  for (const Datum& item : datum.items) check_nesting(item, depth + 1);
}

/// Such sizes may double in length with each further node.
bool has_intricate_sizes(const Datum& datum) {
  if (!datum.is(Datum::Kind::Value)) return std::ranges::any_of(datum.items, has_intricate_sizes);
  const Dims& shape = datum.value.builder().program()[datum.value.id()].type.shape;
  return !shape.is_fixed() &&
         (std::ranges::any_of(shape, &Dim::is_intricate) || element_count(shape).is_intricate());
}

}  // namespace

Lowering::Lowering(const Graph& graph, std::vector<FeedType> feeds, Builder& builder,
                   Environment environment)
    : graph_(graph),
      feeds_(std::move(feeds)),
      builder_(builder),
      environment_(std::move(environment)) {
  builder_.most_instructions = most_primitives(graph);
  for (std::size_t i = 0; i < feeds_.size(); ++i) feed_by_port_[first_if_whole(feeds_[i].port)] = i;
}

std::optional<Datum> Lowering::lower(Port port) {
  if (!feed_for(port)) run({{0, port.node}});
  std::optional<Datum> result;
  std::optional<Error> error = error_in([&] {
    Effects effects;
    Datum datum = datum_of(0, port, effects);
    read_variables(datum, effects);
    check_result(port, datum, effects);
    wanted_effects_.push_back(std::move(effects));
    result = std::move(datum);
  });
  if (error) problems_.push_back({port.node, port.node, error->at(graph_[port.node].span)});
  return result;
}

std::optional<Value> Lowering::lower_variable(int variable) {
  const NodeId node = graph_.variables[variable].node;
  run({{0, node}});
  const std::optional<Datum>& datum = slots_.at({0, node}).datum;
  return datum ? state_.variables()[datum->number].start : std::nullopt;
}

std::optional<Error> Lowering::commit() {
  Effects all = given_effects_;
  for (const Effects& effects : wanted_effects_) {
    if (std::optional<Error> error = error_in([&] { state_.merge(all, effects); })) return error;
  }
  Program& program = builder_.program();
  if (all.token) program.effects.push_back(all.token->id());
  for (const auto& [number, write] : all.writes.since({})) {
    const State::Variable& variable = state_.variables()[number];
    program.kept.push_back({state_.write_at(write).value.id(), variable.origin, variable.key});
  }
  return std::nullopt;
}

void Lowering::run(std::vector<Site> stack) {
  std::ranges::reverse(stack);
  while (!stack.empty()) {
    const Site site = stack.back();
    const auto [entry, is_new] = slots_.try_emplace(site);
    Slot& slot = entry->second;
    if (is_new) {
      if (std::ssize(started_) == most_nodes) throw too_many_nodes(graph_[site.node].span);
      started_.push_back(site);
      const std::size_t first = stack.size();
      push_needs(site, slot, stack);
      std::reverse(stack.begin() + first, stack.end());
    } else {
      stack.pop_back();
      if (!slot.is_finished) finish(site, slot);
    }
  }
}

void Lowering::push_ports(int frame, const Operand& operand, std::vector<Site>& stack) const {
  for_each_part(operand, [&](const Operand& part) {
    const Port port = source_of(part);
    if (port.node >= 0 && !feed_for(port)) stack.push_back(site_of(frame, port.node));
  });
}

void Lowering::push_needs(Site site, Slot& slot, std::vector<Site>& stack) {
  const Node& node = graph_[site.node];
  const Frame& frame = frames_[site.frame];
  if (const auto* invoke = node.as<Node::Invoke>()) {
    // The arguments are lowered when the body asks for them, so unused ones never run.
    for (const Operand& first : node.after) push_ports(site.frame, first, stack);
    slot.callee = open_frame(site, invoke->function, invoke->label);
    stack.push_back({slot.callee, graph_.functions[invoke->function].result});
  } else if (const auto* parameter = node.as<Node::Parameter>()) {
    if (!frame.arguments)
      push_ports(frame.caller, graph_[frame.call].as<Node::Invoke>()->arguments[parameter->index],
                 stack);
  } else if (const auto* own = node.as<Node::Own>()) {
    push_own(site, *own, stack);
  } else if (const auto* variable = node.as<Node::Variable>()) {
    if (environment_.purpose == Environment::Purpose::Run) return;
    push_owner(site.node, stack);
    push_ports(0, graph_.variables[variable->index].initial, stack);
  } else {
    for (const Operand* operand : operands_of(node, Operands::Eager))
      push_ports(site.frame, *operand, stack);
  }
}

void Lowering::run_for(int frame, const Operand& operand) {
  std::vector<Site> needs;
  push_ports(frame, operand, needs);
  run(std::move(needs));
}

/// `link` is the number of the trip, if a chain makes the call.
int Lowering::open_frame(Site call, int function, const std::string& label,
                         std::optional<std::int64_t> link) {
  const Node& node = graph_[call.node];
  const Frame& caller = frames_[call.frame];
  const std::string& called = graph_.functions[function].name;
  frames_.push_back({.caller = call.frame,
                     .call = call.node,
                     .function = function,
                     .name = call.frame == 0 ? node.name : caller.name,
                     .inner = inner_name(call),
                     .trips = caller.trips,
                     .scope = label.empty() ? "" : scope_of(caller.scope, label, link),
                     .is_initial = caller.is_initial,
                     .device = node.device.spec.empty() ? caller.device : node.device,
                     .path = extend_path(caller.path, cat(node.name, "#", node.part, "/", called)),
                     .trip = caller.trip});
  if (Frame& opened = frames_.back(); link) {
    opened.inner = scope_of(opened.inner, called, link);
    opened.trips += cat(opened.trips.empty() ? "" : ", ", "trip ", *link, " of ", called, "()");
    opened.path = extend_path(opened.path, cat(*link));
  }
  return static_cast<int>(frames_.size()) - 1;
}

std::string Lowering::inner_name(Site site) const {
  const Frame& frame = frames_[site.frame];
  const Node& node = graph_[site.node];
  return site.frame > 0 && frame.inner.empty() && node.is_imported ? node.name : frame.inner;
}

/// What has happened before a node, apart from its operands.
Effects Lowering::effects_before(Site site) {
  const Node& node = graph_[site.node];
  Frame& frame = frames_[site.frame];
  if (!frame.effects) frame.effects = effects_before({frame.caller, frame.call});
  Effects effects = *frame.effects;
  state_.merge(effects, sequence_);
  if (ambient_ && node.role == Node::Role::Part && site.frame == ambient_->first.frame &&
      node.name == graph_[ambient_->first.node].name) {
    state_.merge(effects, ambient_->second);
  }
  for (const Operand& first : node.after)
    require_all(evaluate(site.frame, first, effects), effects);
  return effects;
}

void Lowering::finish(Site site, Slot& slot) {
  check_time();
  slot.is_finished = true;
  const auto lower_node = [&] {
    slot.effects = effects_before(site);
    fill(site, slot, compute(site, slot));
  };
  if (std::optional<Error> error = error_in(std::cref(lower_node)))
    report_after(slot.effects, site, *error);
}

void Lowering::fill(Site site, Slot& slot, Datum datum) {
  check_nesting(datum);
  if (has_intricate_sizes(datum)) return;
  slot.datum = watched(site, settle(site, std::move(datum), slot.effects));
  watch_node(site, slot);
  if (graph_[site.node].role != Node::Role::Part) state_.publish(slot.effects, site.frame);
  if (graph_.runs_in_sequence) sequence_.writes = slot.effects.writes;
}

/// Runs the lowering of a node, a branch or a trip. What abandons that goes no further.
std::optional<Error> Lowering::error_in(const std::function<void()>& part) {
  try {
    part();
  } catch (Error& error) {
    return std::move(error);
  } catch (const LeftOut&) {  // NOLINT(bugprone-empty-catch): it has no result, and no error
  }
  return std::nullopt;
}

/// A node may fail to lower for the very reason that an assertion before it is there to explain.
void Lowering::report_after(const Effects& effects, Site site, const Error& error) {
  const bool is_final =
      environment_.purpose == Environment::Purpose::Run && depth_ == 0 && problems_.empty();
  const std::optional<Error> failed_assertion =
      is_final && effects.token ? error_in([&] { builder_.read(*effects.token); }) : std::nullopt;
  report(site, failed_assertion.value_or(error));
}

void Lowering::report(Site site, Error error) {
  const Node& node = graph_[site.node];
  error.at(node.span);
  // What failed while it ran, or while a variable got its value, names its own place.
  const bool is_named = node.as<Node::Input>() != nullptr || node.as<Node::Variable>() != nullptr ||
                        error.names_node();
  const Frame& own = frames_[site.frame];
  if (!is_named)
    Origin{.node = site.frame == 0 ? node.name : own.name, .trips = own.trips}.name_in(error);
  NodeId owner = site.node;
  for (int frame = site.frame; frame > 0; frame = frames_[frame].caller) {
    owner = frames_[frame].call;
    const Function& called = graph_.functions[frames_[frame].function];
    if (!called.is_initial)
      error.note(cat("in ", called.name, "(), which is called here"), graph_[owner].span);
  }
  problems_.push_back({site.node, owner, std::move(error)});
}

/// A node of a surrounding function belongs to the call of that function which led here.
Lowering::Site Lowering::site_of(int frame, NodeId node) const {
  const int function = graph_[node].function;
  if (function < 0) return {0, node};
  while (frames_[frame].function != function) {
    if (frame == 0)
      throw std::logic_error(cat("'", graph_[node].name, "' is used outside its function"));
    frame = frames_[frame].caller;
  }
  return {frame, node};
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
