#pragma once

#include <string>

namespace tsrun::generate {

/// The text of man/tsrun-ops.7.md.
std::string op_reference();

}  // namespace tsrun::generate
