#pragma once

#include <vector>

#include "io/text/json_writer.h"
#include "ops/registry.h"

// The examples in the ops' declarations, as models.

namespace tsrun {

/// The ops whose examples need no model and do not fail, so that one model can hold them all.
inline std::vector<const Op*> ops_with_plain_examples() {
  std::vector<const Op*> ops;
  for (const Op& op : registry().all()) {
    if (op.example.model.empty() && !op.example.result.starts_with("error: ")) ops.push_back(&op);
  }
  return ops;
}

/// Each example is an output with the name of its op. Only the first may bring a model, in which
/// `nodes` must be the last section.
inline std::string model_of_examples(const std::vector<const Op*>& ops) {
  std::string model(ops.at(0)->example.model);
  if (model.find("nodes:") == std::string::npos) model += "\nnodes:";
  std::vector<std::string> names;
  for (const Op* op : ops) {
    model += cat("\n  ", op->name, ": ", json_string(op->example.expression));
    names.emplace_back(op->name);
  }
  return cat(model, "\noutputs: [", join(names), "]\n");
}

}  // namespace tsrun
