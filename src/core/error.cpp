#include "core/error.h"

#include <cstring>

namespace tsrun {
namespace {

constexpr std::string_view bold = "\x1b[1m";
constexpr std::string_view red = "\x1b[1;31m";
constexpr std::string_view green = "\x1b[1;32m";
constexpr std::string_view cyan = "\x1b[1;36m";

std::string paint(std::string_view text, std::string_view style, bool colour) {
  return colour ? cat(style, text, "\x1b[0m") : std::string(text);
}

std::string quote_source(const Span& span, bool colour) {
  if (!span) return {};
  const Excerpt excerpt = excerpt_of(span);
  const std::size_t caret = excerpt.caret.find('^');
  return cat(excerpt.line, "\n", excerpt.caret.substr(0, caret),
             paint(excerpt.caret.substr(caret), green, colour), "\n");
}

}  // namespace

Error& Error::at(const Span& span) {
  if (!span_) span_ = span;
  return *this;
}

Error& Error::in_file(std::string_view path) {
  if (file_.empty() && !span_) file_ = path;
  return *this;
}

Error& Error::as(Kind kind) {
  kind_ = kind;
  return *this;
}

Error& Error::as_misfit() {
  is_misfit_ = true;
  return *this;
}

Error& Error::of_node(int node) {
  if (!node_) node_ = node;
  return *this;
}

Error& Error::note(std::string message, Span span) {
  notes_.push_back({std::move(message), std::move(span)});
  return *this;
}

Error& Error::within(std::string_view context) { return reword(cat(context, ": ", message_)); }

Error& Error::in_node(std::string_view name) {
  names_node_ = true;
  return within(cat("node '", name, "'"));
}

Error& Error::reword(std::string message) {
  message_ = std::move(message);
  return *this;
}

Error& Error::add_hint(std::string text) {
  if (!text.empty()) hints_.push_back(std::move(text));
  return *this;
}

std::string Error::render(bool colour) const {
  const auto heading = [&](const Span& span, std::string_view otherwise) {
    return paint(cat(span ? place_of(span) : printable(otherwise), ":"), bold, colour);
  };
  // With both, the span is where the file was named.
  const std::string subject = span_ && !file_.empty() ? file_ + ": " : "";
  std::string out =
      cat(heading(span_, file_.empty() ? "tsrun" : file_), " ", paint("error:", red, colour), " ",
          printable(subject + message_), "\n", quote_source(span_, colour));
  for (const Note& note : notes_) {
    out += cat(note.span ? heading(note.span, "") : " ", " ", paint("note:", cyan, colour), " ",
               printable(note.message), "\n", quote_source(note.span, colour));
  }
  for (const std::string& hint : hints_) {
    out += cat("  ", paint("hint:", cyan, colour), " ", printable(hint), "\n");
  }
  return out;
}

std::string system_reason(int code) {
  // Unlike strerror, this is never translated.
  const char* text = strerrordesc_np(code);
  return text != nullptr ? lower_case(text) : cat("system error ", code);
}

std::vector<Error> errors_in(const Error& error) {
  if (const auto* list = dynamic_cast<const ErrorList*>(&error)) return list->all();
  return {error};
}

}  // namespace tsrun
