// Byte-pair encoding; declared in models.h.

#include <algorithm>
#include <unordered_map>

#include "core/unicode.h"
#include "io/tokenizer/characters.h"
#include "io/tokenizer/models.h"

namespace tsrun::tokenizer {
namespace {

/// A word starts as its characters. Neighbours are merged, in the order of the list of merges.
class BytePairs {
 public:
  BytePairs(const Spec& model, Vocabulary vocabulary)
      : vocabulary_(std::move(vocabulary)),
        prefix_(entry_or<std::string>(model, "continuing_subword_prefix", "")),
        suffix_(entry_or<std::string>(model, "end_of_word_suffix", "")),
        fuses_unknowns_(entry_or(model, "fuse_unk", false)),
        falls_back_on_bytes_(entry_or(model, "byte_fallback", false)),
        prefers_whole_words_(entry_or(model, "ignore_merges", false)) {
    if (entry_or(model, "dropout", 0.0) != 0) throw unsupported_part("dropout");
    if (const Spec& unknown = entry_of(model, "unk_token"); !unknown.is_null())
      unknown_ = vocabulary_.find(text_in(unknown));
    const Spec::array_t& merges = list_in(model.at("merges"));
    merges_.reserve(merges.size());
    for (std::int32_t rank = 0; const Spec& merge : merges) read_merge(merge, rank++);
  }

  void operator()(std::string_view word, std::vector<TokenId>& ids) const {
    const TokenId whole = prefers_whole_words_ ? vocabulary_.find(word) : Vocabulary::none;
    if (whole != Vocabulary::none) return ids.push_back(whole);
    const std::size_t first = ids.size();
    append_characters(word, ids);
    merge_all(std::span(ids).subspan(first));
    ids.erase(std::remove(ids.begin() + first, ids.end(), Vocabulary::none), ids.end());
  }

 private:
  struct Merge {
    std::int32_t rank;
    TokenId result;
  };
  struct Neighbours {
    std::int32_t before;
    std::int32_t after;
  };

  static std::uint64_t key_of(std::uint32_t left, std::uint32_t right) {
    return std::uint64_t{left} << 32 | right;
  }

  TokenId known_id(std::string_view token) const {
    const TokenId id = vocabulary_.find(token);
    if (id == Vocabulary::none)
      throw Error("a merge needs the token '", abridged(token), "', which 'vocab' lacks");
    return id;
  }

  /// "a b", or ["a", "b"].
  void read_merge(const Spec& merge, std::int32_t rank) {
    const std::vector<std::string> pair =
        merge.is_string() ? split(text_in(merge), ' ') : merge.get<std::vector<std::string>>();
    if (pair.size() != 2 || pair[1].size() < prefix_.size())
      throw Error("merge ", rank + 1, " is not a pair of tokens");
    const std::uint64_t key = key_of(known_id(pair[0]), known_id(pair[1]));
    merges_[key] = {rank, known_id(pair[0] + pair[1].substr(prefix_.size()))};
  }

  void append_characters(std::string_view word, std::vector<TokenId>& ids) const {
    bool follows_unknown = false;
    std::string marked;
    for_each_character(word, [&](Character character) {
      std::string_view token = character.bytes;
      if (!prefix_.empty() || !suffix_.empty()) {
        token = marked = cat(token.begin() != word.begin() ? prefix_ : "", token,
                             token.end() == word.end() ? suffix_ : "");
      }
      const TokenId id = vocabulary_.find(token);
      if (id != Vocabulary::none) ids.push_back(id);
      const bool is_unknown =
          id == Vocabulary::none &&
          !(falls_back_on_bytes_ && append_byte_tokens(vocabulary_, token, ids));
      if (is_unknown && unknown_ && !(fuses_unknowns_ && follows_unknown))
        append_unknown(*unknown_, token, ids);
      follows_unknown = is_unknown;
    });
  }

  const Merge* merge_of(TokenId left, TokenId right) const {
    const auto found = merges_.find(key_of(left, right));
    return found != merges_.end() ? &found->second : nullptr;
  }

  /// The right one of a merged pair becomes `none`. With a heap, a long word takes n log n steps.
  void merge_all(std::span<TokenId> ids) const {
    const auto count = static_cast<std::int32_t>(ids.size());
    // A rank and a place, so that the leftmost of equals is first.
    std::vector<std::uint64_t> heap;
    heap.reserve(ids.size() * 2);
    std::vector<Neighbours> links(count);
    const auto merge_at = [&](std::int32_t at) {
      return at >= 0 && links[at].after < count ? merge_of(ids[at], ids[links[at].after]) : nullptr;
    };
    const auto offer = [&](std::int32_t at) {
      if (const Merge* merge = merge_at(at)) {
        heap.push_back(key_of(merge->rank, at));
        std::ranges::push_heap(heap, std::greater());
      }
    };
    for (std::int32_t at = 0; at < count; ++at) links[at] = {at - 1, at + 1};
    for (std::int32_t at = 0; at < count; ++at) offer(at);
    while (!heap.empty()) {
      std::ranges::pop_heap(heap, std::greater());
      const std::uint64_t offered = heap.back();
      heap.pop_back();
      const auto at = static_cast<std::int32_t>(offered);
      const Merge* merge = merge_at(at);
      if (merge == nullptr || key_of(merge->rank, at) != offered)
        continue;  // It has changed since.
      const std::int32_t right = links[at].after;
      ids[at] = merge->result;
      ids[right] = Vocabulary::none;
      links[at].after = links[right].after;
      if (links[at].after < count) links[links[at].after].before = at;
      offer(links[at].before);
      offer(at);
    }
  }

  Vocabulary vocabulary_;
  std::string prefix_;
  std::string suffix_;
  bool fuses_unknowns_;
  bool falls_back_on_bytes_;
  bool prefers_whole_words_;
  std::optional<TokenId> unknown_;  ///< Without one, the file asks that such characters be dropped.
  std::unordered_map<std::uint64_t, Merge> merges_;
};

}  // namespace

WordEncoder byte_pair_encoder(const Spec& model, Vocabulary vocabulary) {
  return BytePairs(model, std::move(vocabulary));
}

}  // namespace tsrun::tokenizer
