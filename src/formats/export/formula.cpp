#include "formats/export/formula.h"

#include "formats/export/constants.h"
#include "frontend/analysis.h"
#include "frontend/check.h"
#include "frontend/problems.h"
#include "runtime/services.h"

namespace tsrun::exporting {
namespace {

/// The default of an input, if that is a constant of a shape that the input may have.
std::optional<Tensor> default_of(const Graph& graph, const FeedType& feed) {
  const HostEvaluator on_host = compute_output;
  Builder builder(false, without_feeds(on_host));
  const std::optional<Datum> datum = Lowering(graph, {}, builder).lower(feed.port);
  if (!datum) return std::nullopt;
  const Value value = to_value(builder, *datum);
  const auto fits = [](Dim own, Dim wanted) { return !wanted.is_fixed() || own == wanted; };
  if (!builder.is_constant(value) || !std::ranges::equal(value.shape(), feed.type.shape, fits))
    return std::nullopt;
  return compute(builder.program(), {value.id()})[0];
}

void add_assertions(const Program& program, std::vector<std::string>& nodes) {
  const std::vector<int> uses = count_uses(program);
  for (ValueId id = 0; id < program.size(); ++id) {
    if (uses[id] == 0) continue;
    if (const auto* loop = program[id].as<prim::Loop>()) add_assertions(*loop->body, nodes);
    const auto* host = program[id].as<prim::Host>();
    const std::string& node = program.origin_of(id).node;
    if (host != nullptr && host->effect == prim::Host::Effect::Fails &&
        std::ranges::count(nodes, node) == 0)
      nodes.push_back(node);
  }
}

std::string advice_for(std::span<const Symbol* const> open) {
  std::vector<std::string> names;
  for (const Symbol* symbol : open) {
    if (symbol->kind == Symbol::Kind::Named) names.push_back(symbol->name);
  }
  if (names.empty())
    return "give the inputs example feeds with -i or --feeds, which fix their shapes";
  return cat("fix the dimension with --dim, as in --dim ", names[0], "=8; the open ones are ",
             join_some(names));
}

class FormulaLowering {
 public:
  FormulaLowering(const Graph& graph, std::vector<FeedType> feeds, bool grows_loops)
      : graph_(graph),
        feeds_(std::move(feeds)),
        builder_(true, std::bind_front(&FormulaLowering::read, this), LateSizes::Unknown),
        lowering_(graph, feeds_, builder_, {.services = make_services({}, graph.file, {})}) {
    builder_.carries = false;
    builder_.grows_loops = grows_loops;
    for (const FeedType& feed : feeds_) add_symbols(feed.type.shape, open_);
  }

  Formula run(const std::vector<Fetch>& fetches) {
    const OutputList outputs = lower_outputs(fetches);
    Formula formula{
        .outputs = outputs.names(), .labels = outputs.labels(), .advice = advice_for(open_)};
    if (const std::optional<Error> error = lowering_.commit()) throw Error(*error);
    const Program& program = builder_.program();
    if (!program.kept.empty()) {
      throw refusal(
          program.origin_of(program.kept[0].value),
          cat("it assigns to the variable '", program.origins[program.kept[0].home].node, "'"))
          .hint("only inference can be exported; choose the results with -f");
    }
    if (formula.outputs.empty())
      throw Error("the model has no result to export").hint("name one with -f");
    // Also those of which only the shape counts.
    for (const Instruction& instruction : program.instructions) {
      const auto* input = instruction.as<prim::Input>();
      if (input != nullptr && input->source == prim::Input::Source::Feed)
        formula.inputs.try_emplace(input->index, described(feeds_[input->index]));
    }
    add_assertions(program, formula.assertions);
    // Dead code stays, since a composite may have an operand that its decomposition passes by.
    formula.program = builder_.finish();
    formula.program.effects.clear();
    return formula;
  }

 private:
  std::optional<Tensor> read(const Program& part, bool is_fed) {
    if (!is_fed) return compute_output(part);
    if (!undecided_) undecided_ = why_undecided(part);
    return std::nullopt;
  }

  Error why_undecided(const Program& part) {
    const Origin& origin = builder_.program().origins[builder_.origin()];
    if (!follows_from_sizes(part, part.outputs[0])) {
      return refusal(origin, "its form depends on the data")
          .hint(
              "a rank, an axis, a flag or a number of results must be known when the file is "
              "written, and the branches of a conditional must agree in them");
    }
    Symbols used;
    for (const Instruction& instruction : part.instructions) part.add_symbols_of(instruction, used);
    return refusal(origin, "its form depends on the size of an open dimension")
        .hint(advice_for(used));
  }

  OutputList lower_outputs(const std::vector<Fetch>& fetches) {
    OutputList outputs(builder_);
    std::optional<Error> missing;
    for (const Fetch& fetch : fetches) {
      const Port port = port_of_fetch(graph_, fetch);
      const Origin origin{fetch.name, "", graph_[port.node].span};
      if (const std::optional<Datum> datum = lowering_.lower(port)) {
        builder_.begin(origin);
        outputs.add(fetch, *datum);
      } else if (!missing) {
        missing = undecided_.value_or(why_missing(origin));
      }
    }
    throw_problems();
    if (missing) throw Error(*missing);
    return outputs;
  }

  Error why_missing(const Origin& origin) const {
    if (graph_.variables.empty())
      return refusal(origin, "its sizes are too intricate to stay open").hint(advice_for(open_));
    return refusal(origin, "it needs a variable").hint("--freeze turns variables into constants");
  }

  void throw_problems() const {
    std::vector<NodeError> found;
    for (const Lowering::Problem& problem : lowering_.problems()) {
      const Node& node = graph_[problem.node];
      found.push_back({problem.node, problem.error});
      if (!problem.is_missing_feed) continue;
      found.back().error =
          refusal({node.name, "", node.span}, "the input has no rank")
              .hint("declare its shape, as in float32[N, 4], or give it an example feed with -i");
    }
    if (!found.empty()) throw ErrorList(errors_for(graph_, found));
  }

  Formula::Input described(const FeedType& feed) const {
    const Node& node = graph_[feed.port.node];
    DeclaredType type = node.as<Node::Input>()->type;
    for (std::size_t axis = 0; const Dim size : feed.type.shape) {
      if (size.is_fixed()) (*type.shape)[axis] = {size.fixed()};
      ++axis;
    }
    return {node.name, std::move(type), feed.type.shape, default_of(graph_, feed)};
  }

  const Graph& graph_;
  std::vector<FeedType> feeds_;
  Builder builder_;
  Lowering lowering_;
  Symbols open_;
  std::optional<Error> undecided_;  ///< About the first value that lowering could not read.
};

}  // namespace

bool is_flag(const Node& node) {
  const auto* input = node.as<Node::Input>();
  return input != nullptr && input->fallback.kind != Operand::Kind::None && input->type.shape &&
         input->type.shape->empty();
}

Formula lower_formula(const Graph& graph, const ExportOptions& options, Flags flags,
                      bool grows_loops) {
  const auto is_fixed = [&](NodeId id) { return flags == Flags::Fixed && is_flag(graph[id]); };
  std::vector<FeedType> feeds = assumed_feeds(graph, {.dimensions = options.dimensions});
  std::erase_if(feeds, [&](const FeedType& feed) { return is_fixed(feed.port.node); });
  const std::vector<Fetch> fetches =
      options.fetches.empty() ? default_fetches(graph) : options.fetches;
  Formula formula = FormulaLowering(graph, std::move(feeds), grows_loops).run(fetches);

  std::vector<Port> ports;
  ports.reserve(fetches.size());
  for (const Fetch& fetch : fetches) ports.push_back(port_of_fetch(graph, fetch));
  const std::vector<bool> is_needed = find_needed_nodes(graph, ports);
  for (const NodeId id : graph.inputs()) {
    if (is_fixed(id) && is_needed[id]) formula.fixed_flags.push_back(graph[id].name);
  }
  return formula;
}

bool follows_from_sizes(const Program& program, ValueId value) {
  const Program part = extract(program, {value}, [](ValueId) { return std::nullopt; });
  return std::ranges::none_of(part.instructions, [](const Instruction& instruction) {
    return instruction.as<prim::Input>() != nullptr;
  });
}

Error refusal(const Origin& origin, std::string_view cause) {
  return Error("cannot export '", origin.node, "': ", cause).at(origin.span);
}

}  // namespace tsrun::exporting
