#include "core/text.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>

#include "core/unicode.h"

namespace tsrun {
namespace {

/// Insertions, deletions, replacements and swaps of neighbours that turn `a` into `b`.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> old(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row[b.size()];
}

bool is_control(std::string_view character) {
  const auto first = static_cast<unsigned char>(character[0]);
  const bool is_c1 = first == 0xc2 && static_cast<unsigned char>(character[1]) < 0xa0;
  return first < 0x20 || first == 0x7f || is_c1;
}

/// The length of the character that `text` starts with, or 0 for a stray byte.
std::size_t read_character(std::string_view text, utf8proc_int32_t& code) {
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  return std::max<utf8proc_ssize_t>(utf8proc_iterate(bytes, std::ssize(text), &code), 0);
}

}  // namespace

void append(std::string& out, std::string_view text) { out += text; }

void append(std::string& out, double number) {
  std::array<char, 32> buffer{};
  out.append(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), number).ptr);
}

void append(std::string& out, DType dtype) { out += name_of(dtype); }

void append(std::string& out, const Ints& dims) {
  out += '[';
  for (std::size_t i = 0; i < dims.size(); ++i) out += cat(i == 0 ? "" : ", ", dims[i]);
  out += ']';
}

void append(std::string& out, const TensorType& type) { out += cat(type.dtype, type.shape); }

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string out;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) out += separator;
    out += parts[i];
  }
  return out;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces(1);
  for (const char c : text) {
    if (c == separator) {
      pieces.emplace_back();
    } else {
      pieces.back() += c;
    }
  }
  return pieces;
}

std::string join_some(const std::vector<std::string>& parts, std::size_t most) {
  if (parts.size() <= most) return join(parts);
  return cat(join({parts.begin(), parts.begin() + most}), " and ", parts.size() - most, " more");
}

std::string counted(std::int64_t count, std::string_view noun) {
  return cat(count, " ", noun, count == 1 ? "" : "s");
}

std::string fixed(double number, int decimals) {
  std::array<char, 400> buffer{};
  return {
      buffer.data(),
      std::to_chars(buffer.begin(), buffer.end(), number, std::chars_format::fixed, decimals).ptr};
}

std::string significant(double number, int digits) {
  if (std::isnan(number)) return "nan";
  std::array<char, 32> buffer{};
  return {
      buffer.data(),
      std::to_chars(buffer.begin(), buffer.end(), number, std::chars_format::general, digits).ptr};
}

std::string byte_size(std::size_t bytes) {
  if (bytes < 1024) return cat(bytes, " B");
  constexpr std::array units = {"KiB", "MiB", "GiB", "TiB", "PiB"};
  double size = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; size >= 1024 && unit + 1 < units.size(); ++unit) size /= 1024;
  return cat(fixed(size, 1), " ", units[unit]);
}

std::string lower_case(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    utf8proc_int32_t code = 0;
    const std::size_t length = (text[0] & 0x80) == 0 ? 0 : read_character(text, code);
    if (length == 0) {
      out += text[0] >= 'A' && text[0] <= 'Z' ? static_cast<char>(text[0] - 'A' + 'a') : text[0];
    } else {
      // By way of the capital, since two small letters may share one, as σ and ς do.
      append_utf8(out, utf8proc_tolower(utf8proc_toupper(code)));
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return out;
}

std::size_t utf8_length(std::string_view text) {
  if (text.empty()) return 0;
  utf8proc_int32_t code = 0;
  return (text[0] & 0x80) == 0 ? 1 : read_character(text, code);
}

bool is_utf8(std::string_view text) {
  while (const std::size_t length = utf8_length(text)) text.remove_prefix(length);
  return text.empty();
}

std::size_t character_count(std::string_view text) {
  std::size_t count = 0;
  for (; !text.empty(); ++count) text.remove_prefix(std::max<std::size_t>(utf8_length(text), 1));
  return count;
}

std::string printable(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string out;
  while (!text.empty()) {
    const std::size_t length = utf8_length(text);
    const std::string_view character = text.substr(0, std::max<std::size_t>(length, 1));
    if (length > 0 && !is_control(character)) {
      out += character;
    } else {
      for (const unsigned char c : character) out += cat("\\x", digits[c >> 4], digits[c & 15]);
    }
    text.remove_prefix(character.size());
  }
  return out;
}

std::optional<std::string> closest(std::string_view word,
                                   const std::vector<std::string>& candidates) {
  constexpr std::size_t longest_compared = 256;
  if (word.size() > longest_compared) return std::nullopt;
  const std::string wanted = lower_case(word);
  std::size_t best = std::min<std::size_t>((word.size() + 1) / 3, 4) + 1;
  std::optional<std::string> found;
  for (const std::string& candidate : candidates) {
    if (candidate.size() >= word.size() + best || word.size() >= candidate.size() + best) continue;
    const std::size_t distance = edit_distance(wanted, lower_case(candidate));
    if (distance < best && candidate != word) {
      best = distance;
      found = candidate;
    }
  }
  return found;
}

std::string suggestion(std::string_view word, const std::vector<std::string>& candidates,
                       std::string_view list_intro) {
  if (const auto near = closest(word, candidates)) return cat("did you mean '", *near, "'?");
  if (list_intro.empty() || candidates.empty()) return {};
  return cat(list_intro, " ", join_some(candidates, 20));
}

}  // namespace tsrun
