#pragma once

#include <string_view>

#include "core/error.h"

// The parsers' complaints, said again in plain words with a place and a hint.

namespace tsrun {

struct JsonFailure {
  Span accepted;                   ///< Ends where the last value, key or bracket accepted ends.
  std::string_view standard_text;  ///< The source with comments and trailing commas blanked.
  std::size_t stopped_at;          ///< How many bytes the parser had read.
  Span open;                       ///< The innermost open bracket, if any.
  bool expects_key;
  std::string_view complaint;  ///< In nlohmann-json's words.
};

Error json_error(const JsonFailure& failure);

struct YamlFailure {
  std::string_view problem;  ///< In libyaml's words, as is the context.
  Span problem_place;
  std::string_view context;
  Span context_place;
};

Error yaml_error(const YamlFailure& failure);

/// The hint for text at `place` that YAML took for its own syntax.
std::string quoting_hint(const Span& place);

}  // namespace tsrun
