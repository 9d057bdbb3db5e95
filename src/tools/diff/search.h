#pragma once

#include "tools/diff/comparison.h"
#include "tools/test/test_feeds.h"

namespace tsrun {

/// Gives both sides the feeds of a round. A feed may be named as in either model, and inputs that
/// only the candidate has get random values.
class RandomRounds {
 public:
  RandomRounds(Side& reference, Side& candidate, const std::vector<Feed>& given,
               DimensionSizes sizes);

  /// The reference's feeds that are random.
  std::span<const Feed> drawn() const { return std::span(reference_.feeds).subspan(given_); }

  /// Compares the sides on the first feeds, and if they agree, on those of any later round that
  /// tells them apart. The sides keep the feeds of the comparison that is given.
  Comparison compare(const Limits& limits);

 private:
  bool has_two_models() const { return &reference_.graph != &candidate_.graph; }
  bool is_wide(std::int64_t round) const;
  void feed(std::int64_t round);
  std::optional<std::int64_t> find_suspect(std::int64_t first, const Comparison& agreed);

  Side& reference_;
  Side& candidate_;
  std::size_t given_;
  TestFeeds feeds_;
  std::vector<Feed> candidates_own_;
};

}  // namespace tsrun
