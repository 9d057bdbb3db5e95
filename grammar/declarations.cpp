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
  Heading heading;
  const auto set_name = [&](auto& /*context*/, std::string_view token) { heading.name = token; };
  const auto add_parameter = [&](auto& /*context*/, std::string_view token) {
    heading.parameters.push_back(token);
  };

  const auto parameters = -(on(identifier, add_parameter) % ',');
  const auto whole = on(identifier, set_name) > '(' > parameters >
                     named("a parameter's name or ')'", x3::lit(')'));
  parse_whole(text, named("a heading such as dense(x, w, b)", whole), "nothing after the ')'");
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
