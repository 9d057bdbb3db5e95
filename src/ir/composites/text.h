#pragma once

#include <variant>

#include "io/text/splitting.h"
#include "ir/composites/inputs.h"

// Ops on strings that ONNX has too. They run on the host.

namespace tsrun {
namespace composite {

/// By the rules of Unicode. Bytes that are no UTF-8 stay as they are.
struct LetterCase {
  bool is_upper;
  std::string locale;  ///< Only for an export.

  std::vector<Value> decompose(const Inputs& inputs) const;
};

struct FullMatch {
  std::string pattern;

  std::vector<Value> decompose(const Inputs& inputs) const;
};

/// The pieces of each string along a new last axis, which is as long as the most that any has.
struct TextPieces {
  enum Output : std::uint8_t { Pieces, Counts, Most };

  std::variant<DelimiterRule, PatternRule> rule;
  std::string padding;

  Splitter splitter() const;
  std::vector<Value> decompose(const Inputs& inputs) const;
};

}  // namespace composite

/// One string for each position in inputs of one shape.
Value make_strings(std::string name, const std::vector<Value>& inputs,
                   std::function<std::string(const std::vector<Tensor>&, std::int64_t)> make);

}  // namespace tsrun
