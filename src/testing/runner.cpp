#include "testing/runner.h"

#include "core/current_error.h"
#include "formats/native/reader.h"
#include "runtime/plan_cost.h"
#include "testing/compare.h"
#include "testing/onnx_suite.h"

namespace tsrun {
namespace {

const Tensor* find_result(const std::vector<NamedTensor>& results, const std::string& name) {
  const auto found = std::ranges::find(results, name, &NamedTensor::name);
  return found == results.end() ? nullptr : &found->tensor;
}

std::optional<std::string> check_expectation(const TestCase& test, const NamedLiteral& want,
                                             const Tensor* got) {
  if (got == nullptr) return "it has no value";
  const Tolerance usual = Tolerance::default_for(got->dtype());
  return compare(
      *got, want.literal,
      {test.rtol.value_or(std::max(usual.rtol, test.least_rtol)), test.atol.value_or(usual.atol)});
}

std::optional<std::string> check_assertion(const Tensor* got) {
  if (got == nullptr || got->dtype() != DType::Bool) return "an assertion must give true or false";
  const auto holds = got->elements<bool>();
  const auto first = std::ranges::find(holds, false);
  if (first == holds.end()) return std::nullopt;
  if (got->rank() == 0) return "the assertion is false";
  return cat("the assertion is false for ", std::ranges::count(holds, false), " of ", holds.size(),
             " values, first at ", unravel(first - holds.begin(), got->shape()));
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

CaseOutcome SuiteRunner::run_expecting_error(const TestCase& test, const Span& place) {
  try {
    execute(test);
    return {{Error("an error was expected, but there was none").at(place)}};
  } catch (const Error& error) {
    std::vector<Error> errors = errors_in(error);
    if (is_expected(errors, *test.expect_error)) return {};
    errors.front().note(test.expect_error->empty()
                            ? "a missing file, name or op does not count as the expected error"
                            : "this is not the expected error",
                        place);
    return {errors};
  }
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
  std::optional<Graph> extended;
  if (!test.assertions.empty()) extended = model().graph;
  const Graph& graph = extended ? *extended : model().graph;

  std::vector<Fetch> fetches = test.fetch;
  for (const NamedLiteral& want : test.expect) fetches.push_back({want.name, want.span});
  for (const Fetch& blank : test.blanks) fetches.push_back(blank);
  const std::size_t first_assertion = fetches.size();
  try {
    for (const Doc& assertion : test.assertions)
      fetches.push_back({add_expression(*extended, assertion)});
  } catch (const Error& error) {
    return {errors_in(error)};
  }
  if (fetches.empty() && test.run.empty()) fetches = default_fetches(graph);

  CaseOutcome outcome;
  Session session(graph, devices_, options_for(test, outcome.failures));
  for (const TestCase::Step& step : test.run) {
    std::vector<Feed> feeds = test.feeds;
    feeds.insert(feeds.end(), step.feeds.begin(), step.feeds.end());
    for (std::int64_t i = 0; i < step.times; ++i) session.run(feeds, {step.node});
  }
  const std::vector<NamedTensor> results = session.run(test.feeds, fetches);

  if (test.checks_nothing()) outcome.news = results;
  const auto fail = [&](const std::string& name, const Span& span, const std::string& failure) {
    outcome.failures.push_back(Error("'", name, "': ", failure).at(span));
    if (const Tensor* got = find_result(results, name)) outcome.news.push_back({name, *got});
  };
  for (const NamedLiteral& want : test.expect) {
    if (const auto failure = check_expectation(test, want, find_result(results, want.name)))
      fail(want.name, want.span, *failure);
  }
  for (const Fetch& blank : test.blanks)
    fail(blank.name, blank.span, "no value is expected yet; --update records one");
  for (std::size_t i = 0; i < test.assertions.size(); ++i) {
    if (const auto failure =
            check_assertion(find_result(results, fetches[first_assertion + i].name))) {
      outcome.failures.push_back(Error(*failure).at(test.assertions[i].span()));
    }
  }
  return outcome;
}

}  // namespace tsrun
