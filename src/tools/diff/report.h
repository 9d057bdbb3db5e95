#pragma once

#include "tools/diff/comparison.h"

namespace tsrun {

/// Short enough for a pull request, unless it is to list `all_changes`. `graph` is the candidate's.
std::string to_text(const Comparison& comparison, const Graph& graph, bool all_changes);

std::string to_json(const Comparison& comparison);

/// As Markdown or HTML.
void write_report(const Comparison& comparison, const Graph& graph, const std::string& path);

/// See github_annotation().
std::string annotation_for(const Comparison& comparison, const Graph& graph);

/// All that can be said if a side fails to run.
std::string to_text(const std::vector<Change>& changes, bool all_changes);
std::string to_json(const std::vector<Change>& changes);

}  // namespace tsrun
