#pragma once

#include "kernels/cpu/kernel_set.h"
#include "kernels/cpu/simd/vector.h"

// The sums of a product that a loop keeps in registers.

namespace tsrun::cpu::TSRUN_ISA {

// A tile of floats fills three quarters of the registers. Integer multiplication is slow enough
// that a small tile keeps it busy.
template <class T>
inline constexpr int strip_rows = std::is_floating_point_v<T> ? 6 : 2;
template <class T>
inline constexpr int panel_vectors = std::is_floating_point_v<T> ? vector_registers / 8 : 2;
template <class T>
inline constexpr int panel_columns = (panel_vectors<T> * lanes<T>);

/// Where a tile's operands and result start.
template <class T>
struct Corner {
  const T* left;
  const T* right;
  T* result;
  const char* upcoming;  ///< What to prefetch, and how far to move on with each step of depth.
  std::int64_t upcoming_step;
};

/// A tile of sums. If it `IsRagged`, its last vector has only some lanes.
template <class T, int Rows, int Vectors, bool IsRagged = false>
class Tile {
 public:
  explicit Tile(int last_lanes = 0) : ragged_(last_lanes) {}

  /// Adds the outer product of a left column and a right row.
  [[gnu::always_inline]] void add(const T* left, std::int64_t row_stride, const T* right,
                                  std::int64_t panel_stride) {
    Vector<T> row[Vectors];
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) {
      row[v] = load_vector(
          right + v / panel_vectors<T> * panel_stride + v % panel_vectors<T> * lanes<T>, v);
    }
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
      const Vector<T> factor = splat(left[r * row_stride]);
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v) sums_[r][v] = multiply_add(factor, row[v], sums_[r][v]);
    }
  }

  /// Sums over the depth at any strides.
  [[gnu::always_inline]] void add_all(const BlockProduct& product, const Corner<T>& at) {
    const char* upcoming = at.upcoming;
    for (std::int64_t d = 0; d < product.depth; ++d) {
      add(at.left + d * product.left_depth_stride, product.left_row_stride,
          at.right + d * product.right_depth_stride, product.right_group_stride);
      if constexpr (Rows == strip_rows<T>)
        __builtin_prefetch(upcoming + d * at.upcoming_step, 0, 2);
    }
  }

  /// The same for contiguous left rows and one packed panel, where large products spend their time.
  /// Constant strides and unrolling leave little but loads and multiply-adds.
  [[gnu::always_inline]] void add_all_packed(const BlockProduct& product, const Corner<T>& at) {
    const T* left = at.left;
    const char* upcoming = at.upcoming;
    const T* const end = at.right + product.depth * panel_columns<T>;
#pragma GCC unroll 4
    for (const T* right = at.right; right != end; right += panel_columns<T>) {
      add(left++, product.left_row_stride, right, 0);
      __builtin_prefetch(upcoming, 0, 2);
      upcoming += at.upcoming_step;
    }
  }

  [[gnu::always_inline]] void write(const BlockProduct& product, T* result) const {
    const bool adds = product.adds;
    const std::int64_t stride = product.result_row_stride;
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v) {
        T* to = result + r * stride + v * lanes<T>;
        const Vector<T> sum = adds ? load_vector(to, v) + sums_[r][v] : sums_[r][v];
        is_ragged(v) ? ragged_.store(to, sum) : store(to, sum);
      }
    }
  }

 private:
  static constexpr bool is_ragged(int v) { return IsRagged && v == Vectors - 1; }
  Vector<T> load_vector(const T* from, int v) const {
    return is_ragged(v) ? ragged_.load(from) : load(from);
  }

  FirstLanes<T> ragged_;
  Vector<T> sums_[Rows][Vectors] = {};
};

}  // namespace tsrun::cpu::TSRUN_ISA
