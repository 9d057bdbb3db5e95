#include "cli/command.h"
#include "cli/shared_options.h"
#include "io/text/json_writer.h"
#include "io/text/table.h"
#include "runtime/context.h"

namespace tsrun::cli {
namespace {

int devices(const Options& options, const Console& console) {
  DeviceCatalog catalog;
  Table table({"spec", "type", "name", ">units", ">memory", "float64", "driver"});
  std::vector<JsonObject> objects;
  for (int number = 0; number < catalog.size(); ++number) {
    const DeviceInfo device = catalog[number].info();
    const std::string type = device.is_gpu ? "gpu" : "cpu";
    const std::string platform = device.platform.empty() ? "tsrun" : device.platform;
    table.add({device.spec, type, device.name, cat(device.compute_units),
               byte_size(device.memory_bytes), device.has_float64 ? "yes" : "no",
               cat(platform, " ", device.driver)});
    objects.push_back(JsonObject()
                          .add("spec", device.spec)
                          .add("name", device.name)
                          .add("type", type)
                          .add("backend", number == 0 ? "cpu" : "opencl")
                          .add("platform", platform)
                          .add("driver", device.driver)
                          .add("compute_units", device.compute_units)
                          .add("memory_bytes", device.memory_bytes)
                          .add("float64", device.has_float64));
  }
  console.out(options.format == "json" ? json_text(objects) + "\n" : table.text());
  return exit_code::success;
}

void declare_devices(CLI::App& app, Options& o) { add_format(app, o, {"text", "json"}); }

}  // namespace

constinit const Command devices_command = {
    "devices", "List the devices, best OpenCL device first", "",
    "  tsrun devices\n"
    "  tsrun devices --format json",
    [](CLI::App& app) { return invocation<Options>(app, declare_devices, devices); }};

}  // namespace tsrun::cli
