#include "formats/native/written_text.h"

namespace tsrun {

WrittenText::WrittenText(const Doc& doc, std::string_view what)
    : text_(doc.as_string(what)), whole_(doc.span_within(0, text_.size())) {
  if (whole_.text() != text_) doc_ = &doc;
}

WrittenText::WrittenText(const SourcePtr& source)
    : text_(source->text), whole_{source, 0, static_cast<std::uint32_t>(text_.size())} {}

Span WrittenText::span_of(std::string_view part) const {
  if (part.data() == nullptr) return whole_;
  const auto begin = static_cast<std::uint32_t>(part.data() - text_.data());
  const auto end = static_cast<std::uint32_t>(begin + part.size());
  if (doc_ != nullptr) return doc_->span_within(begin, end);
  return {whole_.source, whole_.begin + begin, whole_.begin + end};
}

}  // namespace tsrun
