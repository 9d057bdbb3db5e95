#include "core/source.h"

#include <algorithm>

#include "core/text.h"

namespace tsrun {
namespace {

struct Line {
  std::size_t number = 1;
  std::string_view before;  ///< From the start of the line to the span.
  std::string_view after;   ///< From the start of the span to the end of the line.
};

Line line_of(const Span& span) {
  const std::string_view text = span.source->text;
  const std::size_t at = std::min<std::size_t>(span.begin, text.size());
  Line line;
  std::size_t start = 0;
  for (std::size_t i = 0; i < at; ++i) {
    const bool lone_return = text[i] == '\r' && text.substr(i + 1, 1) != "\n";
    if (text[i] == '\n' || lone_return) {
      ++line.number;
      start = i + 1;
    }
  }
  line.before = text.substr(start, at - start);
  line.after = text.substr(at, text.find_first_of("\r\n", at) - at);
  return line;
}

/// Moves `at` forward to the start of a character.
std::size_t character_start(std::string_view text, std::size_t at) {
  while (at < text.size() && (static_cast<unsigned char>(text[at]) & 0xc0U) == 0x80) ++at;
  return at;
}

std::string shown(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '\t', ' ');
  return printable(spaced);
}

}  // namespace

std::string place_of(const Span& span) {
  const Line line = line_of(span);
  return cat(printable(span.source->name), ":", line.number, ":", character_count(line.before) + 1);
}

Excerpt excerpt_of(const Span& span) {
  // A JSON model is often one long line, so show a window around the caret.
  constexpr std::size_t width = 100;
  constexpr std::size_t lead = 50;
  auto [number, before, after] = line_of(span);
  std::string head = shown(before);
  if (before.size() + after.size() > width && before.size() > lead) {
    before.remove_prefix(character_start(before, before.size() - lead));
    head = "..." + shown(before);
  }
  const std::string_view kept = after.substr(0, character_start(after, width - before.size()));
  const std::size_t marked = character_count(shown(kept.substr(0, span.end - span.begin)));

  const std::string label = cat(number);
  const std::size_t gutter = std::max<std::size_t>(label.size(), 5);
  return {cat(std::string(gutter - label.size(), ' '), label, " | ", head, shown(kept),
              kept.size() < after.size() ? "..." : ""),
          cat(std::string(gutter, ' '), " | ", std::string(character_count(head), ' '), "^",
              std::string(std::max<std::size_t>(marked, 1) - 1, '~'))};
}

}  // namespace tsrun
