#include "formats/document/editor.h"

#include <algorithm>

#include "formats/tensors/tensor_text.h"

namespace tsrun {
namespace {

constexpr std::size_t npos = std::string_view::npos;

/// Where a value's own text ends. The span of a YAML block runs on over comments and blank lines.
std::size_t end_of(const Doc& doc) {
  const bool is_flow = doc.spelling().starts_with('[') || doc.spelling().starts_with('{');
  if (doc.is(Doc::Kind::List) && !is_flow) return end_of(doc.as_list("").back());
  if (doc.is(Doc::Kind::Map) && !is_flow) {
    const Doc::Entry& last = doc.as_map("").back();
    return std::max<std::size_t>(end_of(last.value), last.key.span().end + 1);
  }
  return doc.span().begin + doc.spelling().find_last_not_of(" \r\n") + 1;
}

void find_scalars(const Doc& doc, std::vector<Span>& spans) {
  if (doc.is(Doc::Kind::List)) {
    for (const Doc& item : doc.as_list("")) find_scalars(item, spans);
  } else if (doc.is(Doc::Kind::Map)) {
    for (const Doc::Entry& entry : doc.as_map("")) {
      spans.push_back(entry.key.span());
      find_scalars(entry.value, spans);
    }
  } else {
    spans.push_back(doc.span());
  }
}

/// Between scalars there is only punctuation, so whatever starts like a comment is one.
std::vector<std::string_view> comments_in(const Doc& doc, std::string_view text) {
  std::vector<Span> scalars;
  find_scalars(doc, scalars);
  std::vector<std::string_view> comments;
  auto next = scalars.begin();
  for (std::size_t at = doc.span().begin, end = end_of(doc); at < end;) {
    if (next != scalars.end() && next->begin <= at) {
      at = std::max<std::size_t>(at, next++->end);
    } else if (text[at] == '#' || text[at] == '/') {
      const bool is_block = text.substr(at).starts_with("/*");
      const std::size_t stop =
          is_block ? text.find("*/", at + 2) + 2 : text.find_first_of("\r\n", at);
      at += comments.emplace_back(text.substr(at, stop - at)).size();
    } else {
      ++at;
    }
  }
  return comments;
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
  return cat(source_->text.find("\r\n") != npos ? "\r\n" : "\n", std::string(indent, ' '));
}

void DocEditor::replace_scalar(const Doc& scalar, std::string json) {
  edits_.push_back({scalar.span().begin, end_of(scalar), std::move(json)});
}

void DocEditor::replace_value(const Doc::Entry& entry, const std::string& json) {
  const std::string_view text = source_->text;
  const std::size_t indent = column_of(entry.key.span().begin) + 2;
  if (entry.value.spelling().empty()) {
    const std::size_t after_colon = text.find(':', entry.key.span().end) + 1;
    edits_.push_back({after_colon, after_colon, " " + json});
    return;
  }
  const std::size_t begin = entry.value.span().begin;
  // A block list may stand as far left as its key, and a flow value may not.
  std::string value(text[begin] == '-' ? indent - std::min(indent, column_of(begin)) : 0, ' ');
  for (const std::string_view comment : comments_in(entry.value, text))
    value += cat(text[begin - 1] == ':' ? " " : "", comment, line_break(indent));
  edits_.push_back({begin, end_of(entry.value), value + json});
}

void DocEditor::add_map(const Doc& map, const std::string& key, const Entries& entries) {
  const std::string_view text = source_->text;
  const auto old = map.as_map("");
  const std::size_t indent = old.empty() ? 0 : column_of(old[0].key.span().begin);
  std::vector<std::string> parts;
  if (!map.spelling().starts_with('{')) {
    for (const auto& [name, json] : entries)
      parts.push_back(cat(line_break(indent + 2), yaml_key(name), ": ", json));
    const std::size_t end = std::min(text.find_first_of("\r\n", end_of(map)), text.size());
    edits_.push_back({end, end, cat(line_break(indent), key, ":", join(parts, ""))});
    return;
  }
  for (const auto& [name, json] : entries) parts.push_back(cat(json_string(name), ": ", json));
  const bool has_lines = map.spelling().find('\n') != npos;
  const std::size_t end = old.empty() ? map.span().begin + 1 : end_of(old.back().value);
  edits_.push_back({end, end,
                    cat(old.empty() ? "" : "," + (has_lines ? line_break(indent) : " "),
                        json_string(key), ": {", join(parts), "}")});
}

std::string DocEditor::text() const {
  std::vector<Edit> edits = edits_;
  std::ranges::sort(edits, {}, &Edit::begin);
  std::string text;
  std::size_t copied = 0;
  for (const Edit& edit : edits) {
    if (edit.begin < copied) continue;  // Reached twice, through an alias.
    text.append(source_->text, copied, edit.begin - copied).append(edit.text);
    copied = edit.end;
  }
  return text.append(source_->text, copied);
}

}  // namespace tsrun
