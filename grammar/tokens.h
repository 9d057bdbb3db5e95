#pragma once

// What the expression and declaration grammars share. Only files in grammar/ include this.

#include <boost/spirit/home/x3.hpp>
#include <string_view>

#include "core/text.h"
#include "grammar/syntax_error.h"

namespace tsrun::grammar {

namespace x3 = boost::spirit::x3;

/// One byte that `Test` accepts. Spirit's own classes depend on the locale, or reject UTF-8.
template <bool (*Test)(unsigned char)>
struct ByteClass : x3::char_parser<ByteClass<Test>> {
  using attribute_type = x3::unused_type;
  static constexpr bool has_attribute = false;

  template <class Context>
  bool test(char c, const Context& /*context*/) const {
    return Test(static_cast<unsigned char>(c));
  }
};

constexpr bool is_any(unsigned char /*c*/) { return true; }
constexpr bool is_digit(unsigned char c) { return c >= '0' && c <= '9'; }
constexpr bool is_blank(unsigned char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
constexpr bool starts_name(unsigned char c) {
  return c == '_' || c >= 0x80 || ((c | 0x20U) >= 'a' && (c | 0x20U) <= 'z');
}
constexpr bool continues_name(unsigned char c) { return starts_name(c) || is_digit(c); }

inline constexpr ByteClass<is_any> any_byte;
inline constexpr ByteClass<is_digit> digit;
// Text that is pasted from a web page often holds no-break spaces.
inline const auto no_break_space = x3::lit("\xc2\xa0");
inline const auto blank = ByteClass<is_blank>() | no_break_space;
inline const auto identifier =
    x3::lexeme[ByteClass<starts_name>() >> *(ByteClass<continues_name>() - no_break_space)];

/// Calls an action with the text that a parser matched. The grammars use no attributes, which
/// keeps them quick to compile.
template <class Subject, class Action>
struct OnMatch : x3::parser<OnMatch<Subject, Action>> {
  using attribute_type = x3::unused_type;
  static constexpr bool has_attribute = false;

  template <class Context, class RuleContext, class Attribute>
  bool parse(const char*& at, const char* const& end, const Context& context, RuleContext& rule,
             Attribute& /*attribute*/) const {
    x3::skip_over(at, end, context);
    const char* const start = at;
    if (!subject.parse(at, end, context, rule, x3::unused)) return false;
    action(context, std::string_view(start, at));
    return true;
  }

  Subject subject;
  Action action;
};

template <class Subject, class Action>
auto on(const Subject& subject, const Action& action) {
  const auto parser = x3::as_parser(subject);
  return OnMatch<decltype(parser), Action>{{}, parser, action};
}

/// An error for the first token at or after `at`: "expected <wanted>, but found '...'".
inline SyntaxError expected(std::string_view wanted, std::string_view text, const char* at) {
  auto begin = static_cast<std::size_t>(at - text.data());
  while (begin < text.size() && is_blank(text[begin])) ++begin;
  if (begin == text.size())
    return {cat("expected ", wanted, ", but the text ends here"), begin, begin};
  std::size_t end = begin + 1;
  while (end < text.size() && continues_name(text[begin]) && continues_name(text[end])) ++end;
  return {cat("expected ", wanted, ", but found '", text.substr(begin, end - begin), "'"), begin,
          end};
}

/// Parses all of `text`, skipping blanks. `rest` says what else might have followed.
template <class Parser>
void parse_whole(std::string_view text, const Parser& parser, std::string_view rest) {
  const char* at = text.data();
  const char* const end = at + text.size();
  try {
    x3::phrase_parse(at, end, x3::expect[parser], blank);
  } catch (const x3::expectation_failure<const char*>& failure) {
    throw expected(failure.which(), text, failure.where());
  }
  if (at != end) throw expected(rest, text, at);
}

/// `parser` under a name, for messages.
template <class Parser>
auto named(const char* name, const Parser& parser) {
  return x3::rule<Parser>(name) = parser;
}

}  // namespace tsrun::grammar
