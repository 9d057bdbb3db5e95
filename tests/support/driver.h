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

/// Whether the first OpenCL device gets work-groups of only one item, as that of PoCL 5 does.
inline bool has_lone_items() {
  DeviceCatalog& devices = shared_context().devices;
  const DeviceInfo& info = devices[devices.find(parse_device_spec("opencl")).value()].info();
  return info.platform == "Portable Computing Language" && info.driver.starts_with("5.");
}

}  // namespace tsrun
