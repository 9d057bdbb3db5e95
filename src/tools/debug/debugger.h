#pragma once

#include <set>

#include "frontend/graph.h"
#include "frontend/inspection.h"
#include "tools/debug/prompt.h"

namespace tsrun {

struct DebugOptions {
  bool checks_numerics = false;
  std::vector<std::string> watched;  ///< These two are patterns.
  std::vector<std::string> breaks;
  std::string dump;  ///< For the watched nodes, or else for all.
};

/// Unwinds a run that ends at a break. It is no failure, and so no std::exception.
struct StoppedAtBreak {};

/// Prints, keeps and stops at the values of a run.
class Debugger {
 public:
  Debugger(DebugOptions options, Dialogue dialogue);

  /// Throws for a pattern that no node could match. The debugger must outlive the result.
  Inspection inspection_of(const Graph& graph);

  /// With the last value of each node. For a run that fails, too.
  void write_dump() const;
  void warn_of_unmatched_patterns() const;

 private:
  bool is_dumped(const std::string& name) const;
  bool note_matches(const std::vector<std::string>& patterns, const std::string& name);
  void see(const std::string& name, const Span& span, const Tensor& value);
  void stop_at(const std::string& name, const Span& span, const Tensor& value);

  DebugOptions options_;
  Dialogue dialogue_;
  std::vector<NamedTensor> values_;  ///< In the order in which they first came.
  std::unordered_map<std::string, std::size_t> places_;
  std::set<std::string> matched_;
  bool is_stepping_ = false;
  bool has_greeted_ = false;
};

}  // namespace tsrun
