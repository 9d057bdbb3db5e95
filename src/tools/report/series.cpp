#include "tools/report/series.h"

#include <algorithm>
#include <cmath>

#include "core/text.h"
#include "io/tensors/tensor_text.h"

namespace tsrun {
namespace {

/// fmin and fmax pass over a NaN, which the total keeps.
RowSeries::Stretch merged(const RowSeries::Stretch& a, const RowSeries::Stretch& b) {
  return {std::fmin(a.lowest, b.lowest), std::fmax(a.highest, b.highest), a.total + b.total,
          a.rows + b.rows};
}

}  // namespace

void RowSeries::add(double value) {
  constexpr std::size_t most_stretches = 200;
  if (!std::isfinite(value)) value = NAN;
  const Stretch one{value, value, value, 1};
  if (!stretches_.empty() && stretches_.back().rows < rows_in_each_) {
    stretches_.back() = merged(stretches_.back(), one);
    return;
  }
  if (stretches_.size() == most_stretches) {
    for (std::size_t i = 0; i < most_stretches; i += 2)
      stretches_[i / 2] = merged(stretches_[i], stretches_[i + 1]);
    stretches_.resize(most_stretches / 2);
    rows_in_each_ *= 2;
  }
  stretches_.push_back(one);
}

std::string class_name(const Tensor& tensor, std::int64_t index) {
  return tensor.dtype() == DType::String || is_integer(tensor.dtype())
             ? element_text(tensor, index)
             : significant(tensor.number_at(index), 15);
}

void Confusion::add(std::string row, std::string column, std::int64_t count) {
  constexpr std::size_t most_pairs = 10'000;
  std::pair classes(std::move(row), std::move(column));
  if (counts_.size() < most_pairs || counts_.contains(classes))
    counts_[std::move(classes)] += count;
}

}  // namespace tsrun
