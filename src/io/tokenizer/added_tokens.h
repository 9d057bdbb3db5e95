#pragma once

#include "io/tokenizer/normalizers.h"
#include "io/tokenizer/pre_tokenizers.h"
#include "io/tokenizer/vocabulary.h"

namespace tsrun::tokenizer {

/// A token that is found in a text before that is cut into words.
struct AddedToken {
  explicit AddedToken(const Spec& spec);

  std::string text;
  TokenId id;
  bool is_special;
  bool is_normalized;  ///< It is looked for after the normalizer has run.
  bool is_whole_word;
  bool takes_space_before;
  bool takes_space_after;
};

class TokenFinder {
 public:
  explicit TokenFinder(std::vector<AddedToken> tokens = {});

  /// Appends the id of each token in `word`, and hands on what lies between them, in order.
  void find_in(Word word, std::vector<TokenId>& ids, const WordSink& between) const;

 private:
  std::vector<AddedToken> tokens_;
  Vocabulary places_;  ///< Of the tokens.
};

}  // namespace tsrun::tokenizer
