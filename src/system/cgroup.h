#pragma once

#include <optional>
#include <string>

// The tightest limits on this process's cgroups (v1 and v2) and their ancestors. `root` goes before
// every path that is read: empty, except in tests.

namespace tsrun {

/// Rounded up to whole processors.
std::optional<int> cgroup_cpu_limit(const std::string& root = {});

std::optional<std::size_t> cgroup_memory_limit(const std::string& root = {});

}  // namespace tsrun
