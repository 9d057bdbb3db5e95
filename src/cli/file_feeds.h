#pragma once

#include "cli/feed_options.h"
#include "io/tensors/data_file.h"

// What NAME=@FILE means, both for a feed and for training data.

namespace tsrun::cli {

/// NAME=@FILE, or NAME=@FILE:KEY for one tensor of an archive or some columns of a table.
struct FileFeed {
  std::size_t place;  ///< Among the feeds.
  std::string name;
  std::string path;
  std::optional<std::string> key;
};

struct FeedList {
  std::vector<Feed> feeds;  ///< Those from files have only their names.
  std::map<std::string, std::vector<FileFeed>> by_file;
};

/// Reads the values that stand in the arguments, and opens no file.
FeedList list_feeds(const std::vector<std::string>& arguments, std::string_view option,
                    const Graph* graph);

/// Null unless `name` is an input.
const DeclaredType* declared_type(const Graph* graph, const std::string& name);
std::vector<std::string> input_names(const Graph* graph);

/// A picture, a sound or the file's bytes, if that is what the feed takes.
std::optional<Literal> read_whole(const DataFile& file, const FileFeed& feed, const Graph* graph);

/// Without a key, the tensor of the feed's name or else the only one.
const StoredTensor& member_for(const StoredTensors& members, const FileFeed& feed,
                               const Graph* graph);

std::vector<ColumnRequest> requests_for(const std::vector<FileFeed>& wanted, const Options& options,
                                        const Graph* graph, const ColumnsByInput& taken);

/// A table has two axes. Its rows take the shape that the input declares for them, if they fit it.
Shape fit_rows(const Shape& table, const DeclaredType* type);

}  // namespace tsrun::cli
