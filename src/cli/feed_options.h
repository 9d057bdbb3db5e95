#pragma once

#include <map>
#include <set>

#include "cli/options.h"
#include "runtime/feeds.h"

namespace tsrun::cli {

/// The columns that an input took from a table, and how they were asked for.
struct TakenColumns {
  std::string selection;
  std::vector<std::string> headings;
};
using ColumnsByInput = std::map<std::string, TakenColumns>;

/// Each NAME=VALUE or NAME=@FILE that was given to `option`. A string input of `graph` takes bare
/// text as it is, and the names that are fed from one table share out its columns. An input that is
/// in `columns` must find the same ones again; any other is added to it.
std::vector<Feed> read_feed_list(const std::vector<std::string>& arguments, std::string_view option,
                                 const Options& options, const Graph* graph,
                                 ColumnsByInput* columns = nullptr);

/// Those of --feeds, then those of --feed. A member of an archive that `graph` has no use for is
/// left out, unless `is_wanted` says otherwise.
std::vector<Feed> read_feeds(const Options& options, const Graph* graph = nullptr,
                             const std::function<bool(const std::string&)>& is_wanted = {});

/// The values of --feed, as text.
std::set<std::string> fed_texts(const Options& options);

}  // namespace tsrun::cli
