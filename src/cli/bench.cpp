#include <numeric>
#include <set>

#include "cli/commands.h"
#include "cli/setup.h"
#include "core/stopwatch.h"
#include "formats/json_writer.h"
#include "formats/model.h"
#include "runtime/plan_cost.h"

namespace tsrun::cli {
namespace {

constexpr double warm_up_milliseconds = 100;
constexpr double default_milliseconds = 1000;
constexpr std::int64_t fewest_default_runs = 5;
constexpr std::int64_t most_default_runs = 1'000'000;

double time_one_run(Plan& plan) {
  const Stopwatch watch;
  plan.compute();
  plan.finish();
  return watch.milliseconds();
}

/// Sorted. With `runs` 0, as many as fit in the default time.
std::vector<double> time_runs(Plan& plan, std::int64_t runs) {
  for (const Stopwatch watch; watch.milliseconds() < warm_up_milliseconds;) time_one_run(plan);
  plan.forget_timings(Phase::Compute);
  std::vector<double> times;
  const Stopwatch watch;
  const auto is_done = [&] {
    const std::int64_t done = std::ssize(times);
    if (runs > 0) return done == runs;
    return done == most_default_runs ||
           (done >= fewest_default_runs && watch.milliseconds() >= default_milliseconds);
  };
  while (!is_done()) times.push_back(time_one_run(plan));
  std::ranges::sort(times);
  return times;
}

std::string devices_of(const Plan& plan) {
  std::set<std::string> names;
  for (const Schedule::Step& step : plan.schedule().steps) {
    if (step.kind == Schedule::Step::Kind::Launch)
      names.insert(plan.device_name(plan.schedule().buffers[step.output].device));
  }
  return names.empty() ? plan.device_name(host_device) : join({names.begin(), names.end()}, "+");
}

std::string duration(double milliseconds) {
  return milliseconds < 1 ? fixed(milliseconds * 1000, 2) + " us" : fixed(milliseconds, 3) + " ms";
}

}  // namespace

int bench(const Options& options, const Console& console) {
  constexpr std::int64_t steady_state =
      1'000'000;  // So that `auto` does not count waking a device.
  Model model = require_valid(read_model(options.arguments[0]));
  std::vector<Feed> feeds = read_feeds(options, &model.graph);
  Evaluation evaluation(std::move(model.graph), std::move(feeds), options, console, steady_state);
  Plan& plan = evaluation.plan();
  const std::int64_t kernels = count_kernels(plan);
  if (kernels == 0)
    console.err("tsrun: warning: no kernel depends on a feed, so a run has nothing to compute\n");

  const std::vector<double> times = time_runs(plan, options.runs);
  const double median = (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
  const double mean =
      std::accumulate(times.begin(), times.end(), 0.0) / static_cast<double>(times.size());
  if (options.format == "json") {
    console.out(JsonObject()
                    .add("median_ms", median)
                    .add("min_ms", times.front())
                    .add("mean_ms", mean)
                    .add("max_ms", times.back())
                    .add("runs", times.size())
                    .add("device", devices_of(plan))
                    .add("kernels", kernels)
                    .text() +
                "\n");
  } else {
    console.out(cat("median ", duration(median), " (min ", duration(times.front()), ", mean ",
                    duration(mean), ", max ", duration(times.back()), "), ",
                    counted(std::ssize(times), "run"), " of ", counted(kernels, "kernel"), " on ",
                    devices_of(plan), "\n"));
  }
  report_profile(evaluation.plan(), options, console);
  return exit_code::success;
}

}  // namespace tsrun::cli
