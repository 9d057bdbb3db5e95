#pragma once

#include <utf8proc.h>

#include <optional>
#include <string>
#include <string_view>

// Characters as the steps of a tokenizer see them. All text here is well-formed UTF-8.

namespace tsrun::tokenizer {

struct Character {
  utf8proc_int32_t code;
  std::string_view bytes;
};

inline Character first_character(std::string_view text) {
  utf8proc_int32_t code = static_cast<unsigned char>(text[0]);
  if (code < 0x80) return {code, text.substr(0, 1)};
  const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                       std::ssize(text), &code);
  return {code, text.substr(0, length)};
}

Character last_character(std::string_view text);

template <class Visit>
void for_each_character(std::string_view text, const Visit& visit) {
  while (!text.empty()) {
    const Character character = first_character(text);
    visit(character);
    text.remove_prefix(character.bytes.size());
  }
}

using CharacterClass = bool (*)(utf8proc_int32_t code);

bool is_space(utf8proc_int32_t code);
/// With all of ASCII's symbols.
bool is_punctuation(utf8proc_int32_t code);
bool is_numeral(utf8proc_int32_t code);
bool is_mark(utf8proc_int32_t code);
/// What \w matches.
bool is_in_word(utf8proc_int32_t code);

std::string_view without_leading_space(std::string_view text);
std::string_view without_trailing_space(std::string_view text);

/// GPT-2's alphabet, which has a printable character for each byte.
std::string spelt_as_bytes(std::string_view text);
/// Nothing if a character is outside that alphabet.
std::optional<std::string> bytes_spelt_by(std::string_view token);

/// "<0x0A>": the token that stands for a byte if a character has none.
std::string byte_token(char byte);

/// `bytes`, with U+FFFD for each piece that is no character.
std::string mended_utf8(std::string_view bytes);

}  // namespace tsrun::tokenizer
