#pragma once

#include <string_view>

namespace tsrun::opencl {

/// The text of kernels/opencl/NAME.cl, which the build embeds.
std::string_view kernel_source(std::string_view name);

}  // namespace tsrun::opencl
