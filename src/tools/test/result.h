#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tsrun {

/// Which case ran where.
struct CaseName {
  std::string path;
  std::string name;  ///< Empty for a file that could not be read.
  std::string device;

  /// "models/mlp.yaml: rows sum to one"
  std::string text() const { return name.empty() ? path : path + ": " + name; }
};

/// What a case with `rows` has found.
struct Measures {
  std::int64_t rows = 0;
  std::vector<std::pair<std::string, double>> metrics;
};

struct CaseResult {
  enum class Status : std::uint8_t { Passed, Failed, KnownToFail, Updated };
  struct Failure {
    std::string message;
    std::string report;  ///< With its place, the source line and hints.
    std::string coloured_report;
  };

  CaseName id;
  std::int64_t index = 0;  ///< In its file.
  std::string selector;    ///< What picks it with --case.
  Status status = Status::Passed;
  bool is_rewritten = false;  ///< By --update. It may fail all the same.
  double seconds = 0;
  std::vector<Failure> failures;
Measures measures;
  std::string log;      ///< What the model printed, and warnings.
  std::string command;  ///< Runs it alone.
  std::string reason;   ///< From the list of known failures.
};

}  // namespace tsrun
