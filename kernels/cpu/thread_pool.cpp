#include "kernels/cpu/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "system/cgroup.h"

namespace tsrun::cpu {
namespace {

constexpr std::size_t cache_line = 64;

int allowed_processors() {
  std::array<cpu_set_t, 8> mask{};  // One set holds only 1024 processors.
  if (sched_getaffinity(0, sizeof(mask), mask.data()) != 0) {
    return static_cast<int>(std::thread::hardware_concurrency());
  }
  return CPU_COUNT_S(sizeof(mask), mask.data());
}

void relax_processor() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Where threads wait for a condition on sequentially consistent atomics.
class WaitingRoom {
 public:
  template <class Condition>
  void wait_until(const Condition& holds) {
    if (spin_until(holds)) return;
    std::unique_lock lock(mutex_);
    ++sleepers_;
    changed_.wait(lock, holds);
    --sleepers_;
  }

  /// Call after making the condition hold.
  void wake(std::int64_t most) {
    const int sleepers = sleepers_;
    if (sleepers == 0) return;
    // A thread that saw the old state holds the mutex until it is really asleep.
    { const std::lock_guard lock(mutex_); }
    if (most >= sleepers) return changed_.notify_all();
    for (std::int64_t i = 0; i < most; ++i) changed_.notify_one();
  }

 private:
  /// The next kernel usually follows sooner than a sleeping thread could be woken. In a virtual
  /// machine, that can take milliseconds.
  template <class Condition>
  static bool spin_until(const Condition& holds) {
    using Clock = std::chrono::steady_clock;
    if (holds()) return true;
    const auto deadline = Clock::now() + std::chrono::milliseconds(10);
    while (Clock::now() < deadline) {
      for (int i = 0; i < 128; ++i) {
        if (holds()) return true;
        relax_processor();
      }
      std::this_thread::yield();  // The thread that we wait for may need this processor.
    }
    return false;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<int> sleepers_ = 0;
};

}  // namespace

int available_threads() {
  const int processors = std::max(allowed_processors(), 1);
  return std::min(processors, cgroup_cpu_limit().value_or(processors));
}

/// A worker reads the job only while it holds one of its tasks, and a job lasts until all its tasks
/// are done. So the caller never waits for a worker that is slow to start or wake.
///
/// Each thread starts on its own share of consecutive tasks, whose data its cache is likely to hold
/// from the last kernel, and then helps with the others.
struct ThreadPool::State {  // NOLINT(*.Padding): the counters have their own cache lines
  struct Job {
    const void* task = nullptr;
    Call call = nullptr;
  };
  struct alignas(cache_line) Share {
    std::atomic<std::int64_t> unclaimed = 0;  ///< Below zero also means none.
    std::int64_t end = 0;
  };

  int size = 0;
  bool can_start_workers = true;
  std::vector<std::thread> workers;
  std::vector<Share> shares;
  WaitingRoom idle_workers;
  WaitingRoom caller;

  alignas(cache_line) std::atomic<std::int64_t> jobs_begun = 0;
  std::atomic<bool> is_stopping = false;
  Job job;
  std::atomic<bool> has_failed = false;
  std::exception_ptr failure;
  alignas(cache_line) std::atomic<std::int64_t> unfinished = 0;

  void run_task(std::int64_t index, int thread) {
    try {
      job.call(job.task, index, thread);
    } catch (...) {
      if (!has_failed.exchange(true)) failure = std::current_exception();
    }
  }

  void run_share(Share& share, int thread) {
    std::int64_t finished = 0;
    while (share.unclaimed > 0) {
      const std::int64_t ticket = share.unclaimed--;
      if (ticket <= 0) break;
      run_task(share.end - ticket, thread);
      ++finished;
    }
    if (finished > 0 && unfinished.fetch_sub(finished) == finished) caller.wake(1);
  }

  void run_tasks(int thread) {
    for (int i = 0; i < size && unfinished > 0; ++i) run_share(shares[(thread + i) % size], thread);
  }

  void serve(int thread) {
    while (!is_stopping) {
      const std::int64_t seen = jobs_begun;
      run_tasks(thread);
      idle_workers.wait_until([&] { return jobs_begun != seen || is_stopping; });
    }
  }

  void start_workers(std::size_t wanted) {
    try {
      while (can_start_workers && workers.size() < wanted) {
        workers.emplace_back([this, thread = workers.size() + 1] { serve(thread); });
      }
    } catch (const std::exception&) {
      can_start_workers = false;  // The threads that there are take all the tasks.
    }
  }
};

ThreadPool::ThreadPool(int threads) : state_(std::make_unique<State>()) { state_->size = threads; }

ThreadPool::~ThreadPool() {
  state_->is_stopping = true;
  state_->idle_workers.wake(state_->size);
  for (std::thread& worker : state_->workers) worker.join();
}

int ThreadPool::size() {
  if (state_->size <= 0) state_->size = available_threads();
  return state_->size;
}

int ThreadPool::started() const { return static_cast<int>(state_->workers.size()) + 1; }

void ThreadPool::run_erased(std::int64_t count, const void* task, Call call) {
  if (count <= 0 || size() == 1) {
    for (std::int64_t index = 0; index < count; ++index) call(task, index, 0);
    return;
  }
  State& state = *state_;
  const std::int64_t helpers = std::min<std::int64_t>(count, state.size) - 1;
  if (state.shares.empty()) state.shares = std::vector<State::Share>(state.size);
  state.job = {task, call};
  state.unfinished = count;
  for (std::int64_t i = 0, first = 0; i <= helpers; ++i) {
    const std::int64_t end = count * (i + 1) / (helpers + 1);
    state.shares[i].end = end;
    state.shares[i].unclaimed = end - std::exchange(first, end);
  }
  ++state.jobs_begun;
  state.idle_workers.wake(helpers);
  state.start_workers(helpers);
  state.run_tasks(0);
  state.caller.wait_until([&state] { return state.unfinished == 0; });
  if (!state.has_failed) return;
  state.has_failed = false;
  std::rethrow_exception(std::exchange(state.failure, nullptr));
}

}  // namespace tsrun::cpu
