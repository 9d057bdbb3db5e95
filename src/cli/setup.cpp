#include "cli/setup.h"

#include <charconv>
#include <filesystem>
#include <set>

#include "core/file.h"
#include "formats/tensors/tensor_doc.h"
#include "runtime/placement_log.h"
#include "runtime/profile.h"

namespace tsrun::cli {
namespace {

bool exists(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

/// FILE, or FILE:KEY for one tensor of an archive. Without a key, the feed's name is tried.
Literal read_feed_file(const std::string& name, const std::string& path) {
  const std::size_t colon = path.find(':');
  if (!exists(path) && colon != std::string::npos && exists(path.substr(0, colon))) {
    return read_tensor(path.substr(0, colon), path.substr(colon + 1));
  }
  try {
    return read_tensor(path);
  } catch (Error& error) {
    if (!std::filesystem::is_regular_file(path)) throw;
    for (const NamedLiteral& entry : read_tensors(path)) {
      if (entry.name == name) return entry.literal;
    }
    error.hint("pick one with -i ", name, "=@", path, ":KEY");
    throw;
  }
}

bool is_string_input(const Graph* graph, const std::string& name) {
  const std::optional<Port> port = graph != nullptr ? graph->find(name) : std::nullopt;
  const auto* input = port ? (*graph)[port->node].as<Node::Input>() : nullptr;
  return input != nullptr && input->type.dtype == DType::String;
}

Feed read_feed(const std::string& argument, const Graph* graph) {
  const std::size_t equals = argument.find('=');
  if (equals == std::string::npos || equals == 0 || equals + 1 == argument.size()) {
    throw Error("--feed takes NAME=VALUE or NAME=@FILE, not '", argument, "'")
        .hint(exists(argument) ? cat("to feed all of a file's tensors, write --feeds ", argument)
                               : "");
  }
  const std::string name = argument.substr(0, equals);
  const std::string value = argument.substr(equals + 1);
  if (value.starts_with('@')) return {name, read_feed_file(name, value.substr(1))};
  const Literal as_text{Tensor::of_strings({}, {value})};
  if (is_string_input(graph, name) && value.find_first_of("[{\"") != 0) return {name, as_text};
  const Doc doc = parse_document(make_source("<feed>", value));
  const bool is_bare_text = doc.is_plain() && doc.is(Doc::Kind::String);
  if (is_bare_text && value.find('.') != std::string::npos && exists(value)) {
    throw Error("'", value, "' is a file, but a feed without @ is a value")
        .hint("write -i ", name, "=@", value);
  }
  // YAML would cut bare text short at a #.
  return {name, is_bare_text && doc.spelling() != value ? as_text : read_literal(doc)};
}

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
  std::vector<Fetch> fetches;
  fetches.reserve(options.fetches.size());
  for (const std::string& name : options.fetches) fetches.push_back({name});
  if (fetches.empty()) fetches = default_fetches(graph);
  if (fetches.empty() && options.run_first.empty()) {
    throw Error("the model has no outputs").hint("name what to compute with --fetch");
  }
  return fetches;
}

}  // namespace

std::vector<Feed> read_feeds(const Options& options, const Graph* graph) {
  std::vector<Feed> feeds;
  for (const std::string& path : options.feed_files) {
    for (Feed& feed : read_tensors(path.starts_with('@') && !exists(path) ? path.substr(1) : path))
      feeds.push_back(std::move(feed));
  }
  for (const std::string& argument : options.feeds) feeds.push_back(read_feed(argument, graph));
  return feeds;
}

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

DeviceOptions device_options(const Options& options) {
  return {options.threads, options.profile || !options.profile_out.empty()};
}

SessionOptions session_options(const Options& options, const Console& console) {
  SessionOptions session{.placement = {options.device, options.strict_placement},
                         .optimize = !options.no_optimize};
  session.on_absent_device =
      [&console, warned = std::make_shared<std::set<std::string>>()](const DeviceRequest& request) {
        if (!warned->insert(request.spec).second) return;
        console.err(cat(request.span ? place_of(request.span) : "tsrun",
                        ": warning: there is no device '", printable(request.spec),
                        "' on this machine; its nodes run on the default device\n"));
      };
  if (options.log_placement)
    session.on_new_plan = [&console](const Plan& plan) { console.err(placement_log(plan)); };
  return session;
}

Evaluation::Evaluation(Graph graph, std::vector<Feed> feeds, const Options& options,
                       const Console& console, std::int64_t expected_runs)
    : options_(options),
      console_(console),
      graph_(std::move(graph)),
      devices_(device_options(options)) {
  if (!options.profile_out.empty() && !lower_case(options.profile_out).ends_with(".json")) {
    throw Error("a profile is written as .json").in_file(options.profile_out);
  }
  graph_.seed = options.seed.value_or(graph_.seed);
  const auto sizes = read_dimensions(options, graph_);
  check_against_feeds(sizes, graph_, feeds);
  if (options.random_feeds) {
    for (Feed& feed : random_feeds(graph_, feeds, sizes, graph_.seed))
      feeds.push_back(std::move(feed));
  }
  const std::vector<Fetch> fetches = choose_fetches(options, graph_);
  SessionOptions session = session_options(options, console);
  session.placement.expected_runs = expected_runs;
  session_.emplace(graph_, devices_, std::move(session));
  for (const std::string& node : options.run_first) session_->run(feeds, {{node}});
  prepared_ = &session_->prepare(feeds, fetches);
}

void Evaluation::report_profile() {
  if (!devices_.options().profile) return;
  const Profile profile = profile_of(plan());
  if (options_.profile) console_.err(to_text(profile));
  if (!options_.profile_out.empty()) write_file(options_.profile_out, {to_json(profile)});
}

}  // namespace tsrun::cli
