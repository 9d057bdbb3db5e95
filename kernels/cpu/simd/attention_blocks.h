#pragma once

#include "kernels/cpu/simd/elements.h"
#include "kernels/cpu/simd/exponential.h"
#include "kernels/cpu/simd/kernel_set.h"
#include "kernels/cpu/simd/tile.h"
#include "kernels/cpu/simd/windows.h"

// What both forms of attention share: blocks of their operands, biases, and the weights of scores.

namespace tsrun::cpu::TSRUN_ISA::attention {

inline constexpr std::int64_t panel = panel_columns<float>;
inline constexpr std::int64_t block_keys = 96;

/// A key that far below the largest score gets no weight. That keeps subnormals away.
inline constexpr float negligible = -70;

constexpr std::int64_t round_up(std::int64_t count, std::int64_t unit) {
  return (count + unit - 1) / unit * unit;
}

/// exp(x), for x up to 0.
inline Floats weight_of(Floats x) {
  const Nearest<Floats> n = nearest(x, 1 / ln2);
  const Floats fraction = expm1_near_zero(multiply_add(n.value, splat<float>(-ln2), x));
  const Floats scale = power_of_two(n.low_bits);
  return x < negligible ? Floats{} : multiply_add(fraction, scale, scale);
}

/// A hidden key is so whatever its score.
inline Floats biased(Floats scores, Floats bias, float hidden_score) {
  return bias <= hidden_score ? bias : scores + bias;
}

inline Floats capped(Floats scores, float softcap) { return tanh(scores / softcap) * softcap; }

/// What to take from the scores. A query that has seen no key must not get NaN.
inline Floats shift_for(Floats largest) { return largest == -infinity ? Floats{} : largest; }

inline MatrixView transposed(const MatrixView& matrix) {
  return {matrix.data, matrix.dtype, matrix.offset, matrix.column_stride, matrix.row_stride};
}

/// A part of a matrix.
struct Block {
  std::int64_t row;
  std::int64_t column;
  std::int64_t rows;
  std::int64_t columns;
};

inline void copy_block(void* out, std::int64_t out_stride, const MatrixView& matrix,
                       const Block& block, std::int64_t element_bytes) {
  const std::int64_t to_strides[] = {out_stride, 1};
  const std::int64_t from_strides[] = {matrix.row_stride, matrix.column_stride};
  const std::int64_t extents[] = {block.rows, block.columns};
  copy_box(out, to_strides, matrix.data + matrix.position(block.row, block.column) * element_bytes,
           from_strides, extents, element_bytes);
}

/// As float32. `spare` has as much room as `out`.
inline void load_block(float* out, std::int64_t out_stride, const MatrixView& matrix,
                       const Block& block, float* spare) {
  if (matrix.dtype == DType::Float32) return copy_block(out, out_stride, matrix, block, 4);
  copy_block(spare, block.columns, matrix, block, 2);
  const MapLoop widen_row = find_cast_loop(matrix.dtype, DType::Float32);
  for (std::int64_t row = 0; row < block.rows; ++row) {
    widen_row(out + row * out_stride, reinterpret_cast<std::uint16_t*>(spare) + row * block.columns,
              nullptr, nullptr, block.columns);
  }
}

/// Hands out parts of a task's scratch memory, or without any only counts them.
class Arena {
 public:
  explicit Arena(float* memory) : memory_(memory) {}
  float* take(std::int64_t count) {
    const std::int64_t first = taken_;
    taken_ += round_up(count, 16) + 16;
    return memory_ != nullptr ? memory_ + first : nullptr;
  }
  std::int64_t taken() const { return taken_; }

 private:
  float* memory_;
  std::int64_t taken_ = 0;
};

template <class Buffers>
Buffers buffers_for(const AttentionTask& task) {
  Arena counted(nullptr);
  Buffers(task, counted);
  Arena arena(task.scratch(counted.taken()));
  return {task, arena};
}

/// Writes the biases, the mask and causality as one bias [keys, queries], whose rows are `stride`
/// apart.
inline void load_bias(float* out, std::int64_t stride, const AttentionTask& task,
                      const Block& block, float* spare) {
  if (task.bias.data != nullptr) {
    load_block(out, stride, transposed(task.bias), block, spare);
  } else {
    for (std::int64_t i = 0; i < block.rows * stride; ++i) out[i] = 0;
  }
  if (task.mask.data != nullptr) {
    copy_block(spare, stride, transposed(task.mask), block, 1);
    const auto* __restrict seen = reinterpret_cast<const Flag*>(spare);
    const bool hides = task.form.mask_hides;
    const float hidden = task.form.hidden_score;
    for (std::int64_t i = 0; i < block.rows * stride; ++i)
      out[i] = (seen[i] != 0) != hides ? out[i] : hidden;
  }
  if (task.late_bias.data != nullptr) {
    float* late = spare + block.rows * stride;
    load_block(late, stride, transposed(task.late_bias), block, spare);
    for (std::int64_t i = 0; i < block.rows * stride; ++i) out[i] += late[i];
  }
  for (std::int64_t row = 0; task.form.is_causal && row < block.rows; ++row) {
    const std::int64_t earlier = minimum(block.row + row - block.column, block.columns);
    for (std::int64_t query = 0; query < earlier; ++query) out[row * stride + query] = -infinity;
  }
}

inline Floats normalised(Floats sums, Floats total, const AttentionForm& form) {
  const Ints is_cleared = ((total == 0) & (form.zeroes_blind_queries ? -1 : 0)) |
                          (is_nan_lane(total) & (form.zeroes_nan_weights ? -1 : 0));
  return is_cleared ? Floats{} : sums / total;
}

/// Takes the queries one at a time, where they are too few to fill the lanes.
void attend_each(const AttentionTask& task);

}  // namespace tsrun::cpu::TSRUN_ISA::attention
