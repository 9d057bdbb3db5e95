#pragma once

#include "frontend/graph.h"

namespace tsrun {

/// What a value that depends on no input is used as, where it first meets the data. Of several
/// uses, the one that stands last here counts.
enum class Purpose : std::uint8_t {
  Setting,    ///< A shape, a bound, an index, or anything else that no gradient should reach.
  Frequency,  ///< It makes the angles of both sines and cosines.
  Statistic,  ///< The data are centred on it or divided by it.
  Scale,      ///< Of quantised values.
  Term,       ///< It is added, multiplied, joined or looked up. Its elements must tell the rest.
  Bias,       ///< A term that may be a single number: it follows a product, or is a slope.
  Layer,      ///< An operand of a product, a convolution, a norm or a recurrent layer.
};

/// Follows the constants of a model to where they meet its data. It goes by ops, and not by
/// primitives, since an import is read before its shapes are known.
class ConstantUses {
 public:
  struct Use {
    NodeId value;
    NodeId user;
    const Param* param = nullptr;  ///< Null unless the user is an op.
  };

  /// Looks at the part of the graph between `inputs` and `outputs`, which must not change.
  ConstantUses(const Graph& graph, const std::vector<NodeId>& inputs,
               const std::vector<Port>& outputs);

  bool is_needed(NodeId id) const { return is_needed_[id]; }
  /// Those that read its elements, and not only its shape or its dtype.
  const std::vector<Use>& uses_of(NodeId id) const { return uses_[id]; }
  Purpose purpose_of(NodeId id) const { return purposes_[id]; }
  Purpose purpose_of(const Use& use) const { return verdict(use).value_or(purposes_[use.user]); }
  /// What is added to the result of that node, if that is a constant.
  std::optional<NodeId> bias_after(NodeId product) const;

 private:
  enum class Way : bool { ToUsers, ToOperands };
  using Marks = std::vector<bool>;
  using Passes = std::function<bool(NodeId)>;

  void link(NodeId user, const Operand& operand, const Param* param);
  void link_all(const std::vector<NodeId>& inputs, const std::vector<Port>& outputs);
  std::vector<NodeId> nodes_where(const Passes& holds) const;
  /// These nodes, and all that can be reached from them by the uses of nodes that pass.
  Marks spread(std::vector<NodeId> from, Way way, const Passes& passes) const;
  Marks find_scales() const;
  Marks find_angles() const;
  void find_purposes();

  bool is_op(NodeId id, std::initializer_list<std::string_view> names) const;
  bool is_in_group(NodeId id, std::initializer_list<std::string_view> groups) const;
  bool is_product(NodeId id) const;
  bool only_moves(NodeId id) const;
  bool stops_gradient(const Use& use) const;
  /// None if the value is only passed on, and has the purpose of its user.
  std::optional<Purpose> verdict(const Use& use) const;
  Purpose meeting(const Use& use) const;

  const Graph& graph_;
  std::vector<std::vector<Use>> uses_;
  std::vector<std::vector<Use>> operands_;
  Marks is_needed_;
  Marks is_data_;
  Marks follows_product_;
  Marks is_scale_;
  Marks is_angle_;
  std::vector<Purpose> purposes_;
};

/// The value of a constant, or the default of an input. Null for any other node.
const Literal* stored_literal(const Node& node);

}  // namespace tsrun
