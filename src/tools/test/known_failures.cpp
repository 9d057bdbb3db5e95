#include "tools/test/known_failures.h"

#include <algorithm>
#include <set>

#include "core/device_spec.h"
#include "core/error.h"
#include "core/pattern.h"
#include "core/text.h"
#include "io/csv/splitter.h"

namespace tsrun {
namespace {

using csv::trimmed;

/// Whether the pattern matches `text`, or what follows one of its slashes.
bool matches_end(std::string_view pattern, const std::string& text) {
  return matches_pattern(pattern, text) || matches_pattern(cat("*/", pattern), text);
}

std::optional<DeviceSpec> device_named(std::string_view word) {
  try {
    return parse_device_spec(word);
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// In any spelling. `auto` counts as the CPU, which it takes for all but heavy work.
bool is_for_device(const KnownFailures::Entry& entry, const std::string& device) {
  if (entry.device.empty()) return true;
  const std::optional<DeviceSpec> listed = device_named(entry.device);
  const std::optional<DeviceSpec> used = device_named(device);
  if (!listed || !used) return false;
  if (listed->kind == DeviceSpec::Kind::Cpu && used->kind == DeviceSpec::Kind::Auto) return true;
  const bool is_any_of_its_kind = entry.device.find(':') == std::string::npos;
  return listed->kind == used->kind && (is_any_of_its_kind || (listed->index == used->index &&
                                                               listed->platform == used->platform));
}

bool matches(const KnownFailures::Entry& entry, const CaseName& name) {
  return (matches_end(entry.pattern, name.path) || matches_end(entry.pattern, name.text())) &&
         is_for_device(entry, name.device);
}

/// A # starts the reason only if it stands alone, so that a case may be called "issue #12".
std::size_t start_of_reason(std::string_view line) {
  const auto is_gap = [&](std::size_t at) {
    return at >= line.size() || line[at] == ' ' || line[at] == '\t';
  };
  std::size_t hash = line.find('#');
  while (hash != std::string_view::npos && (!is_gap(hash - 1) || !is_gap(hash + 1)))
    hash = line.find('#', hash + 1);
  return hash;
}

KnownFailures::Entry read_entry(std::string_view line) {
  KnownFailures::Entry entry;
  if (const std::size_t hash = start_of_reason(line); hash != std::string_view::npos) {
    entry.reason = trimmed(line.substr(hash + 1));
    line = trimmed(line.substr(0, hash));
  }
  if (const std::size_t open = line.rfind(" [");
      open != std::string_view::npos && line.ends_with(']')) {
    if (const std::string_view word = line.substr(open + 2, line.size() - open - 3);
        device_named(word)) {
      entry.device = word;
      line = trimmed(line.substr(0, open));
    }
  }
  entry.pattern = line.starts_with("./") ? line.substr(2) : line;
  for (std::size_t at = 0; (at = entry.pattern.find("\\#", at)) != std::string::npos;)
    entry.pattern.erase(at, 1);
  return entry;
}

}  // namespace

KnownFailures::KnownFailures(const SourcePtr& source) {
  const std::string_view text = source->text;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find_first_of("\r\n", start), text.size());
    const std::string_view line = trimmed(text.substr(start, end - start));
    start = end + 1;
    if (line.empty() || line.starts_with('#')) continue;
    const auto begin = static_cast<std::uint32_t>(line.data() - text.data());
    entries_.push_back(read_entry(line));
    entries_.back().span = {source, begin, begin + static_cast<std::uint32_t>(line.size())};
  }
}

const KnownFailures::Entry* KnownFailures::find(const CaseName& name) const {
  for (const Entry& entry : entries_) {
    if (matches(entry, name)) return &entry;
  }
  return nullptr;
}

std::vector<const KnownFailures::Entry*> KnownFailures::unmatched(
    std::span<const CaseResult> results) const {
  std::set<std::string> devices;
  for (const CaseResult& result : results) devices.insert(result.id.device);
  std::vector<const Entry*> found;
  for (const Entry& entry : entries_) {
    const auto ran_on = [&](const std::string& device) { return is_for_device(entry, device); };
    const auto lists = [&](const CaseResult& result) { return matches(entry, result.id); };
    if (std::ranges::any_of(devices, ran_on) && std::ranges::none_of(results, lists))
      found.push_back(&entry);
  }
  return found;
}

}  // namespace tsrun
