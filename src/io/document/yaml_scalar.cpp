#include "io/document/yaml_scalar.h"

#include <charconv>
#include <limits>

#include "core/unicode.h"
#include "io/document/base64.h"
#include "io/text/characters.h"

namespace tsrun {
namespace {

using Place = DocBuilder::Place;

template <class T>
std::optional<T> whole_integer(std::string_view text, int base) {
  T value = 0;
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), value, base);
  return failure == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

std::string_view without_sign(std::string_view text) {
  return text.substr(text.starts_with('-') || text.starts_with('+') ? 1 : 0);
}

std::optional<Doc> integer(std::string_view text, Place place, const DocBuilder& builder) {
  if (text.starts_with('-')) {
    const auto value = whole_integer<std::int64_t>(text, 10);
    return value ? std::optional(builder.integer(*value, place)) : std::nullopt;
  }
  const int base = text.starts_with("0x") ? 16 : text.starts_with("0o") ? 8 : 10;
  const auto value =
      whole_integer<std::uint64_t>(base == 10 ? without_sign(text) : text.substr(2), base);
  return value ? std::optional(builder.unsigned_integer(*value, place)) : std::nullopt;
}

/// Whether a number that float64 cannot hold is too close to zero, and not too far from it.
bool is_tiny(std::string_view digits) {
  const std::size_t exponent = digits.find_first_of("eE");
  return exponent == std::string_view::npos ? digits[0] == '0' || digits[0] == '.'
                                            : digits[exponent + 1] == '-';
}

std::optional<Doc> floating(std::string_view text, Place place, const DocBuilder& builder) {
  using Limits = std::numeric_limits<double>;
  const std::string_view digits = without_sign(text);
  double value = 0;
  if (text == ".nan" || text == ".NaN" || text == ".NAN") {
    value = Limits::quiet_NaN();
  } else if (digits == ".inf" || digits == ".Inf" || digits == ".INF") {
    value = Limits::infinity();
  } else {
    if (digits.empty() || (!is_digit(digits[0]) && digits[0] != '.')) return std::nullopt;
    const auto [end, failure] = std::from_chars(digits.begin(), digits.end(), value);
    if (end != digits.end()) return std::nullopt;
    if (failure != std::errc() && !is_tiny(digits)) {
      throw Error("the number ", abridged(text), " is too large for float64")
          .at(builder.span(place))
          .hint("if it is text, put it in quotes");
    }
  }
  return builder.floating(text[0] == '-' ? -value : value, place);
}

Doc resolve(std::string_view text, Place place, const DocBuilder& builder) {
  if (auto number = integer(text, place, builder)) return *std::move(number);
  if (auto number = floating(text, place, builder)) return *std::move(number);
  if (text.empty() || text == "~" || text == "null" || text == "Null" || text == "NULL") {
    return builder.null(place);
  }
  if (text == "true" || text == "True" || text == "TRUE") return builder.boolean(true, place);
  if (text == "false" || text == "False" || text == "FALSE") return builder.boolean(false, place);
  return builder.string(std::string(text), place);
}

Doc tagged(std::string_view text, std::string_view tag, Place place, const DocBuilder& builder) {
  const auto mismatch = [&] {
    return Error("'", abridged(text), "' is not a valid ", tag).at(builder.span(place));
  };
  if (tag == "!!str" || tag == "!") return builder.string(std::string(text), place);
  if (tag == "!!binary" || tag == "!binary") {
    auto bytes = from_base64(text);
    if (!bytes) throw mismatch().hint("it must be base64");
    return builder.string(*std::move(bytes), {place.begin, place.end});
  }
  if (tag == "!!float") {
    if (auto number = floating(text, place, builder)) return *std::move(number);
    throw mismatch();
  }
  if (tag != "!!int" && tag != "!!bool" && tag != "!!null") {
    throw unknown_tag(tag, builder.span(place));
  }
  using Kind = Doc::Kind;
  Doc value = resolve(text, place, builder);
  if (!value.is(tag == "!!int" ? Kind::Integer : tag == "!!bool" ? Kind::Bool : Kind::Null)) {
    throw mismatch();
  }
  return value;
}

}  // namespace

Doc yaml_scalar(std::string_view text, std::string_view tag, Place place,
                const DocBuilder& builder) {
  if (!tag.empty()) return tagged(text, tag, place, builder);
  return place.plain ? resolve(text, place, builder) : builder.string(std::string(text), place);
}

std::string short_tag(std::string_view tag) {
  constexpr std::string_view standard = "tag:yaml.org,2002:";
  return tag.starts_with(standard) ? cat("!!", tag.substr(standard.size())) : std::string(tag);
}

Error unknown_tag(std::string_view tag, const Span& span) {
  return Error("unknown YAML tag '", abridged(tag), "'")
      .at(span)
      .hint(tag.starts_with("!!python")
                ? "write plain lists and maps: use tolist() and yaml.safe_dump()"
                : "a leading '!' starts a tag; remove it, or quote the expression");
}

}  // namespace tsrun
