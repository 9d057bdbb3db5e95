#pragma once

#include "kernels/cpu/panels.h"
#include "kernels/cpu/stored_matmul.h"

namespace tsrun::cpu {

/// Winograd's F(2x2, 3x3) for a convolution of bytes. With the filter's transform doubled along
/// both axes, all is whole numbers of 16 bits, and the sums are exactly the plain ones. It pays
/// where a processor multiplies those nearly as fast as bytes, as with AVX2.
class IntegerWinograd {
 public:
  /// Null unless the product is a convolution that gains from it. `shape` must outlive it.
  static std::unique_ptr<IntegerWinograd> prepare(const StoredShape& shape);
  IntegerWinograd(const StoredShape& shape, const IntegerWinogradKernels& kernels);

  int panel_columns() const { return kernels_.panel_columns; }
  std::shared_ptr<std::byte> pack(const StoredRight& right, ThreadPool& pool) const;

  void run(const StoredOperands& operands, const std::byte* packed, const MatMul::BlockDone& done,
           ThreadPool& pool) const;
  void run_rows(const StoredOperands& operands, const std::byte* packed, Range rows,
                const MatMul::BlockDone& done) const;

 private:
  struct Job;

  std::int64_t panel_size() const;
  void pack_panel(std::int16_t* to, const StoredRight& right, std::int64_t first_column) const;
  /// Lines of tiles are counted through the batch.
  std::int64_t tile_line_of(std::int64_t result) const;
  std::int64_t most_lines() const;
  IntegerTiles transformed(const StoredOperands& operands, Range lines) const;
  void convolve(const Job& job, Range lines, Range columns) const;
  void report(const Job& job, Range lines, ResultBlock block) const;

  const StoredShape& shape_;
  const WindowGeometry& windows_;
  const IntegerWinogradKernels& kernels_;
  std::int64_t tiles_down_;
  std::int64_t tiles_across_;
};

}  // namespace tsrun::cpu
