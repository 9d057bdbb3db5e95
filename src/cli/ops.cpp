#include <utility>

#include "cli/command.h"
#include "cli/shared_options.h"
#include "formats/native/layer_library.h"
#include "frontend/binding.h"
#include "io/text/json_writer.h"
#include "ops/registry.h"

namespace tsrun::cli {
namespace {

std::vector<std::string> aliases_of(const Op& op) { return {op.aliases.begin(), op.aliases.end()}; }

JsonObject op_json(const Op& op) {
  std::vector<JsonObject> params;
  for (const Param& param : op.params) {
    params.push_back(JsonObject()
                         .add("name", param.name)
                         .add("takes", describe(param))
                         .add("required", !param.fallback));
  }
  return JsonObject()
      .add("name", op.name)
      .add("aliases", aliases_of(op))
      .add("group", op.group)
      .add("signature", op.signature())
      .add("doc", op.doc)
      .add("parameters", params)
      .add("example", JsonObject()
                          .add("expression", op.example.expression)
                          .add("result", op.example.result)
                          .add("model", op.example.model));
}

/// Indented, and broken at spaces to fit a terminal.
std::string wrapped(std::string_view text, std::string_view indent) {
  constexpr std::size_t width = 80;
  std::string lines;
  std::string line;
  for (const std::string& word : split(text, ' ')) {
    if (!line.empty() && indent.size() + line.size() + word.size() >= width)
      lines += cat(indent, std::exchange(line, {}), "\n");
    line += cat(line.empty() ? "" : " ", word);
  }
  return cat(lines, indent, line, "\n");
}

std::string summary(const Op& op) {
  return cat(op.doc, op.aliases.empty() ? "" : cat(" Also spelt ", join(aliases_of(op)), "."));
}

std::string example_text(const OpExample& example) {
  std::string text = "Example:\n";
  if (!example.model.empty())
    text = cat("Example, with this model:\n  ", join(split(example.model, '\n'), "\n  "), "\n\n");
  return cat(text, "  ", example.expression, "\n  gives ",
             example.result.empty() ? "no value" : example.result, "\n");
}

std::string details(const Op& op) {
  std::string text = cat(op.signature(), "\n\n", wrapped(summary(op), ""), "\n");
  for (const Param& param : op.params) text += cat("  ", param.name, ": ", describe(param), "\n");
  return cat(text, "\n", example_text(op.example));
}

std::string listing() {
  std::string text;
  std::string_view group;
  for (const Op& op : registry().all()) {
    if (op.group != group) text += cat(group.empty() ? "" : "\n", op.group, "\n");
    group = op.group;
    text += cat("  ", op.signature(), "\n", wrapped(summary(op), "      "));
  }
  text += "\nLayers with variables of their own, which tsrun-layers(7) describes\n";
  for (const std::string& heading : library_layer_headings()) text += cat("  ", heading, "\n");
  return text;
}

Error no_such_op(const std::string& name) {
  for (const std::string& heading : library_layer_headings()) {
    if (heading.starts_with(name + "("))
      return Error("'", name, "' is no op, but a layer that tsrun-layers(7) describes")
          .hint("it is called as ", heading);
  }
  return unsupported_op(name, registry().names(), {});
}

int ops(const Options& options, const Console& console) {
  if (!options.arguments.empty()) {
    const Op* op = registry().find(options.arguments[0]);
    if (op == nullptr) throw no_such_op(options.arguments[0]);
    console.out(options.format == "json" ? op_json(*op).text() + "\n" : details(*op));
  } else if (options.format == "json") {
    std::vector<JsonObject> all;
    for (const Op& op : registry().all()) all.push_back(op_json(op));
    console.out(json_text(all) + "\n");
  } else {
    console.out(listing());
  }
  return exit_code::success;
}

void declare_ops(CLI::App& app, Options& o) {
  add_subject(app, o, "OP", "An op's name or alias");
  add_format(app, o, {"text", "json"});
}

}  // namespace

constinit const Command ops_command = {
    "ops", "List the ops, or describe one", "",
    "  tsrun ops\n"
    "  tsrun ops matmul",
    [](CLI::App& app) { return invocation<Options>(app, declare_ops, ops); }};

}  // namespace tsrun::cli
