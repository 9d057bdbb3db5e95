#include "tools/batch/runner.h"

#include <bit>
#include <utility>

#include "core/current_error.h"
#include "ops/split_batch.h"
#include "tools/batch/lone_variance.h"

namespace tsrun::batch {
namespace {

// A default batch has this many rows, or fewer if its largest value would take more bytes.
constexpr std::size_t usual_rows = 1024;
constexpr std::size_t most_value_bytes = std::size_t{32} << 20;

/// After a failure, which one of the rows may have caused.
std::int64_t fewer_rows(std::int64_t rows) {
  return rows > 64 ? rows / 8 : rows >= 8 ? rows / 4 : 1;
}

/// An exporter may have written the size of its example's batch into a reshape.
Error with_hint_at_fixed_batch(Error error, const Form& form) {
  for (const Form::Part& part : form.parts) {
    if (!part.has_batch_axis || error.kind() == Error::Kind::Runtime) continue;
    if (const std::int64_t rows = part.input->type.shape->front().size.value_or(1); rows > 1)
      return error.hint("each row runs as a batch of 1, but the model declares ", rows,
                        "; export it with an open batch size");
  }
  return error;
}

/// Whether a row is one sample of a batch. A model that declares a single image means just that.
bool splits_batch(const Form& form) {
  return std::ranges::any_of(form.parts, [](const Form::Part& part) {
    const auto& declared = part.input->type.shape;
    return part.has_batch_axis &&
           !(declared && declared->size() > 2 && declared->front().size == 1);
  });
}

/// `first_axis` is where the shape of one row starts.
Results results_of(std::vector<NamedTensor> tensors, const Session& session, const Form& form,
                   std::int64_t first_axis) {
  const bool drops_axis = std::ranges::any_of(form.parts, &Form::Part::has_batch_axis);
  Results results;
  for (auto& [name, tensor] : tensors) {
    Shape shape = part_of(tensor.shape(), first_axis, tensor.rank());
    const Labels& labels = session.current().labels[results.size()];
    if (drops_axis && std::ssize(shape) > (labels ? 1 : 0) && shape[0] == 1)
      shape.erase(shape.begin());
    results.push_back({std::move(name), std::move(tensor), shape, element_count(shape), labels});
  }
  return results;
}

}  // namespace

Runner::Runner(Session& session, std::vector<Feed> feeds, std::vector<Fetch> fetches,
               std::int64_t batch_size, const std::vector<Carry>& carries)
    : session_(session),
      feeds_(std::move(feeds)),
      first_row_feed_(feeds_.size()),
      fetches_(std::move(fetches)),
      carries_(carries),
      batch_size_(carries.empty() ? batch_size : 1),
      first_step_(session.step()) {
  for (const Carry& carry : carries) {
    const auto gives_it = [&](const Fetch& fetch) {
      return fetch.name == carry.result ||
             (fetch.all_results && carry.result.starts_with(fetch.name + ":"));
    };
    if (std::ranges::none_of(fetches_, gives_it)) unwritten_.push_back(carry.result);
    fetches_.push_back({carry.result});
  }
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
  if (!has_checked_variances_ && splits_batch(group.form())) refuse_lone_variance(group, first);
  const std::int64_t count = std::min(group.rows() - first, most_rows(group, first));
  if (count == 0) {
    outcomes.push_back(run_alone(group, first));
    return 1;
  }
  run_together(group, first, count, outcomes);
  return count;
}

void Runner::check(const Group& group) {
  feed_one(group, 0);
  session_.program_for(feeds_, fetches_);
}

Results Runner::usual_results(const RowInputs& inputs) {
  std::vector<Field> fields;
  for (const RowInput& input : inputs.all()) {
    if (!input.is_open) continue;
    Shape shape;
    for (const Dimension& axis : input.type.shape.value_or(std::vector<Dimension>()))
      shape.push_back(shape.empty() ? 1 : axis.size.value_or(1));
    fields.push_back({&input, Tensor::zeros({input.type.dtype, shape}), !shape.empty()});
  }
  Group group(fields);
  group.add(fields, 0);
  try {
    feed_one(group, 0);
    const Program& program = session_.program_for(feeds_, fetches_);
    std::vector<NamedTensor> tensors;
    for (const ValueId output : program.outputs)
      tensors.push_back(
          {session_.current().names[tensors.size()], Tensor(program.usual_type(output), nullptr)});
    drop_unwritten(tensors);
    return results_of(std::move(tensors), session_, group.form(), 0);
  } catch (const Error&) {
    return {};
  }
}

/// A variance of one element is one over the batch if a second row takes it away.
void Runner::refuse_lone_variance(const Group& group, std::int64_t row) {
  std::optional<Origin> origin;
  try {
    feed_one(group, row);
    const Program& program = session_.program_for(feeds_, fetches_);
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
    if (find_lone_variances(session_.program_for(feeds_, fetches_)).size() >= found.size()) return;
  } catch (const std::exception&) {
    return;  // The row meets its own error again, and a model need not take two rows.
  }
  throw row_normalised_by_itself().in_node(origin->node).at(origin->span);
}

/// How many rows like this one make a batch. 0 if each must run by itself.
std::int64_t Runner::most_rows(const Group& group, std::int64_t row) {
  if (batch_size_ == 1) return 0;
  std::optional<std::size_t> bytes;
  try {
    feed_one(group, row);
    bytes = session_.row_bytes(feeds_, fetches_, first_row_feed_);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the row meets the error again
  } catch (const Abort& abort) {
    if (abort.cause() != Abort::Cause::Memory) throw;
  }
  if (!bytes) return 0;
  const std::size_t usual =
      std::bit_floor(std::clamp<std::size_t>(most_value_bytes / *bytes, 1, usual_rows));
  return std::min(batch_size_ > 0 ? batch_size_ : static_cast<std::int64_t>(usual), rows_that_fit_);
}

/// If a batch fails, smaller ones take its rows, down to the single row that has the error.
void Runner::run_together(const Group& group, std::int64_t first, std::int64_t count,
                          std::deque<Outcome>& outcomes) {
  try {
    if (std::optional<Outcome> outcome = run_rows(group, first, count))
      return outcomes.push_back(std::move(*outcome));
  } catch (const Abort& abort) {
    if (abort.cause() == Abort::Cause::Memory && count > 1) rows_that_fit_ = fewer_rows(count);
    recovers_from(abort);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a single row meets it again
  }
  const std::int64_t fewer = fewer_rows(count);
  for (std::int64_t row = first; row < first + count; row += fewer) {
    if (fewer == 1) {
      outcomes.push_back(run_alone(group, row));
    } else {
      run_together(group, row, std::min(fewer, first + count - row), outcomes);
    }
  }
}

std::optional<Outcome> Runner::run_rows(const Group& group, std::int64_t first,
                                        std::int64_t count) {
  feeds_.resize(first_row_feed_);
  for (std::size_t i = 0; const Form::Part& part : group.form().parts)
    feeds_.push_back({name_of(*part.input), {group.column(i++).take(first, count, count)}});
  Tensor steps({DType::Int64, {count}});
  for (std::int64_t row = first; std::int64_t & step : steps.elements<std::int64_t>())
    step = first_step_ + group.number_of(row++);
  auto results = session_.run_rows(feeds_, fetches_, first_row_feed_, steps);
  if (!results) return std::nullopt;
  return Outcome{count, results_of(std::move(*results), session_, group.form(), 1)};
}

Outcome Runner::run_alone(const Group& group, std::int64_t row) {
  try {
    feed_one(group, row);
    std::vector<NamedTensor> results = session_.evaluate(feeds_, fetches_);
    carry_over(results);
    return {1, results_of(std::move(results), session_, group.form(), 0)};
  } catch (const Abort& abort) {
    if (abort.cause() == Abort::Cause::Memory) return {.error = abort.error()};
    if (!recovers_from(abort)) throw;
  } catch (const std::exception&) {
    return {.error = with_hint_at_fixed_batch(current_error().all()[0], group.form())};
  }
  return run_alone(group, row);
}

void Runner::carry_over(std::vector<NamedTensor>& results) {
  carried_.clear();
  for (const auto& [result, input] : carries_) {
    const auto found = std::ranges::find(results, result, &NamedTensor::name);
    if (found == results.end())
      throw Error("'", result, "' has no value to carry").as(Error::Kind::Unusable);
    carried_.push_back({input, {found->tensor}});
  }
  drop_unwritten(results);
}

void Runner::drop_unwritten(std::vector<NamedTensor>& results) const {
  std::erase_if(results, [&](const NamedTensor& one) {
    return std::ranges::count(unwritten_, one.name) > 0;
  });
}

bool Runner::recovers_from(const Abort& abort) {
  if (abort.cause() == Abort::Cause::Time) throw Abort(abort);
  return session_.recovers_from(abort);
}

const std::string& Runner::name_of(const RowInput& input) const {
  const auto own = names_.find(input.name);
  return own != names_.end() ? own->second : input.name;
}

void Runner::feed_one(const Group& group, std::int64_t row) {
  feeds_.resize(first_row_feed_);
  for (std::size_t i = 0; const Form::Part& part : group.form().parts) {
    feeds_.push_back(
        {name_of(*part.input), {group.column(i++).take(row, 1, 1).reshaped(part.type.shape)}});
    expect_open_axes(session_, feeds_.back(), *part.input, part.has_batch_axis);
  }
  feeds_.insert(feeds_.end(), carried_.begin(), carried_.end());
  session_.set_step(first_step_ + group.number_of(row));
  session_.set_splits_batches(splits_batch(group.form()));
}

}  // namespace tsrun::batch
