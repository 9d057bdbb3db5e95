#pragma once

#include "io/tokenizer/spec.h"
#include "io/tokenizer/vocabulary.h"

// The models, which cut a word into tokens.

namespace tsrun::tokenizer {

/// Appends the ids of a word.
using WordEncoder = std::function<void(std::string_view word, std::vector<TokenId>& ids)>;

/// They are views of `model`.
std::vector<Vocabulary::Entry> read_entries(const Spec& model);

WordEncoder read_word_encoder(const Spec& model, Vocabulary vocabulary);

// For that function.

WordEncoder byte_pair_encoder(const Spec& model, Vocabulary vocabulary);
WordEncoder unigram_encoder(const Spec& model, Vocabulary vocabulary);

/// Appends a token for each byte, if the vocabulary has them all.
bool append_byte_tokens(const Vocabulary& vocabulary, std::string_view text,
                        std::vector<TokenId>& ids);

/// Appends the id for what is unknown. Throws if there is none.
void append_unknown(TokenId unknown, std::string_view text, std::vector<TokenId>& ids);

}  // namespace tsrun::tokenizer
