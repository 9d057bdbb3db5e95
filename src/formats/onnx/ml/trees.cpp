#include <limits>
#include <set>
#include <utility>

#include "formats/onnx/ml/scores.h"

namespace tsrun::onnx {
namespace {

constexpr auto tree_modes =
    std::to_array<std::string_view>({"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT",
                                     "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER"});
constexpr std::array tree_tests = {"<=", "<", ">=", ">", "==", "!=", "in"};

/// The arguments of tree_ensemble.
struct TreeTable {
  Ints roots;
  Ints features;
  Tensor thresholds;
  Ints if_true;
  Ints if_false;
  Ints modes;
  Ints missing;
  Tensor leaves;
  Ints targets;

  Expr apply(N n, const Expr& x, NodeWriter::Keywords keywords) const {
    std::vector<std::string> tests;
    for (const std::int64_t mode : is_uniform(modes) ? part_of(modes, 0, 1) : modes) {
      if (mode < 0 || mode >= std::ssize(tree_tests)) throw Error("a node has the mode ", mode);
      tests.emplace_back(tree_tests[mode]);
    }
    if (!tests.empty())
      keywords.emplace_back("tests", tests.size() == 1 ? Expr(tests[0]) : Expr(as_tensor(tests)));
    if (!missing.empty()) {
      keywords.emplace_back("missing_is_true",
                            is_uniform(missing) ? Expr(missing[0] != 0)
                                                : Expr(convert(as_tensor(missing), DType::Bool)));
    }
    if (!targets.empty() && (targets[0] != 0 || !is_uniform(targets)))
      keywords.emplace_back("targets", targets);
    return n.op("tree_ensemble", {x, roots, features, thresholds, if_true, if_false, leaves},
                keywords);
  }

  static bool is_uniform(const Ints& all) {
    return !all.empty() && std::ranges::count(all, all[0]) == std::ssize(all);
  }
};

/// A list with as many items as another.
Ints list_of_size(N n, const std::string& name, std::size_t size) {
  Ints list = n.integers(name).value_or(Ints());
  if (list.size() != size) throw Error("its '", name, "' has ", list.size(), " items, not ", size);
  return list;
}

Tensor numbers_of_size(N n, const std::string& name, std::size_t size) {
  const Tensor list = required_list(n, {name + "_as_tensor", name});
  if (!is_float(list.dtype()) || std::cmp_not_equal(list.count(), size))
    throw Error("its '", name, "' must be ", size, " floats, not ", list.type());
  return list;
}

/// The trees of TreeEnsembleClassifier and TreeEnsembleRegressor. There a node goes by the numbers
/// of its tree and of itself, a leaf is a node, and it has any number of weights.
class NumberedTrees {
 public:
  /// The attributes of the weights start with `prefix`.
  NumberedTrees(N n, std::string prefix)
      : n_(n),
        prefix_(std::move(prefix)),
        trees_(n.integers("nodes_treeids").value_or(Ints())),
        ids_(list_of_size(n, "nodes_nodeids", trees_.size())),
        order_(axis_range(0, std::ssize(trees_))),
        columns_(n.integers(prefix_ + "ids").value_or(Ints())),
        weights_(numbers_of_size(n, prefix_ + "weights", columns_.size())) {
    const auto key = std::bind_front(&NumberedTrees::key_of, this);
    if (!std::ranges::is_sorted(order_, {}, key)) std::ranges::sort(order_, {}, key);
    if (const auto twin = std::ranges::adjacent_find(order_, {}, key); twin != order_.end())
      throw Error("tree ", trees_[*twin], " has two nodes ", ids_[*twin]);
    read_branches();
  }

  bool has_one_column() const { return TreeTable::is_uniform(columns_); }
  bool has_negative_weights() const {
    const Tensor wide = convert(weights_, DType::Float64);
    return std::ranges::min(wide.elements<double>()) < 0;
  }

  /// For a single target ONNX Runtime takes only the first weight of a leaf, and skl2onnx counts on
  /// that: it repeats the number of a leaf for each class.
  void drop_repeated_weights() { takes_first_weight_ = true; }

  /// With a count of 1 for trees that have one column, it is that column.
  Expr scores(std::int64_t count, const std::string& aggregate) {
    if (count == 1 && has_one_column() && columns_[0] == 1) std::ranges::fill(columns_, 0);
    read_leaves(count, aggregate);
    return table_.apply(n_, as_rows(n_, n_.input(0)),
                        {{"n_targets", count}, {"aggregate", aggregate}});
  }

 private:
  using Key = std::pair<std::int64_t, std::int64_t>;
  Key key_of(std::int64_t node) const { return {trees_[node], ids_[node]}; }

  /// Mostly the nodes of a tree are numbered without gaps, so `near` shows where another is.
  std::int64_t find(Key key, std::int64_t near) const {
    const std::uint64_t guess = static_cast<std::uint64_t>(near) + key.second - ids_[near];
    if (guess < trees_.size() && key_of(static_cast<std::int64_t>(guess)) == key)
      return static_cast<std::int64_t>(guess);
    const auto found =
        std::ranges::lower_bound(order_, key, {}, [&](std::int64_t node) { return key_of(node); });
    if (found == order_.end() || key_of(*found) != key)
      throw Error("tree ", key.first, " has no node ", key.second);
    return *found;
  }

  /// Numbers the branches and the leaves, and gives the nodes that are branches.
  Ints read_modes() {
    const std::vector<std::string> modes = n_.texts("nodes_modes");
    if (modes.size() != trees_.size() || modes.empty())
      throw Error("its 'nodes_modes' has ", modes.size(), " items for ", trees_.size(), " nodes");
    Ints branches;
    std::set<std::int64_t> seen;
    for (std::int64_t node = 0; const std::string_view mode : modes) {
      links_.push_back(mode == "LEAF" ? ~leaf_count_++ : std::ssize(branches));
      if (mode != "LEAF") {
        const auto* const found = std::ranges::find(tree_modes, mode);
        if (found >= tree_modes.end() - 1) throw Error("a node has the mode '", mode, "'");
        table_.modes.push_back(found - tree_modes.begin());
        branches.push_back(node);
      }
      if ((node == 0 || trees_[node] != trees_[node - 1]) && seen.insert(trees_[node]).second)
        table_.roots.push_back(links_.back());
      ++node;
    }
    return branches;
  }

  void read_branches() {
    const Ints branches = read_modes();
    const auto of_branches = [&](const std::string& name) {
      return permuted(list_of_size(n_, name, trees_.size()), branches);
    };
    const auto links = [&](const std::string& name) {
      Ints children = of_branches(name);
      for (std::size_t i = 0; i < children.size(); ++i)
        children[i] = links_[find({trees_[branches[i]], children[i]}, branches[i])];
      return children;
    };
    table_.features = of_branches("nodes_featureids");
    table_.if_true = links("nodes_truenodeids");
    table_.if_false = links("nodes_falsenodeids");
    if (!n_.integers("nodes_missing_value_tracks_true").value_or(Ints()).empty())
      table_.missing = of_branches("nodes_missing_value_tracks_true");
    const Tensor all = numbers_of_size(n_, "nodes_values", trees_.size());
    const Tensor wide = convert(all, DType::Float64);
    const std::vector<double> values(wide.elements<double>().begin(),
                                     wide.elements<double>().end());
    table_.thresholds = convert(as_tensor(permuted(values, branches)), all.dtype());
  }

  Ints leaves_of_weights(std::int64_t count) const {
    const Ints trees = list_of_size(n_, prefix_ + "treeids", columns_.size());
    Ints leaves = list_of_size(n_, prefix_ + "nodeids", columns_.size());
    for (std::int64_t i = 0, node = 0; i < std::ssize(leaves); ++i) {
      if (columns_[i] < 0 || columns_[i] >= count)
        throw Error("its '", prefix_, "ids' has ", columns_[i], ", but there are ", count,
                    " results");
      node = find({trees[i], leaves[i]}, node);
      leaves[i] = ~links_[node];  // Negative for a branch, whose weights count for nothing.
    }
    return leaves;
  }

  /// A leaf has a whole row of values only if one of them has weights in two columns.
  void read_leaves(std::int64_t count, const std::string& aggregate) {
    Ints leaves = leaves_of_weights(count);
    Ints& targets = table_.targets = Ints(leaf_count_, -1);
    bool has_rows = false;
    for (std::size_t i = 0; i < leaves.size(); ++i) {
      if (leaves[i] >= 0 && takes_first_weight_ && targets[leaves[i]] >= 0) leaves[i] = -1;
      if (leaves[i] < 0) continue;
      has_rows = has_rows || (targets[leaves[i]] >= 0 && targets[leaves[i]] != columns_[i]);
      targets[leaves[i]] = columns_[i];
    }
    for (std::int64_t& target : targets) target = has_rows ? 0 : std::max<std::int64_t>(target, 0);

    const double infinity = std::numeric_limits<double>::infinity();
    const double neutral = aggregate == "min" ? infinity : aggregate == "max" ? -infinity : 0;
    const std::int64_t width = has_rows ? count : 1;
    Tensor values({DType::Float64, {leaf_count_, width}});
    const std::span<double> cells = values.elements<double>();
    std::ranges::fill(cells, neutral);
    const Tensor weights = convert(weights_, DType::Float64);
    for (std::size_t i = 0; const double weight : weights.elements<double>()) {
      if (leaves[i] >= 0) {
        double& cell = cells[leaves[i] * width + (has_rows ? columns_[i] : 0)];
        cell = neutral == 0  ? cell + weight
               : neutral > 0 ? std::min(cell, weight)
                             : std::max(cell, weight);
      }
      ++i;
    }
    table_.leaves = convert(has_rows ? values : values.reshaped({leaf_count_}), weights_.dtype());
  }

  N n_;
  std::string prefix_;
  Ints trees_;  ///< For each node, as are the next three.
  Ints ids_;
  Ints order_;  ///< By tree and id.
  Ints links_;
  Ints columns_;  ///< For each weight.
  Tensor weights_;
  std::int64_t leaf_count_ = 0;
  bool takes_first_weight_ = false;
  TreeTable table_;
};

std::optional<Tensor> base_values(N n) {
  return optional_list(n, {"base_values_as_tensor", "base_values"});
}

Expr with_base(N n, const Expr& scores, const std::optional<Tensor>& base) {
  return n.cast(base ? scores + n.cast_like(*base, scores) : scores, DType::Float32);
}

Expr regress_by_trees(N n) {
  const std::string aggregate = n.choice("aggregate_function", {"sum", "average", "min", "max"});
  const std::int64_t count = n.integer("n_targets", 1);
  NumberedTrees trees(n, "target_");
  if (count == 1) trees.drop_repeated_weights();
  const Expr scores = trees.scores(count, aggregate == "average" ? "mean" : aggregate);
  return transformed(n, with_base(n, scores, base_values(n)), post_transform_of(n), count);
}

Exprs classify_by_trees(N n) {
  const Tensor labels = class_labels(n);
  std::optional<Tensor> base = base_values(n);
  NumberedTrees trees(n, "class_");
  if (labels.count() != 2 || !trees.has_one_column()) {
    const Expr scores = with_base(n, trees.scores(labels.count(), "sum"), base);
    return {best_label(n, labels, scores), transformed(n, scores, post_transform_of(n))};
  }
  // The converters store only the second class, whichever column they name for it.
  if (base) base = row_of(*base, base->count() - 1);
  const Expr score = with_base(n, trees.scores(1, "sum"), base);
  const Expr both = for_both_classes(n, score, !trees.has_negative_weights());
  const bool is_margin = post_transform_of(n) == PostTransform::Logistic;
  return {best_label(n, labels, is_margin ? n.concat({-score, score}, 1) : both), both};
}

Ints links_of(N n, const std::string& side, std::size_t size) {
  Ints links = list_of_size(n, cat("nodes_", side, "nodeids"), size);
  const Ints is_leaf = list_of_size(n, cat("nodes_", side, "leafs"), size);
  for (std::size_t i = 0; i < size; ++i) {
    if (links[i] < 0) throw Error("node ", i, " leads to ", links[i]);
    if (is_leaf[i] != 0) links[i] = ~links[i];
  }
  return links;
}

Expr run_ensemble(N n) {
  constexpr std::array aggregates = {"mean", "sum", "min", "max"};
  const std::int64_t aggregate = n.integer("aggregate_function", 1);
  const std::int64_t transform = n.integer("post_transform", 0);
  if (aggregate < 0 || aggregate >= std::ssize(aggregates))
    throw n.unsupported("aggregate_function");
  if (transform < 0 || transform > static_cast<int>(PostTransform::Probit))
    throw n.unsupported("post_transform");
  const Tensor modes = convert(n.tensor("nodes_modes"), DType::Int64);
  const std::size_t size = modes.count();
  const TreeTable table = {
      .roots = n.integers("tree_roots").value_or(Ints()),
      .features = list_of_size(n, "nodes_featureids", size),
      .thresholds = n.tensor("nodes_splits"),
      .if_true = links_of(n, "true", size),
      .if_false = links_of(n, "false", size),
      .modes = {modes.elements<std::int64_t>().begin(), modes.elements<std::int64_t>().end()},
      .missing = n.integers("nodes_missing_value_tracks_true").value_or(Ints()),
      .leaves = n.tensor("leaf_weights"),
      .targets = n.integers("leaf_targetids").value_or(Ints())};
  const std::int64_t count = n.integer("n_targets", 1);
  const Expr scores = table.apply(
      n, n.input(0),
      {{"members", n.has("membership_values") ? Expr(n.tensor("membership_values")) : Expr()},
       {"n_targets", count},
       {"aggregate", aggregates[aggregate]}});
  const Expr result =
      transformed(n, n.op("widen", {scores}), static_cast<PostTransform>(transform), count);
  return n.cast_like(result, n.input(0));
}

}  // namespace

void add_ml_trees(Translations& table) {
  table.add_exact("TreeEnsemble", run_ensemble);
  table.add_exact("TreeEnsembleClassifier", classify_by_trees);
  table.add_exact("TreeEnsembleRegressor", regress_by_trees);
}

}  // namespace tsrun::onnx
