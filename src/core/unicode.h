#pragma once

#include <string>
#include <string_view>

namespace tsrun {

/// Appends one character as UTF-8. Returns false, appending nothing, if `code` is no character.
bool append_utf8(std::string& out, char32_t code);

/// The characters of well-formed UTF-8.
std::u32string code_points(std::string_view utf8);

/// `text`, or its first few dozen characters and "...": for quoting it in a message.
std::string abridged(std::string_view text);

}  // namespace tsrun
