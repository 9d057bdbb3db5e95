#include <CLI/CLI.hpp>
#include <cmath>
#include <filesystem>
#include <utility>

#include "cli/command.h"
#include "cli/instruments.h"
#include "cli/interruption.h"
#include "cli/outputs.h"
#include "cli/rank_setup.h"
#include "cli/setup.h"
#include "cli/shared_options.h"
#include "cli/train_arguments.h"
#include "cli/training_data.h"
#include "cli/training_report.h"
#include "core/current_error.h"
#include "formats/model.h"
#include "frontend/analysis.h"
#include "io/file_ledger.h"
#include "ir/algebra.h"
#include "tools/train/data_parallel.h"
#include "tools/train/metrics.h"
#include "tools/train/objective.h"

namespace tsrun::cli {
namespace {

constexpr std::int64_t default_batch_size = 32;

/// The number of rows that the model demands, if it fixes one.
std::optional<std::int64_t> fixed_batch_size(const Graph& graph,
                                             const std::vector<DataColumn>& data) {
  for (const DataColumn& column : data) {
    const auto* input = graph[port_of_feed(graph, {column.name}).node].as<Node::Input>();
    if (input == nullptr || !input->type.shape || input->type.shape->empty()) continue;
    if (const auto size = input->type.shape->front().size; size > 0) return size;
  }
  return std::nullopt;
}

/// The feeds of a full batch.
std::vector<Feed> batch_feeds(std::vector<Feed> feeds, const Dataset& data,
                              std::int64_t batch_size) {
  feeds.insert(feeds.end(), data.feeds().begin(), data.feeds().end());
  data.fill(axis_range(0, std::min(batch_size, data.rows())), feeds);
  return feeds;
}

/// Headings that are only positions, such as x[0] or pandas' 0, say nothing about another table.
Checkpoint::Columns columns_to_save(const ColumnsByInput& trained_on, Checkpoint::Columns columns) {
  for (const auto& [input, taken] : trained_on) {
    const auto is_position = [prefix = input + "["](const std::string& heading) {
      return heading.starts_with(prefix) ||
             heading.find_first_not_of("0123456789") == std::string::npos;
    };
    if (taken.headings.empty()) continue;
    columns.erase(input);
    if (taken.headings.size() > 1 && std::ranges::none_of(taken.headings, is_position))
      columns[input] = taken.headings;
  }
  return columns;
}

void check_training_options(const TrainArguments& options) {
  if (options.save_every > 0 && options.save.empty()) throw Error("--save-every needs --save FILE");
  if (!options.eval_feeds.empty() && options.eval_data.empty() && !options.data.empty())
    throw Error("--eval-feed needs held-out rows: add --eval-data");
  const MonitorOptions& monitor = options.monitor;
  if (monitor.patience > 0 && options.epochs == 0 && options.most_steps == 0)
    throw Error("--patience needs a limit to stop short of: add --epochs or --max-steps");
  if (monitor.min_delta != 0 && monitor.patience == 0)
    throw Error("--min-delta needs --patience N");
  if (!std::isfinite(monitor.min_delta) || monitor.min_delta < 0)
    throw Error("--min-delta must be a number from 0 on, not ", monitor.min_delta);
  if (monitor.save_best == "-")
    throw Error("--save-best needs a file, since it is written again and again");
  if (!monitor.mode.empty() && !monitor.is_wanted())
    throw Error("--monitor-mode needs --monitor, --patience or --save-best");
  for (const std::string& feed : options.feeds) {
    const std::string start = feed.substr(0, feed.find('=') + 1);
    if (!start.empty() && std::ranges::any_of(options.data, [&](const std::string& data) {
          return data.starts_with(start);
        })) {
      throw Error("'", start.substr(0, start.size() - 1), "' has both --data and --feed");
    }
  }
}

void report_interruption(const TrainArguments& options, const Console& console,
                         const TrainingPosition& position) {
  console.err(cat("tsrun: interrupted after step ", position.steps, "; ",
                  options.save.empty() ? "nothing is saved without --save"
                                       : cat("to go on, add --restore ", printable(options.save)),
                  "\n"));
}

void report_best(const Monitor& monitor, const Console& console, const TrainingPosition& position) {
  const MonitorOptions& options = monitor.options();
  const std::string metric = printable(options.metric);
  if (monitor.is_out_of_patience()) {
    console.err(cat("tsrun: stopped early after epoch ", position.epoch, ", since ", metric,
                    " has not improved in ", counted(options.patience, "epoch"), "\n"));
  }
  if (monitor.best().epoch == 0) {
    if (!options.save_best.empty())
      console.err(cat("tsrun: warning: ", metric, " has had no value, so no best is saved\n"));
    return;
  }
  console.err(
      cat("tsrun: the best ", metric, " is ", significant(monitor.best().value, 4), ", in epoch ",
          monitor.best().epoch,
          options.save_best.empty() ? "" : cat("; it is saved in ", printable(options.save_best)),
          "\n"));
}

/// Makes the ranks share out the rows of each batch.
void share_batches(const std::vector<DataColumn>& data, const std::vector<DataColumn>& held_out,
                   const Console& console, const Graph& graph, SessionOptions& settings) {
  if (data.empty())
    console.err("tsrun: warning: without --data there are no rows to share among the ranks\n");
  std::set<Port> columns;
  for (const auto* list : {&data, &held_out}) {
    for (const DataColumn& column : *list) {
      if (const auto port = graph.find(column.name)) columns.insert(*port);
    }
  }
  const auto warn = [&console, has_warned = std::make_shared<bool>()](const Origin& origin) {
    if (std::exchange(*has_warned, true)) return;
    console.err(cat(origin.span ? place_of(origin.span) : "tsrun", ": warning: node '",
                    printable(origin.node),
                    "' mixes the rows of a batch, so every rank computes it for all of them\n"));
  };
  share_rows(settings, std::move(columns), *console.ranks, warn);
}

TrainingOptions training_options(const TrainArguments& options, const Graph& graph, Ranks* ranks) {
  TrainingOptions training{
      .step = {options.step.empty() ? find_step(graph, options.run_first) : options.step},
      .feeds = read_feeds(options, &graph),
      .eval_feeds = read_feed_list(options.eval_feeds, "--eval-feed", options, &graph),
      .shuffles = !options.no_shuffle,
      .most_steps = options.most_steps,
      .save = options.save,
      .save_every = options.save_every,
      .monitor = options.monitor,
      .ranks = ranks};
  const NodeId step = port_of_fetch(graph, training.step).node;
  if (!find_assigning_nodes(graph)[step]) {
    throw Error("the step '", training.step.name, "' changes no variable")
        .at(graph[step].span)
        .hint("name a node that uses minimize() or assign()");
  }
  return training;
}

/// Sets the size of a batch and the number of epochs. Gives the number of steps that makes.
std::int64_t schedule(const TrainArguments& options, const Console& console, const Graph& graph,
                      const std::vector<DataColumn>& columns, TrainingOptions& training) {
  const std::optional<std::int64_t> demanded = fixed_batch_size(graph, columns);
  training.batch_size =
      options.batch_size > 0 ? options.batch_size : demanded.value_or(default_batch_size);
  const std::int64_t rows = columns.empty() ? 1 : columns[0].rows.count();
  training.needs_full_batches = demanded.has_value();
  const bool drops_rest = demanded && rows > training.batch_size;
  if (drops_rest && rows % training.batch_size != 0) {
    console.err(cat("tsrun: warning: the model takes exactly ", *demanded,
                    " rows, so each epoch leaves ", rows % training.batch_size, " out\n"));
  }

  const std::int64_t steps_per_epoch = std::max<std::int64_t>(
      drops_rest ? rows / training.batch_size : divide_up(rows, training.batch_size), 1);
  training.epochs = options.epochs == 0 && options.most_steps == 0 ? 1 : options.epochs;
  if (training.epochs == 0) return options.most_steps;
  const double steps = static_cast<double>(training.epochs) * static_cast<double>(steps_per_epoch);
  return static_cast<std::int64_t>(
      std::min(steps, options.most_steps > 0 ? static_cast<double>(options.most_steps) : 1e15));
}

int follow_to_end(Trainer& trainer, const TrainArguments& options, const Console& console,
                  std::int64_t rows, std::int64_t batch_size, Curves& curves) {
  const std::optional<Monitor>& monitor = trainer.monitor();
  if (trainer.is_done() && !(monitor && monitor->is_out_of_patience())) {
    console.err(cat("tsrun: the checkpoint has had ", counted(trainer.position().epoch, "epoch"),
                    " and ", counted(trainer.position().steps, "step"),
                    " already; --epochs and --max-steps are totals\n"));
  }
  // An OpenCL driver may set handlers of its own, so it is woken first.
  trainer.plan();
  const Interruption interruption;
  TrainingReport report(options, console, trainer.position(), rows, batch_size, curves);
  const bool is_complete = report.follow(trainer);
  if (follows(console)) return exit_code::success;
  if (is_complete && monitor) report_best(*monitor, console, trainer.position());
  if (is_complete) return exit_code::success;
  report_interruption(options, console, trainer.position());
  return exit_code::after_signal + Interruption::received();
}

int run_training(TrainArguments options, const Console& console, Instruments& instruments) {
  check_training_options(options);
  reserve_file("--metrics", options.metrics, FileRole::Metrics);
  reserve_file("--save-best", options.monitor.save_best, FileRole::Checkpoint);
  check_checkpoint_name(options.monitor.save_best);
  require_extension(options.metrics, "--metrics writes JSON Lines or HTML",
                    {".jsonl", ".ndjson", ".txt", ".html"});
  note_read(options.warm_start);  // It is an input also where --restore takes its place.
  share_standard_input(options, {options.data, options.eval_data, options.eval_feeds}, console);
  Graph graph = require_valid(read_model(options.arguments[0])).graph;
  TrainingOptions training = training_options(options, graph, console.ranks);
  const NodeId step = port_of_fetch(graph, training.step).node;
  const std::optional<std::string> loss = name_loss(graph, step);
  training.has_loss = loss.has_value();
  const WantedInputs inputs = inputs_to_train_on(graph, step, training.feeds);
  complete_feeds(options, graph, training.feeds);

  ColumnsByInput trained_on;
  std::vector<DataColumn> columns =
      open_data(options.data, "--data", options, graph, inputs, trained_on);
  ColumnsByInput evaluated_on = trained_on;
  std::vector<DataColumn> eval_columns =
      open_data(options.eval_data, "--eval-data", options, graph,
                inputs_to_hold_out(inputs, columns, training.eval_feeds), evaluated_on);
  const std::int64_t steps = schedule(options, console, graph, columns, training);

  Context& context = instruments.context();
  SessionOptions settings = instruments.session_options(graph);
  settings.placement.expected_runs = steps;
  take_seat(console, context, settings);
  if (console.ranks != nullptr) share_batches(columns, eval_columns, console, graph, settings);
  // The batches have at most a few sizes, each of which is worth a plan of its own.
  settings.open_sizes = std::min(settings.open_sizes, OpenSizes::OfData);
  Session session(graph, context, std::move(settings));
  training.columns = columns_to_save(trained_on, session.restored_columns());
  const Dataset data(std::move(columns), session);
  const Dataset held_out(std::move(eval_columns), session);
  // They are initialisers, which a run that resumes must not repeat.
  if (!session.restored_counters().contains("epoch")) {
    for (const std::string& node : options.run_first) session.run(training.feeds, {{node}});
  }
  const bool is_evaluated = !held_out.empty() || !training.eval_feeds.empty();
  training.metrics =
      options.fetches.empty()
          ? default_metrics(graph, loss, session,
                            batch_feeds(training.feeds, data, training.batch_size), context)
          : named_metrics(graph, loss, options.fetches, is_evaluated);

  const std::int64_t batch_size = training.batch_size;
  Trainer trainer(graph, session, data, held_out, std::move(training));
  options.epochs = trainer.epochs();
  return follow_to_end(trainer, options, console, trainer.rows_per_epoch(), batch_size,
                       instruments.curves);
}

int train(const TrainArguments& options, const Console& console) {
  Console shared = console;
  // The other ranks could not go on past a break.
  if (!options.breaks.empty()) {
    if (follows(console)) return exit_code::success;
    shared.ranks = nullptr;
  }
  TrainArguments own = options;
  adapt_to_rank(own, shared);
  if (follows(shared)) {
    own.metrics.clear();
    own.save_every = 0;
  }
  Instruments instruments(own, shared);
  try {
    return instruments.run([&] { return run_training(own, shared, instruments); });
  } catch (const std::exception&) {
    std::error_code ignored;
    if (!follows(console) || !std::filesystem::exists(options.save, ignored)) throw;
    Error error = current_error().all()[0];
    throw error.hint("to go on from the last checkpoint, add --restore ", options.save);
  }
}

void add_training_options(CLI::App& app, TrainArguments& o) {
  const auto add_count = [&](const std::string& name, std::int64_t& value,
                             const std::string& help) {
    app.add_option(name, value, help)
        ->type_name("N")
        ->check(CLI::Range(std::int64_t{1}, std::int64_t{1} << 40).description(""))
        ->group("Training");
  };
  app.add_option("--step", o.step, "The node to run for each batch (default: the one that trains)")
      ->type_name("NODE")
      ->group("Training");
  add_repeatable(app, "--data", o.data, "[NAME=@]FILE",
                 "Rows to cut into batches: a table or an archive, or one input's")
      ->group("Training");
  add_count("--epochs", o.epochs, "Passes over the data in all, also when resuming (default: 1)");
  add_count("--batch-size", o.batch_size, "Rows for each step (default: 32)");
  add_count("--max-steps", o.most_steps, "Stop after this many steps in all");
  app.add_flag("--no-shuffle", o.no_shuffle, "Take the rows in their order")->group("Training");
  add_repeatable(app, "--eval-data", o.eval_data, "[NAME=@]FILE",
                 "Held-out rows, evaluated after each epoch")
      ->group("Training");
  add_repeatable(app, "--eval-feed", o.eval_feeds, "NAME=VALUE",
                 "Replaces a feed during that evaluation")
      ->group("Training");
  app.add_option("--metrics", o.metrics,
                 "Write each epoch's metrics as JSON Lines, or curves as .html")
      ->type_name("FILE")
      ->group("Training");
  app.add_option("--warm-start", o.warm_start,
                 "Start a new training from the weights in a checkpoint")
      ->type_name("FILE")
      ->group("Training");
  add_count("--save-every", o.save_every, "Also save after every N steps");
}

void add_monitor_options(CLI::App& app, MonitorOptions& o) {
  const std::string group = "Early stopping";
  app.add_option("--patience", o.patience, "Stop after N epochs without an improvement")
      ->type_name("N")
      ->check(CLI::Range(std::int64_t{1}, std::int64_t{1} << 40).description(""))
      ->group(group);
  app.add_option("--save-best", o.save_best, "Keep the checkpoint of the best epoch")
      ->type_name("FILE")
      ->group(group);
  app.add_option("--monitor", o.metric, "The metric that decides (default: the held-out loss)")
      ->type_name("METRIC")
      ->group(group);
  app.add_option("--monitor-mode", o.mode, "Whether its lowest or its highest value is best")
      ->check(CLI::IsMember({"min", "max"}).description(""))
      ->type_name("min|max")
      ->group(group);
  app.add_option("--min-delta", o.min_delta,
                 "For --patience, an improvement must be larger than this")
      ->type_name("X")
      ->group(group);
}

void declare_train(CLI::App& app, TrainArguments& o) {
  add_subject(app, o, "MODEL", "A model file, or - for standard input");
  add_format(app, o, {"text", "json"});
  add_checkpoint_options(app, o, true);
  add_training_options(app, o);
  add_monitor_options(app, o.monitor);
  add_evaluation_options(app, o);
  add_debugging_options(app, o);
}

}  // namespace

constinit const Command train_command = {
    "train", "Run a step node over data, with metrics and checkpoints", "a model",
    "  tsrun train models/linear_regression.yaml --data x=@models/line.csv --data "
    "y=@models/line.csv --epochs 50\n"
    "  tsrun train models/word_embeddings.yaml --epochs 200 --save words.safetensors",
    [](CLI::App& app) { return invocation<TrainArguments>(app, declare_train, train); }};

}  // namespace tsrun::cli
