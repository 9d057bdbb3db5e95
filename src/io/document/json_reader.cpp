#include "io/document/json_reader.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "io/document/syntax_errors.h"
#include "io/text/characters.h"

namespace tsrun {
namespace {

bool is_space(char c) { return c == ' ' || c == '\n' || c == '\t' || c == '\r'; }

/// The length of the complete comment that `text` starts with, or 0.
std::size_t comment_length(std::string_view text) {
  if (text.starts_with("//")) return std::min(text.find_first_of("\r\n"), text.size());
  const std::size_t end = text.starts_with("/*") ? text.find("*/", 2) : npos;
  return end == npos ? 0 : end + 2;
}

/// The length of the string that `text` starts with, quotes included.
std::size_t string_length(std::string_view text) {
  std::size_t at = 1;
  while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
  return std::min(at + 1, text.size());
}

/// The length of the NaN or Infinity that `text` starts with, or 0.
std::size_t non_finite_length(std::string_view text) {
  return text.starts_with("NaN") ? 3 : text.starts_with("Infinity") ? 8 : 0;
}

/// Standard JSON with every token where it is in `text`: comments and trailing commas become
/// blanks, and NaN and Infinity become a zero of the same width.
std::string standardised(std::string_view text) {
  std::string out(text);
  std::size_t comma = npos;  // The last token, if it is a comma after a value.
  char previous = '[';
  for (std::size_t at = 0; at < text.size();) {
    const char c = text[at];
    std::size_t length = 1;
    if (is_digit(c)) {
      // Most of a large file is digits.
      while (at + length < text.size() && is_digit(text[at + length])) ++length;
      comma = npos;
      previous = c;
    } else if (const std::size_t comment = c == '/' ? comment_length(text.substr(at)) : 0) {
      out.replace(at, comment, comment, ' ');
      length = comment;
    } else if (!is_space(c)) {
      if (c == '"') length = string_length(text.substr(at));
      if ((c == ']' || c == '}') && comma != npos) out[comma] = ' ';
      if (const std::size_t word = c == 'N' || c == 'I' ? non_finite_length(text.substr(at)) : 0) {
        out.replace(at, word, std::string_view("0.000000").substr(0, word));
        length = word;
      }
      comma = c == ',' && previous != '[' && previous != '{' && previous != ',' ? at : npos;
      previous = c;
    }
    at += length;
  }
  return out;
}

/// Reads through a position that its owner can watch: SAX events carry none.
struct CountingIterator {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  const char** position;

  reference operator*() const { return **position; }
  CountingIterator& operator++() {
    ++*position;
    return *this;
  }
  bool operator==(const CountingIterator& other) const { return *position == *other.position; }
};

/// The SAX handler; nlohmann-json fixes the names of its public functions.
class JsonReader {
 public:
  JsonReader(std::string_view text, DocBuilder& builder)
      : original_(text), text_(standardised(text)), position_(text_.data()), builder_(builder) {}

  std::optional<Error> read() {
    const char* end = text_.data() + text_.size();
    const bool parsed =
        nlohmann::json::sax_parse(CountingIterator{&position_}, CountingIterator{&end}, this);
    // The parser takes a zero byte for the end.
    if (parsed && text_.find('\0') != npos) fail("");
    return std::move(error_);
  }

  bool null() { return add(builder_.null(token())); }
  bool boolean(bool value) { return add(builder_.boolean(value, token())); }
  bool number_integer(std::int64_t value) { return add(builder_.integer(value, number_token())); }
  bool number_unsigned(std::uint64_t value) {
    return add(builder_.unsigned_integer(value, number_token()));
  }
  bool number_float(double value, const std::string& /*digits*/) {
    const std::size_t previous_end = last_end_;
    const DocBuilder::Place place = number_token();
    const std::string_view written = original_.substr(place.begin, place.end - place.begin);
    if (written == std::string_view(text_).substr(place.begin, written.size())) {
      return add(builder_.floating(value, place));
    }
    using Limits = std::numeric_limits<double>;
    if (written == "NaN" || written == "-NaN") {
      return add(builder_.floating(Limits::quiet_NaN(), place));
    }
    if (written == "Infinity" || written == "-Infinity") {
      return add(builder_.floating(std::copysign(Limits::infinity(), value), place));
    }
    last_end_ = previous_end;
    return fail("");
  }
  bool string(std::string& value) { return add(builder_.string(std::move(value), token())); }
  bool key(std::string& name) { return string(name); }
  static bool binary(nlohmann::json::binary_t& /*bytes*/) { return false; }
  bool start_object(std::size_t /*size*/) { return open(Doc::Kind::Map); }
  bool start_array(std::size_t /*size*/) { return open(Doc::Kind::List); }
  bool end_object() { return add(builder_.close(token().end)); }
  bool end_array() { return end_object(); }
  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const std::exception& error) {
    return fail(error.what());
  }

 private:
  std::size_t consumed() const { return position_ - text_.data(); }

  DocBuilder::Place token_ending_at(std::size_t end) {
    std::size_t begin = std::exchange(last_end_, end);
    while (is_space(text_[begin]) || text_[begin] == ',' || text_[begin] == ':') ++begin;
    return {begin, end};
  }

  DocBuilder::Place token() { return token_ending_at(consumed()); }

  /// The parser reads one character past a number, unless the text ends there.
  DocBuilder::Place number_token() {
    const bool ends_text = is_digit(position_[-1]) && *position_ == '\0';
    return token_ending_at(consumed() - (ends_text ? 0 : 1));
  }

  bool add(Doc value) {
    builder_.add(std::move(value));
    return true;
  }

  bool open(Doc::Kind kind) {
    builder_.open(kind, token());
    return true;
  }

  bool fail(std::string_view complaint) {
    error_ = json_error({.accepted = builder_.span({last_end_, last_end_}),
                         .standard_text = text_,
                         .stopped_at = consumed(),
                         .open = builder_.innermost(),
                         .expects_key = builder_.expects_key(),
                         .complaint = complaint});
    return false;
  }

  std::string_view original_;
  std::string text_;
  const char* position_;
  std::size_t last_end_ = 0;
  DocBuilder& builder_;
  std::optional<Error> error_;
};

}  // namespace

std::optional<Error> read_json(std::string_view text, DocBuilder& builder) {
  return JsonReader(text, builder).read();
}

std::size_t skip_json_blanks(std::string_view text, std::size_t at) {
  while (at < text.size()) {
    const std::size_t length = is_space(text[at]) ? 1 : comment_length(text.substr(at));
    if (length == 0) break;
    at += length;
  }
  return at;
}

}  // namespace tsrun
