#include "io/document/comments.h"

namespace tsrun {
namespace {

std::size_t count_marks(std::string_view text) {
  std::size_t count = 0;
  for (const std::string_view mark : {"#", "//", "/*"}) {
    for (auto at = text.find(mark); at != std::string_view::npos; at = text.find(mark, at + 1))
      ++count;
  }
  return count;
}

std::size_t count_marks_in_strings(const Doc& doc) {
  if (doc.is(Doc::Kind::String)) return count_marks(doc.as_string(""));
  std::size_t count = 0;
  if (doc.is(Doc::Kind::List)) {
    for (const Doc& item : doc.as_list("")) count += count_marks_in_strings(item);
  } else if (doc.is(Doc::Kind::Map)) {
    for (const Doc::Entry& entry : doc.as_map(""))
      count += count_marks_in_strings(entry.key) + count_marks_in_strings(entry.value);
  }
  return count;
}

}  // namespace

bool has_comments(const Doc& document) {
  return count_marks(document.span().source->text) != count_marks_in_strings(document);
}

}  // namespace tsrun
