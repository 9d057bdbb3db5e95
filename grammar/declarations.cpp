#include "grammar/declarations.h"

#include "grammar/tokens.h"

namespace tsrun::grammar {

TypeSyntax parse_type(std::string_view text) {
  TypeSyntax type;
  const auto set_dtype = [&](auto& /*context*/, std::string_view token) { type.dtype = token; };
  const auto open_shape = [&](auto&, std::string_view) { type.dimensions.emplace(); };
  const auto add_dimension = [&](auto& /*context*/, std::string_view token) {
    type.dimensions->push_back(token);
  };

  const auto size = on(identifier | x3::lexeme[+digit] | '?' | "-1", add_dimension);
  const auto sizes = named("a size, a name or ?", size) > *(',' >> size) > -x3::lit(',');
  const auto shape = on('[', open_shape) > named("a size, a name, ? or ']'",
                                                 ']' | (sizes > named("',' or ']'", x3::lit(']'))));
  parse_whole(text, named("a type such as float32[N, 4]", on(identifier, set_dtype) >> -shape),
              "'['");
  return type;
}

Heading parse_heading(std::string_view text) {
  const auto error_at = [&](std::string_view token, std::string message, std::string hint) {
    const auto begin = static_cast<std::size_t>(token.data() - text.data());
    return SyntaxError{std::move(message), begin, begin + token.size(), std::move(hint)};
  };
  Expression call = parse_expression(text);
  if (call.kind != Expression::Kind::Call)
    throw error_at(text, "expected a heading such as dense(x, w, b)", "");
  Heading heading{call.token};
  for (Expression& child : call.children) {
    if (!child.label.empty()) {
      heading.parameters.push_back({child.label, std::move(child)});
    } else if (child.kind != Expression::Kind::Name) {
      throw error_at(child.whole, cat("expected a parameter's name, but found '", child.whole, "'"),
                     "");
    } else if (!heading.parameters.empty() && heading.parameters.back().fallback) {
      throw error_at(
          child.whole,
          cat("'", child.token, "' has no default, but follows a parameter that has one"),
          "put those with defaults last");
    } else {
      heading.parameters.push_back({child.token});
    }
  }
  return heading;
}

std::vector<std::string_view> parse_name_list(std::string_view text) {
  std::vector<std::string_view> names;
  if (text.find(',') == std::string_view::npos) return names;
  const auto add_name = [&](auto& /*context*/, std::string_view token) { names.push_back(token); };
  const char* at = text.data();
  const auto list = (on(identifier, add_name) % ',') >> -x3::lit(',') >> x3::eoi;
  if (!x3::phrase_parse(at, text.data() + text.size(), list, blank)) names.clear();
  return names;
}

}  // namespace tsrun::grammar
