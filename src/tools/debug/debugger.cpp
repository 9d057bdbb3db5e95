#include "tools/debug/debugger.h"

#include <utility>

#include "core/pattern.h"
#include "io/tensors/tensor_files.h"
#include "io/tensors/tensor_text.h"
#include "tools/debug/numerics.h"
#include "tools/debug/summary.h"

namespace tsrun {
namespace {

/// NAME also stands for each NAME:N.
bool matches(const std::string& pattern, const std::string& name) {
  const auto result = split_result(name);
  return matches_pattern(pattern, name) || (result && matches_pattern(pattern, result->first));
}

/// Whether a node, or one of its results, is meant.
bool may_match(const std::string& pattern, const std::string& name) {
  const auto result = split_result(pattern);
  return matches(pattern, name) || (result && matches_pattern(result->first, name));
}

bool any_of(const std::vector<std::string>& patterns, const std::string& name,
            decltype(&matches) test) {
  return std::ranges::any_of(patterns, [&](const std::string& one) { return test(one, name); });
}

/// Whether some values have names that only lowering gives: those in functions, and gradients.
bool has_inner_values(const Graph& graph) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto* apply = graph[id].as<Node::Apply>();
    if (graph[id].function >= 0 || (apply != nullptr && apply->op->assigns)) return true;
  }
  return false;
}

std::string hint_for(const std::string& pattern, const Graph& graph) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].function >= 0 && graph[id].name == pattern)
      return cat("it is in a function, so write '*/", pattern, "'");
  }
  const std::vector<std::string> names = graph.names();
  // Exporters name a value after the op that makes it.
  const auto longer = std::ranges::find_if(
      names, [&](const std::string& name) { return name.starts_with(pattern); });
  return longer != names.end() ? cat("did you mean '", *longer, "'?")
                               : suggestion(pattern, names, "the model's names are");
}

void check_pattern(const std::string& pattern, std::string_view option, const Graph& graph) {
  std::vector<std::string> names = graph.names();
  for (const Variable& variable : graph.variables) names.push_back(variable.name);
  if ((pattern.find_first_of("*/") != std::string::npos && has_inner_values(graph)) ||
      std::ranges::any_of(names, [&](const std::string& name) { return may_match(pattern, name); }))
    return;
  throw Error("no node matches ", option, " '", pattern, "'")
      .hint(hint_for(pattern, graph))
      .hint("in a pattern, * stands for any text");
}

}  // namespace

Debugger::Debugger(DebugOptions options, Dialogue dialogue)
    : options_(std::move(options)), dialogue_(std::move(dialogue)) {
  const bool names_one =
      options_.watched.size() == 1 && options_.watched[0].find('*') == std::string::npos;
  if (options_.dump.empty()) return;
  try {
    check_tensor_output(options_.dump, 1);
    if (!names_one) check_tensor_output(options_.dump, 2);
  } catch (Error& error) {
    error.reword(
        "--dump saves nodes as .npz, .safetensors or .json, and a single watched one in any tensor "
        "format");
    throw;
  }
}

Inspection Debugger::inspection_of(const Graph& graph) {
  for (const std::string& pattern : options_.watched) check_pattern(pattern, "--watch", graph);
  for (const std::string& pattern : options_.breaks) check_pattern(pattern, "--break", graph);
  Inspection inspection;
  if (options_.checks_numerics)
    inspection.on_non_finite = [](const NonFinite& finding) { throw explain(finding); };
  if (options_.watched.empty() && options_.breaks.empty() && options_.dump.empty())
    return inspection;
  inspection.wants = [this](const std::string& name) {
    return options_.watched.empty() || !options_.breaks.empty() ||
           any_of(options_.watched, name, may_match);
  };
  inspection.see = std::bind_front(&Debugger::see, this);
  return inspection;
}

bool Debugger::is_dumped(const std::string& name) const {
  return !options_.dump.empty() &&
         (options_.watched.empty() || any_of(options_.watched, name, matches));
}

bool Debugger::note_matches(const std::vector<std::string>& patterns, const std::string& name) {
  for (const std::string& pattern : patterns) {
    if (matches(pattern, name)) matched_.insert(pattern);
  }
  return any_of(patterns, name, matches);
}

void Debugger::see(const std::string& name, const Span& span, const Tensor& value) {
  if (note_matches(options_.watched, name))
    dialogue_.say(cat(printable(name), ": ", summary_line(value), "\n"));
  if (!options_.breaks.empty() || is_dumped(name)) {
    const auto [place, is_new] = places_.try_emplace(name, values_.size());
    if (is_new) values_.push_back({name});
    values_[place->second].tensor = value.clone();
  }
  if (note_matches(options_.breaks, name) || is_stepping_) stop_at(name, span, value);
}

void Debugger::stop_at(const std::string& name, const Span& span, const Tensor& value) {
  dialogue_.say(cat(span ? printable(place_of(span)) : "tsrun", ": stopped at '", printable(name),
                    "': ", value.type(), "\n", to_text(value), "\n"));
  if (!dialogue_.ask) throw StoppedAtBreak();
  if (!std::exchange(has_greeted_, true))
    dialogue_.say(
        "Type an expression, with names like `a/b` in backquotes, or :list, :step, :continue, "
        ":quit or :help.\n");
  const Resume resume = prompt(values_, dialogue_);
  if (resume == Resume::Quit) throw StoppedAtBreak();
  is_stepping_ = resume == Resume::Step;
}

void Debugger::write_dump() const {
  std::vector<NamedTensor> dumped = values_;
  std::erase_if(dumped, [&](const NamedTensor& value) { return !is_dumped(value.name); });
  if (!dumped.empty()) write_tensors(options_.dump, dumped);
}

void Debugger::warn_of_unmatched_patterns() const {
  for (const auto* patterns : {&options_.watched, &options_.breaks}) {
    for (const std::string& pattern : *patterns) {
      if (matched_.contains(pattern)) continue;
      dialogue_.say(cat("tsrun: warning: no node that matches '", printable(pattern),
                        "' gave a value: it has none, or the fetches do not need it\n"));
    }
  }
}

}  // namespace tsrun
