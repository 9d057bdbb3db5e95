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
    if (wanted.empty()) throw Error("there is no value to compare").hint("name one with --fetch");
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      OutputDrift& output = output_named(wanted[i].name);
      const auto result = std::ranges::find(got, output.other_name, &batch::Result::name);
      if (result == got.end()) {
        output.drift = {.mismatch = "the candidate lacks it", .excess = HUGE_VAL};
        continue;
      }
      const Tensor want = sides[0].view(i);
      const Tensor own = sides[1].view(result - got.begin());
      output.type = own.type();
      if (count_nans(want) > 0 && count_nans(want) == want.count())
        output.blank = "all NaN in a row";
      if (own.dtype() != want.dtype() && is_float(own.dtype()) && !is_widened_)
        output.former_dtype = want.dtype();
      add_to(output.drift, measure_drift(own, want, limits_));
      if (!output.likeness) output.likeness.emplace();
      if (output.likeness->add(place, own, want) && i == 0) worst_row_ = sides[0].feeds();
    }
    if (first_rows_.size() < sampled_rows) first_rows_.push_back(sides[0].feeds());
  }

  std::vector<OutputDrift>& outputs() { return outputs_; }

  std::vector<std::vector<Feed>> sample() const {
    std::vector<std::vector<Feed>> rows = first_rows_;
    if (!worst_row_.empty()) rows.push_back(worst_row_);
    return rows;
  }

 private:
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
  std::vector<Feed> worst_row_;
};

void hold_to_bounds(std::vector<OutputDrift>& outputs, const RowsToCompare& rows) {
  const auto hold = [&](std::string_view option, std::string_view what, std::optional<double> bound,
                        std::optional<double> (Likeness::*measure)() const) {
    bool applies = false;
    for (OutputDrift& output : outputs) {
      const std::optional<double> value =
          bound && output.likeness ? (*output.likeness.*measure)() : std::nullopt;
      if (!value) continue;
      applies = applies || !output.likeness->is_one_number();
      if (!(*value >= *bound)) output.missed_bounds->push_back(cat(what, " is below ", *bound));
    }
    if (bound && !applies && std::ranges::all_of(outputs, [](const OutputDrift& output) {
          return output.likeness.has_value();
        }))
      throw Error(option, " would check nothing, since no output has ",
                  option == "--min-cosine" ? "several floats in a row" : "classes")
          .hint("without it, the values are held to --rtol and --atol");
  };
  if (!rows.min_cosine && !rows.min_agreement) return;
  for (OutputDrift& output : outputs) output.missed_bounds.emplace();
  hold("--min-cosine", "its least cosine", rows.min_cosine, &Likeness::cosine_min);
  hold("--min-agreement", "its agreement", rows.min_agreement, &Likeness::agreement);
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
                        .outputs = std::move(comparer.outputs()),
                        .rows = display_name(rows.source.path)};
  if (count == 0) throw Error("there are no rows, so nothing is compared").in_file(comparison.rows);
  hold_to_bounds(comparison.outputs, rows);
  if (std::ranges::all_of(comparison.outputs,
                          [](const OutputDrift& output) { return output.drift.unequal == 0; }))
    return comparison;
  try {
    comparison.added_errors = find_added_errors(reference, candidate, comparer.sample());
  } catch (const Error& error) {
    comparison.trace_failure = error.message();
  }
  return comparison;
}

}  // namespace tsrun
