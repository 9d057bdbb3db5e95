#pragma once

#include "tools/report/series.h"

// Drawings in SVG. Each is empty if there is nothing to draw.

namespace tsrun {

/// The mean of each stretch as a line, within a band from its lowest value to its highest.
std::string plot_by_row(const RowSeries& series);

/// A bar for each, in that order. It tells its name under the pointer.
std::string plot_bars(const std::vector<std::pair<std::string, double>>& bars);

/// Of many classes, those that are mixed up most.
std::string plot_confusion(const Confusion& confusion);

}  // namespace tsrun
