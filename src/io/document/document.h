#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"

namespace tsrun {

/// A JSON or YAML value that remembers where it was written. Copies are cheap.
///
/// The `as_` functions throw an Error at the value's place if it is of another kind. `what` names
/// the value in that message: "'seed' must be an integer, not a string".
class Doc {
 public:
  enum class Kind : std::uint8_t { Null, Bool, Integer, Float, String, List, Map };
  struct Entry;

  Kind kind() const { return kind_; }
  bool is(Kind wanted) const { return kind() == wanted; }
  Span span() const;

  bool as_bool(std::string_view what) const;
  std::int64_t as_integer(std::string_view what) const;  ///< Also a whole float, such as 2.0.
  double as_number(std::string_view what) const;         ///< An integer or a float.
  const std::string& as_string(std::string_view what) const;
  std::span<const Doc> as_list(std::string_view what) const;
  std::span<const Entry> as_map(std::string_view what) const;  ///< In the order written.

  /// The value of an integer too large for as_integer(): 2^63 or more.
  std::optional<std::uint64_t> large_integer() const;

  /// The kind as messages name it: "a string", "null".
  std::string_view kind_name() const;

  /// Whether this is a YAML scalar written without quotes.
  bool is_plain() const { return plain_; }

  /// The text of span(), without the cost of making one.
  std::string_view spelling() const;

  /// The value under `key`; null if there is none or this is no map. Takes linear time.
  const Doc* find(std::string_view key) const;

  /// One error, with a suggestion, for each key of this map that is not `known`.
  std::vector<Error> unknown_keys(const std::vector<std::string>& known,
                                  std::string_view what) const;

  /// Where the bytes [begin, end) of this string were written, allowing for quotes, escapes and
  /// folded lines.
  Span span_within(std::size_t begin, std::size_t end) const;

 private:
  friend class DocBuilder;
  struct Body;

  Error wrong_kind(std::string_view what, std::string_view wanted) const;

  std::shared_ptr<const Body> body_;
  std::uint64_t bits_ = 0;  ///< Of a bool, an integer or a double.
  std::uint32_t begin_ = 0;
  std::uint32_t end_ = 0;
  Kind kind_ = Kind::Null;
  bool plain_ = false;
  bool large_ = false;
};

struct Doc::Entry {
  Doc key;  ///< Always a string: the keys 1 and true are "1" and "true".
  Doc value;

  const std::string& name() const { return key.as_string("a key"); }
};

/// The items of a list; nothing for null; and otherwise `doc` itself.
inline std::span<const Doc> one_or_many(const Doc& doc) {
  if (doc.is(Doc::Kind::List)) return doc.as_list("a list");
  return {&doc, doc.is(Doc::Kind::Null) ? 0U : 1U};
}

/// Parses JSON (comments allowed) or YAML (1.2 core schema), told apart by content.
/// A source with no value in it gives null.
/// A duplicate key is added to `problems` and the first one kept; without `problems` it is thrown.
Doc parse_document(const SourcePtr& source, std::vector<Error>* problems = nullptr);

}  // namespace tsrun
