#pragma once

#include <set>

#include "cli/options.h"
#include "runtime/feeds.h"

namespace tsrun::cli {

/// NAME=VALUE or NAME=@FILE, as given to `option`. A string input of `graph` takes bare text as it
/// is.
Feed read_feed(const std::string& argument, const Graph* graph, std::string_view option = "--feed");

/// Those of --feeds, then those of --feed.
std::vector<Feed> read_feeds(const Options& options, const Graph* graph = nullptr);

/// The values of --feed, as text.
std::set<std::string> fed_texts(const Options& options);

}  // namespace tsrun::cli
