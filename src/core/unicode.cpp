#include "core/unicode.h"

#include <algorithm>

#include "core/text.h"

namespace tsrun {

bool append_utf8(std::string& out, char32_t code) {
  if (code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) return false;
  if (code < 0x80) {
    out += static_cast<char>(code);
    return true;
  }
  int following = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  out += static_cast<char>((0xff80U >> following) | (code >> (6 * following)));
  while (following-- > 0) out += static_cast<char>(0x80U | ((code >> (6 * following)) & 0x3fU));
  return true;
}

std::u32string code_points(std::string_view utf8) {
  std::u32string codes;
  while (const std::size_t length = utf8_length(utf8)) {
    char32_t code = utf8[0] & (length == 1 ? 0x7fU : 0x7fU >> length);
    for (std::size_t i = 1; i < length; ++i) code = (code << 6) | (utf8[i] & 0x3fU);
    codes += code;
    utf8.remove_prefix(length);
  }
  return codes;
}

std::string abridged(std::string_view text) {
  constexpr int most_characters = 40;
  std::size_t end = 0;
  for (int i = 0; i < most_characters && end < text.size(); ++i) {
    end += std::max<std::size_t>(utf8_length(text.substr(end)), 1);
  }
  return cat(text.substr(0, end), end < text.size() ? "..." : "");
}

}  // namespace tsrun
