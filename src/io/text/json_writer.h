#pragma once

#include <string>
#include <vector>

#include "core/text.h"
#include "io/tensors/tensor_text.h"

namespace tsrun {

class JsonObject;

/// A bool, a finite number, text, a JsonObject, or a vector or an optional of any of these, as
/// JSON.
template <class T>
std::string json_text(const T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value ? "true" : "false";
  } else if constexpr (std::is_arithmetic_v<T>) {
    return cat(value);
  } else if constexpr (std::is_convertible_v<T, std::string_view>) {
    return json_string(value);
  } else if constexpr (requires { value.has_value(); }) {
    return value ? json_text(*value) : "null";
  } else if constexpr (std::is_same_v<T, JsonObject>) {
    return value.text();
  } else {
    std::vector<std::string> items;
    items.reserve(value.size());
    for (const auto& item : value) items.push_back(json_text(item));
    return cat("[", join(items), "]");
  }
}

/// Writes a report's JSON on one line, with its keys in the order given.
class JsonObject {
 public:
  template <class T>
  JsonObject& add(std::string_view key, const T& value) {
    members_.push_back(cat(json_string(key), ": ", json_text(value)));
    return *this;
  }

  std::string text() const { return cat("{", join(members_), "}"); }

 private:
  std::vector<std::string> members_;
};

template <class Items, class Write>
std::vector<JsonObject> json_list(const Items& items, const Write& write) {
  std::vector<JsonObject> objects;
  objects.reserve(items.size());
  for (const auto& item : items) objects.push_back(write(item));
  return objects;
}

}  // namespace tsrun
