#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

namespace tsrun {

/// Runs jobs in child processes, so that one which hangs or crashes can be left behind.
class Workers {
 public:
  using Message = std::vector<std::string>;
  using Send = std::function<void(const Message&)>;
  /// What a worker does with each request. It must not throw, or send an empty message.
  using Serve = std::function<void(const Message& request, const Send& send)>;

  struct Job {
    Message request;
    Send on_message;
    /// `loss` is empty, or says how the worker was lost.
    std::function<void(const std::string& loss)> on_end;
  };

  /// A worker that sends nothing for `patience` seconds is killed, unless that is 0.
  Workers(int count, double patience, Serve serve);
  ~Workers();
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  /// Also for a job's callbacks.
  void add(Job job) { waiting_.push_back(std::move(job)); }

  /// Returns when all jobs have ended. A process that has threads cannot safely fork, and serves
  /// them itself. Once `is_interrupted`, those that run are lost and the others never start.
  void run(const std::function<bool()>& is_interrupted);

  // The parts of run(), for a caller with other work. They fork even if the process has threads.

  /// Starts the jobs that it can, and waits up to that long for what the workers send.
  void advance(int milliseconds, const std::function<bool()>& is_interrupted);
  /// Loses the jobs that run.
  void interrupt();
  static constexpr const char* loss_by_interruption = "the run was interrupted";

 private:
  struct Worker;

  void start(Worker& worker);
  void assign(Worker& worker);
  void receive(Worker& worker);
  void wait_for_news(int milliseconds, const std::function<bool()>& is_interrupted);

  double patience_;
  Serve serve_;
  std::deque<Job> waiting_;
  std::vector<Worker> workers_;
};

}  // namespace tsrun
