// Random decision trees, against a plain walk of them as they are written.

#include <random>

#include "tests/kernels/support.h"
#include "tests/support/command.h"
#include "tests/support/evaluate.h"
#include "tests/support/files.h"

namespace tsrun {
namespace {

struct ForestShape {
  int trees;
  int depth;
  std::int64_t features;
  int targets = 1;
  bool has_rows_in_leaves = false;
  std::string aggregate = "sum";
  DType dtype = DType::Float32;
};

class RandomForest {
 public:
  explicit RandomForest(ForestShape shape) : shape_(std::move(shape)) {
    for (int tree = 0; tree < shape_.trees; ++tree) roots_.push_back(grow(tree, shape_.depth));
  }

  std::string model() const {
    const auto list = [&](auto text_of) {
      std::vector<std::string> texts;
      texts.reserve(nodes_.size());
      for (const Node& node : nodes_) texts.push_back(cat(text_of(node)));
      return cat("[", join(texts), "]");
    };
    const auto threshold = [](const Node& node) { return node.threshold; };
    std::vector<std::string> members;
    for (const Node& node : nodes_) {
      if (node.test == "in")
        members.push_back(cat(node.threshold, ", ", node.threshold + 1, ", nan"));
    }
    const std::int64_t width = shape_.has_rows_in_leaves ? shape_.targets : 1;
    return cat("inputs:\n  x: ", shape_.dtype, "[N, ", shape_.features, "]\nnodes:\n  y: |\n",
               "    tree_ensemble(x, ", roots_, ", ", list(std::mem_fn(&Node::feature)),
               ", constant(", list(threshold), ", float64), ", list(std::mem_fn(&Node::if_true)),
               ", ", list(std::mem_fn(&Node::if_false)), ", reshape(cast(", values_, ", ",
               shape_.dtype, "), [-1, ", width,
               "]), tests=", list([](const Node& node) { return cat("'", node.test, "'"); }),
               ", missing_is_true=",
               list([](const Node& node) { return node.missing_is_true ? "true" : "false"; }),
               ", members=constant([", join(members), "], float64), targets=", targets_,
               ", n_targets=", shape_.targets, ", aggregate='", shape_.aggregate, "')\n");
  }

  Tensor rows(std::int64_t count) {
    std::vector<double> cells(count * shape_.features);
    for (double& cell : cells) cell = below(12) == 0 ? NAN : number();
    return convert(Tensor::of({count, shape_.features}, cells), shape_.dtype);
  }

  /// The leaves are whole numbers, so that every order of a sum gives the same.
  Tensor answers(const Tensor& x) const {
    std::vector<double> all;
    for (std::int64_t row = 0; row < x.shape()[0]; ++row) {
      std::vector<std::optional<double>> totals(shape_.targets);
      for (const std::int64_t root : roots_) add_leaf(leaf_of(root, row_of(x, row)), totals);
      for (const std::optional<double>& total : totals) all.push_back(total.value_or(0));
    }
    return convert(Tensor::of({x.shape()[0], shape_.targets}, all), shape_.dtype);
  }

 private:
  struct Node {
    std::int64_t feature;
    double threshold;
    std::string test;
    bool missing_is_true;
    std::int64_t if_true = 0;
    std::int64_t if_false = 0;
  };

  int below(std::int64_t count) { return static_cast<int>(random_() % count); }

  /// Rows often lie on a threshold, or on the float32 next to one. There are more than a byte
  /// tells.
  double number() {
    if (below(60) == 0) return below(2) == 0 ? INFINITY : -INFINITY;
    return below(3) == 0 ? below(5) - 2 : (below(800) - 400) / 10.0;
  }

  std::int64_t grow(int tree, int depth) {
    if (depth == 0 || below(9) == 0) {
      targets_.push_back(
          shape_.has_rows_in_leaves ? 0 : (tree / 5 + (tree == 2 ? below(2) : 0)) % shape_.targets);
      for (int i = 0; i < (shape_.has_rows_in_leaves ? shape_.targets : 1); ++i)
        values_.push_back(below(2000) - 1000);
      return -std::ssize(targets_);
    }
    constexpr std::array tests = {"<=", "<=", "<", "<", ">=", ">", "==", "!=", "in"};
    const std::size_t place = nodes_.size();
    nodes_.push_back({below(shape_.features), number(), tests[below(tests.size())], below(2) == 0});
    const std::int64_t yes = grow(tree, depth - 1);
    const std::int64_t no = grow(tree, depth - 1);
    // Now and then two nodes share a branch.
    if (no >= 0 && depth < 3 && below(4) == 0) nodes_[no].if_true = yes;
    nodes_[place].if_true = yes;
    nodes_[place].if_false = no;
    return static_cast<std::int64_t>(place);
  }

  static bool holds(const Node& node, double x) {
    const double at = node.threshold;
    if (std::isnan(x)) return node.missing_is_true;
    if (node.test == "in") return x == at || x == at + 1;
    if (node.test == "!=") return x != at;
    return x == at ? node.test.ends_with('=') : node.test[0] == (x < at ? '<' : '>');
  }

  std::int64_t leaf_of(std::int64_t link, const Tensor& row) const {
    while (link >= 0) {
      const Node& node = nodes_[link];
      link = holds(node, row.number_at(node.feature)) ? node.if_true : node.if_false;
    }
    return ~link;
  }

  void add_leaf(std::int64_t leaf, std::vector<std::optional<double>>& totals) const {
    const std::int64_t width = shape_.has_rows_in_leaves ? shape_.targets : 1;
    for (std::int64_t i = 0; i < width; ++i) {
      const auto value = static_cast<double>(values_[leaf * width + i]);
      std::optional<double>& total = totals[targets_[leaf] + i];
      total = !total                      ? value
              : shape_.aggregate == "sum" ? *total + value
              : shape_.aggregate == "max" ? std::max(*total, value)
                                          : std::min(*total, value);
    }
  }

  ForestShape shape_;
  std::minstd_rand random_{17};
  std::vector<Node> nodes_;
  Ints roots_;
  Ints values_;
  Ints targets_;
};

const std::vector<ForestShape> forest_shapes = {{70, 4, 2},
                                                {4, 11, 3},
                                                {22, 3, 4, 3},
                                                {9, 5, 3, 11, true},
                                                {12, 3, 3000},
                                                {14, 4, 2, 4, false, "max"},
                                                {5, 4, 2, 2, true, "min", DType::Float64},
                                                {6, 9, 2, 1, false, "sum", DType::Float64}};

void check_forest(RandomForest& forest, const Graph& graph, const std::string& device) {
  Session session(graph, shared_context(), {.placement = {device}});
  for (const std::int64_t count : {300, 1, 39, 47}) {
    const Tensor x = forest.rows(count);
    CHECK_MESSAGE(identical(session.run({{"x", {x}}}, {{"y"}})[0].tensor, forest.answers(x)),
                  count);
  }
}

TEST_CASE("trees give each row its leaves, on thresholds and with missing values") {
  for (const ForestShape& shape : forest_shapes) {
    INFO(shape.trees, " trees");
    RandomForest forest(shape);
    const Graph graph = graph_from(forest.model());
    cpu::testing::on_every_isa([&] { check_forest(forest, graph, "cpu"); });
    check_forest(forest, graph, "opencl");
  }
}

TEST_CASE("exported trees give the same leaves") {
  const TempDir folder;
  for (const ForestShape& shape : forest_shapes) {
    INFO(shape.trees, " trees");
    RandomForest forest(shape);
    const Outcome outcome = tsrun_with(
        {"convert", folder.write("trees.yaml", forest.model()), folder.path("trees.onnx")});
    REQUIRE_MESSAGE(outcome.code == 0, outcome.err);
    check_forest(forest, require_valid(read_model(folder.path("trees.onnx"))).graph, "cpu");
  }
}

TEST_CASE("a row has the same bits alone and among many, and a tied vote stays a tie") {
  const auto trees = [](std::string_view leaves) {
    return cat("inputs:\n  x: float32[N, 1]\nnodes:\n  i: range(200)\n",
               "  y: tree_ensemble(x, i, i * 0, cast(i, float32), -1 - i, -201 - i, ", leaves, ")");
  };
  Loaded model(trees("exp(sin(cast(range(400), float32)) * 9)"));
  std::vector<float> cells(600);
  for (std::size_t i = 0; i < cells.size(); ++i) cells[i] = static_cast<float>(i) / 3;
  const Tensor x = Tensor::of({600, 1}, cells);
  const Tensor all = model.run({{"x", {x}}})[0].tensor.clone();
  for (std::int64_t row = 0; row < 600; row += 23)
    CHECK(identical(model.run({{"x", {row_of(x, row).reshaped({1, 1})}}})[0].tensor,
                    row_of(all, row).reshaped({1, 1})));
  for (const std::string& device : back_ends) {
    Loaded votes(trees("cast(range(400) < 200, float32) * 0.005"), device);
    CHECK(votes.run(feeds_from("x: [[99.5]]"))[0].tensor.number_at(0) == 0.5);
  }
}

TEST_CASE("trees that lead nowhere are refused") {
  for (const auto& [arguments, message] : std::vector<std::pair<std::string, std::string>>{
           {"[0], [0, 0], [1, 1], [1, 0], [-1, -1], [1]", "tree 0 form a cycle"},
           {"[0, 0], [0], [1], [-1], [-1], [1]", "node 0 belongs to both tree 0 and tree 1"},
           {"[0], [0], [1], [-2], [-1], [1]", "leads to leaf 1, but there are only 1"},
           {"[1], [0], [1], [-1], [-1], [1]", "leads to node 1"},
           {"[0], [2], [1], [-1], [-1], [1]", "test 3 features, but x has the shape [1, 2]"},
           {"[0], [0], [nan], [-1], [-1], [1]", "has NaN for node 0"},
           {"[0], [0], [1, 2], [-1], [-1], [1]", "has the shape [2] for 1 node"},
           {"[0], [0], [1], [-1], [-1], [1], tests='in'", "'members' of tree_ensemble is needed"},
           {"[0], [0], [1], [-1], [-1], [[1, 2]], n_targets=1", "the leaves reach column 1"}}) {
    const Outcome outcome = tsrun_with({"eval", cat("tree_ensemble([[1.0, 2]], ", arguments, ")")});
    CHECK(outcome.code == 2);
    check_contains(outcome.err, message);
  }
}

}  // namespace
}  // namespace tsrun
