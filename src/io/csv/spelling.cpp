#include "io/csv/spelling.h"

#include <algorithm>
#include <array>

#include "io/csv/splitter.h"
#include "io/text/characters.h"

namespace tsrun::csv {
namespace {

bool skip(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

std::size_t leading_digits(std::string_view text) {
  return std::ranges::find_if_not(text, is_digit) - text.begin();
}

/// Moves the digits at the start of `text` to `plain`, and counts them.
std::size_t take_digits(std::string_view& text, std::string& plain) {
  const std::size_t count = leading_digits(text);
  plain += text.substr(0, count);
  text.remove_prefix(count);
  return count;
}

/// Takes the groups of three digits at the start of `text`. Returns what separates them.
std::string_view take_groups(std::string_view& text, std::string& plain) {
  static constexpr std::array<std::string_view, 8> marks = {",",      ".",      " ", "\u00a0",
                                                            "\u202f", "\u2009", "'", "\u2019"};
  for (const std::string_view mark : marks) {
    const auto has_group = [&] {
      return text.starts_with(mark) && leading_digits(text.substr(mark.size())) == 3;
    };
    if (!has_group()) continue;
    // In 1.234e5 the mark is a decimal one.
    if (text.size() > 4 && (text[4] == 'e' || text[4] == 'E')) break;
    while (has_group() && skip(text, mark)) take_digits(text, plain);
    return mark;
  }
  return {};
}

/// Takes what is left of `text`, if that is nothing or an exponent.
bool take_exponent(std::string_view text, std::string& plain) {
  if (text.empty()) return true;
  if (!skip(text, "e") && !skip(text, "E")) return false;
  plain += skip(text, "-") ? "e-" : "e";
  if (plain.back() == 'e') skip(text, "+");
  return take_digits(text, plain) > 0 && text.empty();
}

bool equals_in_any_case(std::string_view text, std::string_view lower) {
  return std::ranges::equal(text, lower, [](char a, char b) { return (a | 0x20) == b; });
}

std::optional<Marks> respell_digits(std::string_view text, std::string& plain) {
  const bool starts_with_zero = text.starts_with('0');
  std::size_t digits = take_digits(text, plain);
  Marks marks;
  if (digits >= 1 && digits <= 3 && !starts_with_zero) {
    const bool has_one_group = text.size() == 4;
    const std::string_view group = take_groups(text, plain);
    if (group == "," || group == ".") {
      if (has_one_group) {
        plain.insert(plain.size() - 3, 1, '.');
        return Marks{group[0], true};
      }
      marks.decimal = group == "," ? '.' : ',';
    }
  }
  if (text.starts_with('.') || text.starts_with(',')) {
    if (marks.decimal != 0 && marks.decimal != text[0]) return std::nullopt;
    marks.decimal = text[0];
    text.remove_prefix(1);
    plain += '.';
    const std::size_t decimals = take_digits(text, plain);
    if (decimals == 0 && marks.decimal == ',') return std::nullopt;
    digits += decimals;
  }
  if (digits == 0 || !take_exponent(text, plain)) return std::nullopt;
  return marks;
}

}  // namespace

std::optional<Marks> respell_number(std::string_view cell, std::string& plain) {
  if (cell.empty()) return std::nullopt;
  if (!is_digit(cell.front()) || !is_digit(cell.back())) cell = trimmed(cell);
  plain.clear();
  if (skip(cell, "-") || skip(cell, "\u2212")) plain += '-';
  if (plain.empty()) skip(cell, "+");
  for (const std::string_view name : {"nan", "inf", "infinity"}) {
    if (!equals_in_any_case(cell, name)) continue;
    plain += name;
    return Marks{};
  }
  return respell_digits(cell, plain);
}

bool is_number(std::string_view cell) {
  std::string plain;
  return respell_number(cell, plain).has_value();
}

std::optional<bool> truth_of(std::string_view cell) {
  if (equals_in_any_case(cell, "true")) return true;
  if (equals_in_any_case(cell, "false")) return false;
  return std::nullopt;
}

bool is_missing(std::string_view cell) {
  static constexpr std::array<std::string_view, 9> signs = {"",     "NA",   "N/A",  "n/a", "#N/A",
                                                            "<NA>", "null", "NULL", "None"};
  return std::ranges::find(signs, cell) != signs.end();
}

}  // namespace tsrun::csv
