#include <cmath>

#include "ir/composites.h"
#include "ops/call.h"
#include "ops/registry.h"

namespace tsrun {
namespace {

using namespace params;

/// Leaves room to double a feature's number, and to say each test in a few splits.
constexpr std::int64_t most_tree_nodes = std::int64_t{1} << 28;

/// Reads the arguments of tree_ensemble, and checks that each link leads somewhere.
class ForestReader {
 public:
  ForestReader(const Call& call, DType feature_dtype) : call_(call), dtype_(feature_dtype) {}

  std::shared_ptr<const Forest> read() {
    read_leaves();
    const Ints features = call_.integers("features");
    count_ = std::ssize(features);
    if (count_ > most_tree_nodes)
      throw call_.error("features", "has more than ", most_tree_nodes, " nodes");
    forest_.nodes.resize(count_);
    const Ints if_true = links("if_true", count_);
    const Ints if_false = links("if_false", count_);
    const Tensor thresholds = convert(for_each_node("thresholds", dtype_), DType::Float64);
    const Tensor missing = convert(for_each_node("missing_is_true", DType::Bool), DType::Bool);
    const auto at = [](auto elements, std::size_t i) {
      return elements[elements.size() > 1 ? i : 0];
    };
    const auto limits = thresholds.elements<double>();
    const auto flags = missing.elements<bool>();
    for (std::size_t i = 0; Forest::Node & node : forest_.nodes) {
      if (features[i] < 0 || features[i] >= most_tree_nodes)
        throw call_.error("features", "has ", features[i], " for node ", i);
      node = {.threshold = at(limits, i),
              .feature = static_cast<std::int32_t>(features[i]),
              .if_true = static_cast<std::int32_t>(if_true[i]),
              .if_false = static_cast<std::int32_t>(if_false[i]),
              .missing_is_true = at(flags, i)};
      ++i;
    }
    read_tests();
    const Ints roots = links("roots", std::nullopt);
    if (roots.empty()) throw call_.error("roots", "must name at least one tree");
    forest_.roots.assign(roots.begin(), roots.end());
    return std::make_shared<const Forest>(std::move(forest_));
  }

 private:
  void read_leaves() {
    const Tensor given = call_.table("leaves", dtype_);
    if (given.rank() < 1 || given.rank() > 2 || given.count() == 0 ||
        given.shape()[0] > most_tree_nodes)
      throw call_.error("leaves", "must be [leaves] or [leaves, targets], not ", given.shape());
    const std::int64_t count = given.shape()[0];
    const std::int64_t width = given.count() / count;
    forest_.leaves = convert(given, is_half(given.dtype()) ? DType::Float32 : given.dtype())
                         .reshaped({count, width});
    const Ints targets = call_.has("targets") ? call_.integers("targets") : Ints(count);
    if (std::ssize(targets) != count)
      throw call_.error("targets", "has ", targets.size(), " for ", count, " leaves");
    const auto [first, last] = std::ranges::minmax(targets);
    if (first < 0 || last >= most_tree_nodes)
      throw call_.error("targets", "has the column ", first < 0 ? first : last);
    forest_.targets.assign(targets.begin(), targets.end());
    forest_.target_count = call_.has("n_targets") ? call_.integer("n_targets") : last + width;
    if (forest_.target_count < last + width || forest_.target_count > most_tree_nodes)
      throw call_.error("n_targets", "is ", forest_.target_count, ", but the leaves reach column ",
                        last + width - 1);
    constexpr std::array reductions = {Reduction::Sum, Reduction::Sum, Reduction::Min,
                                       Reduction::Max};
    forest_.reduction = reductions[call_.choice("aggregate", {"sum", "mean", "min", "max"})];
  }

  Ints links(std::string_view name, std::optional<std::int64_t> count) const {
    const Ints given = call_.integers(name);
    if (count && std::ssize(given) != *count)
      throw call_.error(name, "has ", given.size(), " for ", counted(*count, "node"));
    for (const std::int64_t link : given) {
      if (link < count_ && ~link < std::ssize(forest_.targets)) continue;
      throw call_.error(name, "leads to ", link < 0 ? "leaf " : "node ", link < 0 ? ~link : link,
                        ", but there are only ", link < 0 ? std::ssize(forest_.targets) : count_);
    }
    return given;
  }

  /// One value for each node, or one for all.
  Tensor for_each_node(std::string_view name, DType usual) const {
    const Tensor given = call_.table(name, usual);
    if (given.rank() > 0 && given.shape() != Shape{count_})
      throw call_.error(name, "has the shape ", given.shape(), " for ", counted(count_, "node"));
    return given;
  }

  void read_tests() {
    static const std::vector<std::string> names = {"<=", "<", ">=", ">", "==", "!=", "in"};
    const Tensor tests = for_each_node("tests", DType::String);
    std::size_t sets = 0;
    for (std::int64_t i = 0; i < count_; ++i) {
      const std::string_view name = tests.string_at(tests.rank() > 0 ? i : 0);
      const auto found = std::ranges::find(names, name);
      if (found == names.end())
        throw call_.error("tests", "cannot have '", name, "'").hint("they are ", join(names));
      Forest::Node& node = forest_.nodes[i];
      node.test = static_cast<Forest::Test>(found - names.begin());
      if (node.test == Forest::Test::Member) {
        node.set = static_cast<std::int32_t>(sets++);
      } else if (std::isnan(node.threshold)) {
        throw call_.error("thresholds", "has NaN for node ", i);
      }
    }
    if (sets > 0) read_sets(sets);
  }

  void read_sets(std::size_t count) {
    if (!call_.has("members")) throw call_.error("members", "is needed for the test 'in'");
    const Tensor members = convert(call_.table("members", dtype_), DType::Float64);
    if (members.count() > most_tree_nodes)
      throw call_.error("members", "has more than ", most_tree_nodes, " numbers");
    bool has_ended = true;
    for (const double member : members.elements<double>()) {
      if (has_ended) forest_.sets.emplace_back();
      has_ended = std::isnan(member);
      if (!has_ended) forest_.sets.back().push_back(member);
    }
    if (forest_.sets.size() != count)
      throw call_.error("members", "has ", counted(std::ssize(forest_.sets), "set"), " for ",
                        counted(static_cast<std::int64_t>(count), "test"));
  }

  const Call& call_;
  DType dtype_;
  std::int64_t count_ = 0;
  Forest forest_;
};

Datum tree_ensemble(Call& call) {
  const Value given = call.tensor_with_axis("x");
  const Value x = cast(given, given.dtype() == DType::Float64 ? DType::Float64 : DType::Float32);
  const std::shared_ptr<const Forest> forest = ForestReader(call, x.dtype()).read();
  std::int64_t columns = 1;
  for (const Forest::Node& node : forest->nodes)
    columns = std::max<std::int64_t>(columns, node.feature + 1);
  if (!call.builder().require(x.size(-1) >= columns))
    throw Error("the trees test ", counted(columns, "feature"), ", but x has the shape ",
                x.shape());

  const Dims rows = part_of(x.shape(), 0, x.rank() - 1);
  Value result = emit_composite({composite::TreeEnsemble{forest}},
                                {reshape(x, {element_count(rows), x.size(-1)})})[0];
  if (lower_case(call.text("aggregate")) == "mean")
    result = result / static_cast<double>(forest->roots.size());
  const bool is_narrow = is_half(stated_dtype(call.datum("leaves")).value_or(DType::Float32));
  return reshape(is_narrow ? cast(result, *stated_dtype(call.datum("leaves"))) : result,
                 joined(rows, {forest->target_count}));
}

}  // namespace

void add_tree_ops(Registry& ops) {
  ops.add(
      {.name = "tree_ensemble",
       .doc = "Runs decision trees on features x [..., columns], and gives [..., targets]: the "
              "sum, mean, min or max of the leaves that a row reaches. Node i compares x[..., "
              "features[i]] with thresholds[i], and goes on to if_true[i] or if_false[i]. There "
              "and in `roots`, a number from 0 up is a node, -1 is the first leaf, -2 the second, "
              "and so on. A test is <=, <, >=, >, ==, != or `in`. Each `in` node asks whether the "
              "feature is in the next set of `members`, where NaN ends each set. `missing_is_true` "
              "says which way a NaN goes. It and `tests` have one value for each node, or one for "
              "all. A leaf has one value or a row of values, which fill the columns from its entry "
              "in `targets` on. There is no gradient.",
       .params = {tensor("x", dtypes::ordered), integers("roots"), integers("features"),
                  table("thresholds", dtypes::floats), integers("if_true"), integers("if_false"),
                  table("leaves", dtypes::floats),
                  table("tests", dtypes::strings).keyword().otherwise("<="),
                  table("missing_is_true", dtypes::bits).keyword().otherwise(false),
                  table("members", dtypes::floats).keyword().or_none(),
                  integers("targets").keyword().or_none(), integer("n_targets").keyword().or_none(),
                  text("aggregate").keyword().otherwise("sum")},
       .lower = tree_ensemble},
      {"tree_ensemble([[1], [7]], roots=[0], features=[0], thresholds=[5], if_true=[-1], "
       "if_false=[-2], leaves=[10, 20])",
       "[[10.0], [20.0]]"});
}

}  // namespace tsrun
