#pragma once

#include "backends/catalog.h"
#include "ir/program.h"
#include "schedule/fusion.h"

namespace tsrun {

struct PlacementOptions {
  std::string device = "auto";  ///< For the nodes that name none.
  bool strict = false;          ///< A node that cannot run where it should is an error.
  std::int64_t expected_runs = 1;
  /// Where `auto` stays: on a GPU that earlier plans woke, and where variables may be; or on the
  /// CPU, once that GPU has failed.
  std::optional<int> settled;
  FusionOptions fusion;  ///< That of the plan, which decides what must fit into a device.
};

/// Where each origin of a program runs.
struct Placement {
  std::vector<int> device_of;
  std::vector<std::string> reason;  ///< Why it left the device that it asked for, if it did.
  std::string automatic_choice;     ///< Why `auto` chose as it did, if it was asked.
  int automatic_device = 0;
  std::vector<DeviceRequest> absent;  ///< The devices named in the model that are not here.
  bool is_all_on_host = false;        ///< Whatever devices its nodes name.
  bool is_strict = false;

  /// Everything on the CPU.
  static Placement on_host(const Program& program);
};

/// The device that the user named on the command line; empty for `auto`. Throws if it is absent.
std::optional<int> require_device(const std::string& spec, DeviceCatalog& devices);

Placement place(const Program& program, DeviceCatalog& devices, const PlacementOptions& options);

/// For the body of a loop that runs on `device`.
Placement place_body(const Program& body, const Placement& outer, const std::string& device,
                     DeviceCatalog& devices, const FusionOptions& fusion);

}  // namespace tsrun
