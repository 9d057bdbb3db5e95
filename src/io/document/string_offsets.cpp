#include "io/document/string_offsets.h"

#include <algorithm>

#include "core/text.h"

namespace tsrun {
namespace {

/// So many written bytes give so many bytes of the value.
struct Step {
  std::size_t written;
  std::size_t value;
};

bool is_break(char c) { return c == '\n' || c == '\r'; }

Step escape_step(std::string_view written, std::string_view value) {
  const std::size_t produced = std::max<std::size_t>(utf8_length(value), 1);
  switch (written[1]) {
    case 'x': return {4, produced};
    case 'u': return {produced == 4 ? 12U : 6U, produced};  // Four bytes take a surrogate pair.
    case 'U': return {10, produced};
    case '\r':
    case '\n': return {std::min(written.find_first_not_of(" \t\r\n", 1), written.size()), 0};
    default: return {2, produced};
  }
}

/// `style` is the opening quote, if any. White space that folding or indentation drops is skipped.
std::optional<Step> next_step(std::string_view written, std::string_view value, char style) {
  if (written.empty()) return std::nullopt;
  if (style == '"' && written[0] == '\\' && written.size() > 1) return escape_step(written, value);
  if (style == '\'' && written.starts_with("''")) return Step{2, 1};
  if (written.starts_with("\r\n")) return Step{1, 0};
  if (written[0] == value[0]) return Step{1, 1};
  if (is_break(written[0])) return Step{1, value[0] == ' ' || value[0] == '\n' ? 1U : 0U};
  if (written[0] == ' ' || written[0] == '\t') return Step{1, 0};
  return std::nullopt;
}

std::size_t content_start(std::string_view written, char style) {
  if (style == '"' || style == '\'') return 1;
  if (style != '|' && style != '>') return 0;
  const std::size_t header_end = std::min(written.find_first_of("\r\n"), written.size() - 1);
  return header_end + (written.substr(header_end, 2) == "\r\n" ? 2 : 1);
}

}  // namespace

std::optional<std::pair<std::size_t, std::size_t>> written_range(std::string_view written,
                                                                 bool plain, std::string_view value,
                                                                 std::size_t begin,
                                                                 std::size_t end) {
  if (written.empty()) return std::nullopt;
  begin = std::min(begin, value.size());
  end = std::clamp(end, begin, value.size());
  const char style = plain ? ' ' : written[0];
  std::size_t at = content_start(written, style);
  // Most strings stand in the file as they are.
  if (written.size() == value.size() + (plain ? 0 : 2) && at <= 1) {
    return std::pair(at + begin, at + end);
  }
  std::optional<std::size_t> first;
  for (std::size_t done = 0; done < end;) {
    const auto step = next_step(written.substr(at), value.substr(done), style);
    if (!step || step->written > written.size() - at) return std::nullopt;
    done += step->value;
    if (!first && done > begin && begin < end) first = at;
    at += step->written;
  }
  return std::pair(first.value_or(at), at);
}

}  // namespace tsrun
