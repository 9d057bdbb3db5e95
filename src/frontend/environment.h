#pragma once

#include "frontend/graph.h"
#include "frontend/inspection.h"
#include "ops/op_context.h"

namespace tsrun {

/// What a graph is lowered for.
struct Environment {
  enum class Purpose : std::uint8_t {
    Check,       ///< Variables have the types of their initial values, and unknown elements.
    Initialise,  ///< Variables are their initial values, and the step is 0.
    Run,         ///< Variables are what the functions below say.
  };

  /// A variable that outlives the run.
  struct Held {
    std::size_t key;
    std::optional<TensorType> type;  ///< Empty while it is unset.
  };

  Purpose purpose = Purpose::Check;
  std::int64_t seed = 0;
  Services services;
  /// One of the graph's, by number.
  std::function<Held(int variable)> declared_variable;
  /// See OpContext::own_variable().
  std::function<Held(const std::string& name, const TensorType& type, double fill)> own_variable;
  Inspection inspection;
};

}  // namespace tsrun
