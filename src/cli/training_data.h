#pragma once

#include "cli/feed_options.h"
#include "tools/train/dataset.h"

namespace tsrun::cli {

/// The inputs that a whole FILE feeds, unless another argument does.
struct WantedInputs {
  std::vector<std::string> required;
  std::vector<std::string> optional;  ///< Only if the file has something of that name.
};

/// For training: all inputs without a feed. Those that `step` cannot do without are required.
WantedInputs inputs_to_train_on(const Graph& graph, NodeId step, const std::vector<Feed>& feeds);

/// For held-out data: the same, but it needs what the training data has.
WantedInputs inputs_to_hold_out(WantedInputs training, const std::vector<DataColumn>& data,
                                const std::vector<Feed>& eval_feeds);

/// Opens each NAME=@FILE, NAME=VALUE or FILE that was given to `option`, in constant memory.
/// `taken` is as for read_feed_list().
std::vector<DataColumn> open_data(const std::vector<std::string>& arguments,
                                  std::string_view option, const Options& options,
                                  const Graph& graph, WantedInputs inputs, ColumnsByInput& taken);

}  // namespace tsrun::cli
