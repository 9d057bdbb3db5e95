#include "testing/runner.h"

#include "core/current_error.h"
#include "formats/native/reader.h"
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

}  // namespace

std::vector<Error> SuiteRunner::run(std::size_t index) {
  try {
    return run_case(index);
  } catch (const std::exception&) {
    return errors_in(current_error());
  }
}

std::vector<Error> SuiteRunner::run_case(std::size_t index) {
  if (!suite_.data_sets.empty())
    return execute(read_onnx_case(suite_.data_sets[index], model().graph));
  const Doc& doc = suite_.cases[index];
  TestCase test;
  try {
    test = read_case(doc);
    std::vector<Error> failures = execute(test);
    if (!test.expect_error) return failures;
    return {
        Error("an error was expected, but there was none").at(doc.find("expect_error")->span())};
  } catch (const Error& error) {
    std::vector<Error> errors = errors_in(error);
    if (!test.expect_error) return errors;
    if (is_expected(errors, *test.expect_error)) return {};
    errors.front().note(test.expect_error->empty()
                            ? "a missing file, name or op does not count as the expected error"
                            : "this is not the expected error",
                        doc.find("expect_error")->span());
    return errors;
  }
}

const Model& SuiteRunner::model() {
  if (!model_) model_ = require_valid(read_model(suite_.model_path));
  return *model_;
}

std::vector<Error> SuiteRunner::execute(const TestCase& test) {
  Graph graph = model().graph;

  std::vector<Fetch> fetches = test.fetch;
  for (const NamedLiteral& want : test.expect) fetches.push_back({want.name, want.span});
  const std::size_t first_assertion = fetches.size();
  try {
    for (const Doc& assertion : test.assertions)
      fetches.push_back({add_expression(graph, assertion)});
  } catch (const Error& error) {
    return errors_in(error);
  }
  if (fetches.empty() && test.run.empty()) fetches = default_fetches(graph);

  SessionOptions options = options_;
  options.seed = test.seed;
  options.restore = test.restore;
  Session session(graph, devices_, std::move(options));
  for (const TestCase::Step& step : test.run) {
    std::vector<Feed> feeds = test.feeds;
    feeds.insert(feeds.end(), step.feeds.begin(), step.feeds.end());
    for (std::int64_t i = 0; i < step.times; ++i) session.run(feeds, {step.node});
  }
  const std::vector<NamedTensor> results = session.run(test.feeds, fetches);

  std::vector<Error> failures;
  for (const NamedLiteral& want : test.expect) {
    if (const auto failure = check_expectation(test, want, find_result(results, want.name))) {
      failures.push_back(Error("'", want.name, "': ", *failure).at(want.span));
    }
  }
  for (std::size_t i = 0; i < test.assertions.size(); ++i) {
    if (const auto failure =
            check_assertion(find_result(results, fetches[first_assertion + i].name))) {
      failures.push_back(Error(*failure).at(test.assertions[i].span()));
    }
  }
  return failures;
}

}  // namespace tsrun
