#include "tools/debug/summary.h"

#include <cmath>
#include <limits>

#include "core/text.h"
#include "io/tensors/tensor_text.h"

namespace tsrun {
namespace {

struct Statistics {
  std::int64_t least = -1;  ///< These two are positions, since a double cannot hold every int64.
  std::int64_t greatest = -1;
  long double total = 0;
  std::int64_t nans = 0;
  std::int64_t infinities = 0;
};

Statistics statistics_of(const Tensor& tensor) {
  Statistics all;
  double least = std::numeric_limits<double>::infinity();
  double greatest = -least;
  for (std::int64_t i = 0, count = tensor.count(); i < count; ++i) {
    const double number = tensor.number_at(i);
    if (!std::isfinite(number)) {
      ++(std::isnan(number) ? all.nans : all.infinities);
      continue;
    }
    if (number < least) std::tie(least, all.least) = std::pair(number, i);
    if (number > greatest) std::tie(greatest, all.greatest) = std::pair(number, i);
    all.total += number;
  }
  return all;
}

std::string short_element(const Tensor& tensor, std::int64_t index) {
  constexpr std::size_t longest = 24;
  if (is_float(tensor.dtype())) return significant(tensor.number_at(index), 5);
  if (tensor.dtype() != DType::String) return element_text(tensor, index);
  const std::string_view text = tensor.string_at(index);
  return cat('"', printable(text.substr(0, longest)), text.size() > longest ? "...\"" : "\"");
}

}  // namespace

std::string range_of(const Tensor& tensor) {
  if (tensor.dtype() == DType::String || tensor.count() < 2) return "";
  const Statistics all = statistics_of(tensor);
  if (tensor.dtype() == DType::Bool) return cat(static_cast<std::int64_t>(all.total), " true");
  std::vector<std::string> parts;
  if (const std::int64_t finite = tensor.count() - all.nans - all.infinities; finite > 0) {
    parts = {"min " + short_element(tensor, all.least),
             "max " + short_element(tensor, all.greatest),
             "mean " + significant(static_cast<double>(all.total / finite), 5)};
  }
  if (all.nans > 0) parts.push_back(cat(all.nans, " NaN"));
  if (all.infinities > 0) parts.push_back(cat(all.infinities, " infinite"));
  return join(parts, "  ");
}

std::string leading_values(const Tensor& tensor, std::int64_t most) {
  if (tensor.rank() == 0) return short_element(tensor, 0);
  std::vector<std::string> values;
  for (std::int64_t i = 0; i < std::min(most, tensor.count()); ++i)
    values.push_back(short_element(tensor, i));
  return cat("[", join(values), tensor.count() > most ? ", ...]" : "]");
}

std::string summary_line(const Tensor& tensor) {
  const std::string range = range_of(tensor);
  return cat(tensor.type(), "  ", range, range.empty() ? "" : "  ", leading_values(tensor));
}

}  // namespace tsrun
