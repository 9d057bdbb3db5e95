#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/shape.h"

// Building text. Nothing here depends on the locale.

namespace tsrun {

void append(std::string& out, std::string_view text);
void append(std::string& out, double number);           ///< The shortest text that reads back.
void append(std::string& out, DType dtype);             ///< float32
void append(std::string& out, const Ints& dims);        ///< [2, 3]
void append(std::string& out, const TensorType& type);  ///< float32[2, 3]

template <std::integral T>
void append(std::string& out, T value) {
  if constexpr (std::same_as<T, char>) {
    out += value;
  } else {
    out += std::to_string(value);
  }
}

/// The parts, one after another.
template <class... Parts>
std::string cat(const Parts&... parts) {
  std::string out;
  (append(out, parts), ...);
  return out;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");

/// The pieces between the separators: always one more than there are of those.
std::vector<std::string> split(std::string_view text, char separator);

/// Like join, but only the first `most`, and then how many more there are.
std::string join_some(const std::vector<std::string>& parts, std::size_t most = 12);

/// "1 kernel", "2 kernels".
std::string counted(std::int64_t count, std::string_view noun);

/// `number` with that many digits after the point.
std::string fixed(double number, int decimals);

/// `number` rounded to that many significant digits, as %g writes it.
std::string significant(double number, int digits);

/// "512 B", "1.5 MiB".
std::string byte_size(std::size_t bytes);

/// In any script, so that names can be compared whatever their letter case. Stray bytes stay.
std::string lower_case(std::string_view text);

/// The length of the well-formed UTF-8 character that `text` starts with, or 0.
std::size_t utf8_length(std::string_view text);
bool is_utf8(std::string_view text);

/// How many characters `text` has; a stray byte counts as one.
std::size_t character_count(std::string_view text);

/// Users' text made safe for a terminal: control characters and stray bytes become \xNN.
std::string printable(std::string_view text);

/// The candidate that `word` is most likely a misspelling of.
std::optional<std::string> closest(std::string_view word,
                                   const std::vector<std::string>& candidates);

/// A hint for an unknown `word`: "did you mean 'x'?", or else `list_intro` and the candidates.
/// Empty if there is no near candidate and no `list_intro`.
std::string suggestion(std::string_view word, const std::vector<std::string>& candidates,
                       std::string_view list_intro = {});

}  // namespace tsrun
