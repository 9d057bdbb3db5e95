#include "io/text/markup.h"

#include "core/text.h"

namespace tsrun {

std::string xml_text(std::string_view text) {
  std::vector<std::string> lines = split(text, '\n');
  for (std::string& line : lines) line = printable(line);
  const std::string safe = join(lines, "\n");
  std::string out;
  for (std::string_view rest = safe; !rest.empty();) {
    const bool is_no_character = rest.starts_with("\uFFFE") || rest.starts_with("\uFFFF");
    const bool is_markup = std::string_view("&<>\"").find(rest[0]) != std::string_view::npos;
    out += is_no_character ? "\uFFFD" : is_markup ? cat("&#", int{rest[0]}, ";") : cat(rest[0]);
    rest.remove_prefix(is_no_character ? 3 : 1);
  }
  return out;
}

}  // namespace tsrun
