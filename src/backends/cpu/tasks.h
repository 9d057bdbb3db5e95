#pragma once

#include <algorithm>
#include <atomic>

#include "backends/cpu/bound_kernel.h"
#include "kernels/cpu/thread_pool.h"

namespace tsrun::cpu {

/// Calls work(begin, end) on ranges that cover 0 .. items, in parallel if that pays.
/// `cost` is that of all items, in additions.
template <class Work>
void share_out(ThreadPool& pool, std::int64_t items, double cost, const Work& work) {
  constexpr double cost_per_task = 200'000;  // About ten microseconds: more than waking a thread.
  constexpr double most_tasks = 512;
  // Threads that are there already are worth a smaller share.
  const double one_each = std::min<double>(4 * cost / cost_per_task, pool.started());
  const auto wanted = static_cast<std::int64_t>(
      std::clamp(std::max(cost / cost_per_task, one_each), 1.0, most_tasks));
  const std::int64_t per_task = divide_up(items, wanted);
  pool.run(divide_up(items, per_task), [&](std::int64_t task, int /*thread*/) {
    work(task * per_task, std::min(items, (task + 1) * per_task));
  });
}

/// Keeps a fault that a task meets, since tasks cannot throw.
class FaultTrap {
 public:
  /// Of several faults the one at the lowest `position` is kept, whichever thread comes first.
  void record(const KernelFault& fault, std::int64_t position = 0) {
    while (busy_.test_and_set(std::memory_order_acquire)) {
    }
    if (fault_.fault == Fault::None || position < position_) {
      fault_ = fault;
      position_ = position;
    }
    busy_.clear(std::memory_order_release);
  }

  void rethrow() const {
    if (fault_.fault != Fault::None) throw KernelFault(fault_);
  }

 private:
  std::atomic_flag busy_;
  KernelFault fault_;
  std::int64_t position_ = 0;
};

}  // namespace tsrun::cpu
