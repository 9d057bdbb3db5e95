#include "kernels/cpu/simd/elements.h"
#include "kernels/cpu/simd/kernel_set.h"
#include "kernels/cpu/simd/tile.h"
#include "kernels/cpu/simd/transpose.h"
#include "kernels/cpu/simd/vector.h"

// The inner loops of the matrix product. A strip of left rows stays in the first-level cache while
// the panels of the right block stream past it; each pair makes a tile of sums in registers.

namespace tsrun::cpu::TSRUN_ISA {
namespace {

/// Processors with AVX-512 have at least twice the second-level cache of the others.
constexpr std::int64_t cache_bytes = (vector_bytes == 64 ? 512 : 256) << 10;

/// A strip of few rows takes several panels at once, to have enough independent sums in flight.
template <class T>
constexpr int wide_vectors(int rows) {
  if (!std::is_floating_point_v<T> || rows > 3) return panel_vectors<T>;
  return rows == 1 ? 8 : 4;
}

/// Asks for what is needed after the strip's tile number `index`: its results, and its share of
/// the left rows of the next strip.
template <class T>
[[gnu::always_inline]] inline void prefetch_for_tile(const BlockProduct& product,
                                                     const Corner<T>& at, std::int64_t index) {
  constexpr int line = 64 / sizeof(T);
  for (int r = 0; r < strip_rows<T>; ++r) {
    const T* row = at.result + r * product.result_row_stride;
    for (int c = 0; c < panel_columns<T>; c += line) __builtin_prefetch(row + c + line - 1);
  }
  for (std::int64_t r = index; r < strip_rows<T>; r += product.columns / panel_columns<T>) {
    const T* next_left = at.left + (strip_rows<T> + r) * product.left_row_stride;
    for (std::int64_t d = 0; d < product.depth; d += line) __builtin_prefetch(next_left + d, 0, 2);
  }
}

/// Makes whole tiles while `columns` last, moving `at` along. Returns how many columns are left.
template <class T, int Rows, int Vectors>
[[gnu::always_inline]] inline std::int64_t multiply_tiles(const BlockProduct& product,
                                                          Corner<T>& at, std::int64_t columns) {
  const bool is_packed = std::is_floating_point_v<T> && Rows == strip_rows<T> &&
                         product.left_depth_stride == 1 &&
                         product.right_depth_stride == panel_columns<T>;
  for (std::int64_t index = 0; columns >= Vectors * lanes<T>;
       ++index, columns -= Vectors * lanes<T>) {
    Tile<T, Rows, Vectors> tile;
    if (is_packed) {
      prefetch_for_tile(product, at, index);
      tile.add_all_packed(product, at);
    } else {
      tile.add_all(product, at);
    }
    tile.write(product, at.result);
    at.right += Vectors / panel_vectors<T> * product.right_group_stride;
    at.result += Vectors * lanes<T>;
  }
  return columns;
}

/// Makes the tile of the last `columns`, which are fewer than a panel.
template <class T, int Rows, int Vectors = panel_vectors<T>>
void multiply_edge(const BlockProduct& product, const Corner<T>& at, int columns) {
  const int last_lanes = columns - (Vectors - 1) * lanes<T>;
  if constexpr (Vectors > 1) {
    if (last_lanes <= 0) return multiply_edge<T, Rows, Vectors - 1>(product, at, columns);
  }
  Tile<T, Rows, Vectors, true> tile(last_lanes);
  tile.add_all(product, at);
  tile.write(product, at.result);
}

template <class T>
void choose_prefetch(const BlockProduct& product, std::int64_t first_row, Corner<T>& at) {
  const std::int64_t strips = product.rows / strip_rows<T>;
  at.upcoming = reinterpret_cast<const char*>(at.left);
  if (product.columns < panel_columns<T> && product.left_row_stride == product.depth &&
      product.upcoming == nullptr) {
    // With few columns it is the left rows that take the time.
    at.upcoming_step = strip_rows<T> * sizeof(T);
    at.upcoming += 3 * product.depth * at.upcoming_step;
  } else if (product.upcoming != nullptr && strips > 0) {
    // Each whole strip fetches its share of the next panel.
    at.upcoming_step =
        minimum<std::int64_t>((panel_columns<T> * sizeof(T) + strips - 1) / strips, 64);
    at.upcoming = static_cast<const char*>(product.upcoming) +
                  first_row / strip_rows<T> * product.depth * at.upcoming_step;
  }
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
  choose_prefetch(product, first_row, at);
  std::int64_t columns = product.columns;
  if constexpr (constexpr int wide = wide_vectors<T>(Rows); wide > panel_vectors<T>) {
    columns = multiply_tiles<T, Rows, wide>(product, at, columns);
  }
  columns = multiply_tiles<T, Rows, panel_vectors<T>>(product, at, columns);
  if (columns > 0) multiply_edge<T, Rows>(product, at, columns);
}

/// Makes the whole strips of a product that is `columns` wide, which are whole vectors but fewer
/// than a panel. Its tiles are too small to pay for masks or for a call each. Returns how many rows
/// it made.
template <class T, int Vectors = panel_vectors<T> - 1>
std::int64_t multiply_narrow(const BlockProduct& given) {
  if constexpr (Vectors > 1) {
    if (given.columns < Vectors * lanes<T>) return multiply_narrow<T, Vectors - 1>(given);
  }
  const BlockProduct product = given;  // A copy, which no store could change.
  std::int64_t row = 0;
  for (; row + strip_rows<T> <= product.rows; row += strip_rows<T>) {
    Corner<T> at = {static_cast<const T*>(product.left) + row * product.left_row_stride,
                    static_cast<const T*>(product.right),
                    static_cast<T*>(product.result) + row * product.result_row_stride};
    choose_prefetch(product, row, at);
    Tile<T, strip_rows<T>, Vectors> tile;
    tile.add_all(product, at);
    tile.write(product, at.result);
  }
  return row;
}

template <class T>
void multiply_by_panels(const BlockProduct& product) {
  const bool is_narrow = product.columns < panel_columns<T> && product.columns % lanes<T> == 0;
  for (std::int64_t row = is_narrow ? multiply_narrow<T>(product) : 0; row < product.rows;) {
    // A strip of a row or two would wait for its loads, so it shares out the rows of the one
    // before.
    const std::int64_t rest = product.rows - row;
    const bool is_shared =
        std::is_floating_point_v<T> && rest > strip_rows<T> && rest <= strip_rows<T> + 2;
    const int rows = is_shared ? rest / 2 : minimum<std::int64_t>(rest, strip_rows<T>);
    multiply_strip<T>(product, row, rows);
    row += rows;
  }
}

/// The one left row, and a right column for each lane.
template <class T>
struct ColumnProducts {
  const T* left;
  std::int64_t left_stride;
  const T* columns[lanes<T>];

  /// Adds the products of one group of depths, from `d` on.
  [[gnu::always_inline]] Vector<T> add_group(Vector<T> sum, std::int64_t d) const {
    Vector<T> rows[group_lanes<T>];
    load_transposed<T>(rows, [&](int i) { return columns[i] + d; });
    for (int i = 0; i < group_lanes<T>; ++i)
      sum = multiply_add(splat(left[(d + i) * left_stride]), rows[i], sum);
    return sum;
  }

  [[gnu::noinline]] Vector<T> add_range(Vector<T> sum, std::int64_t d, std::int64_t end) const {
    for (; d + group_lanes<T> <= end; d += group_lanes<T>) sum = add_group(sum, d);
    for (; d < end; ++d) {
      Vector<T> row{};
      for (int i = 0; i < lanes<T>; ++i) row[i] = columns[i][d];
      sum = multiply_add(splat(left[d * left_stride]), row, sum);
    }
    return sum;
  }

  /// Runs two chains at a time, since one alone would wait for itself.
  Vector<T> total(std::int64_t depth, std::int64_t chain_depth) const {
    Vector<T> all{};
    for (std::int64_t first = 0; first < depth; first += 2 * chain_depth) {
      const std::int64_t second = minimum(first + chain_depth, depth);
      const std::int64_t end = minimum(second + chain_depth, depth);
      Vector<T> first_sum{};
      Vector<T> second_sum{};
      std::int64_t d = 0;
      for (; second + d + group_lanes<T> <= end; d += group_lanes<T>) {
        first_sum = add_group(first_sum, first + d);
        second_sum = add_group(second_sum, second + d);
      }
      first_sum = add_range(first_sum, first + d, second);
      all = first == 0 ? first_sum : all + first_sum;
      if (second < end) all += add_range(second_sum, second + d, end);
    }
    return all;
  }
};

template <class T>
void multiply_by_columns(const BlockProduct& product, std::int64_t chain_depth) {
  ColumnProducts<T> products = {static_cast<const T*>(product.left), product.left_depth_stride};
  for (std::int64_t first = 0; first < product.columns; first += lanes<T>) {
    const int count = minimum<std::int64_t>(product.columns - first, lanes<T>);
    for (int i = 0; i < lanes<T>; ++i) {
      const std::int64_t column = first + minimum(i, count - 1);  // Spare lanes repeat the last.
      products.columns[i] =
          static_cast<const T*>(product.right) + column * product.right_group_stride;
    }
    FirstLanes<T>(count).store(static_cast<T*>(product.result) + first,
                               products.total(product.depth, chain_depth));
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
