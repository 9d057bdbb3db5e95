#pragma once

#include "formats/model.h"
#include "runtime/session.h"
#include "tools/test/metrics.h"

namespace tsrun {

/// One case of a test file, or of a model's `tests`.
struct TestCase {
  struct Step {
    Fetch node;
    std::vector<Feed> feeds;  ///< In addition to the case's.
    std::int64_t times = 1;
  };
  struct Budget {
    std::size_t most;
    Span span;
  };

  std::vector<Feed> feeds;
  std::vector<Step> run;
  std::vector<Fetch> fetch;
  std::vector<NamedLiteral> expect;
  std::vector<Fetch> blanks;  ///< Names under `expect` that have no value yet.
  std::vector<Doc> assertions;
  std::string rows;  ///< If it has any, it is a gate, whose assertions are about its metrics.
  std::vector<std::pair<std::string, std::string>> columns;  ///< Each name with its selection.
  std::vector<Metric> metrics;
  std::optional<std::string> expect_error;  ///< A piece of the message; empty for any.
  std::optional<double> rtol;
  std::optional<double> atol;
  double least_rtol = 0;  ///< Widens the default.
  std::optional<std::int64_t> seed;
  std::string restore;  ///< A checkpoint.
  std::optional<Budget> max_kernels;
  std::optional<Budget> max_memory;
  bool strict_placement = false;
  Span span;

  bool checks_no_value() const {
    return expect.empty() && blanks.empty() && assertions.empty() && !max_kernels && !max_memory;
  }
};

/// Reads a case and the tensor files that it names.
TestCase read_case(const Doc& doc);

/// Executes the nodes under its `run`.
void run_steps(const TestCase& test, Session& session);

/// Cases and their model.
struct TestSuite {
  std::string path;  ///< Of the file that holds the cases.
  std::string model_path;
  std::optional<Doc> document;
  std::span<const Doc> cases;  ///< Within `document`.
  std::vector<std::string>
      data_sets;  ///< For an ONNX test folder: its cases, which are folders too.

  std::size_t size() const { return cases.size() + data_sets.size(); }

  /// Its own name, or else "case 3".
  std::string name_of(std::size_t index) const;
  /// The first case of that name, or else the one of that number, counted from 1.
  std::optional<std::size_t> find(const std::string& selector) const;
  /// What find() takes for a case: its name, if that will do.
  std::string selector_of(std::size_t index) const;
};

/// The entry with that key, or else one whose key is a misspelling of it. Null if there is none.
const Doc::Entry* find_near_key(const Doc& doc, const std::string& key);

/// Whether it has `nodes`, or a misspelling of that beside another of a model's keys.
bool looks_like_model(const Doc& doc);

/// A test file, an ONNX test folder, or a model with any cases that it carries.
TestSuite read_suite(const std::string& path);

}  // namespace tsrun
