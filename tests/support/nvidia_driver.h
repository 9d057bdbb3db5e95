#pragma once

#include "tests/support/driver.h"

namespace tsrun {

inline constexpr cl_uint ampere = 8;
inline constexpr cl_uint hopper = 9;

/// A driver for a GPU of that generation. On a CPU's, tests/backends/ptx_model.cl stands in for the
/// instructions. A GPU is tested as it is, and a Hopper as an Ampere too.
opencl::Api nvidia_driver(cl_uint generation);

/// As tsrun wrote it.
const std::string& last_modelled_program();

}  // namespace tsrun
