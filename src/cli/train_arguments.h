#pragma once

#include "cli/options.h"
#include "tools/train/monitor.h"

namespace tsrun::cli {

struct TrainArguments : Options {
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
  MonitorOptions monitor;
};

}  // namespace tsrun::cli
