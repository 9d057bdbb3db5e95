#pragma once

#include <span>
#include <string_view>

// What NumPy and PyTorch call by other names. These give nothing for a name that they do not know.

namespace tsrun {

struct OtherSpelling {
  std::string_view other;
  std::string_view own;
};

std::span<const OtherSpelling> other_spellings_of_ops();

/// An expression that does what that function does.
std::string_view own_spelling_of_op(std::string_view name);

std::string_view own_spelling_of_keyword(std::string_view name);

}  // namespace tsrun
