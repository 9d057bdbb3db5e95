#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/source.h"
#include "tools/test/result.h"

namespace tsrun {

/// Cases that are expected to fail. Each line of its file is `PATH[: CASE] [[DEVICE]] [# reason]`.
/// PATH is the end of a path, and * stands for any text, and \# for a # that starts no reason.
class KnownFailures {
 public:
  struct Entry {
    std::string pattern;
    std::string device;
    std::string reason;
    Span span;
  };

  KnownFailures() = default;
  explicit KnownFailures(const SourcePtr& source);

  /// Null if the case is not listed.
  const Entry* find(const CaseName& name) const;

  /// The entries that match none of `results`, apart from those for devices that did not run.
  std::vector<const Entry*> unmatched(std::span<const CaseResult> results) const;

 private:
  std::vector<Entry> entries_;
};

}  // namespace tsrun
