#include "formats/native/outline.h"

#include "core/text.h"
#include "io/tensors/tensor_text.h"

namespace tsrun {
namespace {

using Kind = Outline::Kind;
using Quote = std::string (*)(std::string_view);

/// YAML looks no further than 1024 characters for the colon after a key.
constexpr std::size_t longest_plain_key = 1000;

bool is_printable_ascii(unsigned char c) { return c >= ' ' && c < 0x7f; }

/// Whether every YAML reader takes it, without quotes, for the same string.
bool is_plain(std::string_view text) {
  constexpr std::array words = {"true", "false", "null", "yes", "no", "on", "off"};
  if (text.empty() || !std::ranges::all_of(text, is_printable_ascii)) return false;
  const bool starts_well = std::isalpha(static_cast<unsigned char>(text[0])) != 0 ||
                           text[0] == '_' || text[0] == '(' || text[0] == '/';
  return starts_well && text.find('#') == std::string::npos &&
         text.find(": ") == std::string::npos && !text.ends_with(':') && !text.ends_with(' ') &&
         std::ranges::count(words, lower_case(text)) == 0;
}

std::string in_quotes(std::string_view text) {
  const bool suits_single_quotes = text.find_first_of("\"\\") != std::string::npos &&
                                   text.find('\'') == std::string::npos &&
                                   std::ranges::all_of(text, is_printable_ascii);
  return suits_single_quotes ? cat("'", text, "'") : json_string(text);
}

std::string block_scalar(std::string_view text) {
  return is_plain(text) ? std::string(text) : in_quotes(text);
}

std::string flow_scalar(std::string_view text) {
  return text.find_first_of(",[]{}:?") == std::string::npos ? block_scalar(text) : in_quotes(text);
}

/// A long key is announced by a question mark, and `gap` then comes before its colon.
std::string yaml_key(const std::string& key, std::string_view gap) {
  return key.size() > longest_plain_key ? cat("? ", key, gap, ":") : key + ":";
}

std::string flow_key(std::string_view key) { return yaml_key(flow_scalar(key), " "); }
std::string json_key(std::string_view key) { return json_string(key) + ":"; }

std::string on_one_line(const Outline& outline, Quote key, Quote text) {
  if (outline.kind == Kind::Text) return text(outline.text);
  if (outline.kind == Kind::Json) return outline.text;
  const bool is_list = outline.kind == Kind::List;
  std::vector<std::string> parts;
  parts.reserve(outline.entries.size());
  for (const Outline& entry : outline.entries)
    parts.push_back(cat(is_list ? "" : key(entry.key) + " ", on_one_line(entry, key, text)));
  return cat(is_list ? "[" : "{", join(parts), is_list ? "]" : "}");
}

bool takes_lines(const Outline& outline) {
  return !outline.entries.empty() && !outline.is_one_line;
}

/// The first line is indented already.
void write_yaml(std::string& out, const Outline& parent, const std::string& indent) {
  const bool is_list = parent.kind == Kind::List;
  for (const Outline& entry : parent.entries) {
    if (&entry != parent.entries.data()) out += indent;
    out += is_list ? "-" : yaml_key(block_scalar(entry.key), "\n" + indent);
    if (takes_lines(entry)) {
      out += is_list ? " " : cat("\n", indent, "  ");
      write_yaml(out, entry, indent + "  ");
    } else if (entry.kind == Kind::Text) {
      out += cat(" ", block_scalar(entry.text), "\n");
    } else {
      out += cat(" ", on_one_line(entry, flow_key, flow_scalar), "\n");
    }
  }
}

/// JSON allows these characters as they are, but YAML refuses them or takes them for line ends.
/// Like all that is not ASCII, they stand in double quotes.
std::string escaped_for_yaml(std::string text) {
  using Escape = std::pair<std::string_view, std::string_view>;
  constexpr auto escapes = std::to_array<Escape>({{"\xe2\x80\xa8", "\\u2028"},
                                                  {"\xe2\x80\xa9", "\\u2029"},
                                                  {"\xef\xbb\xbf", "\\ufeff"},
                                                  {"\xef\xbf\xbe", "\\ufffe"},
                                                  {"\xef\xbf\xbf", "\\uffff"}});
  for (const auto& [character, escape] : escapes) {
    for (auto at = text.find(character); at != std::string::npos; at = text.find(character, at))
      text.replace(at, character.size(), escape);
  }
  return text;
}

void write_json(std::string& out, const Outline& outline, const std::string& indent) {
  if (!takes_lines(outline)) {
    out += on_one_line(outline, json_key, json_string);
    return;
  }
  out += outline.kind == Kind::List ? "[" : "{";
  for (const Outline& entry : outline.entries) {
    out += cat(&entry == outline.entries.data() ? "\n  " : ",\n  ", indent,
               outline.kind == Kind::List ? "" : json_key(entry.key) + " ");
    write_json(out, entry, indent + "  ");
  }
  out += cat("\n", indent, outline.kind == Kind::List ? "]" : "}");
}

}  // namespace

Outline list_entry(std::string key, const std::vector<std::string>& texts) {
  Outline list{.key = std::move(key), .kind = Kind::List, .is_one_line = true};
  for (const std::string& text : texts) list.entries.push_back(text_entry("", text));
  return list;
}

std::string to_yaml(const Outline& root) {
  std::string out;
  write_yaml(out, root, "");
  return escaped_for_yaml(std::move(out));
}

std::string to_json(const Outline& root) {
  std::string out;
  write_json(out, root, "");
  return out + "\n";
}

}  // namespace tsrun
