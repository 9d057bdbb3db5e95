#pragma once

#include "tools/diff/comparison.h"

namespace tsrun {

struct RowsToCompare {
  batch::SourceOptions source;
  std::vector<std::string> columns;
  std::optional<double> min_cosine;
  std::optional<double> min_agreement;
};

/// Streams the rows through both sides, and ranks the nodes on a few of them. The graphs are those
/// of the sides: as in `batch`, an input that declares a fixed number of samples is made to take
/// one.
Comparison compare_over_rows(const Side& reference, Side& candidate, std::span<Graph> graphs,
                             RowsToCompare rows, const Limits& limits);

}  // namespace tsrun
