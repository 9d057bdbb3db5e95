#include <algorithm>
#include <stdexcept>

#include "frontend/problems.h"
#include "runtime/run.h"
#include "runtime/services.h"
#include "transforms/precision.h"

// How a session gets from its graph to a plan, and when it need not.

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
  for (Error& error : errors_for(graph, found)) {
    hint_at_long_text(graph, error);
    errors.push_back(std::move(error));
  }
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

Lowered* Session::find(Run& run, const std::vector<Fetch>& fetches, bool needs_numbers) {
  // One that was made for these very sizes is the best.
  for (const bool is_open : {false, true}) {
    for (auto lowered = cache_.begin(); lowered != cache_.end(); ++lowered) {
      const Signature& signature = lowered->signature;
      if ((signature.late_sizes == LateSizes::Read) != needs_numbers ||
          signature.has_open_feeds() != is_open || signature.fetches != fetches)
        continue;
      const std::optional<Bindings> sizes = match_feeds(signature.feeds, run.types);
      if (!sizes) continue;
      run.adopt(signature, *sizes);
      if (run.passes(*lowered)) {
        cache_.splice(cache_.begin(), cache_, lowered);
        return &cache_.front();
      }
      opens_fed_values_ =
          opens_fed_values_ || std::ranges::any_of(run.guards, [](const ValueGuard& guard) {
            return is_integer(guard.value.dtype());
          });
    }
  }
  return nullptr;
}

/// If lowering with symbols fails, for whatever reason, lowering with numbers has the last word.
Lowered& Session::find_or_lower(Run& run, const std::vector<Fetch>& fetches, bool needs_numbers) {
  if (std::exchange(is_cache_stale_, false)) {
    cache_.clear();
    workspace_ = {};
  }
  needs_numbers = needs_numbers || options_.open_sizes == OpenSizes::None ||
                  (!credits_.empty() && credit_of(fetches) == 0);
  try {
    if (Lowered* found = find(run, fetches, needs_numbers)) return *found;
    if (cache_.size() == most_cached_plans) cache_.pop_back();
    return cache_.emplace_front(lower(
        run, needs_numbers ? Signature{run.types, fetches} : open_signature(run.types, fetches)));
  } catch (const FailedCheck&) {
    if (needs_numbers) throw std::logic_error("a size is not as it was read");
  } catch (const TooIntricate&) {
    if (needs_numbers) throw;
  }
  is_second_try_ = true;
  return find_or_lower(run, fetches, true);
}

Signature Session::open_signature(const std::vector<FeedType>& feeds,
                                  const std::vector<Fetch>& fetches) {
  if (options_.open_sizes >= OpenSizes::Changing) open_axes_.note(feeds);
  for (std::size_t i = 0; options_.open_sizes == OpenSizes::All && i < feeds.size(); ++i) {
    const std::size_t rank = feeds[i].type.shape.size();
    for (std::size_t axis = 0; axis < rank; ++axis) open_axes_.open(feeds[i].port, rank, axis);
  }
  const bool opens_values = opens_fed_values_ || options_.open_sizes == OpenSizes::All;
  return {open_axes_.generalised(feeds), fetches,
          opens_values ? LateSizes::ComputedOrFed : LateSizes::Computed};
}

Tensor Session::read(Run& run, Builder& builder, Program part, std::size_t& reads) {
  std::vector<Condition> size_guards = builder.take_guards();
  if (reads == run.guards.size()) {
    Placement on_host = Placement::on_host(part);
    run.add_guard(std::move(size_guards),
                  is_light(part)
                      ? std::make_unique<Plan>(std::move(part), std::move(on_host), context_,
                                               FusionOptions{options_.optimize}, &workspace_)
                      : make_plan(std::move(part)));
  }
  return run.guards[reads++].value;
}

Lowered Session::lower(Run& run, Signature signature) {
  const Profiler::Scope compiling(profiler(), Stage::Compile);
  ++lowerings_;
  Lowered lowered{std::move(signature)};
  const Bindings sizes = *match_feeds(lowered.signature.feeds, run.types);
  run.adopt(lowered.signature, sizes);
  std::size_t reads = 0;
  const auto evaluate = [&](Builder& builder, Program part, bool is_fed) {
    if (is_fed) return read(run, builder, std::move(part), reads);
    Placement on_host = Placement::on_host(part);
    return Plan(std::move(part), std::move(on_host), context_, {options_.optimize}).run({})[0];
  };
  Builder builder(options_.optimize, std::bind_front(evaluate, std::ref(builder)),
                  lowered.signature.late_sizes, sizes);
  const auto has_symbols = [&] {
    return builder.has_late_sizes() || lowered.signature.has_open_feeds();
  };
  try {
    const bool is_whole = lower_fetches(run, builder, lowered);
    if (!is_whole && has_symbols()) throw FailedCheck();
  } catch (const Error&) {
    if (has_symbols() && lowered.signature.late_sizes != LateSizes::Read) throw FailedCheck();
    throw;
  }
  lowered.value_guards = run.guards;
  lowered.size_guards = builder.take_guards();
  lowered.unplanned = in_precision(builder.finish(), options_.precision);
  if (options_.rewrite) lowered.unplanned = options_.rewrite(lowered.unplanned, run.types);
  return lowered;
}

/// Gives whether each has a value.
bool Session::lower_fetches(Run& run, Builder& builder, Lowered& lowered) {
  Lowering lowering(graph_, lowered.signature.feeds, builder, environment_for(run));
  std::vector<Error> errors;
  std::vector<NodeId> fetched;
  OutputList outputs(builder);
  bool is_whole = true;
  for (const Fetch& fetch : lowered.signature.fetches) {
    try {
      const Port port = port_of_fetch(graph_, fetch);
      fetched.push_back(port.node);
      const std::optional<Datum> datum = lowering.lower(port);
      if (datum) outputs.add(fetch, *datum);
      is_whole = is_whole && datum;
    } catch (const Error& error) {
      errors.push_back(error);
    }
  }
  throw_problems(graph_, lowering, std::move(errors), fetched, run.types);
  lowering.commit();
  lowered.names = outputs.names();
  lowered.labels = outputs.labels();
  return is_whole;
}

std::unique_ptr<Plan> Session::make_plan(Program program) {
  const Profiler::Scope compiling(profiler(), Stage::Compile);
  Placement placement = place(program, context_.devices, options_.placement);
  if (placement.automatic_device != host_device)
    options_.placement.settled = placement.automatic_device;
  for (const DeviceRequest& request : placement.absent) {
    if (options_.on_absent_device) options_.on_absent_device(request);
  }
  const FusionOptions fusion{options_.optimize, options_.placement.expected_runs > 1};
  auto plan = std::make_unique<Plan>(std::move(program), std::move(placement), context_, fusion,
                                     &workspace_);
  if (profiler() != nullptr) plan->set_profiler(*profiler());
  return plan;
}

/// Initial values are computed on the CPU, so they are the same wherever the model runs.
VariableStore::Initialiser Session::initialiser_for(Run& run) {
  return [this, &run](int variable) -> std::optional<VariableStore::Initial> {
    const auto compute = [this, &run](Program program, bool /*is_fed*/ = true) {
      Placement placement = Placement::on_host(program);
      return Plan(std::move(program), std::move(placement), context_, {options_.optimize})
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
    return {{value->type().fixed(), [=] { return compute(builder->finish()); }}};
  };
}

Environment Session::environment_for(Run& run) {
  Environment environment{
      Environment::Purpose::Run, seed_,
      make_services(std::bind_front(&Session::print, this), graph_.file, options_.writable)};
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

}  // namespace tsrun
