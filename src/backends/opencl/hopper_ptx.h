#pragma once

#include <optional>
#include <string>

namespace tsrun::opencl {

/// NVIDIA's driver compiles for sm_90, which lacks the instructions of
/// kernels/opencl/ptx_hopper.cl, so those are comments there. But a program's binary is PTX text,
/// and the driver takes that back for sm_90a. This gives that text with the comments in force, or
/// nothing if it is no such text.
std::optional<std::string> uncover_hopper_ptx(std::string binary);

}  // namespace tsrun::opencl
