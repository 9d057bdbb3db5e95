#include "cli/timings.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "io/document/document.h"
#include "io/file.h"

namespace tsrun::cli {

Timings::Timings(std::vector<double> times) : sorted_(std::move(times)) {
  std::ranges::sort(sorted_);
}

double Timings::percentile(double percent) const {
  const double place = percent / 100 * static_cast<double>(sorted_.size() - 1);
  const double below = std::floor(place);
  return std::lerp(sorted_[static_cast<std::size_t>(below)],
                   sorted_[static_cast<std::size_t>(std::ceil(place))], place - below);
}

double Timings::mean() const {
  return std::accumulate(sorted_.begin(), sorted_.end(), 0.0) / static_cast<double>(runs());
}

Baseline read_baseline(const std::string& path) {
  const Doc doc = parse_document(read_source(path));
  const Doc* median = doc.find("median_ms");
  if (median == nullptr) {
    throw Error("a baseline needs 'median_ms'")
        .in_file(path)
        .hint("make one with tsrun bench MODEL -o FILE.json");
  }
  const double milliseconds = median->as_number("'median_ms'");
  if (!std::isfinite(milliseconds) || milliseconds <= 0)
    throw Error("'median_ms' must be a time above 0").at(median->span());
  const auto text = [&](std::string_view key) {
    const Doc* found = doc.find(key);
    return found != nullptr ? found->as_string(cat("'", key, "'")) : std::string();
  };
  return {milliseconds, text("device"), text("workload")};
}

}  // namespace tsrun::cli
