#include "io/text/encoding.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <limits>

#include "core/error.h"

namespace tsrun {
namespace {

using namespace std::string_view_literals;

// UTF-32 comes first: its little-endian mark starts with that of UTF-16.
constexpr std::array<Encoding, 5> encodings = {{{"UTF-32LE", "\xff\xfe\0\0"sv, 4, false},
                                                {"UTF-32BE", "\0\0\xfe\xff"sv, 4, true},
                                                {"UTF-16LE", "\xff\xfe", 2, false},
                                                {"UTF-16BE", "\xfe\xff", 2, true},
                                                {"UTF-8", "\xef\xbb\xbf", 1, false}}};
constexpr const char* windows_1252 = "CP1252";

class Converter {
 public:
  Converter(const char* from, const char* to) : handle_(iconv_open(to, from)) {
    if (reinterpret_cast<std::intptr_t>(handle_) == -1)
      throw Error("this system's iconv cannot turn ", from, " into ", to).as(Error::Kind::Runtime);
  }
  Converter(const Converter&) = delete;
  Converter& operator=(const Converter&) = delete;
  ~Converter() { iconv_close(handle_); }

  /// Moves characters from `bytes` to `out`. Gives 0 once all are moved, EINVAL if only part of one
  /// is left, and EILSEQ if the next cannot be converted.
  int convert(std::string_view& bytes, std::string& out) {
    int failure = E2BIG;
    while (failure == E2BIG) {
      std::array<char, 16384> block;
      char* from = const_cast<char*>(bytes.data());  // iconv only reads it.
      char* to = block.data();
      std::size_t unread = bytes.size();
      std::size_t room = block.size();
      failure = iconv(handle_, &from, &unread, &to, &room) == SIZE_MAX ? errno : 0;
      out.append(block.data(), to);
      bytes = {from, unread};
    }
    return failure;
  }

 private:
  iconv_t handle_;
};

char32_t unit_at(std::string_view bytes, std::size_t at, const Encoding& encoding) {
  char32_t code = 0;
  for (std::size_t i = 0; i < encoding.unit; ++i) {
    const std::size_t next = encoding.is_big_endian ? i : encoding.unit - 1 - i;
    code = (code << 8) | static_cast<unsigned char>(bytes[at + next]);
  }
  return code;
}

bool is_binary_code(char32_t code) { return code < '\t' || (code > '\r' && code < 0x1a); }

Span span_at(std::string name, std::string text, std::size_t at) {
  const auto begin = static_cast<std::uint32_t>(at);
  const std::uint32_t end = at < text.size() ? begin + 1 : begin;
  return {make_source(std::move(name), std::move(text)), begin, end};
}

std::string from_wide(const std::string& name, std::string_view bytes, const Encoding& encoding) {
  std::string text;
  try {
    decode_wide(bytes, encoding, true, text);
  } catch (Error& error) {
    error.at(span_at(name, text, text.size()));
    throw;
  }
  return text;
}

std::string from_windows_1252(std::string_view bytes) {
  // A table asks once for each record.
  thread_local Converter converter(windows_1252, "UTF-8");
  std::string text;
  // Five bytes stand for no character.
  for (; converter.convert(bytes, text) != 0; bytes.remove_prefix(1)) text += "\ufffd";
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

Encoding encoding_of(std::string_view bytes) {
  for (const Encoding& encoding : encodings) {
    if (bytes.starts_with(encoding.mark)) return encoding;
  }
  for (Encoding encoding : encodings) {
    if (bytes.empty() || bytes.size() % encoding.unit != 0) continue;
    encoding.mark = {};
    const char32_t first = unit_at(bytes, 0, encoding);
    if (first <= 0xff && !is_binary_code(first)) return encoding;
  }
  return {};
}

bool looks_like_text(std::string_view bytes) {
  const Encoding encoding = encoding_of(bytes);
  const std::string_view start = bytes.substr(0, 512);
  for (std::size_t at = 0; at + encoding.unit <= start.size(); at += encoding.unit) {
    if (is_binary_code(unit_at(start, at, encoding))) return false;
  }
  return true;
}

void decode_wide(std::string_view& bytes, const Encoding& encoding, bool is_last,
                 std::string& text) {
  const int failure = Converter(encoding.name, "UTF-8").convert(bytes, text);
  if (failure == 0 || (failure == EINVAL && !is_last)) return;
  throw Error("this UTF-", encoding.unit * 8, " text ",
              failure == EINVAL ? "ends in the middle of a character" : "has an invalid character")
      .hint("save the file as UTF-8");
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

void require_utf8(std::string_view text) {
  if (is_utf8(text)) return;
  std::size_t at = 0;
  while (const std::size_t length = utf8_length(text.substr(at))) at += length;
  throw Error("the text is not UTF-8: its byte ", at + 1, " is ", printable(text.substr(at, 1)))
      .hint("save it as UTF-8, as with: iconv -f WINDOWS-1252 -t UTF-8");
}

std::string encode_like(std::string_view bytes, const std::string& text) {
  const Encoding encoding = encoding_of(bytes);
  std::string encoded(encoding.mark);
  if (encoding.unit == 1 && is_utf8(bytes)) return encoded + text;
  std::string_view rest = text;
  Converter converter("UTF-8", encoding.unit == 1 ? windows_1252 : encoding.name);
  return converter.convert(rest, encoded) == 0 ? encoded : text;
}

}  // namespace tsrun
