#include "tools/debug/prompt.h"

#include "core/current_error.h"
#include "core/pattern.h"
#include "formats/native/reader.h"
#include "io/tensors/tensor_text.h"
#include "runtime/session.h"
#include "tools/debug/summary.h"

namespace tsrun {
namespace {

constexpr std::string_view help =
    "Type an expression over the values so far, such as max(abs(h)) or `layer/out`[0], or:\n"
    "  :list      the values so far, or with a pattern those that match\n"
    "  :step      run to the next node\n"
    "  :continue  run to the next break\n"
    "  :quit      end the run\n"
    "Their first letters will do.\n";

std::string evaluate(const std::string& expression, const std::vector<NamedTensor>& values) {
  std::vector<Feed> feeds;
  feeds.reserve(values.size());
  for (const auto& [name, tensor] : values) feeds.push_back({name, {tensor}});
  const Model model =
      require_valid(read_expression_model(make_source("<typed>", expression), feeds));
  for (NodeId id = 0; id < model.graph.size(); ++id) {
    if (!model.graph[id].is_watched) continue;
    throw Error("a gradient cannot be taken here, where values no longer depend on each other")
        .hint(
            "add it to the model as a node; those of minimize() are called STEP/gradient/VARIABLE");
  }
  Context context;
  Session session(model.graph, context, {.placement = {"cpu"}});
  std::string text;
  for (const NamedTensor& result : session.run(feeds, default_fetches(model.graph)))
    text += to_text(result.tensor) + "\n";
  return text;
}

/// A command or its first letter needs no colon if no value has that name.
bool means(std::string_view command, std::string_view line,
           const std::vector<NamedTensor>& values) {
  if (line.size() > 1 && line[0] == ':') return command.starts_with(line.substr(1));
  return (line == command || line == command.substr(0, 1)) &&
         std::ranges::count(values, line, &NamedTensor::name) == 0;
}

}  // namespace

Resume prompt(const std::vector<NamedTensor>& values, const Dialogue& dialogue) {
  while (std::optional<std::string> line = dialogue.ask("(tsrun) ")) {
    line->erase(line->find_last_not_of(" \t\r") + 1).erase(0, line->find_first_not_of(" \t"));
    const auto is = [&](std::string_view command) { return means(command, *line, values); };
    if (is("continue")) return Resume::Continue;
    if (is("step")) return Resume::Step;
    if (is("quit") || is("exit")) return Resume::Quit;
    const std::size_t space = line->starts_with(':') ? line->find(' ') : std::string::npos;
    if (means("list", line->substr(0, space), values)) {
      const std::string pattern = space == std::string::npos ? "*" : line->substr(space + 1);
      for (const auto& [name, tensor] : values) {
        if (matches_pattern(pattern, name))
          dialogue.say(cat(printable(name), ": ", summary_line(tensor), "\n"));
      }
    } else if (is("help") || line->starts_with(':') || *line == "?") {
      dialogue.say(help);
    } else if (!line->empty()) {
      try {
        dialogue.say(evaluate(*line, values));
      } catch (const std::exception&) {
        dialogue.complain(current_error());
      }
    }
  }
  dialogue.say("\n");
  return Resume::Quit;
}

}  // namespace tsrun
