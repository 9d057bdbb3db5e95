#include "kernels/cpu/simd/attention_blocks.h"

// Attention, a block of keys at a time. The scores are transposed: each lane has a query of its
// own, so that the softmax never works across lanes, and keys and values need no rearranging. The
// softmax is "online": when a query's largest score grows, what it has summed so far is scaled
// down.

namespace tsrun::cpu::TSRUN_ISA {
namespace attention {
namespace {

/// NaN if there is one. `count` is whole vectors.
float largest_magnitude(const float* values, std::int64_t count) {
  Ints largest{};
  for (std::int64_t i = 0; i < count; i += float_lanes)
    largest = larger_score(largest, bits_as<Ints>(magnitude(load(values + i))));
  return bits_as<float>(across_lanes(largest, larger_score));
}

/// out [rows, Vectors] = left [rows, depth] @ right [depth, Vectors]. The last two are panels.
template <int Vectors, int Rows = strip_rows<float>>
[[gnu::always_inline]] inline void multiply_panel(const BlockProduct& product,
                                                  std::int64_t row = 0) {
  // A strip of a row or two would wait for its loads, so it shares the rows of the one before.
  for (std::int64_t rest = product.rows - row;
       rest >= Rows && (Rows < 5 || rest - Rows > 2 || rest == Rows); rest -= Rows, row += Rows) {
    Tile<float, Rows, Vectors> tile;
    const float* left = static_cast<const float*>(product.left) + row * product.left_row_stride;
    const auto* right = static_cast<const float*>(product.right);
#pragma GCC unroll 4
    for (std::int64_t d = 0; d < product.depth; ++d)
      tile.add(left + d * product.left_depth_stride, product.left_row_stride, right + d * panel, 0);
    tile.write(product, static_cast<float*>(product.result) + row * panel);
  }
  if constexpr (Rows > 1) multiply_panel<Vectors, Rows == 6 ? 4 : Rows - 1>(product, row);
}

/// Many queries, in panels.
class QueryLanes {
 public:
  explicit QueryLanes(const AttentionTask& task)
      : task_(task), form_(task.form), at_(buffers_for<Buffers>(task)) {}

  void run() {
    load_queries();
    const std::int64_t end =
        form_.is_causal ? minimum(form_.keys, task_.first_query + task_.queries) : form_.keys;
    for (std::int64_t first = 0; first < end; first += block_keys) {
      keys_ = {first, 0, minimum(block_keys, form_.keys - first), 0};
      has_keys_ = false;
      for (std::int64_t query = 0; query < task_.queries; query += panel) attend(query);
    }
    for (std::int64_t query = 0; query < task_.queries; query += panel) finish(query);
  }

 private:
  struct Buffers {
    Buffers(const AttentionTask& task, Arena& arena) {
      const std::int64_t padded = round_up(task.queries, panel);
      const auto [depth, value_depth] = std::pair(task.form.depth, task.form.value_depth);
      queries = arena.take(padded * depth);
      sums = arena.take(padded * value_depth);
      largest = arena.take(padded);
      total = arena.take(padded);
      keys = arena.take(block_keys * depth);
      values = arena.take(block_keys * value_depth);
      scores = arena.take(block_keys * panel);
      bias = arena.take(block_keys * panel);
      spare = arena.take(block_keys * maximum(2 * panel, maximum(depth, value_depth)));
    }
    float* queries;  ///< [panel, depth, query]
    float* sums;     ///< [panel, value depth, query]
    float* largest;
    float* total;
    float* keys;    ///< [key, depth]
    float* values;  ///< [key, value depth]
    float* scores;  ///< [key, query]
    float* bias;    ///< The same, or [key] if all queries share it.
    float* spare;
  };
  enum class Bias : std::uint8_t { None, ByKey, ByQuery };

  std::int64_t count_from(std::int64_t query) const {
    return minimum(panel, task_.queries - query);
  }

  void load_queries() {
    const std::int64_t padded = round_up(task_.queries, panel);
    __builtin_memset(at_.queries, 0, padded * form_.depth * sizeof(float));
    for (std::int64_t query = 0; query < task_.queries; query += panel) {
      load_block(at_.queries + query * form_.depth, panel, transposed(task_.query),
                 {0, task_.first_query + query, form_.depth, count_from(query)}, at_.spare);
    }
    for (std::int64_t i = 0; i < padded * form_.depth; i += float_lanes)
      store(at_.queries + i,
            in_doubles([&](Doubles x) { return x * task_.scale; }, load(at_.queries + i)));
    __builtin_memset(at_.sums, 0, padded * form_.value_depth * sizeof(float));
    for (std::int64_t i = 0; i < padded; ++i) at_.largest[i] = -infinity, at_.total[i] = 0;
  }

  void load_keys() {
    if (has_keys_) return;
    has_keys_ = true;
    load_block(at_.keys, form_.depth, transposed(task_.key),
               {keys_.row, 0, keys_.rows, form_.depth}, at_.spare);
    load_block(at_.values, form_.value_depth, task_.values,
               {keys_.row, 0, keys_.rows, form_.value_depth}, at_.spare);
  }

  Bias prepare_bias(std::int64_t query) {
    const std::int64_t first = task_.first_query + query;
    const bool is_cut = form_.is_causal && keys_.row + keys_.rows - 1 > first;
    if (!is_cut && task_.bias.data == nullptr && task_.mask.data == nullptr &&
        task_.late_bias.data == nullptr)
      return Bias::None;
    if (!is_cut && task_.bias.row_stride == 0 && task_.mask.row_stride == 0 &&
        task_.late_bias.row_stride == 0) {
      load_bias(at_.bias, 1, task_, {keys_.row, first, keys_.rows, 1}, at_.spare);
      bool is_plain = true;
      for (std::int64_t key = 0; key < keys_.rows; ++key) is_plain &= at_.bias[key] == 0;
      return is_plain ? Bias::None : Bias::ByKey;
    }
    const std::int64_t count = count_from(query);
    load_bias(at_.bias, panel, task_, {keys_.row, first, keys_.rows, count}, at_.spare);
    for (std::int64_t key = 0; count < panel && key < keys_.rows; ++key) {
      for (std::int64_t lane = count; lane < panel; ++lane)
        at_.bias[key * panel + lane] = -infinity;
    }
    return Bias::ByQuery;
  }

  /// Whether the bias leaves none of these keys any weight. A mask is often a large negative
  /// number, so this compares it with a bound on the scores.
  bool hides_all(Bias bias, std::int64_t query) {
    if (bias == Bias::None) return false;
    const std::int64_t count = keys_.rows * (bias == Bias::ByKey ? 1 : panel);
    if (!(at_.bias[count - 1] < negligible)) return false;
    for (std::int64_t i = count; i % float_lanes != 0; ++i) at_.bias[i] = -infinity;
    Floats highest = splat(-infinity);
    for (std::int64_t i = 0; i < count; i += float_lanes)
      highest = larger(highest, load(at_.bias + i));
    if (!any(highest != -infinity)) return true;
    if (any(~(highest < negligible))) return false;
    load_keys();
    const std::int64_t elements = keys_.rows * form_.depth;
    for (std::int64_t i = elements; i % float_lanes != 0; ++i) at_.keys[i] = 0;
    const float reach =
        across_lanes(highest, larger_score) +
        2 * static_cast<float>(form_.depth) * largest_magnitude(at_.keys, elements) *
            largest_magnitude(at_.queries + query * form_.depth, panel * form_.depth);
    bool is_hidden = true;
    for (std::int64_t lane = 0; lane < count_from(query); ++lane)
      is_hidden &= reach - at_.largest[query + lane] < 2 * negligible;
    return is_hidden;
  }

  template <int Vectors = panel_vectors<float>>
  void attend(std::int64_t query) {
    if constexpr (Vectors > 1) {
      if (count_from(query) <= (Vectors - 1) * float_lanes) return attend<Vectors - 1>(query);
    }
    if (form_.is_causal && keys_.row >= task_.first_query + query + count_from(query)) return;
    const Bias bias = prepare_bias(query);
    if (hides_all(bias, query)) return;
    load_keys();
    multiply<Vectors>({.rows = keys_.rows,
                       .depth = form_.depth,
                       .left = at_.keys,
                       .left_row_stride = form_.depth,
                       .left_depth_stride = 1,
                       .right = at_.queries + query * form_.depth,
                       .result = at_.scores});
    adjust_scores<Vectors>(bias);
    weigh<Vectors>(query);
    multiply<Vectors>({.rows = form_.value_depth,
                       .depth = keys_.rows,
                       .left = at_.values,
                       .left_row_stride = 1,
                       .left_depth_stride = form_.value_depth,
                       .right = at_.scores,
                       .result = at_.sums + query * form_.value_depth,
                       .adds = true});
  }

  template <int Vectors>
  [[gnu::noinline, gnu::flatten]] static void multiply(BlockProduct product) {
    product.result_row_stride = panel;
    multiply_panel<Vectors>(product);
  }

  template <int Vectors, class Change>
  void change_scores(const Change& change) const {
    float* scores = at_.scores;
    for (std::int64_t key = 0, keys = keys_.rows; key < keys; ++key, scores += panel) {
      for (int v = 0; v < Vectors; ++v)
        store(scores + v * float_lanes, change(load(scores + v * float_lanes), key, v));
    }
  }

  template <int Vectors>
  void adjust_scores(Bias kind) const {
    const float* bias = at_.bias;
    const float hidden = form_.hidden_score;
    if (const float softcap = form_.softcap; softcap > 0)
      change_scores<Vectors>([=](Floats x, std::int64_t, int) { return capped(x, softcap); });
    if (kind == Bias::ByKey)
      change_scores<Vectors>(
          [=](Floats x, std::int64_t key, int) { return biased(x, splat(bias[key]), hidden); });
    if (kind == Bias::ByQuery) {
      change_scores<Vectors>([=](Floats x, std::int64_t key, int v) {
        return biased(x, load(bias + key * panel + v * float_lanes), hidden);
      });
    }
  }

  /// Turns the scores into weights, on the scale of the largest so far.
  template <int Vectors>
  [[gnu::noinline, gnu::flatten]] void weigh(std::int64_t query) const {
    Floats largest[Vectors];
    Floats shift[Vectors];
    Floats total[Vectors] = {};
    for (int v = 0; v < Vectors; ++v) largest[v] = load(at_.largest + query + v * float_lanes);
    for (std::int64_t key = 0; key < keys_.rows; ++key) {
      for (int v = 0; v < Vectors; ++v)
        largest[v] = larger_score(load(at_.scores + key * panel + v * float_lanes), largest[v]);
    }
    for (int v = 0; v < Vectors; ++v) shift[v] = shift_for(largest[v]);
    change_scores<Vectors>([&](Floats x, std::int64_t, int v) {
      const Floats weight = weight_of(x - shift[v]);
      total[v] += weight;
      return weight;
    });
    for (int v = 0; v < Vectors; ++v) {
      const std::int64_t first = query + v * float_lanes;
      const Floats factor = weight_of(load(at_.largest + first) - shift[v]);
      store(at_.total + first, load(at_.total + first) * factor + total[v]);
      store(at_.largest + first, largest[v]);
      if (keys_.row == 0 || !any(factor != 1)) continue;
      float* sums = at_.sums + query * form_.value_depth + v * float_lanes;
      for (std::int64_t d = 0; d < form_.value_depth; ++d)
        store(sums + d * panel, load(sums + d * panel) * factor);
    }
  }

  void finish(std::int64_t query) const {
    float* sums = at_.sums + query * form_.value_depth;
    for (std::int64_t lane = 0; lane < count_from(query); lane += float_lanes) {
      const Floats total = load(at_.total + query + lane);
      for (std::int64_t d = 0; d < form_.value_depth; ++d)
        store(sums + d * panel + lane, normalised(load(sums + d * panel + lane), total, form_));
    }
    const std::int64_t to_strides[] = {task_.result_row_stride, task_.result_column_stride};
    const std::int64_t from_strides[] = {1, panel};
    const std::int64_t extents[] = {count_from(query), form_.value_depth};
    copy_box(task_.result + query * task_.result_row_stride, to_strides, sums, from_strides,
             extents, 4);
  }

  const AttentionTask& task_;
  const AttentionForm form_;
  const Buffers at_;
  Block keys_{};  ///< Only its rows.
  bool has_keys_ = false;
};

}  // namespace
}  // namespace attention

void attend(const AttentionTask& task) {
  if (task.form.queries < AttentionForm::fewest_for_lanes) return attention::attend_each(task);
  attention::QueryLanes(task).run();
}

}  // namespace tsrun::cpu::TSRUN_ISA
