#include "ir/composites/attention.h"

#include "core/non_finite.h"
#include "ir/composites/softmax.h"

namespace tsrun::composite {
namespace {

/// Which keys each query sees. None if it sees all.
std::optional<Value> seen_keys(const Attention& attention, const Inputs& inputs, Value scores) {
  std::optional<Value> seen = inputs[Attention::Mask];
  if (attention.mask_hides) seen = !*seen;
  const auto require = [&](Value condition) { seen = seen ? *seen & condition : condition; };
  if (inputs[Attention::Bias] && attention.zeroes_blind_queries)
    require(!equal(*inputs[Attention::Bias], -infinity));
  if (attention.is_causal) {
    const Value keys = iota(scores.builder(), scores.size(-1));
    require(keys <= expand_dims(iota(scores.builder(), scores.size(-2)), 1));
  }
  return seen;
}

}  // namespace

Attention::Stages Attention::stages(const Inputs& inputs) const {
  Value scores = matmul(*inputs[Query], *inputs[Key]);
  if (inputs[Scale]) scores = divides ? scores / *inputs[Scale] : scores * *inputs[Scale];
  const Value capped = softcap > 0 ? map(Scalar::Tanh, {scores / softcap}) * softcap : scores;
  const Value biased = inputs[Bias] ? capped + *inputs[Bias] : capped;
  const std::optional<Value> seen = seen_keys(*this, inputs, scores);
  const Value lowest = scalar_like(scores, hidden_score);
  Value hidden = seen ? select(*seen, biased, lowest) : biased;
  if (inputs[LateBias]) hidden = hidden + *inputs[LateBias];
  if (!zeroes_blind_queries || (!inputs[Mask] && !inputs[Bias])) {
    Value weights = softmax(hidden, hidden.rank() - 1);
    if (zeroes_nan_weights) weights = masked(equal(weights, weights), weights);
    return {matmul(weights, *inputs[Values]), scores, capped, hidden, weights};
  }
  // The scores of a blind query stay finite, which keeps NaN from the gradients.
  const Value sees_any =
      seen->rank() == 0 ? *seen : reduce(Reduction::Max, *seen, {seen->rank() - 1}, true);
  const Value weights = softmax(select(*seen, biased, masked(sees_any, lowest)), hidden.rank() - 1);
  return {masked(sees_any, matmul(weights, *inputs[Values])), scores, capped, hidden,
          masked(sees_any, weights)};
}

}  // namespace tsrun::composite
