#include "runtime/job_forecast.h"

#include "backends/opencl/build_forecast.h"
#include "backends/opencl/chain_source.h"
#include "schedule/binding.h"
#include "schedule/fusion.h"
#include "schedule/schedule.h"
#include "transforms/pipeline.h"

namespace tsrun {
namespace {

/// A loop's trips, and the sizes in three of them. The first often differs from all the others, as
/// a prompt does from the tokens that follow it.
struct Trips {
  std::int64_t count;
  Bindings first;
  Bindings second;
  Bindings middle;
};

/// The sizes of the next trip, for carried values of those shapes.
template <class ShapeOf>
Bindings with_carried(const prim::Loop& loop, const Bindings& sizes, ShapeOf shape_of) {
  Bindings next = sizes;
  for (std::size_t i = 0; i < loop.carried; ++i)
    next.bind(loop.binds, loop.carried_type(i).shape, sizes.estimate(shape_of(i)).shape);
  return next;
}

Trips trips_of(const Program& program, const Instruction& instruction, const Bindings& sizes) {
  // A loop that stops by itself and whose state grows is likely to generate a sequence.
  constexpr std::int64_t usual_trips = 10;
  constexpr std::int64_t usual_growing_trips = 100;
  const prim::Loop& loop = *instruction.as<prim::Loop>();
  const auto given = [&](std::size_t i) { return program[instruction.inputs[i]].type; };
  const auto made = [&](std::size_t i) { return (*loop.body)[loop.body->outputs[i]].type; };
  Trips trips{!loop.stops          ? std::max<std::int64_t>(sizes.estimate(loop.trips), 0)
              : loop.binds.empty() ? usual_trips
                                   : usual_growing_trips,
              with_carried(loop, sizes, given)};
  trips.second = with_carried(loop, trips.first, made);
  trips.middle = with_carried(loop, trips.second, made);
  for (const Symbol* symbol : loop.binds) {
    const Dim size = Dim::of(symbol);
    const std::int64_t second = trips.second.estimate(size);
    const Dim growth = std::max<std::int64_t>(trips.middle.estimate(size) - second, 0);
    trips.middle.bind(symbol, (second + growth * (trips.count / 2)).fixed());
  }
  return trips;
}

void add_work(const Program& program, const Bindings& sizes, double times, RunForecast& run,
              int depth = 0) {
  constexpr double cache_bytes = 16 << 20;
  constexpr double launches_per_trip = 4;
  const std::vector<int> uses = count_uses(program);
  double weight_bytes = 0;
  for (ValueId value = 0; value < program.size(); ++value) {
    const Instruction& instruction = program[value];
    if (uses[value] == 0) continue;
    if (const auto* loop = instruction.as<prim::Loop>()) {
      const Trips trips = trips_of(program, instruction, sizes);
      const auto count = static_cast<double>(trips.count);
      // Within other loops the first trip counts as a usual one, or a deep nest would take for
      // ever.
      const double firsts = depth < 2 ? std::min(count, 1.0) : 0;
      if (firsts > 0) add_work(*loop->body, trips.first, times * firsts, run, depth + 1);
      if (count > firsts)
        add_work(*loop->body, trips.middle, times * (count - firsts), run, depth + 1);
      run.cost.launches += times * count * launches_per_trip;
      continue;
    }
    run.cost.add(cost_of(program, value, sizes), times);
    if (instruction.as<prim::MatMul>() == nullptr) continue;
    const Instruction& right = program[program.source_of(instruction.inputs[1])];
    if (right.is_given()) weight_bytes += static_cast<double>(sizes.estimate(right.type.bytes()));
  }
  if (weight_bytes > cache_bytes) run.weight_bytes += times * weight_bytes;
}

/// The usual sizes, and for a job of many runs, smaller and larger feeds too.
std::vector<Bindings> sizes_of_job(const Program& program, std::int64_t runs) {
  constexpr std::int64_t spread = 4;
  Symbols fed;
  for (const Instruction& instruction : program.instructions) {
    if (instruction.as<prim::Input>() != nullptr) add_symbols(instruction.type.shape, fed);
  }
  std::vector<Bindings> all(runs > 1 && !fed.empty() ? 3 : 1, program.usual);
  for (std::size_t i = 1; i < all.size(); ++i) {
    for (const Symbol* symbol : fed) {
      const std::int64_t usual = program.usual.estimate(Dim::of(symbol));
      all[i].bind(symbol, i == 1 ? divide_up(usual, spread) : usual * spread);
    }
  }
  return all;
}

/// For each origin: the first GPU, unless it works on strings.
std::vector<int> likely_devices(const Program& program) {
  std::vector<int> devices(program.origins.size(), host_device + 1);
  const auto is_string = [&](ValueId id) { return program[id].type.dtype == DType::String; };
  for (ValueId id = 0; id < program.size(); ++id) {
    if (is_string(id) || std::ranges::any_of(program[id].inputs, is_string))
      devices[program[id].origin] = host_device;
  }
  return devices;
}

/// Each of `samples` takes a build, if it calls for a new variant.
void add_builds(Program unfused, const std::vector<Bindings>& samples, bool is_repeated,
                opencl::BuildForecast& forecast) {
  const Program program = run_passes(std::move(unfused), true, false);
  const std::vector<int> devices = likely_devices(program);
  const Schedule schedule =
      make_schedule(program, fuse(program, devices, {true, is_repeated}), devices, !is_repeated);
  std::vector<const Kernel*> launched;
  for (const Schedule::Step& step : schedule.steps) {
    if (step.kind == Schedule::Step::Kind::Launch &&
        schedule.buffers[step.output].device != host_device)
      launched.push_back(&schedule.kernels[step.kernel]);
  }
  const std::vector<std::vector<Kernel>> chains = opencl::chains_of(launched, forecast.limits());
  for (const Bindings& sizes : samples) {
    for (const std::vector<Kernel>& chain : chains) {
      const Symbols symbols = opencl::symbols_of(chain);
      if (&sizes == samples.data() || !symbols.empty())
        forecast.add(chain, with_estimates(sizes, symbols, program.usual));
    }
    forecast.end_build();
  }
  for (const Kernel& kernel : schedule.kernels) {
    const auto* loop = program[kernel.output].as<prim::Loop>();
    if (loop == nullptr) continue;
    const Trips trips = trips_of(program, program[kernel.output], samples[0]);
    add_builds(*loop->body, {trips.first, trips.second, trips.middle}, true, forecast);
  }
}

}  // namespace

RunForecast forecast_run(const Program& program) {
  RunForecast run;
  add_work(program, program.usual, 1, run);
  run.cost.launches += 2;  // One kernel at least, and the wait for it.
  const std::vector<int> uses = count_uses(program);
  const auto bytes_of = [&](ValueId value) {
    return static_cast<std::size_t>(program.usual.estimate(program[value].type.bytes()));
  };
  for (ValueId value = 0; value < program.size(); ++value) {
    if (uses[value] == 0) continue;
    run.largest_bytes = std::max(run.largest_bytes, bytes_of(value));
    if (program[value].is_given()) run.transferred_bytes += static_cast<double>(bytes_of(value));
  }
  for (const ValueId output : program.outputs)
    run.transferred_bytes += static_cast<double>(bytes_of(output));
  return run;
}

std::size_t largest_stored_bytes(const Program& program, const FusionOptions& options,
                                 std::vector<int> device_of) {
  const Program passed = run_passes(program, options.fuse, false);
  if (device_of.empty()) device_of = likely_devices(passed);
  std::size_t largest = 0;
  const auto note = [&](ValueId value, OriginId place) {
    if (device_of[place] != host_device)
      largest = std::max(largest, passed.usual_type(value).bytes());
  };
  for (const Kernel& kernel : fuse(passed, device_of, options)) {
    note(kernel.output, passed[kernel.output].origin);
    for (const ValueId input : kernel.inputs) note(input, passed[kernel.output].origin);
  }
  // A variable lives on its own device, whoever reads or writes it.
  for (ValueId value = 0; value < passed.size(); ++value) {
    const auto* input = passed[value].as<prim::Input>();
    if (input != nullptr && input->is_resident()) note(value, passed[value].origin);
  }
  for (const Kept& kept : passed.kept) note(kept.value, kept.home);
  return largest;
}

CompileForecast forecast_compiling(const Program& program, const DeviceOptions& options,
                                   std::int64_t runs) {
  opencl::BuildForecast forecast(options);
  add_builds(program, sizes_of_job(program, runs), runs > 1, forecast);
  return {forecast.kernels(), forecast.seconds()};
}

}  // namespace tsrun
