#include "io/csv/splitter.h"

#include <algorithm>
#include <cstring>

#include "core/error.h"
#include "io/text/encoding.h"

namespace tsrun::csv {
namespace {

bool is_ascii(std::string_view text) {
  std::uint64_t bits = 0;
  for (; text.size() >= sizeof bits; text.remove_prefix(sizeof bits)) {
    std::uint64_t word = 0;
    std::memcpy(&word, text.data(), sizeof word);
    bits |= word;
  }
  for (const unsigned char byte : text) bits |= byte;
  return (bits & 0x8080808080808080U) == 0;
}

/// A quick test that rules out all that trimmed() drops.
bool is_visible_ascii(char c) { return static_cast<signed char>(c) > ' '; }

/// The quote that ends a cell whose text starts at `at`, or else `end`.
const char* closing_quote(const char* at, const char* end) {
  at = std::find(at, end, '"');
  while (at != end && at[1] == '"') at = std::find(at + 2, end, '"');
  return at;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\u00a0"}) {
      while (text.starts_with(space)) text.remove_prefix(space.size());
      while (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

Splitter::Splitter(char separator) : separator_(separator) {
  for (const unsigned char c : {separator, '\r', '\n'}) ends_cell_[c] = true;
  if (separator == ' ') ends_cell_['\t'] = true;
}

std::size_t Splitter::split(std::string_view text) {
  cells_.clear();
  escaped_.clear();
  lines_ = 1;
  has_quotes_ = false;
  const char* const end = text.data() + text.size();
  const char* at = text.data();
  do {
    at = skip_spaces(at);
    at = *at == '"' ? take_quoted(at, end) : take_plain(at);
    if (at == end) return 0;
  } while (pass_separator(at));
  if (at[-1] == '\r' && at != end && *at == '\n') ++at;
  const std::size_t size = at - text.data();
  if (!escaped_.empty()) unescape(size);
  return size;
}

void Splitter::mend_encoding(std::string_view record) {
  if (is_ascii(record) || is_utf8(record)) return;
  // Nothing after this can be taken for a byte-order mark.
  constexpr std::string_view lead = "  ";
  try {
    mended_ = decode_source({}, cat(lead, record));
  } catch (const Error& error) {
    // Its place is counted from the start of the record.
    throw Error(error.message()).hint("save the file as UTF-8");
  }
  split(std::string_view(mended_->text).substr(lead.size()));
}

const char* Splitter::skip_spaces(const char* at) const {
  while ((*at == ' ' || *at == '\t') && (*at != separator_ || separator_ == ' ')) ++at;
  return at;
}

/// Moves past what ends a cell, and returns whether another follows.
bool Splitter::pass_separator(const char*& at) const {
  if (separator_ != ' ') return *at++ == separator_;
  at = skip_spaces(at);
  if (*at != '\r' && *at != '\n') return true;
  ++at;
  return false;
}

// These two add a cell, and return where it ends.

const char* Splitter::take_plain(const char* at) {
  const char* const start = at;
  while (!ends_cell_[static_cast<unsigned char>(*at)]) ++at;
  std::string_view& cell = cells_.emplace_back(start, at - start);
  if (at != start && !(is_visible_ascii(*start) && is_visible_ascii(at[-1]))) cell = trimmed(cell);
  return at;
}

const char* Splitter::take_quoted(const char* quote, const char* end) {
  const char* const closing = closing_quote(quote + 1, end);
  if (closing == end) return end;
  const char* const after = separator_ == ' ' ? closing + 1 : skip_spaces(closing + 1);
  if (!ends_cell_[static_cast<unsigned char>(*after)]) return take_plain(quote);
  const auto is_escape = [](char c) { return c == '"' || c == '\r' || c == '\n'; };
  if (std::any_of(quote + 1, closing, is_escape)) escaped_.push_back(cells_.size());
  cells_.emplace_back(quote + 1, closing);
  has_quotes_ = true;
  return after;
}

void Splitter::unescape(std::size_t record_size) {
  unescaped_.clear();
  // With room for all, the cells that point into it stay valid.
  unescaped_.reserve(record_size);
  for (const std::size_t index : escaped_) {
    const std::string_view cell = cells_[index];
    const std::size_t start = unescaped_.size();
    for (std::size_t i = 0; i < cell.size(); ++i) {
      if (cell[i] == '"' || cell.substr(i, 2) == "\r\n") ++i;
      unescaped_ += cell[i] == '\r' ? '\n' : cell[i];
      if (unescaped_.back() == '\n') ++lines_;
    }
    cells_[index] = std::string_view(unescaped_).substr(start);
  }
}

}  // namespace tsrun::csv
