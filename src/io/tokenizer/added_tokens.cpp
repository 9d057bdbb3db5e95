#include "io/tokenizer/added_tokens.h"

#include "io/tokenizer/characters.h"

namespace tsrun::tokenizer {
namespace {

bool is_word_apart(std::string_view text, std::size_t start, std::size_t end) {
  return (start == 0 || !is_in_word(last_character(text.substr(0, start)).code)) &&
         (end == text.size() || !is_in_word(first_character(text.substr(end)).code));
}

}  // namespace

AddedToken::AddedToken(const Spec& spec)
    : text(text_in(spec.at("content"))),
      id(id_in(spec.at("id"))),
      is_special(entry_or(spec, "special", false)),
      is_normalized(entry_or(spec, "normalized", !is_special)),
      is_whole_word(entry_or(spec, "single_word", false)),
      takes_space_before(entry_or(spec, "lstrip", false)),
      takes_space_after(entry_or(spec, "rstrip", false)) {}

TokenFinder::TokenFinder(std::vector<AddedToken> tokens) : tokens_(std::move(tokens)) {
  std::vector<Vocabulary::Entry> entries;
  entries.reserve(tokens_.size());
  for (const AddedToken& token : tokens_)
    entries.push_back({token.text, static_cast<TokenId>(entries.size())});
  places_ = Vocabulary(std::move(entries));
}

void TokenFinder::find_in(Word word, std::vector<TokenId>& ids, const WordSink& between) const {
  const std::string_view text = word.text;
  std::size_t done = 0;
  const auto hand_on = [&](std::string_view part) {
    if (!part.empty()) between({part, word.is_first && done == 0});
  };
  for (std::size_t at = 0; at < text.size() && !tokens_.empty();) {
    const std::size_t start = at;
    const auto [found, place] = places_.longest_prefix(text.substr(at));
    at += std::max<std::size_t>(found.size(), 1);
    if (place == Vocabulary::none) continue;
    const AddedToken& token = tokens_[place];
    if (token.is_whole_word && !is_word_apart(text, start, at)) continue;
    // A token of white space may lie within what the one before it has taken.
    const std::string_view before = text.substr(done, start - std::min(done, start));
    hand_on(token.takes_space_before ? without_trailing_space(before) : before);
    ids.push_back(token.id);
    done = token.takes_space_after
               ? text.size() - without_leading_space(text.substr(std::max(at, done))).size()
               : at;
  }
  hand_on(text.substr(done));
}

}  // namespace tsrun::tokenizer
