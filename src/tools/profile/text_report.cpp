#include "io/text/table.h"
#include "tools/profile/reports.h"

namespace tsrun {
namespace {

using Cells = std::vector<std::string>;

std::string percent(double fraction, int decimals) { return fixed(100 * fraction, decimals) + "%"; }

std::string rate(double amount) { return amount > 0 ? fixed(amount, amount < 10 ? 2 : 0) : "-"; }

Cells joined_cells(std::initializer_list<Cells> parts) {
  Cells all;
  for (const Cells& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

Cells speed_cells(const Profile::Cost& cost) {
  return {rate(cost.gflops()), rate(cost.gbps()), percent(cost.of_limit(), 0)};
}

Cells time_cells(const Profile& profile, const Profile::Cost& cost) {
  return {fixed(cost.milliseconds, 3), percent(profile.share_of(cost), 1)};
}

std::int64_t count_of_kernels(const Profile& profile) {
  return std::ssize(profile.kernels) - profile.all_preparations.calls;
}

std::string kernel_table(const Profile& profile) {
  const bool repeats = profile.all_kernels.calls > count_of_kernels(profile);
  Table table(joined_cells(
      {{">time ms", ">share"},
       repeats ? Cells{">calls", ">each ms"} : Cells(),
       {">GFLOP/s", ">GB/s", ">of limit", "kernel", "device", "op", "shape", "nodes"}}));
  for (const Profile::Step& kernel : profile.kernels) {
    const StepOutline& step = kernel.outline;
    if (kernel.is_preparation) continue;
    table.add(joined_cells(
        {time_cells(profile, kernel.cost),
         repeats ? Cells{cat(kernel.cost.calls), fixed(kernel.cost.each(), 4)} : Cells(),
         speed_cells(kernel.cost),
         {kernel.name, step.device, step.op, cat(step.type), describe_nodes(step)}}));
  }
  return table.text();
}

std::string op_table(const Profile& profile) {
  Table table({">time ms", ">share", ">GFLOP/s", ">GB/s", ">of limit", ">kernels", "op type"});
  for (const auto& [name, kernels, cost] : profile.op_types)
    table.add(joined_cells({time_cells(profile, cost), speed_cells(cost), {cat(kernels), name}}));
  return table.text();
}

std::string transfer_table(const Profile& profile) {
  Table table({">time ms", ">calls", ">size", ">GB/s", "from", "to", "shape", "node"});
  for (const Profile::Step& transfer : profile.transfers) {
    const StepOutline& step = transfer.outline;
    table.add({fixed(transfer.cost.milliseconds, 3), cat(transfer.cost.calls),
               byte_size(step.type.bytes()), rate(transfer.cost.gbps()), step.from, step.device,
               cat(step.type), step.nodes[0]});
  }
  return cat(counted(std::ssize(profile.transfers), "transfer"), " in ",
             fixed(profile.all_transfers.milliseconds, 3), " ms\n", table.text());
}

std::string device_table(const Profile& profile) {
  Table table({"device", ">peak memory", ">limit GFLOP/s", ">limit GB/s", "name"});
  for (const auto& [info, peak_bytes, speed] : profile.devices) {
    table.add({info.spec, byte_size(peak_bytes), rate(speed.gflops),
               cat(rate(speed.copy_gbps.back()), " to ", rate(std::ranges::max(speed.copy_gbps))),
               info.name});
  }
  return table.text();
}

std::string totals(const Profile& profile) {
  Cells parts;
  for (std::size_t stage = 0; stage < stage_names.size(); ++stage)
    parts.push_back(cat(stage_names[stage], " ", fixed(profile.stage_milliseconds[stage], 3)));
  return cat("total ", fixed(profile.total_milliseconds(), 3), " ms = ", join(parts, " + "), "\n");
}

}  // namespace

std::string to_text(const Profile& profile) {
  Cells parts = {cat("profile: ", counted(count_of_kernels(profile), "kernel"), " in ",
                     fixed(profile.all_kernels.milliseconds, 3), " ms")};
  if (!profile.kernels.empty()) {
    parts[0] += cat(", at ", percent(profile.all_kernels.of_limit(), 0), " of the limit\n",
                    kernel_table(profile));
  } else {
    parts[0] += "\n";
  }
  if (const Profile::Cost& more = profile.all_preparations; more.calls > 0)
    parts[0] += cat("and ", more.calls, " that made constants, once, in ",
                    fixed(more.milliseconds, 3), " ms\n");
  if (!profile.transfers.empty()) parts.push_back(transfer_table(profile));
  if (!profile.kernels.empty()) parts.push_back(op_table(profile));
  parts.push_back(device_table(profile));
  parts.push_back(totals(profile));
  return join(parts, "\n");
}

}  // namespace tsrun
