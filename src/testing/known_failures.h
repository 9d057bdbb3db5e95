#pragma once

#include <string>
#include <vector>

#include "core/source.h"

namespace tsrun {

/// Which case ran where.
struct CaseName {
  std::string path;
  std::string name;  ///< Empty for a file that could not be read.
  std::string device;

  /// "models/mlp.yaml: rows sum to one"
  std::string text() const { return name.empty() ? path : path + ": " + name; }
};

/// Cases that are expected to fail. Each line of its file is `PATH[: CASE] [[DEVICE]] [# reason]`.
/// PATH is the end of a path, and * stands for any text.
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

 private:
  std::vector<Entry> entries_;
};

}  // namespace tsrun
