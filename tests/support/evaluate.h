#pragma once

#include <string>
#include <vector>

#include "formats/model.h"
#include "runtime/session.h"

namespace tsrun {

/// Both back ends. The tests fail, rather than skip, on a machine without an OpenCL driver.
inline const std::vector<std::string> back_ends = {"cpu", "opencl"};

/// One for all tests, so that OpenCL wakes once. It profiles.
Context& shared_context();

/// From JSON or YAML text, named model.yaml. Throws its problems.
Graph graph_from(const std::string& text);

/// From a JSON or YAML map of tensors.
std::vector<Feed> feeds_from(const std::string& text);

/// A model with a session of its own.
class Loaded {
 public:
  explicit Loaded(const std::string& text, const std::string& device = "cpu", bool optimize = true);
  Loaded(const std::string& text, Context& context, SessionOptions options);

  const Graph& graph() const { return graph_; }
  Session& session() { return session_; }

  /// The summary() of one node.
  std::string fetch(const std::string& name, const std::string& feeds = "{}");
  /// The model's outputs.
  std::vector<NamedTensor> run(const std::vector<Feed>& feeds = {});
  /// The plan for the model's outputs, after one run on random feeds.
  const Plan& plan();

 private:
  Graph graph_;
  Session session_;
};

/// An expression, and what it gives: a dtype and the data as JSON.
struct Example {
  std::string expression;
  std::string dtype;
  std::string data;
};

/// Evaluates all as one model, since an OpenCL program is slow to compile. `definitions` are YAML
/// sections that the expressions may use.
void check_examples(const std::vector<Example>& examples, const std::string& device,
                    const std::string& definitions = "");

}  // namespace tsrun
