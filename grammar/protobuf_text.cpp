#include "grammar/protobuf_text.h"

#include <charconv>

#include "core/unicode.h"
#include "grammar/tokens.h"

namespace tsrun::grammar {
namespace {

constexpr std::size_t deepest_nesting = 100;

/// Collects the fields as the parser meets them.
class Tree {
 public:
  explicit Tree(std::string_view text) : text_(text) {}

  void name(std::string_view name) { open_.back().name = name; }

  void word(std::string_view spelling) { add(TextField::Kind::Word).spelling = spelling; }

  void string(std::string_view quoted) {
    add(TextField::Kind::String).spelling = quoted;
    continue_string(quoted);
  }

  void continue_string(std::string_view quoted) {
    open_.back().fields.back().bytes +=
        unescape_protobuf_string(quoted.substr(1, quoted.size() - 2), offset_of(quoted) + 1);
  }

  void open(std::string_view bracket) {
    if (open_.size() > deepest_nesting) {
      throw SyntaxError{cat("messages are nested more than ", deepest_nesting, " deep"),
                        offset_of(bracket), offset_of(bracket) + 1};
    }
    add(TextField::Kind::Message).spelling = bracket;
    open_.emplace_back();
  }

  void close() {
    std::vector<TextField> fields = std::move(open_.back().fields);
    open_.pop_back();
    open_.back().fields.back().fields = std::move(fields);
  }

  std::vector<TextField> take() { return std::move(open_.front().fields); }

 private:
  struct Level {
    std::string_view name;  ///< Of the field that is being read.
    std::vector<TextField> fields;
  };

  TextField& add(TextField::Kind kind) {
    return open_.back().fields.emplace_back(TextField{open_.back().name, kind});
  }
  std::size_t offset_of(std::string_view part) const { return part.data() - text_.data(); }

  std::string_view text_;
  std::vector<Level> open_{1};
};

template <void (Tree::*method)(std::string_view)>
constexpr auto tell =
    [](const auto& context, std::string_view text) { (x3::get<Tree>(context).*method)(text); };
constexpr auto close = [](const auto& context, std::string_view /*text*/) {
  x3::get<Tree>(context).close();
};

constexpr bool is_in_word(unsigned char c) {
  return continues_name(c) || c == '.' || c == '+' || c == '-';
}

auto quoted_by(char quote) {
  const auto plain = any_byte - quote - '\n' - '\\';
  return x3::lit(quote) >> *(plain | ('\\' >> any_byte)) >>
         x3::expect[named("the string's closing quote", x3::lit(quote))];
}

const x3::rule<class Message> message = "a message";

const auto skipped = blank | ('#' >> *(any_byte - '\n' - '\r'));
const auto quoted = x3::lexeme[quoted_by('"') | quoted_by('\'')];
const auto strings = on(quoted, tell<&Tree::string>) >> *on(quoted, tell<&Tree::continue_string>);
const auto word = on(x3::lexeme[+ByteClass<is_in_word>()], tell<&Tree::word>);
const auto item = named("a value", message | strings | word);
const auto list =
    '[' >> -(item >> *(',' >> x3::expect[item])) >> x3::expect[named("',' or ']'", x3::lit(']'))];
const auto value = named("a value", list | item);
// Extensions, and the contents of an Any, are named in brackets.
const auto field_name = identifier | x3::lexeme['[' >> +(any_byte - ']' - '\n') >> ']'];
const auto field = on(field_name, tell<&Tree::name>) >>
                   x3::expect[named("':' or '{'", (':' >> x3::expect[value]) | message | list)] >>
                   -(x3::lit(',') | ';');
const auto message_def =
    (on('{', tell<&Tree::open>) >> *field >> x3::expect[named("a field or '}'", on('}', close))]) |
    (on('<', tell<&Tree::open>) >> *field >> x3::expect[named("a field or '>'", on('>', close))]);

BOOST_SPIRIT_DEFINE(message)

/// Takes up to `most` digits off the front of `text`. Gives -1 if there are none.
std::int64_t take_digits(std::string_view& text, std::size_t most, int base) {
  std::uint32_t code = 0;
  const std::string_view digits = text.substr(0, most);
  const auto [end, error] =
      std::from_chars(digits.data(), digits.data() + digits.size(), code, base);
  text.remove_prefix(end - text.data());
  return error == std::errc() ? std::int64_t{code} : -1;
}

/// `text` starts after the backslash. False if it is no escape.
bool take_escape(std::string_view& text, std::string& bytes) {
  constexpr std::string_view letters = "abfnrtv\\'\"?";
  constexpr std::string_view meanings = "\a\b\f\n\r\t\v\\'\"?";
  if (text.empty()) return false;
  const char letter = text[0];
  if (!is_digit(letter)) text.remove_prefix(1);
  if (letters.find(letter) != std::string_view::npos) {
    bytes += meanings[letters.find(letter)];
    return true;
  }
  if (letter == 'u' || letter == 'U') {
    const std::int64_t code = take_digits(text, letter == 'u' ? 4 : 8, 16);
    if (code < 0 || code > 0x10ffff) return false;
    append_utf8(bytes, static_cast<char32_t>(code));
    return true;
  }
  const std::int64_t code = is_digit(letter)                 ? take_digits(text, 3, 8)
                            : letter == 'x' || letter == 'X' ? take_digits(text, 2, 16)
                                                             : -1;
  bytes += static_cast<char>(code);
  return code >= 0;
}

}  // namespace

std::string unescape_protobuf_string(std::string_view text, std::size_t offset) {
  std::string bytes;
  for (std::string_view rest = text; !rest.empty();) {
    const std::size_t place = offset + text.size() - rest.size();
    const char first = rest[0];
    rest.remove_prefix(1);
    if (first != '\\') {
      bytes += first;
    } else if (!take_escape(rest, bytes)) {
      throw SyntaxError{"unknown escape in a string", place, place + 2};
    }
  }
  return bytes;
}

std::vector<TextField> parse_protobuf_text(std::string_view text) {
  Tree tree(text);
  const char* at = text.data();
  const char* const end = at + text.size();
  try {
    x3::phrase_parse(at, end, x3::with<Tree>(tree)[*field], skipped);
  } catch (const x3::expectation_failure<const char*>& failure) {
    SyntaxError error = expected(failure.which(), text, failure.where());
    if (error.begin == text.size()) error.hint = "the file is truncated: download or copy it again";
    throw SyntaxError(error);
  }
  if (at != end) throw expected("a field", text, at);
  return tree.take();
}

}  // namespace tsrun::grammar
