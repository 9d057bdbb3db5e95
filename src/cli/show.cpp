#include <CLI/CLI.hpp>
#include <filesystem>

#include "cli/command.h"
#include "cli/outputs.h"
#include "cli/setup.h"
#include "cli/shared_options.h"
#include "formats/model.h"
#include "io/file.h"
#include "tools/debug/summary.h"
#include "tools/show/formula.h"
#include "tools/show/listings.h"
#include "tools/show/picture.h"

namespace tsrun::cli {
namespace {

struct ShowArguments : Options {
  bool lists_nodes = false;
  std::vector<std::string> formulas;
  bool shows_plan = false;
  bool shows_source = false;
  bool shows_values = false;
  std::optional<int> depth;
  std::vector<std::string> unfolded;
  std::vector<std::string> opened;
  bool lists_all = false;

  Room room(const Console& console) const {
    return lists_all ? Room() : Room::on_terminal(console.out_columns);
  }
  std::string file_name() const {
    return std::filesystem::path(display_name(arguments[0])).filename();
  }
};

void check_show_usage(const ShowArguments& options) {
  if (!options.output.empty()) check_picture_path(options.output);
  reserve_outputs(options);
  if (!options.unfolded.empty() && options.output.empty())
    throw Error("--unfold is for a drawing").hint("add -o FILE.svg");
  if (!options.opened.empty() && options.output.empty() && !options.lists_nodes)
    throw Error("--open is for a drawing or the list of nodes").hint("add -o FILE.svg or --nodes");
  if (options.depth && options.output.empty() && options.formulas.empty())
    throw Error("--depth is for a drawing or a formula").hint("add -o FILE.svg or --formula NODE");
}

class Show {
 public:
  Show(const ShowArguments& options, const Console& console)
      : options_(options),
        console_(console),
        room_(options.room(console)),
        graph_(require_valid(read_model(options.arguments[0])).graph),
        feeds_(read_feeds(options, &graph_)),
        context_(device_options(options, console)) {
    options_.random_feeds = true;
    if (options.shows_source && options.device == "auto") options_.device = "opencl";
  }

  void run() {
    const bool is_json = options_.format == "json";
    const bool draws = !options_.output.empty();
    const bool lists_nodes = options_.lists_nodes || (options_.shows_values && !draws);
    const bool has_parts =
        !options_.formulas.empty() || options_.shows_plan || options_.shows_source;
    if (is_json || draws || lists_nodes || !has_parts) {
      const Overview overview = survey();
      json_ = json_of(overview);
      if (draws)
        write_picture(options_.output, picture_of(overview, {options_.depth, options_.unfolded}));
      if (lists_nodes) parts_.push_back(nodes_text(overview, room_));
      if (!lists_nodes && !draws && !has_parts) parts_.push_back(summary_text(overview, room_));
    }
    if (!options_.formulas.empty()) add_formulas();
    if (options_.shows_plan || options_.shows_source) add_plan();
    console_.out(is_json ? json_.text() + "\n" : join(parts_, "\n"));
  }

 private:
  Overview survey() {
    std::vector<Port> wanted;
    wanted.reserve(options_.fetches.size());
    for (const std::string& name : options_.fetches)
      wanted.push_back(port_of_fetch(graph_, {name}));
    std::vector<Feed> feeds = feeds_;
    if (options_.shows_values) complete_feeds(options_, graph_, feeds);
    const Assumptions known{Session(graph_, context_).types_of(feeds),
                            read_dimensions(options_, graph_)};
    Overview overview =
        overview_of(graph_, wanted, known, host_evaluator(context_), options_.opened);
    if (overview.name.empty()) overview.name = options_.file_name();
    if (options_.shows_values) add_values(overview);
    return overview;
  }

  void add_values(Overview& overview) {
    std::map<std::string, Overview::Entry*> entries;
    for (Overview::Entry& entry : overview.entries) entries[entry.name] = &entry;
    SessionOptions settings = session_options(options_, console_);
    settings.inspection.wants = [&](const std::string& name) { return entries.contains(name); };
    settings.inspection.see = [&](const std::string& name, const Span&, const Tensor& value) {
      constexpr std::int64_t most_shown = 4;
      if (!entries.contains(name)) return;
      entries[name]->type = cat(value.type());
      entries[name]->value = {value.count() > most_shown ? range_of(value) : "",
                              leading_values(value, most_shown)};
    };
    Evaluation(graph_, feeds_, options_, context_, std::move(settings)).complete();
  }

  void add_formulas() {
    JsonObject formulas;
    for (const std::string& name : options_.formulas) {
      parts_.push_back(formula_of(graph_, port_of_fetch(graph_, {name}).node, options_.depth));
      formulas.add(name, parts_.back());
    }
    json_.add("formulas", formulas);
  }

  void add_plan() {
    Evaluation evaluation(graph_, feeds_, options_, context_, session_options(options_, console_));
    const std::vector<Plan*> plans = evaluation.session().current_plans();
    const Plan& plan = *plans.back();
    if (options_.shows_plan) {
      for (const Plan* earlier : std::span(plans).first(plans.size() - 1))
        parts_.push_back("to find a size, " + plan_text(*earlier, room_));
      parts_.push_back(plan_text(plan, room_));
      json_.add("plan", plan_json(plan));
    }
    if (!options_.shows_source) return;
    parts_.push_back(source_text(plan, context_));
    json_.add("source", parts_.back());
    if (parts_.back().empty())
      console_.err("tsrun: warning: no kernel runs on an OpenCL device, so there is no source\n");
  }

  ShowArguments options_;
  const Console& console_;
  Room room_;
  Graph graph_;
  std::vector<Feed> feeds_;
  Context context_;
  std::vector<std::string> parts_;
  JsonObject json_;
};

void show_archive(const ShowArguments& options, const Console& console) {
  const std::string& path = options.arguments[0];
  const auto refuse = [&](bool is_given, std::string_view option) {
    if (is_given)
      throw Error(option, " is for a model, and this is an archive of tensors").in_file(path);
  };
  refuse(options.lists_nodes, "--nodes");
  refuse(!options.formulas.empty(), "--formula");
  refuse(options.shows_plan, "--plan");
  refuse(options.shows_source, "--source");
  refuse(options.shows_values, "--values");
  refuse(!options.output.empty(), "--output");
  refuse(!options.fetches.empty(), "--fetch");
  const std::vector<ArchiveMember> members = describe_archive(path);
  for (const ArchiveMember& member : members) {
    if (!member.type) console.err(cat("tsrun: warning: ", printable(member.problem), "\n"));
  }
  console.out(options.format == "json"
                  ? archive_json(options.file_name(), members).text() + "\n"
                  : archive_text(options.file_name(), members, options.room(console)));
}

int show(const ShowArguments& options, const Console& console) {
  check_show_usage(options);
  if (has_extension(options.arguments[0], {".safetensors", ".npz", ".index.json"})) {
    show_archive(options, console);
  } else {
    Show(options, console).run();
  }
  return exit_code::success;
}

void add_show_options(CLI::App& app, ShowArguments& o) {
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
  add_repeatable(app, "--open", o.opened, "FUNCTION",
                 "Draw the nodes inside each call of this function or import");
  app.add_flag("--all", o.lists_all, "Fold no repeated layers in lists, and cut nothing short");
  add_format(app, o, {"text", "json"});
  add_checkpoint_options(app, o, false);
  add_run_options(app, o, "Options");
  add_feed_options(app, o);
  add_implied_random_feeds(app, o, "Feeds");
  add_device_options(app, o);
}

void declare_show(CLI::App& app, ShowArguments& o) {
  add_subject(app, o, "MODEL", "A model file, an archive of tensors, or - for standard input");
  add_show_options(app, o);
}

}  // namespace

constinit const Command show_command = {
    "show", "Describe a model or an archive, or draw a model", "a model",
    "  tsrun show models/mlp.yaml --nodes\n"
    "  tsrun show models/mlp.yaml --formula probs\n"
    "  tsrun show models/fusion.yaml --dim N=64 --plan\n"
    "  tsrun show models/mlp.yaml -i 'x=[[1, 2, 3, 4]]' --values -o mlp.svg",
    [](CLI::App& app) { return invocation<ShowArguments>(app, declare_show, show); }};

}  // namespace tsrun::cli
