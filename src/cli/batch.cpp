#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <mutex>
#include <set>

#include "cli/command.h"
#include "cli/instruments.h"
#include "cli/progress.h"
#include "cli/rank_setup.h"
#include "cli/setup.h"
#include "cli/shared_options.h"
#include "formats/model.h"
#include "io/confinement.h"
#include "io/file.h"
#include "io/growing_file.h"
#include "io/parquet/reader.h"
#include "kernels/cpu/thread_pool.h"
#include "tools/batch/model_errors.h"
#include "tools/batch/relay.h"
#include "tools/batch/stream.h"
#include "tools/ranks/shared_input.h"

namespace tsrun::cli {
namespace {

struct BatchArguments : Options {
  std::vector<std::string> data;
  std::vector<std::string> columns;
  std::vector<std::string> kept_columns;
  std::vector<std::string> carries;
  std::string input_format;
  std::int64_t batch_size = 0;  ///< 0 is the default.
  std::string shard;
  bool keep_going = false;
  bool no_escape = false;
};

using namespace tsrun::batch;

std::string rows_path(const BatchArguments& options) {
  return options.arguments.size() > 1 ? options.arguments[1] : "-";
}

/// The FILE of NAME=@FILE.
std::string file_in(const std::string& argument) {
  const std::size_t at = argument.find("=@");
  return at == std::string::npos ? "" : argument.substr(at + 2);
}

void check_batch_usage(const BatchArguments& options) {
  if (options.arguments.size() > 2) {
    throw Error("batch takes a model and one file of rows, so '", options.arguments[2],
                "' is one too many");
  }
  if (!options.data.empty() && (options.arguments.size() > 1 || !options.columns.empty()))
    throw Error("--data stands in place of ROWS and --columns");
  if (options.data.empty() && options.arguments[0] == "-" && rows_path(options) == "-")
    throw Error("the model and the rows cannot both come from standard input");
}

bool writes_parquet(const BatchArguments& options) {
  return parquet::is_parquet_path(options.output);
}

bool writes_csv(const BatchArguments& options) {
  return options.format == "text" ? has_extension(options.output, {".csv", ".tsv"})
                                  : options.format == "csv";
}

void check_output_name(const BatchArguments& options) {
  const std::string& path = options.output;
  if (writes_parquet(options) && options.format == "text") return;
  require_extension(path, "batch writes JSON Lines, CSV, TSV or Parquet",
                    {".jsonl", ".ndjson", ".csv", ".tsv", ".txt", ".parquet"});
  if (writes_csv(options)) {
    require_extension(path, "--format csv writes a table", {".csv", ".tsv", ".txt"});
  } else {
    require_extension(path, "--format json writes JSON Lines", {".jsonl", ".ndjson", ".txt"});
  }
}

int threads_of(const BatchArguments& options) {
  return options.threads > 0 ? options.threads : cpu::available_threads();
}

/// One thread reads and another computes and writes, so more pay only on a larger machine.
int parquet_threads(const BatchArguments& options) { return threads_of(options) / 2; }

std::optional<GrowingFile> open_output(const BatchArguments& options) {
  if (options.output.empty() || options.output == "-" || options.output == "/dev/stdout")
    return std::nullopt;
  return GrowingFile(options.output);
}

std::vector<Fetch> fetches_for_rows(const BatchArguments& options, const Graph& graph) {
  std::vector<Fetch> fetches = fetches_of(options, graph);
  if (fetches.empty())
    throw Error("the model has no outputs").hint("name what to compute with --fetch");
  return fetches;
}

void check_names_differ(const BatchArguments& options, const std::vector<std::string>& kept,
                        const std::vector<Fetch>& fetches) {
  const auto way_out = [&](const std::string& name) {
    return std::ranges::count(options.kept_columns, name) > 0 || std::ranges::count(kept, name) == 0
               ? std::string("fetch something else, or keep the column by its number")
               : cat("keep all but that column with --keep '!", name, "'");
  };
  std::set<std::string> names;
  for (const Fetch& fetch : fetches) names.insert(fetch.name);
  for (const std::string& name : kept) {
    if (!names.insert(name).second)
      throw Error("--keep would put '", name, "' in the output twice").hint(way_out(name));
  }
  const bool is_table = writes_csv(options) || writes_parquet(options);
  const std::string mark = is_table && !names.contains("error") ? "line" : "error";
  if (options.keep_going && names.contains(mark))
    throw Error("--keep-going marks bad rows with '", mark, "', which good rows would have too")
        .hint(way_out(mark));
}

void read_kept(const BatchArguments& options, SourceOptions& source) {
  for (const std::string& name : options.kept_columns) {
    if (name != "*" && !name.starts_with('!')) {
      source.kept.push_back(name);
      continue;
    }
    if (!source.keeps_all_but) source.keeps_all_but.emplace();
    if (name != "*")
      std::ranges::copy(split(name.substr(1), ','), std::back_inserter(*source.keeps_all_but));
  }
}

std::vector<Carry> read_carries(const BatchArguments& options) {
  std::vector<Carry> carries;
  for (const std::string& argument : options.carries) {
    const std::vector<std::string> names = split(argument, '=');
    if (names.size() != 2 || names[0].empty() || names[1].empty())
      throw Error("--carry takes RESULT=INPUT, as in next_state=state, not '", argument, "'");
    if (std::ranges::count(carries, names[1], &Carry::input) > 0)
      throw Error("--carry feeds '", names[1], "' twice");
    carries.push_back({names[0], names[1]});
  }
  if (!carries.empty() && read_shard(options.shard).count > 1)
    throw Error("--carry needs all rows in turn, so it cannot go with --shard");
  return carries;
}

/// No column feeds them, not even in the first row.
void leave_out_carried(const std::vector<Carry>& carries, const BatchArguments& options,
                       RowInputs& inputs) {
  for (const Carry& carry : carries) {
    const RowInput* input = inputs.named(carry.input);
    if (input == nullptr) continue;
    if (input->is_open && !options.random_feeds) {
      throw Error("input '", input->name, "' has no value for the first row")
          .hint("give it one with -i ", input->name, "=VALUE, or a default in the model");
    }
    const auto picks_it = [&](const std::string& pick) {
      return pick.starts_with(carry.input + "=");
    };
    if (std::ranges::any_of(options.columns, picks_it) ||
        std::ranges::any_of(options.data, picks_it))
      throw Error("input '", input->name, "' cannot take both --carry and a value from each row");
    inputs.leave_out(*input);
  }
}

/// Whatever looks at the model's nodes must see them all in one session.
bool inspects_nodes(const BatchArguments& options) {
  return !options.watched.empty() || !options.breaks.empty() || !options.dump.empty() ||
         options.check_numerics;
}

SourceOptions source_options(const BatchArguments& options, const Graph& graph,
                             const RowInputs& inputs, const Console& console) {
  SourceOptions source = {
      .path = options.data.empty() ? rows_path(options) : file_in(options.data[0]),
      .format = options.input_format,
      .table = options.tables,
      .picks = read_picks(options.columns, inputs),
      .writes_output = !follows(console),
      .threads = parquet_threads(options),
      .sizes = read_dimensions(options, graph),
      .warn = [&](const std::string& place, const std::string& message) {
        console.err(cat(printable(cat(place, ": warning: ", message)), "\n"));
      }};
  read_kept(options, source);
  const Shard shard = read_shard(options.shard);
  if (writes_parquet(options)) source.parquet_shard = {shard.index, shard.count};
  return source;
}

std::unique_ptr<RowSource> open_source(const BatchArguments& options, const Graph& graph,
                                       const RowInputs& inputs, SourceOptions& source) {
  if (options.data.empty()) return open_rows(inputs, source);
  const std::vector<Feed> tensors = read_feed_list(options.data, "--data", options, &graph);
  for (const auto& [name, literal, span] : tensors) {
    const bool is_kept = std::ranges::count(source.kept, name) > 0;
    source.picks.push_back({is_kept ? inputs.find(name) : inputs.named(name)});
  }
  return tensor_rows(inputs, source, tensors);
}

std::unique_ptr<RowWriter> make_writer(const BatchArguments& options, const RowSource& source,
                                       const std::vector<Fetch>& fetches,
                                       std::function<Results()> usual_results) {
  if (writes_parquet(options)) {
    ParquetStyle style = {
        std::move(usual_results), {}, options.keep_going, parquet_threads(options)};
    for (const Fetch& fetch : fetches) style.fetched.push_back(fetch.name);
    return parquet_writer(source, std::move(style));
  }
  if (!writes_csv(options)) return json_writer(source.kept_names(), source.names_rows());
  return table_writer(source.kept_names(), {has_extension(options.output, {".tsv"}) ? '\t' : ',',
                                            !options.no_escape, options.keep_going});
}

/// What standard error shows while the rows go by.
class Report {
 public:
  /// Results on the terminal are their own progress.
  Report(const Console& console, bool writes_to_file)
      : console_(console),
        line_(console),
        shows_progress_(writes_to_file || isatty(STDOUT_FILENO) == 0) {}

  void progress(const Totals& totals, std::optional<double> fraction) {
    if (!shows_progress_ || !line_.is_due()) return;
    const double seconds = std::max(watch_.milliseconds() / 1000, 1e-3);
    line_.draw(
        counted(totals.rows, "row"), fraction,
        cat(fixed(static_cast<double>(totals.rows) / seconds, 0), " rows/s, ", clock_time(seconds),
            totals.skipped > 0 ? cat(", ", totals.skipped, " skipped") : ""));
  }

  void skip(const Error& error, const Totals& totals) {
    if (totals.skipped > most_reported_rows) return;
    line_.clear();
    console_.err(report_of(error, console_.colours_err));
  }

  void stop(const std::string& partial_path) {
    line_.clear();
    if (!partial_path.empty())
      console_.err(cat("tsrun: the rows that were done are in '", printable(partial_path), "'\n"));
  }

  void finish(const Totals& totals) {
    line_.clear();
    if (totals.skipped == 0) return;
    console_.err(cat("tsrun: skipped ", totals.skipped, " of ", counted(totals.rows, "row"), "\n"));
  }

 private:
  const Console& console_;
  ProgressLine line_;
  bool shows_progress_;
  Stopwatch watch_;
};

StreamOptions stream_options(const BatchArguments& options, const Ranks* ranks,
                             ModelErrors& model_errors, Profiler* profiler) {
  const Shard shard = read_shard(options.shard);
  return {.window = {options.batch_size, shard.index, shard.count, options.keep_going,
                     ranks != nullptr ? ranks->rank() : 0, ranks != nullptr ? ranks->count() : 1,
                     nullptr, threads_of(options)},
          .reads_ahead = threads_of(options) > 1,
          .profiler = profiler,
          .is_model_error = std::bind_front(&ModelErrors::includes, &model_errors)};
}

Totals write_rows(const Console& console, RowSource& source, Runner& runner, RowWriter& writer,
                  StreamOptions stream, std::optional<GrowingFile>& file) {
  Report report(console, file.has_value());
  std::optional<RelayedRows> relayed;
  if (console.ranks != nullptr) stream.relayed = &relayed.emplace(*console.ranks, source.name());
  stream.write = [&](std::string_view text) { file ? file->write(text) : console.out(text); };
  stream.on_skip = std::bind_front(&Report::skip, &report);
  stream.on_progress = std::bind_front(&Report::progress, &report);
  // A closed pipe ends the process quietly, even if the caller ignores that signal.
  std::signal(SIGPIPE, SIG_DFL);
  Totals totals;
  try {
    totals = stream_rows(source, runner, writer, stream);
  } catch (const std::exception&) {
    report.stop(file && file->has_begun() ? file->partial_path() : "");
    throw;
  }
  if (file) file->complete();
  report.finish(totals);
  return totals;
}

/// The thread that reads may warn.
Console with_lock(Console console) {
  console.err = [err = console.err, mutex = std::make_shared<std::mutex>()](std::string_view text) {
    const std::lock_guard lock(*mutex);
    err(text);
  };
  return console;
}

int run_rows(const BatchArguments& options, const Console& console, Instruments& instruments) {
  check_batch_usage(options);
  check_output_name(options);
  read_shard(options.shard);
  share_standard_input(options, {options.data}, console);
  std::optional<GrowingFile> file = follows(console) ? std::nullopt : open_output(options);
  Graph graph = require_valid(read_model(options.arguments[0])).graph;
  const std::vector<Fetch> fetches = fetches_for_rows(options, graph);
  std::vector<Feed> feeds = read_feeds(options, &graph);
  const std::vector<Carry> carries = read_carries(options);
  std::vector<Fetch> needed = fetches;
  for (const Carry& carry : carries) needed.push_back({carry.result});
  RowInputs inputs(graph, feeds, needed);
  leave_out_carried(carries, options, inputs);
  complete_feeds(options, graph, feeds);
  inputs.make_optional(feeds);
  open_batch_axes(inputs, graph);
  SourceOptions from = source_options(options, graph, inputs, console);
  check_names_differ(options, from.kept, fetches);

  std::optional<Preparation> preparation;
  if (!inspects_nodes(options))
    preparation.emplace(graph, inputs, feeds, needed, threads_of(options));

  Context& context = instruments.context();
  SessionOptions settings = instruments.session_options(graph);
  settings.placement.expected_runs = expected_runs;
  take_seat(console, context, settings);
  // Every rank runs the --run nodes, but only one runs each row.
  std::function<void(std::string_view)> print = settings.print;
  settings.print = [&print](std::string_view text) { print(text); };
  Session session(graph, context, std::move(settings));
  for (const std::string& node : options.run_first) session.run(feeds, {{node}});
  if (follows(console)) print = console.err_of_rank;
  Runner runner(session, feeds, fetches, options.batch_size, carries);
  ModelErrors model_errors(graph, session.types_of(feeds), context);

  from.trained_on = session.restored_columns();
  trust_source(display_name(from.path));
  std::optional<InputRelay> relay;
  from.is_relayed = console.ranks != nullptr && options.data.empty() && !names_binary_file(from) &&
                    !is_file_on_all(*console.ranks, from.path);
  if (from.is_relayed) relay.emplace(*console.ranks, from.path);
  const std::unique_ptr<RowSource> source = open_source(options, graph, inputs, from);
  if (relay) relay->go_on();
  if (source->names_rows() && std::ranges::count(fetches, "path", &Fetch::name) > 0)
    throw Error("the rows of a folder start with 'path', and a result has that name too")
        .hint("rename it, or fetch others with -f");
  check_names_differ(options, source->kept_names(), fetches);
  const std::unique_ptr<RowWriter> writer =
      make_writer(options, *source, fetches, [&] { return runner.usual_results(inputs); });

  StreamOptions stream =
      stream_options(options, console.ranks, model_errors, instruments.profiler());
  stream.window.devices = &session.devices();
  if (preparation && !preparation->is_empty()) stream.window.preparation = &*preparation;
  if (follows(console)) {
    relay_rows(*console.ranks, *source, runner, *writer, stream);
    return exit_code::success;
  }
  const Totals totals = write_rows(console, *source, runner, *writer, stream, file);
  if (relay) relay->check();
  // An export that failed often leaves such a file. An empty pipe is nothing unusual.
  if (totals.rows == 0 && from.path != "-" && read_shard(options.shard).index == 0)
    from.warn(source->name(), source->names_rows()
                                  ? "there are no rows: it holds no picture, sound or tensor file"
                                  : "there are no rows");
  return totals.skipped > 0 ? exit_code::test_failed : exit_code::success;
}

int batch(const BatchArguments& options, const Console& console) {
  Console shared = with_lock(console);
  // Values are numbered or carried in the order of the rows, so one rank must see them all.
  if (!options.watched.empty() || !options.dump.empty() || !options.carries.empty()) {
    if (follows(console)) return exit_code::success;
    shared.ranks = nullptr;
  }
  BatchArguments own = options;
  adapt_to_rank(own, shared);
  Instruments instruments(own, shared);
  try {
    return instruments.run([&] { return run_rows(own, shared, instruments); });
  } catch (const RelayedError& error) {
    shared.err(error.report());
    return exit_code::of(error);
  }
}

void add_batch_options(CLI::App& app, BatchArguments& o) {
  const std::string group = "Rows";
  const auto add_choice = [&](const std::string& name, std::string& value,
                              const std::vector<std::string>& choices, const std::string& help) {
    app.add_option(name, value, help)
        ->type_name(join(choices, "|"))
        ->check(CLI::IsMember(choices).description(""))
        ->group(group);
  };
  app.add_option("-o,--output", o.output, "Write to .jsonl, .csv, .tsv or .parquet")
      ->type_name("FILE");
  add_choice("--input-format", o.input_format, {"json", "csv", "parquet", "lines"},
             "What ROWS is (default: told by its name or content)");
  add_repeatable(app, "--columns", o.columns, "NAME=COLUMNS",
                 "The columns for an input: names, numbers and FIRST..LAST")
      ->group(group);
  add_repeatable(app, "--data", o.data, "NAME=@FILE", "The rows of a tensor file, in place of ROWS")
      ->group(group);
  add_repeatable(app, "--keep", o.kept_columns, "COLUMN",
                 "Pass it through; '*' is all, and '!A,B' all but those")
      ->group(group);
  add_repeatable(app, "--carry", o.carries, "RESULT=INPUT",
                 "Feed a result of each row to the next row")
      ->group(group);
  app.add_option("--batch-size", o.batch_size, "The most rows to compute at once")
      ->type_name("N")
      ->check(CLI::Range(std::int64_t{1}, std::int64_t{1} << 40).description(""))
      ->group(group);
  app.add_option("--shard", o.shard, "Only every Nth row, from the Ith on")
      ->type_name("I/N")
      ->group(group);
  app.add_flag("--keep-going", o.keep_going, "Write an error record for a bad row, and go on")
      ->group(group);
  app.add_flag("--no-escape", o.no_escape, "In CSV, leave text that looks like a formula as it is")
      ->group(group);
}

void declare_batch(CLI::App& app, BatchArguments& o) {
  app.add_option("FILES", o.arguments,
                 "A model, and a file of rows or a folder (default: standard input)")
      ->type_name("MODEL [ROWS]");
  add_format(app, o, {"json", "csv"});
  add_checkpoint_options(app, o, false);
  add_batch_options(app, o);
  add_evaluation_options(app, o);
  add_debugging_options(app, o, false);
}

}  // namespace

constinit const Command batch_command = {
    "batch", "Stream rows through a model", "a model",
    "  tsrun batch models/mlp.yaml models/samples.csv --keep id\n"
    "  echo '{\"x\": [1, 2, 3, 4]}' | tsrun batch models/mlp.yaml -f probs --format csv",
    [](CLI::App& app) { return invocation<BatchArguments>(app, declare_batch, batch); }};

}  // namespace tsrun::cli
