#include "cli/shared_options.h"

#include <CLI/CLI.hpp>

#include "core/text.h"

namespace tsrun::cli {
namespace {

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

void add_profile_options(CLI::App& app, Options& o) {
  const std::string group = "Profiling";
  app.add_flag("--profile", o.profile, "Report where the time went on standard error")
      ->group(group);
  app.add_flag_callback(
         "--profile-all", [&o] { o.profile = o.profile_all = true; },
         "The same with every kernel, and nothing cut short")
      ->group(group);
  add_repeatable(app, "--profile-out", o.profile_files, "FILE",
                 "Write that report to .json, .trace.json or .html")
      ->group(group);
  app.add_option("--profile-order", o.profile_order, "The order of its kernels (default: slowest)")
      ->type_name("slowest|fastest|execution")
      ->check(CLI::IsMember({"slowest", "fastest", "execution"}).description(""))
      ->group(group);
}

}  // namespace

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

void add_feed_options(CLI::App& app, Options& o, const std::string& group) {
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

void add_implied_random_feeds(CLI::App& app, Options& o, const std::string& group) {
  app.add_flag("--random-feeds", o.random_feeds, "Implied: inputs left unfed get random values")
      ->group(group);
}

void add_device_options(CLI::App& app, Options& o, std::vector<std::string>* several) {
  const std::string group = "Devices";
  const std::string specs = "auto, cpu, gpu[:N], opencl[:N] or opencl:PLATFORM:N";
  (several != nullptr ? add_repeatable(app, "-d,--device", *several, "", specs + "; repeatable")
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

void add_run_options(CLI::App& app, Options& o, const std::string& group) {
  add_repeatable(app, "-f,--fetch", o.fetches, "NAME",
                 "What to compute, in place of the model's outputs")
      ->group(group);
  add_repeatable(app, "--run", o.run_first, "NODE", "A node to execute before the fetch")
      ->group(group);
  app.add_option("--seed", o.seed, "Replaces the model's seed")->type_name("N")->group(group);
}

void add_debugging_options(CLI::App& app, Options& o, bool can_break) {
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

}  // namespace tsrun::cli
