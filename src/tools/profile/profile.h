#pragma once

#include "runtime/context.h"
#include "runtime/profiler.h"
#include "tools/profile/curves.h"

namespace tsrun {

/// By their time over all calls.
enum class KernelOrder : std::uint8_t { Slowest, Fastest, Execution };

/// Where a command's time went, and how far that is from what the devices can do.
struct Profile {
  /// Sums over calls.
  struct Cost {
    double milliseconds = 0;
    std::int64_t calls = 0;
    Work work;
    double least_milliseconds = 0;   ///< See Speed.
    double shared_milliseconds = 0;  ///< What counts towards a share.

    void operator+=(const Cost& more);
    double each() const { return milliseconds / static_cast<double>(calls); }
    double gflops() const { return per_millisecond(work.flops) / 1e6; }
    double gbps() const { return per_millisecond(work.bytes) / 1e6; }
    double of_limit() const { return per_millisecond(least_milliseconds); }
    double per_millisecond(double amount) const {
      return milliseconds > 0 ? amount / milliseconds : 0;
    }
  };
  struct Step {
    std::string name;  ///< Kernels are numbered from k0, plan by plan.
    int entry;         ///< The profiler's number, by which sources and events refer to it.
    int plan;
    StepOutline outline;
    Cost cost;
    bool is_bound_by_memory = false;
    /// It made a constant, once, for kernels that repeat. It has no share of their time.
    bool is_preparation = false;
  };
  struct OpType {
    std::string name;
    std::int64_t kernels = 0;
    Cost cost;
  };
  struct DeviceUse {
    DeviceInfo info;
    std::size_t peak_bytes;
    Speed speed;
  };

  std::string title;
  std::array<double, stage_names.size()> stage_milliseconds{};
  std::vector<DeviceUse> devices;
  KernelOrder order = KernelOrder::Slowest;  ///< Of the kernels and the transfers.
  std::vector<Step> kernels;
  std::vector<Step> transfers;
  std::vector<OpType> op_types;  ///< Slowest first.
  Cost all_kernels;              ///< Without the preparations.
  Cost all_preparations;
  Cost all_transfers;
  Curves curves;

  // The timeline, from 0. Events on one device do not overlap.
  std::vector<Profiler::Event> calls;
  std::vector<Profiler::Event> stays;
  bool is_cut_short = false;

  double total_milliseconds() const;
  /// Of the time of all kernels.
  double share_of(const Cost& cost) const {
    return all_kernels.per_millisecond(cost.shared_milliseconds);
  }
};

/// Stops the clock. A device's speed is measured the first time, and then kept in the cache.
Profile profile_of(Profiler& profiler, Context& context, KernelOrder order = KernelOrder::Slowest);

}  // namespace tsrun
