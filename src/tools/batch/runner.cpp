#include "tools/batch/runner.h"

#include <bit>
#include <utility>

#include "core/current_error.h"
#include "ops/split_batch.h"
#include "tools/batch/lone_variance.h"
#include "transforms/vmap.h"

namespace tsrun::batch {
namespace {

constexpr std::size_t most_recipes = 64;
constexpr std::size_t most_stacks = 8;

// A default batch has this many rows, or fewer if its largest value would take more bytes.
constexpr std::size_t usual_rows = 1024;
constexpr std::size_t most_value_bytes = std::size_t{32} << 20;
constexpr std::size_t light_value_bytes = std::size_t{512} << 10;

/// Batches come in few sizes, since each takes a plan.
std::int64_t smaller_size(std::int64_t size) {
  return size > 64 ? size / 8 : size >= 8 ? size / 4 : 1;
}

/// Brings the first entry that `matches` to the front, or else puts `make()` there.
template <class Entry>
Entry& use(std::list<Entry>& entries, std::size_t most, const auto& matches, const auto& make) {
  if (const auto found = std::ranges::find_if(entries, matches); found != entries.end()) {
    entries.splice(entries.begin(), entries, found);
  } else {
    if (entries.size() == most) entries.pop_back();
    entries.push_front(make());
  }
  return entries.front();
}

/// Whether a row is one sample of a batch. A model that declares a single image means just that.
bool splits_batch(const Form& form) {
  return std::ranges::any_of(form.parts, [](const Form::Part& part) {
    const auto& declared = part.input->type.shape;
    return part.has_batch_axis &&
           !(declared && declared->size() > 2 && declared->front().size == 1);
  });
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
      batch_size_(batch_size),
      first_step_(session.step()) {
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
  if (!has_checked_variances_ && splits_batch(group.form())) refuse_lone_variance(group, first);
  Recipe* recipe = nullptr;
  try {
    if (count > 1 && batch_size_ != 1) recipe = &recipe_for(group, first);
  } catch (const Error&) {
    recipe = nullptr;  // The row meets the error again.
  } catch (const Abort& abort) {
    if (abort.cause() != Abort::Cause::Memory) throw;
  }
  if (recipe != nullptr) return run_some(*recipe, group, first, count, recipe->most_rows, outcomes);
  outcomes.push_back(run_alone(group, first));
  return 1;
}

/// A variance of one element is one over the batch if a second row takes it away.
void Runner::refuse_lone_variance(const Group& group, std::int64_t row) {
  std::optional<Origin> origin;
  try {
    const Program& program = prepare_alone(group, row).plan->program();
    has_checked_variances_ = true;
    const std::vector<ValueId> found = find_lone_variances(program);
    if (found.empty()) return;
    origin = program.origin_of(found[0]);
    for (std::size_t i = 0; const Form::Part& part : group.form().parts) {
      Shape shape = part.type.shape;
      if (part.has_batch_axis) shape[0] = 2;
      feeds_[first_row_feed_ + i].literal = {
          group.column(i).take(row, 1, part.has_batch_axis ? 2 : 1).reshaped(shape)};
      ++i;
    }
    if (find_lone_variances(session_.prepare(feeds_, fetches_).plan->program()).size() >=
        found.size())
      return;
  } catch (const std::exception&) {
    return;  // The row meets its own error again, and a model need not take two rows.
  }
  throw row_normalised_by_itself().within(cat("node '", origin->node, "'")).at(origin->span);
}

Runner::Recipe& Runner::recipe_for(const Group& group, std::int64_t row) {
  const auto matches = [&](const Recipe& recipe) { return recipe.form == group.form(); };
  return use(recipes_, most_recipes, matches, [&] {
    const auto& [plan, names] = prepare_alone(group, row);
    Recipe recipe{group.form(), plan->program(), names};
    const Program& program = recipe.program;
    if (!can_stack(program)) return recipe;
    recipe.row_bytes = std::max<std::size_t>(largest_row_value(program, first_row_feed_), 1);
    for (const ValueId output : program.outputs)
      recipe.row_bytes = std::max(recipe.row_bytes, program[output].type.bytes());
    const std::size_t fitting =
        std::clamp<std::size_t>(most_value_bytes / recipe.row_bytes, 1, usual_rows);
    recipe.most_rows =
        batch_size_ > 0 ? batch_size_ : static_cast<std::int64_t>(std::bit_floor(fitting));
    return recipe;
  });
}

/// For the program that was prepared last.
bool Runner::can_stack(const Program& program) const {
  // If lowering read the row's values, another row may need another program.
  for (const Plan* guard : session_.guard_plans()) {
    if (largest_row_value(guard->program(), first_row_feed_) > 0) return false;
  }
  return stack_rows(program, first_row_feed_, 2).has_value();
}

/// A batch that is mostly full is; and a light one with a plan, for a new plan would cost more.
bool Runner::is_worth_padding(const Recipe& recipe, std::int64_t count, std::int64_t size) const {
  if (count == 1 || count >= size - size / 4) return count > 1;
  return std::cmp_less_equal(size, light_value_bytes / recipe.row_bytes) &&
         std::ranges::any_of(stacks_, [&](const Stack& stack) {
           return stack.rows == size && stack.form == recipe.form;
         });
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

/// Runs one batch of at most `size`. If that fails, smaller ones take its rows, down to the single
/// row that has the error.
std::int64_t Runner::run_some(Recipe& recipe, const Group& group, std::int64_t first,
                              std::int64_t count, std::int64_t size,
                              std::deque<Outcome>& outcomes) {
  while (size > 1 && !is_worth_padding(recipe, count, size)) size = smaller_size(size);
  count = std::min(count, size);
  if (size == 1) {
    outcomes.push_back(run_alone(group, first));
    return 1;
  }
  try {
    outcomes.push_back(run_stacked(recipe, group, first, count, size));
    return count;
  } catch (const Abort& abort) {
    if (abort.cause() == Abort::Cause::Memory) recipe.most_rows = smaller_size(size);
    recovers_from(abort);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a single row meets it again
  }
  for (std::int64_t done = 0; done < count;)
    done += run_some(recipe, group, first + done, count - done, smaller_size(size), outcomes);
  return count;
}

Outcome Runner::run_stacked(const Recipe& recipe, const Group& group, std::int64_t first,
                            std::int64_t count, std::int64_t size) {
  const Stack& stack = stack_for(recipe, size);
  feeds_.resize(first_row_feed_);
  for (std::size_t i = 0; const Form::Part& part : recipe.form.parts)
    feeds_.push_back({part.input->name, {group.column(i++).take(first, count, size)}});
  Tensor steps({DType::Int64, {size}});
  for (std::int64_t row = 0; std::int64_t & step : steps.elements<std::int64_t>())
    step = first_step_ + group.number_of(first + std::min(row++, count - 1));
  session_.feed(*stack.plan, feeds_, steps);
  stack.plan->compute();
  Results results = results_of(stack.plan->fetch(), recipe.program, recipe.names, recipe.form);
  return {count, std::move(results)};
}

Outcome Runner::run_alone(const Group& group, std::int64_t row) {
  try {
    const auto& [plan, names] = prepare_alone(group, row);
    plan->compute();
    return {1, results_of(plan->fetch(), plan->program(), names, group.form())};
  } catch (const Abort& abort) {
    if (abort.cause() == Abort::Cause::Memory) return {.error = abort.error()};
    if (!recovers_from(abort)) throw;
  } catch (const std::exception&) {
    return {.error = current_error().all()[0]};
  }
  return run_alone(group, row);
}

/// The plans for stacked rows may be on a device that failed, or hold the memory that is lacking.
bool Runner::recovers_from(const Abort& abort) {
  if (abort.cause() == Abort::Cause::Time) throw Abort(abort);
  stacks_.clear();
  return session_.recovers_from(abort);
}

Session::Prepared& Runner::prepare_alone(const Group& group, std::int64_t row) {
  feeds_.resize(first_row_feed_);
  for (std::size_t i = 0; const Form::Part& part : group.form().parts) {
    feeds_.push_back(
        {part.input->name, {group.column(i++).take(row, 1, 1).reshaped(part.type.shape)}});
  }
  session_.set_step(first_step_ + group.number_of(row));
  session_.set_splits_batches(splits_batch(group.form()));
  return session_.prepare(feeds_, fetches_);
}

}  // namespace tsrun::batch
