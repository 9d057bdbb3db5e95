#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/error.h"

// Files that are often given as a model and are none that tsrun reads.

namespace tsrun {

/// Says what the file is and what to do about it, if its content tells.
std::optional<Error> identify_other_file(std::string_view bytes);
/// The same for a folder.
std::optional<Error> identify_other_folder(const std::string& path);

}  // namespace tsrun
