#include "testing/known_failures.h"

#include "core/pattern.h"
#include "core/text.h"
#include "formats/csv/splitter.h"

namespace tsrun {
namespace {

using csv::trimmed;

/// Whether the pattern matches `text`, or what follows one of its slashes.
bool matches_end(std::string_view pattern, const std::string& text) {
  return matches_pattern(pattern, text) || matches_pattern(cat("*/", pattern), text);
}

bool is_device(std::string_view word) {
  return word.starts_with("cpu") || word.starts_with("gpu") || word.starts_with("opencl") ||
         word == "auto";
}

KnownFailures::Entry read_entry(std::string_view line) {
  KnownFailures::Entry entry;
  if (const std::size_t hash = std::min(line.find(" #"), line.find("\t#"));
      hash != std::string_view::npos) {
    entry.reason = trimmed(line.substr(hash + 2));
    line = trimmed(line.substr(0, hash));
  }
  if (const std::size_t open = line.rfind(" [");
      open != std::string_view::npos && line.ends_with(']')) {
    if (const std::string_view word = line.substr(open + 2, line.size() - open - 3);
        is_device(word)) {
      entry.device = word;
      line = trimmed(line.substr(0, open));
    }
  }
  entry.pattern = line.starts_with("./") ? line.substr(2) : line;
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
    if ((entry.device.empty() || entry.device == name.device) &&
        (matches_end(entry.pattern, name.path) || matches_end(entry.pattern, name.text())))
      return &entry;
  }
  return nullptr;
}

}  // namespace tsrun
