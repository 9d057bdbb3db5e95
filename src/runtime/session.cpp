#include "runtime/session.h"

#include "graph/check.h"

namespace tsrun {
namespace {

constexpr std::size_t most_cached_plans = 16;

/// Converts each feed when it is first needed, so that those which are not needed are ignored.
class FeedConverter {
 public:
  FeedConverter(const Graph& graph, const std::vector<Feed>& feeds,
                const std::vector<FeedType>& types)
      : graph_(graph), feeds_(feeds), types_(types), converted_(feeds.size()) {}

  Tensor operator()(std::size_t index) {
    if (converted_[index]) return *converted_[index];
    const auto& [port, type, literal] = types_[index];
    try {
      return *(converted_[index] = convert(feeds_[index].literal, type.dtype));
    } catch (Error& error) {
      error.within(cat("the feed for '", feeds_[index].name, "' must be ", type.dtype))
          .at(graph_[port.node].span);
      error.hint("a feed is converted only if no value changes, or from one float type to another");
      throw;
    }
  }

 private:
  const Graph& graph_;
  const std::vector<Feed>& feeds_;
  const std::vector<FeedType>& types_;
  std::vector<std::optional<Tensor>> converted_;
};

void add_outputs(const Fetch& fetch, const Datum& datum, Builder& builder,
                 std::vector<std::string>& names) {
  const auto add = [&](std::string name, const Datum& one) {
    if (one.is(Datum::Kind::None) || std::ranges::find(names, name) != names.end()) return;
    const ValueId value = to_value(builder, one).id();
    builder.program().outputs.push_back(value);
    names.push_back(std::move(name));
  };
  if (!datum.is(Datum::Kind::List)) return add(fetch.name, datum);
  if (!fetch.all_results && !datum.items.empty()) return add(fetch.name, datum.items[0]);
  for (std::size_t i = 0; i < datum.items.size(); ++i) add(cat(fetch.name, ":", i), datum.items[i]);
}

}  // namespace

std::vector<Fetch> default_fetches(const Graph& graph) {
  std::vector<Fetch> fetches;
  fetches.reserve(graph.outputs.size());
  for (const std::string& name : graph.outputs)
    fetches.push_back({.name = name, .all_results = true});
  return fetches;
}

Port port_of_fetch(const Graph& graph, const Fetch& fetch) {
  if (const auto port = graph.find(fetch.name)) return *port;
  throw Error("the model has no node '", fetch.name, "' to fetch")
      .as(Error::Kind::Missing)
      .at(fetch.span)
      .hint(suggestion(fetch.name, graph.names(), "its names are"));
}

Session::Session(const Graph& graph, DeviceCatalog& devices, SessionOptions options)
    : graph_(graph), devices_(devices), options_(std::move(options)) {
  require_device(options_.placement.device, devices_);
}

std::vector<NamedTensor> Session::run(const std::vector<Feed>& feeds,
                                      const std::vector<Fetch>& fetches) {
  const auto& [plan, names] = prepare(feeds, fetches);
  plan->compute();
  std::vector<NamedTensor> results;
  for (Tensor& tensor : plan->fetch())
    results.push_back({names[results.size()], std::move(tensor)});
  return results;
}

Session::Prepared& Session::prepare(const std::vector<Feed>& feeds,
                                    const std::vector<Fetch>& fetches) {
  const std::vector<FeedType> types = types_of(feeds);
  FeedConverter converter(graph_, feeds, types);
  const Plan::FeedSource source = std::ref(converter);
  // A guard is valid only if those before it held, so they are tried in order.
  const auto holds = [&](const Guard& guard) {
    return identical(guard.plan->run(source)[0], guard.expected);
  };
  const auto found = std::ranges::find_if(cache_, [&](const Entry& entry) {
    return entry.feeds == types && entry.fetches == fetches &&
           std::ranges::all_of(entry.guards, holds);
  });
  if (found != cache_.end()) {
    cache_.splice(cache_.begin(), cache_, found);
  } else {
    if (cache_.size() == most_cached_plans) cache_.pop_back();
    cache_.push_front(make_entry(types, fetches, source));
    if (options_.on_new_plan) options_.on_new_plan(*cache_.front().prepared.plan);
  }
  Prepared& prepared = cache_.front().prepared;
  prepared.plan->feed(source);
  return prepared;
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
  if (const auto* input = graph_[port.node].as<Node::Input>())
    return {port, {input->type.dtype, shape}};
  const auto [entry, is_new] = inferred_dtypes_.try_emplace(port);
  if (is_new) {
    entry->second = infer_dtype(
        graph_, port, [&](Program part) { return run_on_host(std::move(part), devices_)[0]; });
  }
  FeedType type{port, {entry->second.value_or(default_dtype(value)), shape}};
  if (!entry->second && !value.has_dtype && graph_[port.node].role == Node::Role::Constant)
    type.literal = value.tensor;
  return type;
}

Session::Entry Session::make_entry(std::vector<FeedType> feeds, const std::vector<Fetch>& fetches,
                                   const Plan::FeedSource& source) {
  Entry entry{std::move(feeds), fetches};
  Builder builder(options_.optimize, [&](Program part, bool is_fed) {
    Placement placement = Placement::on_host(part);
    auto plan = std::make_unique<Plan>(std::move(part), std::move(placement), devices_,
                                       FusionOptions{.fuse = options_.optimize});
    Tensor value = plan->run(source)[0];
    if (is_fed) entry.guards.push_back({std::move(plan), value});
    return value;
  });

  Lowering lowering(graph_, entry.feeds, builder);
  std::vector<Error> errors;
  for (const Fetch& fetch : fetches) {
    try {
      if (const auto datum = lowering.lower(port_of_fetch(graph_, fetch)))
        add_outputs(fetch, *datum, builder, entry.prepared.names);
    } catch (const Error& error) {
      errors.push_back(error);
    }
  }
  for (const Lowering::Problem& problem : lowering.problems()) errors.push_back(problem.error);
  if (!errors.empty()) throw ErrorList(std::move(errors));

  Placement placement = place(builder.program(), devices_, options_.placement);
  for (const DeviceRequest& request : placement.absent) {
    if (options_.on_absent_device) options_.on_absent_device(request);
  }
  const FusionOptions fusion{options_.optimize, options_.placement.expected_runs > 1};
  entry.prepared.plan =
      std::make_unique<Plan>(std::move(builder.program()), std::move(placement), devices_, fusion);
  return entry;
}

}  // namespace tsrun
