// SentencePiece's normalizer; declared in normalizers.h.

#include <cstring>

#include "io/document/base64.h"
#include "io/tokenizer/characters.h"
#include "io/tokenizer/normalizers.h"

namespace tsrun::tokenizer {
namespace {

/// A length, a double-array trie of that many bytes, and the replacements, each ended by a zero.
class CharacterMap {
 public:
  explicit CharacterMap(std::string_view bytes) {
    std::uint32_t trie_bytes = 0;
    if (bytes.size() >= sizeof trie_bytes)
      std::memcpy(&trie_bytes, bytes.data(), sizeof trie_bytes);
    if (trie_bytes < sizeof(Unit) || bytes.size() - sizeof trie_bytes < trie_bytes) throw damaged();
    units_.resize(trie_bytes / sizeof(Unit));
    std::memcpy(units_.data(), bytes.data() + sizeof trie_bytes, units_.size() * sizeof(Unit));
    replacements_ = bytes.substr(sizeof trie_bytes + trie_bytes);
  }

  std::string operator()(std::string_view text) const {
    std::string normal;
    while (!text.empty()) {
      const std::string_view grapheme = first_grapheme(text);
      text.remove_prefix(grapheme.size());
      // As the `tokenizers` library has it, whose ids the models were tested with.
      constexpr std::size_t longest_whole = 5;
      if (grapheme.size() <= longest_whole && append_replacement(normal, grapheme)) continue;
      for_each_character(grapheme, [&](Character character) {
        if (!append_replacement(normal, character.bytes)) normal += character.bytes;
      });
    }
    return normal;
  }

 private:
  using Unit = std::uint32_t;

  static Error damaged() { return Error("'precompiled_charsmap' is damaged"); }
  static Unit offset_of(Unit unit) { return (unit >> 10) << ((unit & 0x200) >> 6); }
  static Unit label_of(Unit unit) { return unit & 0x800000ff; }
  static bool has_leaf(Unit unit) { return (unit & 0x100) != 0; }

  static std::string_view first_grapheme(std::string_view text) {
    Character last = first_character(text);
    std::size_t length = last.bytes.size();
    for (utf8proc_int32_t state = 0; length < text.size(); length += last.bytes.size()) {
      const Character next = first_character(text.substr(length));
      if (utf8proc_grapheme_break_stateful(last.code, next.code, &state)) break;
      last = next;
    }
    return text.substr(0, length);
  }

  /// That of the shortest key that `text` starts with, if there is one.
  bool append_replacement(std::string& out, std::string_view text) const {
    std::size_t at = offset_of(units_[0]);
    for (const unsigned char byte : text) {
      at ^= byte;
      if (byte == 0 || at >= units_.size() || label_of(units_[at]) != byte) return false;
      const Unit unit = units_[at];
      at ^= offset_of(unit);
      if (!has_leaf(unit)) continue;
      const std::size_t start = at < units_.size() ? units_[at] & 0x7fffffff : SIZE_MAX;
      if (start > replacements_.size() || !is_utf8(&replacements_[start])) throw damaged();
      out += &replacements_[start];
      return true;
    }
    return false;
  }

  std::vector<Unit> units_;
  std::string replacements_;
};

}  // namespace

Normalizer precompiled_normalizer(std::string_view base64) {
  if (base64.empty()) return [](std::string_view text) { return std::string(text); };
  return CharacterMap(from_base64(base64).value_or(""));
}

}  // namespace tsrun::tokenizer
