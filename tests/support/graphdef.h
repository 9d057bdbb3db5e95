#pragma once

#include "tests/support/command.h"
#include "tests/support/evaluate.h"
#include "tests/support/files.h"

// Pieces of GraphDef text.

namespace tsrun::pbtxt {

inline std::string attr(std::string_view key, std::string_view value) {
  return cat(" attr { key: '", key, "' value { ", value, " } }");
}

inline std::string node(std::string_view name, std::string_view op,
                        const std::vector<std::string>& inputs = {}, std::string_view more = "") {
  std::string text = cat("node { name: '", name, "' op: '", op, "'");
  for (const std::string& input : inputs) text += cat(" input: '", input, "'");
  return cat(text, more, " }\n");
}

inline std::string placeholder(std::string_view name, std::string_view type = "DT_FLOAT") {
  return node(name, "Placeholder", {}, attr("dtype", cat("type: ", type)));
}

inline std::string constant(std::string_view name, std::string_view tensor,
                            const std::vector<std::string>& after = {}) {
  return node(name, "Const", after, attr("value", cat("tensor { ", tensor, " }")));
}

inline std::string integer(std::string_view name, int value,
                           const std::vector<std::string>& after = {}) {
  return constant(name, cat("dtype: DT_INT32 int_val: ", value), after);
}

inline std::string enter(std::string_view name, const std::string& input, std::string_view frame) {
  return node(name, "Enter", {input}, attr("frame_name", cat("s: '", frame, "'")));
}

/// The Merge, Switch, NextIteration and Exit of one value of a loop.
inline std::string carried(const std::string& name, const std::string& first,
                           const std::string& next, const std::string& frame) {
  return enter(name + "/enter", first, frame) +
         node(name + "/merge", "Merge", {name + "/enter", name + "/next"}) +
         node(name + "/switch", "Switch", {name + "/merge", frame + "/cond"}) +
         node(name, "Identity", {name + "/switch:1"}) +
         node(name + "/next", "NextIteration", {next}) +
         node(name + "/exit", "Exit", {name + "/switch"});
}

inline std::string function(std::string_view name, const std::vector<std::string>& parameters,
                            const std::vector<std::string>& nodes,
                            const std::vector<std::string>& results, std::string_view more = "") {
  std::string signature = cat("name: '", name, "'");
  std::string body;
  for (const std::string& parameter : parameters)
    signature += cat(" input_arg { name: '", parameter, "' }");
  for (const std::string& each : nodes) body += cat("node_def", each.substr(4));
  for (std::size_t i = 0; i < results.size(); ++i) {
    signature += cat(" output_arg { name: 'out", i, "' }");
    body += cat("ret { key: 'out", i, "' value: '", results[i], "' }\n");
  }
  return cat("library { function { signature { ", signature, " }\n", body, more, " } }\n");
}

inline std::string callee(std::string_view key, std::string_view name) {
  return attr(key, cat("func { name: '", name, "' }"));
}

/// Runs test cases, written in YAML, on both back ends.
inline void check_cases(std::string_view graph, std::string_view cases) {
  const TempDir dir;
  dir.write("graph", graph);
  const std::string file = dir.write("graph.test.yaml", cat("model: graph\ncases:\n", cases));
  // With the driver's threads running, the cases stay in this process and share its context.
  shared_context().devices.size();
  for (const std::string& device : back_ends) {
    const Outcome outcome = tsrun_with({"test", file, "-d", device});
    CHECK_MESSAGE(outcome.code == 0, cat(outcome.out, outcome.err));
  }
}

}  // namespace tsrun::pbtxt
