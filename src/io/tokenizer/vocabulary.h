#pragma once

#include <cstring>

#include "io/tokenizer/tokenizer.h"

namespace tsrun::tokenizer {

/// Tokens and their ids, as a trie of bytes.
class Vocabulary {
 public:
  struct Entry {
    std::string_view text;
    TokenId id;
  };
  /// Stands for the bytes that lead to it.
  using Node = std::int32_t;
  static constexpr Node root = 0;
  static constexpr std::int32_t none = -1;  ///< As a node or as an id.

  /// Of entries with one text, the last counts.
  explicit Vocabulary(std::vector<Entry> entries = {});

  Node walk(std::string_view text, Node node = root) const {
    for (std::size_t i = 0; i < text.size() && node != none; ++i) node = child(node, text[i]);
    return node;
  }

  TokenId find(std::string_view text, Node from = root) const {
    const Node node = walk(text, from);
    return node != none ? nodes_[node].id : none;
  }

  /// Calls visit(length, id) for each token that `text` starts with, the shortest first.
  template <class Visit>
  void for_each_prefix(std::string_view text, Node node, const Visit& visit) const {
    for (std::size_t length = 0; length < text.size() && node != none;) {
      node = child(node, text[length++]);
      if (node != none && nodes_[node].id != none) visit(length, nodes_[node].id);
    }
  }

  /// Its id is `none` if there is no such token.
  Entry longest_prefix(std::string_view text, Node from = root) const {
    Entry longest{{}, none};
    for_each_prefix(text, from, [&](std::size_t length, TokenId id) {
      longest = {text.substr(0, length), id};
    });
    return longest;
  }

 private:
  struct Branching {
    Node first_child = 0;
    std::int32_t children = 0;
    TokenId id = none;
  };

  Node child(Node node, char byte) const {
    const Branching& at = nodes_[node];
    const void* found = std::memchr(labels_.data() + at.first_child, byte, at.children);
    return found != nullptr ? static_cast<Node>(static_cast<const char*>(found) - labels_.data())
                            : none;
  }

  std::vector<Branching> nodes_;  ///< The children of each stand together.
  std::string labels_;            ///< The byte that leads to each.
};

}  // namespace tsrun::tokenizer
