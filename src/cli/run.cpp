#include <cctype>

#include "cli/command.h"
#include "cli/instruments.h"
#include "cli/setup.h"
#include "cli/shared_options.h"
#include "formats/native/reader.h"
#include "io/sound/sound.h"
#include "io/tensors/tensor_text.h"

namespace tsrun::cli {
namespace {

std::string listing(const std::vector<NamedTensor>& results, const std::vector<Labels>& labels) {
  std::string text;
  for (std::size_t i = 0; const auto& [name, tensor] : results) {
    const Labels& own = labels[i++];
    const std::string values = to_text(tensor);
    const bool is_one_line = values.find('\n') == std::string::npos;
    text += cat(printable(name), ": ", tensor.type(), own ? " for " + to_text(*own) : "",
                is_one_line ? " = " : " =\n", values, "\n");
  }
  return text;
}

/// Whether `name` stands in an expression, other than as a part of a longer name.
bool mentions(const std::string& expression, const std::string& name) {
  const auto is_letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  const std::string text = cat(" ", expression, " ");
  for (std::size_t at = text.find(name, 1); at != std::string::npos; at = text.find(name, at + 1)) {
    if (!is_letter(text[at - 1]) && !is_letter(text[at + name.size()])) return true;
  }
  return false;
}

/// With `bare`, a single result is printed without its name and type.
int evaluate(const Graph& graph, std::vector<Feed> feeds, const Options& options,
             const Console& console, Instruments& instruments, bool bare) {
  const bool to_file = !options.output.empty() && options.output != "-";
  if (options.sample_rate && !has_extension(options.output, {".wav"}))
    throw Error("--sample-rate is for -o FILE.wav")
        .hint("to resample a sound that is read, use decode_audio");
  if (to_file) check_tensor_output(options.output, 1);
  Evaluation evaluation(graph, std::move(feeds), options, instruments.context(),
                        instruments.session_options(graph));
  if (to_file) check_tensor_output(options.output, evaluation.names().size());

  const std::vector<NamedTensor> results = evaluation.complete();
  const Profiler::Scope writing(instruments.profiler(), Stage::Write);
  if (to_file) {
    write_tensors(options.output, results, options.sample_rate);
  } else if (options.format == "text") {
    console.out(bare && results.size() == 1 ? to_text(results[0].tensor) + "\n"
                                            : listing(results, evaluation.labels()));
  } else {
    console.out(options.format == "json" ? to_json(results) : to_csv(results));
  }
  return exit_code::success;
}

int run(const Options& options, const Console& console) {
  Instruments instruments(options, console);
  return instruments.run([&] {
    const Model model = require_valid(read_model(options.arguments[0]));
    return evaluate(model.graph, read_feeds(options, &model.graph), options, console, instruments,
                    false);
  });
}

int eval(const Options& options, const Console& console) {
  Instruments instruments(options, console);
  return instruments.run([&] {
    std::vector<Feed> feeds = read_feeds(options, nullptr, [&](const std::string& name) {
      return mentions(options.arguments[0], name);
    });
    const Model model = require_valid(
        read_expression_model(make_source("<expression>", options.arguments[0]), feeds));
    return evaluate(model.graph, std::move(feeds), options, console, instruments, true);
  });
}

void add_result_options(CLI::App& app, Options& o) {
  add_format(app, o, {"text", "json", "csv"});
  app.add_option("-o,--output", o.output,
                 "Write to .json, .csv, .npy, .npz, .safetensors, .png or .wav")
      ->type_name("FILE");
  app.add_option("--sample-rate", o.sample_rate, "That of the samples for a .wav file, in Hz")
      ->type_name("N")
      ->check(CLI::Range(std::int64_t{1}, highest_sample_rate).description(""));
  add_checkpoint_options(app, o, true);
  add_evaluation_options(app, o);
  add_debugging_options(app, o);
}

void declare_run(CLI::App& app, Options& o) {
  add_subject(app, o, "MODEL", "A model file, or - for standard input");
  add_result_options(app, o);
}

void declare_eval(CLI::App& app, Options& o) {
  add_subject(app, o, "EXPR", "An expression, in which feeds are names");
  add_result_options(app, o);
}

}  // namespace

constinit const Command run_command = {
    "run", "Evaluate a model and print its results", "a model",
    "  tsrun models/matmul.json --log-device-placement\n"
    "  tsrun run models/mlp.yaml -i 'x=[[1, 2, 3, 4]]' -f probs --format json\n"
    "  tsrun run models/mlp.yaml --random-feeds --dim N=64 --profile -o results.npz",
    [](CLI::App& app) { return invocation<Options>(app, declare_run, run); }};

constinit const Command eval_command = {
    "eval", "Evaluate one expression", "an expression",
    "  tsrun eval 'softmax([1.0, 2, 3])'\n"
    "  tsrun eval 'mean(x, axis=0)' -i 'x=[[1.0, 2], [3, 4]]' --format csv",
    [](CLI::App& app) { return invocation<Options>(app, declare_eval, eval); }};

}  // namespace tsrun::cli
