#include "formats/export/export.h"

#include "formats/export/translator.h"

namespace tsrun {
namespace exporting {
namespace {

Exported export_with(Flags flags, const Format& format, const Graph& graph,
                     const ExportOptions& options) {
  Net net{graph.name.empty() ? "model" : graph.name};
  const std::unique_ptr<Target> target = format.make_target(net);
  const Formula formula = lower_formula(graph, options, flags, target->has_loops());
  translate(formula, *target);
  Exported exported{format.write(net)};
  for (const std::string& node : formula.assertions)
    exported.warnings.push_back(cat("the result drops the assertion in '", node, "'"));
  for (const std::string& input : formula.fixed_flags)
    exported.warnings.push_back(
        cat("the result has no input '", input, "', and takes its default"));
  return exported;
}

}  // namespace

/// A scalar input with a default is often a switch for training, such as a rate of dropout. If the
/// model cannot be written with those open, they take their defaults.
Exported export_as(const Format& format, const Graph& graph, const ExportOptions& options) {
  try {
    return export_with(Flags::Open, format, graph, options);
  } catch (const Error&) {
    const auto is_flag_node = [&](NodeId id) { return is_flag(graph[id]); };
    if (std::ranges::none_of(graph.inputs(), is_flag_node)) throw;
  }
  return export_with(Flags::Fixed, format, graph, options);
}

}  // namespace exporting

std::vector<std::string> take_shapes(Graph& graph, const std::vector<Feed>& feeds) {
  std::vector<std::string> changed;
  for (const Feed& feed : feeds) {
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

}  // namespace tsrun
