#include "core/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "core/text.h"

namespace tsrun {

bool append_utf8(std::string& out, char32_t code) {
  const auto point = static_cast<utf8proc_int32_t>(code);
  if (!utf8proc_codepoint_valid(point)) return false;
  std::array<utf8proc_uint8_t, 4> bytes{};
  out.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(point, bytes.data()));
  return true;
}

std::u32string code_points(std::string_view utf8) {
  std::u32string codes;
  while (const std::size_t length = utf8_length(utf8)) {
    utf8proc_int32_t code = 0;
    utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(utf8.data()), std::ssize(utf8),
                     &code);
    codes += static_cast<char32_t>(code);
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
