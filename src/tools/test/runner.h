#pragma once

#include "tools/test/cases.h"
#include "tools/test/gate.h"

namespace tsrun {

struct CaseOutcome {
  std::vector<Error> failures;
  /// The results that are not as expected; or all, if the case checks nothing yet.
  std::vector<NamedTensor> news;
  Measures measures;
  GateBounds bounds;
};

/// Runs the cases of one suite. Each starts from the model as it was loaded.
class SuiteRunner {
 public:
  SuiteRunner(const TestSuite& suite, Context& context, SessionOptions options)
      : suite_(suite), context_(context), options_(std::move(options)) {}

  CaseOutcome run(std::size_t index);

 private:
  const Model& model();
  CaseOutcome run_expecting_error(TestCase test, const Span& place);
  bool is_broken_by_mistake() const;
  CaseOutcome execute(const TestCase& test);
  SessionOptions options_for(const TestCase& test, std::vector<Error>& overspent) const;

  const TestSuite& suite_;
  Context& context_;
  SessionOptions options_;
  std::optional<Model> model_;
};

}  // namespace tsrun
