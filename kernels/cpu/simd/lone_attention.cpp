#include "kernels/cpu/simd/attention_blocks.h"

namespace tsrun::cpu::TSRUN_ISA::attention {
namespace {

constexpr auto add_two = [](auto a, auto b) { return a + b; };

/// One query, as in decoding. It reads float32 keys and values where they are.
class LoneQuery {
 public:
  explicit LoneQuery(const AttentionTask& task)
      : task_(task), form_(task.form), at_(buffers_for<Buffers>(task)) {}

  void run(std::int64_t query) const {
    const std::int64_t number = task_.first_query + query;
    const std::int64_t keys = form_.is_causal ? minimum(form_.keys, number + 1) : form_.keys;
    load_block(at_.query, 0, task_.query, {number, 0, 1, form_.depth}, at_.spare);
    for (std::int64_t d = 0; d < form_.depth; ++d)
      at_.query[d] = static_cast<float>(at_.query[d] * task_.scale);
    for (std::int64_t first = 0; first < keys; first += block_keys)
      score(number, first, minimum(block_keys, keys - first));
    const Floats total = splat(weigh(keys));
    for (std::int64_t first = 0; first < keys; first += block_keys) {
      const Block block = {first, 0, minimum(block_keys, keys - first), form_.value_depth};
      const auto [values, stride] = rows_of(task_.values, block);
      find_multiply_kernels(DType::Float32)
          ->by_panels({.rows = 1,
                       .columns = block.columns,
                       .depth = block.rows,
                       .left = at_.scores + first,
                       .left_depth_stride = 1,
                       .right = values,
                       .right_depth_stride = stride,
                       .right_group_stride = panel,
                       .result = at_.sums,
                       .adds = first > 0});
    }
    for (std::int64_t d = form_.value_depth; d % float_lanes != 0; ++d) at_.sums[d] = 0;
    for (std::int64_t d = 0; d < form_.value_depth; d += float_lanes)
      store(at_.sums + d, normalised(load(at_.sums + d), total, form_));
    for (std::int64_t d = 0; d < form_.value_depth; ++d)
      task_.result[query * task_.result_row_stride + d * task_.result_column_stride] = at_.sums[d];
  }

 private:
  struct Buffers {
    Buffers(const AttentionTask& task, Arena& arena) {
      const std::int64_t depth = maximum(task.form.depth, task.form.value_depth);
      query = arena.take(depth);
      sums = arena.take(depth);
      scores = arena.take(task.form.keys);
      bias = arena.take(block_keys);
      rows = arena.take(block_keys * depth);
      spare = arena.take(block_keys * (depth + 1));
    }
    float* query;
    float* sums;
    float* scores;
    float* bias;
    float* rows;
    float* spare;
  };
  struct Rows {
    const float* first;
    std::int64_t stride;
  };

  Rows rows_of(const MatrixView& matrix, const Block& block) const {
    if (matrix.dtype == DType::Float32 && matrix.column_stride == 1)
      return {reinterpret_cast<const float*>(matrix.data) + matrix.position(block.row, 0),
              matrix.row_stride};
    load_block(at_.rows, block.columns, matrix, block, at_.spare);
    return {at_.rows, block.columns};
  }

  /// Leaves -inf up to the end of the last vector.
  [[gnu::flatten]] void score(std::int64_t query, std::int64_t first, std::int64_t count) const {
    const Rows keys = rows_of(transposed(task_.key), {first, 0, count, form_.depth});
    float* scores = at_.scores + first;
    for (std::int64_t key = 0; key < round_up(count, float_lanes); key += 4) {
      Floats sums[4] = {};
      for_each_vector(form_.depth, [&](std::int64_t d, const auto& used) {
        for (int i = 0; i < 4; ++i) {
          const float* own = keys.first + minimum(key + i, count - 1) * keys.stride;
          sums[i] = multiply_add(used.load(at_.query + d), used.load(own + d), sums[i]);
        }
      });
      for (int i = 0; i < 4; ++i) scores[key + i] = across_lanes(sums[i], add_two);
    }
    load_bias(at_.bias, 1, task_, {first, query, count, 1}, at_.spare);
    for (std::int64_t key = count; key % float_lanes != 0; ++key) at_.bias[key] = -infinity;
    for (std::int64_t key = 0; key < count; key += float_lanes) {
      const Floats plain = load(scores + key);
      store(scores + key, biased(form_.softcap > 0 ? capped(plain, form_.softcap) : plain,
                                 load(at_.bias + key), form_.hidden_score));
    }
  }

  /// Turns the scores into weights, and gives their sum.
  float weigh(std::int64_t keys) const {
    Floats largest = splat(-infinity);
    for (std::int64_t key = 0; key < keys; key += float_lanes)
      largest = larger_score(load(at_.scores + key), largest);
    const Floats shift = shift_for(splat(across_lanes(largest, larger_score)));
    Floats total{};
    for (std::int64_t first = 0; first < keys; first += block_keys) {
      Floats sum{};
      for (std::int64_t key = first; key < minimum(first + block_keys, keys); key += float_lanes) {
        const Floats weight = weight_of(load(at_.scores + key) - shift);
        store(at_.scores + key, weight);
        sum += weight;
      }
      total += sum;
    }
    return across_lanes(total, add_two);
  }

  const AttentionTask& task_;
  const AttentionForm form_;
  const Buffers at_;
};

}  // namespace

void attend_each(const AttentionTask& task) {
  const LoneQuery lone(task);
  for (std::int64_t query = 0; query < task.queries; ++query) lone.run(query);
}

}  // namespace tsrun::cpu::TSRUN_ISA::attention
