#include "formats/export/export.h"

#include "formats/export/formats.h"
#include "formats/export/translator.h"

namespace tsrun {
namespace {

using namespace exporting;

Net translated(const Graph& graph, const ExportOptions& options, Flags flags,
               std::unique_ptr<Target> (*make_target)(Net&)) {
  Net net{graph.name.empty() ? "model" : graph.name};
  translate(lower_trials(graph, options, flags), *make_target(net));
  return net;
}

/// A scalar input with a default is often a switch for training, such as a rate of dropout. If the
/// model cannot be written with those open, they take their defaults.
Net net_for(const Graph& graph, const ExportOptions& options,
            std::unique_ptr<Target> (*make_target)(Net&)) {
  try {
    return translated(graph, options, Flags::Open, make_target);
  } catch (const Error&) {
    const auto is_flag_node = [&](NodeId id) { return is_flag(graph[id]); };
    if (std::ranges::none_of(graph.inputs(), is_flag_node)) throw;
  }
  return translated(graph, options, Flags::Fixed, make_target);
}

}  // namespace

std::vector<std::string> take_shapes(Graph& graph, const std::vector<tsrun::Feed>& feeds) {
  std::vector<std::string> changed;
  for (const tsrun::Feed& feed : feeds) {
    const std::optional<Port> port = graph.find(feed.name);
    auto* input = port ? std::get_if<Node::Input>(&graph[port->node].body) : nullptr;
    if (input == nullptr) continue;
    const Shape& shape = feed.literal.tensor.shape();
    const std::string before = input->type.text();
    if (!input->type.shape) input->type.shape.emplace(shape.size());
    if (input->type.shape->size() != shape.size()) continue;
    for (std::size_t axis = 0; Dimension & dimension : *input->type.shape) {
      // Expressions may use a name, so those are left to --dim.
      if (!dimension.size && dimension.name.empty()) dimension.size = shape[axis];
      ++axis;
    }
    if (input->type.text() != before) changed.push_back(feed.name);
  }
  return changed;
}

std::string to_onnx(const Graph& graph, const ExportOptions& options) {
  return onnx_bytes(net_for(graph, options, onnx_target));
}

std::string to_graphdef_text(const Graph& graph, const ExportOptions& options) {
  return graphdef_text(net_for(graph, options, graphdef_target));
}

}  // namespace tsrun
