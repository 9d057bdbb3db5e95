#pragma once

#include "compile/program.h"
#include "devices/catalog.h"

namespace tsrun {

struct PlacementOptions {
  std::string device = "auto";  ///< For the nodes that name none.
  bool strict = false;          ///< A node that cannot run where it should is an error.
  std::int64_t expected_runs = 1;
};

/// Where each origin of a program runs.
struct Placement {
  std::vector<int> device_of;
  std::vector<std::string> reason;    ///< Why it left the device that it asked for, if it did.
  std::string automatic_choice;       ///< Why `auto` chose as it did, if it was asked.
  std::vector<DeviceRequest> absent;  ///< The devices named in the model that are not here.

  /// Everything on the CPU.
  static Placement on_host(const Program& program);
};

/// The device that the user named on the command line; empty for `auto`. Throws if it is absent.
std::optional<int> require_device(const std::string& spec, DeviceCatalog& devices);

Placement place(const Program& program, DeviceCatalog& devices, const PlacementOptions& options);

}  // namespace tsrun
