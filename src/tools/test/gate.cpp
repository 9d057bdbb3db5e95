#include "tools/test/gate.h"

#include <cmath>

#include "formats/native/spelling.h"
#include "frontend/analysis.h"
#include "grammar/expression.h"
#include "io/file.h"
#include "tools/test/assertion.h"
#include "tools/test/metric_graph.h"

namespace tsrun {
namespace {

/// The hints of a source name the options of `batch`.
auto open_rows(const batch::RowInputs& inputs, const batch::SourceOptions& from) {
  try {
    return batch::open_rows(inputs, from);
  } catch (Error& error) {
    if (!error.hints().empty())
      error.hint("a case picks columns with `columns: {NAME: [a, b]}`, and has `feeds` for -i");
    throw;
  }
}

std::int64_t tally_rows(const TestCase& test, const Graph& model, Context& context,
                        SessionOptions options, std::vector<Tally>& tallies) {
  MetricGraph extended(model, test);
  std::ranges::copy(extended.tallies(), std::back_inserter(tallies));
  extended.type_columns(
      context,
      {.placement = {"cpu"}, .restore = options.restore, .print = [](std::string_view) {}});
  Graph& graph = extended.graph();
  const batch::RowInputs inputs(graph, test.feeds, extended.fetches());
  batch::open_batch_axes(inputs, graph);
  batch::SourceOptions from = extended.source_options(inputs);
  from.warn = [print = options.print](const std::string& place, const std::string& message) {
    print(printable(cat(place, ": warning: ", message)) + "\n");
  };
  const int threads = context.devices.options().threads > 0 ? context.devices.options().threads
                                                            : cpu::available_threads();
  batch::Preparation preparation(graph, inputs, test.feeds, extended.fetches(), threads);

  options.placement.expected_runs = batch::expected_runs;
  Session session(graph, context, std::move(options));
  run_steps(test, session);
  batch::Runner runner(session, test.feeds, extended.fetches(), 0);
  from.trained_on = session.restored_columns();
  const std::int64_t rows = batch::walk_rows(
      *tsrun::open_rows(inputs, from), std::array{&runner},
      {.preparation = preparation.is_empty() ? nullptr : &preparation,
       .threads = threads,
       .devices = &session.devices()},
      [&](const batch::RowPlace& place, std::span<const batch::RowResults> results) {
        if (results[0].all->size() != extended.fetches().size())
          throw Error("each metric must have a value").at(test.span);
        extended.check_row(results[0]);
        for (Tally& tally : tallies) tally.add(place, results[0]);
      });
  if (rows > 1) extended.check_reductions();
  return rows;
}

/// The metrics as constants, and `rows` unless one has that name.
Graph graph_of(const Measures& measures) {
  Graph graph;
  for (const Measure& metric : measures.metrics)
    graph.add({Node::Define{Operand::of(Literal{
                   .tensor = Tensor::scalar(metric.value), .has_dtype = false, .is_wide = true})},
               metric.name, Node::Role::Constant});
  if (!graph.find("rows"))
    graph.add({Node::Define{Operand::integer(measures.rows)}, "rows", Node::Role::Constant});
  return graph;
}

struct Verdict {
  std::optional<Error> failure;
  std::vector<Fetch> subjects;
};

Verdict judge(const Doc& expression, const Measures& measures, Context& context) {
  Graph graph = graph_of(measures);
  Assertion assertion(graph, expression);
  const auto evaluate = [&](const std::vector<Fetch>& fetches) {
    return Session(graph, context, {.placement = {"cpu"}}).run({}, fetches);
  };
  const std::vector<NamedTensor> results = evaluate({assertion.fetch()});
  return {assertion.check(results.empty() ? nullptr : &results[0].tensor, evaluate),
          assertion.subjects()};
}

/// One part in a hundred beyond the value, and rounded outwards.
std::string bound_for(const std::string& metric, double value, bool is_lower) {
  constexpr double margin = 0.01;
  const std::string name = is_identifier(metric) ? metric : cat("`", metric, "`");
  if (value == 0) return cat(name, is_lower ? " >= 0" : " <= 0");
  const double beyond = value + (is_lower ? -margin : margin) * std::abs(value);
  const double unit = std::pow(10, std::floor(std::log10(std::abs(beyond))) - 2);
  return cat(
      name, is_lower ? " >= " : " <= ",
      significant((is_lower ? std::floor(beyond / unit) : std::ceil(beyond / unit)) * unit, 4));
}

/// Whether it compares a name with a number, so that only the number is its own.
bool is_plain_bound(const Doc& assertion) {
  using Syntax = grammar::Expression::Kind;
  const grammar::Expression whole = grammar::parse_expression(assertion.as_string("an assertion"));
  if (whole.kind != Syntax::Chain || whole.children.size() != 2 ||
      whole.children[1].label.find_first_of("<>") != 0)
    return false;
  const grammar::Expression& right = whole.children[1];
  return whole.children[0].children.empty() &&
         (right.kind == Syntax::Prefix ? right.children[0] : right).kind == Syntax::Number;
}

class Gate {
 public:
  Gate(const TestCase& test, Context& context) : test_(test), context_(context) {
    for (const Metric& metric : test.metrics) outcome_.measures.metrics.push_back({metric.name, 1});
  }

  GateOutcome run(const Graph& model, SessionOptions options) {
    Measures& measures = outcome_.measures;
    is_untrained_ = options.restore.empty() && test_.run.empty() && needs_training(model);
    // A slip in an assertion should not wait for all the rows.
    for (const Doc& assertion : test_.assertions) judge(assertion, measures, context_);
    measures.rows = tally_rows(test_, model, context_, std::move(options), tallies_);
    if (measures.rows == 0)
      throw Error("there are no rows, so nothing is checked").in_file(display_name(test_.rows));
    for (std::size_t i = 0; i < tallies_.size(); ++i) measures.metrics[i] = tallies_[i].measure();
    for (std::size_t i = 0; i < test_.assertions.size(); ++i) check(i);
    if (test_.assertions.empty()) propose_bounds();
    return outcome_;
  }

 private:
  void check(std::size_t number) {
    const Doc& assertion = test_.assertions[number];
    auto [failure, subjects] = judge(assertion, outcome_.measures, context_);
    for (Measure& metric : outcome_.measures.metrics) {
      if (std::ranges::count(subjects, metric.name, &Fetch::name) > 0)
        metric.bounds += cat(metric.bounds.empty() ? "" : "; ", assertion.as_string("an assertion"),
                             failure ? " FAILS" : "");
    }
    if (!failure) return;
    for (std::size_t i = 0; i < tallies_.size(); ++i) {
      const std::string& name = outcome_.measures.metrics[i].name;
      const double value = outcome_.measures.metrics[i].value;
      if (std::ranges::count(subjects, name, &Fetch::name) == 0) continue;
      const bool is_too_low = !holds_if_lower(assertion, i);
      failure
          ->hint("'", name, "' is ", significant(value, 6), " over ",
                 counted(outcome_.measures.rows, "row"))
          .hint(tallies_[i].worst_rows(is_too_low, display_name(test_.rows)));
      if (can_bound(i, is_too_low) && is_plain_bound(assertion))
        outcome_.bounds.replaced[number] = bound_for(name, value, is_too_low);
    }
    if (is_untrained_)
      failure->hint("the variables have their initial values; `restore: FILE` loads trained ones");
    outcome_.failures.push_back(*failure);
  }

  /// Which way a metric would have to go tells which rows are the worst. A root is defined only
  /// down to 0.
  bool holds_if_lower(const Doc& assertion, std::size_t metric) const {
    Measures lowered = outcome_.measures;
    return std::ranges::any_of(std::array{-HUGE_VAL, 0.0}, [&](double value) {
      lowered.metrics[metric].value = std::fmin(value, outcome_.measures.metrics[metric].value);
      return !judge(assertion, lowered, context_).failure;
    });
  }

  /// No share can fall below 0.
  bool can_bound(std::size_t metric, bool is_lower) const {
    const double value = outcome_.measures.metrics[metric].value;
    return std::isfinite(value) && !(is_lower && value == 0 && tallies_[metric].is_share());
  }

  /// For all the metrics or for none, so that no metric seems to be checked and is not.
  void propose_bounds() {
    Error& failure =
        outcome_.failures.emplace_back(Error("this case checks nothing").at(test_.span));
    std::vector<std::string> bounds;
    for (std::size_t i = 0; i < tallies_.size(); ++i) {
      const Measure& metric = outcome_.measures.metrics[i];
      const std::size_t before = bounds.size();
      for (const bool is_lower : {true, false}) {
        if (can_bound(i, is_lower) && tallies_[i].should_be_high() != !is_lower)
          bounds.push_back(bound_for(metric.name, metric.value, is_lower));
      }
      if (bounds.size() > before) continue;
      failure.hint("give it `assert`; '", metric.name, "' is ", significant(metric.value, 6),
                   ", for which --update records no bound");
      return;
    }
    failure.hint("give it `assert`; --update records its metrics as bounds");
    outcome_.bounds.added = std::move(bounds);
  }

  const TestCase& test_;
  Context& context_;
  std::vector<Tally> tallies_;
  GateOutcome outcome_;
  bool is_untrained_ = false;
};

}  // namespace

GateOutcome run_gate(const TestCase& test, const Graph& model, Context& context,
                     SessionOptions options) {
  return Gate(test, context).run(model, std::move(options));
}

}  // namespace tsrun
