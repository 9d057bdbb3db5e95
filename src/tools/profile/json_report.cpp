#include <cmath>

#include "tools/profile/reports.h"

namespace tsrun {
namespace {

JsonObject& add_cost(JsonObject& object, const Profile& profile, const Profile::Cost& cost) {
  return object.add("total_ms", cost.milliseconds)
      .add("share", profile.share_of(cost))
      .add("calls", cost.calls)
      .add("gflops", cost.gflops())
      .add("gbps", cost.gbps())
      .add("of_limit", cost.of_limit());
}

JsonObject kernel_json(const Profile& profile, const Profile::Step& kernel) {
  const StepOutline& step = kernel.outline;
  JsonObject object;
  object.add("name", kernel.name)
      .add("nodes", step.nodes)
      .add("gradients_of", step.gradients_of)
      .add("op", step.op)
      .add("op_type", step.op_type)
      .add("dtype", name_of(step.type.dtype))
      .add("shape", step.type.shape)
      .add("device", step.device)
      .add("constant", step.is_constant)
      .add("flops", step.work.flops)
      .add("bytes", step.work.bytes)
      .add("bound", kernel.is_bound_by_memory ? "memory" : "arithmetic")
      .add("time_ms", kernel.cost.each());
  return add_cost(object, profile, kernel.cost);
}

JsonObject op_type_json(const Profile& profile, const Profile::OpType& type) {
  JsonObject object;
  return add_cost(object.add("name", type.name).add("kernels", type.kernels), profile, type.cost);
}

JsonObject transfer_json(const Profile::Step& transfer) {
  return JsonObject()
      .add("node", transfer.outline.nodes[0])
      .add("from", transfer.outline.from)
      .add("to", transfer.outline.device)
      .add("bytes", transfer.outline.type.bytes())
      .add("time_ms", transfer.cost.each())
      .add("total_ms", transfer.cost.milliseconds)
      .add("calls", transfer.cost.calls);
}

JsonObject device_json(const Profile::DeviceUse& device) {
  return JsonObject()
      .add("spec", device.info.spec)
      .add("name", device.info.name)
      .add("peak_memory_bytes", device.peak_bytes)
      .add("limit_gflops", device.speed.gflops)
      .add("limit_gbps", device.speed.copy_gbps.back())
      .add("limit_cache_gbps", std::ranges::max(device.speed.copy_gbps));
}

}  // namespace

std::vector<JsonObject> json_of(const Curves& curves) {
  return json_list(curves, [](const Curve& curve) {
    std::vector<std::int64_t> steps;
    std::vector<double> values;
    for (const auto& [step, value] : curve.points()) {
      if (!std::isfinite(value)) continue;
      steps.push_back(step);
      values.push_back(value);
    }
    return JsonObject()
        .add("name", curve.name())
        .add("metric", curve.metric())
        .add("steps", steps)
        .add("values", values);
  });
}

JsonObject json_of(const Profile& profile) {
  JsonObject object;
  object.add("total_ms", profile.total_milliseconds());
  for (std::size_t stage = 0; stage < stage_names.size(); ++stage)
    object.add(cat(stage_names[stage], "_ms"), profile.stage_milliseconds[stage]);
  return object.add("devices", json_list(profile.devices, device_json))
      .add("kernels", json_list(profile.kernels, std::bind_front(kernel_json, std::cref(profile))))
      .add("op_types",
           json_list(profile.op_types, std::bind_front(op_type_json, std::cref(profile))))
      .add("transfers", json_list(profile.transfers, transfer_json))
      .add("curves", json_of(profile.curves));
}

std::string to_json(const Profile& profile) { return json_of(profile).text() + "\n"; }

}  // namespace tsrun
