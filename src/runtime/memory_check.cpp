#include "runtime/memory_check.h"

#include <map>

#include "core/abort.h"
#include "core/memory.h"
#include "core/memory_limit.h"

namespace tsrun {
namespace {

/// The largest first, and only one for each node.
std::vector<ValueId> largest_values(const Program& program, const Schedule& schedule,
                                    const Bindings& sizes, int device) {
  constexpr std::size_t most_named = 5;
  std::vector<ValueId> stored;
  for (const Schedule::Step& step : schedule.steps) {
    if (schedule.buffers[step.output].device == device &&
        sizes.has_all(program[step.value].type.bytes().symbols()))
      stored.push_back(step.value);
  }
  const auto bytes_of = [&](ValueId value) { return sizes(program[value].type.bytes()); };
  const auto node_of = [&](ValueId value) { return program.origin_of(value).node; };
  std::ranges::stable_sort(stored, std::greater(), bytes_of);
  std::vector<ValueId> named;
  for (const ValueId value : stored) {
    if (named.size() == most_named || bytes_of(value) < bytes_of(stored[0]) / 100) break;
    if (std::ranges::count(named, node_of(value), node_of) == 0) named.push_back(value);
  }
  return named;
}

Error naming_largest(Error error, const Program& program, const Schedule& schedule,
                     const Bindings& sizes, int device) {
  for (const ValueId value : largest_values(program, schedule, sizes, device)) {
    const Origin& origin = program.origin_of(value);
    const TensorType type = sizes(program[value].type);
    error.at(origin.span)
        .note(
            cat("node '", origin.node, "' makes ", type, ", which takes ", byte_size(type.bytes())),
            {});
  }
  return error;
}

/// A GPU has memory of its own, so only a limit that the user chose applies to it.
MemoryBudget budget_of(const DeviceInfo& device) {
  MemoryBudget host = memory_budget();
  const bool is_tighter = device.memory_bytes > 0 &&
                          (device.memory_bytes < host.bytes || (device.is_gpu && !host.is_chosen));
  return is_tighter ? MemoryBudget{device.memory_bytes, "that device has"} : host;
}

}  // namespace

void check_memory(const std::map<int, std::size_t>& needs, const Program& program,
                  const Schedule& schedule, const Bindings& sizes, DeviceCatalog& devices) {
  for (const auto& [device, bytes] : needs) {
    if (device == host_device) {
      const std::size_t total = bytes + allocated_bytes();
      if (is_within_budget(total)) continue;
      const Error error("the run needs ", byte_size(total), " of memory, but ",
                        memory_budget().text());
      throw Abort(Abort::Cause::Memory, naming_largest(error, program, schedule, sizes, device));
    }
    const MemoryBudget budget = budget_of(devices[device].info());
    if (bytes <= budget.bytes) continue;
    const Error error("the run needs ", byte_size(bytes), " on ", devices[device].spec(), ", but ",
                      budget.text());
    throw Abort(Abort::Cause::Device, naming_largest(error, program, schedule, sizes, device));
  }
}

}  // namespace tsrun
