#include "runtime/plan_cost.h"
#include "runtime/repeated_steps.h"
#include "tools/show/listings.h"

namespace tsrun {
namespace {

struct Row {
  std::string name;  ///< As in a profile. A transfer has none.
  std::string_view when;
  StepOutline step;
};

std::vector<const Plan*> with_bodies(const Plan& plan) {
  std::vector<const Plan*> plans = {&plan};
  for (const Plan* body : plan.bodies())
    std::ranges::copy(with_bodies(*body), back_inserter(plans));
  return plans;
}

std::vector<Row> rows_of(const Plan& outer) {
  std::vector<Row> rows;
  int kernels = 0;
  for (const Plan* plan : with_bodies(outer)) {
    for (std::size_t i = 0; StepOutline & step : outline_of(*plan)) {
      const Schedule::Step& scheduled = plan->schedule().steps[i++];
      if (step.kind == StepOutline::Kind::Control) continue;
      const std::string_view when = step.is_constant                           ? "once"
                                    : scheduled.is_lazy || scheduled.flag >= 0 ? "if needed"
                                    : plan == &outer                           ? "each run"
                                                                               : "each trip";
      rows.push_back({step.kind == StepOutline::Kind::Kernel ? cat("k", kernels++) : "", when,
                      std::move(step)});
    }
  }
  return rows;
}

std::vector<std::optional<std::int64_t>> known_sizes(const Dims& shape) {
  std::vector<std::optional<std::int64_t>> sizes;
  for (const Dim size : shape)
    sizes.push_back(size.is_fixed() ? std::optional(size.fixed()) : std::nullopt);
  return sizes;
}

std::string plan_table(const std::vector<Row>& rows, Room room) {
  std::vector<StepRow> steps;
  steps.reserve(rows.size());
  for (const Row& row : rows) steps.push_back({&row.step, cat(row.when, row.step.open_type)});
  const std::vector<Repeat> repeats = find_repeated_steps(steps, room);
  Table table({"kernel", ">count", "when", "device", "~op", "shape", ">FLOPs", "~nodes"});
  for (const auto& [members, nodes] : repeats) {
    const auto& [name, when, step] = rows[members[0]];
    table.add({name, cat(members.size()), cat(when), step.device,
               name.empty() ? "transfer from " + step.from : step.op,
               type_within(cat(step.open_type), room),
               !step.is_open && step.work.flops > 0 ? rounded_count(step.work.flops) : "", nodes});
  }
  return folded_text(std::move(table), repeats, room, {"FLOPs", "shape"});
}

}  // namespace

std::string plan_text(const Plan& plan, Room room) {
  const std::vector<Row> rows = rows_of(plan);
  const auto transfers = std::ranges::count(rows, "", &Row::name);
  return cat("plan: ", counted(std::ssize(rows) - transfers, "kernel"), ", ",
             counted(transfers, "transfer"), ", ", byte_size(planned_memory(plan)), " of buffers\n",
             rows.empty() ? "" : plan_table(rows, room));
}

std::vector<JsonObject> plan_json(const Plan& plan) {
  return json_list(rows_of(plan), [](const Row& row) {
    const StepOutline& step = row.step;
    JsonObject object;
    if (row.name.empty()) {
      object.add("kind", "transfer").add("from", step.from);
    } else {
      object.add("kind", "kernel")
          .add("name", row.name)
          .add("op", step.op)
          .add("flops", step.is_open ? std::nullopt : std::optional(step.work.flops));
    }
    return object.add("when", row.when)
        .add("device", step.device)
        .add("dtype", name_of(step.type.dtype))
        .add("shape", known_sizes(step.open_type.shape))
        .add("nodes", step.nodes);
  });
}

std::string source_text(const Plan& outer, Context& context) {
  std::vector<std::string> programs;
  for (const Plan* plan : with_bodies(outer)) {
    const Schedule& schedule = plan->schedule();
    std::map<int, std::vector<const Kernel*>> by_device;
    for (const Schedule::Step& step : schedule.steps) {
      if (step.kind == Schedule::Step::Kind::Launch)
        by_device[schedule.buffers[step.output].device].push_back(&schedule.kernels[step.kernel]);
    }
    for (const auto& [device, kernels] : by_device) {
      const std::string source = context.devices[device].source_of(kernels);
      if (source.empty()) continue;
      programs.push_back(cat("// The program of ", plan == &outer ? "the plan" : "a loop's body",
                             " on ", context.devices[device].spec(), "\n", source));
    }
  }
  return join(programs, "\n");
}

}  // namespace tsrun
