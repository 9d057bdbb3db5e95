#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "backends/device.h"
#include "io/csv/table_options.h"

namespace tsrun::cli {

/// The command line. Each command takes the part that makes sense for it.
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
  bool freeze = false;

  std::string device = "auto";
  std::vector<std::string> devices;  ///< For the commands that take several.
  bool log_placement = false;
  bool strict_placement = false;
  int threads = 0;
  TensorCores tensor_cores = TensorCores::Split;
  bool no_optimize = false;

  std::string memory_limit;
  double time_limit = 0;  ///< For the whole command. `test` has `timeout`, for each case.
  std::string confine;
  std::vector<std::string> allowed;

  bool profile = false;
  std::vector<std::string> profile_files;
  std::string profile_order;
  bool check_numerics = false;
  std::vector<std::string> watched;
  std::vector<std::string> breaks;
  std::string dump;

  std::string format = "text";
  std::string output;

  std::string step;
  std::vector<std::string> data;
  std::vector<std::string> eval_data;
  std::vector<std::string> eval_feeds;
  std::int64_t epochs = 0;      ///< 0 is one, or as many as `most_steps` takes.
  std::int64_t batch_size = 0;  ///< 0 is the default.
  std::int64_t save_every = 0;
  std::int64_t most_steps = 0;
  bool no_shuffle = false;
  std::string metrics;

  std::vector<std::string> columns;
  std::vector<std::string> kept_columns;
  std::string input_format;
  bool keep_going = false;
  bool no_escape = false;

  std::int64_t runs = 0;
  std::string baseline;
  double threshold_percent = 10;

  bool lists_nodes = false;
  std::vector<std::string> formulas;
  bool shows_plan = false;
  bool shows_source = false;
  bool shows_values = false;
  std::optional<int> depth;
  std::vector<std::string> unfolded;

  std::vector<std::string> filters;
  std::string only_case;
  std::string shard;
  int jobs = 0;
  double timeout = 600;
  bool update = false;
  std::string junit;
  bool require_tests = false;
  std::string known_failures;
  bool verbose = false;

  bool float64 = false;
  std::optional<double> rtol;
  std::optional<double> atol;
  std::string repro;
};

}  // namespace tsrun::cli
