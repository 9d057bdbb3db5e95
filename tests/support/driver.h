#pragma once

#include <doctest/doctest.h>

#include "backends/opencl/api.h"

namespace tsrun {

/// The OpenCL driver as it is, for tests that replace some of its functions.
inline const opencl::Api& unchanged_driver() {
  REQUIRE(opencl::load_api());
  static const opencl::Api api = opencl::cl();
  return api;
}

}  // namespace tsrun
