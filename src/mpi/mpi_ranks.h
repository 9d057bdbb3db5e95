#pragma once

#include <mpi.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "tools/ranks/ranks.h"

namespace tsrun::mpi {

/// Ranks over MPI. No call blocks until all that it needs is known to be on its way, so a rank that
/// waits still hears that another has failed.
class MpiRanks : public Ranks {
 public:
  /// Starts MPI.
  MpiRanks();
  ~MpiRanks() override;
  MpiRanks(const MpiRanks&) = delete;
  MpiRanks& operator=(const MpiRanks&) = delete;

  const Seat& seat() const override { return seat_; }
  void send(int to, std::string bytes) override;
  std::optional<std::string> receive(int from) override;
  std::size_t backlog_bytes() override;
  std::vector<std::string> gather_at(std::int64_t occasion, std::string_view own) override;
  void add_up(std::int64_t occasion, const Tensor& own, Tensor& total) override;

  /// Whether a call has thrown because another rank failed.
  bool was_stopped() const { return was_stopped_; }
  /// Tells the others that this rank has failed.
  void stop_others();

  /// Whether all ranks come to their end within that time.
  bool all_end_within(double milliseconds);
  /// Once they have: what each has to say, by rank.
  std::vector<std::string> last_words(std::string_view own);
  /// Ends MPI in good order, which needs all messages to have arrived.
  void finalize();

 private:
  struct Outgoing {
    std::string bytes;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  std::unique_lock<std::mutex> meet(std::int64_t occasion);
  void throw_if_stopped();
  void forget_delivered();
  void keep_sending();
  void stop_sending();

  Seat seat_;
  /// Has the end to itself, since a failure may leave the ranks' other calls unmatched.
  MPI_Comm ending_ = MPI_COMM_NULL;
  std::atomic<bool> was_stopped_ = false;

  std::mutex mutex_;  ///< For all calls of MPI, and for what follows.
  /// What a meeting gives and gets. One that is given up may still write here.
  std::array<std::int64_t, 2> occasions_{};
  std::list<Outgoing> outgoing_;
  std::size_t backlog_ = 0;
  bool is_ending_ = false;
  std::condition_variable has_news_;
  std::thread sender_;
};

}  // namespace tsrun::mpi
