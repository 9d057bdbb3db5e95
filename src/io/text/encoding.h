#pragma once

#include <string>
#include <string_view>

#include "core/source.h"

// The one place that tells how a text file is encoded. iconv does the converting.

namespace tsrun {

struct Encoding {
  const char* name = "UTF-8";  ///< As iconv knows it.
  std::string_view mark;       ///< The byte-order mark, if the text has one.
  std::size_t unit = 1;        ///< Bytes per code unit.
  bool is_big_endian = false;
};

/// Goes by the mark, or else by the zero bytes round the first character. Narrow text is called
/// UTF-8 here, since only the whole of it can show that it is not.
Encoding encoding_of(std::string_view bytes);

/// Whether `bytes` start like text in an encoding that decode_source() knows.
bool looks_like_text(std::string_view bytes);

/// Moves the whole characters of UTF-16 or UTF-32 from `bytes` to `text`, as UTF-8. Throws at an
/// invalid one, and at part of one if no more bytes will follow.
void decode_wide(std::string_view& bytes, const Encoding& encoding, bool is_last,
                 std::string& text);

/// Text in UTF-8, UTF-16 or UTF-32, with or without a byte-order mark. Text without any non-ASCII
/// UTF-8 character is read as Windows-1252; a mix of the two is an error.
SourcePtr decode_source(std::string name, std::string_view bytes);

/// Throws unless `text` is well-formed UTF-8, and says where it is not.
void require_utf8(std::string_view text);

/// `text` in the encoding of a file that held `bytes`. If that cannot hold it, it stays UTF-8.
std::string encode_like(std::string_view bytes, const std::string& text);

}  // namespace tsrun
