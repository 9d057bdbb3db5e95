#pragma once

#include <string_view>

namespace tsrun {

/// Whether all of `text` matches a pattern in which * stands for any text. Nothing else is special,
/// since names are full of brackets and question marks.
bool matches_pattern(std::string_view pattern, std::string_view text);

}  // namespace tsrun
