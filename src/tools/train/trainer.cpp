#include "tools/train/trainer.h"

#include <bit>
#include <cmath>
#include <unordered_set>

#include "ir/algebra.h"
#include "tools/ranks/ranks.h"
#include "tools/train/row_order.h"

namespace tsrun {
namespace {

/// Short epochs are not all saved, or the disk would set the pace.
constexpr double milliseconds_between_saves = 1000;

/// Of two feeds for one node, the later counts.
std::vector<Feed> joined_feeds(std::initializer_list<std::vector<Feed>> lists) {
  std::vector<Feed> all;
  for (const std::vector<Feed>& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

std::vector<Feed> mode_feeds(const Graph& graph, bool is_training) {
  if (!graph.has_built_in_training()) return {};
  return {{training_name, {Tensor::scalar(is_training), false}}};
}

bool has_nan(const Tensor& tensor) {
  if (!is_float(tensor.dtype())) return false;
  const Tensor floats = convert(tensor, DType::Float32);
  return std::ranges::any_of(floats.elements<float>(), [](float x) { return std::isnan(x); });
}

/// Ranks on different devices may round differently, but must stop after the same epoch.
double as_on_first_rank(double value, Ranks* ranks) {
  if (ranks == nullptr) return value;
  const std::string first = ranks->gather(cat(std::bit_cast<std::uint64_t>(value)))[0];
  return std::bit_cast<double>(std::stoull(first));
}

}  // namespace

Trainer::Trainer(const Graph& graph, Session& session, const Dataset& data, const Dataset& held_out,
                 TrainingOptions options)
    : graph_(graph),
      session_(session),
      data_(data),
      held_out_(held_out),
      options_(std::move(options)),
      fetches_(options_.metrics),
      feeds_(joined_feeds({mode_feeds(graph, true), options_.feeds, data.feeds()})),
      eval_feeds_(joined_feeds(
          {options_.feeds, mode_feeds(graph, false), options_.eval_feeds, held_out.feeds()})),
      averages_(options_.metrics) {
  fetches_.push_back(options_.step);
  Checkpoint::Counters counters = session.restored_counters();
  position_ = {counters["epoch"], counters["row"], counters["steps"]};
  // Other data cannot be taken up in the middle.
  if (counters["rows"] != data.rows() || position_.row < 0 || position_.row >= rows_per_epoch())
    position_.row = 0;
  if (position_.row > 0) averages_.restore(counters);
  if (options_.monitor.is_wanted()) {
    std::vector<std::string> names;
    for (const Fetch& metric : options_.metrics) names.push_back(metric.name);
    monitor_.emplace(options_.monitor, names, options_.has_loss, is_evaluated(), counters);
  }
  if (options_.epochs == 0) options_.epochs = epochs_for_steps();
  if (is_done()) require_finished_run();
}

/// Counted from the checkpoint on, whose epochs may have had another number of steps.
std::int64_t Trainer::epochs_for_steps() const {
  const std::int64_t in_this = divide_up(rows_per_epoch() - position_.row, options_.batch_size);
  const std::int64_t later =
      std::max<std::int64_t>(options_.most_steps - position_.steps - in_this, 0);
  return position_.epoch + 1 + divide_up(later, divide_up(rows_per_epoch(), options_.batch_size));
}

std::int64_t Trainer::fingerprint() {
  if (!fingerprint_)
    fingerprint_ = data_.empty() ? fingerprint_of(options_.feeds) : data_.fingerprint();
  return *fingerprint_;
}

/// A job that is started again after it has ended succeeds. Any other would save weights that it
/// has not trained.
void Trainer::require_finished_run() {
  const Checkpoint::Counters& counters = session_.restored_counters();
  const bool has_same_data = counters.contains("data") && counters.at("data") == fingerprint();
  const bool is_past_end = position_.epoch > options_.epochs ||
                           (position_.epoch == options_.epochs && position_.row > 0) ||
                           (options_.most_steps > 0 && position_.steps > options_.most_steps);
  if (has_same_data && !is_past_end) return;
  throw Error("nothing would be trained: the checkpoint has had ",
              counted(position_.epoch, "epoch"), " and ", counted(position_.steps, "step"),
              " already", counters.contains("data") && !has_same_data ? ", on other data" : "")
      .hint("to go on with that training, raise ",
            monitor_ && monitor_->is_out_of_patience()
                ? "--patience"
                : "--epochs and --max-steps, which are totals")
      .hint("to start a new one from its weights, write --warm-start in place of --restore");
}

std::int64_t Trainer::rows_per_epoch() const {
  const std::int64_t rows = data_.rows();
  const bool drops_rest = options_.needs_full_batches && rows > options_.batch_size;
  return drops_rest ? rows - rows % options_.batch_size : rows;
}

bool Trainer::is_done() const {
  return position_.epoch >= options_.epochs || (monitor_ && monitor_->is_out_of_patience()) ||
         (options_.most_steps > 0 && position_.steps >= options_.most_steps);
}

const Plan& Trainer::plan() {
  data_.fill(axis_range(0, std::min(options_.batch_size, data_.rows())), feeds_);
  return *session_.prepare(feeds_, fetches_).plan;
}

/// Waiting for all also keeps rank 0 from replacing a checkpoint that another has yet to read.
void Trainer::check_ranks_agree() const {
  const std::vector<std::string> starts = options_.ranks->gather(
      cat(counted(data_.rows(), "row"), " in batches of ", options_.batch_size, " at step ",
          position_.steps, " with the seed ", session_.seed()));
  for (std::size_t rank = 1; rank < starts.size(); ++rank) {
    if (starts[rank] == starts[0]) continue;
    throw Error("rank 0 starts on ", starts[0], ", but rank ", rank, " on ", starts[rank])
        .hint("all ranks need the same arguments, data and checkpoint");
  }
}

bool Trainer::run(TrainingObserver& observer) {
  if (options_.ranks != nullptr) check_ranks_agree();
  if (!held_out_.empty()) {
    // A mistake in the held-out data should not wait for the end of an epoch.
    held_out_.fill(held_out_batch(0), eval_feeds_);
    session_.prepare(eval_feeds_, options_.metrics);
  }
  bool goes_on = true;
  while (goes_on && !is_done()) goes_on = run_epoch(observer);
  check_variables(session_.variables(feeds_));
  save();
  return goes_on;
}

bool Trainer::run_epoch(TrainingObserver& observer) {
  const std::int64_t epoch = position_.epoch;
  const std::int64_t rows = rows_per_epoch();
  const RowOrder order =
      options_.shuffles ? RowOrder(data_.rows(), session_.seed(), epoch) : RowOrder();
  Ints batch;
  const auto fill_from = [&](std::int64_t place) {
    batch.resize(std::min(options_.batch_size, rows - place));
    for (std::int64_t& row : batch) row = order[place++];
    data_.fill(batch, feeds_);
  };
  fill_from(position_.row);
  std::vector<std::shared_ptr<void>> early;
  while (true) {
    const std::int64_t size = std::min(options_.batch_size, rows - position_.row);
    const auto fill_next = [&] {
      early.clear();
      if (position_.row + size >= rows) return;
      fill_from(position_.row + size);
      for (const Feed& feed : std::span(feeds_).last(data_.feeds().size()))
        early.push_back(session_.devices().upload_early(feed.literal.tensor));
    };
    session_.prepare(feeds_, fetches_);
    averages_.add(session_.complete(std::ref(fill_next)), size);
    check_loss();
    ++position_.steps;
    position_.row += size;
    if (position_.row == rows) position_ = {epoch + 1, 0, position_.steps};
    const bool goes_on = observer.after_step(position_, averages_.loss());
    const bool ends_epoch = position_.epoch > epoch || (goes_on && is_done());
    // First, since a checkpoint must know what the monitor has made of its last epoch.
    if (ends_epoch) end_epoch(epoch + 1, observer);
    if (options_.save_every > 0 && position_.steps % options_.save_every == 0) save();
    if (ends_epoch || !goes_on) return goes_on;
  }
}

void Trainer::end_epoch(std::int64_t epoch, TrainingObserver& observer) {
  const Metrics training = averages_.means();
  const Metrics held_out = evaluate();
  observer.after_epoch(epoch, position_.steps, training, held_out);
  const bool is_whole = position_.row == 0;
  if (is_whole) averages_.clear();
  if (monitor_) {
    const double value = as_on_first_rank(monitor_->value_in(training, held_out), options_.ranks);
    const std::string& path = options_.monitor.save_best;
    const bool writes = !path.empty() && (options_.ranks == nullptr || options_.ranks->leads());
    if (monitor_->note({value, epoch}, is_whole) && writes) write(path);
  }
  if (!saved_steps_ || since_saving_.milliseconds() > milliseconds_between_saves) save();
}

/// If the model fixes the number of rows, the last row is repeated to fill the last batch.
Ints Trainer::held_out_batch(std::int64_t first) const {
  Ints rows = axis_range(first, std::min(first + options_.batch_size, held_out_.rows()));
  if (options_.needs_full_batches && !held_out_.empty())
    rows.resize(options_.batch_size, rows.back());
  return rows;
}

Metrics Trainer::evaluate() {
  if (!is_evaluated()) return {};
  // Evaluating must not move the random streams of training on.
  const std::int64_t step = session_.step();
  Averages averages(options_.metrics);
  const auto add = [&](const Ints& batch, std::int64_t weight) {
    held_out_.fill(batch, eval_feeds_);
    averages.add(session_.evaluate(eval_feeds_, options_.metrics), weight);
  };
  for (std::int64_t row = 0; row < held_out_.rows(); row += options_.batch_size) {
    const Ints batch = held_out_batch(row);
    add(batch, std::ssize(batch));
    // A batch of nothing but the padding tells how much of the mean to take off again.
    if (const std::int64_t padding = row + std::ssize(batch) - held_out_.rows(); padding > 0)
      add(Ints(batch.size(), batch.back()), -padding);
  }
  session_.set_step(step);
  return averages.means();
}

Error Trainer::diverged(const std::string& what) const {
  const std::string gap = data_.first_nan();
  return Error("training stopped: ", what)
      .as(Error::Kind::Runtime)
      .hint(gap.empty() ? ""
                        : cat("the data has NaN or an empty cell, first in ", gap,
                              "; impute(x, VALUE) fills those"))
      .hint("lower the learning rate, and check the data for very large values")
      .hint("--check-numerics names the node where it starts")
      .hint(saved_steps_ ? cat(options_.save, " holds the state after step ", *saved_steps_) : "");
}

void Trainer::check_loss() const {
  const double loss = averages_.loss() ? averages_.loss()->so_far : 0;
  if (std::isfinite(loss)) return;
  throw diverged(cat("the loss '", options_.metrics[0].name, "' is not finite (",
                     std::isnan(loss) ? "NaN" : cat(loss), ") at step ", position_.steps + 1,
                     ", in epoch ", position_.epoch + 1));
}

/// A step can spoil the weights while its own loss is still finite.
void Trainer::check_variables(const std::vector<NamedTensor>& variables) const {
  std::unordered_set<std::string_view> trained;
  for (const Variable& variable : graph_.variables) {
    if (variable.is_trainable) trained.insert(variable.name);
  }
  for (const auto& [name, tensor] : variables) {
    if (!trained.contains(name) || !has_nan(tensor)) continue;
    throw diverged(
        cat("the variable '", name, "' is not finite (NaN) after step ", position_.steps));
  }
}

void Trainer::save() {
  if (options_.save.empty() || saved_steps_ == position_.steps) return;
  write(options_.save);
  saved_steps_ = position_.steps;
  since_saving_ = {};
}

void Trainer::write(const std::string& path) {
  const Profiler::Scope writing(session_.profiler(), Stage::Write);
  std::vector<NamedTensor> variables = session_.variables(feeds_);
  check_variables(variables);
  Checkpoint::Counters counters = session_.counters();
  counters.insert({{"epoch", position_.epoch},
                   {"row", position_.row},
                   {"rows", data_.rows()},
                   {"data", fingerprint()},
                   {"steps", position_.steps}});
  if (position_.row > 0) averages_.add_counters(counters);
  if (monitor_) monitor_->add_counters(counters);
  write_checkpoint(path, std::move(variables), counters, options_.columns);
}

}  // namespace tsrun
