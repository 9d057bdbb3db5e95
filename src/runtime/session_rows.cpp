#include <algorithm>

#include "runtime/run.h"
#include "transforms/pipeline.h"
#include "transforms/vmap.h"

// How a session computes many rows at once.

namespace tsrun {
namespace {

/// No model can have a name with a space.
const Symbol* rows_symbol() { return Symbol::of("rows of a batch", Symbol::Kind::Unnamed); }

}  // namespace

const Program& Session::program_for(const std::vector<Feed>& feeds,
                                    const std::vector<Fetch>& fetches) {
  Run run(*this, feeds);
  return find_or_lower(run, fetches, false).program();
}

void Session::expect_change(const Feed& feed, std::size_t axis) {
  if (options_.open_sizes >= OpenSizes::Changing)
    open_axes_.open(port_of_feed(graph_, feed), feed.literal.tensor.rank(), axis);
}

Lowered::ForRows& Session::for_rows(Run& run, const std::vector<Fetch>& fetches,
                                    std::size_t first_of_row) {
  Lowered& lowered = find_or_lower(run, fetches, false);
  if (lowered.for_rows) return *lowered.for_rows;
  const Profiler::Scope compiling(profiler(), Stage::Compile);
  Lowered::ForRows& rows = lowered.for_rows.emplace();
  // If lowering read a row's values, another row may need another program.
  for (const ValueGuard& guard : lowered.value_guards) {
    if (!row_value_bytes(guard.plan->program(), first_of_row).empty()) return rows;
  }
  // The passes know the shapes of one row.
  const Program program = run_passes(lowered.program(), options_.optimize, context_.verifies);
  rows.row_bytes = row_value_bytes(program, first_of_row);
  for (const ValueId output : program.outputs)
    rows.row_bytes.push_back(program[output].type.bytes());
  rows.program = vmap(program, first_of_row, Dim::of(rows_symbol()));
  return rows;
}

std::optional<std::size_t> Session::row_bytes(const std::vector<Feed>& feeds,
                                              const std::vector<Fetch>& fetches,
                                              std::size_t first_of_row) {
  Run run(*this, feeds);
  const Lowered::ForRows& rows = for_rows(run, fetches, first_of_row);
  if (!rows.program) return std::nullopt;
  std::int64_t largest = 1;
  for (const Dim bytes : rows.row_bytes) largest = std::max(largest, run.sizes.estimate(bytes));
  return largest;
}

std::optional<std::vector<NamedTensor>> Session::run_rows(const std::vector<Feed>& feeds,
                                                          const std::vector<Fetch>& fetches,
                                                          std::size_t first_of_row,
                                                          const Tensor& steps) {
  Run run(*this, feeds);
  // The guards read no row, so they need only the types of one.
  for (FeedType& feed : std::span(run.types).subspan(first_of_row))
    feed.type.shape.erase(feed.type.shape.begin());
  Lowered::ForRows& rows = for_rows(run, fetches, first_of_row);
  if (!rows.plan) {
    Program program = rows.program.value();
    program.usual.bind(rows_symbol(), steps.count());
    rows.plan = make_plan(std::move(program));
    if (options_.on_new_plan) options_.on_new_plan(*rows.plan);
  }
  run.steps = steps;
  run.sizes.bind(rows_symbol(), steps.count());
  std::optional<std::vector<Tensor>> outputs = rows.plan->run(std::ref(run), run.sizes);
  if (!outputs) return std::nullopt;
  std::vector<NamedTensor> results;
  for (Tensor& tensor : *outputs)
    results.push_back({current().names[results.size()], std::move(tensor)});
  has_completed_ = true;
  return results;
}

}  // namespace tsrun
