#include "grammar/declarations.h"

#include "grammar/tokens.h"

namespace tsrun::grammar {

TypeSyntax parse_type(std::string_view text) {
  TypeSyntax type;
  const auto set_dtype = [&](auto& context) { type.dtype = matched(context); };
  const auto open_shape = [&](auto& /*context*/) { type.dimensions.emplace(); };
  const auto add_dimension = [&](auto& context) { type.dimensions->push_back(matched(context)); };

  const auto size = x3::raw[identifier | x3::lexeme[+digit] | '?' | "-1"][add_dimension];
  const auto sizes = named("a size, a name or ?", size) > *(',' >> size) > -x3::lit(',');
  const auto shape = x3::lit('[')[open_shape] > named("a size, a name, ? or ']'", ']' | (sizes > named("',' or ']'", x3::lit(']'))));
  parse_whole(text, named("a type such as float32[N, 4]", identifier[set_dtype] >> -shape), "'['");
  return type;
}

Heading parse_heading(std::string_view text) {
  Heading heading;
  const auto set_name = [&](auto& context) { heading.name = matched(context); };
  const auto add_parameter = [&](auto& context) { heading.parameters.push_back(matched(context)); };

  const auto parameters = -(identifier[add_parameter] % ',');
  const auto whole = identifier[set_name] > '(' > parameters > named("a parameter's name or ')'", x3::lit(')'));
  parse_whole(text, named("a heading such as dense(x, w, b)", whole), "nothing after the ')'");
  return heading;
}

std::vector<std::string_view> parse_name_list(std::string_view text) {
  std::vector<std::string_view> names;
  if (text.find(',') == std::string_view::npos) return names;
  const auto add_name = [&](auto& context) { names.push_back(matched(context)); };
  const char* at = text.data();
  const auto list = (identifier[add_name] % ',') >> -x3::lit(',') >> x3::eoi;
  if (!x3::phrase_parse(at, text.data() + text.size(), list, blank)) names.clear();
  return names;
}

}  // namespace tsrun::grammar
