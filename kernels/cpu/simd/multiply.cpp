#include "kernels/cpu/simd/elements.h"
#include "kernels/cpu/simd/kernel_set.h"
#include "kernels/cpu/simd/transpose.h"
#include "kernels/cpu/simd/vector.h"

// The inner loops of the matrix product. A strip of left rows stays in the first-level cache while
// the panels of the right block stream past it; each pair makes a tile of sums in registers.

namespace tsrun::cpu::TSRUN_ISA {
namespace {

#if TSRUN_VECTOR_BYTES == 64 || defined(__aarch64__)
constexpr int vector_registers = 32;
#else
constexpr int vector_registers = 16;
#endif

// A tile of floats fills three quarters of the registers. Integer multiplication is slow enough
// that a small tile keeps it busy.
template <class T>
constexpr int strip_rows = std::is_floating_point_v<T> ? 6 : 2;
template <class T>
constexpr int panel_vectors = std::is_floating_point_v<T> ? vector_registers / 8 : 2;
template <class T>
constexpr int panel_columns = (panel_vectors<T> * lanes<T>);

/// Processors with AVX-512 have at least twice the second-level cache of the others.
constexpr std::int64_t cache_bytes = (vector_bytes == 64 ? 512 : 256) << 10;

/// A strip of few rows takes several panels at once, to have enough independent sums in flight.
template <class T>
constexpr int wide_vectors(int rows) {
  if (!std::is_floating_point_v<T> || rows > 3) return panel_vectors<T>;
  return rows == 1 ? 8 : 4;
}

/// Where a tile's operands and result start.
template <class T>
struct Corner {
  const T* left;
  const T* right;
  T* result;
};

/// Makes a tile of `Rows` by `Vectors`. If it `IsRagged`, its last vector has only `last_lanes`.
template <class T, int Rows, int Vectors, bool IsRagged>
[[gnu::always_inline]] inline void multiply_tile(const BlockProduct& product, const Corner<T>& at,
                                                 int last_lanes = 0) {
  const FirstLanes<T> ragged(last_lanes);
  const auto load_vector = [&](const T* from, int v) {
    return IsRagged && v == Vectors - 1 ? ragged.load(from) : load(from);
  };
  const std::int64_t result_stride = product.result_row_stride;
  Vector<T> sums[Rows][Vectors];
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) {
      sums[r][v] = Vector<T>{};
      __builtin_prefetch(at.result + r * result_stride + v * lanes<T>);
    }
  }

  const T* left = at.left;
  const T* right = at.right;
  for (std::int64_t rest = product.depth; rest > 0; --rest) {
    Vector<T> row[Vectors];
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) {
      const T* panel = right + v / panel_vectors<T> * product.right_group_stride;
      row[v] = load_vector(panel + v % panel_vectors<T> * lanes<T>, v);
    }
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
      const Vector<T> factor = splat(left[r * product.left_row_stride]);
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v) sums[r][v] = multiply_add(factor, row[v], sums[r][v]);
    }
    left += product.left_depth_stride;
    right += product.right_depth_stride;
  }

  const bool adds = product.adds;
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) {
      T* to = at.result + r * result_stride + v * lanes<T>;
      const Vector<T> sum = adds ? load_vector(to, v) + sums[r][v] : sums[r][v];
      IsRagged&& v == Vectors - 1 ? ragged.store(to, sum) : store(to, sum);
    }
  }
}

/// Makes the tile of the last `columns`, which are fewer than a panel.
template <class T, int Rows, int Vectors = panel_vectors<T>>
void multiply_edge(const BlockProduct& product, const Corner<T>& at, int columns) {
  const int last_lanes = columns - (Vectors - 1) * lanes<T>;
  if constexpr (Vectors > 1) {
    if (last_lanes <= 0) return multiply_edge<T, Rows, Vectors - 1>(product, at, columns);
  }
  multiply_tile<T, Rows, Vectors, true>(product, at, last_lanes);
}

/// Makes whole tiles while `columns` last, moving `at` along. Returns how many columns are left.
template <class T, int Rows, int Vectors>
[[gnu::always_inline]] inline std::int64_t multiply_tiles(const BlockProduct& product,
                                                          Corner<T>& at, std::int64_t columns) {
  for (; columns >= Vectors * lanes<T>; columns -= Vectors * lanes<T>) {
    multiply_tile<T, Rows, Vectors, false>(product, at);
    at.right += Vectors / panel_vectors<T> * product.right_group_stride;
    at.result += Vectors * lanes<T>;
  }
  return columns;
}

/// Makes a strip of `rows`, which are at most `Rows`.
template <class T, int Rows = strip_rows<T>>
[[gnu::noinline]] void multiply_strip(const BlockProduct& product, std::int64_t first_row,
                                      int rows) {
  if constexpr (Rows > 1) {
    if (rows < Rows) return multiply_strip<T, Rows - 1>(product, first_row, rows);
  }
  Corner<T> at = {static_cast<const T*>(product.left) + first_row * product.left_row_stride,
                  static_cast<const T*>(product.right),
                  static_cast<T*>(product.result) + first_row * product.result_row_stride};
  std::int64_t columns = product.columns;
  if constexpr (constexpr int wide = wide_vectors<T>(Rows); wide > panel_vectors<T>) {
    columns = multiply_tiles<T, Rows, wide>(product, at, columns);
  }
  columns = multiply_tiles<T, Rows, panel_vectors<T>>(product, at, columns);
  if (columns > 0) multiply_edge<T, Rows>(product, at, columns);
}

template <class T>
void multiply_by_panels(const BlockProduct& product) {
  for (std::int64_t row = 0; row < product.rows; row += strip_rows<T>) {
    multiply_strip<T>(product, row, minimum<std::int64_t>(product.rows - row, strip_rows<T>));
  }
}

/// The product of the one left row and the `count` right columns from `first`, a column to a lane.
template <class T>
Vector<T> multiply_columns(const BlockProduct& product, std::int64_t first, int count) {
  const T* columns[lanes<T>];  // Spare lanes repeat the last column.
  for (int i = 0; i < lanes<T>; ++i) {
    const std::int64_t column = first + minimum(i, count - 1);
    columns[i] = static_cast<const T*>(product.right) + column * product.right_group_stride;
  }
  const auto factor = [&](std::int64_t d) {
    return splat(static_cast<const T*>(product.left)[d * product.left_depth_stride]);
  };
  Vector<T> sum{};
  std::int64_t d = 0;
  for (; d + group_lanes<T> <= product.depth; d += group_lanes<T>) {
    Vector<T> rows[group_lanes<T>];
    load_transposed<T>(rows, [&](int i) { return columns[i] + d; });
    for (int i = 0; i < group_lanes<T>; ++i) sum = multiply_add(factor(d + i), rows[i], sum);
  }
  for (; d < product.depth; ++d) {
    Vector<T> row{};
    for (int i = 0; i < lanes<T>; ++i) row[i] = columns[i][d];
    sum = multiply_add(factor(d), row, sum);
  }
  return sum;
}

template <class T>
void multiply_by_columns(const BlockProduct& product) {
  for (std::int64_t first = 0; first < product.columns; first += lanes<T>) {
    const int count = minimum<std::int64_t>(product.columns - first, lanes<T>);
    const Vector<T> sum = multiply_columns<T>(product, first, count);
    const FirstLanes<T> used(count);
    T* to = static_cast<T*>(product.result) + first;
    used.store(to, product.adds ? used.load(to) + sum : sum);
  }
}

template <class T>
constexpr MultiplyKernels kernels = {strip_rows<T>, panel_columns<T>, cache_bytes,
                                     multiply_by_panels<T>, multiply_by_columns<T>};

}  // namespace

const MultiplyKernels* find_multiply_kernels(DType dtype) {
  switch (dtype) {
    case DType::Float32: return &kernels<float>;
    case DType::Float64: return &kernels<double>;
    case DType::Int32: return &kernels<std::uint32_t>;  // Unsigned, to wrap.
    case DType::Int64: return &kernels<std::uint64_t>;
    default: return nullptr;
  }
}

}  // namespace tsrun::cpu::TSRUN_ISA
