#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "backends/device.h"
#include "io/csv/table_options.h"
#include "io/file_ledger.h"

namespace tsrun::cli {

/// What several commands take from the command line. One that has more derives from this.
struct Options {
  std::vector<std::string> arguments;  ///< Models, paths, an expression or an op.

  std::vector<std::string> feeds;
  std::vector<std::string> feed_files;
  csv::TableOptions tables;
  bool random_feeds = false;
  std::vector<std::string> dimensions;
  std::vector<std::string> fetches;
  std::vector<std::string> run_first;
  std::optional<std::int64_t> seed;
  std::string restore;
  std::string warm_start;
  std::string save;

  std::string device = "auto";

  bool log_placement = false;
  bool strict_placement = false;
  int threads = 0;
  TensorCores tensor_cores = TensorCores::Split;
  bool no_optimize = false;

  std::string memory_limit;
  double time_limit = 0;  ///< For the whole command.
  std::string confine;
  std::vector<std::string> allowed;

  bool profile = false;
  bool profile_all = false;
  std::vector<std::string> profile_files;
  std::string profile_order;
  bool check_numerics = false;
  std::vector<std::string> watched;
  std::vector<std::string> breaks;
  std::string dump;

  std::string format = "text";
  std::string output;
  std::optional<std::int64_t> sample_rate;
  FileRole output_role = FileRole::Plain;
};

}  // namespace tsrun::cli
