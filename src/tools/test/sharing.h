#pragma once

#include <filesystem>
#include <map>
#include <set>

#include "io/document/document.h"

namespace tsrun {

/// What a test file uses in more than one place, and so must not be changed for one of them.
class Sharing {
 public:
  explicit Sharing(const Doc& document);

  /// A value, in `doc` or `doc` itself, that YAML aliases repeat. Null if there is none.
  const Doc* find_repeated(const Doc& doc) const;

  /// Whether just one place names this tensor file, here or in the documents that are named here.
  bool is_named_once(const std::string& path) const;

 private:
  using Place = std::tuple<std::uint32_t, std::uint32_t, Doc::Kind>;

  static Place place_of(const Doc& doc) { return {doc.span().begin, doc.span().end, doc.kind()}; }
  void count_files(const Doc& document);

  std::set<Place> repeated_;
  std::map<std::filesystem::path, int> file_uses_;
};

}  // namespace tsrun
