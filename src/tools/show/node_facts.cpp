#include "tools/show/node_facts.h"

#include "frontend/stand_ins.h"
#include "schedule/work.h"

// Shapes are always concrete. To tell which sizes follow an open dimension, the graph is lowered
// with two sets of stand-ins.

namespace tsrun {
namespace {

using Types = std::vector<TensorType>;

/// The types of each node that can be lowered.
struct Trial {
  std::map<NodeId, Types> types;
  Program program;
};

void add_types(const Datum& datum, Types& types) {
  if (datum.is(Datum::Kind::Value)) types.push_back(datum.value.type());
  if (datum.is(Datum::Kind::Literal))
    types.push_back({default_dtype(*datum.literal), datum.literal->tensor.shape()});
  for (const Datum& item : datum.items) add_types(item, types);
}

Trial try_sizes(const Graph& graph, const std::vector<NodeId>& nodes, std::vector<FeedType> feeds,
                const HostEvaluator& evaluate) {
  // Rewrites would leave the instructions that they replace behind, to be counted twice.
  Builder builder(false, without_feeds(evaluate));
  Lowering lowering(graph, std::move(feeds), builder);
  Trial trial;
  for (const NodeId id : nodes) {
    if (const std::optional<Datum> datum = lowering.lower({id})) add_types(*datum, trial.types[id]);
  }
  trial.program = std::move(builder.program());
  return trial;
}

class Speller {
 public:
  Speller(const Graph& graph, std::vector<std::string> open)
      : first_(graph, 0), second_(graph, 1), open_(std::move(open)) {}

  std::string types(const Types& first, const Types& second) const {
    std::vector<std::string> texts;
    for (std::size_t i = 0; i < first.size(); ++i)
      texts.push_back(first.size() == second.size() ? type(first[i], second[i]) : "?");
    if (texts.empty()) return "no value";
    return texts.size() == 1 ? texts[0] : cat("(", join_some(texts, 4), ")");
  }

 private:
  std::string type(const TensorType& first, const TensorType& second) const {
    if (first.rank() != second.rank()) return cat(first.dtype);
    std::vector<std::string> sizes(first.rank());
    for (std::size_t axis = 0; axis < sizes.size(); ++axis)
      sizes[axis] = size(first.shape[axis], second.shape[axis]);
    return cat(first.dtype, "[", join(sizes), "]");
  }

  std::string size(std::int64_t first, std::int64_t second) const {
    if (first == second) return cat(first);
    for (const std::string& name : open_) {
      const std::int64_t factor = first / first_.size_of(name);
      if (name != "?" && first == factor * first_.size_of(name) &&
          second == factor * second_.size_of(name))
        return factor == 1 ? name : cat(factor, "*", name);
    }
    return "?";
  }

  StandIns first_;
  StandIns second_;
  std::vector<std::string> open_;
};

std::vector<std::string> find_open_dimensions(const Graph& graph, Assumptions known) {
  std::vector<std::string> open;
  for (const FeedType& feed : known.feeds)
    note_dimensions(graph[feed.port.node], feed.type.shape, known.dimensions);
  for (const NodeId id : graph.inputs()) {
    const auto* input = graph[id].as<Node::Input>();
    if (input == nullptr || std::ranges::count(known.feeds, Port{id}, &FeedType::port) > 0)
      continue;
    concrete_shape(input->type, known.dimensions, [&](const std::string& name) {
      const std::string shown = name.empty() ? "?" : name;
      if (std::ranges::count(open, shown) == 0) open.push_back(shown);
      return 1;
    });
  }
  return open;
}

void count_flops(const Program& program, NodeFacts& facts) {
  // What depends on a placeholder is the body of a loop, which the loop itself counts.
  std::vector<bool> is_in_body(program.size());
  for (ValueId value = 0; value < program.size(); ++value) {
    is_in_body[value] = program[value].as<prim::Placeholder>() != nullptr ||
                        std::ranges::any_of(program[value].inputs,
                                            [&](ValueId input) { return is_in_body[input]; });
    const double flops = is_in_body[value] ? 0 : flops_of(program, value);
    if (flops == 0) continue;
    facts.nodes[program.origin_of(value).node].flops += flops;
    facts.flops_by_op[program.origin_of(value).op] += flops;
  }
}

}  // namespace

NodeFacts find_node_facts(const Graph& graph, const std::vector<NodeId>& nodes, Assumptions known,
                          const HostEvaluator& evaluate) {
  NodeFacts facts{.open_dimensions = find_open_dimensions(graph, known)};
  const auto with_stand_ins = [&](int trial) {
    return try_sizes(graph, nodes, assumed_feeds(graph, known, StandIns(graph, trial)), evaluate);
  };
  const bool is_open = !facts.open_dimensions.empty();
  const Trial first = is_open ? with_stand_ins(0) : Trial();
  const Trial second = is_open ? with_stand_ins(1) : Trial();
  for (const std::string& name : facts.open_dimensions)
    known.dimensions[name == "?" ? "" : name] = 1;
  const Trial sized = with_stand_ins(0);
  count_flops(sized.program, facts);

  const Speller speller(graph, facts.open_dimensions);
  for (const NodeId id : nodes) {
    NodeFacts::Facts& node = facts.nodes[graph[id].name];
    node.is_counted = sized.types.contains(id);
    if (node.is_counted && sized.types.at(id).size() == 1) node.sized = sized.types.at(id)[0];
    if (first.types.contains(id) && second.types.contains(id)) {
      node.type = speller.types(first.types.at(id), second.types.at(id));
    } else if (node.is_counted) {
      node.type = speller.types(sized.types.at(id), sized.types.at(id));
    }
  }
  return facts;
}

}  // namespace tsrun
