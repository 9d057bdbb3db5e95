#include "diff/pairing.h"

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

/// The one of `theirs` in the position that `name` has in `ours`, unless `from` has it too.
std::string by_position(const std::string& name, const Graph& from, const Names& ours,
                        const Names& theirs) {
  const auto place = std::ranges::find(ours, name);
  if (place == ours.end() || ours.size() != theirs.size()) return {};
  const std::string& other = theirs[place - ours.begin()];
  return from.find(other) ? "" : other;
}

/// An output with several results comes as NAME:0, NAME:1, ...
std::string output_by_position(const std::string& name, const Graph& from, const Graph& to) {
  const auto numbered = split_result(name);
  if (!numbered || std::ranges::count(from.outputs, name) > 0)
    return by_position(name, from, from.outputs, to.outputs);
  const std::string other = by_position(numbered->first, from, from.outputs, to.outputs);
  return other.empty() ? "" : cat(other, ":", numbered->second);
}

}  // namespace

std::vector<Feed> translate_feeds(const std::vector<Feed>& feeds, const Graph& from,
                                  const Graph& to) {
  std::vector<Feed> translated;
  for (Feed feed : feeds) {
    if (!to.find(feed.name))
      feed.name = by_position(feed.name, from, required_inputs(from), required_inputs(to));
    if (!feed.name.empty()) translated.push_back(std::move(feed));
  }
  return translated;
}

std::string pair_fetch(const std::string& name, const Graph& from, const Graph& to) {
  return to.find(name) ? name : output_by_position(name, from, to);
}

std::string pair_output(const std::string& name, const Graph& from, const Graph& to) {
  const std::string other = is_inner_node(to, name) ? output_by_position(name, from, to) : "";
  return other.empty() ? pair_fetch(name, from, to) : other;
}

bool is_inner_node(const Graph& graph, const std::string& name) {
  const std::optional<Port> port = graph.find(name);
  const bool lists_outputs =
      !graph.runs_in_sequence && (graph.format.empty() || graph.format == "ONNX");
  return port && lists_outputs &&
         std::ranges::none_of(graph.outputs, [&](const std::string& output) {
           return graph.find(output).value_or(Port()).node == port->node;
         });
}

}  // namespace tsrun
