#include "tools/test/runner.h"

#include <map>
#include <utility>

#include "core/current_error.h"
#include "frontend/analysis.h"
#include "runtime/plan_cost.h"
#include "tools/test/assertion.h"
#include "tools/test/compare.h"
#include "tools/test/discovery.h"
#include "tools/test/onnx_suite.h"

namespace tsrun {
namespace {

class ResultsByName {
 public:
  explicit ResultsByName(const std::vector<NamedTensor>& results) {
    for (const NamedTensor& result : results) tensors_.emplace(result.name, &result.tensor);
  }

  /// Null for a node without a value.
  const Tensor* find(const std::string& name) const {
    const auto found = tensors_.find(name);
    return found == tensors_.end() ? nullptr : found->second;
  }

 private:
  std::map<std::string_view, const Tensor*> tensors_;
};

/// Whether the nodes that a case runs hold assertions of the model's own.
bool runs_assertion(const Graph& graph, const TestCase& test, const std::vector<Fetch>& fetches) {
  std::vector<Port> ports;
  for (const Fetch& fetch : fetches) ports.push_back(port_of_fetch(graph, fetch));
  for (const TestCase::Step& step : test.run) {
    if (step.times > 0) ports.push_back(port_of_fetch(graph, step.node));
  }
  const std::vector<bool> is_run = find_needed_nodes(graph, ports);
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto* apply = graph[id].as<Node::Apply>();
    if (is_run[id] && apply != nullptr &&
        (apply->op->name.starts_with("assert") || apply->op->name == "check_numerics"))
      return true;
  }
  return false;
}

std::optional<std::string> check_expectation(const TestCase& test, const NamedLiteral& want,
                                             const Tensor* got) {
  if (got == nullptr) return "it has no value";
  const Tolerance usual = Tolerance::default_for(got->dtype());
  return compare(
      *got, want.literal,
      {test.rtol.value_or(std::max(usual.rtol, test.least_rtol)), test.atol.value_or(usual.atol)});
}

/// The case's steps, and then its last run.
std::vector<NamedTensor> play(const TestCase& test, Session session,
                              const std::vector<Fetch>& fetches) {
  run_steps(test, session);
  return session.run(test.feeds, fetches);
}

/// For a look at values that the case does not fetch. What cannot be had is left out.
Assertion::Evaluate replay_of(const TestCase& test, const Graph& graph, Context& context,
                              SessionOptions options) {
  options.print = [](std::string_view) {};
  options.on_new_plan = nullptr;
  return [&test, &graph, &context, options](const std::vector<Fetch>& fetches) {
    try {
      return play(test, Session(graph, context, options), fetches);
    } catch (const Error&) {
      return std::vector<NamedTensor>();
    }
  };
}

/// A plain `true` stands for a refusal of the input, not for a test that is itself broken.
bool is_expected(const std::vector<Error>& errors, const std::string& piece) {
  if (!piece.empty()) {
    return std::ranges::any_of(errors, [&](const Error& error) {
      return error.message().find(piece) != std::string::npos;
    });
  }
  return std::ranges::none_of(errors, [](const Error& error) {
    return error.kind() == Error::Kind::Missing || error.kind() == Error::Kind::UnsupportedOp;
  });
}

std::vector<Error> check_budgets(const TestCase& test, const Plan& plan) {
  std::vector<Error> errors;
  const auto kernels = static_cast<std::size_t>(count_kernels(plan));
  if (test.max_kernels && kernels > test.max_kernels->most) {
    errors.push_back(Error("a run has ", counted(count_kernels(plan), "kernel"),
                           ", but the budget is ", test.max_kernels->most)
                         .at(test.max_kernels->span)
                         .hint("`tsrun run --profile` lists them"));
  }
  if (const std::size_t bytes = planned_memory(plan);
      test.max_memory && bytes > test.max_memory->most) {
    errors.push_back(Error("a run needs ", byte_size(bytes), " (", bytes,
                           " bytes), but the budget is ", byte_size(test.max_memory->most))
                         .at(test.max_memory->span));
  }
  return errors;
}

}  // namespace

CaseOutcome SuiteRunner::run(std::size_t index) {
  try {
    if (!suite_.data_sets.empty())
      return execute(read_onnx_case(suite_.data_sets[index], model().graph));
    const Doc& doc = suite_.cases[index];
    const TestCase test = read_case(doc);
    return test.expect_error ? run_expecting_error(test, doc.find("expect_error")->span())
                             : execute(test);
  } catch (const std::exception&) {
    return {errors_in(current_error())};
  }
}

CaseOutcome SuiteRunner::run_expecting_error(TestCase test, const Span& place) {
  const std::string& piece = *test.expect_error;
  bool is_in_assertion = false;
  try {
    // An assertion's own error is never the expected one, so only the nodes that it names are run.
    for (const Doc& expression : std::exchange(test.assertions, {})) {
      if (!test.rows.empty()) break;
      Graph graph = model().graph;
      is_in_assertion = true;
      for (const Fetch& node : Assertion(graph, expression).subjects()) test.fetch.push_back(node);
      is_in_assertion = false;
    }
    execute(test);
    return {{Error("an error was expected, but there was none").at(place)}};
  } catch (const Error& error) {
    std::vector<Error> errors = errors_in(error);
    if (is_in_assertion) return {errors};
    if (!is_expected(errors, piece)) {
      errors.front().note(piece.empty()
                              ? "a missing file, name or op does not count as the expected error"
                              : "this is not the expected error",
                          place);
    } else if (piece.empty() && is_broken_by_mistake()) {
      errors.front().note("a model that cannot be read counts only with a piece of its message",
                          place);
    } else {
      return {};
    }
    return {errors};
  } catch (const Abort& abort) {
    if (!abort.is_about_model() || piece.empty() || !is_expected({abort.error()}, piece)) throw;
    return {};
  }
}

/// Refusing another program's broken file is a result. A slip in one's own model is none.
bool SuiteRunner::is_broken_by_mistake() const {
  return !model_ && !is_foreign_model(suite_.model_path);
}

const Model& SuiteRunner::model() {
  if (!model_) model_ = require_valid(read_model(suite_.model_path));
  return *model_;
}

SessionOptions SuiteRunner::options_for(const TestCase& test, std::vector<Error>& overspent) const {
  SessionOptions options = options_;
  options.seed = test.seed;
  options.restore = test.restore;
  options.placement.strict = options.placement.strict || test.strict_placement;
  // Budgets mean nothing without fusion.
  if (!options.optimize || (!test.max_kernels && !test.max_memory)) return options;
  options.on_new_plan = [this, &test, &overspent](Plan& plan) {
    if (options_.on_new_plan) options_.on_new_plan(plan);
    if (overspent.empty()) overspent = check_budgets(test, plan);
  };
  return options;
}

CaseOutcome SuiteRunner::execute(const TestCase& test) {
  if (!test.rows.empty()) {
    CaseOutcome outcome;
    GateOutcome gate = run_gate(test, model().graph, context_, options_for(test, outcome.failures));
    std::ranges::move(gate.failures, std::back_inserter(outcome.failures));
    return {std::move(outcome.failures), {}, std::move(gate.measures), std::move(gate.bounds)};
  }
  std::optional<Graph> extended;
  if (!test.assertions.empty()) extended = model().graph;
  const Graph& graph = extended ? *extended : model().graph;

  std::vector<Fetch> fetches = test.fetch;
  for (const NamedLiteral& want : test.expect) fetches.push_back({want.name, want.span});
  for (const Fetch& blank : test.blanks) fetches.push_back(blank);
  std::vector<Assertion> assertions;
  assertions.reserve(test.assertions.size());
  for (const Doc& expression : test.assertions)
    fetches.push_back(assertions.emplace_back(*extended, expression).fetch());
  if (fetches.empty() && test.run.empty()) fetches = default_fetches(graph);

  CaseOutcome outcome;
  const SessionOptions options = options_for(test, outcome.failures);
  const std::vector<NamedTensor> results = play(test, Session(graph, context_, options), fetches);

  if (test.checks_no_value()) {
    outcome.news = results;
    const bool names_nodes = !test.fetch.empty() || !test.run.empty();
    if (!test.strict_placement && !(names_nodes && runs_assertion(graph, test, fetches))) {
      outcome.failures.push_back(
          Error("this case checks nothing")
              .at(test.span)
              .in_file(suite_.path)
              .hint("give it `expect`, `assert` or `expect_error`; --update records the results"));
    }
  }
  const ResultsByName by_name(results);
  const auto fail = [&](const std::string& name, const Span& span, const std::string& failure) {
    outcome.failures.push_back(Error("'", name, "': ", failure).at(span));
    if (const Tensor* got = by_name.find(name)) outcome.news.push_back({name, *got});
  };
  for (const NamedLiteral& want : test.expect) {
    if (const auto failure = check_expectation(test, want, by_name.find(want.name)))
      fail(want.name, want.span, *failure);
  }
  for (const Fetch& blank : test.blanks)
    fail(blank.name, blank.span, "no value is expected yet; --update records one");
  for (Assertion& assertion : assertions) {
    if (const auto failure = assertion.check(by_name.find(assertion.fetch().name),
                                             replay_of(test, graph, context_, options)))
      outcome.failures.push_back(*failure);
  }
  return outcome;
}

}  // namespace tsrun
