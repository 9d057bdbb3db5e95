#include "cli/command_table.h"

#include <CLI/CLI.hpp>

namespace tsrun::cli {
namespace {

/// A repeatable option that takes one value each time, so that it cannot swallow the model's name.
CLI::Option* add_repeatable(CLI::App& app, const std::string& names,
                            std::vector<std::string>& values, const std::string& kind,
                            const std::string& help) {
  const auto append = [&values](const CLI::results_t& given) {
    values = given;
    return true;
  };
  return app.add_option(names, append, help)
      ->type_name(kind)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

void add_subject(CLI::App& app, Options& o, const std::string& name, const std::string& help) {
  app.add_option_function<std::string>(
         name, [&o](const std::string& value) { o.arguments = {value}; }, help)
      ->type_name("");
}

void add_format(CLI::App& app, Options& o, const std::vector<std::string>& formats) {
  app.add_option("--format", o.format, "How to print the results")
      ->type_name(join(formats, "|"))
      ->check(CLI::IsMember(formats).description(""));
}

/// What a table cannot always show by itself.
void add_table_options(CLI::App& app, csv::TableOptions& tables, const std::string& group) {
  const auto add = [&](const std::string& name, std::optional<bool>& value,
                       const std::vector<std::string>& words, const std::string& help) {
    app.add_option_function<std::string>(
           name, [&value, yes = words[0]](const std::string& word) { value = word == yes; }, help)
        ->type_name(join(words, "|"))
        ->check(CLI::IsMember(words).description(""))
        ->group(group);
  };
  add("--header", tables.has_header, {"yes", "no"},
      "Whether the first row of a table names its columns");
  add("--totals", tables.has_totals, {"yes", "no"}, "Whether its last row holds totals");
  add("--empty-rows", tables.keeps_empty_rows, {"missing", "skip"},
      "What its rows of empty cells are");
}

void add_feed_options(CLI::App& app, Options& o, const std::string& group = "Feeds") {
  add_repeatable(app, "-i,--feed", o.feeds, "NAME=VALUE",
                 "A JSON tensor, or with NAME=@FILE a tensor file")
      ->group(group);
  add_repeatable(app, "--feeds", o.feed_files, "FILE",
                 "Many: a JSON or YAML map, .npz or .safetensors")
      ->group(group);
  add_repeatable(app, "--dim", o.dimensions, "NAME=SIZE",
                 "The size of a dimension that no feed binds")
      ->group(group);
  add_table_options(app, o.tables, group);
}

/// For the commands that always make random feeds, and only accept the flag.
void add_implied_random_feeds(CLI::App& app, Options& o, const std::string& group) {
  app.add_flag("--random-feeds", o.random_feeds, "Implied: inputs left unfed get random values")
      ->group(group);
}

void add_device_options(CLI::App& app, Options& o, bool takes_several = false) {
  const std::string group = "Devices";
  const std::string specs = "auto, cpu, gpu[:N], opencl[:N] or opencl:PLATFORM:N";
  (takes_several ? add_repeatable(app, "-d,--device", o.devices, "", specs + "; repeatable")
                 : app.add_option("-d,--device", o.device, specs))
      ->type_name("SPEC")
      ->envname("TSRUN_DEVICE")
      ->group(group);
  app.add_flag("--log-device-placement", o.log_placement,
               "Say where each node runs, and what moves")
      ->group(group);
  app.add_flag("--strict-placement", o.strict_placement, "Fail if a node cannot run on its device")
      ->group(group);
  app.add_option("--threads", o.threads, "CPU threads (default: all that may be used)")
      ->type_name("N")
      ->check(CLI::Range(1, 4096).description(""))
      ->group(group);
  app.add_option_function<std::string>(
         "--tensor-cores",
         [&o](const std::string& use) {
           o.tensor_cores = use == "off"    ? TensorCores::Off
                            : use == "tf32" ? TensorCores::Tf32
                                            : TensorCores::Split;
         },
         "For float32 products on NVIDIA GPUs (default: split)")
      ->type_name("split|off|tf32")
      ->check(CLI::IsMember({"split", "off", "tf32"}).description(""))
      ->group(group);
  app.add_flag("--no-optimize", o.no_optimize, "Turn off fusion and every other rewrite")
      ->group(group);
}

void add_checkpoint_options(CLI::App& app, Options& o, bool saves) {
  app.add_option("--restore", o.restore, "Take the variables from a checkpoint")->type_name("FILE");
  if (saves)
    app.add_option("--save", o.save, "Write the variables to a checkpoint")->type_name("FILE");
}

/// What describes one run, apart from its feeds.
void add_run_options(CLI::App& app, Options& o, const std::string& group) {
  add_repeatable(app, "-f,--fetch", o.fetches, "NAME",
                 "What to compute, in place of the model's outputs")
      ->group(group);
  add_repeatable(app, "--run", o.run_first, "NODE", "A node to execute before the fetch")
      ->group(group);
  app.add_option("--seed", o.seed, "Replaces the model's seed")->type_name("N")->group(group);
}

void add_profile_options(CLI::App& app, Options& o) {
  const std::string group = "Profiling";
  app.add_flag("--profile", o.profile, "Report where the time went on standard error")
      ->group(group);
  add_repeatable(app, "--profile-out", o.profile_files, "FILE",
                 "Write that report to .json, .trace.json or .html")
      ->group(group);
  app.add_option("--profile-order", o.profile_order, "The order of its kernels (default: slowest)")
      ->type_name("slowest|fastest|execution")
      ->check(CLI::IsMember({"slowest", "fastest", "execution"}).description(""))
      ->group(group);
}

void add_debugging_options(CLI::App& app, Options& o, bool can_break = true) {
  const std::string group = "Debugging";
  app.add_flag("--check-numerics", o.check_numerics,
               "Stop at the first node that makes a NaN or an infinity")
      ->group(group);
  add_repeatable(app, "--watch", o.watched, "PATTERN",
                 "Print a summary of these nodes as they run; * is any text")
      ->group(group);
  app.add_option("--dump", o.dump, "Save the watched nodes, or all, as .npz, .safetensors or .json")
      ->type_name("FILE")
      ->group(group);
  if (can_break) {
    add_repeatable(app, "--break", o.breaks, "NODE",
                   "Stop there, and on a terminal evaluate typed expressions")
        ->group(group);
  }
}

void add_evaluation_options(CLI::App& app, Options& o) {
  add_run_options(app, o, "Options");
  add_feed_options(app, o);
  app.add_flag("--random-feeds", o.random_feeds, "Seeded random values for inputs left unfed")
      ->group("Feeds");
  add_device_options(app, o);
  add_profile_options(app, o);
}

void add_result_options(CLI::App& app, Options& o) {
  add_format(app, o, {"text", "json", "csv"});
  app.add_option("-o,--output", o.output, "Write to .json, .csv, .npy, .npz, .safetensors or .png")
      ->type_name("FILE");
  add_checkpoint_options(app, o, true);
  add_evaluation_options(app, o);
  add_debugging_options(app, o);
}

void add_bench_options(CLI::App& app, Options& o) {
  app.add_option("--runs", o.runs, "How many runs to time (default: a second's worth)")
      ->type_name("N")
      ->check(CLI::Range(1, 100'000'000).description(""));
  add_format(app, o, {"text", "json"});
  app.add_option("-o,--output", o.output, "Also save the result as JSON")->type_name("FILE");
  CLI::Option* baseline =
      app.add_option("--baseline", o.baseline, "Compare with a saved result, and fail if slower")
          ->type_name("FILE");
  app.add_option("--threshold", o.threshold_percent, "How much more time passes (default: 10)")
      ->type_name("PERCENT")
      ->transform(
          [](const std::string& text) { return text.substr(0, text.find_last_not_of('%') + 1); })
      ->check(CLI::Range(0.0, 1e300).description(""))
      ->needs(baseline);
}

void add_show_options(CLI::App& app, Options& o) {
  app.add_flag("--nodes", o.lists_nodes, "List every node with its type");
  add_repeatable(app, "--formula", o.formulas, "NODE", "Write a node as a formula");
  app.add_flag("--plan", o.shows_plan, "List the fused kernels, their devices and the transfers");
  app.add_flag("--source", o.shows_source, "Print the OpenCL source of the plan");
  app.add_option("-o,--output", o.output,
                 "Draw to .dot, .graphml, or through Graphviz .svg, .png or .pdf")
      ->type_name("FILE");
  app.add_flag("--values", o.shows_values, "Run the model, and add each node's value");
  app.add_option("--depth", o.depth, "The levels of scopes to draw, or of nodes in a formula")
      ->type_name("N")
      ->check(CLI::Range(1, 1000).description(""));
  add_repeatable(app, "--unfold", o.unfolded, "PATTERN", "Draw all that is in these scopes");
  add_format(app, o, {"text", "json"});
  add_checkpoint_options(app, o, false);
  add_run_options(app, o, "Options");
  add_feed_options(app, o);
  add_implied_random_feeds(app, o, "Feeds");
  add_device_options(app, o);
}

void add_training_options(CLI::App& app, Options& o) {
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
  add_repeatable(app, "--data", o.data, "NAME=@FILE",
                 "Rows to cut into batches; for CSV, NAME=@FILE:COLUMNS")
      ->group("Training");
  add_count("--epochs", o.epochs, "Passes over the data in all, also when resuming (default: 1)");
  add_count("--batch-size", o.batch_size, "Rows for each step (default: 32)");
  add_count("--max-steps", o.most_steps, "Stop after this many steps in all");
  app.add_flag("--no-shuffle", o.no_shuffle, "Take the rows in their order")->group("Training");
  add_repeatable(app, "--eval-data", o.eval_data, "NAME=@FILE",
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

void add_test_options(CLI::App& app, Options& o) {
  app.add_option("--junit", o.junit, "Also write a JUnit XML report")->type_name("FILE");
  app.add_flag("-v,--verbose", o.verbose, "Also list the cases that pass");
  add_repeatable(app, "--filter", o.filters, "TEXT",
                 "Only cases with this in 'PATH: NAME'; * is any text");
  app.add_option("--case", o.only_case, "Only the case of that name or number")->type_name("NAME");
  app.add_option("--shard", o.shard, "Only the Ith of N equal parts, from 1")->type_name("I/N");
  app.add_option("-j,--jobs", o.jobs, "Cases to run at once (default: one for each core)")
      ->type_name("N")
      ->check(CLI::Range(1, 1024).description(""));
  app.add_option("--timeout", o.timeout, "The time limit for each case (default: 600); 0 is none")
      ->type_name("SECONDS")
      ->check(CLI::Range(0.0, 1e9).description(""));
  app.add_option("--known-failures", o.known_failures, "A list of cases that must fail")
      ->type_name("FILE");
  app.add_flag("--require-tests", o.require_tests, "Fail for a model without a case");
  app.add_flag("--update", o.update,
               "Record the results as expected, or write a model's first case");
  add_device_options(app, o, true);
  const std::string group = "A first case";
  add_feed_options(app, o, group);
  add_run_options(app, o, group);
  app.add_option("--restore", o.restore, "Take the variables from a checkpoint")
      ->type_name("FILE")
      ->group(group);
  add_implied_random_feeds(app, o, group);
}

void add_batch_options(CLI::App& app, Options& o) {
  const std::string group = "Rows";
  const auto add_choice = [&](const std::string& name, std::string& value,
                              const std::vector<std::string>& choices, const std::string& help) {
    app.add_option(name, value, help)
        ->type_name(join(choices, "|"))
        ->check(CLI::IsMember(choices).description(""))
        ->group(group);
  };
  app.add_option("-o,--output", o.output, "Write to .jsonl, .csv or .tsv")->type_name("FILE");
  add_choice("--input-format", o.input_format, {"json", "csv"},
             "What ROWS is (default: told by its name or content)");
  add_repeatable(app, "--columns", o.columns, "NAME=COLUMNS",
                 "The columns for an input: names, numbers and FIRST..LAST")
      ->group(group);
  add_repeatable(app, "--data", o.data, "NAME=@FILE", "The rows of a tensor file, in place of ROWS")
      ->group(group);
  add_repeatable(app, "--keep", o.kept_columns, "COLUMN", "Pass it through as text")->group(group);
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

void add_diff_options(CLI::App& app, Options& o) {
  app.add_flag("--float64", o.float64, "Widen the reference to float64");
  const auto is_tolerance = CLI::Range(0.0, 1e300).description("");
  app.add_option("--rtol", o.rtol, "The relative tolerance")->type_name("X")->check(is_tolerance);
  app.add_option("--atol", o.atol, "The absolute tolerance")->type_name("X")->check(is_tolerance);
  app.add_option("--repro", o.repro, "Write a small model and test that show the difference")
      ->type_name("DIR");
  app.add_flag("-v,--verbose", o.verbose, "List every changed node");
  add_run_options(app, o, "Options");
  add_feed_options(app, o);
  add_implied_random_feeds(app, o, "Feeds");
  add_device_options(app, o, true);
}

void add_limit_options(CLI::App& app, Options& o) {
  const std::string group = "Limits";
  app.add_option("--memory-limit", o.memory_limit,
                 "Refuse what needs more, as in 2GiB (default: all there is)")
      ->type_name("SIZE")
      ->group(group);
  if (app.get_option_no_throw("--timeout") == nullptr) {
    app.add_option("--timeout", o.time_limit, "Fail if the command takes longer")
        ->type_name("SECONDS")
        ->check(CLI::Range(0.0, 1e9).description(""))
        ->group(group);
  }
  const auto is_named = [](const std::string& folder) {
    return folder.empty() ? "it needs a folder" : "";
  };
  add_repeatable(app, "--allow", o.allowed, "DIR", "Let models and tests read this folder too")
      ->check(is_named)
      ->group(group);
  app.add_option("--confine", o.confine,
                 "The folder that they may read (default: their git work tree, or else their own)")
      ->type_name("DIR")
      ->check(is_named)
      ->group(group);
}

constexpr auto commands = std::to_array<Command>({
    {"run", "Evaluate a model and print its results", "a model",
     "  tsrun models/matmul.json --log-device-placement\n"
     "  tsrun run models/mlp.yaml -i 'x=[[1, 2, 3, 4]]' -f probs --format json\n"
     "  tsrun run models/mlp.yaml --random-feeds --dim N=64 --profile -o results.npz",
     run,
     [](CLI::App& app, Options& o) {
       add_subject(app, o, "MODEL", "A model file, or - for standard input");
       add_result_options(app, o);
     }},
    {"eval", "Evaluate one expression", "an expression",
     "  tsrun eval 'softmax([1.0, 2, 3])'\n"
     "  tsrun eval 'mean(x, axis=0)' -i 'x=[[1.0, 2], [3, 4]]' --format csv",
     eval,
     [](CLI::App& app, Options& o) {
       add_subject(app, o, "EXPR", "An expression, in which feeds are names");
       add_result_options(app, o);
     }},
    {"batch", "Stream rows through a model", "a model",
     "  tsrun batch models/mlp.yaml models/samples.csv --keep id\n"
     "  echo '{\"x\": [1, 2, 3, 4]}' | tsrun batch models/mlp.yaml -f probs --format csv",
     batch,
     [](CLI::App& app, Options& o) {
       app.add_option("FILES", o.arguments,
                      "A model, and JSON Lines, CSV or a tensor file (default: standard input)")
           ->type_name("MODEL [ROWS]");
       add_format(app, o, {"json", "csv"});
       add_checkpoint_options(app, o, false);
       add_batch_options(app, o);
       add_evaluation_options(app, o);
       add_debugging_options(app, o, false);
     }},
    {"train", "Run a step node over data, with metrics and checkpoints", "a model",
     "  tsrun train models/linear_regression.yaml --data x=@models/line.csv --data "
     "y=@models/line.csv --epochs 50\n"
     "  tsrun train models/word_embeddings.yaml --epochs 200 --save words.safetensors",
     train,
     [](CLI::App& app, Options& o) {
       add_subject(app, o, "MODEL", "A model file, or - for standard input");
       add_format(app, o, {"text", "json"});
       add_checkpoint_options(app, o, true);
       add_training_options(app, o);
       add_evaluation_options(app, o);
       add_debugging_options(app, o);
     }},
    {"check", "Find all that is wrong in models, without running them", "a model",
     "  tsrun check models/mlp.yaml models/matmul.json\n"
     "  tsrun check models/mlp.yaml --dim N=32",
     check,
     [](CLI::App& app, Options& o) {
       app.add_option("MODEL", o.arguments, "Model files")->type_name("");
       add_feed_options(app, o);
     }},
    {"test", "Run the cases in models and test files", "a file or a folder",
     "  tsrun test models\n"
     "  tsrun test models/mlp.yaml -d cpu -d opencl --filter sample --verbose\n"
     "  tsrun test models --shard 1/2 --require-tests --junit report.xml",
     test,
     [](CLI::App& app, Options& o) {
       app.add_option("PATH", o.arguments, "Models, test files, and folders to search")
           ->type_name("");
       add_format(app, o, {"text", "json"});
       add_test_options(app, o);
     }},
    {"diff", "Compare two models, devices or precisions, and find where they part", "a model",
     "  tsrun diff models/mlp.yaml models/mlp.onnx -f probs\n"
     "  tsrun diff models/fusion.yaml --dim N=64 -d cpu -d opencl --repro found\n"
     "  tsrun diff models/fusion.yaml --dim N=64 --no-optimize\n"
     "  tsrun diff models/mlp.yaml -i 'x=[[1, 2, 3, 4]]' --float64",
     diff,
     [](CLI::App& app, Options& o) {
       app.add_option("MODELS", o.arguments,
                      "The reference, and the model to hold against it (default: the same)")
           ->type_name("A [B]");
       add_format(app, o, {"text", "json"});
       add_checkpoint_options(app, o, false);
       add_diff_options(app, o);
     }},
    {"bench", "Time a model's steady state", "a model",
     "  tsrun bench models/mlp.yaml --random-feeds --dim N=256\n"
     "  tsrun bench models/mlp.yaml --random-feeds --runs 100 -o before.json\n"
     "  tsrun bench models/mlp.yaml --random-feeds --baseline before.json || echo slower",
     bench,
     [](CLI::App& app, Options& o) {
       add_subject(app, o, "MODEL", "A model file, or - for standard input");
       add_bench_options(app, o);
       add_checkpoint_options(app, o, false);
       add_evaluation_options(app, o);
     }},
    {"show", "Describe a model, or draw it", "a model",
     "  tsrun show models/mlp.yaml --nodes\n"
     "  tsrun show models/mlp.yaml --formula probs\n"
     "  tsrun show models/fusion.yaml --dim N=64 --plan\n"
     "  tsrun show models/mlp.yaml -i 'x=[[1, 2, 3, 4]]' --values -o mlp.svg",
     show,
     [](CLI::App& app, Options& o) {
       add_subject(app, o, "MODEL", "A model file, or - for standard input");
       add_show_options(app, o);
     }},
    {"convert", "Write a model or a tensor file in another format", "two files",
     "  tsrun convert models/mlp.yaml mlp.onnx\n"
     "  tsrun convert mlp.onnx mlp.yaml\n"
     "  tsrun convert models/linear_regression.yaml frozen.json --freeze -f prediction\n"
     "  tsrun convert models/patterns.npy patterns.safetensors",
     convert,
     [](CLI::App& app, Options& o) {
       app.add_option("FILES", o.arguments,
                      "What to read, and what to write; - is YAML on standard output")
           ->type_name("IN OUT");
       add_repeatable(app, "-f,--fetch", o.fetches, "NAME", "Keep only this, and what it needs");
       app.add_flag("--freeze", o.freeze,
                    "Turn variables into constants, and drop what is not needed");
       add_checkpoint_options(app, o, false);
       add_repeatable(app, "--run", o.run_first, "NODE",
                      "A node to execute first, such as an initialiser");
       app.add_option("--seed", o.seed, "Replaces the model's seed")->type_name("N");
       add_feed_options(app, o);
     }},
    {"ops", "List the ops, or describe one", "",
     "  tsrun ops\n"
     "  tsrun ops matmul",
     ops,
     [](CLI::App& app, Options& o) {
       add_subject(app, o, "OP", "An op's name or alias");
       add_format(app, o, {"text", "json"});
     }},
    {"devices", "List the devices, best OpenCL device first", "",
     "  tsrun devices\n"
     "  tsrun devices --format json",
     devices,
     [](CLI::App& app, Options& o) {
       add_format(app, o, {"text", "json"});
     }},
});

}  // namespace

std::span<const Command> all_commands() { return commands; }

void add_options(const Command& command, CLI::App& app, Options& options) {
  command.add_options(app, options);
  if (!command.subject.empty()) add_limit_options(app, options);
}

}  // namespace tsrun::cli
