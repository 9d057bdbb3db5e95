#include "io/tokenizer/characters.h"

#include <algorithm>
#include <array>

#include "core/text.h"
#include "core/unicode.h"

namespace tsrun::tokenizer {
namespace {

bool has_category(utf8proc_int32_t code, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(code);
  return category >= first && category <= last;
}

bool is_continuation(char byte) { return (byte & 0xc0) == 0x80; }

/// The bytes that are not printable take the characters from 256 on, in their order.
struct ByteAlphabet {
  std::array<char32_t, 256> letters{};
  std::array<int, 324> bytes{};

  constexpr ByteAlphabet() {
    bytes.fill(-1);
    for (int byte = 0, spare = 256; byte < 256; ++byte) {
      const bool is_printable = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
      letters[byte] = is_printable ? byte : spare++;
      bytes[letters[byte]] = byte;
    }
  }
};

constexpr ByteAlphabet byte_alphabet;

/// How many bytes are the start of a character that is then cut short. At least 1.
std::size_t broken_length(std::string_view bytes) {
  for (std::size_t length = std::min<std::size_t>(bytes.size(), 3); length > 1; --length) {
    if (utf8_length(cat(bytes.substr(0, length), "\x80\x80")) > length) return length;
  }
  return 1;
}

}  // namespace

Character last_character(std::string_view text) {
  std::size_t start = text.size() - 1;
  while (is_continuation(text[start])) --start;
  return first_character(text.substr(start));
}

bool is_space(utf8proc_int32_t code) {
  if (code < 0x80) return code == ' ' || (code >= '\t' && code <= '\r');
  return code == 0x85 || has_category(code, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool is_punctuation(utf8proc_int32_t code) {
  return has_category(code, UTF8PROC_CATEGORY_PC,
                      code < 0x80 ? UTF8PROC_CATEGORY_SO : UTF8PROC_CATEGORY_PO);
}

bool is_numeral(utf8proc_int32_t code) {
  return has_category(code, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}

bool is_mark(utf8proc_int32_t code) {
  return has_category(code, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME);
}

bool is_in_word(utf8proc_int32_t code) {
  const bool is_joiner = code == 0x200c || code == 0x200d;
  return is_joiner || has_category(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_NL) ||
         utf8proc_category(code) == UTF8PROC_CATEGORY_PC;
}

std::string_view without_leading_space(std::string_view text) {
  while (!text.empty() && is_space(first_character(text).code))
    text.remove_prefix(first_character(text).bytes.size());
  return text;
}

std::string_view without_trailing_space(std::string_view text) {
  while (!text.empty() && is_space(last_character(text).code))
    text.remove_suffix(last_character(text).bytes.size());
  return text;
}

std::string spelt_as_bytes(std::string_view text) {
  std::string spelt;
  for (const unsigned char byte : text) {
    const char32_t letter = byte_alphabet.letters[byte];
    if (letter < 0x80) {
      spelt += static_cast<char>(letter);
    } else {
      append_utf8(spelt, letter);
    }
  }
  return spelt;
}

std::optional<std::string> bytes_spelt_by(std::string_view token) {
  std::string bytes;
  for (const char32_t letter : code_points(token)) {
    if (letter >= byte_alphabet.bytes.size() || byte_alphabet.bytes[letter] < 0)
      return std::nullopt;
    bytes += static_cast<char>(byte_alphabet.bytes[letter]);
  }
  return bytes;
}

std::string byte_token(char byte) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  return cat("<0x", digits[(byte >> 4) & 15], digits[byte & 15], ">");
}

std::string mended_utf8(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const std::size_t length = utf8_length(bytes);
    text += length > 0 ? bytes.substr(0, length) : "\uFFFD";
    bytes.remove_prefix(length > 0 ? length : broken_length(bytes));
  }
  return text;
}

}  // namespace tsrun::tokenizer
