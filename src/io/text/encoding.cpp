// Turning the bytes of a text file into UTF-8; declared in file.h.

#include <algorithm>
#include <array>
#include <limits>

#include "core/error.h"
#include "core/unicode.h"
#include "io/file.h"

namespace tsrun {
namespace {

using namespace std::string_view_literals;

struct Encoding {
  std::string_view mark;
  std::size_t unit;  ///< Bytes per code unit.
  bool big_endian;
};

// UTF-32 comes first: its little-endian mark starts with that of UTF-16.
constexpr std::array<Encoding, 5> encodings = {{{"\xff\xfe\0\0"sv, 4, false},
                                                {"\0\0\xfe\xff"sv, 4, true},
                                                {"\xff\xfe", 2, false},
                                                {"\xfe\xff", 2, true},
                                                {"\xef\xbb\xbf", 1, false}}};

char32_t unit_at(std::string_view bytes, std::size_t at, const Encoding& encoding) {
  char32_t code = 0;
  for (std::size_t i = 0; i < encoding.unit; ++i) {
    const std::size_t next = encoding.big_endian ? i : encoding.unit - 1 - i;
    code = (code << 8) | static_cast<unsigned char>(bytes[at + next]);
  }
  return code;
}

bool is_binary_code(char32_t code) { return code < '\t' || (code > '\r' && code < 0x1a); }

/// Without a mark, goes by the zero bytes around the first character, which is ASCII in practice.
Encoding encoding_of(std::string_view bytes) {
  for (const Encoding& encoding : encodings) {
    if (bytes.starts_with(encoding.mark)) return encoding;
  }
  for (const Encoding& encoding : encodings) {
    if (bytes.empty() || bytes.size() % encoding.unit != 0) continue;
    const char32_t first = unit_at(bytes, 0, encoding);
    if (first < 0x80 && !is_binary_code(first)) return {"", encoding.unit, encoding.big_endian};
  }
  return {"", 1, false};
}

Span span_at(std::string name, std::string text, std::size_t at) {
  const auto begin = static_cast<std::uint32_t>(at);
  const std::uint32_t end = at < text.size() ? begin + 1 : begin;
  return {make_source(std::move(name), std::move(text)), begin, end};
}

std::string from_wide(const std::string& name, std::string_view bytes, const Encoding& encoding) {
  std::string text;
  const auto failure = [&](std::string_view problem) {
    return Error("this UTF-", encoding.unit * 8, " text ", problem)
        .at(span_at(name, text, text.size()))
        .hint("save the file as UTF-8");
  };
  for (std::size_t at = 0; at < bytes.size(); at += encoding.unit) {
    if (bytes.size() - at < encoding.unit) throw failure("ends in the middle of a character");
    char32_t code = unit_at(bytes, at, encoding);
    if (encoding.unit == 2 && (code & 0xfc00U) == 0xd800 && bytes.size() - at >= 4) {
      const char32_t low = unit_at(bytes, at += 2, encoding);
      if ((low & 0xfc00U) == 0xdc00) code = 0x10000 + ((code & 0x3ffU) << 10) + (low & 0x3ffU);
    }
    if (!append_utf8(text, code)) throw failure("has an invalid character");
  }
  return text;
}

std::string from_windows_1252(std::string_view bytes) {
  // The bytes from 0x80 to 0x9f; all others are their own code point.
  constexpr std::u16string_view specials =
      u"€\ufffd‚ƒ„…†‡ˆ‰Š‹Œ\ufffdŽ\ufffd\ufffd‘’“”•–—˜™š›œ\ufffdžŸ";
  static_assert(specials.size() == 32);
  std::string text;
  for (const unsigned char byte : bytes) {
    append_utf8(text, byte >= 0x80 && byte < 0xa0 ? specials[byte - 0x80] : byte);
  }
  return text;
}

std::string from_narrow(const std::string& name, std::string_view bytes, bool has_mark) {
  std::size_t first_stray = bytes.size();
  bool has_utf8 = has_mark;
  for (std::size_t at = 0; at < bytes.size();) {
    const std::size_t length = (bytes[at] & 0x80) == 0 ? 1 : utf8_length(bytes.substr(at));
    if (length == 0) first_stray = std::min(first_stray, at);
    if (length > 1) has_utf8 = true;
    at += std::max<std::size_t>(length, 1);
  }
  if (first_stray == bytes.size()) return std::string(bytes);
  if (!has_utf8) return from_windows_1252(bytes);
  throw Error("the byte ", printable(bytes.substr(first_stray, 1)), " is not valid UTF-8")
      .at(span_at(name, std::string(bytes), first_stray))
      .hint("the file mixes encodings; retype this character and save it as UTF-8");
}

void check_size(const std::string& name, std::size_t size) {
  if (size < std::numeric_limits<std::uint32_t>::max()) return;
  throw Error("the file has ", byte_size(size), " of text, and the limit is 4 GiB")
      .in_file(name)
      .hint("keep large tensors in .npy or .safetensors files");
}

}  // namespace

bool looks_like_text(std::string_view bytes) {
  const Encoding encoding = encoding_of(bytes);
  const std::string_view start = bytes.substr(0, 512);
  for (std::size_t at = 0; at + encoding.unit <= start.size(); at += encoding.unit) {
    if (is_binary_code(unit_at(start, at, encoding))) return false;
  }
  return true;
}

SourcePtr decode_source(std::string name, std::string_view bytes) {
  if (!looks_like_text(bytes)) throw Error("this is a binary file, not text").in_file(name);
  check_size(name, bytes.size());
  const Encoding encoding = encoding_of(bytes);
  bytes.remove_prefix(encoding.mark.size());
  std::string text = encoding.unit == 1 ? from_narrow(name, bytes, !encoding.mark.empty())
                                        : from_wide(name, bytes, encoding);
  check_size(name, text.size());
  return make_source(std::move(name), std::move(text));
}

}  // namespace tsrun
