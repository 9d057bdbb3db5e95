#include "runtime/session.h"

#include <cstring>
#include <utility>

#include "core/scoped_value.h"
#include "frontend/check.h"
#include "frontend/problems.h"
#include "io/file.h"
#include "io/file_ledger.h"
#include "runtime/restoring.h"
#include "runtime/services.h"

namespace tsrun {
namespace {

constexpr std::size_t most_cached_plans = 16;

void throw_problems(const Graph& graph, const Lowering& lowering, std::vector<Error> errors = {},
                    const std::vector<NodeId>& fetched = {},
                    const std::vector<FeedType>& feeds = {}) {
  std::vector<NodeError> found;
  for (const Lowering::Problem& problem : lowering.problems())
    found.push_back({problem.node, problem.error});
  std::vector<NodeId> fed;
  fed.reserve(feeds.size());
  for (const FeedType& feed : feeds) fed.push_back(feed.port.node);
  add_hidden_ops(graph, fetched, fed, found);
  for (Error& error : errors_for(graph, found)) errors.push_back(std::move(error));
  if (!errors.empty()) throw ErrorList(std::move(errors));
}

/// Shape arithmetic on a few feeds is not worth a device.
bool is_light(const Program& part) {
  return part.kept.empty() &&
         std::ranges::none_of(part.instructions, [](const Instruction& instruction) {
           const auto* input = instruction.as<prim::Input>();
           return input != nullptr && input->is_resident();
         });
}

}  // namespace

/// The inputs of one run, and the guards that it has computed so far.
class Session::Run {
 public:
  Run(Session& session, const std::vector<Feed>& feeds)
      : types(session.types_of(feeds)),
        session_(session),
        feeds_(feeds),
        converted_(feeds.size()) {}

  DeviceMemory operator()(const prim::Input& input, int device) {
    switch (input.source) {
      case prim::Input::Source::Feed: return feed(input.index).storage();
      case prim::Input::Source::Variable: return session_.variables_.memory_on(device, input.index);
      case prim::Input::Source::Carried:
        return Carrier(session_.devices_, session_.profiler())
            .bring_to(device, carried_.at(input.index), input.type, "(an earlier result)");
      case prim::Input::Source::Step: break;
    }
    if (steps) return steps->storage();
    DeviceMemory step = session_.step_memory_.next();
    std::memcpy(step.get(), &session_.step_, sizeof session_.step_);
    return step;
  }

  void add_guard(const std::shared_ptr<Plan>& plan) {
    guards.push_back({plan, plan->run(std::ref(*this))[0]});
    for (std::size_t i = 0; const Kept& kept : plan->program().kept)
      carried_[kept.key] = plan->kept(i++);
  }

  /// Lowering is deterministic, so entries whose earlier guards agree have the same next one. It is
  /// computed once.
  bool satisfies(const std::vector<Guard>& wanted) {
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (i == guards.size()) add_guard(wanted[i].plan);
      if (!identical(guards[i].value, wanted[i].value)) return false;
    }
    return true;
  }

  std::vector<FeedType> types;
  std::vector<Guard> guards;
  std::optional<Tensor> steps;

 private:
  /// A feed is converted when it is first needed, so that those which are not needed are ignored.
  const Tensor& feed(std::size_t index) {
    if (converted_[index]) return *converted_[index];
    const auto& [port, type, literal] = types[index];
    try {
      return *(converted_[index] = convert(feeds_[index].literal, type.dtype));
    } catch (Error& error) {
      error.within(cat("the feed for '", feeds_[index].name, "' must be ", type.dtype))
          .at(session_.graph_[port.node].span);
      error.hint("a feed is converted only if no value changes, or from one float type to another");
      throw;
    }
  }

  Session& session_;
  const std::vector<Feed>& feeds_;
  std::vector<std::optional<Tensor>> converted_;
  std::map<std::size_t, Stored> carried_;
};

Session::Session(const Graph& graph, DeviceCatalog& devices, SessionOptions options)
    : graph_(graph),
      devices_(devices),
      options_(std::move(options)),
      variables_(graph, {devices, options_.profiler}),
      seed_(graph.seed),
      step_memory_(devices[host_device], sizeof step_) {
  {
    const Profiler::Scope waking(profiler(), Stage::Compile);
    require_device(options_.placement.device, devices_);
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
  variables_.restore(std::move(checkpoint),
                     options_.starts_afresh ? step_counters(graph_) : std::set<std::string>());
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

Session::Prepared& Session::prepare(const std::vector<Feed>& feeds,
                                    const std::vector<Fetch>& fetches) {
  while (true) {
    try {
      return find_or_make(feeds, fetches);
    } catch (const Abort& abort) {
      if (!recovers_from(abort)) throw;
    }
  }
}

bool Session::recovers_from(const Abort& abort) {
  std::optional<int>& settled = options_.placement.settled;
  const bool leaves_gpu = abort.cause() == Abort::Cause::Device && settled > host_device;
  const bool frees_memory =
      abort.cause() == Abort::Cause::Memory && !cache_.empty() && !is_cache_stale_;
  if (leaves_gpu) {
    settled = host_device;
    if (options_.on_failed_device) options_.on_failed_device(abort.error());
  }
  is_cache_stale_ = is_cache_stale_ || leaves_gpu || frees_memory;
  return leaves_gpu || frees_memory;
}

Session::Prepared& Session::find_or_make(const std::vector<Feed>& feeds,
                                         const std::vector<Fetch>& fetches) {
  if (std::exchange(is_cache_stale_, false)) cache_.clear();
  Run run(*this, feeds);
  const auto found = std::ranges::find_if(cache_, [&](const Entry& entry) {
    return entry.feeds == run.types && entry.fetches == fetches && run.satisfies(entry.guards);
  });
  if (found != cache_.end()) {
    cache_.splice(cache_.begin(), cache_, found);
  } else {
    if (cache_.size() == most_cached_plans) cache_.pop_back();
    cache_.push_front(make_entry(run, fetches));
    if (options_.on_new_plan) options_.on_new_plan(*cache_.front().prepared.plan);
  }
  Prepared& prepared = cache_.front().prepared;
  prepared.plan->feed(std::ref(run));
  const bool is_trial = !cache_.front().has_run && options_.placement.settled > host_device;
  trial_feeds_ = is_trial ? std::optional(feeds) : std::nullopt;
  return prepared;
}

std::vector<NamedTensor> Session::complete(const std::function<void()>& meanwhile) {
  if (!trial_feeds_) return compute(meanwhile);
  std::vector<NamedTensor> results = compute_first_time(*std::exchange(trial_feeds_, std::nullopt));
  if (meanwhile) meanwhile();
  return results;
}

/// Drivers allocate late, so a plan may fail only when it first runs.
std::vector<NamedTensor> Session::compute_first_time(const std::vector<Feed>& feeds) {
  try {
    return compute({});
  } catch (const Abort& abort) {
    if (abort.cause() != Abort::Cause::Device || !recovers_from(abort)) throw;
  }
  // In place, since the caller may hold the Prepared.
  Entry& entry = cache_.front();
  Run run(*this, feeds);
  entry = make_entry(run, entry.fetches);
  if (options_.on_new_plan) options_.on_new_plan(*entry.prepared.plan);
  entry.prepared.plan->feed(std::ref(run));
  return compute({});
}

std::vector<NamedTensor> Session::compute(const std::function<void()>& meanwhile) {
  const auto& [plan, names] = cache_.front().prepared;
  plan->compute();
  if (meanwhile) meanwhile();
  std::vector<NamedTensor> results;
  results.reserve(names.size());
  for (Tensor& tensor : plan->fetch())
    results.push_back({names[results.size()], std::move(tensor)});
  const Program& program = plan->program();
  const bool initialises = keeps_assignments_ && variables_.is_initialiser(program);
  for (std::size_t i = 0; keeps_assignments_ && i < program.kept.size(); ++i) {
    const Kept& kept = program.kept[i];
    if (initialises && variables_.is_restored(kept.key)) continue;
    // Plans are made for the types that the variables had.
    if (variables_.assign(kept.key, program[kept.value].type, plan->kept(i)))
      is_cache_stale_ = true;
  }
  cache_.front().has_run = true;
  ++step_;
  return results;
}

std::vector<NamedTensor> Session::variables(const std::vector<Feed>& feeds) {
  Run run(*this, feeds);
  return variables_.values(initialiser_for(run));
}

std::vector<Plan*> Session::guard_plans() const {
  std::vector<Plan*> plans;
  for (const Guard& guard : cache_.front().guards) plans.push_back(guard.plan.get());
  return plans;
}

std::unique_ptr<Plan> Session::plan_apart(Program program) {
  std::unique_ptr<Plan> plan = make_plan(std::move(program));
  if (options_.on_new_plan) options_.on_new_plan(*plan);
  return plan;
}

void Session::feed(Plan& plan, const std::vector<Feed>& feeds, const Tensor& steps) {
  Run run(*this, feeds);
  run.steps = steps;
  plan.feed(std::ref(run));
}

std::vector<FeedType> Session::types_of(const std::vector<Feed>& feeds) {
  std::vector<FeedType> types;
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
    return {port, {input->type.dtype, takes_bytes ? Shape() : shape}};
  }
  const auto [entry, is_new] = inferred_dtypes_.try_emplace(port);
  if (is_new) {
    entry->second = infer_dtype(graph_, port, host_evaluator(devices_));
  }
  FeedType type{port, {entry->second.value_or(default_dtype(value)), shape}};
  if (!entry->second && !value.has_dtype && graph_[port.node].role == Node::Role::Constant)
    type.literal = value.tensor;
  return type;
}

/// Initial values are computed on the CPU, so they are the same wherever the model runs.
VariableStore::Initialiser Session::initialiser_for(Run& run) {
  return [this, &run](int variable) -> std::optional<VariableStore::Initial> {
    const auto compute = [this, &run](Program program, bool /*is_fed*/ = true) {
      Placement placement = Placement::on_host(program);
      return Plan(std::move(program), std::move(placement), devices_, {options_.optimize})
          .run(std::ref(run))[0];
    };
    const auto builder = std::make_shared<Builder>(options_.optimize, compute);
    builder->carries = false;
    Lowering lowering(
        graph_, run.types, *builder,
        {Environment::Purpose::Initialise, seed_, make_services(options_.print, graph_.file, {})});
    const std::optional<Value> value = lowering.lower_variable(variable);
    // Without the feeds that its shape depends on, a checkpoint's value must be taken as it is.
    const bool lacks_feeds =
        is_restored_ &&
        std::ranges::all_of(lowering.problems(), &Lowering::Problem::is_missing_feed);
    if (!value && (lacks_feeds || graph_.variables[variable].starts_unset)) return std::nullopt;
    throw_problems(graph_, lowering);
    builder->program().outputs = {value->id()};
    return {{value->type(), [=] { return compute(builder->finish()); }}};
  };
}

Environment Session::environment_for(Run& run) {
  Environment environment{Environment::Purpose::Run, seed_,
                          make_services(options_.print, graph_.file, options_.writable)};
  environment.services.splits_batches = splits_batches_;
  environment.inspection = options_.inspection;
  environment.declared_variable = [this, &run](int variable) {
    return variables_.declared(variable, initialiser_for(run));
  };
  environment.own_variable = std::bind_front(&VariableStore::own, &variables_);
  // What a file held is part of the plan, which so serves only once.
  environment.services.load = [this, load = environment.services.load](const auto&... arguments) {
    is_cache_stale_ = true;
    return load(arguments...);
  };
  return environment;
}

std::unique_ptr<Plan> Session::make_plan(Program program) {
  const Profiler::Scope compiling(profiler(), Stage::Compile);
  Placement placement = place(program, devices_, options_.placement);
  if (placement.automatic_device != host_device)
    options_.placement.settled = placement.automatic_device;
  for (const DeviceRequest& request : placement.absent) {
    if (options_.on_absent_device) options_.on_absent_device(request);
  }
  const FusionOptions fusion{options_.optimize, options_.placement.expected_runs > 1};
  auto plan = std::make_unique<Plan>(std::move(program), std::move(placement), devices_, fusion);
  if (profiler() != nullptr) plan->set_profiler(*profiler());
  return plan;
}

Session::Entry Session::make_entry(Run& run, const std::vector<Fetch>& fetches) {
  const Profiler::Scope compiling(profiler(), Stage::Compile);
  std::size_t reads = 0;
  Builder builder(options_.optimize, [&](Program part, bool is_fed) {
    if (is_fed && reads < run.guards.size()) return run.guards[reads++].value;
    Placement on_host = Placement::on_host(part);
    const std::shared_ptr<Plan> plan =
        is_light(part) ? std::make_unique<Plan>(std::move(part), std::move(on_host), devices_,
                                                FusionOptions{options_.optimize})
                       : make_plan(std::move(part));
    if (!is_fed) return plan->run({})[0];
    run.add_guard(plan);
    return run.guards[reads++].value;
  });

  Entry entry{run.types, fetches};
  Lowering lowering(graph_, run.types, builder, environment_for(run));
  std::vector<Error> errors;
  std::vector<NodeId> fetched;
  OutputList outputs(builder);
  for (const Fetch& fetch : fetches) {
    try {
      const Port port = port_of_fetch(graph_, fetch);
      fetched.push_back(port.node);
      if (const auto datum = lowering.lower(port)) outputs.add(fetch, *datum);
    } catch (const Error& error) {
      errors.push_back(error);
    }
  }
  throw_problems(graph_, lowering, std::move(errors), fetched, run.types);
  lowering.commit();
  entry.guards = run.guards;
  entry.prepared.names = outputs.names();
  Program program = in_precision(builder.finish(), options_.precision);
  if (options_.rewrite) program = options_.rewrite(program, run.types);
  entry.prepared.plan = make_plan(std::move(program));
  return entry;
}

}  // namespace tsrun
