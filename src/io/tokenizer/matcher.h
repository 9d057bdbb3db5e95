#pragma once

#include "io/tokenizer/characters.h"
#include "io/tokenizer/spec.h"

namespace tsrun::tokenizer {

/// Appends the matches in a text, in order. They are views of it.
using Matcher = std::function<void(std::string_view text, std::vector<std::string_view>& matches)>;

Matcher match_text(std::string wanted);
/// Each such character is a match of its own.
Matcher match_class(CharacterClass includes);
/// With Oniguruma, the engine for which the files are written.
Matcher match_regex(const std::string& pattern);
/// {"String": ...} or {"Regex": ...}
Matcher read_matcher(const Spec& spec);

std::string with_replacement(std::string_view text, const Matcher& matcher,
                             std::string_view replacement);

}  // namespace tsrun::tokenizer
