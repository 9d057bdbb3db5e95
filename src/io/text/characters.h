#pragma once

#include <string_view>

// For the readers that scan text.

namespace tsrun {

inline constexpr std::size_t npos = std::string_view::npos;

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

}  // namespace tsrun
