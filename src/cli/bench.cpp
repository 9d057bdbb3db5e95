#include <CLI/CLI.hpp>
#include <set>

#include "cli/command.h"
#include "cli/instruments.h"
#include "cli/setup.h"
#include "cli/shared_options.h"
#include "cli/timings.h"
#include "core/stopwatch.h"
#include "formats/model.h"
#include "io/file.h"
#include "io/file_ledger.h"
#include "io/text/cutting.h"
#include "io/text/json_writer.h"
#include "runtime/plan_cost.h"

namespace tsrun::cli {
namespace {

struct BenchArguments : Options {
  std::int64_t runs = 0;
  std::string baseline;
  double threshold_percent = 10;
};

constexpr double warm_up_milliseconds = 100;
constexpr double default_milliseconds = 1000;
constexpr std::int64_t fewest_default_runs = 5;
constexpr std::int64_t most_default_runs = 1'000'000;

/// The last gives the results. The host waits for the values of the others.
using Plans = std::vector<Plan*>;

double time_one_run(Session& session) {
  const Stopwatch watch;
  session.repeat();
  return watch.milliseconds();
}

/// With `runs` 0, as many as fit in the default time.
Timings time_runs(Session& session, std::int64_t runs) {
  for (const Stopwatch watch; watch.milliseconds() < warm_up_milliseconds;) time_one_run(session);
  session.pause_profiling(false);
  std::vector<double> times;
  const Stopwatch watch;
  const auto is_done = [&] {
    const std::int64_t done = std::ssize(times);
    if (runs > 0) return done == runs;
    return done == most_default_runs ||
           (done >= fewest_default_runs && watch.milliseconds() >= default_milliseconds);
  };
  while (!is_done()) times.push_back(time_one_run(session));
  return Timings(std::move(times));
}

std::string devices_of(const Plans& plans) {
  std::set<std::string> names;
  for (const Plan* plan : plans) {
    for (const Schedule::Step& step : plan->schedule().steps) {
      if (step.kind == Schedule::Step::Kind::Launch)
        names.insert(plan->device_name(plan->schedule().buffers[step.output].device));
    }
  }
  return names.empty() ? plans[0]->device_name(host_device)
                       : join({names.begin(), names.end()}, "+");
}

/// What tells one benchmark from another: "x[64, 4] -> probs".
std::string workload_of(const Evaluation& evaluation) {
  std::set<std::string> feeds;
  for (const Feed& feed : evaluation.feeds())
    feeds.insert(cat(feed.name, feed.literal.tensor.shape()));
  return cat(join({feeds.begin(), feeds.end()}), " -> ", join(evaluation.names()));
}

/// A workload may name dozens of feeds. Of a long one, this gives the first that `other` lacks.
std::string difference(const std::string& workload, const std::string& other) {
  constexpr std::size_t longest = 60;
  if (workload.size() <= longest) return workload;
  const auto same = std::ranges::mismatch(workload, other).in1 - workload.begin();
  const std::size_t last_feed = workload.substr(0, same).rfind("], ");
  const std::size_t start = last_feed == std::string::npos ? 0 : last_feed + 3;
  const std::size_t end = workload.find("], ", same);
  const std::string part = end == std::string::npos
                               ? workload.substr(start)
                               : workload.substr(start, end + 1 - start) + ", ...";
  return cat(start > 0 ? "..., " : "", cut_to(part, longest));
}

/// Two devices can be held against each other, but the time of other work shows nothing.
void check_comparable(const Baseline& baseline, const std::string& device,
                      const std::string& workload, const Console& console) {
  if (!baseline.workload.empty() && baseline.workload != workload) {
    throw Error("the baseline ran ", difference(baseline.workload, workload), ", and this runs ",
                difference(workload, baseline.workload))
        .hint("give the same feeds and fetches, or save a new baseline with -o alone");
  }
  if (baseline.device.empty() || baseline.device == device) return;
  console.err(cat("tsrun: warning: the baseline ran on ", printable(baseline.device),
                  ", and this runs on ", printable(device), "\n"));
}

std::string duration(double milliseconds) {
  return milliseconds < 1 ? fixed(milliseconds * 1000, 2) + " us" : fixed(milliseconds, 3) + " ms";
}

struct Outcome {
  Timings times;
  std::string device;
  std::string workload;
  std::int64_t kernels;
  std::optional<Baseline> baseline;
  double threshold_percent;

  /// Above 0 is slower.
  double change_percent() const {
    return 100 * (times.median() / baseline->median_milliseconds - 1);
  }
  bool has_regressed() const { return baseline && change_percent() > threshold_percent; }
};

std::string outcome_json(const Outcome& outcome) {
  const Timings& times = outcome.times;
  JsonObject json;
  json.add("median_ms", times.median())
      .add("min_ms", times.percentile(0))
      .add("mean_ms", times.mean())
      .add("max_ms", times.percentile(100));
  for (const int percent : {10, 90, 95, 99})
    json.add(cat("p", percent, "_ms"), times.percentile(percent));
  json.add("runs", times.runs())
      .add("device", outcome.device)
      .add("kernels", outcome.kernels)
      .add("workload", outcome.workload);
  if (outcome.baseline) {
    json.add("baseline_ms", outcome.baseline->median_milliseconds)
        .add("change_percent", outcome.change_percent())
        .add("regressed", outcome.has_regressed());
  }
  return json.text() + "\n";
}

std::string outcome_text(const Outcome& outcome) {
  const Timings& times = outcome.times;
  std::string text = cat("median ", duration(times.median()), ", ", counted(times.runs(), "run"),
                         " of ", counted(outcome.kernels, "kernel"), " on ", outcome.device,
                         "\nmin ", duration(times.percentile(0)));
  for (const int percent : {10, 90, 99})
    text += cat(", p", percent, " ", duration(times.percentile(percent)));
  text += cat(", max ", duration(times.percentile(100)), ", mean ", duration(times.mean()), "\n");
  if (!outcome.baseline) return text;
  const double change = outcome.change_percent();
  return cat(text, fixed(std::abs(change), 1), change > 0 ? "% more" : "% less",
             " time than the baseline of ", duration(outcome.baseline->median_milliseconds), ": ",
             outcome.has_regressed() ? "over" : "within", " the threshold of +",
             significant(outcome.threshold_percent, 6), "%\n");
}

/// One sample is a usual batch, but one pixel is no picture.
void note_unit_sizes(const BenchArguments& options, const Graph& graph,
                     const std::vector<Feed>& given, const Console& console) {
  if (!options.random_feeds) return;
  const auto sizes = read_dimensions(options, graph);
  for (const NodeId id : graph.inputs()) {
    const DeclaredType& type = graph[id].as<Node::Input>()->type;
    if (!type.shape || type.shape->empty() ||
        std::ranges::count(given, graph[id].name, &Feed::name) > 0)
      continue;
    for (const Dimension& axis : std::span(*type.shape).subspan(1)) {
      const std::string name = axis.name.empty() ? "?" : axis.name;
      if (!axis.size && !sizes.contains(name))
        return console.err(printable(cat("tsrun: note: the open sizes of '", graph[id].name, "', ",
                                         type.text(), ", are 1 unless --dim sets them")) +
                           "\n");
    }
  }
}

Outcome measure(const BenchArguments& options, const Console& console, Instruments& instruments) {
  std::optional<Baseline> baseline;
  if (!options.baseline.empty()) {
    const InRole role(FileRole::Baseline);
    baseline = read_baseline(options.baseline);
  }
  const Model model = require_valid(read_model(options.arguments[0]));
  SessionOptions settings = instruments.session_options(model.graph);
  settings.placement.expected_runs = 1'000'000;  // So that `auto` does not count waking a device.
  std::vector<Feed> feeds = read_feeds(options, &model.graph);
  note_unit_sizes(options, model.graph, feeds, console);
  Evaluation evaluation(model.graph, std::move(feeds), options, instruments.context(),
                        std::move(settings));
  const Profiler::Scope running(instruments.profiler(), Stage::Run);
  Session& session = evaluation.session();
  // Only a first run shows which plans serve: a GPU that `auto` chose may fail, and so may a check.
  session.pause_profiling(true);
  session.rehearse();
  const Plans plans = session.current_plans();
  std::int64_t kernels = 0;
  for (const Plan* plan : plans) kernels += count_kernels(*plan);
  const std::string device = devices_of(plans);
  const std::string workload = workload_of(evaluation);
  if (kernels == 0)
    console.err("tsrun: warning: no kernel depends on a feed, so a run has nothing to compute\n");
  if (baseline) check_comparable(*baseline, device, workload, console);
  return {time_runs(session, options.runs), device, workload, kernels, baseline,
          options.threshold_percent};
}

int bench(const BenchArguments& options, const Console& console) {
  const bool saves = !options.output.empty() && options.output != "-";
  if (saves && !has_extension(options.output, {".json"}))
    throw Error("a benchmark's result is saved as .json").in_file(options.output);
  Instruments instruments(options, console);
  return instruments.run([&] {
    const Outcome outcome = measure(options, console, instruments);
    const Profiler::Scope writing(instruments.profiler(), Stage::Write);
    const bool prints_json = options.format == "json" || options.output == "-";
    console.out(prints_json ? outcome_json(outcome) : outcome_text(outcome));
    // A slower run must not become the baseline that a second try is held against.
    const bool spares_baseline =
        outcome.has_regressed() && is_same_file(options.output, options.baseline);
    const InRole role(FileRole::Baseline);
    if (saves && !spares_baseline) write_file(options.output, {outcome_json(outcome)});
    return outcome.has_regressed() ? exit_code::test_failed : exit_code::success;
  });
}

void add_bench_options(CLI::App& app, BenchArguments& o) {
  app.add_option("--runs", o.runs, "How many runs to time (default: a second's worth)")
      ->type_name("N")
      ->check(CLI::Range(1, 100'000'000).description(""));
  add_format(app, o, {"text", "json"});
  app.add_option("-o,--output", o.output, "Also save the result as JSON")->type_name("FILE");
  CLI::Option* baseline =
      app.add_option("--baseline", o.baseline, "Compare with a saved result, and fail if slower")
          ->type_name("FILE")
          ->each([&o](const std::string&) { o.output_role = FileRole::Baseline; });
  app.add_option("--threshold", o.threshold_percent, "How much more time passes (default: 10)")
      ->type_name("PERCENT")
      ->transform(
          [](const std::string& text) { return text.substr(0, text.find_last_not_of('%') + 1); })
      ->check(CLI::Range(0.0, 1e300).description(""))
      ->needs(baseline);
}

void declare_bench(CLI::App& app, BenchArguments& o) {
  add_subject(app, o, "MODEL", "A model file, or - for standard input");
  add_bench_options(app, o);
  add_checkpoint_options(app, o, false);
  add_evaluation_options(app, o);
}

}  // namespace

constinit const Command bench_command = {
    "bench", "Time a model's steady state", "a model",
    "  tsrun bench models/mlp.yaml --random-feeds --dim N=256\n"
    "  tsrun bench models/mlp.yaml --random-feeds --runs 100 -o before.json\n"
    "  tsrun bench models/mlp.yaml --random-feeds --baseline before.json || echo slower",
    [](CLI::App& app) { return invocation<BenchArguments>(app, declare_bench, bench); }};

}  // namespace tsrun::cli
