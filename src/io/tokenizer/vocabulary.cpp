#include "io/tokenizer/vocabulary.h"

#include <algorithm>

#include "core/error.h"

namespace tsrun::tokenizer {

Vocabulary::Vocabulary(std::vector<Entry> entries) : nodes_(1), labels_(1, '\0') {
  // The time that a text takes for each byte depends on this.
  constexpr std::size_t longest_token = 1 << 12;
  std::ranges::stable_sort(entries, {}, &Entry::text);
  struct Unbuilt {
    Node node;
    std::span<const Entry> entries;  ///< Those that pass through it.
    std::size_t depth;
  };
  for (std::vector<Unbuilt> stack = {{root, entries, 0}}; !stack.empty();) {
    const Node node = stack.back().node;
    const std::size_t depth = stack.back().depth;
    std::span<const Entry> rest = stack.back().entries;
    stack.pop_back();
    if (depth > longest_token)
      throw Error("a token is past the limit of ", longest_token, " bytes");
    for (; !rest.empty() && rest[0].text.size() == depth; rest = rest.subspan(1))
      nodes_[node].id = rest[0].id;
    nodes_[node].first_child = static_cast<Node>(nodes_.size());
    for (; !rest.empty(); ++nodes_[node].children) {
      const char byte = rest[0].text[depth];
      const auto end = std::ranges::partition_point(
          rest, [&](const Entry& entry) { return entry.text[depth] == byte; });
      stack.push_back({static_cast<Node>(nodes_.size()), {rest.begin(), end}, depth + 1});
      nodes_.emplace_back();
      labels_ += byte;
      rest = {end, rest.end()};
    }
  }
}

}  // namespace tsrun::tokenizer
