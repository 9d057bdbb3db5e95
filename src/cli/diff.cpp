#include <CLI/CLI.hpp>

#include "cli/command.h"
#include "cli/outputs.h"
#include "cli/setup.h"
#include "cli/shared_options.h"
#include "cli/shell_words.h"
#include "formats/model.h"
#include "frontend/analysis.h"
#include "io/confinement.h"
#include "io/file.h"
#include "tools/diff/over_rows.h"
#include "tools/diff/pairing.h"
#include "tools/diff/report.h"
#include "tools/diff/search.h"
#include "tools/report/page.h"

namespace tsrun::cli {
namespace {

struct DiffArguments : Options {
  std::vector<std::string> devices;
  bool float64 = false;
  std::optional<double> rtol;
  std::optional<double> atol;
  std::string repro;
  std::string report;
  RowsToCompare rows{.source = {.path = ""}};
  bool verbose = false;
};

/// How the two sides run.
struct Modes {
  std::string reference_device;
  std::string candidate_device;
  bool widens;
};

/// With one model and nothing else to tell the sides apart, a named device is held against the
/// CPU, and the CPU against float64.
Modes modes_for(const DiffArguments& options) {
  const std::vector<std::string>& devices = options.devices;
  if (options.arguments.size() > 2)
    throw Error("diff compares one model or two, not ", options.arguments.size());
  if (devices.size() > 2) throw Error("diff compares one device or two, not ", devices.size());
  if (devices.size() == 2) return {devices[0], devices[1], options.float64};
  const std::string device = devices.empty() ? "auto" : devices[0];
  if (options.float64) return {"cpu", device, true};
  if (options.arguments.size() == 2 || options.no_optimize) return {device, device, false};
  const DeviceSpec::Kind kind = parse_device_spec(device).kind;
  return {"cpu", device, kind == DeviceSpec::Kind::Cpu || kind == DeviceSpec::Kind::Auto};
}

Side side_for(const std::string& path, const Graph& graph, const std::string& device,
              Context& context, SessionOptions settings) {
  settings.placement.device = device;
  settings.print = [](std::string_view) {};  // Each side runs several times.
  return {cat(display_name(path), device == "auto" ? "" : " on " + device,
              settings.optimize ? "" : ", not optimised",
              settings.precision == Precision::Float64 ? ", in float64" : ""),
          graph, context, std::move(settings)};
}

void note_random_feeds(std::span<const Feed> feeds, const Console& console) {
  std::vector<std::string> drawn;
  for (const Feed& feed : feeds) drawn.push_back(cat(feed.name, ": ", feed.literal.tensor.type()));
  if (!drawn.empty())
    console.err(cat("tsrun: note: random feeds for ", printable(join_some(drawn)), "\n"));
}

/// Gives the feeds as the user named them.
std::vector<Feed> feed_reference(Side& reference, const Side& candidate, DiffArguments options) {
  const std::vector<Feed> given =
      read_feeds(options, &reference.graph,
                 [&](const std::string& name) { return candidate.graph.find(name).has_value(); });
  for (const Feed& feed : given) {
    if (!candidate.graph.find(feed.name))
      port_of_feed(reference.graph, feed);  // Throws if it lacks it too.
  }
  reference.feeds = translate_feeds(given, candidate.graph, reference.graph);
  options.random_feeds = false;
  complete_feeds(options, reference.graph, reference.feeds);
  return given;
}

/// A frozen model lacks the variables and the initialiser of the one that it came from.
void prepare_state(Side& reference, Side& candidate, const DiffArguments& options) {
  if (reference.graph.variables.empty() != candidate.graph.variables.empty())
    (reference.graph.variables.empty() ? reference : candidate).options.restore.clear();
  for (const std::string& node : options.run_first) {
    if (reference.graph.find(node) || !candidate.graph.find(node))
      reference.run_first.push_back(node);
    if (candidate.graph.find(node)) candidate.run_first.push_back(node);
  }
}

/// What has changed is worth most when a side fails to run. With rows, the fault is more often
/// theirs.
Comparison with_changes(const Side& reference, const Side& candidate,
                        const std::function<Comparison()>& compare, const DiffArguments& options,
                        const Console& console) {
  std::optional<std::vector<Change>> changes;
  if (&reference.graph != &candidate.graph)
    changes = find_changes(reference.graph, candidate.graph);
  try {
    Comparison comparison = compare();
    comparison.changes = std::move(changes);
    return comparison;
  } catch (const Error&) {
    if (changes && options.rows.source.path.empty())
      console.out(options.format == "json" ? to_json(*changes)
                                           : to_text(*changes, options.verbose));
    throw;
  }
}

Comparison compare(Side& reference, Side& candidate, std::span<Graph> graphs,
                   const DiffArguments& options, const Console& console) {
  const std::vector<Feed> given = feed_reference(reference, candidate, options);
  const Limits limits{options.rtol, options.atol};
  if (options.rows.source.path.empty()) {
    RandomRounds rounds(reference, candidate, given, read_dimensions(options, reference.graph));
    if (!options.random_feeds) note_random_feeds(rounds.drawn(), console);
    return with_changes(
        reference, candidate, [&] { return rounds.compare(limits); }, options, console);
  }
  if (options.restore.empty() && options.run_first.empty() &&
      std::ranges::any_of(graphs, needs_training))
    console.err(
        "tsrun: note: the variables have their initial values; --restore loads trained ones\n");
  candidate.feeds = translate_feeds(given, reference.graph, candidate.graph);
  RowsToCompare rows = options.rows;
  rows.source.table = options.tables;
  rows.source.sizes = read_dimensions(options, reference.graph);
  rows.source.warn = [&](const std::string& place, const std::string& message) {
    console.err(printable(cat(place, ": warning: ", message)) + "\n");
  };
  trust_source(display_name(rows.source.path));
  return with_changes(
      reference, candidate,
      [&] { return compare_over_rows(reference, candidate, graphs, rows, limits); }, options,
      console);
}

std::string repro_text(const Comparison& comparison, const Console& console) {
  if (!comparison.repro) return {};
  return cat(comparison.repro->fails ? "\nTo reproduce it: "
                                     : "\nCut out of the model, those nodes pass: ",
             shell_command({console.program, "test", comparison.repro->test_file}), "\n");
}

int diff(const DiffArguments& options, const Console& console) {
  const Modes modes = modes_for(options);
  if (!options.repro.empty()) check_repro_folder(options.repro);
  reserve_file("--report", options.report);
  Page::check_name(options.report);
  std::vector<Graph> graphs;
  graphs.reserve(options.arguments.size());
  for (const std::string& path : options.arguments)
    graphs.push_back(require_valid(read_model(path)).graph);

  Context context(device_options(options, console));
  SessionOptions settings = session_options(options, console);
  settings.precision = modes.widens ? Precision::Float64 : Precision::AsWritten;
  Side reference = side_for(options.arguments.front(), graphs.front(), modes.reference_device,
                            context, settings);
  settings.precision = Precision::AsWritten;
  settings.optimize = true;
  Side candidate =
      side_for(options.arguments.back(), graphs.back(), modes.candidate_device, context, settings);
  require_device(modes.candidate_device, context.devices);
  prepare_state(reference, candidate, options);
  for (const std::string& name : options.fetches) reference.fetches.push_back({name});
  if (reference.fetches.empty()) reference.fetches = default_fetches(reference.graph);

  Comparison comparison = compare(reference, candidate, graphs, options, console);
  if (comparison.divergence && !options.repro.empty())
    comparison.repro = write_repro(candidate, *comparison.divergence, options.repro);
  console.out(options.format == "json" ? to_json(comparison)
                                       : to_text(comparison, candidate.graph, options.verbose) +
                                             repro_text(comparison, console));
  if (!options.report.empty()) write_report(comparison, candidate.graph, options.report);
  if (const std::string line = annotation_for(comparison, candidate.graph); !line.empty())
    console.err(line);
  return comparison.differs() ? exit_code::test_failed : exit_code::success;
}

void add_row_options(CLI::App& app, DiffArguments& o) {
  const std::string group = "Rows";
  CLI::Option* rows =
      app.add_option("--rows", o.rows.source.path,
                     "Compare them on each row of a file or folder, as batch reads it")
          ->type_name("FILE")
          ->excludes("--repro")
          ->group(group);
  add_repeatable(app, "--columns", o.rows.columns, "NAME=COLUMNS", "The columns for an input")
      ->needs(rows)
      ->group(group);
  const auto add_bound = [&](const std::string& name, std::optional<double>& bound, double lowest,
                             const std::string& help) {
    app.add_option(name, bound, help)
        ->type_name("X")
        ->check(CLI::Range(lowest, 1.0).description(""))
        ->needs(rows)
        ->group(group);
  };
  add_bound("--min-cosine", o.rows.min_cosine, -1, "Fail only if a row's cosine is below this");
  add_bound("--min-agreement", o.rows.min_agreement, 0,
            "Fail only if a smaller share of rows has the same class");
}

void add_diff_options(CLI::App& app, DiffArguments& o) {
  app.add_flag("--float64", o.float64, "Widen the reference to float64");
  const auto is_tolerance = CLI::Range(0.0, 1e300).description("");
  app.add_option("--rtol", o.rtol, "The relative tolerance")->type_name("X")->check(is_tolerance);
  app.add_option("--atol", o.atol, "The absolute tolerance")->type_name("X")->check(is_tolerance);
  app.add_option("--repro", o.repro, "Write a small model and test that show the difference")
      ->type_name("DIR");
  app.add_option("--report", o.report, "Also write a summary as .md or .html")->type_name("FILE");
  app.add_flag("-v,--verbose", o.verbose, "List every changed or ranked node");
  add_row_options(app, o);
  add_run_options(app, o, "Options");
  add_feed_options(app, o);
  add_implied_random_feeds(app, o, "Feeds");
  add_device_options(app, o, &o.devices);
}

void declare_diff(CLI::App& app, DiffArguments& o) {
  app.add_option("MODELS", o.arguments,
                 "The reference, and the model to hold against it (default: the same)")
      ->type_name("A [B]");
  add_format(app, o, {"text", "json"});
  add_checkpoint_options(app, o, false);
  add_diff_options(app, o);
}

}  // namespace

constinit const Command diff_command = {
    "diff", "Compare two models, devices or precisions, and find where they part", "a model",
    "  tsrun diff models/mlp.yaml models/mlp.onnx -f probs\n"
    "  tsrun diff models/fusion.yaml --dim N=64 -d cpu -d opencl --repro found\n"
    "  tsrun diff models/fusion.yaml --dim N=64 --no-optimize\n"
    "  tsrun diff models/mlp.yaml -i 'x=[[1, 2, 3, 4]]' --float64",
    [](CLI::App& app) { return invocation<DiffArguments>(app, declare_diff, diff); }};

}  // namespace tsrun::cli
