// ONNX Runtime's ops for attention. Queries, keys and values are [batch, heads, length, depth]
// here.

#include "formats/onnx/heads.h"
#include "formats/onnx/microsoft/shared.h"

namespace tsrun::onnx {
namespace {

struct Heads {
  Expr query;
  Expr keys;
  Expr values;
};

Expr columns(const Expr& x, const Expr& first, const Expr& end = {}) {
  return x.at({Expr::ellipsis(), Expr::slice(first, end)});
}

Expr as_column(const Expr& vector) { return vector.at({Expr::slice(), {}}); }

/// A number for each sequence, which broadcasts against the scores.
Expr by_sequence(N n, const Expr& numbers) {
  return n.reshape(n.cast(numbers, DType::Int64), Ints{-1, 1, 1, 1});
}

/// The result is [batch, length, heads * depth].
Expr attend(N n, const Heads& heads, NodeWriter::Keywords keywords) {
  if (n.number("scale", 0) != 0) keywords.emplace_back("scale", n.number("scale"));
  const Expr y = n.op("attention",
                      {heads.query, for_each_query_head(n, heads.keys, heads.query),
                       for_each_query_head(n, heads.values, heads.query)},
                      keywords);
  return join_heads(n, n.op("transpose", {y, Ints{0, 2, 1, 3}}));
}

/// Which keys count. A vector has the end of each sequence, and then perhaps its start.
Expr unpadded_keys(N n, const Expr& mask, const Heads& heads) {
  const Expr batch = n.size(heads.query, 0);
  const Expr keys = n.op("range", {n.size(heads.keys, 2)});
  const Expr before_end = keys < by_sequence(n, mask[Expr::slice({}, batch)]);
  const Expr between =
      before_end &
      (keys >= by_sequence(n, shaped(n, mask[Expr::slice(batch)], Expr::list({batch}))));
  const Expr rows = n.op("cond", {equal(n.rank(mask), 2), mask.at({Expr::slice(), {}}),
                                  shaped(n, mask, Ints{-1, -1, -1})});
  return n.op("cond", {equal(n.rank(mask), 1),
                       n.op("cond", {equal(n.size(mask, 0), batch), before_end, between}),
                       rows.at({Expr::slice(), {}}) > 0});
}

/// Padding only lowers the scores, so a sequence that is all padding attends to all of it.
Expr attend_with_padding(N n, const Heads& heads, const Expr& mask, Expr bias, bool has_past) {
  if (mask) {
    const Expr lowered = n.cast_like(
        n.where(unpadded_keys(n, mask, heads), 0.0, n.number("mask_filter_value", -10000)),
        heads.query);
    bias = bias ? bias + lowered : lowered;
  }
  if (!n.flag("unidirectional") || !has_past)
    return attend(n, heads, {{"bias", bias}, {"is_causal", n.flag("unidirectional")}});
  const Expr total = n.size(heads.keys, 2);
  const Expr places = n.op("range", {n.size(heads.query, 2)}) + (total - n.size(heads.query, 2));
  return attend(n, heads, {{"bias", bias}, {"mask", n.op("range", {total}) <= as_column(places)}});
}

Exprs multi_head_attention(N n) {
  refuse_inputs(n, 8, {"past_sequence_length", "cache_indirection"});
  if (n.output_count() > 3) throw n.unsupported("qk");
  const std::int64_t count = head_count(n, "num_heads");
  const Expr width = n.size(n.input(0), 2);
  // Keys and values that come with their heads apart have had their bias.
  const auto biased = [&](std::size_t index, const Expr& end) {
    const Expr& x = n.input(index);
    const Expr sum = n.optional(3) ? x + columns(n.input(3), width * index, end) : x;
    return heads_first(n, n.op("cond", {equal(n.rank(x), 3), sum, x}), count);
  };
  Heads heads = {biased(0, width), biased(1, width * 2), biased(2, {})};
  if (n.optional(6)) {
    heads.keys = n.concat({n.input(6), heads.keys}, 2);
    heads.values = n.concat({n.input(7), heads.values}, 2);
  }
  return {
      attend_with_padding(n, heads, n.optional(4), n.optional(5), static_cast<bool>(n.optional(6))),
      heads.keys, heads.values};
}

/// `all` has the queries, the keys and the values side by side, and `past` has the last two
/// stacked.
Exprs attend_to_projection(N n, const Expr& all, const Expr& mask, const Expr& past,
                           const Expr& bias) {
  refuse_flags(n, {"do_rotary", "past_present_share_buffer"});
  const Ints widths = n.integers("qkv_hidden_sizes").value_or(Ints());
  const Expr width =
      widths.empty() ? floor_divide(n.size(all, 2), 3) : n.cast(widths[0], DType::Int64);
  const auto part = [&](int index, const Expr& end) {
    return heads_first(n, columns(all, width * index, end), head_count(n, "num_heads"));
  };
  Heads heads = {part(0, width), part(1, width * 2), part(2, {})};
  if (past) {
    heads.keys = n.concat({past[0], heads.keys}, 2);
    heads.values = n.concat({past[1], heads.values}, 2);
  }
  Exprs results = {attend_with_padding(n, heads, mask, bias, static_cast<bool>(past))};
  if (n.output_count() > 1)
    results.push_back(n.op("stack", {Expr::list({heads.keys, heads.values})}));
  return results;
}

Exprs projected_attention(N n) {
  refuse_inputs(n, 6, {"past_sequence_length"});
  const Expr all = plus_optional(n.op("matmul", {n.input(0), n.input(1)}), n.optional(2));
  return attend_to_projection(n, all, n.optional(3), n.optional(4), n.optional(5));
}

Exprs quantized_attention(N n) {
  const Expr sums = scaled_product(n, {n.input(0), n.input(3), n.optional(6)},
                                   {n.input(1), n.input(4), n.optional(7)});
  return attend_to_projection(n, sums + n.input(2), n.optional(5), n.optional(8), {});
}

/// `x` with the angles that the caches, which are two inputs from `first` on, have for those
/// positions.
Expr rotated_by_position(N n, const Expr& x, const Expr& positions, std::size_t first,
                         const Expr& width, bool is_interleaved) {
  return rotated(
      n, x, n.op("gather", {n.input(first), positions}),
      n.op("gather", {shaped(n, n.input(first + 1), n.shape(n.input(first))), positions}), width,
      is_interleaved);
}

/// A single position is that of the first token.
Expr token_positions(N n, const Expr& given, const Expr& length) {
  const Expr counted = n.reshape(n.cast(given, DType::Int64), Ints{1, 1}) + n.op("range", {length});
  return n.op("cond", {n.rank(given) < 2, counted, given});
}

Expr rotary_positions(N n) {
  refuse_flags(n, {"is_packed_batching"});
  const Expr& given = n.input(0);
  const std::int64_t stated = n.integer("rotary_embedding_dim", 0);
  const Expr width = stated > 0 ? n.cast(stated, DType::Int64) : n.size(n.input(2), 1) * 2;
  const Expr x = heads_first(n, given,
                             stated > 0 || n.integer("num_heads", 0) != 0
                                 ? Expr(head_count(n, "num_heads"))
                                 : floor_divide(n.size(given, 2), width));
  return in_layout_of(n,
                      rotated_by_position(n, x, token_positions(n, n.input(1), n.size(x, 2)), 2,
                                          width, n.flag("interleaved")),
                      given);
}

Heads grouped_heads(N n) {
  const std::int64_t queries = head_count(n, "num_heads");
  const std::int64_t keys = head_count(n, "kv_num_heads");
  if (queries % keys != 0)
    throw Error("its ", queries, " query heads cannot share ", keys, " heads of keys");
  if (n.optional(1))
    return {heads_first(n, n.input(0), queries), heads_first(n, n.input(1), keys),
            heads_first(n, n.input(2), keys)};
  const Expr all = heads_first(n, n.input(0), n.cast(keys, DType::Int64) * 2 + queries);
  const auto part = [&](const Expr& first, const Expr& end) {
    return all.at({Expr::slice(), Expr::slice(first, end)});
  };
  return {part(0, queries), part(queries, -keys), part(-keys, {})};
}

/// The cache, grown to `total` rows if it has fewer, with the new ones at `places` [batch, length].
Expr updated_cache(N n, const Expr& cache, const Expr& fresh, const Expr& places,
                   const Expr& total) {
  if (!cache) return fresh;
  const Expr missing = n.op("maximum", {total - n.size(cache, 2), 0});
  const Expr grown = n.op("pad", {cache, Expr::list({Expr::list({0, missing})})}, {{"axis", 2}});
  const Expr shape = n.shape(grown);
  const Expr heads =
      n.reshape(n.op("range", {shape[0] * shape[1]}), Expr::list({shape[0], shape[1], 1}));
  const Expr own = heads * 0 + places.at({Expr::slice(), {}});
  const Expr coordinates = n.op("stack", {Expr::list({heads + own * 0, own})}, {{"axis", 3}});
  const Expr table = n.reshape(grown, Expr::list({shape[0] * shape[1], shape[2], shape[3]}));
  return n.reshape(n.op("tensor_scatter_nd_update", {table, coordinates, fresh}), shape);
}

/// Each sequence has a past of its own length, and is padded at its end.
Exprs group_query_attention(N n) {
  refuse_inputs(
      n, 11,
      {"head_sink", "k_scale", "v_scale", "q_norm_weight", "k_norm_weight", "query_seqlens"});
  refuse_flags(n, {"qk_output", "sliding_window_cache"});
  if (n.integer("smooth_softmax", 0) == 1) throw n.unsupported("smooth_softmax");
  if (!n.flag("causal", true)) throw n.unsupported("causal");
  Heads heads = grouped_heads(n);
  const Expr length = n.size(heads.query, 2);
  const Expr total = n.cast(n.reshape(n.input(6), Ints()), DType::Int64);
  const Expr ends =
      n.reshape(n.cast(n.input(5), DType::Int64), Expr::list({n.size(heads.query, 0), 1})) + 1;
  const Expr places = n.op("maximum", {ends - length, 0}) + n.op("range", {length});
  if (n.flag("do_rotary")) {
    const Expr positions = n.optional(9) ? token_positions(n, n.input(9), length) : places;
    for (Expr* x : {&heads.query, &heads.keys})
      *x = rotated_by_position(n, *x, positions, 7, n.size(n.input(7), 1) * 2,
                               n.flag("rotary_interleaved"));
  }
  const Expr keys = updated_cache(n, n.optional(3), heads.keys, places, total);
  const Expr values = updated_cache(n, n.optional(4), heads.values, places, total);
  const auto used = [&](const Expr& cache) {
    return cache.at({Expr::slice(), Expr::slice(), Expr::slice({}, total)});
  };
  const Expr numbers = n.op("range", {n.size(used(keys), 2)});
  const Expr own = places.at({Expr::slice(), {}, Expr::slice(), {}});
  Expr seen = numbers <= n.op("minimum", {own, by_sequence(n, ends) - 1});
  if (const std::int64_t window = n.integer("local_window_size", -1); window >= 0)
    seen = seen & (own - numbers < window);
  const Expr bias = n.optional(10) ? columns(n.input(10), {}, total) : Expr();
  return {attend(n, {heads.query, used(keys), used(values)},
                 {{"mask", seen}, {"bias", bias}, {"softcap", n.number("softcap", 0)}}),
          keys, values};
}

}  // namespace

void add_microsoft_attention(Translations& table) {
  table.add("Attention", projected_attention);
  table.add("MultiHeadAttention", multi_head_attention);
  table.add("QAttention", quantized_attention, {2});
  table.add("RotaryEmbedding", rotary_positions);
  // A cache of 16-bit floats is not to be widened.
  table.add_exact("GroupQueryAttention", group_query_attention);
}

}  // namespace tsrun::onnx
