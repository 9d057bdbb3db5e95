#include <set>
#include <utility>

#include "runtime/repeated_steps.h"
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

/// A kernel or a transfer, with those that repeat it in other layers.
struct StepLine {
  const Profile::Step* first;
  std::int64_t count;
  Profile::Cost cost;
  std::string nodes;
};

std::vector<StepLine> step_lines(const std::vector<Profile::Step>& all, KernelOrder order,
                                 Room room) {
  std::vector<const Profile::Step*> steps;
  std::vector<StepRow> rows;
  for (const Profile::Step& step : all) {
    if (step.is_preparation) continue;
    steps.push_back(&step);
    rows.push_back({&step.outline, ""});
  }
  std::vector<StepLine> lines;
  for (const auto& [members, nodes] : find_repeated_steps(rows, room)) {
    StepLine line{steps[members[0]], std::ssize(members), {}, nodes};
    for (const std::size_t member : members) {
      line.cost += steps[member]->cost;
      if (steps[member]->entry < line.first->entry) line.first = steps[member];
    }
    lines.push_back(std::move(line));
  }
  const auto time = [](const StepLine& line) { return line.cost.milliseconds; };
  if (order == KernelOrder::Slowest) std::ranges::stable_sort(lines, std::greater<>(), time);
  if (order == KernelOrder::Fastest) std::ranges::stable_sort(lines, std::less<>(), time);
  return lines;
}

/// Removes the lines after the first `most`, and gives a line of text that sums them up.
std::string cut_off(std::vector<StepLine>& lines, std::size_t most, std::string_view noun) {
  if (lines.size() <= most) return "";
  std::int64_t count = 0;
  double milliseconds = 0;
  for (; lines.size() > most; lines.pop_back()) {
    count += lines.back().count;
    milliseconds += lines.back().cost.milliseconds;
  }
  return cat("and ", counted(count, cat("more ", noun)), " in ", fixed(milliseconds, 3),
             " ms; --profile-all lists each\n");
}

/// Who asks for the order of execution wants to follow it to its end.
std::size_t most_lines(const Profile& profile, Room room) {
  return room.is_limited() && profile.order != KernelOrder::Execution ? most_unfolded_rows
                                                                      : SIZE_MAX;
}

bool has_folded(const std::vector<StepLine>& lines) {
  return std::ranges::any_of(lines, [](const StepLine& line) { return line.count > 1; });
}

std::string kernel_table(const Profile& profile, Room room) {
  std::vector<StepLine> lines = step_lines(profile.kernels, profile.order, room);
  const std::string rest = cut_off(lines, most_lines(profile, room), "kernel");
  Table table({">time ms", ">share", ">count", ">calls", ">each ms", ">GFLOP/s", ">GB/s",
               ">of limit", "kernel", "device", "~op", "shape", "~nodes"});
  std::set<std::string> devices;
  for (const auto& [first, count, cost, nodes] : lines) {
    const StepOutline& step = first->outline;
    devices.insert(step.device);
    table.add(joined_cells({time_cells(profile, cost),
                            {cat(count), cat(cost.calls), fixed(cost.each(), 4)},
                            speed_cells(cost),
                            {first->name, step.device, step.op, cat(step.type), nodes}}));
  }
  if (!has_folded(lines)) table.remove_column("count");
  if (profile.all_kernels.calls == count_of_kernels(profile)) {
    table.remove_column("calls");
    table.remove_column("each ms");
  }
  Cells expendable = {"each ms", "GB/s", "GFLOP/s", "calls", "kernel", "shape", "of limit"};
  expendable.insert(devices.size() == 1 ? expendable.begin() : expendable.end(), "device");
  return table.text(room, expendable) + rest;
}

std::string op_table(const Profile& profile, Room room) {
  constexpr std::size_t most_types = 10;
  Table table({">time ms", ">share", ">GFLOP/s", ">GB/s", ">of limit", ">kernels", "~op type"});
  std::vector<Profile::OpType> types = profile.op_types;
  if (room.is_limited() && types.size() > most_types + 1) {
    Profile::OpType rest{cat(types.size() - most_types, " others")};
    for (; types.size() > most_types; types.pop_back()) {
      rest.kernels += types.back().kernels;
      rest.cost += types.back().cost;
    }
    types.push_back(rest);
  }
  for (const auto& [name, kernels, cost] : types)
    table.add(joined_cells({time_cells(profile, cost), speed_cells(cost), {cat(kernels), name}}));
  return table.text(room, {"GB/s", "GFLOP/s"});
}

std::string transfer_table(const Profile& profile, Room room) {
  std::vector<StepLine> lines = step_lines(profile.transfers, profile.order, room);
  const std::string rest = cut_off(lines, most_lines(profile, room), "transfer");
  Table table({">time ms", ">count", ">calls", ">size", ">GB/s", "from", "to", "shape", "~node"});
  for (const auto& [first, count, cost, nodes] : lines) {
    const StepOutline& step = first->outline;
    table.add({fixed(cost.milliseconds, 3), cat(count), cat(cost.calls),
               byte_size(step.type.bytes()), rate(cost.gbps()), step.from, step.device,
               cat(step.type), nodes});
  }
  if (!has_folded(lines)) table.remove_column("count");
  return table.text(room, {"shape", "GB/s", "calls"}) + rest;
}

std::string device_table(const Profile& profile, Room room) {
  Table table({"device", ">peak memory", ">limit GFLOP/s", ">limit GB/s", "~name"});
  for (const auto& [info, peak_bytes, speed] : profile.devices) {
    table.add({info.spec, byte_size(peak_bytes), rate(speed.gflops),
               cat(rate(speed.copy_gbps.back()), " to ", rate(std::ranges::max(speed.copy_gbps))),
               info.name});
  }
  return table.text(room);
}

/// A sum that is too long for one line goes on in the next.
std::string stage_lines(const Profile& profile, Room room) {
  std::string text;
  std::string line = cat("total ", fixed(profile.total_milliseconds(), 3), " ms");
  for (std::size_t stage = 0; stage < stage_names.size(); ++stage) {
    const std::string term = cat(stage == 0 ? " = " : " + ", stage_names[stage], " ",
                                 fixed(profile.stage_milliseconds[stage], 3));
    if (room.is_limited() && line.size() + term.size() > room.columns)
      text += std::exchange(line, " ") + "\n";
    line += term;
  }
  return cat(text, line, "\n");
}

std::string totals(const Profile& profile, Room room) {
  std::string text = cat("profile: ", counted(count_of_kernels(profile), "kernel"), " in ",
                         fixed(profile.all_kernels.milliseconds, 3), " ms");
  if (!profile.kernels.empty())
    text += cat(", at ", percent(profile.all_kernels.of_limit(), 0), " of the limit");
  if (const Profile::Cost& more = profile.all_preparations; more.calls > 0)
    text += cat("\nand ", more.calls, " that made constants, once, in ",
                fixed(more.milliseconds, 3), " ms");
  if (!profile.transfers.empty())
    text += cat("\n", counted(std::ssize(profile.transfers), "transfer"), " in ",
                fixed(profile.all_transfers.milliseconds, 3), " ms");
  return cat(text, "\n", stage_lines(profile, room));
}

}  // namespace

std::string to_text(const Profile& profile, Room room) {
  Cells parts = {totals(profile, room), device_table(profile, room)};
  if (!profile.kernels.empty())
    parts.insert(parts.end(), {op_table(profile, room), kernel_table(profile, room)});
  if (!profile.transfers.empty()) parts.push_back(transfer_table(profile, room));
  return join(parts, "\n");
}

}  // namespace tsrun
