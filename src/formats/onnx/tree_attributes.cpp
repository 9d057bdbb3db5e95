#include "formats/onnx/tree_attributes.h"

#include <cmath>

#include "core/memory.h"

namespace tsrun::exporting {
namespace {

using Test = Forest::Test;

/// The attributes of lists that grow side by side.
class Lists {
 public:
  void add(const std::string& name, std::int64_t value) { lists_[name].push_back(value); }
  Ints& operator[](const std::string& name) { return lists_[name]; }
  Attributes attributes() const { return {lists_.begin(), lists_.end()}; }

 private:
  std::map<std::string, Ints> lists_;
};

/// ONNX Runtime wants each false branch right after its node, and shares only the true branch of a
/// chain of tests for equality. So all else that is shared is written once for each use.
class RegressorWriter {
 public:
  RegressorWriter(const Forest& forest, DType features) : forest_(forest), dtype_(features) {
    for (const std::int32_t root : forest.roots) {
      start_ = std::ssize(modes_);
      for (open_ = {{root}}; !open_.empty();) {
        const Pending next = std::move(open_.back());
        open_.pop_back();
        add(next);
      }
      ++tree_;
    }
  }

  Attributes attributes() const {
    constexpr std::array names = {"SUM", "", "MAX", "MIN"};
    Attributes all = lists_.attributes();
    all["nodes_modes"] = modes_;
    all["n_targets"] = forest_.target_count;
    all["aggregate_function"] = names.at(static_cast<int>(forest_.reduction));
    if (dtype_ == DType::Float64) {
      all["nodes_values_as_tensor"] = Tensor::of({std::ssize(thresholds_)}, thresholds_);
      all["target_weights_as_tensor"] = Tensor::of({std::ssize(weights_)}, weights_);
    } else {
      all["nodes_values"] = std::vector<float>(thresholds_.begin(), thresholds_.end());
      all["target_weights"] = std::vector<float>(weights_.begin(), weights_.end());
    }
    return all;
  }

 private:
  struct Pending {
    std::int32_t link;
    Ints true_of;  ///< The written nodes whose true branch it is.
  };

  std::int64_t add_node(const char* mode, const Forest::Node& node) {
    check_room_for(modes_.size() * 128);
    const std::int64_t place = std::ssize(modes_);
    modes_.emplace_back(mode);
    thresholds_.push_back(node.threshold);
    lists_.add("nodes_treeids", tree_);
    lists_.add("nodes_nodeids", place - start_);
    lists_.add("nodes_featureids", node.feature);
    lists_.add("nodes_truenodeids", 0);
    lists_.add("nodes_falsenodeids", modes_.back() == "LEAF" ? 0 : place - start_ + 1);
    lists_.add("nodes_missing_value_tracks_true", node.missing_is_true ? 1 : 0);
    return place;
  }

  void add(const Pending& pending) {
    for (const std::int64_t parent : pending.true_of)
      lists_["nodes_truenodeids"][parent] = std::ssize(modes_) - start_;
    if (pending.link < 0) return add_leaf(~pending.link);
    constexpr std::array modes = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT"};
    Forest::Node node = forest_.nodes[pending.link];
    // Runtimes differ on where NaN goes at a test for inequality.
    if (node.test == Test::Unequal) {
      std::swap(node.if_true, node.if_false);
      node.missing_is_true = !node.missing_is_true;
    }
    Ints places;
    if (node.test < Test::Equal) {
      places.push_back(add_node(modes.at(static_cast<int>(node.test)), node));
    } else {
      places = add_chain(node);
    }
    open_.insert(open_.end(), {{node.if_true, std::move(places)}, {node.if_false}});
  }

  /// Takes in the tests for equality that follow `node` and lead to the same place.
  Ints add_chain(Forest::Node& node) {
    Ints places;
    while (true) {
      std::vector<double> members =
          node.test == Test::Member ? forest_.sets[node.set] : std::vector{node.threshold};
      if (members.empty()) members.push_back(std::nan(""));
      for (const double member : members) {
        node.threshold = member;
        places.push_back(add_node("BRANCH_EQ", node));
      }
      if (node.if_false < 0) return places;
      const Forest::Node& next = forest_.nodes[node.if_false];
      if (next.test != Test::Equal || next.if_true != node.if_true || next.feature != node.feature)
        return places;
      node = next;
    }
  }

  void add_leaf(std::int32_t leaf) {
    const std::int64_t place = add_node("LEAF", {});
    const std::int64_t width = forest_.leaves.shape()[1];
    for (std::int64_t i = 0; i < width; ++i) {
      lists_.add("target_treeids", tree_);
      lists_.add("target_nodeids", place - start_);
      lists_.add("target_ids", forest_.targets[leaf] + i);
      weights_.push_back(forest_.leaves.number_at(leaf * width + i));
    }
  }

  const Forest& forest_;
  DType dtype_;
  std::int64_t tree_ = 0;
  std::int64_t start_ = 0;  ///< Of its nodes.
  std::vector<Pending> open_;
  Lists lists_;
  Strings modes_;
  std::vector<double> thresholds_;
  std::vector<double> weights_;
};

}  // namespace

Attributes regressor_attributes(const Forest& forest, DType features) {
  return RegressorWriter(forest, features).attributes();
}

/// A leaf has one value there, so the trees are written once for each column of the leaves.
Attributes ensemble_attributes(const Forest& forest) {
  std::vector<Forest::Node> nodes = forest.nodes;
  std::vector<std::int32_t> roots = forest.roots;
  for (std::int32_t& root : roots) {
    if (root >= 0) continue;
    nodes.push_back({.if_true = root, .if_false = root});
    root = static_cast<std::int32_t>(nodes.size() - 1);
  }
  Lists lists;
  std::vector<double> splits;
  std::vector<double> members;
  std::vector<double> weights;
  std::vector<std::uint8_t> modes;
  const std::int64_t width = forest.leaves.shape()[1];
  for (std::int64_t column = 0; column < width; ++column) {
    const std::int64_t first_node = std::ssize(modes);
    const auto add_link = [&](const std::string& side, std::int32_t link) {
      lists.add(cat("nodes_", side, "leafs"), link < 0 ? 1 : 0);
      lists.add(cat("nodes_", side, "nodeids"),
                link < 0 ? std::ssize(weights) + ~link : first_node + link);
    };
    for (const std::int32_t root : roots) lists.add("tree_roots", first_node + root);
    for (const Forest::Node& node : nodes) {
      modes.push_back(static_cast<std::uint8_t>(node.test));
      splits.push_back(node.threshold);
      lists.add("nodes_featureids", node.feature);
      lists.add("nodes_missing_value_tracks_true", node.missing_is_true ? 1 : 0);
      add_link("true", node.if_true);
      add_link("false", node.if_false);
      if (node.test != Test::Member) continue;
      members.insert(members.end(), forest.sets[node.set].begin(), forest.sets[node.set].end());
      members.push_back(std::nan(""));
    }
    for (std::int64_t leaf = 0; leaf < std::ssize(forest.targets); ++leaf) {
      lists.add("leaf_targetids", forest.targets[leaf] + column);
      weights.push_back(forest.leaves.number_at(leaf * width + column));
    }
  }
  Attributes all = lists.attributes();
  all["nodes_modes"] = Tensor::of({std::ssize(modes)}, modes);
  all["nodes_splits"] = Tensor::of({std::ssize(splits)}, splits);
  all["leaf_weights"] = Tensor::of({std::ssize(weights)}, weights);
  if (!members.empty()) all["membership_values"] = Tensor::of({std::ssize(members)}, members);
  all["n_targets"] = forest.target_count;
  all["aggregate_function"] = std::int64_t{forest.reduction == Reduction::Sum   ? 1
                                           : forest.reduction == Reduction::Min ? 2
                                                                                : 3};
  return all;
}

}  // namespace tsrun::exporting
