#pragma once

#include "tools/test/cases.h"
#include "tools/test/result.h"

// A case with `rows`: its metrics over all those, and its assertions about the metrics.

namespace tsrun {

/// What --update would write for a gate.
struct GateBounds {
  std::vector<std::string> added;               ///< If it has no assertion yet.
  std::map<std::size_t, std::string> replaced;  ///< By the number of the assertion.

  bool empty() const { return added.empty() && replaced.empty(); }
};

struct GateOutcome {
  Measures measures;
  std::vector<Error> failures;
  GateBounds bounds;
};

GateOutcome run_gate(const TestCase& test, const Graph& model, Context& context,
                     SessionOptions options);

}  // namespace tsrun
