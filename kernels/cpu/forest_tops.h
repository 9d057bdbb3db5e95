#pragma once

#include <map>
#include <span>
#include <vector>

#include "kernels/cpu/forest_task.h"

namespace tsrun::cpu {

/// Chooses the top of each tree, for vectors of `byte_lanes`, and holds what ForestTops points to.
template <class T>
class PackedTops {
 public:
  PackedTops(std::span<const Split<T>> splits, std::span<const Tree> trees, const T* leaves,
             std::int64_t byte_lanes);

  /// Not so if there are many features, and few splits test each.
  bool saves_time() const { return saved_cycles_ > 0; }
  std::size_t byte_columns() const { return columns_.size(); }
  ForestTops<T> view() const {
    return {std::ssize(features_), features_.data(),   thresholds_.data(), columns_.data(),
            tops_.data(),          top_splits_.data(), exits_.data(),      exit_values_.data()};
  }

 private:
  /// A place in a top. It is an exit unless it has the places of its two sides.
  struct Place {
    std::int32_t link;
    int low = 0;
  };

  double size_below(std::int32_t link) const { return link < 0 ? 0 : sizes_[link]; }
  std::vector<Place> choose_top(std::int32_t root, std::int64_t byte_lanes) const;
  void add_in_preorder(const std::vector<Place>& top, int place, std::size_t first_exit,
                       double share_of_rows);
  void bin_feature(std::span<const std::size_t> uses);

  std::span<const Split<T>> splits_;
  std::vector<double> sizes_;             ///< How many splits lie below each, with itself.
  std::vector<const Split<T>*> sources_;  ///< For each of `top_splits_`.
  double saved_cycles_ = 0;               ///< For one row.

  std::vector<BinnedFeature> features_;
  std::vector<T> thresholds_;
  std::vector<ByteColumn> columns_;
  std::vector<Top> tops_;
  std::vector<TopSplit> top_splits_;
  std::vector<std::int32_t> exits_;
  std::vector<double> exit_values_;
};

}  // namespace tsrun::cpu
