#pragma once

#include <map>

#include "frontend/graph.h"
#include "ir/builder.h"

namespace tsrun {

/// The sizes that named dimensions have taken.
class DimensionBindings {
 public:
  /// Checks `shape` against the declared type of `input`, and binds the names in it.
  void bind(Builder& builder, const Node& input, const Dims& shape);

  Dim size_of(const std::string& name) const { return bound_.at(name).size; }

 private:
  struct Binding {
    Dim size;
    const Node* input;
  };
  std::map<std::string, Binding> bound_;
};

/// Sizes by dimension name. The empty name stands for all dimensions that have none.
using DimensionSizes = std::map<std::string, std::int64_t>;

/// Adds the sizes that `shape` gives to the dimensions of `input`, unless they are there already.
void note_dimensions(const Node& input, const Shape& shape, DimensionSizes& sizes);

/// A shape that suits `type`. `otherwise` gives the size of a dimension that `sizes` lacks.
Shape concrete_shape(const DeclaredType& type, const DimensionSizes& sizes,
                     const std::function<std::int64_t(const std::string&)>& otherwise);

/// The symbol for an open axis of a feed: the name that is declared for it, or else "x[0]".
const Symbol* symbol_for(const Graph& graph, Port port, std::size_t axis);
/// The latter in any case.
const Symbol* own_symbol_for(const Graph& graph, Port port, std::size_t axis);

/// The inputs whose type names `dimension`.
std::vector<NodeId> inputs_with_dimension(const Graph& graph, const std::string& dimension);

/// The names of all dimensions, each once.
std::vector<std::string> dimension_names(const Graph& graph);

/// "x: float32[N, 4], labels: int32[N]"
std::string describe_inputs(const Graph& graph);

}  // namespace tsrun
