#pragma once

#include <limits>
#include <optional>
#include <string_view>

namespace tsrun {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// The float that "nan", "inf" or "-inf" stands for where a format has no such numbers.
inline std::optional<double> non_finite_named(std::string_view text) {
  if (text == "nan") return std::numeric_limits<double>::quiet_NaN();
  if (text == "inf") return infinity;
  if (text == "-inf") return -infinity;
  return std::nullopt;
}

}  // namespace tsrun
