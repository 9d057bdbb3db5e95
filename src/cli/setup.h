#pragma once

#include "cli/console.h"
#include "cli/feed_options.h"
#include "cli/options.h"
#include "runtime/session.h"

// From options to what the runtime takes, for the commands that share them.

namespace tsrun::cli {

/// Those of --dim. Throws for a name that the graph lacks.
DimensionSizes read_dimensions(const Options& options, const Graph& graph);

DeviceOptions device_options(const Options& options, const Console& console);

struct Shard {
  std::int64_t index = 0;  ///< From 0, though --shard counts from 1.
  std::int64_t count = 1;
};
Shard read_shard(const std::string& text);

/// Logs and warnings go to the console.
SessionOptions session_options(const Options& options, const Console& console);

/// Adds the feeds that --random-feeds asks for, and checks --dim.
void complete_feeds(const Options& options, const Graph& graph, std::vector<Feed>& feeds);

/// Those of --fetch, or else the model's outputs.
std::vector<Fetch> fetches_of(const Options& options, const Graph& graph);

/// A model that is ready to evaluate as the options say: fed, and with the --run nodes executed.
class Evaluation {
 public:
  /// The graph and the context must outlive it.
  Evaluation(const Graph& graph, std::vector<Feed> feeds, const Options& options, Context& context,
             SessionOptions settings);

  Session& session() { return session_; }
  const std::vector<Feed>& feeds() const { return feeds_; }
  const std::vector<std::string>& names() const { return session_.current().names; }
  const std::vector<Labels>& labels() const { return session_.current().labels; }

  /// Runs it, and writes the checkpoint if one was asked for.
  std::vector<NamedTensor> complete();

 private:
  const Options& options_;
  std::vector<Feed> feeds_;
  Session session_;
  std::vector<Fetch> fetches_;
};

}  // namespace tsrun::cli
