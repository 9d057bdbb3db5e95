#pragma once

#include <cstdint>
#include <memory>

namespace tsrun::cpu {

/// How many threads this process can keep busy, given its CPU affinity and its cgroup's quota.
int available_threads();

/// Runs the tasks of one kernel at a time. No thread starts until a kernel needs it.
class ThreadPool {
 public:
  /// `threads` counts the caller's; 0 means available_threads(), looked up when first needed.
  explicit ThreadPool(int threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int size();
  /// How many threads work so far has needed, with the caller.
  int started() const;

  /// Calls task(index, thread) for each index below `count`, and returns when all are done.
  /// `thread` is below size(), and 0 is the caller. A single task runs on the caller at no cost.
  /// Tasks must not use the pool. If some throw, as they may for lack of memory, so does this.
  template <class Task>
  void run(std::int64_t count, const Task& task) {
    if (count == 1) return task(std::int64_t{0}, 0);
    run_erased(count, &task, [](const void* erased, std::int64_t index, int thread) {
      (*static_cast<const Task*>(erased))(index, thread);
    });
  }

 private:
  using Call = void (*)(const void* task, std::int64_t index, int thread);
  void run_erased(std::int64_t count, const void* task, Call call);

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tsrun::cpu
