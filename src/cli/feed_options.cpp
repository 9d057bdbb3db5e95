#include "cli/feed_options.h"

#include <filesystem>

#include "cli/file_feeds.h"

namespace tsrun::cli {
namespace {

/// Fills in the feeds that come from one file.
void read_from(const DataFile& file, std::vector<FileFeed> wanted, const Options& options,
               const Graph* graph, ColumnsByInput& taken, std::vector<Feed>& feeds) {
  std::erase_if(wanted, [&](const FileFeed& feed) {
    const std::optional<Literal> whole = read_whole(file, feed, graph);
    if (whole) feeds[feed.place].literal = *whole;
    return whole.has_value();
  });
  if (wanted.empty()) return;
  if (!file.is_table()) {
    for (const FileFeed& feed : wanted)
      feeds[feed.place].literal = member_for(file.members(!feed.key), feed, graph).load();
    return;
  }
  const std::vector<ColumnRequest> requests = requests_for(wanted, options, graph, taken);
  const std::vector<TableTensor> tensors = file.columns(requests, input_names(graph));
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    Literal& table = feeds[wanted[i].place].literal = tensors[i].literal;
    table.tensor = table.tensor.reshaped(fit_rows(table.tensor.shape(), requests[i].type));
    taken.emplace(wanted[i].name, TakenColumns{requests[i].selection, tensors[i].headings});
  }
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
  auto [feeds, by_file] = list_feeds(arguments, option, graph);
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
    std::error_code ignored;
    const DataFile file(
        path.starts_with('@') && !std::filesystem::exists(path, ignored) ? path.substr(1) : path,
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
