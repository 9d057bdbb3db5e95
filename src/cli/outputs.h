#pragma once

#include "cli/options.h"

namespace tsrun::cli {

/// Throws for each file that an option could not write or may not replace, before any work is lost.
void reserve_outputs(const Options& options);
/// The same for one more. The path may be empty.
void reserve_file(std::string_view option, const std::string& path,
                  FileRole role = FileRole::Plain);

}  // namespace tsrun::cli
