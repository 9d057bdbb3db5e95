#include "io/document/editor.h"

#include <algorithm>

#include "io/tensors/tensor_text.h"
#include "io/text/characters.h"

namespace tsrun {
namespace {

constexpr std::string_view blanks = " \t\r\n";

/// Where a value's own text starts. The span of a list or a map includes its anchor and its tag.
std::size_t begin_of(const Doc& doc) {
  const std::string_view text = doc.spelling();
  std::size_t at = 0;
  while ((doc.is(Doc::Kind::List) || doc.is(Doc::Kind::Map)) && at < text.size() &&
         (text[at] == '&' || text[at] == '!' || text[at] == '#'))
    at = text.find_first_not_of(blanks, text.find_first_of(text[at] == '#' ? "\r\n" : blanks, at));
  return doc.span().begin + std::min(at, text.size());
}

/// Where it ends. The span of a block of text runs on over blank lines.
std::size_t end_of(const Doc& doc) {
  return doc.span().begin + doc.spelling().find_last_not_of(blanks) + 1;
}

/// The first line of a YAML block of text, such as `>- # Why.`; nothing for any other value.
std::string_view header_of(const Doc& doc) {
  const std::string_view text = doc.spelling();
  const bool is_block =
      doc.is(Doc::Kind::String) && (text.starts_with('|') || text.starts_with('>'));
  return is_block ? text.substr(0, text.find_first_of("\r\n")) : "";
}

std::string_view comment_in_header(const Doc& doc) {
  const std::string_view header = header_of(doc);
  return header.substr(std::min(header.find('#'), header.size()));
}

void add_scalars(const Doc& doc, std::vector<const Doc*>& scalars) {
  if (doc.is(Doc::Kind::List)) {
    for (const Doc& item : doc.as_list("")) add_scalars(item, scalars);
  } else if (doc.is(Doc::Kind::Map)) {
    for (const Doc::Entry& entry : doc.as_map("")) {
      scalars.push_back(&entry.key);
      add_scalars(entry.value, scalars);
    }
  } else {
    scalars.push_back(&doc);
  }
}

/// In the order of the text, and without those that aliases bring in from elsewhere.
std::vector<const Doc*> scalars_in(const Doc& doc) {
  std::vector<const Doc*> scalars;
  add_scalars(doc, scalars);
  const auto begin = [](const Doc* scalar) { return scalar->span().begin; };
  std::erase_if(scalars, [&](const Doc* scalar) { return begin(scalar) < begin(&doc); });
  std::ranges::sort(scalars, {}, begin);
  return scalars;
}

struct Layout {
  std::vector<std::string_view> comments;
  std::size_t end_of_items;  ///< Before any comma, comment or blank that follows the last one.
};

/// Of a value's text up to `end`. Between scalars, whatever starts like a comment is one.
Layout layout_of(const Doc& doc, std::string_view text, std::size_t end) {
  const std::vector<const Doc*> scalars = scalars_in(doc);
  Layout layout{{}, begin_of(doc)};
  auto next = scalars.begin();
  for (std::size_t at = begin_of(doc); at < end;) {
    const bool is_block = text.substr(at).starts_with("/*");
    if (next != scalars.end() && (*next)->span().begin <= at) {
      const Doc& scalar = **next++;
      if (scalar.span().end <= at) continue;  // It is empty, or an alias repeats it.
      if (!comment_in_header(scalar).empty()) layout.comments.push_back(comment_in_header(scalar));
      layout.end_of_items = at = scalar.span().end;
    } else if (text[at] == '#' || is_block || text.substr(at).starts_with("//")) {
      const std::size_t stop =
          is_block ? text.find("*/", at + 2) + 2 : text.find_first_of("\r\n", at);
      at += layout.comments.emplace_back(text.substr(at, stop - at)).size();
    } else if (const char c = text[at++]; c != ',' && blanks.find(c) == npos) {
      layout.end_of_items = at;
    }
  }
  return layout;
}

/// Where a tag such as `!!int` starts that stands just before `begin`; or else `begin`.
std::size_t with_tag(std::string_view text, std::size_t begin) {
  const std::size_t last = text.substr(0, begin).find_last_not_of(' ');
  if (last == npos || last + 1 == begin) return begin;
  const std::size_t mark = text.find_last_not_of("abcdefghijklmnopqrstuvwxyz", last);
  return mark != npos && mark > 0 && text.substr(mark - 1, 2) == "!!" ? mark - 1 : begin;
}

/// The anchor of a list or a map, and what follows it. Its tag may not suit a new value.
std::string lead_without_tag(const Doc& doc) {
  std::string lead(doc.spelling().substr(0, begin_of(doc) - doc.span().begin));
  if (const std::size_t tag = lead.find("!!"); tag < lead.find('#'))
    lead.erase(tag, lead.find_first_not_of(' ', lead.find_first_of(blanks, tag)) - tag);
  return lead;
}

/// Where a line can be added to a block map. The blank lines after `|+` belong to its text.
std::size_t end_of_last_line(const Doc& map, std::string_view text) {
  const std::vector<const Doc*> scalars = scalars_in(map);
  if (!scalars.empty() && scalars.back()->span().end == map.span().end) {
    const std::string_view header = header_of(*scalars.back());
    const std::size_t last = text.rfind('\n', map.span().end - 1);
    if (header.find('+') < header.find('#') && last != npos && last >= end_of(map))
      return text[last - 1] == '\r' ? last - 1 : last;
  }
  return std::min(text.find_first_of("\r\n", end_of(map)), text.size());
}

std::string yaml_key(const std::string& name) {
  const bool is_plain = !name.empty() && std::isalpha(name[0] & 0xff) != 0 &&
                        std::ranges::all_of(name, [](unsigned char c) {
                          return std::isalnum(c) != 0 || c == '_' || c == '/';
                        });
  return is_plain ? name : json_string(name);
}

}  // namespace

std::size_t DocEditor::column_of(std::size_t offset) const {
  return offset - (source_->text.find_last_of("\r\n", offset) + 1);
}

std::string DocEditor::line_break(std::size_t indent) const {
  const std::string_view text = source_->text;
  return cat(text.substr(0, text.find('\n')).ends_with('\r') ? "\r\n" : "\n",
             std::string(indent, ' '));
}

void DocEditor::replace_scalar(const Doc& scalar, std::string json) {
  if (!comment_in_header(scalar).empty()) json += cat(" ", comment_in_header(scalar));
  edits_.push_back({with_tag(source_->text, scalar.span().begin), end_of(scalar), std::move(json)});
}

void DocEditor::fill_blank(const Doc& key, const std::string& json) {
  const std::string_view text = source_->text;
  const std::size_t next = text.find_first_not_of(blanks, key.span().end);
  const bool has_colon = next != npos && text[next] == ':';
  const std::size_t at = has_colon ? next + 1 : key.span().end;
  edits_.push_back({at, at, cat(has_colon ? " " : ": ", json)});
}

void DocEditor::replace_value(const Doc::Entry& entry, const std::string& json) {
  const Doc& old = entry.value;
  if (old.spelling().empty()) return fill_blank(entry.key, json);
  const std::string_view text = source_->text;
  const std::size_t indent = column_of(entry.key.span().begin) + 2;
  const std::size_t begin = begin_of(old);
  std::string value = lead_without_tag(old);
  // A block list may stand as far left as its key, and a flow value may not.
  if (text[begin] == '-') value.append(indent - std::min(indent, column_of(begin)), ' ');
  for (const std::string_view comment : layout_of(old, text, end_of(old)).comments)
    value += cat(text[begin - 1] == ':' ? " " : "", comment, line_break(indent));
  edits_.push_back({with_tag(text, old.span().begin), end_of(old), value + json});
}

void DocEditor::add_map(const Doc& map, const std::string& key, const Entries& entries) {
  const std::string_view text = source_->text;
  std::vector<std::string> parts;
  if (text[begin_of(map)] != '{') {
    const std::size_t indent = column_of(begin_of(map));
    for (const auto& [name, json] : entries)
      parts.push_back(cat(line_break(indent + 2), yaml_key(name), ": ", json));
    const std::size_t end = end_of_last_line(map, text);
    edits_.push_back({end, end, cat(line_break(indent), key, ":", join(parts, ""))});
    return;
  }
  for (const auto& [name, json] : entries) parts.push_back(cat(json_string(name), ": ", json));
  add_value(map, key, cat("{", join(parts), "}"));
}

void DocEditor::add_value(const Doc& map, const std::string& key, const std::string& json) {
  const std::string_view text = source_->text;
  if (text[begin_of(map)] != '{') {
    const std::size_t end = end_of_last_line(map, text);
    return edits_.push_back({end, end, cat(line_break(column_of(begin_of(map))), key, ": ", json)});
  }
  const std::size_t end = layout_of(map, text, end_of(map) - 1).end_of_items;
  std::string separator;
  if (const auto old = map.as_map(""); !old.empty()) {
    const bool has_lines = map.spelling().find('\n') != npos;
    separator = cat(text[end - 1] == ':' ? " ," : ",",
                    has_lines ? line_break(column_of(old[0].key.span().begin)) : " ");
  }
  edits_.push_back({end, end, cat(separator, json_string(key), ": ", json)});
}

std::string DocEditor::text() const {
  std::vector<Edit> edits = edits_;
  std::ranges::sort(edits, {}, &Edit::begin);
  std::string text;
  std::size_t copied = 0;
  for (const Edit& edit : edits) {
    if (edit.begin < copied) throw Error("two changes to the file overlap").in_file(source_->name);
    text.append(source_->text, copied, edit.begin - copied).append(edit.text);
    copied = edit.end;
  }
  return text.append(source_->text, copied);
}

}  // namespace tsrun
