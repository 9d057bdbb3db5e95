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
  bool is_one_line = false;  ///< Its entries share its line.
};

inline Outline text_entry(std::string key, std::string text) {
  return {std::move(key), Outline::Kind::Text, std::move(text)};
}
inline Outline json_entry(std::string key, std::string json) {
  return {std::move(key), Outline::Kind::Json, std::move(json)};
}
Outline list_entry(std::string key, const std::vector<std::string>& texts);

std::string to_yaml(const Outline& root);
std::string to_json(const Outline& root);

}  // namespace tsrun
