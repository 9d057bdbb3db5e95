#pragma once

#include "io/text/repeats.h"
#include "runtime/plan_outline.h"

namespace tsrun {

struct StepRow {
  const StepOutline* step;
  std::string facts;  ///< What else the report says of it.
};

/// Steps share a line if they do the same work in layers that repeat. The names of a line are as in
/// describe_nodes().
std::vector<Repeat> find_repeated_steps(const std::vector<StepRow>& steps, Room room);

/// A node with several results is called "a, b, c". This gives each of those names.
std::vector<std::string> result_names(const std::string& node);

}  // namespace tsrun
