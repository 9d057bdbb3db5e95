#include "io/tokenizer/word_cache.h"

#include <algorithm>
#include <array>
#include <atomic>

namespace tsrun::tokenizer {
namespace {

struct alignas(64) CachedWord {
  std::uint64_t encoder = 0;  ///< Each has its own number, from 1.
  std::uint8_t length = 0;
  std::uint8_t count = 0;
  std::array<char, 22> bytes{};
  std::array<TokenId, 8> ids{};
};

CachedWord& slot_for(std::string_view word) {
  constexpr std::size_t slots = 1 << 14;
  thread_local std::vector<CachedWord> table(slots);
  return table[std::hash<std::string_view>()(word) % slots];
}

}  // namespace

WordEncoder with_word_cache(WordEncoder encode) {
  static std::atomic<std::uint64_t> encoders = 0;
  return [number = ++encoders, encode = std::move(encode)](std::string_view word,
                                                           std::vector<TokenId>& ids) {
    if (word.size() > sizeof(CachedWord::bytes)) return encode(word, ids);
    CachedWord& slot = slot_for(word);
    if (slot.encoder == number && word == std::string_view(slot.bytes.data(), slot.length)) {
      for (const TokenId id : std::span(slot.ids).first(slot.count)) ids.push_back(id);
      return;
    }
    const std::size_t before = ids.size();
    encode(word, ids);
    const std::span added = std::span(ids).subspan(before);
    if (added.size() > slot.ids.size()) return;
    slot = {number, static_cast<std::uint8_t>(word.size()),
            static_cast<std::uint8_t>(added.size())};
    std::ranges::copy(word, slot.bytes.begin());
    std::ranges::copy(added, slot.ids.begin());
  };
}

}  // namespace tsrun::tokenizer
