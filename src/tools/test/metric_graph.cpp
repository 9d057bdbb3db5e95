#include "tools/test/metric_graph.h"

#include <re2/re2.h>

#include "formats/native/reader.h"
#include "formats/native/written_text.h"
#include "frontend/analysis.h"
#include "grammar/expression.h"
#include "io/file.h"
#include "ops/registry.h"
#include "tools/test/row_reductions.h"
#include "tools/test/widening.h"

namespace tsrun {
namespace {

/// A column is first taken for one number in each row, which is how a batch has its labels.
constexpr std::array guessed_dtypes = {DType::Float64, DType::Int64, DType::String, DType::Bool};
constexpr std::size_t guesses = 2 * guessed_dtypes.size();
constexpr int most_tries = 100;

void add_names(const grammar::Expression& expression, std::vector<std::string>& names) {
  using Syntax = grammar::Expression::Kind;
  if (expression.kind == Syntax::Name) names.emplace_back(expression.token);
  if (expression.kind == Syntax::QuotedName) names.push_back(grammar::unquote(expression.token));
  for (const grammar::Expression& child : expression.children) add_names(child, names);
}

std::vector<std::string> names_in(const Doc& expression) {
  std::vector<std::string> names;
  add_names(WrittenText(expression, "a metric").parse(grammar::parse_expression), names);
  return names;
}

/// Lines of text have no header, and need not even be a table.
std::vector<std::string> headings_of(const Graph& graph, const std::string& rows) {
  if (has_unpacked_extension(rows, {".txt"})) return {};
  return batch::column_names(graph, {.path = rows});
}

}  // namespace

MetricGraph::MetricGraph(Graph model, const TestCase& test)
    : graph_(std::move(model)), test_(test), first_added_(graph_.size()) {
  add_columns();
  for (const Metric& metric : test.metrics) add_metric(metric);
  std::vector<NodeId> inputs;
  for (Column& column : columns_) {
    inputs.push_back(column.input);
    watch_gaps(column);
  }
  widen_what_meets(graph_, inputs);
}

void MetricGraph::add_columns() {
  std::set<std::string> offered;
  for (const std::string& heading : headings_of(graph_, test_.rows))
    offered.insert(lower_case(heading));
  for (const auto& [name, selection] : test_.columns) offered.erase(lower_case(selection));
  for (const auto& [name, selection] : test_.columns) offered.insert(lower_case(name));
  for (const Metric& metric : test_.metrics) {
    for (const Doc& expression : metric.expressions) {
      for (const std::string& name : names_in(expression)) {
        if (offered.contains(lower_case(name))) add_column(name, expression.span());
      }
    }
  }
}

/// A classifier often has a result named like the column of right answers. The column wins.
void MetricGraph::add_column(const std::string& name, const Span& span) {
  const std::optional<Port> node = graph_.find(name);
  if (std::ranges::count(columns_, name, &Column::name) > 0 ||
      (node && graph_[node->node].as<Node::Input>() != nullptr))
    return;
  std::string free = name;
  while (graph_.find(free)) free += " (column)";
  set_guess(columns_.emplace_back(
                Column{name, graph_.add({Node::Input{}, free, Node::Role::Named, span})}),
            0);
}

void MetricGraph::add_metric(const Metric& metric) {
  std::vector<Port> ports;
  const Column* hiding = nullptr;
  for (const Doc& expression : metric.expressions) {
    const NodeId first = graph_.size();
    ports.push_back(
        *graph_.find(fetches_.emplace_back(Fetch{add_expression(graph_, expression)}).name));
    for (NodeId id = first; id < graph_.size(); ++id) {
      change_operands(graph_[id], [&](Operand& operand) {
        for (const Column& column : columns_) {
          if (operand.port != graph_.find(column.name) || operand.port.node == column.input)
            continue;
          operand.port = {column.input};
          hiding = &column;
        }
      });
    }
  }
  refuse_own_labels(metric);
  const std::size_t first_result = fetches_.size() - ports.size();
  tallies_.emplace_back(metric, first_result,
                        metric.kind == Metric::Kind::Mean && fetch_sides(ports[0].node));
  if (metric.kind != Metric::Kind::Auc) watch_reductions(metric, ports[0].node);
  const std::vector<bool> needed = find_needed_nodes(graph_, ports);
  if (hiding == nullptr || std::count(needed.begin(), needed.begin() + first_added_, true) > 0)
    return;
  throw Error("the metric '", metric.name, "' does not use the model, since '", hiding->name,
              "' is the column of that name")
      .at(metric.expressions[0].span())
      .hint("the model's node is `", hiding->name, ":0`, with the backquotes");
}

/// If the column of right answers is missing, its name may still be that of the model's own answer,
/// with which the model always agrees.
void MetricGraph::refuse_own_labels(const Metric& metric) const {
  std::set<std::string> computed;
  for (const Doc& expression : metric.expressions) {
    for (const std::string& name : names_in(expression)) {
      const std::optional<Port> node = graph_.find(name);
      if (node && graph_[node->node].as<Node::Input>() == nullptr &&
          graph_[node->node].role != Node::Role::Constant &&
          std::ranges::count(columns_, name, &Column::name) == 0)
        computed.insert(name);
    }
  }
  for (const std::string& name : computed) {
    if (computed.size() == 1 || !RE2::FullMatch(name, "(?i)(labels?|targets?|class)") ||
        std::ranges::count(graph_.outputs, name) == 0)
      continue;
    throw Error("the rows have no column '", name, "', so this would be the model's own output")
        .at(metric.expressions[0].span())
        .hint("pick the column with `columns: {", name, ": NAME}`, or write `", name,
              ":0` in backquotes if you mean the output");
  }
}

/// Those of `A == B` make a confusion matrix. Gives whether it is such a node.
bool MetricGraph::fetch_sides(NodeId comparison) {
  const auto* apply = graph_[comparison].as<Node::Apply>();
  if (apply == nullptr || apply->op->name != "equal") return false;
  const std::vector<Operand> sides = apply->arguments;
  for (const Operand& side : sides) fetch(Node::Define{side}, comparison);
  return true;
}

void MetricGraph::fetch(Node::Body body, NodeId beside) {
  const std::string name = cat(graph_[beside].name, " ", graph_.size());
  graph_.add({std::move(body), name});
  fetches_.push_back({name});
}

void MetricGraph::watch_reductions(const Metric& metric, NodeId value) {
  const Op& size = registry().at("size");
  for (const NodeId id : find_row_reductions(graph_, value, metric.kind)) {
    reductions_.push_back({id, &metric, fetches_.size()});
    std::vector<Operand> arguments(size.params.size());
    arguments[0] = graph_[id].as<Node::Apply>()->arguments[0];
    fetch(Node::Apply{&size, arguments}, id);
  }
}

/// A comparison would turn a gap into a silent "false". A metric that asks for gaps may have them.
void MetricGraph::watch_gaps(Column& column) {
  const std::vector<bool> depends = find_dependents(graph_, {column.input});
  for (NodeId id = first_added_; id < graph_.size(); ++id) {
    const auto* apply = graph_[id].as<Node::Apply>();
    if (depends[id] && apply != nullptr &&
        RE2::FullMatch(apply->op->name, "is_nan|is_finite|impute"))
      return;
  }
  column.result = fetches_.size();
  fetch(Node::Define{Operand::of(Port{column.input})}, column.input);
}

void MetricGraph::check_row(const batch::RowResults& results) {
  for (const Column& column : columns_) {
    if (column.result && count_nans(results.view(*column.result)) > 0)
      throw Error("the column '", column.name, "' has no value here")
          .hint("a metric can allow for that, as in where(is_nan(", column.name, "), 0, ...)");
  }
  for (Reduction& reduction : reductions_)
    reduction.has_several = reduction.has_several || results.number(reduction.size, 0) > 1;
}

void MetricGraph::check_reductions() const {
  for (const Reduction& reduction : reductions_) {
    if (!reduction.has_several) throw reduces_one_number(graph_[reduction.node], *reduction.metric);
  }
}

void MetricGraph::set_guess(Column& column, std::size_t guess) {
  column.guess = guess;
  const DType dtype = guessed_dtypes.at(guess % guessed_dtypes.size());
  const auto shape =
      guess < guessed_dtypes.size() ? std::optional(std::vector<Dimension>(1)) : std::nullopt;
  graph_[column.input].body = Node::Input{.type = {dtype, shape}, .is_weak = true};
}

batch::SourceOptions MetricGraph::source_options(const batch::RowInputs& inputs) const {
  batch::SourceOptions source{.path = test_.rows,
                              .warn = [](const std::string&, const std::string&) {}};
  std::map<std::string, std::string> picks(test_.columns.begin(), test_.columns.end());
  for (const Column& column : columns_) {
    const std::string& name = graph_[column.input].name;
    const auto picked = picks.extract(column.name);
    const batch::RowInput* input = inputs.named(name);
    if (input == nullptr) continue;
    if (column.name == "path" && batch::names_folder(source)) {
      source.path_input = input;
    } else if (picked || name != column.name) {
      source.picks.push_back({input, picked ? picked.mapped() : column.name});
    }
  }
  for (const auto& [name, selection] : picks) {
    if (const batch::RowInput* input = inputs.named(name))
      source.picks.push_back({input, selection});
  }
  return source;
}

/// Whether the column can be read from the first row. Its place in the source does not depend on
/// its type, so the others are left out.
bool MetricGraph::can_read(const Column& column) const {
  if (batch::names_folder({.path = test_.rows}))
    return graph_[column.input].as<Node::Input>()->type.dtype == DType::String;
  const batch::RowInputs inputs(graph_, {}, {{graph_[column.input].name}});
  try {
    batch::first_row(*batch::open_rows(inputs, source_options(inputs)));
    return true;
  } catch (const Error&) {
    return false;
  }
}

bool MetricGraph::can_lower(const Fetch& fetch, Context& context,
                            const SessionOptions& options) const {
  Graph graph = graph_;
  const batch::RowInputs inputs(graph, test_.feeds, fetches_);
  batch::open_batch_axes(inputs, graph);
  Session session(graph, context, options);
  batch::SourceOptions source = source_options(inputs);
  source.trained_on = session.restored_columns();
  try {
    if (const std::optional<batch::Group> row = batch::first_row(*batch::open_rows(inputs, source)))
      batch::Runner(session, test_.feeds, {fetch}, 1).check(*row);
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// Tries each combination of their guesses, until one is `right`. If none is, they stay as they
/// were.
bool MetricGraph::search(std::span<Column* const> columns, const std::function<bool()>& right) {
  if (columns.empty()) return right();
  Column& column = *columns.back();
  const std::size_t before = column.guess;
  for (const std::size_t guess : column.readable) {
    if (guess < before) continue;
    set_guess(column, guess);
    if (search(columns.first(columns.size() - 1), right)) return true;
  }
  set_guess(column, before);
  return false;
}

void MetricGraph::type_columns(Context& context, const SessionOptions& options) {
  for (Column& column : columns_) {
    for (std::size_t guess = 0; guess < guesses; ++guess) {
      set_guess(column, guess);
      if (can_read(column)) column.readable.push_back(guess);
    }
    set_guess(column, column.readable.empty() ? 0 : column.readable[0]);
  }
  for (const Fetch& fetch : fetches_) {
    const std::vector<bool> needed = find_needed_nodes(graph_, {*graph_.find(fetch.name)});
    std::vector<Column*> used;
    for (Column& column : columns_) {
      if (needed[column.input]) used.push_back(&column);
    }
    // A metric that is wrong in any case then fails with the first guess.
    int tries = 0;
    if (!used.empty())
      search(used, [&] { return ++tries <= most_tries && can_lower(fetch, context, options); });
  }
}

}  // namespace tsrun
