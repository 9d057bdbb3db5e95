#pragma once

#include "formats/model.h"
#include "runtime/session.h"

namespace tsrun {

/// One case of a test file, or of a model's `tests`.
struct TestCase {
  struct Step {
    Fetch node;
    std::vector<Feed> feeds;  ///< In addition to the case's.
    std::int64_t times = 1;
  };

  std::vector<Feed> feeds;
  std::vector<Step> run;
  std::vector<Fetch> fetch;
  std::vector<NamedLiteral> expect;
  std::vector<Doc> assertions;
  std::optional<std::string> expect_error;  ///< A piece of the message; empty for any.
  std::optional<double> rtol;
  std::optional<double> atol;
  double least_rtol = 0;  ///< Widens the default.
  std::optional<std::int64_t> seed;
  std::string restore;  ///< A checkpoint.
};

/// Reads a case and the tensor files that it names.
TestCase read_case(const Doc& doc);

/// Cases and their model.
struct TestSuite {
  std::string path;  ///< Of the file that holds the cases.
  std::string model_path;
  std::vector<Doc> cases;
  std::vector<std::string>
      data_sets;  ///< For an ONNX test folder: its cases, which are folders too.

  std::size_t size() const { return cases.size() + data_sets.size(); }

  /// Its own name, or else "case 3".
  std::string name_of(std::size_t index) const;
};

/// A test file, an ONNX test folder, or a model with any cases that it carries.
TestSuite read_suite(const std::string& path);

}  // namespace tsrun
