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

std::vector<Error> errors_of(const Graph& graph, const Lowering& lowering,
                             const std::vector<NodeId>& fetched = {},
                             const std::vector<FeedType>& feeds = {}) {
  std::vector<NodeError> found;
  for (const Lowering::Problem& problem : lowering.problems())
    found.push_back({problem.node, problem.error});
  std::vector<NodeId> fed;
  fed.reserve(feeds.size());
  for (const FeedType& feed : feeds) fed.push_back(feed.port.node);
  add_hidden_ops(graph, fetched, fed, found);
  std::vector<Error> errors = errors_for(graph, found);
  for (Error& error : errors) hint_at_long_text(graph, error);
  return errors;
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
      if (run.has_failed_check) return nullptr;
      opens_fed_values_ =
          opens_fed_values_ || std::ranges::any_of(run.guards, [](const ValueGuard& guard) {
            return is_integer(guard.value.dtype());
          });
    }
  }
  return nullptr;
}

/// Where symbols do not serve, lowering with numbers has the last word.
Lowered& Session::find_or_lower(Run& run, const std::vector<Fetch>& fetches, bool needs_numbers) {
  if (std::exchange(is_cache_stale_, false)) {
    cache_.clear();
    workspace_ = {};
  }
  needs_numbers = needs_numbers || options_.open_sizes == OpenSizes::None ||
                  (!credits_.empty() && credit_of(fetches) == 0);
  if (Lowered* found = find(run, fetches, needs_numbers)) return *found;
  if (!run.has_failed_check) {
    if (cache_.size() == most_cached_plans) cache_.pop_back();
    std::optional<Lowered> lowered = lower(
        run, needs_numbers ? Signature{run.types, fetches} : open_signature(run.types, fetches));
    if (lowered) return cache_.emplace_front(std::move(*lowered));
  }
  if (needs_numbers) throw std::logic_error("a size is not as it was read");
  run.has_failed_check = false;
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

/// Empty once a check has failed, since what follows may rest on it.
std::optional<Tensor> Session::read(Run& run, Builder& builder, Program part, std::size_t& reads) {
  if (run.has_failed_check) return std::nullopt;
  std::vector<Condition> size_guards = builder.take_guards();
  if (reads == run.guards.size()) {
    Placement on_host = Placement::on_host(part);
    const std::shared_ptr<Plan> plan =
        is_light(part) ? std::make_unique<Plan>(std::move(part), std::move(on_host), context_,
                                                FusionOptions{options_.optimize}, &workspace_)
                       : make_plan(std::move(part));
    if (!run.add_guard(std::move(size_guards), plan)) return std::nullopt;
  }
  return run.guards[reads++].value;
}

/// Empty if symbols do not serve: a check of theirs fails, or they may be the cause of an error or
/// of a node that is left out.
std::optional<Lowered> Session::lower(Run& run, Signature signature) {
  const Profiler::Scope compiling(profiler(), Stage::Compile);
  ++lowerings_;
  Lowered lowered{std::move(signature)};
  const Bindings sizes = *match_feeds(lowered.signature.feeds, run.types);
  run.adopt(lowered.signature, sizes);
  std::size_t reads = 0;
  const auto evaluate = [&](Builder& builder, Program part, bool is_fed) -> std::optional<Tensor> {
    if (is_fed) return read(run, builder, std::move(part), reads);
    Placement on_host = Placement::on_host(part);
    return Plan(std::move(part), std::move(on_host), context_, {options_.optimize})
        .run({})
        .value()[0];
  };
  Builder builder(options_.optimize, std::bind_front(evaluate, std::ref(builder)),
                  lowered.signature.late_sizes, sizes);
  auto [errors, lacks_result] = lower_fetches(run, builder, lowered);
  if (run.has_failed_check) return std::nullopt;
  const bool has_symbols = builder.has_late_sizes() || lowered.signature.has_open_feeds();
  if (!errors.empty()) {
    if (has_symbols && lowered.signature.late_sizes != LateSizes::Read) return std::nullopt;
    throw ErrorList(std::move(errors));
  }
  if (lacks_result && has_symbols) return std::nullopt;
  lowered.value_guards = run.guards;
  lowered.size_guards = builder.take_guards();
  lowered.unplanned = in_precision(builder.finish(), options_.precision);
  if (options_.rewrite) lowered.unplanned = options_.rewrite(lowered.unplanned, run.types);
  return lowered;
}

Session::Shortcomings Session::lower_fetches(Run& run, Builder& builder, Lowered& lowered) {
  Lowering lowering(graph_, lowered.signature.feeds, builder, environment_for(run));
  Shortcomings found;
  std::vector<NodeId> fetched;
  OutputList outputs(builder);
  for (const Fetch& fetch : lowered.signature.fetches) {
    try {
      const Port port = port_of_fetch(graph_, fetch);
      fetched.push_back(port.node);
      const std::optional<Datum> datum = lowering.lower(port);
      if (datum) outputs.add(fetch, *datum);
      found.lacks_result = found.lacks_result || !datum;
    } catch (const Error& error) {
      found.errors.push_back(error);
    }
  }
  std::ranges::move(errors_of(graph_, lowering, fetched, run.types),
                    std::back_inserter(found.errors));
  if (!found.errors.empty()) return found;
  if (std::optional<Error> error = lowering.commit()) found.errors.push_back(std::move(*error));
  lowered.names = outputs.names();
  lowered.labels = outputs.labels();
  return found;
}

std::unique_ptr<Plan> Session::make_plan(Program program) {
  const Profiler::Scope compiling(profiler(), Stage::Compile);
  const FusionOptions fusion{options_.optimize, options_.placement.expected_runs > 1};
  options_.placement.fusion = fusion;
  Placement placement = place(program, context_.devices, options_.placement);
  if (placement.automatic_device != host_device)
    options_.placement.settled = placement.automatic_device;
  for (const DeviceRequest& request : placement.absent) {
    if (options_.on_absent_device) options_.on_absent_device(request);
  }

  auto plan = std::make_unique<Plan>(std::move(program), std::move(placement), context_, fusion,
                                     &workspace_);
  if (profiler() != nullptr) plan->set_profiler(*profiler());
  return plan;
}

/// A scalar that is fed may be the width of a layer.
OwnedInitials& Session::owned_initials(Run& run) {
  if (run.owned_initials) return *run.owned_initials;
  std::vector<FeedType> feeds = run.types;
  for (std::size_t i = 0; i < feeds.size(); ++i) {
    const bool is_setting = feeds[i].type.shape.empty() && feeds[i].type.dtype != DType::String &&
                            graph_[feeds[i].port.node].as<Node::Input>() != nullptr;
    if (is_setting) feeds[i].literal = run.feed(i);
  }
  run.owned_initials =
      std::make_unique<OwnedInitials>(graph_, feeds, seed_, host_evaluator(context_), is_restored_);
  return *run.owned_initials;
}

/// Initial values are computed on the CPU, so they are the same wherever the model runs.
VariableStore::Initialiser Session::initialiser_for(Run& run) {
  return [this, &run](int variable) -> std::optional<VariableStore::Initial> {
    if (graph_.is_implied(graph_.variables[variable].node))
      return owned_initials(run).of(graph_.variables[variable]);
    const auto compute = [this, &run](Program program, bool /*is_fed*/ = true) {
      Placement placement = Placement::on_host(program);
      return Plan(std::move(program), std::move(placement), context_, {options_.optimize})
          .run(std::ref(run))
          .value()[0];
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
    if (!lowering.problems().empty()) throw ErrorList(errors_of(graph_, lowering));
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
