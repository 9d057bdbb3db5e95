#include "runtime/placement_log.h"

#include <unordered_map>

#include "core/text.h"
#include "runtime/repeated_steps.h"

namespace tsrun {
namespace {

/// A loop may have dozens of results.
std::string short_name(const Origin& origin) {
  return printable(join_some(result_names(origin.node), 4));
}

std::string node_lines(const Plan& plan) {
  const Program& program = plan.program();
  const std::vector<int> uses = count_uses(program);
  // A node's last origin is the whole of it, and the ones before are its parts.
  std::unordered_map<std::string_view, const Origin*> last;
  for (const Origin& origin : program.origins) {
    if (!origin.differentiates || !last.contains(origin.node)) last[origin.node] = &origin;
  }

  std::string text;
  for (std::size_t id = 0; id < program.origins.size(); ++id) {
    const Origin& origin = program.origins[id];
    if (last[origin.node] != &origin) continue;
    const bool computes = !origin.op.empty() && origin.op != "constant" && origin.result >= 0;
    const bool is_folded = computes && !origin.is_repeated &&
                           (uses[program.storage_of(origin.result)] == 0 ||
                            program[origin.result].as<prim::Constant>() != nullptr);
    const bool is_host_call =
        computes && program[program.storage_of(origin.result)].as<prim::Host>() != nullptr;
    const int device = is_host_call ? host_device : plan.placement().device_of[id];
    const std::string reason = is_folded && device != host_device ? "folded on the host"
                               : device != plan.placement().device_of[id]
                                   ? "only the host can do it"
                                   : plan.placement().reason[id];
    text += cat(short_name(origin), " : ", plan.device_name(is_folded ? host_device : device),
                reason.empty() ? "" : cat(" (", printable(reason), ")"), "\n");
  }
  return text;
}

std::string transfer_lines(const Plan& plan) {
  const Schedule& schedule = plan.schedule();
  std::string text;
  for (const Schedule::Step& step : schedule.steps) {
    if (step.kind != Schedule::Step::Kind::Transfer) continue;
    const ValueType& type = plan.program()[step.value].type;
    text += cat(step.phase == Phase::Fetch ? "fetch " : "transfer ",
                short_name(plan.program().origin_of(step.value)), " ",
                plan.device_name(schedule.buffers[step.inputs[0]].device), " -> ",
                plan.device_name(schedule.buffers[step.output].device), " (", type,
                type.shape.is_fixed() ? ", " + byte_size(type.fixed().bytes()) : "", ")\n");
  }
  for (const Plan* body : plan.bodies()) text += transfer_lines(*body);
  return text;
}

}  // namespace

std::string placement_log(const Plan& plan) {
  std::string text = node_lines(plan) + transfer_lines(plan);
  if (!plan.placement().automatic_choice.empty())
    text += cat("auto: ", plan.placement().automatic_choice, "\n");
  return text;
}

}  // namespace tsrun
