#include "system/cgroup.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <cstdio>
#include <limits>
#include <string_view>
#include <vector>

namespace tsrun {
namespace {

constexpr std::int64_t unlimited = std::numeric_limits<std::int64_t>::max();

enum class Version { One, Two };

/// A place where part of a cgroup hierarchy shows in the file system.
struct Mount {
  Version version;
  std::string top_group;
  std::string folder;
};

/// Empty if the file cannot be read.
std::string contents_of(const std::string& path) {
  std::string text;
  std::FILE* file = std::fopen(path.c_str(), "re");
  if (file == nullptr) return text;
  std::array<char, 4096> buffer{};
  while (const std::size_t count = std::fread(buffer.data(), 1, buffer.size(), file)) {
    text.append(buffer.data(), count);
  }
  std::fclose(file);
  return text;
}

/// Removes the text up to the first `separator`, and that too, and returns the text.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

std::vector<std::string_view> parts_of(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) parts.push_back(take_until(text, separator));
  return parts;
}

bool lists(std::string_view controllers, std::string_view controller) {
  const auto names = parts_of(controllers, ',');
  return std::find(names.begin(), names.end(), controller) != names.end();
}

/// The number that `text` starts with, or 0.
std::int64_t leading_number(std::string_view text, int base = 10) {
  std::int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number, base);
  return number;
}

/// Paths in mountinfo have "\040" for a space, and so on.
std::string unescaped(std::string_view path) {
  std::string plain(take_until(path, '\\'));
  while (path.size() >= 3) {
    plain += static_cast<char>(leading_number(path.substr(0, 3), 8));
    path.remove_prefix(3);
    plain += take_until(path, '\\');
  }
  return plain;
}

/// Reads "ID PARENT DEVICE TOP FOLDER OPTIONS [TAG...] - TYPE SOURCE CONTROLLERS".
std::optional<Mount> mount_of(std::string_view line, std::string_view controller) {
  const auto fields = parts_of(line, ' ');
  if (fields.size() < 10) return std::nullopt;
  const std::string_view type = fields[fields.size() - 3];
  const bool is_first_version = type == "cgroup" && lists(fields.back(), controller);
  if (!is_first_version && type != "cgroup2") return std::nullopt;
  return Mount{is_first_version ? Version::One : Version::Two, unescaped(fields[3]),
               unescaped(fields[4])};
}

/// Finds the process's group among lines of "ID:CONTROLLERS:GROUP".
std::string_view own_group(std::string_view memberships, Version version,
                           std::string_view controller) {
  for (std::string_view line : parts_of(memberships, '\n')) {
    take_until(line, ':');
    const std::string_view controllers = take_until(line, ':');
    if (version == Version::One ? lists(controllers, controller) : controllers.empty()) return line;
  }
  return {};
}

/// A group without a quota has "max" or "-1" in its place, or lacks the files.
std::int64_t processors_for(std::string_view quota_text, std::string_view period_text) {
  const std::int64_t quota = leading_number(quota_text);
  const std::int64_t period = leading_number(period_text);
  if (quota <= 0 || period <= 0) return unlimited;
  return std::min<std::int64_t>((quota - 1) / period + 1, std::numeric_limits<int>::max());
}

std::int64_t processors_of_group(const std::string& folder, Version version) {
  if (version == Version::One) {
    return processors_for(contents_of(folder + "/cpu.cfs_quota_us"),
                          contents_of(folder + "/cpu.cfs_period_us"));
  }
  const std::string text = contents_of(folder + "/cpu.max");
  std::string_view period = text;
  const std::string_view quota = take_until(period, ' ');
  return processors_for(quota, period);
}

std::int64_t memory_of_group(const std::string& folder, Version version) {
  const std::int64_t bytes = leading_number(
      contents_of(folder + (version == Version::One ? "/memory.limit_in_bytes" : "/memory.max")));
  return bytes > 0 ? bytes : unlimited;
}

using GroupLimit = std::int64_t (*)(const std::string& folder, Version version);

/// The tightest limit from the top of `mount` down to `group`.
std::int64_t limit_under(const std::string& root, const Mount& mount, std::string_view group,
                         GroupLimit limit_of_group) {
  const auto top = parts_of(mount.top_group, '/');
  const auto steps = parts_of(group, '/');
  std::string folder = root + mount.folder;
  std::int64_t limit = limit_of_group(folder, mount.version);
  auto [unmatched, step] = std::mismatch(top.begin(), top.end(), steps.begin(), steps.end());
  if (unmatched != top.end()) return limit;
  for (; step != steps.end() && *step != ".."; ++step) {
    folder.append("/").append(*step);
    limit = std::min(limit, limit_of_group(folder, mount.version));
  }
  return limit;
}

std::optional<std::int64_t> tightest_limit(const std::string& root, std::string_view controller,
                                           GroupLimit limit_of_group) {
  const std::string memberships = contents_of(root + "/proc/self/cgroup");
  const std::string mounts = contents_of(root + "/proc/self/mountinfo");
  std::int64_t limit = unlimited;
  for (const std::string_view line : parts_of(mounts, '\n')) {
    if (const auto mount = mount_of(line, controller)) {
      const std::string_view group = own_group(memberships, mount->version, controller);
      limit = std::min(limit, limit_under(root, *mount, group, limit_of_group));
    }
  }
  return limit == unlimited ? std::nullopt : std::optional(limit);
}

}  // namespace

std::optional<int> cgroup_cpu_limit(const std::string& root) {
  return tightest_limit(root, "cpu", processors_of_group);
}

std::optional<std::size_t> cgroup_memory_limit(const std::string& root) {
  return tightest_limit(root, "memory", memory_of_group);
}

}  // namespace tsrun
