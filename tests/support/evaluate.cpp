#include "tests/support/evaluate.h"

#include <doctest/doctest.h>

#include "io/tensors/tensor_doc.h"
#include "tests/support/tensors.h"
#include "tools/test/compare.h"

namespace tsrun {

Context& shared_context() {
  // Never destroyed, because OpenCL drivers shut themselves down before static objects are.
  static auto* const context = new Context({.profile = true});
  return *context;
}

Graph graph_from(const std::string& text) {
  return require_valid(read_model(make_source("model.yaml", text))).graph;
}

std::vector<Feed> feeds_from(const std::string& text) {
  std::vector<Feed> feeds;
  const Doc doc = parse_document(make_source("feeds.yaml", text));
  for (const Doc::Entry& entry : doc.as_map("feeds"))
    feeds.push_back({entry.name(), read_literal(entry.value)});
  return feeds;
}

Loaded::Loaded(const std::string& text, const std::string& device, bool optimize)
    : Loaded(text, shared_context(), {.placement = {device}, .optimize = optimize}) {}

Loaded::Loaded(const std::string& text, Context& context, SessionOptions options)
    : graph_(graph_from(text)), session_(graph_, context, std::move(options)) {}

std::string Loaded::fetch(const std::string& name, const std::string& feeds) {
  return summary(session_.run(feeds_from(feeds), {{name}}).at(0).tensor);
}

std::vector<NamedTensor> Loaded::run(const std::vector<Feed>& feeds) {
  return session_.run(feeds, default_fetches(graph_));
}

const Plan& Loaded::plan() {
  Plan& plan = *session_.prepare(random_feeds(graph_, {}, {}, 1), default_fetches(graph_)).plan;
  REQUIRE(plan.compute());
  plan.fetch();
  return plan;
}

void check_examples(const std::vector<Example>& examples, const std::string& device,
                    const std::string& definitions) {
  std::string model = definitions + "\nnodes:\n";
  for (std::size_t i = 0; i < examples.size(); ++i)
    model += cat("  e", i, ": ", json_string(examples[i].expression), "\n");
  std::vector<Fetch> fetches;
  for (std::size_t i = 0; i < examples.size(); ++i) fetches.push_back({cat("e", i)});
  const std::vector<NamedTensor> results = Loaded(model, device).session().run({}, fetches);
  REQUIRE(results.size() == examples.size());
  for (std::size_t i = 0; i < examples.size(); ++i) {
    const Tensor& got = results[i].tensor;
    const Literal want = read_literal(parse_document(make_source("want.json", examples[i].data)));
    const Tolerance tolerance =
        got.dtype() == DType::Float64 ? Tolerance{1e-12, 0} : Tolerance{2e-6, 1e-30};
    INFO(device, ": ", examples[i].expression);
    CHECK(cat(got.dtype()) == examples[i].dtype);
    CHECK(compare(got, want, tolerance).value_or("") == "");
  }
}

}  // namespace tsrun
