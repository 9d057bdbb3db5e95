#pragma once

#include "core/non_finite.h"
#include "ir/composites/inputs.h"

namespace tsrun::composite {

/// softmax(query @ key * scale + bias) @ value, over the keys that each query sees.
struct Attention {
  /// The key is [..., depth, length]. Those after Values are optional, broadcast against the
  /// scores, and apply in this order. A query does not see a key where the mask is false or the
  /// bias is -inf.
  enum Input : std::uint8_t { Query, Key, Values, Scale, Bias, Mask, LateBias };

  /// The result, and what leads to it.
  struct Stages {
    Value result;
    Value scores;
    Value capped;
    Value masked;  ///< With the bias, and -inf for a key that is not seen.
    Value weights;
  };

  bool is_causal = false;  ///< Query i sees no key after the ith.
  bool divides = false;    ///< The scores are divided by the scale.
  double softcap = 0;      ///< If positive, the scores become tanh(scores / softcap) * softcap.
  /// A query that sees no key gives zeros. Otherwise it gives NaN, as a plain softmax does.
  bool zeroes_blind_queries = true;
  bool zeroes_nan_weights = false;  ///< PyTorch deals with such a query in this way.
  bool mask_hides = false;          ///< It is true, and not false, for the keys that are not seen.
  double hidden_score = -infinity;  ///< What the mask gives those.

  Stages stages(const Inputs& inputs) const;
  std::vector<Value> decompose(const Inputs& inputs) const { return {stages(inputs).result}; }
};

}  // namespace tsrun::composite
