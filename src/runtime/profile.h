#pragma once

#include "runtime/plan.h"

namespace tsrun {

/// Where a plan's time went. Times are per call, by each device's own clock.
struct Profile {
  struct KernelTime {
    std::string name;
    std::vector<std::string> nodes;
    std::string op;
    TensorType type;
    std::string device;
    double milliseconds;
    std::int64_t calls;
  };
  struct TransferTime {
    std::string node;
    std::string from;
    std::string to;
    TensorType type;
    double milliseconds;
  };

  std::vector<KernelTime> kernels;  ///< Slowest first.
  std::vector<TransferTime> transfers;
};

Profile profile_of(const Plan& plan);

std::string to_text(const Profile& profile);
std::string to_json(const Profile& profile);

}  // namespace tsrun
