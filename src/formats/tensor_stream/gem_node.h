#pragma once

#include "core/error.h"
#include "formats/tensor_stream/gem_variables.h"
#include "frontend/graph.h"
#include "io/checkpoints/gem_values.h"

namespace tsrun::tensor_stream {

/// An operand with its dtype. The gem mixes dtypes freely, so the reader works them out and casts.
struct Item {
  Operand operand;
  DType dtype = DType::Float32;
  /// If it is a tuple: the dtypes of its members. The last stands for all that follow.
  std::vector<DType> members;
  std::optional<std::string> variable;  ///< The one that it reads, if it is a variable_v2 node.
  bool is_fixed = true;                 ///< It depends on no placeholder and no variable.
  /// False if it has no value or cannot run. It then has no dtype either, and is never cast.
  bool has_value = true;
  bool is_left_over = false;  ///< It is, or needs, a node that threw LeftOver.
  bool is_fed = false;        ///< It depends on a placeholder.
  bool trains = false;        ///< It is, or needs, a part of a gradient or an optimizer's step.
};

/// The error of a node that the gem writes into sound files, although it cannot run there.
struct LeftOver : Error {
  explicit LeftOver(const Error& error) : Error(error) {}
};

using Keywords = std::vector<std::pair<std::string, Operand>>;

/// One node of a tensor_stream file, while it is translated to registry ops.
class GemNode {
 public:
  GemNode(Graph& graph, GemVariables& variables, NodeId id, const Doc& doc,
          std::vector<Item> inputs);

  Graph& graph() const { return graph_; }
  GemVariables& variables() const { return variables_; }
  NodeId id() const { return id_; }
  /// The value of an input that is a `const` node, or else null.
  const Tensor* constant_input(std::size_t index) const;

  const std::vector<Item>& inputs() const { return inputs_; }
  const Item& input(std::size_t index) const;
  /// The input, or None if the file leaves it out.
  Operand optional_input(std::size_t index) const;
  /// The shape of the tensor that it makes. Throws if that is lost, as it is for some initialisers.
  Operand shape_input() const;
  /// The inputs from `first` up to `last`, cast to the widest of their dtypes. An empty
  /// constant has no say, since the gem calls every one float32.
  std::vector<Item> promoted(std::size_t first = 0, std::size_t last = SIZE_MAX) const;

  /// Null if it is absent or null.
  const Doc* attribute(std::string_view name) const;
  /// As a literal, or else `otherwise`.
  Operand attribute_or(std::string_view name, Operand otherwise = {}) const;
  std::optional<DType> dtype_attribute(std::string_view name) const;
  /// The node's own `data_type`, or else that in its attributes. Right only for some ops.
  DType declared_dtype(DType otherwise = DType::Float32) const;

  /// Adds a registry op as a part of this node.
  Operand op(std::string_view name, std::vector<Operand> arguments,
             const Keywords& keywords = {}) const;
  /// A reference to the variable of that name, which is added if it is new.
  Operand variable(const std::string& name, std::optional<DType> dtype = {}) const;
  Item cast(const Item& item, DType dtype) const;
  /// `item`, as float32 if it is no float yet.
  Item as_float(const Item& item) const;
  /// `item`, as int64 if it is no integer yet.
  Operand as_indices(const Item& item) const;

 private:
  Graph& graph_;
  GemVariables& variables_;
  NodeId id_;
  const Doc& doc_;
  std::vector<Item> inputs_;
};

std::vector<Operand> operands(const std::vector<Item>& items);
inline Operand dtype_operand(DType dtype) { return Operand::text(name_of(dtype)); }

/// The value of a `const` node.
Tensor read_constant(const GemNode& node);

}  // namespace tsrun::tensor_stream
