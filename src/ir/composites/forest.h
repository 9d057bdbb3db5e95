#pragma once

#include "ir/composites/inputs.h"
#include "ir/scalar_info.h"

namespace tsrun {

/// Decision trees as a model describes them. A link is the number of a node, or ~N for leaf N.
struct Forest {
  /// In the order of their codes in ONNX.
  enum class Test : std::uint8_t { AtMost, Below, AtLeast, Above, Equal, Unequal, Member };

  struct Node {
    double threshold;
    std::int32_t feature;
    std::int32_t if_true;
    std::int32_t if_false;
    std::int32_t set;  ///< For a test of membership: its place in `sets`.
    Test test;
    bool missing_is_true;
  };

  std::vector<std::int32_t> roots;
  std::vector<Node> nodes;
  std::vector<std::vector<double>> sets;
  Tensor leaves;                      ///< float32 or float64 [count, width].
  std::vector<std::int32_t> targets;  ///< The first column of the result for each leaf.
  std::int64_t target_count = 1;
  Reduction reduction = Reduction::Sum;

  /// The nodes of each tree, each before those that it links to. Throws if there is a cycle, or if
  /// two trees share a node.
  std::vector<std::vector<std::int32_t>> nodes_by_tree() const;
};

namespace composite {

/// From features [rows, columns] to [rows, targets], in the dtype of the leaves. A target that no
/// leaf bears on is 0.
struct TreeEnsemble {
  std::shared_ptr<const Forest> forest;

  std::vector<Value> decompose(const Inputs& inputs) const;
};

}  // namespace composite
}  // namespace tsrun
