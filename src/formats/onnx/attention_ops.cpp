// Attention by softmax and by a recurrence, and rotary positions.

#include "core/non_finite.h"
#include "formats/onnx/heads.h"
#include "formats/onnx/translations.h"

namespace tsrun::onnx {
namespace {

/// [batch, heads, length, depth], also from [batch, length, heads * depth].
Expr by_heads(N n, const Expr& x, std::string_view heads) {
  if (n.integer(heads, 0) == 0) return x;
  return heads_first(n, x, head_count(n, heads));
}

/// The mask as numbers to add to the scores. Keys past its end are shut out.
Expr bias_of(N n, const Expr& mask, const Expr& query, const Expr& keys) {
  const Expr bias =
      n.op("cond", {n.op("has_dtype", {mask, DType::Bool}),
                    n.cast_like(n.where(mask, 0.0, -infinity), query), n.cast_like(mask, query)});
  const Expr missing = Expr::list({Expr::list({0, n.size(keys, 2) - n.size(mask, -1)})});
  return n.op("cond", {equal(n.size(mask, -1), 1), bias,
                       n.op("pad", {bias, missing, "constant", -infinity}, {{"axis", -1}})});
}

std::int64_t window_size(N n, std::string_view name) {
  const std::int64_t size = n.integer(name, -1);
  if (size < -1) throw Error("its ", name, " must be -1 or more, not ", size);
  return size;
}

/// Which keys each query sees, in a shape that broadcasts against the scores. None if it sees all.
Expr visible_keys(N n, const Expr& count, const Expr& key_count) {
  const Expr keys = n.op("range", {key_count});
  const Expr lengths = n.optional(6) ? n.reshape(n.input(6), Ints{-1, 1, 1, 1}) : Expr();
  // The queries stand after the past, or else at the end of the keys that are no padding.
  Expr queries = n.op("range", {count}).at({Expr::slice(), {}});
  if (n.optional(4) || lengths)
    queries = queries + (n.optional(4) ? n.size(n.input(4), 2) : lengths - count);

  Expr visible;
  const auto require = [&](const Expr& condition) {
    visible = visible ? visible & condition : condition;
  };
  if (lengths) require(keys < lengths);
  if (n.flag("is_causal")) require(keys <= queries);
  if (const std::int64_t left = window_size(n, "left_window_size"); left >= 0)
    require(queries - keys <= left);
  if (const std::int64_t right = window_size(n, "right_window_size"); right >= 0)
    require(keys - queries <= right);
  return visible;
}

Exprs attention(N n) {
  if (static_cast<bool>(n.optional(4)) != static_cast<bool>(n.optional(5)))
    throw Error("it needs both past_key and past_value, or neither");
  const std::int64_t mode = n.integer("qk_matmul_output_mode", 0);
  if (mode < 0 || mode > 3)
    throw Error("its qk_matmul_output_mode must be from 0 to 3, not ", mode);
  const Expr query = by_heads(n, n.input(0), "q_num_heads");
  const auto with_past = [&](std::size_t index) {
    const Expr fresh = by_heads(n, n.input(index), "kv_num_heads");
    return n.optional(index + 3) ? n.concat({n.input(index + 3), fresh}, 2) : fresh;
  };
  const Expr keys = with_past(1);
  const Expr values = with_past(2);
  const Expr scale = n.has("scale") ? Expr(n.number("scale"))
                                    : n.op("rsqrt", {n.cast_like(n.size(query, 3), query)});
  const bool has_stages = n.output_count() > 3;
  NodeWriter::Keywords keywords = {
      {"mask", visible_keys(n, n.size(query, 2), n.size(keys, 2))},
      {"bias", n.optional(3) ? bias_of(n, n.input(3), query, keys) : Expr()},
      {"scale", 1.0}};
  if (n.has("softcap")) keywords.emplace_back("softcap", n.number("softcap"));
  if (has_stages) keywords.emplace_back("stages", true);
  const Expr made = n.op("attention",
                         {query * scale, for_each_query_head(n, keys, query),
                          for_each_query_head(n, n.cast_like(values, query), query)},
                         keywords);
  Exprs results = {in_layout_of(n, has_stages ? made[0] : made, n.input(0)), keys, values};
  if (has_stages) results.push_back(made[1 + mode]);
  return results;
}

/// The heads of linear attention's states, and whether its rule decays and corrects them.
struct Recurrence {
  explicit Recurrence(N n) {
    const std::int64_t queries = n.integer("q_num_heads");
    const std::int64_t keys = n.integer("kv_num_heads");
    const std::int64_t values = n.integer("v_num_heads", 0);
    heads = values == 0 ? keys : values;
    if (keys < 1 || queries < 1 || values < 0 || queries % keys != 0 || values % keys != 0 ||
        (values > 0 && queries != keys)) {
      throw Error("it cannot share ", queries, " query heads, ", keys, " key heads and ", heads,
                  " value heads");
    }
    const std::string rule = n.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
    decays = rule.starts_with("gated");
    corrects = rule.ends_with("delta");
    if (decays != static_cast<bool>(n.optional(4)))
      throw Error("the rule ", rule, decays ? " needs a" : " takes no", " decay");
    if (corrects != static_cast<bool>(n.optional(5)))
      throw Error("the rule ", rule, corrects ? " needs a" : " takes no", " beta");
  }

  std::int64_t heads;
  bool decays;
  bool corrects;
};

/// The queries or the keys [batch, length, state heads, those of a state, depth].
Expr by_state(N n, const Expr& x, std::int64_t own_heads, std::int64_t state_heads) {
  Expr heads = split_heads(n, x, own_heads);
  if (state_heads > own_heads) {
    const Expr sources = floor_divide(n.op("range", {state_heads}), state_heads / own_heads);
    heads = n.op("gather", {heads, sources}, {{"axis", 2}});
  }
  const std::int64_t each = std::max<std::int64_t>(own_heads / state_heads, 1);
  return n.reshape(heads,
                   Expr::list({n.size(x, 0), n.size(x, 1), state_heads, each, n.size(heads, 3)}));
}

/// A scan over the tokens, with a state [batch, heads, key depth, value depth].
Exprs linear_attention(N n) {
  const Recurrence rule(n);
  const Expr all = Expr::slice();
  const Expr query = by_state(n, n.input(0), n.integer("q_num_heads"), rule.heads);
  const Expr value = split_heads(n, n.input(2), rule.heads).at({all, all, all, {}});
  Exprs tokens = {query, by_state(n, n.input(1), n.integer("kv_num_heads"), rule.heads), value};
  if (rule.decays)
    tokens.push_back(
        n.op("exp", {split_heads(n, n.input(4), rule.heads).at({Expr::ellipsis(), {}})}));
  if (rule.corrects) tokens.push_back(n.input(5).at({Expr::ellipsis(), {}, {}}));
  for (Expr& token : tokens) token = n.op("moveaxis", {token, 1, 0});

  const Expr step = n.function(
      "token", numbered("part", tokens.size(), {"state"}),
      [&](const NodeWriter& w, const Exprs& given) {
        const Expr& key = given[2];
        const Expr old = rule.decays ? given[0] * given[4] : given[0];
        const Expr update =
            rule.corrects ? given.back() * (given[3] - w.op("matmul", {key, old})) : given[3];
        const Expr state = old + w.op("matrix_transpose", {key}) * update;
        return Expr::list({state, w.op("matmul", {given[1], state}), state});
      });
  const Expr shape =
      Expr::list({n.size(query, 0), rule.heads, n.size(query, -1), n.size(value, -1)});
  const Expr start =
      n.optional(3) ? n.op("ensure_shape", {n.input(3), shape}) : n.op("zeros", {shape});
  const Exprs made =
      results_of(n.op("scan", {step, Expr::list(tokens), n.cast_like(start, query)}), 3);
  const Expr scale = n.number("scale", 0) != 0
                         ? Expr(n.number("scale"))
                         : n.op("rsqrt", {n.cast_like(n.size(query, -1), query)});
  return {join_heads(n, n.op("moveaxis", {made[1], 0, 1})) * scale, made[0],
          n.op("moveaxis", {made[2], 0, 1})};
}

Expr rotary_embedding(N n) {
  const Expr x = by_heads(n, n.input(0), "num_heads");
  const Expr width = n.integer("rotary_embedding_dim", 0) > 0
                         ? n.cast(n.integer("rotary_embedding_dim"), DType::Int64)
                         : n.size(x, 3);
  const auto angles = [&](const Expr& cache) { return n.optional(3) ? cache[n.input(3)] : cache; };
  return in_layout_of(
      n, rotated(n, x, angles(n.input(1)), angles(n.input(2)), width, n.flag("interleaved")),
      n.input(0));
}

}  // namespace

void add_attention_translations(Translations& table) {
  table.add("Attention", attention, {0, 1, 2, 0});
  table.add("LinearAttention", linear_attention, {0, 3});
  table.add("RotaryEmbedding", rotary_embedding);
}

}  // namespace tsrun::onnx
