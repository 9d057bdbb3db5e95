#pragma once

#include <string>

// Each of these gives at most `columns` characters, or the three dots that mark a cut.

namespace tsrun {

/// A list keeps its first items and counts the others, as in "a, b +3". A name with scopes keeps
/// its end, and other text its start.
std::string cut_to(const std::string& text, std::size_t columns);

std::string cut_at_start(const std::string& text, std::size_t columns);

}  // namespace tsrun
