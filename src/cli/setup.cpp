#include "cli/setup.h"

#include <charconv>
#include <set>

#include "cli/progress.h"
#include "io/csv/spelling.h"
#include "io/file.h"
#include "runtime/placement_log.h"

namespace tsrun::cli {
namespace {

void check_against_feeds(const DimensionSizes& sizes, const Graph& graph,
                         const std::vector<Feed>& feeds) {
  if (sizes.empty()) return;
  DimensionSizes fed;
  for (const Feed& feed : feeds)
    note_dimensions(graph[port_of_feed(graph, feed).node], feed.literal.tensor.shape(), fed);
  for (const auto& [name, size] : fed) {
    if (sizes.contains(name) && sizes.at(name) != size) {
      throw Error("--dim sets ", name, " to ", sizes.at(name), ", but the feeds make it ", size);
    }
  }
}

std::vector<Fetch> choose_fetches(const Options& options, const Graph& graph) {
  std::vector<Fetch> fetches = fetches_of(options, graph);
  if (fetches.empty() && options.run_first.empty() && options.save.empty()) {
    throw Error("the model has no outputs").hint("name what to compute with --fetch");
  }
  return fetches;
}

}  // namespace

DimensionSizes read_dimensions(const Options& options, const Graph& graph) {
  DimensionSizes sizes;
  for (const std::string& argument : options.dimensions) {
    const std::vector<std::string> parts = split(argument, '=');
    const std::string& text = parts.back();
    std::int64_t size = -1;
    const char* end = std::from_chars(text.data(), text.data() + text.size(), size).ptr;
    if (parts.size() != 2 || end != text.data() + text.size() || size < 0) {
      throw Error("--dim takes NAME=SIZE, as in N=8, not '", argument, "'");
    }
    const std::vector<std::string> names = dimension_names(graph);
    if (parts[0] != "?" && std::ranges::count(names, parts[0]) == 0) {
      throw Error("the model has no dimension '", parts[0], "'")
          .hint(names.empty() ? "its inputs name none; --dim '?=8' sets the unnamed ones"
                              : suggestion(parts[0], names, "its dimensions are"));
    }
    sizes[parts[0] == "?" ? "" : parts[0]] = size;
  }
  return sizes;
}

Shard read_shard(const std::string& text) {
  if (text.empty()) return {};
  const std::vector<std::string> parts = split(text, '/');
  Shard shard;
  if (parts.size() != 2 || !csv::read_plain(parts[0], shard.index) ||
      !csv::read_plain(parts[1], shard.count) || shard.index < 1 || shard.index > shard.count)
    throw Error("--shard takes I/N with I from 1 to N, as in 2/4, not '", text, "'");
  return {shard.index - 1, shard.count};
}

DeviceOptions device_options(const Options& options, const Console& console) {
  return {options.threads,
          options.profile || !options.profile_files.empty() || !options.profile_order.empty(),
          options.tensor_cores, compiling_progress(console), console.executable};
}

SessionOptions session_options(const Options& options, const Console& console) {
  // A run that began with --warm-start is resumed by adding --restore.
  const bool starts_afresh = options.restore.empty() && !options.warm_start.empty();
  SessionOptions session{.placement = {options.device, options.strict_placement},
                         .optimize = !options.no_optimize,
                         .seed = options.seed,
                         .restore = starts_afresh ? options.warm_start : options.restore,
                         .starts_afresh = starts_afresh,
                         .save = options.save,
                         .writable = fed_texts(options),
                         .print = console.err};
  session.on_absent_device = [err = console.err,
                              warned = std::make_shared<std::set<std::string>>()](
                                 const DeviceRequest& request) {
    if (!warned->insert(request.spec).second) return;
    err(cat(request.span ? place_of(request.span) : "tsrun", ": warning: there is no device '",
            printable(request.spec), "' on this machine; its nodes run on the default device\n"));
  };
  session.on_failed_device = [err = console.err](const Error& error) {
    err(cat("tsrun: warning: ", printable(error.message()), "; the CPU takes over\n"));
  };
  if (options.log_placement)
    session.on_new_plan = [err = console.err](const Plan& plan) { err(placement_log(plan)); };
  return session;
}

void complete_feeds(const Options& options, const Graph& graph, std::vector<Feed>& feeds) {
  const auto sizes = read_dimensions(options, graph);
  check_against_feeds(sizes, graph, feeds);
  if (!options.random_feeds) return;
  for (Feed& feed : random_feeds(graph, feeds, sizes, options.seed.value_or(graph.seed)))
    feeds.push_back(std::move(feed));
}

std::vector<Fetch> fetches_of(const Options& options, const Graph& graph) {
  std::vector<Fetch> fetches;
  fetches.reserve(options.fetches.size());
  for (const std::string& name : options.fetches) fetches.push_back({name});
  return fetches.empty() ? default_fetches(graph) : fetches;
}

Evaluation::Evaluation(const Graph& graph, std::vector<Feed> feeds, const Options& options,
                       Context& context, SessionOptions settings)
    : options_(options), feeds_(std::move(feeds)), session_(graph, context, std::move(settings)) {
  complete_feeds(options, graph, feeds_);
  fetches_ = choose_fetches(options, graph);
  // A misspelt name should come up before anything has run.
  for (const Fetch& fetch : fetches_) {
    if (!options.run_first.empty()) port_of_fetch(graph, fetch);
  }
  for (const std::string& node : options.run_first) session_.run(feeds_, {{node}});
  session_.prepare(feeds_, fetches_);
}

std::vector<NamedTensor> Evaluation::complete() {
  std::vector<NamedTensor> results = session_.complete();
  const Profiler::Scope writing(session_.profiler(), Stage::Write);
  if (options_.save.empty()) return results;
  Checkpoint::Counters counters = session_.counters();
  // The file would otherwise lose how far its training had come.
  if (is_same_file(options_.save, options_.restore))
    counters.insert(session_.restored_counters().begin(), session_.restored_counters().end());
  write_checkpoint(options_.save, session_.variables(feeds_), counters,
                   session_.restored_columns());
  return results;
}

}  // namespace tsrun::cli
