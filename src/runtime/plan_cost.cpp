#include "runtime/plan_cost.h"

namespace tsrun {

std::int64_t count_kernels(const Plan& plan) {
  std::int64_t count = std::ranges::count_if(plan.schedule().steps, [](const Schedule::Step& step) {
    return step.phase == Phase::Compute && step.kind == Schedule::Step::Kind::Launch &&
           !step.is_deferred;
  });
  for (const Plan* body : plan.bodies()) count += count_kernels(*body);
  return count;
}

std::size_t planned_memory(const Plan& plan) {
  std::size_t bytes = 0;
  for (const Schedule::Buffer& buffer : plan.schedule().buffers) {
    const bool is_freed = buffer.is_temporary && buffer.written == Phase::Setup;
    if (buffer.given < 0 && !is_freed) bytes += buffer.bytes;
  }
  for (const Plan* body : plan.bodies()) bytes += planned_memory(*body);
  return bytes;
}

}  // namespace tsrun
