#include "cli/file_feeds.h"

#include <filesystem>

#include "io/checkpoints/checkpoint.h"
#include "io/file_ledger.h"
#include "io/tensors/tensor_doc.h"

namespace tsrun::cli {
namespace {

bool exists(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

FileFeed file_feed(std::size_t place, const std::string& name, const std::string& argument) {
  const std::size_t colon = argument.find(':');
  if (exists(argument) || colon == std::string::npos || !exists(argument.substr(0, colon)))
    return {place, name, argument};
  return {place, name, argument.substr(0, colon), argument.substr(colon + 1)};
}

ColumnRequest request_for(const FileFeed& feed, const Graph* graph, const ColumnsByInput& taken) {
  ColumnRequest request{feed.name, feed.key.value_or("")};
  request.type = declared_type(graph, feed.name);
  if (request.type != nullptr) request.dtype = request.type->dtype;
  if (const auto earlier = taken.find(feed.name); earlier != taken.end()) {
    request.trained_on = earlier->second.headings;
    request.repeats_selection = request.selection == earlier->second.selection;
  }
  return request;
}

Checkpoint::Columns restored_columns(const Options& options) {
  const std::string& path = options.restore.empty() ? options.warm_start : options.restore;
  const InRole only_a_look(FileRole::Exempt);
  return path.empty() ? Checkpoint::Columns() : read_checkpoint(path).columns;
}

std::string feed_name(const std::string& argument, std::string_view option) {
  const std::size_t equals = argument.find('=');
  if (equals == std::string::npos || equals == 0 || equals + 1 == argument.size()) {
    throw Error(option, " takes NAME=VALUE or NAME=@FILE, not '", argument, "'")
        .hint(option == "--feed" && exists(argument)
                  ? cat("to feed all of a file's tensors, write --feeds ", argument)
                  : "");
  }
  return argument.substr(0, equals);
}

Literal read_value(const std::string& name, const std::string& value, const DeclaredType* type,
                   std::string_view option) {
  Literal as_text{Tensor::of_strings({}, {value})};
  if (type != nullptr && type->dtype == DType::String && value.find_first_of("[{\"") != 0)
    return as_text;
  const Doc doc = parse_document(make_source("<feed>", value));
  if (type != nullptr && type->dtype == DType::String && is_plain_object(doc))
    return {as_text.tensor.reshaped(Shape(type->shape ? type->shape->size() : 0, 1))};
  const bool is_bare_text = doc.is_plain() && doc.is(Doc::Kind::String);
  if (is_bare_text && value.find('.') != std::string::npos && exists(value)) {
    throw Error("'", value, "' is a file, but a feed without @ is a value")
        .hint("write ", option == "--feed" ? "-i" : option, " ", name, "=@", value);
  }
  // YAML would cut bare text short at a #.
  return is_bare_text && doc.spelling() != value ? as_text : read_literal(doc);
}

}  // namespace

FeedList list_feeds(const std::vector<std::string>& arguments, std::string_view option,
                    const Graph* graph) {
  std::vector<Feed> feeds;
  std::map<std::string, std::vector<FileFeed>> by_file;
  for (const std::string& argument : arguments) {
    const std::string name = feed_name(argument, option);
    const std::string value = argument.substr(name.size() + 1);
    const auto overrides = [&](const std::string& later) { return later.starts_with(name + "="); };
    if (value.starts_with('@')) {
      // A feed that a later one replaces must not take columns from the others.
      if (std::any_of(&argument + 1, arguments.data() + arguments.size(), overrides)) continue;
      const FileFeed feed = file_feed(feeds.size(), name, value.substr(1));
      by_file[real_path(feed.path)].push_back(feed);
      feeds.push_back({name});
    } else {
      feeds.push_back({name, read_value(name, value, declared_type(graph, name), option)});
    }
  }
  return {std::move(feeds), std::move(by_file)};
}

const DeclaredType* declared_type(const Graph* graph, const std::string& name) {
  const std::optional<Port> port = graph != nullptr ? graph->find(name) : std::nullopt;
  const auto* input = port ? (*graph)[port->node].as<Node::Input>() : nullptr;
  return input != nullptr ? &input->type : nullptr;
}

std::vector<std::string> input_names(const Graph* graph) {
  std::vector<std::string> names;
  if (graph == nullptr) return names;
  for (const NodeId id : graph->inputs()) names.push_back((*graph)[id].name);
  return names;
}

std::optional<Literal> read_whole(const DataFile& file, const FileFeed& feed, const Graph* graph) {
  const DeclaredType* type = feed.key ? nullptr : declared_type(graph, feed.name);
  return type != nullptr ? file.whole_for(*type) : std::nullopt;
}

const StoredTensor& member_for(const StoredTensors& members, const FileFeed& feed,
                               const Graph* graph) {
  if (feed.key) return pick_tensor(members, feed.path, feed.key);
  const auto named = std::ranges::find(members, feed.name, &StoredTensor::key);
  if (named != members.end()) return *named;
  const StoredTensor* only = nullptr;
  try {
    only = &pick_tensor(members, feed.path, std::nullopt);
  } catch (Error& error) {
    error.hint("pick one with ", feed.name, "=@", feed.path, ":KEY");
    if (graph == nullptr && has_extension(feed.path, {".json"}))
      error.hint("for the text of the file, write -i '", feed.name, "={file: ", feed.path,
                 ", raw: true}'");
    throw;
  }
  if (only->key && declared_type(graph, *only->key) != nullptr &&
      declared_type(graph, *only->key) != declared_type(graph, feed.name)) {
    throw Error("the file has no tensor '", feed.name, "', and its '", *only->key,
                "' has the name of another input")
        .in_file(display_name(feed.path))
        .hint("if that is meant, write ", feed.name, "=@", feed.path, ":", *only->key);
  }
  return *only;
}

std::vector<ColumnRequest> requests_for(const std::vector<FileFeed>& wanted, const Options& options,
                                        const Graph* graph, const ColumnsByInput& taken) {
  std::vector<ColumnRequest> requests;
  requests.reserve(wanted.size());
  Checkpoint::Columns restored = restored_columns(options);
  for (const FileFeed& feed : wanted)
    requests.emplace_back(request_for(feed, graph, taken)).restored = restored[feed.name];
  return requests;
}

Shape fit_rows(const Shape& table, const DeclaredType* type) {
  if (type == nullptr || !type->shape || type->shape->empty()) return table;
  Shape shape = {table[0]};
  for (const Dimension& axis : std::span(*type->shape).subspan(1))
    shape.push_back(axis.size.value_or(1));
  return element_count(shape) == element_count(table) ? shape : table;
}

}  // namespace tsrun::cli
