#include "tools/profile/profile.h"

#include <cstring>
#include <numeric>
#include <utility>

#include "backends/opencl/program_cache.h"
#include "core/text.h"

namespace tsrun {
namespace {

Speed speed_of(Device& device, const DeviceInfo& info) {
  const auto cache = opencl::ProgramCache::from_environment();
  const std::string key =
      cat("speed 3\n", info.platform, "\n", info.name, "\n", info.driver, "\n", info.compute_units);
  if (const auto kept = cache.load(key); kept && kept->size() >= 4 * sizeof(double)) {
    std::vector<double> numbers(kept->size() / sizeof(double));
    std::memcpy(numbers.data(), kept->data(), numbers.size() * sizeof(double));
    return {numbers[0], {numbers.begin() + 3, numbers.end()}, numbers[1], numbers[2]};
  }
  Speed speed = device.measure_speed();
  std::vector<double> numbers = speed.copy_gbps;
  numbers.insert(numbers.begin(), {speed.gflops, speed.int8_gflops, speed.half_gflops});
  cache.store(key,
              {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(double)});
  return speed;
}

/// The host, and the others that did something.
std::vector<Profile::DeviceUse> devices_used(const Profiler& profiler, DeviceCatalog& devices) {
  std::map<int, Profile::DeviceUse> used = {{host_device, {}}};
  std::string last;
  for (const Profiler::Entry& entry : profiler.entries()) {
    if (entry.calls > 0 && std::exchange(last, entry.step.device) != entry.step.device)
      used[*devices.find(parse_device_spec(last))];
  }
  // Measuring takes memory, so the peaks come first.
  for (auto& [number, use] : used) use = {devices[number].info(), devices[number].peak_bytes()};
  std::vector<Profile::DeviceUse> list;
  for (auto& [number, use] : used) {
    use.speed = speed_of(devices[number], use.info);
    list.push_back(std::move(use));
  }
  return list;
}

void add_kernel(Profile::Step step, Profile& profile) {
  const Speed& speed =
      std::ranges::find(profile.devices, step.outline.device, [](const Profile::DeviceUse& use) {
        return use.info.spec;
      })->speed;
  const auto [flops, bytes, operands] = step.outline.work;
  const double narrow_gflops = operands == Work::Operands::Bytes    ? speed.int8_gflops
                               : operands == Work::Operands::Halves ? speed.half_gflops
                                                                    : 0;
  const double float_flops = narrow_gflops > 0 ? flops * speed.gflops / narrow_gflops : flops;
  const auto calls = static_cast<double>(step.cost.calls);
  step.cost.work = {calls * flops, calls * bytes};
  step.cost.least_milliseconds = calls * speed.least_milliseconds(float_flops, bytes);
  step.is_bound_by_memory = float_flops / speed.gflops < bytes / speed.gbps_for(bytes);
  if (!step.is_preparation) step.cost.shared_milliseconds = step.cost.milliseconds;
  (step.is_preparation ? profile.all_preparations : profile.all_kernels) += step.cost;
  profile.kernels.push_back(std::move(step));
}

void add_steps(const Profiler& profiler, Profile& profile) {
  const bool repeats = std::ranges::any_of(profiler.entries(), [](const Profiler::Entry& entry) {
    return entry.step.kind == StepOutline::Kind::Kernel && entry.calls > 1;
  });
  int kernels = 0;
  for (int number = 0; const Profiler::Entry& entry : profiler.entries()) {
    Profile::Step step{"", number++, entry.plan, entry.step, {entry.milliseconds, entry.calls}};
    if (entry.step.kind == StepOutline::Kind::Kernel) {
      step.name = cat("k", kernels++);
      step.is_preparation = repeats && entry.step.is_constant && entry.calls == 1;
      if (entry.calls > 0) add_kernel(std::move(step), profile);
    } else if (entry.calls > 0) {
      step.cost.work.bytes = static_cast<double>(entry.calls * entry.step.type.bytes());
      step.cost.shared_milliseconds = step.cost.milliseconds;
      profile.all_transfers += step.cost;
      profile.transfers.push_back(std::move(step));
    }
  }
}

constexpr auto time_of = [](const auto& row) { return row.cost.shared_milliseconds; };

std::vector<Profile::OpType> op_types_of(const std::vector<Profile::Step>& kernels) {
  std::map<std::string, Profile::OpType> by_name;
  const bool has_varying = std::ranges::any_of(
      kernels, [](const Profile::Step& kernel) { return !kernel.outline.is_constant; });
  for (const Profile::Step& kernel : kernels) {
    if (kernel.is_preparation) continue;
    const std::string name =
        has_varying && kernel.outline.is_constant ? "constants" : kernel.outline.op_type;
    Profile::OpType& type = by_name[name];
    type.name = name;
    ++type.kernels;
    type.cost += kernel.cost;
  }
  std::vector<Profile::OpType> types;
  types.reserve(by_name.size());
  for (auto& [name, type] : by_name) types.push_back(std::move(type));
  std::ranges::stable_sort(types, std::greater<>(), time_of);
  return types;
}

void add_timeline(const Profiler& profiler, Profile& profile) {
  profile.stays = profiler.stays();
  profile.calls = profiler.calls();
  profile.is_cut_short = profiler.is_full();
  for (Profiler::Event& stay : profile.stays) stay.time.start -= profiler.start();
  std::ranges::stable_sort(profile.calls, {}, [](const auto& call) { return call.time.start; });
  // Two clocks never quite agree.
  std::map<std::pair<StepOutline::Kind, std::string_view>, double> busy_until;
  for (auto& [entry, time] : profile.calls) {
    const StepOutline& step = profiler.entries()[entry].step;
    double& end = busy_until[{step.kind, step.device}];
    time.start = std::max(time.start - profiler.start(), end);
    end = time.end();
  }
}

}  // namespace

void Profile::Cost::operator+=(const Cost& more) {
  milliseconds += more.milliseconds;
  calls += more.calls;
  work = {work.flops + more.work.flops, work.bytes + more.work.bytes};
  least_milliseconds += more.least_milliseconds;
  shared_milliseconds += more.shared_milliseconds;
}

double Profile::total_milliseconds() const {
  return std::accumulate(stage_milliseconds.begin(), stage_milliseconds.end(), 0.0);
}

Profile profile_of(Profiler& profiler, Context& context, KernelOrder order) {
  profiler.enter(Stage::Write);
  Profile profile{.stage_milliseconds = profiler.stage_milliseconds(),
                  .devices = devices_used(profiler, context.devices),
                  .order = order};
  add_steps(profiler, profile);
  add_timeline(profiler, profile);
  profile.op_types = op_types_of(profile.kernels);
  for (auto* steps : {&profile.kernels, &profile.transfers}) {
    if (order == KernelOrder::Slowest) std::ranges::stable_sort(*steps, std::greater<>(), time_of);
    if (order == KernelOrder::Fastest) std::ranges::stable_sort(*steps, std::less<>(), time_of);
    if (order == KernelOrder::Execution) {
      std::ranges::stable_sort(*steps, {}, [&](const Profile::Step& step) {
        return profiler.entries()[step.entry].first_start;
      });
    }
  }
  return profile;
}

}  // namespace tsrun
