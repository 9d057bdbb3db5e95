#pragma once

#include <deque>
#include <map>

#include "frontend/environment.h"
#include "frontend/input_shapes.h"

namespace tsrun {

/// A port that is fed. Its place in the list of feeds is the index of its prim::Input.
struct FeedType {
  Port port;
  ValueType type;
  /// For a constant that takes its dtype from each use: the value, which stands in its place.
  std::optional<Tensor> literal;

  bool operator==(const FeedType& other) const {
    const bool same_literal =
        literal && other.literal ? identical(*literal, *other.literal) : !literal && !other.literal;
    return port == other.port && type == other.type && same_literal;
  }
};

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

  /// One call on the way to a node of a function.
  struct Step {
    NodeId node;
    int function;
    std::optional<std::int64_t> trip;  ///< Of a chain.
  };

  /// What a node became in one call of its function.
  struct Outcome {
    std::vector<Step> calls;  ///< The outermost first, and without their trips.
    NodeId node;
    const Datum& datum;
    OriginId origin;  ///< That of its op's instructions, or -1.
  };

  Lowering(const Graph& graph, std::vector<FeedType> feeds, Builder& builder,
           Environment environment = {});

  /// Empty if `port`, or something that it needs, has a problem or is left out.
  std::optional<Datum> lower(Port port);
  /// The same for the value that one of the graph's variables has at the start.
  std::optional<Value> lower_variable(int variable);

  /// How many trips a chain makes where those calls lead, if that needs no feed.
  std::optional<std::int64_t> trips_of(std::span<const Step> calls, NodeId chain);

  /// Makes the program run the effects of all that was lowered, and keep what that assigns.
  /// Gives an error if two of those nodes assign to one variable in no definite order.
  [[nodiscard]] std::optional<Error> commit();

  /// For all that has been lowered, in no particular order.
  void for_each_outcome(const std::function<void(const Outcome&)>& visit) const;

  const std::vector<Problem>& problems() const { return problems_; }
  const State& state() const { return state_; }

 private:
  class SiteContext;

  /// One call of a function. The first frame is the graph itself.
  struct Frame {
    int caller = -1;
    NodeId call = -1;
    int function = -1;
    std::string name;         ///< Of the calling node.
    std::string inner;        ///< See Origin.
    std::string trips;        ///< See Origin.
    std::string scope;        ///< What the names of its variables begin with.
    bool is_initial = false;  ///< It is part of a first value, and sees those of other variables.
    DeviceRequest device;
    std::uint64_t path = 0;     ///< A hash of the calls that lead here.
    std::optional<Value> trip;  ///< See OpContext::trip().
    /// If an op makes the call. Otherwise they are the calling node's operands.
    std::optional<std::vector<Datum>> arguments;
    std::optional<Effects> effects;  ///< What has happened before the call, once that is known.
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
    OriginId origin = -1;
    std::optional<Datum> datum;
    Effects effects;
  };
  /// A function or an expression that an op lowers when it wants to.
  struct Callee {
    int frame;
    const Operand* operand;
  };

  // lowering.cpp: the walk.
  void run(std::vector<Site> stack);
  void push_ports(int frame, const Operand& operand, std::vector<Site>& stack) const;
  void push_needs(Site site, Slot& slot, std::vector<Site>& stack);
  void run_for(int frame, const Operand& operand);
  int open_frame(Site call, int function, const std::string& label,
                 std::optional<std::int64_t> link = {});
  void finish(Site site, Slot& slot);
  void fill(Site site, Slot& slot, Datum datum);
  static std::optional<Error> error_in(const std::function<void()>& part);
  void report(Site site, Error error);
  void report_after(const Effects& effects, Site site, const Error& error);
  Effects effects_before(Site site);

  // lowering_nodes.cpp: one node, and its operands.
  Datum compute(Site site, Slot& slot);
  Datum apply(Site site, const Node::Apply& apply, Effects& effects);
  Datum call(Site site, const Node::Apply& apply, std::vector<Datum> arguments, Effects& effects);
  Datum default_input(Site site, const Node::Input& input, Effects& effects);
  Datum parameter(Site site, const Node::Parameter& wanted, Effects& effects);
  Value initial_value(int index);
  Datum variable(Site site, int index);
  Datum settle(Site site, Datum datum, const Effects& effects);
  Datum watched(Site site, Datum datum);
  OriginId begin(Site site);
  std::string inner_name(Site site) const;
  Datum evaluate(int frame, const Operand& operand, Effects& effects);
  Datum postpone(int frame, const Operand& operand);
  void read_variables(Datum& datum, const Effects& effects, int frame = 0) const;
  Datum datum_of(int frame, Port port, Effects& effects);
  Datum fed_value(std::size_t feed);

  // lowering_owned.cpp: the variables of functions, and the tensors of archives.
  void push_own(Site site, const Node::Own& own, std::vector<Site>& stack);
  void push_owner(NodeId variable, std::vector<Site>& stack) const;
  Datum own(Site site, Effects& effects);
  Datum member(const Datum& archive, const Datum& key, Effects& effects);
  Datum variables_of(const Datum& archive, Effects& effects);
  int enter(int frame, const Step& call);
  Datum try_evaluate(int frame, const Operand& operand);

  // lowering_inspection.cpp: what an Inspection asks for.
  void watch_node(Site site, Slot& slot);
  void inspect_given(NodeId id, const std::string& name, Value value, NonFinite::Source source);
  void check_result(Port port, const Datum& datum, Effects& effects);
  Datum call_checked(Site site, const Node::Apply& apply, std::vector<Datum> arguments,
                     Effects& effects);

  Site site_of(int frame, NodeId node) const;
  std::optional<std::size_t> feed_for(Port port) const;
  Port source_of(const Operand& operand) const;

  const Graph& graph_;
  std::vector<FeedType> feeds_;
  Builder& builder_;
  Environment environment_;
  std::map<Port, std::size_t> feed_by_port_;
  std::map<std::size_t, std::optional<Value>> fed_values_;
  DimensionBindings dimensions_;
  std::deque<Frame> frames_ = {Frame{.effects = Effects()}};
  std::unordered_map<Site, Slot, SiteHash> slots_;
  std::vector<Site> started_;  ///< The slots in the order of their making, to undo an attempt.
  std::vector<Callee> callees_;
  std::vector<Problem> problems_;

  State state_;
  std::map<std::string, int> variables_;  ///< Their numbers in `state_`.
  std::map<NodeId, int> initial_frames_;  ///< For implied variables: where each got its value.
  std::vector<Effects> wanted_effects_;   ///< Those of each port that was asked for.
  Effects given_effects_;                 ///< Those that inspect feeds and variables.
  Effects sequence_;                      ///< If nodes run in sequence: all that has happened.
  /// While an op lowers a part of its own expression: the op, and what has happened before.
  std::optional<std::pair<Site, Effects>> ambient_;
  int depth_ = 0;  ///< Of ops that are lowering a callee.
};

}  // namespace tsrun
