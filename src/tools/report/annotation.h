#pragma once

#include <string>

namespace tsrun {

/// Under GitHub Actions, the line that marks `place` in a pull request. Otherwise nothing.
/// `place` is FILE, or FILE:LINE:COLUMN.
std::string github_annotation(const std::string& place, const std::string& title,
                              const std::string& message);

}  // namespace tsrun
