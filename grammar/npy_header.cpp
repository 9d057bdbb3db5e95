#include "grammar/npy_header.h"

#include <boost/spirit/home/x3.hpp>

namespace tsrun {

std::optional<NpyHeader> parse_npy_header(std::string_view text) {
  namespace x3 = boost::spirit::x3;
  using x3::lit;

  NpyHeader header;
  const auto set_descr = [&](auto& context) {
    header.descr.emplace(x3::_attr(context).begin() + 1, x3::_attr(context).end() - 1);
  };
  const auto set_structured = [&](auto&) { header.is_structured = true; };
  const auto set_fortran = [&](auto&) { header.fortran_order = true; };
  const auto set_row_major = [&](auto&) { header.fortran_order = false; };
  const auto start_shape = [&](auto&) { header.shape.emplace(); };
  const auto add_size = [&](auto& context) { header.shape->push_back(x3::_attr(context)); };

  const auto quote = lit('\'') | lit('"');
  const auto key = [&](const char* name) { return quote >> lit(name) >> quote >> ':'; };
  const auto string = x3::raw[quote >> *(x3::char_ - quote) >> quote];
  // Python 2 wrote sizes such as 3L.
  const auto size = x3::int64[add_size] >> -lit('L');

  const auto descr = key("descr") >> (string[set_descr] | lit('[')[set_structured]);
  const auto order =
      key("fortran_order") >> (lit("True")[set_fortran] | lit("False")[set_row_major]);
  const auto shape = key("shape") >> lit('(')[start_shape] >> -(size % ',') >> -lit(',') >> ')';
  const auto dictionary = '{' >> ((descr | order | shape) % ',') >> -lit(',') >> '}' >> x3::eoi;

  const auto blank = lit(' ') | lit('\n');
  const auto* at = text.begin();
  if (x3::phrase_parse(at, text.end(), dictionary, blank) || header.is_structured) return header;
  return std::nullopt;
}

}  // namespace tsrun
