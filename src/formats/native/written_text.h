#pragma once

#include "grammar/syntax_error.h"
#include "io/document/document.h"

namespace tsrun {

/// Text for a grammar to parse, which can say where each part of it was written.
class WrittenText {
 public:
  /// A string of a document, which must outlive this.
  WrittenText(const Doc& doc, std::string_view what);
  /// A whole source.
  explicit WrittenText(const SourcePtr& source);

  std::string_view text() const { return text_; }
  /// `part` points into text().
  Span span_of(std::string_view part) const;
  /// Whether span_of is too slow to call for each number of a long list.
  bool is_slow_to_locate() const { return doc_ != nullptr && text_.size() > 4096; }

  /// Applies a grammar, and locates its error.
  template <class Parse>
  auto parse(const Parse& grammar) const {
    try {
      return grammar(text_);
    } catch (const grammar::SyntaxError& error) {
      throw Error(error.message)
          .at(span_of(text_.substr(error.begin, error.end - error.begin)))
          .hint(error.hint);
    }
  }

 private:
  std::string_view text_;
  Span whole_;
  const Doc* doc_ = nullptr;  ///< Set if escapes or folded lines shift the positions.
};

}  // namespace tsrun
