#include <cctype>

#include "cli/commands.h"
#include "cli/instruments.h"
#include "cli/setup.h"
#include "formats/native/reader.h"
#include "io/tensors/tensor_text.h"

namespace tsrun::cli {
namespace {

std::string listing(const std::vector<NamedTensor>& results) {
  std::string text;
  for (const auto& [name, tensor] : results) {
    const std::string values = to_text(tensor);
    const bool is_one_line = values.find('\n') == std::string::npos;
    text += cat(printable(name), ": ", tensor.type(), is_one_line ? " = " : " =\n", values, "\n");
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
  if (to_file) check_tensor_output(options.output, 1);
  Evaluation evaluation(graph, std::move(feeds), options, instruments.context(),
                        instruments.session_options(graph));
  if (to_file) check_tensor_output(options.output, evaluation.names().size());

  const std::vector<NamedTensor> results = evaluation.complete();
  const Profiler::Scope writing(instruments.profiler(), Stage::Write);
  if (to_file) {
    write_tensors(options.output, results);
  } else if (options.format == "text") {
    console.out(bare && results.size() == 1 ? to_text(results[0].tensor) + "\n" : listing(results));
  } else {
    console.out(options.format == "json" ? to_json(results) : to_csv(results));
  }
  return exit_code::success;
}

}  // namespace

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

}  // namespace tsrun::cli
