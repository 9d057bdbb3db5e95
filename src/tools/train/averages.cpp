#include "tools/train/averages.h"

#include <bit>

namespace tsrun {
namespace {

constexpr const char* summed_rows = "summed";

std::string sum_name(const Fetch& metric) { return "sum/" + metric.name; }

double mean_of(const Tensor& tensor) {
  const std::int64_t count = tensor.count();
  double total = 0;
  for (std::int64_t i = 0; i < count; ++i) total += tensor.number_at(i);
  return total / static_cast<double>(count);
}

}  // namespace

void Averages::add(const std::vector<NamedTensor>& results, std::int64_t rows) {
  for (std::size_t i = 0; i < metrics_.size(); ++i) {
    const auto found = std::ranges::find(results, metrics_[i].name, &NamedTensor::name);
    if (found == results.end() || found->tensor.dtype() == DType::String)
      throw Error("'", metrics_[i].name, "' gives no number, so it cannot be a metric");
    const double mean = mean_of(found->tensor);
    if (i == 0) last_loss_ = mean;
    totals_[i] += mean * static_cast<double>(rows);
  }
  rows_ += rows;
}

void Averages::clear() {
  std::ranges::fill(totals_, 0);
  rows_ = 0;
}

std::optional<Averages::Loss> Averages::loss() const {
  if (totals_.empty()) return std::nullopt;
  return {{metrics_[0].name, last_loss_, totals_[0] / static_cast<double>(rows_)}};
}

Metrics Averages::means() const {
  Metrics means;
  for (std::size_t i = 0; i < metrics_.size() && rows_ > 0; ++i)
    means.emplace_back(metrics_[i].name, totals_[i] / static_cast<double>(rows_));
  return means;
}

void Averages::add_counters(Checkpoint::Counters& counters) const {
  counters[summed_rows] = rows_;
  for (std::size_t i = 0; i < metrics_.size(); ++i)
    counters[sum_name(metrics_[i])] = std::bit_cast<std::int64_t>(totals_[i]);
}

void Averages::restore(const Checkpoint::Counters& counters) {
  const auto has_sum = [&](const Fetch& metric) { return counters.contains(sum_name(metric)); };
  const auto rows = counters.find(summed_rows);
  if (rows == counters.end() || rows->second < 0 || rows->second > counters.at("row") ||
      !std::ranges::all_of(metrics_, has_sum))
    return;
  rows_ = rows->second;
  for (std::size_t i = 0; i < metrics_.size(); ++i)
    totals_[i] = std::bit_cast<double>(counters.at(sum_name(metrics_[i])));
}

}  // namespace tsrun
