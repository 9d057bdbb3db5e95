#pragma once

#include <variant>

#include "io/document/document.h"

namespace tsrun {

/// What a Doc keeps on the heap. All numbers, booleans and nulls of a document share an empty one.
struct Doc::Body {
  SourcePtr source;
  std::variant<std::monostate, std::string, std::vector<Doc>, std::vector<Entry>> content;
};

/// Assembles a Doc from a parser's events, without recursion.
class DocBuilder {
 public:
  /// Bounds the recursion of everything that walks or destroys a Doc.
  static constexpr std::size_t max_depth = 256;

  /// Where a value was written.
  struct Place {
    std::size_t begin = 0;
    std::size_t end = 0;
    bool plain = false;
  };

  explicit DocBuilder(SourcePtr source);

  Span span(Place place) const;

  Doc null(Place place) const { return make(Doc::Kind::Null, place, 0); }
  Doc boolean(bool value, Place place) const { return make(Doc::Kind::Bool, place, value ? 1 : 0); }
  Doc integer(std::int64_t value, Place place) const;
  Doc unsigned_integer(std::uint64_t value, Place place) const;
  Doc floating(double value, Place place) const;
  Doc string(std::string value, Place place) const;

  /// Adds the next element, key or value to the innermost open list or map, or sets the root.
  void add(Doc value);
  /// Starts a list or a map.
  void open(Doc::Kind kind, Place place);
  /// Ends the innermost list or map and returns it, to be passed to add().
  Doc close(std::size_t end);

  /// Throws if a value with `height` levels of its own would nest too deeply here.
  void check_depth(std::size_t height, Place place) const;
  bool expects_key() const;
  /// The opening of the innermost list or map; no place if none is open.
  Span innermost() const;

  const Doc& root() const { return root_; }
  const std::vector<Error>& duplicates() const { return duplicates_; }

 private:
  struct Open {
    Doc::Kind kind;
    Place place;
    std::vector<Doc> items;  ///< For a map, keys and values in turn.
  };

  Doc make(Doc::Kind kind, Place place, std::uint64_t bits) const;
  template <class Content>
  Doc make_holding(Doc::Kind kind, Place place, Content content) const;
  std::vector<Doc::Entry> entries_from(std::vector<Doc>& items);

  std::shared_ptr<const Doc::Body> empty_body_;
  std::vector<Open> open_;
  std::vector<Error> duplicates_;
  Doc root_;
};

}  // namespace tsrun
