#include <optional>

#include "io/document/syntax_errors.h"
#include "io/text/characters.h"

namespace tsrun {
namespace {

bool contains(std::string_view text, std::string_view part) { return text.find(part) != npos; }

/// The line that a place is on.
struct Line {
  std::string_view text;
  std::size_t column;

  explicit Line(const Span& place) {
    const std::string_view all = place.source->text;
    const std::size_t start = all.substr(0, place.begin).find_last_of("\r\n") + 1;
    text = all.substr(start, all.find_first_of("\r\n", place.begin) - start);
    column = place.begin - start;
  }

  /// Where the value after the line's key or dash starts, if the place is in that value.
  std::size_t value_start() const {
    const std::string_view before = text.substr(0, column);
    const std::size_t indent = before.find_first_not_of(' ');
    std::size_t mark = before.find(": ");
    if (mark == npos && indent != npos && before.substr(indent).starts_with("- ")) mark = indent;
    return mark == npos ? npos : text.find_first_not_of(' ', mark + 1);
  }
};

Error unclosed_bracket(const YamlFailure& failure, std::string_view found) {
  const char closer = contains(failure.context, "sequence") ? ']' : '}';
  const bool same_line =
      Line(failure.problem_place).text.data() == Line(failure.context_place).text.data();
  Error error = Error("expected ',' or '", closer, "', found ", found).at(failure.problem_place);
  if (same_line && !failure.problem_place.text().empty()) {
    return error.hint("inside [ ] and { }, brackets and commas are YAML's: quote the expression");
  }
  return error.note("this is still open", failure.context_place)
      .hint("add the missing ',' or '", closer, "'");
}

std::optional<Error> string_error(const YamlFailure& failure) {
  if (!contains(failure.context, "quoted scalar")) return std::nullopt;
  if (contains(failure.problem, "found unexpected")) {
    return Error("this string is never closed")
        .at(failure.context_place)
        .hint("add the closing quote");
  }
  return Error("invalid escape in a string")
      .at(failure.problem_place)
      .hint(R"(between double quotes a backslash is written \\; or use single quotes)");
}

/// Finds what copying from a web page or a chat leaves behind.
std::optional<Error> pasting_error(const Span& place) {
  constexpr std::string_view no_break_space = "\u00a0";
  const std::string_view text = place.source->text;
  const Line line(place);
  const std::size_t line_start = place.begin - line.column;
  const auto part = [&](std::size_t begin, std::size_t length) {
    return Span{place.source, static_cast<std::uint32_t>(begin),
                static_cast<std::uint32_t>(begin + length)};
  };
  if (line.text.starts_with("```")) {
    return Error("this is a Markdown code fence")
        .at(part(line_start, 3))
        .hint("remove the ``` lines around the text");
  }
  // A key that lost its space is noticed only on the next line.
  const std::size_t line_above =
      text.substr(0, line_start == 0 ? 0 : line_start - 1).rfind('\n') + 1;
  const std::string_view so_far = text.substr(0, line_start + line.text.size());
  for (std::size_t at = so_far.find(no_break_space, line_above); at != npos;
       at = so_far.find(no_break_space, at + 1)) {
    if (at == 0 || text[at - 1] == ':' || text[at - 1] == '-' || text[at - 1] == '\n') {
      return Error("this is a no-break space")
          .at(part(at, no_break_space.size()))
          .hint("replace it, and any others, with ordinary spaces");
    }
  }
  return std::nullopt;
}

Error diagnose(const YamlFailure& failure) {
  const Span& place = failure.problem_place;
  const std::string found = place.text().empty() ? "the end" : cat("'", place.text(), "'");
  if (contains(failure.problem, "control characters")) {
    return Error("the control character ", found, " is not allowed").at(place).hint("remove it");
  }
  if (place.text() == "\t" || contains(failure.problem, "tab character")) {
    return Error("a tab cannot indent").at(place).hint("indent with spaces");
  }
  if (auto error = pasting_error(place)) return *error;
  if (auto error = string_error(failure)) return *error;
  if (contains(failure.problem, "expected ','")) return unclosed_bracket(failure, found);
  if (contains(failure.context, "simple key")) {
    return Error("expected 'key: value' on this line")
        .at(failure.context_place)
        .hint("a key needs ':' and a space after it; a value that goes on must be indented more");
  }
  // These scanners stop after the character that started them.
  const bool misread_sign = contains(failure.context, "while scanning");
  const Span& culprit = misread_sign ? failure.context_place : place;
  const Line line(culprit);
  if (culprit.text().empty()) {
    return Error("the text ends too early").at(place).hint("look for a '[' or '{' left open");
  }
  Error unexpected = Error("unexpected '", culprit.text(), "'").at(culprit);
  if (line.text.substr(line.column).starts_with("//")) {
    return unexpected.hint("a YAML comment starts with #");
  }
  if (contains(failure.context, "flow node")) {
    return unexpected.hint("a value is missing here; if this is part of one, quote the expression");
  }
  if (misread_sign || line.value_start() != npos) return unexpected.hint(quoting_hint(culprit));
  if (contains(failure.problem, "mapping values")) {
    return Error("this key continues the value on the line above")
        .at(place)
        .hint("indent it like the keys beside it, or add the ':' that the line above lacks");
  }
  if (contains(failure.context, "block") && line.text.find_first_not_of(' ') == line.column) {
    return Error("this line does not line up with the entries before it")
        .at(place)
        .note("they start here", failure.context_place)
        .hint("entries of one map or list need the same indentation, and only a list's have '-'");
  }
  return unexpected.hint(quoting_hint(culprit));
}

}  // namespace

std::string quoting_hint(const Span& place) {
  constexpr std::string_view advice = "YAML reads this as its own syntax; quote the expression";
  constexpr std::size_t longest_example = 60;
  const Line line(place);
  const std::size_t start = line.value_start();
  if (start == npos) return std::string(advice);
  std::string_view value = line.text.substr(start);
  value = value.substr(0, value.find(" #"));
  value = value.substr(0, value.find_last_not_of(" \t") + 1);
  if (value.size() > longest_example || value.find_first_of("{}'\\") != npos) {
    return std::string(advice);
  }
  const char quote = contains(value, "\"") ? '\'' : '"';
  return cat(advice, ": ", quote, value, quote);
}

Error yaml_error(const YamlFailure& failure) { return diagnose(failure).within("invalid YAML"); }

}  // namespace tsrun
