#pragma once

#include <map>

#include "tools/ranks/ranks.h"
#include "tools/test/workers.h"

namespace tsrun {

/// The workers of all ranks, as one pool. Rank 0 has the jobs, and gives each to a rank that has a
/// worker free.
class RankWorkers {
 public:
  /// All ranks make one. `own` has `count` workers.
  RankWorkers(Ranks& ranks, Workers& own, int count, std::function<bool()> is_interrupted);

  /// Of all ranks.
  int count() const { return count_; }

  // For rank 0, as in Workers.
  void add(Workers::Job job) { waiting_.push_back(std::move(job)); }
  /// `interrupt` must make is_interrupted true. It is called if that is so on another rank.
  void lead(const std::function<void()>& interrupt);

  /// For the other ranks. Returns when rank 0 has no more jobs.
  void follow();

 private:
  void hand_out();
  void hear(int rank, Workers::Message message, const std::function<void()>& interrupt);
  void take(Workers::Message order);

  Ranks& ranks_;
  Workers& own_;
  std::function<bool()> is_interrupted_;
  int count_ = 0;
  std::vector<int> free_;  ///< How many workers each rank has that have no job.
  std::deque<Workers::Job> waiting_;
  std::map<std::string, Workers::Job> abroad_;  ///< Those that other ranks run, by ticket.
  std::int64_t tickets_ = 0;
};

}  // namespace tsrun
