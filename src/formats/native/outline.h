#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tsrun {

/// A document to write, with one entry on each line.
struct Outline {
  enum class Kind : std::uint8_t {
    Text,  ///< `text` is a string.
    Json,  ///< `text` is a value in JSON, which is YAML too.
    Map,
    List,
  };

  std::string key;
  Kind kind = Kind::Map;
  std::string text;
  std::vector<Outline> entries;

  /// The value on one line.
  std::string json() const;
};

std::string to_yaml(const Outline& root);
std::string to_json(const Outline& root);

}  // namespace tsrun
