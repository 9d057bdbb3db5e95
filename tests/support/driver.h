#pragma once

#include <doctest/doctest.h>

#include "backends/opencl/api.h"
#include "tests/support/evaluate.h"

namespace tsrun {

/// The OpenCL driver as it is, for tests that replace some of its functions.
inline const opencl::Api& unchanged_driver() {
  REQUIRE(opencl::load_api());
  static const opencl::Api api = opencl::cl();
  return api;
}

inline bool has_gpu() {
  return shared_context().devices.find(parse_device_spec("gpu")).has_value();
}

inline Device& opencl_device_of(Context& context) {
  return context.devices[*require_device("opencl", context.devices)];
}

inline DeviceInfo first_opencl_device() { return opencl_device_of(shared_context()).info(); }

inline bool is_pocl() { return first_opencl_device().platform == "Portable Computing Language"; }

/// Whether the first OpenCL device gets work-groups of only one item, as that of PoCL 5 does.
inline bool has_lone_items() { return is_pocl() && first_opencl_device().driver.starts_with("5."); }

}  // namespace tsrun
