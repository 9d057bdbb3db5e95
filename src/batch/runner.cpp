#include "batch/runner.h"

#include <bit>

#include "batch/stack.h"
#include "core/current_error.h"

namespace tsrun::batch {
namespace {

constexpr std::size_t most_recipes = 64;
constexpr std::size_t most_stacks = 8;

// A default batch has this many rows, or fewer if its largest value would take more bytes.
constexpr std::size_t usual_rows = 1024;
constexpr std::size_t most_value_bytes = std::size_t{16} << 20;

/// Batches come in few sizes, since each takes a plan.
std::int64_t smaller_size(std::int64_t size) { return size < 32 ? 1 : size / 8; }

/// Brings the first entry that `matches` to the front, or else puts `make()` there.
template <class Entry>
const Entry& use(std::list<Entry>& entries, std::size_t most, const auto& matches,
                 const auto& make) {
  if (const auto found = std::ranges::find_if(entries, matches); found != entries.end()) {
    entries.splice(entries.begin(), entries, found);
  } else {
    if (entries.size() == most) entries.pop_back();
    entries.push_front(make());
  }
  return entries.front();
}

/// `program` is that for one row.
Results results_of(std::vector<Tensor> tensors, const Program& program,
                   const std::vector<std::string>& names, const Form& form) {
  const bool drops_axis = std::ranges::any_of(form.parts, &Form::Part::has_batch_axis);
  Results results;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    Shape shape = program[program.outputs[i]].type.shape;
    if (drops_axis && !shape.empty() && shape[0] == 1) shape.erase(shape.begin());
    results.push_back({names[i], std::move(tensors[i]), shape, element_count(shape)});
  }
  return results;
}

}  // namespace

Runner::Runner(Session& session, std::vector<Feed> feeds, std::vector<Fetch> fetches,
               std::int64_t batch_size)
    : session_(session),
      feeds_(std::move(feeds)),
      first_row_feed_(feeds_.size()),
      fetches_(std::move(fetches)),
      batch_size_(batch_size) {
  // Otherwise each run would convert them anew.
  const std::vector<FeedType> types = session.types_of(feeds_);
  for (std::size_t i = 0; i < feeds_.size(); ++i) {
    if (types[i].literal) continue;
    try {
      feeds_[i].literal = {convert(feeds_[i].literal, types[i].type.dtype)};
    } catch (Error& error) {
      error.within(cat("the feed for '", feeds_[i].name, "' must be ", types[i].type.dtype));
      throw;
    }
  }
}

std::int64_t Runner::run(const Group& group, std::int64_t first, std::deque<Outcome>& outcomes) {
  const std::int64_t count = group.rows() - first;
  const Recipe* recipe = nullptr;
  try {
    if (count > 1 && batch_size_ != 1) recipe = &recipe_for(group, first);
  } catch (const Error&) {
    recipe = nullptr;  // The row meets the error again.
  }
  if (recipe != nullptr) return run_some(*recipe, group, first, count, recipe->most_rows, outcomes);
  outcomes.push_back(run_alone(group, first));
  return 1;
}

const Runner::Recipe& Runner::recipe_for(const Group& group, std::int64_t row) {
  const auto matches = [&](const Recipe& recipe) { return recipe.form == group.form(); };
  return use(recipes_, most_recipes, matches, [&] {
    const auto& [plan, names] = prepare_alone(group, row);
    return Recipe{group.form(), plan->program(), names, most_rows(plan->program())};
  });
}

/// For the program that was prepared last.
std::int64_t Runner::most_rows(const Program& program) const {
  // If lowering read the row's values, another row may need another program.
  for (const Program* guard : session_.guard_programs()) {
    if (largest_row_value(*guard, first_row_feed_) > 0) return 1;
  }
  if (!stack_rows(program, first_row_feed_, 2)) return 1;
  if (batch_size_ > 0) return batch_size_;
  std::size_t bytes = std::max<std::size_t>(largest_row_value(program, first_row_feed_), 1);
  for (const ValueId output : program.outputs)
    bytes = std::max(bytes, program[output].type.bytes());
  return static_cast<std::int64_t>(
      std::bit_floor(std::clamp<std::size_t>(most_value_bytes / bytes, 1, usual_rows)));
}

const Runner::Stack& Runner::stack_for(const Recipe& recipe, std::int64_t rows) {
  const auto matches = [&](const Stack& stack) {
    return stack.rows == rows && stack.form == recipe.form;
  };
  return use(stacks_, most_stacks, matches, [&] {
    return Stack{recipe.form, rows,
                 session_.plan_apart(*stack_rows(recipe.program, first_row_feed_, rows))};
  });
}

/// Runs one batch of at most `size`, of which at least half is filled. If that fails, smaller ones
/// take its rows, down to the single row that has the error.
std::int64_t Runner::run_some(const Recipe& recipe, const Group& group, std::int64_t first,
                              std::int64_t count, std::int64_t size,
                              std::deque<Outcome>& outcomes) {
  while (size > 1 && (count == 1 || count < divide_up(size, 2))) size = smaller_size(size);
  count = std::min(count, size);
  if (size == 1) {
    outcomes.push_back(run_alone(group, first));
    return 1;
  }
  try {
    outcomes.push_back(run_stacked(recipe, group, first, count, size));
  } catch (const std::exception&) {
    for (std::int64_t done = 0; done < count;)
      done += run_some(recipe, group, first + done, count - done, smaller_size(size), outcomes);
  }
  return count;
}

Outcome Runner::run_stacked(const Recipe& recipe, const Group& group, std::int64_t first,
                            std::int64_t count, std::int64_t size) {
  const Stack& stack = stack_for(recipe, size);
  feeds_.resize(first_row_feed_);
  for (std::size_t i = 0; const Form::Part& part : recipe.form.parts)
    feeds_.push_back({part.input->name, {group.column(i++).take(first, count, size)}});
  session_.feed(*stack.plan, feeds_);
  stack.plan->compute();
  Results results = results_of(stack.plan->fetch(), recipe.program, recipe.names, recipe.form);
  if (size >= widest_.rows) widest_ = stack;
  return {count, std::move(results)};
}

Outcome Runner::run_alone(const Group& group, std::int64_t row) {
  try {
    const auto& [plan, names] = prepare_alone(group, row);
    plan->compute();
    return {1, results_of(plan->fetch(), plan->program(), names, group.form())};
  } catch (const std::exception&) {
    return {.error = current_error().all()[0]};
  }
}

Session::Prepared& Runner::prepare_alone(const Group& group, std::int64_t row) {
  feeds_.resize(first_row_feed_);
  for (std::size_t i = 0; const Form::Part& part : group.form().parts) {
    feeds_.push_back(
        {part.input->name, {group.column(i++).take(row, 1, 1).reshaped(part.type.shape)}});
  }
  last_alone_ = nullptr;  // The session may drop it.
  Session::Prepared& prepared = session_.prepare(feeds_, fetches_);
  last_alone_ = prepared.plan.get();
  return prepared;
}

}  // namespace tsrun::batch
