#include "tools/diff/over_rows.h"

#include "io/file.h"
#include "tools/diff/pairing.h"

namespace tsrun {
namespace {

/// Beside the worst one.
constexpr std::size_t sampled_rows = 3;

void add_to(Drift& all, const Drift& row) {
  const Drift before = all;
  if (all.mismatch.empty() && (row.excess > all.excess || all.count == 0)) all = row;
  all.count = before.count + row.count;
  all.wrong = before.wrong + row.wrong;
  all.unequal = before.unequal + row.unequal;
  all.largest = std::max(before.largest, row.largest);
}

/// One side, ready for rows.
struct Streamed {
  explicit Streamed(const Side& side)
      : session(side.graph, side.context, for_stream(side.options)) {
    for (const std::string& node : side.run_first) session.run(side.feeds, {{node}});
    runner.emplace(session, side.feeds, side.fetches, 0);
  }

  static SessionOptions for_stream(SessionOptions options) {
    options.placement.expected_runs = batch::expected_runs;
    return options;
  }

  Session session;
  std::optional<batch::Runner> runner;
};

class RowComparer {
 public:
  RowComparer(const Side& reference, Side& candidate, const Limits& limits)
      : pairs_(reference.graph, candidate.graph),
        are_outputs_(reference.fetches == default_fetches(reference.graph)),
        limits_(limits),
        is_widened_(reference.options.precision == Precision::Float64) {
    candidate.fetches.clear();
    for (Fetch fetch : reference.fetches) {
      fetch.name = other_name(fetch.name);
      if (!fetch.name.empty()) candidate.fetches.push_back(fetch);
    }
  }

  void add(const batch::RowPlace& place, std::span<const batch::RowResults> sides) {
    const batch::Results& wanted = *sides[0].all;
    const batch::Results& got = *sides[1].all;
    // The rows of one block of results share their labels.
    const bool starts_block = sides[0].row == 0 || sides[1].row == 0;
    if (wanted.empty()) throw Error("there is no value to compare").hint("name one with --fetch");
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      OutputDrift& output = output_named(wanted[i].name);
      const auto result = std::ranges::find(got, output.other_name, &batch::Result::name);
      if (result == got.end()) {
        output.drift = {.mismatch = "the candidate lacks it", .excess = HUGE_VAL};
        continue;
      }
      if (starts_block) {
        if (const std::string other = labels_mismatch(result->labels, wanted[i].labels);
            !other.empty())
          output.drift = {.mismatch = other, .excess = HUGE_VAL};
      }
      if (compare(output, place, sides[1].view(result - got.begin()), sides[0].view(i)))
        worst_rows_[output.name] = sides[0].feeds();
    }
    if (first_rows_.size() < sampled_rows) first_rows_.push_back(sides[0].feeds());
  }

  std::vector<OutputDrift> outputs() const {
    std::vector<OutputDrift> outputs = outputs_;
    for (OutputDrift& output : outputs) {
      if (!has_value_ && output.blank.empty() && !output.drift.differs())
        output.blank = "without a finite value";
    }
    return outputs;
  }

  /// The first rows, and the worst of an output that differs. Labels tell less than scores.
  std::vector<std::vector<Feed>> sample(std::vector<OutputDrift> outputs) const {
    std::erase_if(outputs, [&](const OutputDrift& one) { return !worst_rows_.contains(one.name); });
    const auto telling = std::ranges::max_element(outputs, {}, [](const OutputDrift& one) {
      return std::pair(one.has_other_values(), is_float(one.type.dtype));
    });
    std::vector<std::vector<Feed>> rows = first_rows_;
    if (telling != outputs.end()) rows.push_back(worst_rows_.at(telling->name));
    return rows;
  }

 private:
  /// Gives whether it is the worst so far of the rows that differ.
  bool compare(OutputDrift& output, const batch::RowPlace& place, const Tensor& got,
               const Tensor& want) {
    output.type = got.type();
    has_value_ = has_value_ || shows_value(want);
    if (want.count() > 0 && count_nans(want) == want.count()) output.blank = "all NaN in a row";
    if (got.dtype() != want.dtype() && is_float(got.dtype()) && !is_widened_)
      output.former_dtype = want.dtype();
    const Drift drift = measure_drift(got, want, limits_);
    add_to(output.drift, drift);
    if (!output.likeness) output.likeness.emplace();
    const bool is_worst = output.likeness->add(place, got, want);
    return drift.unequal > 0 && (is_worst || !worst_rows_.contains(output.name));
  }

  std::string other_name(const std::string& name) const {
    return are_outputs_ ? pairs_.for_output(name) : pairs_.for_fetch(name);
  }

  OutputDrift& output_named(const std::string& name) {
    if (const auto known = std::ranges::find(outputs_, name, &OutputDrift::name);
        known != outputs_.end())
      return *known;
    const std::string other = other_name(name);
    return outputs_.emplace_back(
        OutputDrift{.name = name,
                    .other_name = other,
                    .is_dropped = are_outputs_ && pairs_.is_inner_node(other)});
  }

  OutputPairs pairs_;
  bool are_outputs_;
  Limits limits_;
  bool is_widened_;
  std::vector<OutputDrift> outputs_;
  std::vector<std::vector<Feed>> first_rows_;
  std::map<std::string, std::vector<Feed>> worst_rows_;
  bool has_value_ = false;
};

/// Gives whether it applies to any.
bool hold_to(std::vector<OutputDrift>& outputs, std::string_view what, double bound,
             std::optional<double> (Likeness::*measure)() const) {
  bool applies = false;
  for (OutputDrift& output : outputs) {
    if (!output.likeness || output.likeness->is_one_number()) continue;
    const std::optional<double> value = (*output.likeness.*measure)();
    if (!value) continue;
    applies = true;
    if (!output.missed_bounds) output.missed_bounds.emplace();
    if (!(*value >= bound)) output.missed_bounds->push_back(cat(what, " is below ", bound));
  }
  return applies;
}

/// Labels have no cosine, but may change as often as the argmax of scores that have one.
void let_labels_follow_scores(std::vector<OutputDrift>& outputs) {
  double least = HUGE_VAL;
  for (const OutputDrift& output : outputs) {
    if (output.missed_bounds && output.likeness)
      least = std::min(least, output.likeness->agreement().value_or(1));
  }
  for (OutputDrift& output : outputs) {
    if (!output.missed_bounds && output.likeness && output.likeness->agreement() >= least)
      output.missed_bounds.emplace();
  }
}

/// An output that no bound applies to stays with the tolerance.
void hold_to_bounds(std::vector<OutputDrift>& outputs, const RowsToCompare& rows) {
  const auto refuse = [&](std::string_view option, std::string_view lacking) {
    if (std::ranges::all_of(outputs,
                            [](const OutputDrift& one) { return one.likeness.has_value(); }))
      throw Error(option, " would check nothing, since no output has ", lacking)
          .hint("without it, the values are held to --rtol and --atol");
  };
  if (rows.min_cosine &&
      !hold_to(outputs, "its least cosine", *rows.min_cosine, &Likeness::cosine_min))
    refuse("--min-cosine", "several floats in a row");
  if (rows.min_agreement &&
      !hold_to(outputs, "its agreement", *rows.min_agreement, &Likeness::agreement))
    refuse("--min-agreement", "classes");
  let_labels_follow_scores(outputs);
}

}  // namespace

Comparison compare_over_rows(const Side& reference, Side& candidate, std::span<Graph> graphs,
                             RowsToCompare rows, const Limits& limits) {
  RowComparer comparer(reference, candidate, limits);
  const batch::RowInputs inputs(reference.graph, reference.feeds, reference.fetches);
  batch::open_batch_axes(inputs, graphs.front());
  batch::open_batch_axes(batch::RowInputs(candidate.graph, candidate.feeds, candidate.fetches),
                         graphs.back());
  Streamed ours(reference);
  Streamed theirs(candidate);
  for (const batch::RowInput& input : inputs.all()) {
    for (const Feed& own : translate_feeds({{input.name}}, reference.graph, candidate.graph))
      theirs.runner->rename(input.name, own.name);
  }
  rows.source.picks = batch::read_picks(rows.columns, inputs);
  rows.source.trained_on = ours.session.restored_columns();
  const std::int64_t count = batch::walk_rows(
      *batch::open_rows(inputs, rows.source), std::array{&*ours.runner, &*theirs.runner},
      {.threads = rows.source.threads}, std::bind_front(&RowComparer::add, &comparer));
  Comparison comparison{.reference = reference.label,
                        .candidate = candidate.label,
                        .outputs = comparer.outputs(),
                        .rows = display_name(rows.source.path)};
  if (count == 0) throw Error("there are no rows, so nothing is compared").in_file(comparison.rows);
  hold_to_bounds(comparison.outputs, rows);
  if (std::ranges::all_of(comparison.outputs,
                          [](const OutputDrift& output) { return output.drift.unequal == 0; }))
    return comparison;
  try {
    comparison.added_errors =
        find_added_errors(reference, candidate, comparer.sample(comparison.outputs));
  } catch (const Error& error) {
    comparison.trace_failure = error.message();
  }
  return comparison;
}

}  // namespace tsrun
