#pragma once

#include "testing/cases.h"

namespace tsrun {

/// Runs the cases of one suite. Each starts from the model as it was loaded.
class SuiteRunner {
 public:
  SuiteRunner(const TestSuite& suite, DeviceCatalog& devices, SessionOptions options)
      : suite_(suite), devices_(devices), options_(std::move(options)) {}

  /// All that is wrong in the case of that number. Empty if it passes.
  std::vector<Error> run(std::size_t index);

 private:
  const Model& model();
  std::vector<Error> run_case(std::size_t index);
  std::vector<Error> execute(const TestCase& test);

  const TestSuite& suite_;
  DeviceCatalog& devices_;
  SessionOptions options_;
  std::optional<Model> model_;
};

}  // namespace tsrun
