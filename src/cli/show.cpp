#include <filesystem>

#include "cli/commands.h"
#include "cli/outputs.h"
#include "cli/setup.h"
#include "formats/model.h"
#include "io/file.h"
#include "tools/debug/summary.h"
#include "tools/show/formula.h"
#include "tools/show/listings.h"
#include "tools/show/picture.h"

namespace tsrun::cli {
namespace {

void check_show_usage(const Options& options) {
  if (!options.output.empty()) check_picture_path(options.output);
  reserve_outputs(options);
  if (!options.unfolded.empty() && options.output.empty())
    throw Error("--unfold is for a drawing").hint("add -o FILE.svg");
  if (options.depth && options.output.empty() && options.formulas.empty())
    throw Error("--depth is for a drawing or a formula").hint("add -o FILE.svg or --formula NODE");
}

class Show {
 public:
  Show(const Options& options, const Console& console)
      : options_(options),
        console_(console),
        graph_(require_valid(read_model(options.arguments[0])).graph),
        feeds_(read_feeds(options, &graph_)),
        context_(device_options(options)) {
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
      if (lists_nodes) parts_.push_back(nodes_text(overview));
      if (!lists_nodes && !draws && !has_parts) parts_.push_back(summary_text(overview));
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
    Overview overview = overview_of(graph_, wanted, known, host_evaluator(context_));
    if (overview.name.empty())
      overview.name = std::filesystem::path(display_name(options_.arguments[0])).filename();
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
        parts_.push_back("to find a size, " + plan_text(*earlier));
      parts_.push_back(plan_text(plan));
      json_.add("plan", plan_json(plan));
    }
    if (!options_.shows_source) return;
    parts_.push_back(source_text(plan, context_));
    json_.add("source", parts_.back());
    if (parts_.back().empty())
      console_.err("tsrun: warning: no kernel runs on an OpenCL device, so there is no source\n");
  }

  Options options_;
  const Console& console_;
  Graph graph_;
  std::vector<Feed> feeds_;
  Context context_;
  std::vector<std::string> parts_;
  JsonObject json_;
};

}  // namespace

int show(const Options& options, const Console& console) {
  check_show_usage(options);
  Show(options, console).run();
  return exit_code::success;
}

}  // namespace tsrun::cli
