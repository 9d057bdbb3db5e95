#include "kernels/cpu/forest_tops.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>
#include <queue>

namespace tsrun::cpu {
namespace {

/// To follow one link, and to halve the thresholds that a feature may lie between.
constexpr double link_cycles = 3;
constexpr double search_cycles = 1;

}  // namespace

template <class T>
PackedTops<T>::PackedTops(std::span<const Split<T>> splits, std::span<const Tree> trees,
                          const T* leaves, std::int64_t byte_lanes)
    : splits_(splits), sizes_(splits.size()) {
  for (std::size_t i = 0; i < splits.size(); ++i)
    sizes_[i] = 1 + size_below(splits[i].links[0]) + size_below(splits[i].links[1]);
  for (const Tree& tree : trees) {
    const std::vector<Place> top = choose_top(tree.root, byte_lanes);
    const auto count = static_cast<std::int32_t>(top.size() / 2);
    tops_.push_back({std::ssize(top_splits_), count, count == size_below(tree.root)});
    add_in_preorder(top, 0, exits_.size(), 1);
  }
  for (const std::int32_t link : exits_) exit_values_.push_back(link < 0 ? leaves[~link] : 0);
  saved_cycles_ -= static_cast<double>(top_splits_.size()) / static_cast<double>(byte_lanes);

  std::vector<std::size_t> order(sources_.size());
  std::iota(order.begin(), order.end(), 0);
  const auto feature_of = [&](std::size_t use) { return sources_[use]->feature / 2; };
  std::ranges::sort(order, {}, [&](std::size_t use) {
    return std::pair(feature_of(use), sources_[use]->threshold);
  });
  for (auto first = order.begin(); first != order.end();) {
    const auto end = std::ranges::upper_bound(order, feature_of(*first), {}, feature_of);
    bin_feature({first, end});
    first = end;
  }
}

/// Training makes more splits where more rows go, so the largest parts are opened first. To finish
/// a tree is worth more splits, since then no row follows a link.
template <class T>
auto PackedTops<T>::choose_top(std::int32_t root, std::int64_t byte_lanes) const
    -> std::vector<Place> {
  constexpr std::int64_t most_exits = 256;
  const std::int64_t most_if_whole = std::min(most_exits - 1, 8 * byte_lanes);
  const std::int64_t most =
      size_below(root) <= static_cast<double>(most_if_whole) ? most_if_whole : 3 * byte_lanes;
  std::vector<Place> top = {{root}};
  std::priority_queue<std::pair<double, int>> open;
  open.emplace(size_below(root), 0);
  while (std::ssize(top) / 2 < most && open.top().first > 0) {
    const int place = open.top().second;
    open.pop();
    top[place].low = static_cast<int>(top.size());
    for (const std::int32_t link : splits_[top[place].link].links) {
      open.emplace(size_below(link), top.size());
      top.push_back({link});
    }
  }
  return top;
}

template <class T>
void PackedTops<T>::add_in_preorder(const std::vector<Place>& top, int place,
                                    std::size_t first_exit, double share_of_rows) {
  const auto [link, low] = top[place];
  if (low == 0) return exits_.push_back(link);
  saved_cycles_ += share_of_rows * link_cycles;
  const std::size_t own = top_splits_.size();
  sources_.push_back(&splits_[link]);
  top_splits_.push_back({.from = static_cast<std::uint8_t>(exits_.size() - first_exit)});
  add_in_preorder(top, low, first_exit, share_of_rows / 2);
  top_splits_[own].to = exits_.size() - first_exit;
  add_in_preorder(top, low + 1, first_exit, share_of_rows / 2);
}

/// `uses` are the top splits of one feature, by rising threshold.
template <class T>
void PackedTops<T>::bin_feature(std::span<const std::size_t> uses) {
  const std::size_t start = thresholds_.size();
  std::map<std::pair<std::int32_t, bool>, std::size_t> columns;
  for (const std::size_t use : uses) {
    const Split<T>& split = *sources_[use];
    if (thresholds_.size() == start || thresholds_.back() != split.threshold)
      thresholds_.push_back(split.threshold);
    const auto bin = static_cast<std::int32_t>(thresholds_.size() - 1 - start);
    const ByteColumn column = {bin - bin % thresholds_in_byte, split.feature % 2 == 1};
    const auto [entry, is_new] =
        columns.try_emplace({column.first_threshold, column.missing_is_low}, columns_.size());
    if (is_new) columns_.push_back(column);
    top_splits_[use].column = entry->second;
    top_splits_[use].bin = static_cast<std::int8_t>(bin % thresholds_in_byte - 128);
  }
  const auto steps = static_cast<std::int32_t>(std::bit_width(thresholds_.size() - start));
  thresholds_.resize(start + (std::size_t{1} << steps) - 1, std::numeric_limits<T>::infinity());
  features_.push_back(
      {sources_[uses[0]]->feature / 2, steps, static_cast<std::int32_t>(columns.size())});
  saved_cycles_ -= (steps + 2) * search_cycles;
}

template class PackedTops<float>;
template class PackedTops<double>;

}  // namespace tsrun::cpu
