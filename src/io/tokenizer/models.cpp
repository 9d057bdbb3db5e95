#include "io/tokenizer/models.h"

#include "core/unicode.h"
#include "io/tokenizer/characters.h"

namespace tsrun::tokenizer {
namespace {

/// Older files do not say, but their keys do.
std::string model_type(const Spec& model) {
  return entry_or<std::string>(model, "type",
                               model.contains("merges")                      ? "BPE"
                               : entry_of(model, "vocab").is_array()         ? "Unigram"
                               : model.contains("continuing_subword_prefix") ? "WordPiece"
                                                                             : "WordLevel");
}

/// The longest token that fits, again and again. If none does, the whole word is unknown.
class WordPiece {
 public:
  WordPiece(const Spec& model, Vocabulary vocabulary)
      : vocabulary_(std::move(vocabulary)),
        unknown_(vocabulary_.find(entry_or<std::string>(model, "unk_token", "[UNK]"))),
        continuing_(
            vocabulary_.walk(entry_or<std::string>(model, "continuing_subword_prefix", "##"))) {
    if (const Spec& most = entry_of(model, "max_input_chars_per_word"); !most.is_null())
      most_characters_ = count_in(most);
  }

  void operator()(std::string_view word, std::vector<TokenId>& ids) const {
    if (word.size() > most_characters_ && character_count(word) > most_characters_)
      return append_unknown(unknown_, word, ids);
    const std::size_t before = ids.size();
    for (std::size_t at = 0; at < word.size();) {
      const auto [piece, id] =
          vocabulary_.longest_prefix(word.substr(at), at == 0 ? Vocabulary::root : continuing_);
      if (id == Vocabulary::none) {
        ids.resize(before);
        return append_unknown(unknown_, word, ids);
      }
      ids.push_back(id);
      at += piece.size();
    }
  }

 private:
  Vocabulary vocabulary_;
  TokenId unknown_;
  Vocabulary::Node continuing_;
  std::size_t most_characters_ = 100;
};

WordEncoder whole_word_encoder(const Spec& model, Vocabulary vocabulary) {
  const TokenId unknown = vocabulary.find(entry_or<std::string>(model, "unk_token", "<unk>"));
  return [unknown, words = std::move(vocabulary)](std::string_view word, auto& ids) {
    const TokenId id = words.find(word);
    append_unknown(id != Vocabulary::none ? id : unknown, word, ids);
  };
}

}  // namespace

std::vector<Vocabulary::Entry> read_entries(const Spec& model) {
  const Spec& tokens = model.at("vocab");
  if (tokens.size() > most_ids) throw Error("it is past the limit of ", most_ids, " tokens");
  std::vector<Vocabulary::Entry> entries;
  entries.reserve(tokens.size());
  if (tokens.is_array()) {
    for (const Spec& scored : tokens)
      entries.push_back({text_in(scored.at(0)), static_cast<TokenId>(entries.size())});
  } else {
    for (const auto& [text, id] : tokens.get_ref<const Spec::object_t&>())
      entries.push_back({text, id_in(id)});
  }
  return entries;
}

WordEncoder read_word_encoder(const Spec& model, Vocabulary vocabulary) {
  const std::string type = model_type(model);
  if (type == "WordPiece") return WordPiece(model, std::move(vocabulary));
  if (type == "BPE") return byte_pair_encoder(model, std::move(vocabulary));
  if (type == "Unigram") return unigram_encoder(model, std::move(vocabulary));
  if (type == "WordLevel") return whole_word_encoder(model, std::move(vocabulary));
  throw unsupported_part(type);
}

bool append_byte_tokens(const Vocabulary& vocabulary, std::string_view text,
                        std::vector<TokenId>& ids) {
  const std::size_t before = ids.size();
  for (const char byte : text) {
    ids.push_back(vocabulary.find(byte_token(byte)));
    if (ids.back() != Vocabulary::none) continue;
    ids.resize(before);
    return false;
  }
  return true;
}

void append_unknown(TokenId unknown, std::string_view text, std::vector<TokenId>& ids) {
  if (unknown == Vocabulary::none)
    throw Error("the tokenizer has no token for '", abridged(text), "', nor for what is unknown");
  ids.push_back(unknown);
}

}  // namespace tsrun::tokenizer
