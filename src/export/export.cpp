#include "export/export.h"

#include "export/formats.h"
#include "export/translator.h"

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

std::string to_onnx(const Graph& graph, const ExportOptions& options) {
  return onnx_bytes(net_for(graph, options, onnx_target));
}

std::string to_graphdef_text(const Graph& graph, const ExportOptions& options) {
  return graphdef_text(net_for(graph, options, graphdef_target));
}

}  // namespace tsrun
