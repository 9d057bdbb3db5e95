#include <algorithm>

#include "core/unicode.h"
#include "io/document/syntax_errors.h"

namespace tsrun {
namespace {

/// Finds the token that the parser refused, and what should have stood there.
class JsonDiagnosis {
 public:
  explicit JsonDiagnosis(const JsonFailure& failure)
      : failure_(failure), text_(failure.standard_text), at_(skip_spaces(failure.accepted.end)) {
    const std::size_t end = failure.accepted.end;
    const bool after_value = failure.open && end != failure.open.end;
    if (after_value) separator_ = in_map() && !failure.expects_key ? ':' : ',';
    if (after_value && text_.substr(at_).starts_with(separator_)) {
      at_ = skip_spaces(at_ + 1);
      separator_ = 0;
    }
  }

  Error error() const {
    if (at_ == text_.size()) return early_end();
    if (text_.substr(at_).starts_with("/*")) {
      return Error("this comment is never closed").at(span(at_, 2)).hint("end it with */");
    }
    if (!failure_.open && failure_.accepted.end > 0) {
      return Error("unexpected '", abridged(word()), "' after the end of the JSON value")
          .at(word_span())
          .hint("a file holds one value; look for a bracket that closes too early");
    }
    if (separator_ != 0) return missing_separator();
    if (text_[at_] == '"') return bad_string();
    if (complains_of("number overflow")) {
      return Error("the number ", abridged(word()), " is too large for float64").at(word_span());
    }
    return Error("expected ", failure_.expects_key ? "a key in double quotes" : "a value",
                 ", found '", abridged(word()), "'")
        .at(word_span())
        .hint(word_hint());
  }

 private:
  bool in_map() const { return failure_.open.text() == "{"; }
  char closer() const { return in_map() ? '}' : ']'; }

  bool complains_of(std::string_view words) const {
    const std::string_view complaint = failure_.complaint;
    return complaint.substr(0, complaint.find("; last read")).find(words) != std::string_view::npos;
  }

  std::size_t skip_spaces(std::size_t at) const {
    return std::min(text_.find_first_not_of(" \t\r\n", at), text_.size());
  }

  Span span(std::size_t begin, std::size_t length) const {
    return {failure_.accepted.source, static_cast<std::uint32_t>(begin),
            static_cast<std::uint32_t>(std::min(begin + length, text_.size()))};
  }

  Span word_span() const {
    const std::size_t end = std::min(text_.find_first_of(" \t\r\n,:[]{}", at_), text_.size());
    return span(at_, std::max<std::size_t>(end - at_, 1));
  }

  std::string_view word() const { return word_span().text(); }

  Error early_end() const {
    if (!failure_.open) return Error("expected a JSON value, found nothing").at(span(at_, 0));
    return Error("the text ends before this '", failure_.open.text(), "' is closed")
        .at(failure_.open)
        .note("it ends here", span(failure_.accepted.end, 0))
        .hint("add the missing '", closer(), "', or check whether the file was cut short");
  }

  Error missing_separator() const {
    const std::string found = cat(", found '", abridged(word()), "'");
    if (separator_ == ':') {
      return Error("expected ':' after the key", found)
          .at(word_span())
          .hint(R"(an entry is written "key": value)");
    }
    Error error = Error("expected ',' or '", closer(), "'", found).at(word_span());
    if (text_[at_] == ']' || text_[at_] == '}') {
      return error.note("this is still open", failure_.open).hint("close it with '", closer(), "'");
    }
    if (text_[at_] == '#') return error.hint(word_hint());
    if (at_ == failure_.accepted.end && text_[at_] != '"') {
      if (text_[at_ - 1] == '"') return error.hint(R"(a quote inside a string is written \")");
      if (text_[at_ - 1] == '0' && text_[at_] >= '0' && text_[at_] <= '9') {
        return error.hint("a JSON number has no leading zeros");
      }
    }
    if (std::string_view("+*/@%<>=&|").find(text_[at_]) != std::string_view::npos) {
      return error.hint("an expression is a string: quote the expression");
    }
    return error.hint("is a comma missing before this?");
  }

  Error bad_string() const {
    const std::size_t last = failure_.stopped_at - 1;
    if (complains_of("missing closing quote") || text_[last] == '\n' || text_[last] == '\r') {
      return Error("this string is not closed on its line")
          .at(span(at_, 1))
          .hint(R"(add the closing quote; a line break inside a string is written \n)");
    }
    if (complains_of("control character")) {
      return Error("a string cannot hold a raw control character")
          .at(span(last, 1))
          .hint(R"(write a tab as \t, and others as \u00XX)");
    }
    if (complains_of("UTF-8")) return Error("this string is not valid UTF-8").at(span(last, 1));
    const std::size_t escape = std::min(text_.rfind('\\', last), last);
    return Error("invalid escape in a string")
        .at(span(escape, last + 1 - escape))
        .hint(complains_of("surrogate")
                  ? "this is half of a UTF-16 pair; write the character itself"
                  : R"(a backslash is written \\, in Windows paths too)");
  }

  std::string_view word_hint() const {
    const std::string found = lower_case(word());
    if (found[0] == '#') return "a JSON comment starts with //";
    if (found[0] == '\'' || found.starts_with("“"))
      return R"(JSON needs straight double quotes: ")";
    if (found.starts_with("\u00a0")) return "this is a no-break space; use an ordinary one";
    if (found == ",") return "remove the extra comma";
    if (found == "]" || found == "}" || found == ":") return "something is missing before this";
    if (failure_.expects_key) return "put the key in double quotes";
    if (found == "true" || found == "false" || found == "none" || found == "null") {
      return "JSON spells these true, false and null";
    }
    if (found.find_first_not_of("0123456789+-.e") == std::string::npos) {
      return "JSON numbers look like 1, -0.5 and 1e-3";
    }
    return "text, expressions included, goes in double quotes";
  }

  const JsonFailure& failure_;
  std::string_view text_;
  std::size_t at_;      ///< The start of the refused token.
  char separator_ = 0;  ///< The ',' or ':' that is missing before it, if any.
};

}  // namespace

Error json_error(const JsonFailure& failure) {
  return JsonDiagnosis(failure).error().within("invalid JSON");
}

}  // namespace tsrun
