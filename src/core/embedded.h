#pragma once

#include <string_view>

namespace tsrun {

/// The text of a file in kernels/opencl or src/tools/profile/page, or of layers.yaml. The build
/// embeds them, so that the program needs no files at run time.
std::string_view embedded_file(std::string_view name);

}  // namespace tsrun
