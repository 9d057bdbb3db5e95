#include "ir/composites/forest.h"

#include <cmath>
#include <cstring>
#include <limits>

#include "core/convert.h"
#include "core/error.h"
#include "core/memory.h"
#include "ir/builder.h"
#include "kernels/forest.h"

namespace tsrun {
namespace {

using Link = std::int32_t;

/// Marks the nodes below `root` as those of `tree`, and counts the links to each.
std::size_t claim_nodes(const Forest& forest, Link root, int tree, std::vector<int>& owners,
                        std::vector<int>& parents) {
  std::size_t claimed = 0;
  for (std::vector<Link> open = {root}; !open.empty();) {
    const Link link = open.back();
    open.pop_back();
    if (link < 0) continue;
    ++parents[link];
    if (owners[link] == tree) continue;
    if (owners[link] >= 0)
      throw Error("node ", link, " belongs to both tree ", owners[link], " and tree ", tree);
    owners[link] = tree;
    ++claimed;
    open.insert(open.end(), {forest.nodes[link].if_true, forest.nodes[link].if_false});
  }
  return claimed;
}

/// Says every test in splits, with thresholds of type T that divide the numbers of that type just
/// as the model's do.
template <class T>
class ForestLayout {
 public:
  explicit ForestLayout(const Forest& forest)
      : forest_(forest), links_(forest.nodes.size()), places_(forest.targets.size(), {-1, 0}) {
    splits_.reserve(forest.nodes.size());
    for (const std::vector<Link>& nodes : forest.nodes_by_tree()) add_tree(nodes);
  }

  Value emit(Value features) const {
    Builder& builder = features.builder();
    // No input of a kernel may be empty.
    const std::vector<Split<T>> unused(1);
    return builder.emit(prim::Trees{forest_.reduction, forest_.target_count},
                        {features, builder.constant(as_words(splits_.empty() ? unused : splits_)),
                         builder.constant(as_words(trees_)),
                         builder.constant(Tensor::of({std::ssize(values_)}, values_))});
  }

 private:
  using Bound = std::optional<T>;  ///< None lies below all numbers.
  static constexpr T infinity = std::numeric_limits<T>::infinity();

  template <class Record>
  static Tensor as_words(const std::vector<Record>& records) {
    Tensor words({DType::Int32, {std::ssize(records), sizeof(Record) / 4}});
    std::memcpy(words.data(), records.data(), words.bytes());
    return words;
  }

  static T largest_at_most(double number) {
    const auto nearest = static_cast<T>(number);
    return nearest > number ? std::nextafter(nearest, -infinity) : nearest;
  }

  static Bound largest_below(double number) {
    const T at_most = largest_at_most(number);
    if (at_most < number) return at_most;
    return at_most == -infinity ? Bound() : std::nextafter(at_most, -infinity);
  }

  void add_tree(const std::vector<Link>& nodes) {
    const Link root = forest_.roots[trees_.size()];
    std::int32_t first = INT32_MAX;
    std::int32_t last = 0;
    const auto cover = [&](Link link) {
      if (link >= 0) return;
      first = std::min(first, forest_.targets[~link]);
      last = std::max(last, forest_.targets[~link]);
    };
    cover(root);
    for (const Link node : nodes) {
      cover(forest_.nodes[node].if_true);
      cover(forest_.nodes[node].if_false);
    }
    trees_.push_back({0, first, last - first + static_cast<int>(forest_.leaves.shape()[1])});
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node)
      links_[*node] = add_node(forest_.nodes[*node]);
    trees_.back().root = link_for(root);
  }

  Link link_for(Link written) {
    if (written >= 0) return links_[written];
    auto& [tree, place] = places_[~written];
    if (tree == std::ssize(trees_)) return ~place;
    tree = static_cast<int>(trees_.size());
    place = static_cast<Link>(values_.size());
    const std::size_t end = values_.size() + trees_.back().width;
    if (end > INT32_MAX) throw Error("the leaves have more than ", INT32_MAX, " values");
    if (end > values_.capacity()) check_room_for(2 * end * sizeof(T));
    values_.resize(end, neutral_);
    const std::int64_t width = forest_.leaves.shape()[1];
    std::copy_n(&leaves_[~written * width], width,
                &values_[place + forest_.targets[~written] - trees_.back().target]);
    return ~place;
  }

  Link add_node(const Forest::Node& node) {
    using enum Forest::Test;
    const Link yes = link_for(node.if_true);
    const Link no = link_for(node.if_false);
    const double at = node.threshold;
    const bool missing = node.missing_is_true;
    column_ = node.feature;
    switch (node.test) {
      case AtMost: return add_split(largest_at_most(at), yes, no, missing);
      case Below: return add_split(largest_below(at), yes, no, missing);
      case AtLeast: return add_split(largest_below(at), no, yes, !missing);
      case Above: return add_split(largest_at_most(at), no, yes, !missing);
      case Equal: return add_set({at}, yes, no, missing);
      case Unequal: return add_set({at}, no, yes, !missing);
      case Member: break;
    }
    return add_set(forest_.sets[node.set], yes, no, missing);
  }

  Link add_split(Bound bound, Link low, Link high, bool missing_is_low) {
    if (!bound) return add_split(infinity, high, low, !missing_is_low);
    Split<T>& split = splits_.emplace_back();
    split.threshold = *bound;
    split.feature = 2 * column_ + (missing_is_low ? 1 : 0);
    split.links[0] = low;
    split.links[1] = high;
    return static_cast<Link>(splits_.size() - 1);
  }

  Link add_set(std::vector<double> members, Link inside, Link outside, bool missing_is_inside) {
    std::ranges::sort(members);
    std::vector<Bound> bounds;
    for (const double member : members)
      bounds.insert(bounds.end(), {largest_below(member), largest_at_most(member)});
    const Link numbers = add_search(bounds, {outside, inside});
    return missing_is_inside ? add_split(infinity, numbers, inside, false) : numbers;
  }

  /// A binary search. The ranges between the bounds lead to the two ends in turn, and NaN goes with
  /// the first.
  Link add_search(std::span<const Bound> bounds, std::array<Link, 2> ends) {
    if (bounds.empty()) return ends[0];
    const std::size_t middle = bounds.size() / 2;
    const Link low = add_search(bounds.first(middle), ends);
    if (middle % 2 == 0) std::swap(ends[0], ends[1]);
    return add_split(bounds[middle], low, add_search(bounds.subspan(middle + 1), ends), true);
  }

  const Forest& forest_;
  const Tensor wide_leaves_ = convert(forest_.leaves, dtype_of<T>);
  const std::span<const T> leaves_ = wide_leaves_.elements<T>();
  const T neutral_ = identity_of(forest_.reduction, dtype_of<T>).template elements<T>()[0];
  std::vector<Link> links_;                   ///< For each node.
  std::vector<std::pair<int, Link>> places_;  ///< For each leaf: the last tree with it, and where.
  std::int32_t column_ = 0;
  std::vector<Split<T>> splits_;
  std::vector<Tree> trees_;
  std::vector<T> values_;
};

}  // namespace

std::vector<std::vector<Link>> Forest::nodes_by_tree() const {
  std::vector<std::vector<Link>> trees;
  std::vector<int> owners(nodes.size(), -1);
  std::vector<int> parents(nodes.size());
  for (const Link root : roots) {
    const auto tree = static_cast<int>(trees.size());
    const std::size_t count = claim_nodes(*this, root, tree, owners, parents);
    std::vector<Link>& order = trees.emplace_back();
    const auto arrive = [&](Link link) {
      if (link >= 0 && --parents[link] == 0) order.push_back(link);
    };
    arrive(root);
    for (std::size_t next = 0; next < order.size();) {
      const Node& node = nodes[order[next++]];
      arrive(node.if_true);
      arrive(node.if_false);
    }
    if (order.size() < count) throw Error("the nodes of tree ", tree, " form a cycle");
  }
  return trees;
}

std::vector<Value> composite::TreeEnsemble::decompose(const Inputs& inputs) const {
  const Value x = *inputs[0];
  const DType dtype = forest->leaves.dtype();
  Value result = x.dtype() == DType::Float64 || dtype == DType::Float64
                     ? ForestLayout<double>(*forest).emit(cast(x, DType::Float64))
                     : ForestLayout<float>(*forest).emit(x);
  if (forest->reduction != Reduction::Sum) {
    const Value start = x.builder().constant(identity_of(forest->reduction, result.dtype()));
    result = masked(!equal(result, start), result);
  }
  return {cast(result, dtype)};
}

}  // namespace tsrun
