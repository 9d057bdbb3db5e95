#include "io/text/reencoding.h"

#include <iconv.h>

#include <cstdint>
#include <optional>

namespace tsrun {
namespace {

std::optional<std::string> encode(std::string text, const char* encoding) {
  iconv_t converter = iconv_open(encoding, "UTF-8");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return std::nullopt;
  std::string bytes(4 * text.size(), '\0');
  char* from = text.data();
  char* to = bytes.data();
  std::size_t unread = text.size();
  std::size_t room = bytes.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  bytes.resize(bytes.size() - room);
  return unread == 0 ? std::optional(bytes) : std::nullopt;
}

}  // namespace

std::string encode_like(std::string_view bytes, std::string_view old_text,
                        const std::string& text) {
  for (const char* encoding : {"UTF-8", "UTF-16LE", "UTF-16BE", "UTF-32LE", "UTF-32BE", "CP1252"}) {
    for (const std::string mark : {"", "\uFEFF"}) {
      if (encode(mark + std::string(old_text), encoding) == bytes)
        return encode(mark + text, encoding).value_or(text);
    }
  }
  return text;
}

}  // namespace tsrun
