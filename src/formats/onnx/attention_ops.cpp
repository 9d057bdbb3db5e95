
#include "core/non_finite.h"
#include "formats/onnx/translations.h"

namespace tsrun::onnx {
namespace {

/// [batch, heads, length, depth], also from [batch, length, heads * depth].
Expr by_heads(N n, const Expr& x, std::string_view heads) {
  if (n.integer(heads, 0) == 0) return x;
  const Expr cut = n.reshape(x, Expr::list({n.size(x, 0), n.size(x, 1), n.integer(heads), -1}));
  return n.op("cond", {equal(n.rank(x), 3), n.op("transpose", {cut, Dims{0, 2, 1, 3}}), x});
}

/// The reverse, if `like` has three axes.
Expr in_layout_of(N n, const Expr& y, const Expr& like) {
  const Expr joined = n.reshape(n.op("transpose", {y, Dims{0, 2, 1, 3}}),
                                Expr::list({n.size(y, 0), n.size(y, 2), -1}));
  return n.op("cond", {equal(n.rank(like), 3), joined, y});
}

/// Several query heads may share one head of keys and values.
Expr for_each_query_head(N n, const Expr& x, const Expr& query) {
  const Expr shape = n.shape(x);
  const Expr spread = Expr::list(
      {shape[0], shape[1], floor_divide(n.size(query, 1), shape[1]), shape[2], shape[3]});
  return n.reshape(n.op("broadcast_to", {x.at({Expr::slice(), Expr::slice(), {}}), spread}),
                   Expr::list({shape[0], n.size(query, 1), shape[2], shape[3]}));
}

Expr masked_scores(N n, Expr scores) {
  const Expr length = n.size(scores, -1);
  const Expr keys = n.op("range", {length});
  if (const Expr mask = n.optional(3)) {
    const Expr bias = n.op(
        "cond", {n.op("has_dtype", {mask, DType::Bool}),
                 n.cast_like(n.where(mask, 0.0, -infinity), scores), n.cast_like(mask, scores)});
    const Expr missing = Expr::list({Expr::list({0, length - n.size(mask, -1)})});
    scores = scores +
             n.op("cond", {equal(n.size(mask, -1), 1), bias,
                           n.op("pad", {bias, missing, "constant", -infinity}, {{"axis", -1}})});
  }
  if (n.flag("is_causal")) {
    const Expr queries = n.op("range", {n.size(scores, -2)}).at({Expr::slice(), {}});
    scores = n.where(keys <= (n.optional(4) ? queries + n.size(n.input(4), 2) : queries), scores,
                     -infinity);
  }
  return n.optional(6) ? n.where(keys < n.reshape(n.input(6), Dims{-1, 1, 1, 1}), scores, -infinity)
                       : scores;
}

Exprs attention(N n) {
  const Expr query = by_heads(n, n.input(0), "q_num_heads");
  const auto with_past = [&](std::size_t index) {
    const Expr fresh = by_heads(n, n.input(index), "kv_num_heads");
    return n.optional(index + 3) ? n.concat({n.input(index + 3), fresh}, 2) : fresh;
  };
  const Expr keys = with_past(1);
  const Expr values = with_past(2);
  const Expr scale = n.has("scale") ? Expr(n.number("scale"))
                                    : n.op("rsqrt", {n.cast_like(n.size(query, 3), query)});
  Exprs stages = {n.op("matmul", {query * scale, for_each_query_head(n, keys, query)},
                       {{"transpose_b", true}})};
  stages.push_back(masked_scores(n, stages.back()));
  const double cap = n.number("softcap", 0);
  stages.push_back(cap == 0 ? stages.back() : n.op("tanh", {stages.back() / cap}) * cap);
  stages.push_back(n.op("softmax", {stages.back()}));
  const Expr y =
      n.op("matmul", {n.cast_like(stages.back(), values), for_each_query_head(n, values, query)});
  return {in_layout_of(n, n.cast_like(y, query), n.input(0)), keys, values,
          stages[std::clamp<std::int64_t>(n.integer("qk_matmul_output_mode", 0), 0, 3)]};
}

Expr rotary_embedding(N n) {
  const Expr x = by_heads(n, n.input(0), "num_heads");
  const Expr width = n.integer("rotary_embedding_dim", 0) > 0
                         ? n.cast(n.integer("rotary_embedding_dim"), DType::Int64)
                         : n.size(x, 3);
  const Expr half = floor_divide(width, 2);
  const auto part = [](const Expr& of, const Expr& range) {
    return of.at({Expr::ellipsis(), range});
  };
  const auto angles = [&](const Expr& cache) {
    return part(n.optional(3) ? cache[n.input(3)] : cache, Expr::slice({}, half))
        .at({Expr::slice(), {}});
  };
  const Expr cos = angles(n.input(1));
  const Expr sin = angles(n.input(2));
  const bool is_interleaved = n.flag("interleaved");
  const Expr real = part(x, is_interleaved ? Expr::slice(0, width, 2) : Expr::slice(0, half));
  const Expr imaginary =
      part(x, is_interleaved ? Expr::slice(1, width, 2) : Expr::slice(half, width));
  const Expr turned =
      n.op("stack", {Expr::list({cos * real - sin * imaginary, sin * real + cos * imaginary})},
           {{"axis", is_interleaved ? 4 : 3}});
  const Expr flat =
      n.reshape(turned, n.concat({n.shape(x)[Expr::slice({}, 3)], Expr::list({width})}));
  return in_layout_of(n, n.concat({flat, part(x, Expr::slice(width))}, 3), n.input(0));
}

}  // namespace

void add_attention_translations(Translations& table) {
  table.add("Attention", attention);
  table.add("RotaryEmbedding", rotary_embedding);
}

}  // namespace tsrun::onnx
