#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "core/shape.h"
#include "kernels/cpu/thread_pool.h"
#include "kernels/window_geometry.h"

namespace tsrun::cpu {

/// [batch..., m, k] times [batch..., k, n], into a row-major [batch..., m, n]. No size is 0.
struct MatMulShape {
  DType dtype = DType::Float32;  ///< float32, float64, int32 or int64.
  Ints batch;
  std::int64_t m = 1;
  std::int64_t n = 1;
  std::int64_t k = 1;
  Ints left_strides;   ///< In elements, one per axis; any may be 0 or negative.
  Ints right_strides;  ///< Likewise.
  /// If given, the left operand is float32 images, and its strides are unused.
  std::optional<WindowMatrix> windows;
};

struct Range {
  std::int64_t first;
  std::int64_t count;

  std::int64_t end() const { return first + count; }
};

/// A finished part of the result. Rows are counted through the whole batch.
struct ResultBlock {
  std::int64_t first_row;
  std::int64_t rows;
  std::int64_t first_column;
  std::int64_t columns;
  const std::byte* sums = nullptr;  ///< If they are not in the result: where the first one is.
  std::int64_t sums_stride = 0;
};

/// A matrix product prepared for one shape. Each element is summed in an order that depends on k
/// alone, so its bits are the same at any m, n, batch, strides or number of threads.
class MatMul {
 public:
  /// Called once for each block, on the thread that made it and while it is still in cache.
  using BlockDone = std::function<void(const ResultBlock& block)>;

  virtual ~MatMul() = default;

  // A right operand of several columns that every run has can be packed once.

  /// Products for which this is equal can share a packed operand.
  virtual Ints packed_form() const = 0;
  virtual std::shared_ptr<std::byte> pack_right(const void* right) const = 0;
  /// From now on only a convolution still reads its `right`. The packed one must stay.
  virtual void use_packed_right(const std::byte* packed) = 0;

  /// `left` and `right` point at element [0, ..., 0]. `done` may be empty.
  virtual void run(const void* left, const void* right, void* result, const BlockDone& done) = 0;

  /// For a single matrix of several columns: makes some rows, on the calling thread. `result` is
  /// where row 0 would be.
  virtual void run_rows(const void* left, const void* right, void* result, Range rows,
                        const BlockDone& done) const = 0;
  /// The rows that have to be made to get these. A convolution may add a line of pixels at each
  /// end.
  virtual Range covering(Range rows) const { return rows; }
};

/// `pool` must outlive the result.
std::unique_ptr<MatMul> prepare_matmul(const MatMulShape& shape, ThreadPool& pool);

}  // namespace tsrun::cpu
