#pragma once

#include "core/memory.h"
#include "kernels/cpu/matmul_plan.h"
#include "kernels/cpu/strided.h"

namespace tsrun::cpu {

/// [batch..., m, k] times [batch..., k, n], whose right operand has 4, 8 or 16 bits. No size is 0.
struct StoredShape {
  Ints batch;
  std::int64_t m = 1;
  std::int64_t n = 1;
  std::int64_t k = 1;

  /// If it has 8-bit integers, the sums are exact int32. If it has floats, they are float32.
  Strided left;
  /// If given, the left operand is images, and its strides are unused.
  std::optional<WindowGeometry> windows;

  /// A right element is (code - zero point) * scale, or else a 16-bit float.
  Strided codes;
  int bits = 8;
  /// How many depths share a scale and a zero point: a multiple of 8, or at least k.
  std::int64_t block = 0;
  /// Both are [batch..., blocks, n]. Integer sums have one block and no scales.
  std::optional<Strided> scales;
  std::optional<Strided> zeros;
  int zero = 0;  ///< In place of `zeros`.

  bool may_round_left = false;  ///< To 8 bits, in groups of 32.
  bool is_left_rectified =
      false;  ///< Most of its codes are near the lowest. Only a hint for speed.

  bool has_integer_sums() const { return is_integer(left.dtype); }
};

/// Where the position 0 of each is.
struct StoredRight {
  const std::byte* codes = nullptr;
  const std::byte* scales = nullptr;
  const std::byte* zeros = nullptr;
};

struct StoredOperands {
  const std::byte* left = nullptr;
  int left_zero = 0;  ///< Is taken from each 8-bit element, and fills the padding of images.
  StoredRight right;
  /// Optional: the row-major array that the blocks will go to, which is fetched while they are
  /// made.
  const std::byte* results = nullptr;
  std::int64_t result_bytes = 0;
};

class IntegerWinograd;
class StoredArithmetic;

/// A product that reads its right operand at the width that it was stored in. An element's bits are
/// the same at any m, n, batch or number of threads. The sums never leave the cache: they are only
/// shown to `done`.
class StoredMatMul {
 public:
  /// `pool` must outlive it.
  StoredMatMul(StoredShape shape, ThreadPool& pool);
  ~StoredMatMul();
  StoredMatMul(const StoredMatMul&) = delete;
  StoredMatMul& operator=(const StoredMatMul&) = delete;

  /// Products for which this is equal can share a packed operand.
  Ints packed_form() const;
  std::shared_ptr<std::byte> pack_right(const StoredRight& right) const;
  /// It must stay. From now on no other right operand is read.
  void use_packed_right(const std::byte* packed);

  void run(const StoredOperands& operands, const MatMul::BlockDone& done) const;
  /// For a single matrix: makes some rows, on the calling thread.
  void run_rows(const StoredOperands& operands, Range rows, const MatMul::BlockDone& done) const;

 private:
  struct Task;
  struct Band;

  void plan();
  /// Of all matrices that differ.
  Ints distinct_batch() const;
  const std::byte* kept_panels(std::int64_t matrix) const;
  Range panels_of(std::int64_t part) const;
  void run_task(const Task& task) const;
  const Band& band_for(const Task& task, Range rows) const;
  void run_band(const Task& task, const std::byte* panels, Range rows) const;

  StoredShape shape_;
  ThreadPool& pool_;
  std::unique_ptr<const StoredArithmetic> arithmetic_;
  std::unique_ptr<const IntegerWinograd>
      winograd_;     ///< If so, it takes over once the filter is packed.
  MatMulPlan plan_;  ///< Only its cuts.
  const std::byte* kept_ = nullptr;
};

}  // namespace tsrun::cpu
