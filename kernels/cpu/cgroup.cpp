#include "kernels/cpu/cgroup.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <cstdio>
#include <limits>
#include <string_view>
#include <vector>

namespace tsrun::cpu {
namespace {

constexpr int unlimited = std::numeric_limits<int>::max();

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

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) parts.push_back(take_until(text, separator));
  return parts;
}

bool lists_cpu(std::string_view controllers) {
  const auto names = split(controllers, ',');
  return std::find(names.begin(), names.end(), "cpu") != names.end();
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
std::optional<Mount> cpu_mount(std::string_view line) {
  const auto fields = split(line, ' ');
  if (fields.size() < 10) return std::nullopt;
  const std::string_view type = fields[fields.size() - 3];
  const bool is_first_version = type == "cgroup" && lists_cpu(fields.back());
  if (!is_first_version && type != "cgroup2") return std::nullopt;
  return Mount{is_first_version ? Version::One : Version::Two, unescaped(fields[3]),
               unescaped(fields[4])};
}

/// Finds the process's group among lines of "ID:CONTROLLERS:GROUP".
std::string_view own_group(std::string_view memberships, Version version) {
  for (std::string_view line : split(memberships, '\n')) {
    take_until(line, ':');
    const std::string_view controllers = take_until(line, ':');
    if (version == Version::One ? lists_cpu(controllers) : controllers.empty()) return line;
  }
  return {};
}

/// A group without a quota has "max" or "-1" in its place, or lacks the files.
int processors_for(std::string_view quota_text, std::string_view period_text) {
  const std::int64_t quota = leading_number(quota_text);
  const std::int64_t period = leading_number(period_text);
  if (quota <= 0 || period <= 0) return unlimited;
  return static_cast<int>(std::min<std::int64_t>((quota - 1) / period + 1, unlimited));
}

int limit_of_group(const std::string& folder, Version version) {
  if (version == Version::One) {
    return processors_for(contents_of(folder + "/cpu.cfs_quota_us"),
                          contents_of(folder + "/cpu.cfs_period_us"));
  }
  const std::string text = contents_of(folder + "/cpu.max");
  std::string_view period = text;
  const std::string_view quota = take_until(period, ' ');
  return processors_for(quota, period);
}

/// The tightest limit from the top of `mount` down to `group`.
int limit_under(const std::string& root, const Mount& mount, std::string_view group) {
  const auto top = split(mount.top_group, '/');
  const auto steps = split(group, '/');
  std::string folder = root + mount.folder;
  int limit = limit_of_group(folder, mount.version);
  auto [unmatched, step] = std::mismatch(top.begin(), top.end(), steps.begin(), steps.end());
  if (unmatched != top.end()) return limit;
  for (; step != steps.end() && *step != ".."; ++step) {
    folder.append("/").append(*step);
    limit = std::min(limit, limit_of_group(folder, mount.version));
  }
  return limit;
}

}  // namespace

std::optional<int> cgroup_cpu_limit(const std::string& root) {
  const std::string memberships = contents_of(root + "/proc/self/cgroup");
  const std::string mounts = contents_of(root + "/proc/self/mountinfo");
  int limit = unlimited;
  for (const std::string_view line : split(mounts, '\n')) {
    if (const auto mount = cpu_mount(line)) {
      limit = std::min(limit, limit_under(root, *mount, own_group(memberships, mount->version)));
    }
  }
  return limit == unlimited ? std::nullopt : std::optional(limit);
}

}  // namespace tsrun::cpu
