#include "frontend/input_shapes.h"

namespace tsrun {
namespace {

std::span<const Dimension> declared_axes(const Node& node) {
  const auto* input = node.as<Node::Input>();
  if (input == nullptr || !input->type.shape) return {};
  return *input->type.shape;
}

}  // namespace

void DimensionBindings::bind(Builder& builder, const Node& input, const Dims& shape) {
  const DeclaredType& type = input.as<Node::Input>()->type;
  if (!type.shape) return;
  const auto misfit = [&](const std::string& cause) {
    return Error("input '", input.name, "' is ", type.text(), ", but its value has the shape ",
                 shape, ": ", cause)
        .at(input.span);
  };
  if (shape.size() != type.shape->size()) {
    throw misfit("their ranks differ")
        .as_misfit()
        .hint(shape.size() + 1 == type.shape->size() && !shape.empty() && shape[0] != 0
                  ? "a single sample needs one more pair of brackets"
                  : "");
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Dimension& declared = (*type.shape)[axis];
    if (declared.size && !builder.require(equals(*declared.size, shape[axis]))) {
      throw misfit(cat("sizes ", *declared.size, " and ", shape[axis], " differ")).as_misfit();
    }
    if (declared.name.empty()) continue;
    const Binding& binding =
        bound_.try_emplace(declared.name, Binding{shape[axis], &input}).first->second;
    if (!declared.is_label && !builder.require(equals(binding.size, shape[axis]))) {
      throw misfit(
          cat(declared.name, " is ", binding.size, " in input '", binding.input->name, "'"));
    }
  }
}

void note_dimensions(const Node& input, const Shape& shape, DimensionSizes& sizes) {
  const std::span<const Dimension> axes = declared_axes(input);
  for (std::size_t axis = 0; axis < std::min(axes.size(), shape.size()); ++axis) {
    if (!axes[axis].name.empty()) sizes.emplace(axes[axis].name, shape[axis]);
  }
}

Shape concrete_shape(const DeclaredType& type, const DimensionSizes& sizes,
                     const std::function<std::int64_t(const std::string&)>& otherwise) {
  Shape shape;
  for (const Dimension& axis : type.shape.value_or(std::vector<Dimension>())) {
    const auto given = sizes.find(axis.name);
    shape.push_back(axis.size              ? *axis.size
                    : given != sizes.end() ? given->second
                                           : otherwise(axis.name));
  }
  return shape;
}

const Symbol* symbol_for(const Graph& graph, Port port, std::size_t axis) {
  const std::span<const Dimension> axes = declared_axes(graph[port.node]);
  const bool is_named = axis < axes.size() && !axes[axis].name.empty();
  return is_named ? Symbol::of(axes[axis].name, Symbol::Kind::Named)
                  : own_symbol_for(graph, port, axis);
}

const Symbol* own_symbol_for(const Graph& graph, Port port, std::size_t axis) {
  return Symbol::of(
      cat(graph[port.node].name, port.result > 0 ? cat(":", port.result) : "", "[", axis, "]"),
      Symbol::Kind::Unnamed);
}

std::vector<NodeId> inputs_with_dimension(const Graph& graph, const std::string& dimension) {
  std::vector<NodeId> found;
  for (const NodeId id : graph.inputs()) {
    if (std::ranges::count(declared_axes(graph[id]), dimension, &Dimension::name) > 0)
      found.push_back(id);
  }
  return found;
}

std::vector<std::string> dimension_names(const Graph& graph) {
  std::vector<std::string> names;
  for (const NodeId id : graph.inputs()) {
    for (const Dimension& axis : declared_axes(graph[id])) {
      if (!axis.name.empty() && std::ranges::count(names, axis.name) == 0)
        names.push_back(axis.name);
    }
  }
  return names;
}

std::string describe_inputs(const Graph& graph) {
  std::vector<std::string> parts;
  for (const NodeId id : graph.inputs()) {
    if (const auto* input = graph[id].as<Node::Input>()) {
      parts.push_back(cat(graph[id].name, ": ", input->type.text()));
    }
  }
  return join_some(parts);
}

}  // namespace tsrun
