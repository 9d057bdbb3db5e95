#include "formats/native/outline.h"

#include "core/text.h"
#include "formats/tensors/tensor_text.h"

namespace tsrun {
namespace {

using Kind = Outline::Kind;

/// Without quotes only where every YAML reader would take it for the same string.
std::string scalar(const std::string& text) {
  constexpr std::array words = {"true", "false", "null", "yes", "no", "on", "off"};
  const auto is_safe = [](unsigned char c) { return c >= ' ' && c < 0x7f && c != '#'; };
  const bool is_plain = !text.empty() &&
                        (std::isalpha(static_cast<unsigned char>(text[0])) != 0 || text[0] == '_' ||
                         text[0] == '(' || text[0] == '/') &&
                        std::ranges::all_of(text, is_safe) &&
                        text.find(": ") == std::string::npos && !text.ends_with(':') &&
                        !text.ends_with(' ') && std::ranges::count(words, lower_case(text)) == 0;
  if (is_plain) return text;
  const bool suits_single_quotes =
      text.find_first_of("\"\\") != std::string::npos && text.find('\'') == std::string::npos &&
      std::ranges::all_of(text, [](unsigned char c) { return c >= ' ' && c < 0x7f; });
  return suits_single_quotes ? cat("'", text, "'") : json_string(text);
}

bool takes_lines(const Outline& outline) { return !outline.entries.empty(); }

void write_yaml(std::string& out, const Outline& parent, const std::string& indent) {
  for (const Outline& entry : parent.entries) {
    out += cat(indent, parent.kind == Kind::List ? "-" : scalar(entry.key) + ":");
    if (takes_lines(entry)) {
      out += '\n';
      write_yaml(out, entry, indent + "  ");
    } else {
      out += cat(" ", entry.kind == Kind::Text ? scalar(entry.text) : entry.json(), "\n");
    }
  }
}

void write_json(std::string& out, const Outline& outline, const std::string& indent) {
  if (!takes_lines(outline)) {
    out += outline.json();
    return;
  }
  out += outline.kind == Kind::List ? "[" : "{";
  for (const Outline& entry : outline.entries) {
    out += cat(&entry == outline.entries.data() ? "\n  " : ",\n  ", indent,
               outline.kind == Kind::List ? "" : json_string(entry.key) + ": ");
    write_json(out, entry, indent + "  ");
  }
  out += cat("\n", indent, outline.kind == Kind::List ? "]" : "}");
}

}  // namespace

std::string Outline::json() const {
  if (kind == Kind::Text) return json_string(text);
  if (kind == Kind::Json) return text;
  std::vector<std::string> parts;
  parts.reserve(entries.size());
  for (const Outline& entry : entries)
    parts.push_back(cat(kind == Kind::List ? "" : json_string(entry.key) + ": ", entry.json()));
  return kind == Kind::List ? cat("[", join(parts), "]") : cat("{", join(parts), "}");
}

std::string to_yaml(const Outline& root) {
  std::string out;
  write_yaml(out, root, "");
  return out;
}

std::string to_json(const Outline& root) {
  std::string out;
  write_json(out, root, "");
  return out + "\n";
}

}  // namespace tsrun
