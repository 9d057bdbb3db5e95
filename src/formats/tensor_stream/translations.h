#pragma once

#include <map>

#include "formats/tensor_stream/gem_node.h"

namespace tsrun::tensor_stream {

/// How each of the gem's ops is said in registry ops. Where the gem's result is wrong, they give
/// TensorFlow's.
class Translations {
 public:
  using Translation = std::function<Item(const GemNode&)>;

  void add(std::initializer_list<std::string_view> ops, const Translation& translation) {
    for (const std::string_view op : ops) by_op_.emplace(op, translation);
  }

  const Translation* find(std::string_view op) const {
    const auto found = by_op_.find(op);
    return found == by_op_.end() ? nullptr : &found->second;
  }

  std::vector<std::string> names() const {
    std::vector<std::string> all;
    all.reserve(by_op_.size());
    for (const auto& entry : by_op_) all.emplace_back(entry.first);
    return all;
  }

 private:
  std::map<std::string_view, Translation> by_op_;
};

void add_math_translations(Translations& table);
void add_array_translations(Translations& table);
void add_network_translations(Translations& table);
void add_state_translations(Translations& table);

}  // namespace tsrun::tensor_stream
