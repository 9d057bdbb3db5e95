#pragma once

#include <optional>
#include <string>

namespace tsrun::cpu {

/// The tightest CPU quota on this process's cgroups (v1 and v2) and their ancestors, rounded up to
/// whole processors. `root` goes before every path that is read: empty, except in tests.
std::optional<int> cgroup_cpu_limit(const std::string& root = {});

}  // namespace tsrun::cpu
