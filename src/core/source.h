#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace tsrun {

/// Text that the user wrote: a file, standard input or a command-line argument.
struct Source {
  std::string name;
  std::string text;  ///< UTF-8, without a byte-order mark.
};

using SourcePtr = std::shared_ptr<const Source>;

inline SourcePtr make_source(std::string name, std::string text) {
  return std::make_shared<const Source>(Source{std::move(name), std::move(text)});
}

/// A range of bytes in a source. Without a source it stands for no place.
struct Span {
  SourcePtr source;
  std::uint32_t begin = 0;
  std::uint32_t end = 0;

  explicit operator bool() const { return source != nullptr; }
  std::string_view text() const {
    return std::string_view(source->text).substr(begin, end - begin);
  }
};

/// "file:line:column", counted from 1 and in characters.
std::string place_of(const Span& span);

/// Two lines: the source line, cut to fit around the span, and a caret under the span.
struct Excerpt {
  std::string line;
  std::string caret;
};
Excerpt excerpt_of(const Span& span);

}  // namespace tsrun
