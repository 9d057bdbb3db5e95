#include "tools/show/node_facts.h"

#include "schedule/work.h"

namespace tsrun {
namespace {

using Types = std::vector<ValueType>;

void add_types(const Datum& datum, Types& types) {
  if (datum.is(Datum::Kind::Value))
    types.emplace_back(datum.is_bare ? default_dtype({&datum}) : datum.value.dtype(),
                       datum.value.shape());
  if (datum.is(Datum::Kind::Literal))
    types.emplace_back(default_dtype(*datum.literal), datum.literal->tensor.shape());
  for (const Datum& item : datum.items) add_types(item, types);
}

/// A size that the model's own names cannot express is "?".
std::string type_text(const ValueType& type) {
  std::vector<std::string> sizes;
  for (const Dim size : type.shape) {
    const bool is_named = std::ranges::all_of(
        size.symbols(), [](const Symbol* symbol) { return symbol->kind == Symbol::Kind::Named; });
    sizes.push_back(!is_named ? "?" : size.symbol() != nullptr ? size.symbol()->name : cat(size));
  }
  return cat(type.dtype, "[", join(sizes), "]");
}

/// Equal neighbours become one: "60 x float32[3]".
std::vector<std::string> counted_runs(const std::vector<std::string>& texts) {
  std::vector<std::string> runs;
  for (auto first = texts.begin(); first != texts.end();) {
    const auto end =
        std::find_if(first, texts.end(), [&](const auto& one) { return one != *first; });
    runs.push_back(end - first > 1 ? cat(end - first, " x ", *first) : *first);
    first = end;
  }
  return runs;
}

std::string types_text(const Types& types, bool counts_runs = true) {
  std::vector<std::string> texts;
  for (const ValueType& type : types) texts.push_back(type_text(type));
  if (texts.empty()) return "no value";
  if (texts.size() == 1) return texts[0];
  constexpr std::size_t most = 4;
  return cat("(", join_some(counts_runs && texts.size() > most ? counted_runs(texts) : texts, most),
             ")");
}

std::vector<std::string> find_open_dimensions(const Graph& graph, Assumptions known) {
  std::vector<std::string> open;
  for (const FeedType& feed : known.feeds)
    note_dimensions(graph[feed.port.node], feed.type.shape.fixed(), known.dimensions);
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

/// With the sizes that the states of a loop have in its first trip.
Bindings in_first_trip(const Program& program, ValueId value, Bindings sizes) {
  const auto* loop = program[value].as<prim::Loop>();
  for (std::size_t i = 0; loop != nullptr && i < loop->carried; ++i)
    sizes.bind(loop->binds, loop->carried_type(i).shape,
               sizes(program[program[value].inputs[i]].type.shape));
  return sizes;
}

/// Gives those of each origin.
std::map<OriginId, double> count_flops(const Program& program, const Bindings& sizes,
                                       NodeFacts& facts) {
  std::map<OriginId, double> by_origin;
  // What depends on a placeholder is the body of a loop, which the loop itself counts.
  std::vector<bool> is_in_body(program.size());
  for (ValueId value = 0; value < program.size(); ++value) {
    is_in_body[value] = program[value].as<prim::Placeholder>() != nullptr ||
                        std::ranges::any_of(program[value].inputs,
                                            [&](ValueId input) { return is_in_body[input]; });
    Symbols symbols;
    program.add_symbols_of(program[value], symbols);
    const double flops = is_in_body[value] || !sizes.has_all(symbols)
                             ? 0
                             : cost_of(program, value, in_first_trip(program, value, sizes)).flops;
    if (flops == 0) continue;
    facts.nodes[program.origin_of(value).node].flops += flops;
    facts.flops_by_op[program.origin_of(value).op] += flops;
    by_origin[program[value].origin] += flops;
  }
  return by_origin;
}

void add_calls(const Graph& graph, const Lowering& lowering,
               const std::map<OriginId, double>& flops, NodeFacts& facts) {
  lowering.for_each_outcome([&](const Lowering::Outcome& outcome) {
    NodeFacts::CallPath path;
    for (const Lowering::Step& step : outcome.calls) {
      if (graph.functions[step.function].is_initial) return;
      path.emplace_back(step.node, step.function);
    }
    NodeFacts::Call& call = facts.calls[path];
    if (!path.empty() && graph.functions[path.back().second].result == outcome.node) ++call.times;
    if (const auto own = flops.find(outcome.origin); own != flops.end())
      call.flops[outcome.node] += own->second;
    if (outcome.datum.is(Datum::Kind::Variable))
      call.variables[outcome.node].insert(lowering.state().variables()[outcome.datum.number].name);
    Types types;
    add_types(outcome.datum, types);
    if (!types.empty()) call.types[outcome.node].insert(types_text(types));
  });
}

}  // namespace

NodeFacts find_node_facts(const Graph& graph, const std::vector<NodeId>& nodes,
                          const Assumptions& known, const HostEvaluator& evaluate,
                          bool wants_calls) {
  NodeFacts facts{.open_dimensions = find_open_dimensions(graph, known)};
  std::vector<FeedType> feeds = assumed_feeds(graph, known);
  Symbols open;
  for (const FeedType& feed : feeds) add_symbols(feed.type.shape, open);
  Bindings ones;
  for (const Symbol* symbol : open) ones.bind(symbol, 1);

  // Rewrites would leave the instructions that they replace behind, to be counted twice.
  Builder builder(false, without_feeds(evaluate), LateSizes::Unknown);
  Lowering lowering(graph, std::move(feeds), builder);
  for (const NodeId id : nodes) {
    NodeFacts::Facts& node = facts.nodes[graph[id].name];
    const std::optional<Datum> datum = lowering.lower({id});
    if (!datum) continue;
    Types types;
    add_types(*datum, types);
    node.type = types_text(types);
    if (types.size() > 1) node.spelt_out_type = types_text(types, false);
    node.is_counted = std::ranges::all_of(
        types, [&](const ValueType& type) { return ones.has_all(type.count().symbols()); });
    if (node.is_counted && types.size() == 1) node.sized = ones.estimate(types[0]);
  }
  const std::map<OriginId, double> flops = count_flops(builder.program(), ones, facts);
  if (wants_calls) add_calls(graph, lowering, flops, facts);
  return facts;
}

}  // namespace tsrun
