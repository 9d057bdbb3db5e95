// Telling JSON from YAML; declared in document.h.

#include "io/document/json_reader.h"
#include "io/document/yaml_reader.h"

namespace tsrun {
namespace {

/// Whether text that is not valid JSON was meant to be. YAML would accept much broken JSON with
/// another meaning (`[1 2]` holds one string), so such text must not be passed on to it.
bool meant_as_json(const Source& source) {
  const std::string_view text = source.text;
  const std::string name = lower_case(source.name);
  if (name.ends_with(".yaml") || name.ends_with(".yml")) return false;
  const auto next = [&](std::size_t& at) {
    at = skip_json_blanks(text, at);
    return at < text.size() ? text[at++] : '\0';
  };
  std::size_t at = 0;
  char first = next(at);
  const bool is_bracketed = first == '{' || first == '[';
  const bool has_comment = text.substr(0, at).find("/*") != std::string_view::npos ||
                           text.substr(0, at).find("//") != std::string_view::npos;
  if (has_comment || (is_bracketed && name.ends_with(".json"))) return true;
  while (first == '[') first = next(at);
  return first == '{' && next(at) == '"';
}

}  // namespace

Doc parse_document(const SourcePtr& source, std::vector<Error>* problems) {
  DocBuilder builder(source);
  if (const auto not_json = read_json(source->text, builder)) {
    if (meant_as_json(*source)) throw Error(*not_json);
    builder = DocBuilder(source);
    read_yaml(source->text, builder);
  }
  for (const Error& duplicate : builder.duplicates()) {
    if (problems == nullptr) throw Error(duplicate);
    problems->push_back(duplicate);
  }
  return builder.root();
}

}  // namespace tsrun
