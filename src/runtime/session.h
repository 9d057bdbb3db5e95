#pragma once

#include <list>

#include "graph/lowering.h"
#include "runtime/feeds.h"
#include "runtime/plan.h"

namespace tsrun {

struct SessionOptions {
  PlacementOptions placement;
  bool optimize = true;
  /// Hears of each device that the model names and this machine lacks.
  std::function<void(const DeviceRequest&)> on_absent_device;
  /// Sees each new plan before it first runs.
  std::function<void(const Plan&)> on_new_plan;
};

struct Fetch {
  std::string name;
  Span span;
  /// If the node has several results, take them all as NAME:0, NAME:1, ... and not just the first.
  bool all_results = false;

  bool operator==(const Fetch& other) const {
    return name == other.name && all_results == other.all_results;
  }
};

/// Throws, with a near name as a hint, if the model has no such node.
Port port_of_fetch(const Graph& graph, const Fetch& fetch);

/// The model's outputs.
std::vector<Fetch> default_fetches(const Graph& graph);

/// Runs one graph, and keeps the plans that it makes for the fetches and feed shapes it has seen.
class Session {
 public:
  /// A plan for one set of fetches, with a name for each of its outputs.
  struct Prepared {
    std::unique_ptr<Plan> plan;
    std::vector<std::string> names;
  };

  /// The graph and the devices must outlive the session.
  Session(const Graph& graph, DeviceCatalog& devices, SessionOptions options = {});

  /// The plan for these fetches, already fed. Valid until the next call.
  Prepared& prepare(const std::vector<Feed>& feeds, const std::vector<Fetch>& fetches);

  std::vector<NamedTensor> run(const std::vector<Feed>& feeds, const std::vector<Fetch>& fetches);

  /// The port and type of each feed.
  std::vector<FeedType> types_of(const std::vector<Feed>& feeds);

  std::size_t cached_plans() const { return cache_.size(); }

 private:
  /// A value that lowering read from the feeds, such as a shape. The plan holds only for that
  /// value.
  struct Guard {
    std::unique_ptr<Plan> plan;
    Tensor expected;
  };
  struct Entry {
    std::vector<FeedType> feeds;
    std::vector<Fetch> fetches;
    std::vector<Guard> guards;
    Prepared prepared;
  };

  FeedType type_of(Port port, const Literal& value);

  Entry make_entry(std::vector<FeedType> feeds, const std::vector<Fetch>& fetches,
                   const Plan::FeedSource& source);

  const Graph& graph_;
  DeviceCatalog& devices_;
  SessionOptions options_;
  std::list<Entry> cache_;  ///< The one used last comes first.
  std::map<Port, std::optional<DType>> inferred_dtypes_;
};

}  // namespace tsrun
