#include "tools/diff/pairing.h"

namespace tsrun {
namespace {

using Names = std::vector<std::string>;

Names required_inputs(const Graph& graph) {
  Names names;
  for (const NodeId id : graph.inputs()) {
    const auto* input = graph[id].as<Node::Input>();
    if (input != nullptr && input->fallback.kind == Operand::Kind::None)
      names.push_back(graph[id].name);
  }
  return names;
}

/// The name in `to` for a node that is fed: the same, or else that of the input in its position,
/// unless `from` has that too.
std::string feed_name_in(const std::string& name, const Graph& from, const Graph& to) {
  if (to.find(name)) return name;
  const Names ours = required_inputs(from);
  const Names theirs = required_inputs(to);
  const auto place = std::ranges::find(ours, name);
  if (place == ours.end() || ours.size() != theirs.size()) return {};
  const std::string& other = theirs[place - ours.begin()];
  return from.find(other) ? "" : other;
}

}  // namespace

std::vector<Feed> translate_feeds(const std::vector<Feed>& feeds, const Graph& from,
                                  const Graph& to) {
  std::vector<Feed> translated;
  for (Feed feed : feeds) {
    feed.name = feed_name_in(feed.name, from, to);
    if (!feed.name.empty()) translated.push_back(std::move(feed));
  }
  return translated;
}

const Node::Input* paired_input(const std::string& name, const Graph& from, const Graph& to) {
  const std::optional<Port> port = to.find(feed_name_in(name, from, to));
  return port ? to[port->node].as<Node::Input>() : nullptr;
}

OutputPairs::OutputPairs(const Graph& from, const Graph& to) : from_(from), to_(to) {
  for (std::size_t i = 0; i < from.outputs.size(); ++i) positions_.emplace(from.outputs[i], i);
  for (const std::string& output : to.outputs)
    output_nodes_.insert(to.find(output).value_or(Port()).node);
}

/// An output with several results comes as NAME:0, NAME:1, ...
std::string OutputPairs::by_position(const std::string& name) const {
  const auto numbered = positions_.contains(name) ? std::nullopt : split_result(name);
  const auto place = positions_.find(numbered ? numbered->first : name);
  if (place == positions_.end() || from_.outputs.size() != to_.outputs.size()) return {};
  const std::string& other = to_.outputs[place->second];
  if (from_.find(other)) return {};
  return numbered ? cat(other, ":", numbered->second) : other;
}

std::string OutputPairs::for_fetch(const std::string& name) const {
  return to_.find(name) ? name : by_position(name);
}

std::string OutputPairs::for_output(const std::string& name) const {
  const std::string other = is_inner_node(name) ? by_position(name) : "";
  return other.empty() ? for_fetch(name) : other;
}

bool OutputPairs::is_inner_node(const std::string& name) const {
  const std::optional<Port> port = to_.find(name);
  const bool lists_outputs = !to_.runs_in_sequence && (to_.format.empty() || to_.format == "ONNX");
  return port && lists_outputs && !output_nodes_.contains(port->node);
}

}  // namespace tsrun
