#pragma once

#include <array>

#include "io/tokenizer/spec.h"

namespace tsrun::tokenizer {

/// The ids of a text, and those of its pair.
using Sequences = std::array<std::vector<TokenId>, 2>;

/// Where the sequences stand among special tokens. Each post-processor comes down to two of these.
struct Template {
  struct Piece {
    std::optional<int> sequence;
    std::vector<TokenId> special;  ///< If it is no sequence.
    std::int32_t type_id = 0;
  };
  std::vector<Piece> pieces;

  std::int64_t count_special() const;
  Tokens fill(const Sequences& sequences, bool adds_special) const;
};

struct Templates {
  Template single{{{0}}};
  Template pair{{{0}, {1, {}, 1}}};
};

Templates read_templates(const Spec& post_processor);

/// Cuts the ends off, from the longer one first, until no more than `most` are left.
void truncate(Sequences& sequences, std::size_t most);

}  // namespace tsrun::tokenizer
