#pragma once

#include <functional>
#include <optional>

#include "core/tensor.h"

namespace tsrun {

/// Where a process stands among those of its job.
struct Seat {
  int rank = 0;
  int ranks = 1;
  int on_host = 0;  ///< Its number among the ranks of its host.
  int threads = 1;  ///< Its share of that host's cores.
};

/// The processes that run one command together. Rank 0 leads: it alone writes results.
///
/// Once a rank has failed, all but send() throw an Error, so that nobody waits for it.
class Ranks {
 public:
  virtual ~Ranks() = default;

  virtual const Seat& seat() const = 0;
  int rank() const { return seat().rank; }
  int count() const { return seat().ranks; }
  bool leads() const { return rank() == 0; }

  // Messages from one rank to another arrive in order. Any thread may call these; none waits.

  virtual void send(int to, std::string bytes) = 0;
  virtual std::optional<std::string> receive(int from) = 0;
  /// How much of what was sent has yet to be received.
  virtual std::size_t backlog_bytes() = 0;

  // All ranks must make these calls in the same order, on the main thread. They throw if the ranks
  // give different numbers for the `occasion`.

  /// What each rank gives, by rank.
  virtual std::vector<std::string> gather_at(std::int64_t occasion, std::string_view own) = 0;
  std::vector<std::string> gather(std::string_view own) { return gather_at(0, own); }
  /// The sum of all ranks' tensors, with the same bits on each. See can_add_up().
  virtual void add_up(std::int64_t occasion, const Tensor& own, Tensor& total) = 0;
};

bool can_add_up(DType dtype);

/// Asks again and again: at first without a pause, and ever more slowly as the wait grows long.
void wait_until(const std::function<bool()>& holds);

}  // namespace tsrun
