#include "cli/feed_options.h"

#include <filesystem>

#include "io/checkpoints/checkpoint.h"
#include "io/file.h"
#include "io/file_ledger.h"
#include "io/tensors/data_file.h"
#include "io/tensors/tensor_doc.h"

namespace tsrun::cli {
namespace {

bool exists(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

const DeclaredType* declared_type(const Graph* graph, const std::string& name) {
  const std::optional<Port> port = graph != nullptr ? graph->find(name) : std::nullopt;
  const auto* input = port ? (*graph)[port->node].as<Node::Input>() : nullptr;
  return input != nullptr ? &input->type : nullptr;
}

/// A table has two axes. Its rows take the shape that the input declares for them, if they fit it.
Literal fit_rows(Literal table, const DeclaredType* type) {
  if (type == nullptr || !type->shape || type->shape->empty()) return table;
  Shape shape = {table.tensor.shape()[0]};
  for (const Dimension& axis : std::span(*type->shape).subspan(1))
    shape.push_back(axis.size.value_or(1));
  if (element_count(shape) == table.tensor.count()) table.tensor = table.tensor.reshaped(shape);
  return table;
}

std::vector<std::string> input_names(const Graph* graph) {
  std::vector<std::string> names;
  if (graph == nullptr) return names;
  for (const NodeId id : graph->inputs()) names.push_back((*graph)[id].name);
  return names;
}

/// NAME=@FILE, or NAME=@FILE:KEY for one tensor of an archive or some columns of a table.
struct FileFeed {
  std::size_t place;  ///< Among the feeds.
  std::string name;
  std::string path;
  std::optional<std::string> key;
};

FileFeed file_feed(std::size_t place, const std::string& name, const std::string& argument) {
  const std::size_t colon = argument.find(':');
  if (exists(argument) || colon == std::string::npos || !exists(argument.substr(0, colon)))
    return {place, name, argument};
  return {place, name, argument.substr(0, colon), argument.substr(colon + 1)};
}

/// Without a key, the tensor of the feed's name or else the only one.
Literal read_member(const DataFile& file, const FileFeed& feed, const Graph* graph) {
  if (feed.key) return file.tensor(feed.key);
  const StoredTensors members = file.members(true);
  const auto named = std::ranges::find(members, feed.name, &StoredTensor::key);
  if (named != members.end()) return named->load();
  const StoredTensor* only = nullptr;
  try {
    only = &pick_tensor(members, file.path(), std::nullopt);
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
  return only->load();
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

/// Fills in the feeds that come from one file.
void read_from(const DataFile& file, std::vector<FileFeed> wanted, const Options& options,
               const Graph* graph, ColumnsByInput& taken, std::vector<Feed>& feeds) {
  std::erase_if(wanted, [&](const FileFeed& feed) {
    const DeclaredType* type = feed.key ? nullptr : declared_type(graph, feed.name);
    std::optional<Literal> whole = type != nullptr ? file.whole_for(*type) : std::nullopt;
    if (whole) feeds[feed.place].literal = *whole;
    return whole.has_value();
  });
  if (wanted.empty()) return;
  if (!file.is_table()) {
    for (const FileFeed& feed : wanted) feeds[feed.place].literal = read_member(file, feed, graph);
    return;
  }
  std::vector<ColumnRequest> requests;
  requests.reserve(wanted.size());
  Checkpoint::Columns restored = restored_columns(options);
  for (const FileFeed& feed : wanted)
    requests.emplace_back(request_for(feed, graph, taken)).restored = restored[feed.name];
  const std::vector<TableTensor> tensors = file.columns(requests, input_names(graph));
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    feeds[wanted[i].place].literal = fit_rows(tensors[i].literal, requests[i].type);
    taken.emplace(wanted[i].name, TakenColumns{requests[i].selection, tensors[i].headings});
  }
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

/// Whether a tensor that names no node could be meant for an input that nothing else feeds. It is
/// then kept, so that its name is reported.
bool may_be_misnamed(const Literal& literal, const Graph& graph, const std::set<std::string>& fed) {
  return std::ranges::any_of(input_names(&graph), [&](const std::string& input) {
    const DeclaredType* type = declared_type(&graph, input);
    return type != nullptr && !fed.contains(input) &&
           (type->dtype == DType::String) == (literal.tensor.dtype() == DType::String);
  });
}

/// `fed` are the names that have a value from elsewhere.
std::vector<Feed> read_archive(const DataFile& file, const Graph* graph, std::set<std::string> fed,
                               const std::function<bool(const std::string&)>& is_wanted) {
  const StoredTensors members = file.members();
  const auto name_of = [&](const StoredTensor& stored) {
    return stored.key.value_or(bare_name(file.path()));
  };
  const auto is_asked_for = [&](const StoredTensor& stored) {
    return !stored.key || (graph != nullptr && graph->find(*stored.key)) ||
           (is_wanted && is_wanted(*stored.key));
  };
  for (const StoredTensor& stored : members) fed.insert(name_of(stored));
  const bool has_use = graph != nullptr && std::ranges::any_of(members, is_asked_for);
  std::vector<Feed> feeds;
  for (const StoredTensor& stored : members) {
    try {
      const Literal literal = stored.load();
      if (is_asked_for(stored) || !has_use || may_be_misnamed(literal, *graph, fed))
        feeds.push_back({name_of(stored), literal, stored.span});
    } catch (const Error&) {
      if (is_asked_for(stored)) throw;
    }
  }
  return feeds;
}

}  // namespace

std::vector<Feed> read_feed_list(const std::vector<std::string>& arguments, std::string_view option,
                                 const Options& options, const Graph* graph,
                                 ColumnsByInput* columns) {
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
  ColumnsByInput unused;
  for (const auto& [path, wanted] : by_file) {
    read_from(DataFile(wanted[0].path, options.tables), wanted, options, graph,
              columns != nullptr ? *columns : unused, feeds);
    unused.clear();
  }
  return feeds;
}

std::vector<Feed> read_feeds(const Options& options, const Graph* graph,
                             const std::function<bool(const std::string&)>& is_wanted) {
  const std::vector<Feed> named = read_feed_list(options.feeds, "--feed", options, graph);
  std::set<std::string> fed;
  for (const Feed& feed : named) fed.insert(feed.name);
  std::vector<Feed> feeds;
  for (const std::string& path : options.feed_files) {
    const DataFile file(path.starts_with('@') && !exists(path) ? path.substr(1) : path,
                        options.tables);
    if (file.is_table()) {
      feeds.push_back({bare_name(file.path())});
      ColumnsByInput unused;
      read_from(file, {{feeds.size() - 1, feeds.back().name, file.path()}}, options, graph, unused,
                feeds);
    } else {
      std::ranges::move(read_archive(file, graph, fed, is_wanted), std::back_inserter(feeds));
    }
    for (const Feed& feed : feeds) fed.insert(feed.name);
  }
  feeds.insert(feeds.end(), named.begin(), named.end());
  return feeds;
}

std::set<std::string> fed_texts(const Options& options) {
  std::set<std::string> texts;
  for (const std::string& argument : options.feeds) {
    const std::string value = argument.substr(argument.find('=') + 1);
    const bool is_quoted = value.size() > 1 && value.starts_with('"') && value.ends_with('"');
    texts.insert(is_quoted ? value.substr(1, value.size() - 2) : value);
  }
  return texts;
}

}  // namespace tsrun::cli
