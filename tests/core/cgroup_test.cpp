#include "system/cgroup.h"

#include <doctest/doctest.h>

#include <map>

#include "tests/support/files.h"

namespace tsrun {
namespace {

using Files = std::map<std::string, std::string>;

/// The limit in a file system that has only `files`, or 0 for none.
template <class Limit>
Limit limit_with(const Files& files, std::optional<Limit> (*find)(const std::string&)) {
  const TempDir root;
  for (const auto& [path, text] : files) root.write(path, text + '\n');
  return find(root.path()).value_or(0);
}

int limit_with(const Files& files) { return limit_with(files, cgroup_cpu_limit); }

TEST_CASE("a memory limit is the tightest on the way to the root, in either version") {
  Files files = {{"/proc/self/cgroup", "4:memory:/job\n0::/pod/app"},
                 {"/proc/self/mountinfo",
                  "30 22 0:26 / /two rw - cgroup2 cgroup2 rw\n"
                  "31 22 0:27 / /one rw - cgroup cgroup rw,memory"},
                 {"/two/pod/app/memory.max", "max"}};
  CHECK(limit_with(files, cgroup_memory_limit) == 0);
  files["/two/pod/memory.max"] = "8589934592";
  CHECK(limit_with(files, cgroup_memory_limit) == 8589934592);
  files["/one/job/memory.limit_in_bytes"] = "1048576";
  CHECK(limit_with(files, cgroup_memory_limit) == 1048576);
}

TEST_CASE("a cgroup v2 quota is the tightest on the way to the root, rounded up") {
  Files files = {{"/proc/self/cgroup", "0::/pod/app"},
                 {"/proc/self/mountinfo",
                  "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
                  "30 22 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate"},
                 {"/sys/fs/cgroup/other/cpu.max", "100000 100000"},
                 {"/sys/fs/cgroup/pod/app/cpu.max", "max 100000"}};
  CHECK(limit_with(files) == 0);
  files["/sys/fs/cgroup/pod/app/cpu.max"] = "400000 100000";
  CHECK(limit_with(files) == 4);
  files["/sys/fs/cgroup/pod/cpu.max"] = "125000 50000";
  CHECK(limit_with(files) == 3);
  files["/sys/fs/cgroup/cpu.max"] = "1000 100000";
  CHECK(limit_with(files) == 1);
}

TEST_CASE("a cgroup v1 quota is read from the cpu controller") {
  Files files = {{"/proc/self/cgroup", "5:cpuset:/wrong\n4:cpu,cpuacct:/job\n0::/"},
                 {"/proc/self/mountinfo",
                  "31 30 0:27 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
                  "32 30 0:28 / /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
                  "33 30 0:29 / /cg/unified rw - cgroup2 cgroup2 rw"},
                 {"/cg/cpu,cpuacct/job/cpu.cfs_quota_us", "-1"},
                 {"/cg/cpu,cpuacct/job/cpu.cfs_period_us", "100000"}};
  CHECK(limit_with(files) == 0);
  files["/cg/cpu,cpuacct/job/cpu.cfs_quota_us"] = "200000";
  CHECK(limit_with(files) == 2);
}

TEST_CASE("a container may see only its own part of the cgroup hierarchy") {
  Files files = {
      {"/proc/self/cgroup", "0::/docker/abc/inner"},
      {"/proc/self/mountinfo", R"(30 22 0:26 /docker/abc /my\040cg rw - cgroup2 none rw)"},
      {"/my cg/cpu.max", "600000 100000"},
      {"/my cg/inner/cpu.max", "500000 100000"}};
  CHECK(limit_with(files) == 5);
  files["/proc/self/cgroup"] = "0::/docker/abcdef/inner";
  CHECK(limit_with(files) == 6);
}

TEST_CASE("missing or garbled cgroup files set no limit") {
  CHECK(limit_with({}) == 0);
  for (const char* text : {"", "100000", "100000 0", "x y", "99999999999999999999 1"}) {
    CHECK(limit_with({{"/proc/self/cgroup", "nonsense"},
                      {"/proc/self/mountinfo", "- cgroup2\n30 22 0:26 / /cg rw - cgroup2 none rw"},
                      {"/cg/cpu.max", text}}) == 0);
  }
}

}  // namespace
}  // namespace tsrun
