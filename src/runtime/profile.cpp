#include "runtime/profile.h"

#include <map>
#include <set>

#include "core/table.h"
#include "core/text.h"
#include "formats/json_writer.h"

namespace tsrun {
namespace {

/// The nodes whose work a kernel does: those it came from, and those that were merged into them.
class NodeFinder {
 public:
  explicit NodeFinder(const Program& program) : program_(program) {
    for (const Origin& origin : program.origins) {
      if (origin.result >= 0) by_result_.emplace(program.storage_of(origin.result), &origin);
    }
  }

  std::vector<std::string> nodes_of(const Kernel& kernel) const {
    std::vector<std::string> nodes;
    std::set<std::string_view> seen;
    const auto add = [&](const Origin& origin) {
      if (seen.insert(origin.node).second) nodes.push_back(origin.node);
    };
    for (const ValueId value : kernel.covers) {
      add(program_.origin_of(value));
      for (auto [entry, end] = by_result_.equal_range(value); entry != end; ++entry)
        add(*entry->second);
    }
    return nodes;
  }

 private:
  const Program& program_;
  std::multimap<ValueId, const Origin*> by_result_;
};

template <class Row>
double total_of(const std::vector<Row>& rows) {
  double total = 0;
  for (const Row& row : rows) total += row.milliseconds;
  return total;
}

void add_steps(const Plan& plan, const std::string& prefix, Profile& profile) {
  const Program& program = plan.program();
  const Schedule& schedule = plan.schedule();
  const NodeFinder finder(program);
  const auto device_of = [&](int buffer) {
    return plan.device_name(schedule.buffers[buffer].device);
  };
  for (std::size_t i = 0; i < schedule.steps.size(); ++i) {
    const Schedule::Step& step = schedule.steps[i];
    const auto [total, calls] = plan.timings()[i];
    if (calls == 0) continue;
    const double each = total / static_cast<double>(calls);
    // Primitives work on shapes of their own, so prefer the one that the user's op gave.
    const ValueId result = program.origin_of(step.value).result;
    const TensorType& type =
        program[result >= 0 && program.storage_of(result) == step.value ? result : step.value].type;
    if (step.kind == Schedule::Step::Kind::Transfer) {
      profile.transfers.push_back({program.origin_of(step.value).node, device_of(step.inputs[0]),
                                   device_of(step.output), type, each});
    } else {
      const Kernel& kernel = schedule.kernels[step.kernel];
      profile.kernels.push_back({cat(prefix, "k", step.kernel), finder.nodes_of(kernel),
                                 describe(kernel), type, device_of(step.output), each, calls});
    }
  }
  for (int number = 0; const Plan* body : plan.bodies())
    add_steps(*body, cat(prefix, "loop", number++, "/"), profile);
}

}  // namespace

Profile profile_of(const Plan& plan) {
  Profile profile;
  add_steps(plan, "", profile);
  std::ranges::stable_sort(profile.kernels, std::greater<>(), &Profile::KernelTime::milliseconds);
  return profile;
}

std::string to_text(const Profile& profile) {
  const double total = total_of(profile.kernels);
  Table kernels({">time ms", ">share", "kernel", "device", "op", "shape", "nodes"});
  for (const auto& kernel : profile.kernels) {
    kernels.add({fixed(kernel.milliseconds, 3),
                 fixed(total > 0 ? 100 * kernel.milliseconds / total : 0, 1) + "%", kernel.name,
                 kernel.device, kernel.op, cat(kernel.type), join_some(kernel.nodes, 8)});
  }
  std::string text = cat("profile: ", counted(std::ssize(profile.kernels), "kernel"), " in ",
                         fixed(total, 3), " ms\n", profile.kernels.empty() ? "" : kernels.text());
  if (profile.transfers.empty()) return text;

  Table transfers({">time ms", ">size", "from", "to", "shape", "node"});
  for (const auto& transfer : profile.transfers) {
    transfers.add({fixed(transfer.milliseconds, 3), byte_size(transfer.type.bytes()), transfer.from,
                   transfer.to, cat(transfer.type), transfer.node});
  }
  return cat(text, counted(std::ssize(profile.transfers), "transfer"), " in ",
             fixed(total_of(profile.transfers), 3), " ms\n", transfers.text());
}

std::string to_json(const Profile& profile) {
  const double total = total_of(profile.kernels);
  std::vector<JsonObject> kernels;
  for (const auto& kernel : profile.kernels) {
    kernels.push_back(JsonObject()
                          .add("name", kernel.name)
                          .add("nodes", kernel.nodes)
                          .add("op", kernel.op)
                          .add("dtype", name_of(kernel.type.dtype))
                          .add("shape", kernel.type.shape)
                          .add("device", kernel.device)
                          .add("time_ms", kernel.milliseconds)
                          .add("share", total > 0 ? kernel.milliseconds / total : 0.0)
                          .add("calls", kernel.calls));
  }
  std::vector<JsonObject> transfers;
  for (const auto& transfer : profile.transfers) {
    transfers.push_back(JsonObject()
                            .add("node", transfer.node)
                            .add("from", transfer.from)
                            .add("to", transfer.to)
                            .add("bytes", transfer.type.bytes())
                            .add("time_ms", transfer.milliseconds));
  }
  return JsonObject().add("kernels", kernels).add("transfers", transfers).text() + "\n";
}

}  // namespace tsrun
