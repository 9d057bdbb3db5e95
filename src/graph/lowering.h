#pragma once

#include <deque>
#include <map>

#include "graph/graph.h"
#include "graph/input_shapes.h"

namespace tsrun {

/// A port that is fed. Its place in the list of feeds is the index of its prim::Input.
struct FeedType {
  Port port;
  TensorType type;
  /// For a constant that takes its dtype from each use: the value, which stands in its place.
  std::optional<Tensor> literal;

  bool operator==(const FeedType& other) const {
    const bool same_literal =
        literal && other.literal ? identical(*literal, *other.literal) : !literal && !other.literal;
    return port == other.port && type == other.type && same_literal;
  }
};

/// Thrown by a Builder's evaluator for a value that cannot be had yet. Whatever needs the value is
/// left out, and that is no error.
struct NotKnownYet {};

/// Lowers the nodes that are asked for, and what they need, to primitives. It goes on past an
/// error, so that one pass finds all that do not hide behind another.
class Lowering {
 public:
  struct Problem {
    NodeId node;
    NodeId owner;  ///< The node itself, or outside any function the call that led to it.
    Error error;
    bool is_missing_feed = false;
  };

  Lowering(const Graph& graph, std::vector<FeedType> feeds, Builder& builder);

  /// Empty if `port`, or something that it needs, has a problem.
  std::optional<Datum> lower(Port port);

  const std::vector<Problem>& problems() const { return problems_; }

 private:
  /// One call of a function. The first frame is the graph itself.
  struct Frame {
    int caller = -1;
    NodeId call = -1;
    std::string name;  ///< Of the calling node.
    DeviceRequest device;
  };
  /// A node within one frame.
  struct Site {
    int frame;
    NodeId node;
    bool operator==(const Site&) const = default;
  };
  struct SiteHash {
    std::size_t operator()(Site site) const {
      return (static_cast<std::size_t>(site.frame) << 32) + site.node;
    }
  };
  struct Slot {
    bool is_finished = false;
    int callee = -1;  ///< The frame of the function that it calls.
    std::optional<Datum> datum;
  };
  /// Unwinds from a node that needs one which failed.
  struct Skipped {};

  void run(Site root);
  void push_needs(Site site, Slot& slot, std::vector<Site>& stack);
  void finish(Site site, Slot& slot);
  void report(Site site, Error error);

  Datum compute(Site site, const Slot& slot);
  Datum apply(Site site, const Node::Apply& apply);
  Datum unpack(Site site, const Node::Unpack& unpack);
  Datum default_input(Site site, const Node::Input& input);
  Datum settle(Site site, Datum datum);
  OriginId begin(Site site);

  Datum evaluate(int frame, const Operand& operand);
  Datum datum_of(int frame, Port port);
  Datum fed_value(std::size_t feed);
  Site site_of(int frame, NodeId node) const {
    return {graph_[node].function < 0 ? 0 : frame, node};
  }
  std::optional<std::size_t> feed_for(Port port) const;
  Port source_of(const Operand& operand) const;

  const Graph& graph_;
  std::vector<FeedType> feeds_;
  Builder& builder_;
  std::map<Port, std::size_t> feed_by_port_;
  std::map<std::size_t, std::optional<Value>> fed_values_;
  DimensionBindings dimensions_;
  std::deque<Frame> frames_ = {Frame{}};
  std::unordered_map<Site, Slot, SiteHash> slots_;
  std::vector<Problem> problems_;
};

}  // namespace tsrun
