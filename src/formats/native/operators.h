#pragma once

#include <array>
#include <string_view>

namespace tsrun::operators {

// From the loosest binding to the tightest.
inline constexpr int comparison = 0;
inline constexpr int addition = 1;
inline constexpr int product = 2;
inline constexpr int prefix = 3;
inline constexpr int atom = 4;
/// For one that is always written as a call.
inline constexpr int unwritten = -1;

/// An op that has a sign between its two operands.
struct Infix {
  std::string_view op;
  std::string_view symbol;
  int binding;
};

inline constexpr auto infixes = std::to_array<Infix>({
    {"add", "+", addition},
    {"subtract", "-", addition},
    {"multiply", "*", product},
    {"divide", "/", product},
    {"floordiv", "//", product},
    {"floormod", "%", product},
    {"matmul", "@", product},
    {"pow", "**", unwritten},
    {"equal", "==", comparison},
    {"not_equal", "!=", comparison},
    {"less", "<", comparison},
    {"less_equal", "<=", comparison},
    {"greater", ">", comparison},
    {"greater_equal", ">=", comparison},
    {"bitwise_and", "&", comparison},
    {"bitwise_or", "|", comparison},
});

}  // namespace tsrun::operators
