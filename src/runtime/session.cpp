#include "runtime/session.h"

#include <cstring>
#include <stdexcept>
#include <utility>

#include "core/scoped_value.h"
#include "frontend/check.h"
#include "frontend/problems.h"
#include "io/file.h"
#include "io/file_ledger.h"
#include "runtime/restoring.h"
#include "runtime/run.h"
#include "runtime/services.h"

namespace tsrun {
namespace {

constexpr int first_credit = 3;

}  // namespace

Session::Session(const Graph& graph, Context& context, SessionOptions options)
    : graph_(graph),
      context_(context),
      options_(std::move(options)),
      variables_(graph, {context.devices, options_.profiler}),
      seed_(graph.seed),
      step_memory_(context.devices[host_device]),
      open_axes_(graph) {
  // These see the values or the program of a run, and must see them once.
  if (options_.inspection.wants || options_.inspection.on_non_finite || options_.rewrite)
    options_.open_sizes = OpenSizes::None;
  {
    const Profiler::Scope waking(profiler(), Stage::Compile);
    require_device(options_.placement.device, context.devices);
  }
  if (const std::string& path = options_.restore.empty() ? graph.checkpoint : options_.restore;
      !path.empty())
    restore(path);
  seed_ = options_.seed.value_or(seed_);
}

void Session::restore(const std::string& path) {
  const InRole role(options_.starts_afresh ? FileRole::Plain : FileRole::Checkpoint);
  Checkpoint checkpoint = read_checkpoint(path);
  if (!options_.restore.empty()) require_match(checkpoint, graph_);
  if (is_same_file(checkpoint.path, options_.save)) require_all_used(checkpoint, graph_);
  if (options_.starts_afresh) keep_only_weights(checkpoint, graph_);
  restored_counters_ = checkpoint.counters;
  restored_columns_ = checkpoint.columns;
  if (restored_counters_.contains("step")) step_ = restored_counters_["step"];
  if (restored_counters_.contains("seed")) seed_ = restored_counters_["seed"];
  variables_.restore(std::move(checkpoint), options_.starts_afresh ? fresh_at_warm_start(graph_)
                                                                   : std::set<std::string>());
  is_restored_ = true;
}

std::vector<NamedTensor> Session::evaluate(const std::vector<Feed>& feeds,
                                           const std::vector<Fetch>& fetches) {
  const ScopedValue drops(keeps_assignments_, false);
  return run(feeds, fetches);
}

std::vector<NamedTensor> Session::run(const std::vector<Feed>& feeds,
                                      const std::vector<Fetch>& fetches) {
  prepare(feeds, fetches);
  return complete();
}

const Lowered& Session::prepare(const std::vector<Feed>& feeds, const std::vector<Fetch>& fetches) {
  printed_.clear();
  is_second_try_ = false;
  prepare_again(feeds, fetches, false);
  return current();
}

void Session::prepare_again(const std::vector<Feed>& feeds, const std::vector<Fetch>& fetches,
                            bool needs_numbers) {
  while (true) {
    try {
      return prepare_once(feeds, fetches, needs_numbers);
    } catch (const Abort& abort) {
      if (!recovers_from(abort)) throw;
    }
  }
}

void Session::prepare_once(const std::vector<Feed>& feeds, const std::vector<Fetch>& fetches,
                           bool needs_numbers) {
  Run run(*this, feeds);
  Lowered& lowered = find_or_lower(run, fetches, needs_numbers);
  if (!lowered.plan) {
    // Off the list, since the program is gone if planning fails.
    std::list<Lowered> taken;
    taken.splice(taken.begin(), cache_, cache_.begin());
    lowered.plan = make_plan(std::move(lowered.unplanned));
    if (options_.on_new_plan) options_.on_new_plan(*lowered.plan);
    cache_.splice(cache_.begin(), taken);
  }
  // What a guard has carried may be a view of a variable.
  run.donates_variables = lowered.value_guards.empty();
  lowered.plan->feed(std::ref(run), run.sizes);
  const bool is_trial = !lowered.has_run && options_.placement.settled > host_device;
  pending_feeds_ = is_trial || lowered.plan->has_checks() ? std::optional(feeds) : std::nullopt;
}

bool Session::recovers_from(const Abort& abort) {
  std::optional<int>& settled = options_.placement.settled;
  const bool leaves_gpu = abort.cause() == Abort::Cause::Device && settled > host_device;
  const bool frees_memory =
      abort.cause() == Abort::Cause::Memory && std::exchange(has_completed_, false);
  if (leaves_gpu) {
    settled = host_device;
    context_.devices.forget_fed();
    if (options_.on_failed_device) options_.on_failed_device(abort.error());
  }
  is_cache_stale_ = is_cache_stale_ || leaves_gpu || frees_memory;
  return leaves_gpu || frees_memory;
}

/// Drivers allocate late, so a plan may fail only when it first runs.
std::vector<NamedTensor> Session::complete(const std::function<void()>& meanwhile) {
  if (options_.on_run) options_.on_run(pending_feeds_ && !current().has_run);
  while (pending_feeds_) {
    const std::vector<Fetch> fetches = current().signature.fetches;
    const bool is_trial = !current().has_run;
    bool needs_numbers = current().signature.late_sizes == LateSizes::Read;
    try {
      if (std::optional<std::vector<NamedTensor>> results = compute({})) {
        if (meanwhile) meanwhile();
        return std::move(*results);
      }
      if (needs_numbers) throw std::logic_error("a size is not as it was read");
      needs_numbers = is_second_try_ = true;
    } catch (const Abort& abort) {
      if (!is_trial || abort.cause() != Abort::Cause::Device || !recovers_from(abort)) throw;
    }
    prepare_again(*std::exchange(pending_feeds_, std::nullopt), fetches, needs_numbers);
  }
  return compute(meanwhile).value();  // It has no checks.
}

/// Empty if a check fails.
std::optional<std::vector<NamedTensor>> Session::compute(const std::function<void()>& meanwhile) {
  Lowered& lowered = cache_.front();
  std::vector<NamedTensor> results;
  results.reserve(lowered.names.size());
  try {
    if (!lowered.plan->compute()) {
      lowered.plan->undo();
      return std::nullopt;
    }
    if (meanwhile) {
      lowered.plan->flush();
      meanwhile();
    }
    for (Tensor& tensor : lowered.plan->fetch())
      results.push_back({lowered.names[results.size()], std::move(tensor)});
  } catch (Error& error) {
    lowered.plan->undo();
    hint_at_long_text(graph_, error);
    throw;
  } catch (...) {
    lowered.plan->undo();
    throw;
  }
  keeps_assignments_ ? assign_kept() : lowered.plan->undo();
  for (const std::size_t key : lowered.plan->shared_variables()) variables_.share(key);
  // A run that only numbers could make counts against symbols, and any other for them.
  if (is_second_try_ || !credits_.empty()) {
    int& credit = credit_of(lowered.signature.fetches);
    credit = is_second_try_ ? credit - 1 : credit > 0 ? std::min(credit + 1, first_credit) : 0;
  }
  lowered.has_run = has_completed_ = true;
  ++step_;
  return results;
}

int& Session::credit_of(const std::vector<Fetch>& fetches) {
  const auto found = std::ranges::find(
      credits_, fetches, [](const auto& entry) -> const auto& { return entry.first; });
  return (found != credits_.end() ? *found : credits_.emplace_back(fetches, first_credit)).second;
}

void Session::assign_kept() {
  const Plan& plan = *current().plan;
  const Program& program = plan.program();
  const bool initialises = variables_.is_initialiser(program);
  for (std::size_t i = 0; i < program.kept.size(); ++i) {
    const Kept& kept = program.kept[i];
    if (initialises && variables_.is_restored(kept.key)) continue;
    // Plans are made for the types that the variables had.
    if (variables_.assign(kept.key, plan.sizes()(program[kept.value].type), plan.kept(i),
                          plan.is_kept_alone(i)))
      is_cache_stale_ = true;
  }
}

void Session::print(std::string_view line) {
  const std::size_t hash = std::hash<std::string_view>()(line);
  if (is_second_try_ && !printed_.extract(hash).empty()) return;
  if (!is_second_try_ && pending_feeds_) printed_.insert(hash);
  if (options_.print) options_.print(line);
}

std::vector<Plan*> Session::current_plans() const {
  std::vector<Plan*> plans;
  for (const ValueGuard& guard : current().value_guards) plans.push_back(guard.plan.get());
  plans.push_back(current().plan.get());
  return plans;
}

void Session::rehearse() {
  const ScopedValue drops(keeps_assignments_, false);
  complete();
}

void Session::repeat() {
  const auto compute_again = [](Plan& plan) {
    if (!plan.compute()) throw std::logic_error("a size is not as it was in the rehearsal");
  };
  for (const ValueGuard& guard : current().value_guards) {
    compute_again(*guard.plan);
    guard.plan->fetch();
  }
  compute_again(*current().plan);
  current().plan->finish();
  current().plan->undo();
}

std::vector<NamedTensor> Session::variables(const std::vector<Feed>& feeds) {
  Run run(*this, feeds);
  return variables_.values(initialiser_for(run));
}

std::vector<FeedType> Session::types_of(const std::vector<Feed>& feeds) {
  std::vector<FeedType> types;
  types.reserve(feeds.size());
  std::vector<Error> errors;
  for (const Feed& feed : feeds) {
    try {
      types.push_back(type_of(port_of_feed(graph_, feed), feed.literal));
    } catch (const Error& error) {
      errors.push_back(error);
    }
  }
  if (!errors.empty()) throw ErrorList(std::move(errors));
  return types;
}

FeedType Session::type_of(Port port, const Literal& value) {
  const Shape& shape = value.tensor.shape();
  if (const auto* input = graph_[port.node].as<Node::Input>()) {
    const bool takes_bytes = value.encoded && input->type.dtype == DType::String;
    return {port, {input->type.dtype, takes_bytes ? Dims() : Dims(shape)}};
  }
  const auto [entry, is_new] = inferred_dtypes_.try_emplace(port);
  if (is_new) {
    entry->second = infer_dtype(graph_, port, host_evaluator(context_));
  }
  FeedType type{port, {entry->second.value_or(default_dtype(value)), shape}};
  if (!entry->second && !value.has_dtype && graph_[port.node].role == Node::Role::Constant)
    type.literal = value.tensor;
  return type;
}

}  // namespace tsrun
