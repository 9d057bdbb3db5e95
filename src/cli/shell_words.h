#pragma once

#include <string>
#include <vector>

namespace tsrun::cli {

/// A line that a POSIX shell splits into just these words.
std::string shell_command(const std::vector<std::string>& words);

}  // namespace tsrun::cli
