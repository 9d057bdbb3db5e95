#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tsrun::grammar {

/// One value of a field in protobuf's text format. A list in brackets gives one for each item.
struct TextField {
  enum class Kind : std::uint8_t { Word, String, Message };

  std::string_view name;
  Kind kind = Kind::Message;
  std::string_view spelling;  ///< Of a word (a number or a name), or of a string with its quotes.
  std::string bytes;          ///< Of a string.
  std::vector<TextField> fields;
};

/// The fields of the message that `text` is. They point into it. Throws a SyntaxError.
std::vector<TextField> parse_protobuf_text(std::string_view text);

/// The bytes that the text between a string's quotes stands for. Throws a SyntaxError whose place
/// counts from `offset`.
std::string unescape_protobuf_string(std::string_view text, std::size_t offset);

}  // namespace tsrun::grammar
