#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>

// How values are written in cells.

namespace tsrun::csv {

/// Whether all of `text` is a `T` as programs write it.
template <class T>
bool read_plain(std::string_view text, T& out) {
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), out);
  return failure == std::errc() && end == text.end();
}

/// What a number shows about the decimal mark of its column.
struct Marks {
  char decimal = 0;  ///< '.' or ',', or 0 if it shows nothing.
  /// Whether that mark might as well separate thousands, as in 1,234 and 1.234.
  bool is_doubtful = false;
};

/// If `cell` is a number, writes it to `plain` as read_plain() takes it. It may have a sign, either
/// decimal mark, groups of thousands and an exponent, or be nan or inf.
std::optional<Marks> respell_number(std::string_view cell, std::string& plain);

bool is_number(std::string_view cell);

/// True or false, in any letter case.
std::optional<bool> truth_of(std::string_view cell);

inline bool is_value(std::string_view cell) { return is_number(cell) || truth_of(cell); }

/// Whether a cell is empty, or holds what a program writes for no value, such as NA.
bool is_missing(std::string_view cell);

/// What people type for no value. It may as well mean zero, or stand in a row of units.
inline bool is_placeholder(std::string_view cell) { return cell == "-" || cell == "?"; }

inline bool is_text(std::string_view cell) {
  return !is_missing(cell) && !is_placeholder(cell) && !is_value(cell);
}

}  // namespace tsrun::csv
