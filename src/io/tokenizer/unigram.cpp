// SentencePiece's unigram model; declared in models.h.

#include <algorithm>

#include "io/tokenizer/characters.h"
#include "io/tokenizer/models.h"

namespace tsrun::tokenizer {
namespace {

/// The tokens whose scores have the highest sum, by Viterbi's algorithm.
class Unigram {
 public:
  Unigram(const Spec& model, Vocabulary vocabulary)
      : vocabulary_(std::move(vocabulary)),
        falls_back_on_bytes_(entry_or(model, "byte_fallback", false)) {
    for (const Spec& scored : list_in(model.at("vocab")))
      scores_.push_back(scored.at(1).get<double>());
    if (scores_.empty()) throw Error("'vocab' is empty");
    constexpr double penalty = 10;
    unknown_score_ = std::ranges::min(scores_) - penalty;
    if (const Spec& unknown = entry_of(model, "unk_id"); !unknown.is_null())
      unknown_ = id_in(unknown);
  }

  void operator()(std::string_view word, std::vector<TokenId>& ids) const {
    const std::vector<Path> best = best_paths(word);
    const std::size_t first = ids.size();
    for (std::size_t end = word.size(); end > 0;) {
      std::size_t start = best[end].start;
      if (best[end].id != unknown_) {
        ids.push_back(best[end].id);
      } else {
        while (start > 0 && best[start].id == unknown_) start = best[start].start;
        append_backwards(word.substr(start, end - start), ids);
      }
      end = start;
    }
    std::reverse(ids.begin() + first, ids.end());
  }

 private:
  /// The best way to some byte, and its last token.
  struct Path {
    double score = 0;
    std::size_t start = SIZE_MAX;
    TokenId id = Vocabulary::none;
  };

  std::vector<Path> best_paths(std::string_view word) const {
    std::vector<Path> best(word.size() + 1);
    for_each_character(word, [&](Character character) {
      const std::size_t at = character.bytes.begin() - word.begin();
      const auto offer = [&](std::size_t length, TokenId id, double score) {
        Path& path = best[at + length];
        score += best[at].score;
        if (path.start == SIZE_MAX || score > path.score) path = {score, at, id};
      };
      bool is_token = false;
      vocabulary_.for_each_prefix(word.substr(at), Vocabulary::root,
                                  [&](std::size_t length, TokenId id) {
                                    offer(length, id, scores_[id]);
                                    is_token = is_token || length == character.bytes.size();
                                  });
      if (!is_token) offer(character.bytes.size(), unknown_, unknown_score_);
    });
    return best;
  }

  /// For a run of unknown characters.
  void append_backwards(std::string_view text, std::vector<TokenId>& ids) const {
    const std::size_t first = ids.size();
    const bool has_bytes = falls_back_on_bytes_ && vocabulary_.find(text) == Vocabulary::none &&
                           append_byte_tokens(vocabulary_, text, ids);
    if (!has_bytes) append_unknown(unknown_, text, ids);
    std::reverse(ids.begin() + first, ids.end());
  }

  Vocabulary vocabulary_;
  bool falls_back_on_bytes_;
  std::vector<double> scores_;
  double unknown_score_;
  TokenId unknown_ = Vocabulary::none;
};

}  // namespace

WordEncoder unigram_encoder(const Spec& model, Vocabulary vocabulary) {
  return Unigram(model, std::move(vocabulary));
}

}  // namespace tsrun::tokenizer
