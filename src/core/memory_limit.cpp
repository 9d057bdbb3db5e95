#include "core/memory_limit.h"

#include <sys/resource.h>
#include <unistd.h>

#include "core/text.h"
#include "system/cgroup.h"

namespace tsrun {
namespace {

std::optional<std::size_t> chosen_bytes;

MemoryBudget ask_the_system() {
  MemoryBudget budget{static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)),
                      "this machine has"};
  if (const auto bytes = cgroup_memory_limit(); bytes && *bytes < budget.bytes)
    budget = {*bytes, "this container allows"};
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0 && limit.rlim_cur < budget.bytes)
      budget = {limit.rlim_cur, "ulimit allows"};
  }
  return budget;
}

const MemoryBudget& system_budget() {
  static const MemoryBudget budget = ask_the_system();
  return budget;
}

}  // namespace

std::string MemoryBudget::text() const {
  return cat("the limit is ", byte_size(bytes), ", which ", source);
}

MemoryLimit::MemoryLimit(std::optional<std::size_t> bytes) : outer_(chosen_bytes) {
  if (bytes) chosen_bytes = bytes;
}

MemoryLimit::~MemoryLimit() { chosen_bytes = outer_; }

MemoryBudget memory_budget() {
  return chosen_bytes ? MemoryBudget{*chosen_bytes, "--memory-limit sets", true} : system_budget();
}

bool is_within_budget(std::size_t bytes) {
  constexpr std::size_t always_there = std::size_t{16} << 20;
  if (chosen_bytes) return bytes <= *chosen_bytes;
  return bytes <= always_there || bytes <= system_budget().bytes;
}

}  // namespace tsrun
