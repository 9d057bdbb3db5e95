#pragma once

#include "cli/console.h"
#include "cli/options.h"

namespace tsrun::cli {

/// Runs a model as the options say, with random values for the inputs that they leave unfed, and
/// records that as a new test file beside it. Gives that file's path.
std::string write_first_test(const std::string& model_path, Options options,
                             const Console& console);

}  // namespace tsrun::cli
