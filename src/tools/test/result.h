#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tools/report/series.h"

namespace tsrun {

/// Which case ran where.
struct CaseName {
  std::string path;
  std::string name;  ///< Empty for a file that could not be read.
  std::string device;

  /// "models/mlp.yaml: rows sum to one"
  std::string text() const { return name.empty() ? path : path + ": " + name; }
};

/// One metric.
struct Measure {
  std::string name;
  double value = 0;
  RowSeries by_row;
  Confusion confusion;  ///< For `A == B`: the rows are B, and the columns A.
  std::string expression;
  std::string bounds;  ///< The assertions that name it, with a mark on those that fail.
};

/// What a case with `rows` has found.
struct Measures {
  std::int64_t rows = 0;
  std::vector<Measure> metrics;

  /// As words for a message between processes, and back.
  std::vector<std::string> pack() const;
  static Measures unpack(std::span<const std::string> words);
};

struct CaseResult {
  enum class Status : std::uint8_t { Passed, Failed, KnownToFail, Updated };
  struct Failure {
    std::string message;
    std::string report;  ///< With its place, the source line and hints.
    std::string coloured_report;
    std::string place;  ///< FILE:LINE:COLUMN, if it has a line.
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
