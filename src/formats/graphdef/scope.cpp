#include "formats/graphdef/scope.h"

#include <unordered_set>
#include <utility>

#include "core/device_spec.h"
#include "formats/graphdef/schema.h"
#include "formats/graphdef/tensor.h"
#include "formats/graphdef/translations.h"
#include "frontend/binding.h"

namespace tsrun::graphdef {
namespace {

constexpr int deepest_nesting = 64;

/// A name that only picks a job or a task asks for no device.
std::string device_of(const Definition& node) {
  try {
    if (!node.device.empty()) parse_device_spec(node.device);
    return node.device;
  } catch (const Error&) {
    return "";
  }
}

Node::Input placeholder(N n) {
  Node::Input input{{n.dtype("dtype")}};
  if (!n.sources().empty()) input.fallback = n.source(0).value;
  const std::optional<Ints> shape = n.declared_shape("shape");
  // Old writers could not tell a scalar from an unknown rank.
  constexpr std::int64_t first_with_scalars = 22;
  if (!shape || (shape->empty() && n.library().producer() < first_with_scalars)) return input;
  input.type.shape.emplace();
  for (const std::int64_t size : *shape)
    input.type.shape->push_back(size < 0 ? Dimension() : Dimension{size});
  return input;
}

bool is_placeholder(const Definition& node) {
  return node.op == "Placeholder" || node.op == "PlaceholderV2" ||
         node.op == "PlaceholderWithDefault";
}

bool has_known_dtype(const Definition& node) {
  const auto dtype = node.attributes.find("dtype");
  return dtype != node.attributes.end() && known_dtype(dtype->second.integer(AttrValue::type));
}

}  // namespace

Scope::Scope(Library& library, const Wiring& wiring, const NodeWriter& inside, Attributes given)
    : library_(library),
      wiring_(wiring),
      function_(inside.graph()[inside.node()].function),
      prefix_(inside.graph()[inside.node()].name + "/"),
      given_(std::move(given)) {
  if (library_.depth == deepest_nesting)
    throw Error("loops and calls are nested more than ", deepest_nesting, " deep");
  ++library_.depth;
}

void Scope::bind(int index, Output output) {
  // Whatever made it is outside any conditional within this scope.
  output.guards.clear();
  Operand done = output.value;
  results_[index] = {{std::move(output)}, std::move(done)};
}

/// The stack is explicit because a chain of nodes can be a million long.
const Scope::Result& Scope::read(int index) {
  std::vector<int> stack = {index};
  std::unordered_set<int> started;
  while (!stack.empty()) {
    const int top = stack.back();
    const Definition& node = wiring_[top];
    if (results_.contains(top)) {
      stack.pop_back();
    } else if (!started.insert(top).second) {
      results_[top] = translate(node);
    } else {
      if (node.loop != loop_) throw node.error("it is used across the edge of a loop");
      for (const int need : needs_of(node)) {
        if (results_.contains(need)) continue;
        if (started.contains(need))
          throw node.error(cat("there is a cycle: its input '", wiring_[need].name, "' needs it"));
        stack.push_back(need);
      }
    }
  }
  return results_.at(index);
}

Output Scope::output(const Edge& edge) {
  read(edge.node);
  return known_output(edge);
}

std::vector<const Definition*> Scope::entries_of(const Definition& node) const {
  const int inner =
      node.is("Exit") && !node.inputs.empty() ? wiring_[node.inputs[0].node].loop : -1;
  if (inner < 0) return {&node};
  std::vector<const Definition*> entries;
  for (const int enter : wiring_.loop(inner).enters) entries.push_back(&wiring_[enter]);
  return entries;
}

std::vector<int> Scope::needs_of(const Definition& node) const {
  if (wiring_.is_loop_switch(node)) return {node.inputs[0].node};
  std::vector<int> needs;
  for (const Definition* entry : entries_of(node)) {
    for (const Edge& input : entry->inputs) needs.push_back(input.node);
    needs.insert(needs.end(), entry->controls.begin(), entry->controls.end());
  }
  std::ranges::reverse(needs);
  return needs;
}

Output Scope::known_output(const Edge& edge) const {
  const Result& result = results_.at(edge.node);
  if (result.is_invalid) return result.outputs[0];
  const auto named = std::ranges::find(result.output_names, edge.output);
  const std::size_t index =
      edge.index + (named != result.output_names.end() ? named - result.output_names.begin() : 0);
  if (index < result.outputs.size()) return result.outputs[index];
  throw Error("its input '", wiring_[edge.node].name, "' has ",
              counted(std::ssize(result.outputs), "output"), ", so there is no :", index);
}

Attributes Scope::attributes_of(const Definition& node) const {
  Attributes attributes = node.attributes;
  for (auto& [name, value] : attributes) {
    if (!value.has(AttrValue::placeholder)) continue;
    const auto given = given_.find(value.text(AttrValue::placeholder));
    if (given != given_.end()) value = given->second;
  }
  return attributes;
}

NodeId Scope::declare(const Definition& node, std::vector<Operand> after) {
  Node declared{.name = prefix_ + node.name,
                .role = node.op == "Const" ? Node::Role::Constant : Node::Role::Named,
                .span = node.span,
                .device = {device_of(node), node.span},
                .after = std::move(after),
                .function = function_,
                .foreign_op = node.op};
  if (is_placeholder(node) && function_ < 0 && has_known_dtype(node)) declared.body = Node::Input();
  return library_.graph().add(std::move(declared));
}

/// A node that cannot be translated is an error only if something needs it.
Scope::Result Scope::translate(const Definition& node) {
  if (wiring_.is_loop_switch(node)) {
    const Output carried = known_output(node.inputs[0]);
    return {{carried, carried}, carried.value, {}, translations().find("Switch")->outputs};
  }
  Result result;
  Outputs sources;
  std::vector<Operand> after;
  Node::Invalid invalid;
  try {
    for (const Definition* entry : entries_of(node)) {
      for (const Edge& edge : entry->inputs) {
        sources.push_back(known_output(edge));
        invalid.arguments.push_back(sources.back().value);
        if (!node.is("Merge")) add_guards(result.guards, sources.back().guards);
      }
      for (const int control : entry->controls) {
        after.push_back(results_.at(control).done);
        add_guards(result.guards, results_.at(control).guards);
      }
    }
  } catch (const Error& error) {
    throw node.error(error.message());
  }
  Graph& graph = library_.graph();
  const NodeId id = declare(node, std::move(after));
  try {
    const TfNode writer(library_, id, attributes_of(node), std::move(sources));
    result.outputs = apply(node, writer, result);
  } catch (Error& error) {
    if (node.op == "Const" && error.kind() == Error::Kind::BadInput)
      throw node.error(error.message());
    if (result.is_invalid) invalid.op = node.op;
    invalid.error = error.at(node.span);
    graph[id].body = std::move(invalid);
    result.outputs = {{Operand::of(Port{id})}};
    result.is_invalid = true;
  }
  publish(id, result);
  return result;
}

Outputs Scope::apply(const Definition& node, const TfNode& writer, Result& result) {
  if (node.is("Exit")) return outputs_of({leave_loop(node, writer)});
  if (is_placeholder(node) && function_ < 0) {
    writer.graph()[writer.node()].body = placeholder(writer);
    return outputs_of({writer.use(writer.node())});
  }
  if (const Translations::Translation* translation = translations().find(node.op)) {
    result.output_names = translation->outputs;
    return translation->translate(writer);
  }
  if (library_.has(node.op)) {
    result.output_names = library_.function(node.op).output_names;
    return call_function(writer, node.op, writer.attributes());
  }
  result.is_invalid = true;
  throw unsupported_op(node.op, {}, {});
}

/// The first output takes the node's name, as in TensorFlow, and each other one is a node NAME:N.
void Scope::publish(NodeId id, Result& result) {
  Graph& graph = library_.graph();
  result.done = Operand::of(Port{id});
  for (std::size_t i = 0; i < result.outputs.size(); ++i) {
    Output& output = result.outputs[i];
    const Node& whole = graph[id];
    const NodeId named = i == 0 ? id
                                : graph.add({.name = cat(whole.name, ":", i),
                                             .span = whole.span,
                                             .device = whole.device,
                                             .after = whole.after,
                                             .function = function_});
    const Operand& value = output.fetched ? *output.fetched : output.value;
    const bool has_own_order =
        value.port.node > id && graph[value.port.node].after.size() > graph[id].after.size();
    if (result.outputs.size() > 1 || has_own_order) {
      graph[named].body = Node::Define{value};
    } else if (value.port.node != id) {
      graph.define(id, value);
    }
    if (!output.fetched) output.value = Operand::of(Port{named});
    if (i == 0) result.done = output.value;
    output.fetched.reset();
    const Guards own = std::exchange(output.guards, result.guards);
    add_guards(output.guards, own);
  }
  if (result.outputs.empty()) graph.define(id, NodeWriter(graph, id).op("group", {}).operand());
}

}  // namespace tsrun::graphdef
