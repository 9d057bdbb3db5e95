#pragma once

#include "io/document/document.h"

namespace tsrun {

/// Changes values in the text of a JSON or YAML document, and leaves every other byte as it is.
/// New values are given as JSON on one line, which is YAML too. An anchor stays, and a tag goes.
class DocEditor {
 public:
  using Entries = std::vector<std::pair<std::string, std::string>>;

  explicit DocEditor(SourcePtr source) : source_(std::move(source)) {}

  void replace_scalar(const Doc& scalar, std::string json);
  /// Comments within the old value move in front of the new one.
  void replace_value(const Doc::Entry& entry, const std::string& json);
  /// Adds a last key to `map`, whose value is a map of these entries.
  void add_map(const Doc& map, const std::string& key, const Entries& entries);
  /// The same for any value.
  void add_value(const Doc& map, const std::string& key, const std::string& json);

  /// The text with all changes.
  std::string text() const;

 private:
  struct Edit {
    std::size_t begin;
    std::size_t end;
    std::string text;
  };

  void fill_blank(const Doc& key, const std::string& json);
  std::string line_break(std::size_t indent) const;
  std::size_t column_of(std::size_t offset) const;

  SourcePtr source_;
  std::vector<Edit> edits_;
};

}  // namespace tsrun
