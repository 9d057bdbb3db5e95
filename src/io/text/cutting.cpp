#include "io/text/cutting.h"

#include <algorithm>
#include <vector>

#include "core/text.h"

namespace tsrun {
namespace {

constexpr std::string_view dots = "...";

std::size_t beside_dots(std::size_t columns) { return columns - std::min(columns, dots.size()); }

/// Where the character of that number starts.
std::size_t offset_of(std::string_view text, std::size_t character) {
  std::size_t offset = 0;
  while (character-- > 0) offset += std::max<std::size_t>(utf8_length(text.substr(offset)), 1);
  return offset;
}

/// Half of an op's name or of a number would mislead, so the cut follows a + or a space.
std::string cut_at_end(const std::string& text, std::size_t columns) {
  const std::string head = text.substr(0, offset_of(text, beside_dots(columns)));
  const std::size_t last = head.find_last_of("+ ");
  return cat(last == std::string::npos ? head : head.substr(0, last + 1), dots);
}

/// PyTorch ends every name of an ONNX model in the same way, so that part goes first.
std::string cut_name(const std::string& name, std::size_t columns) {
  constexpr std::string_view usual_end = "_output_0";
  if (!name.ends_with(usual_end)) return cut_at_start(name, columns);
  const std::string stem = name.substr(0, name.size() - usual_end.size());
  return cut_at_start(character_count(stem) <= beside_dots(columns) ? cat(stem, dots) : stem,
                      columns);
}

std::string cut_item(const std::string& item, std::size_t columns) {
  const auto has_any = [&](const char* marks) {
    return item.find_first_of(marks) != std::string::npos;
  };
  return has_any("/.") && !has_any("+[ ") ? cut_name(item, columns) : cut_at_end(item, columns);
}

/// Where the commas of a list stand. Those of a shape do not count.
std::vector<std::size_t> ends_of_items(std::string_view text) {
  std::vector<std::size_t> ends;
  int depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    depth += text[i] == '[' ? 1 : text[i] == ']' ? -1 : 0;
    if (depth == 0 && text.substr(i).starts_with(", ")) ends.push_back(i);
  }
  return ends;
}

}  // namespace

std::string cut_to(const std::string& text, std::size_t columns) {
  if (character_count(text) <= columns) return text;
  const std::vector<std::size_t> ends = ends_of_items(text);
  for (std::size_t items = std::min(ends.size(), columns); items > 0; --items) {
    const std::string head = text.substr(0, ends[items - 1]);
    const bool is_open = std::ranges::count(head, '(') > std::ranges::count(head, ')');
    const std::string rest = cat(" +", ends.size() + 1 - items, is_open ? ")" : "");
    if (character_count(head) + rest.size() <= columns) return head + rest;
    if (items == 1 && columns > rest.size() + dots.size())
      return cut_item(head, columns - rest.size()) + rest;
  }
  return cut_item(text, columns);
}

std::string cut_at_start(const std::string& text, std::size_t columns) {
  const std::size_t length = character_count(text);
  if (length <= columns) return text;
  std::string tail = text.substr(offset_of(text, length - beside_dots(columns)));
  // Half of a scope or of {0..29} would be hard to read, and so would a fourth dot.
  if (const std::size_t slash = tail.find('/'); slash < tail.find('{')) tail.erase(0, slash);
  if (const std::size_t close = tail.find('}'); close < tail.find('{')) tail.erase(0, close + 1);
  return cat(dots, tail.erase(0, tail.find_first_not_of('.')));
}

}  // namespace tsrun
