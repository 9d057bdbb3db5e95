#include <utility>

#include "devices/cpu/launches.h"
#include "devices/cpu/tile_program.h"
#include "kernels/cpu/matmul.h"

namespace tsrun::cpu {
namespace {

class MatMulLaunch : public Launch {
 public:
  MatMulLaunch(const MatMulKernel& kernel, ThreadPool& pool)
      : left_(kernel.left),
        right_(kernel.right),
        element_bytes_(static_cast<std::int64_t>(size_of(kernel.epilogue.dtype()))),
        extents_(kernel.epilogue.space.extents),
        product_(prepare_matmul({kernel.epilogue.dtype(), kernel.batch, kernel.m, kernel.n,
                                 kernel.k, left_.layout.strides, right_.layout.strides},
                                pool)) {
    if (kernel.epilogue.is_pass_through()) return;
    epilogue_.emplace(kernel.epilogue, std::min(tile_points, kernel.epilogue.space.count()));
    on_block_ = [this](const ResultBlock& block, int /*thread*/) { finish_block(block); };
  }

  void run(std::span<std::byte* const> inputs, std::byte* output) override {
    const std::byte* left = inputs[left_.input] + left_.layout.offset * element_bytes_;
    const std::byte* right = inputs[right_.input] + right_.layout.offset * element_bytes_;
    if (std::exchange(right_.is_reused, false)) product_->keep_right(right);
    FaultTrap trap;
    current_ = {inputs, output, &trap};
    product_->run(left, right, output, on_block_);
    trap.rethrow();
  }

 private:
  /// Runs the epilogue in place. All its axes but the last count the product's rows.
  void finish_block(const ResultBlock& block) const {
    TileRunner runner(*epilogue_, current_.inputs, current_.output, *current_.trap);
    const std::size_t last = extents_.size() - 1;
    const std::int64_t width = std::min(block.columns, tile_points);
    const std::int64_t end_row = block.first_row + block.rows;
    const std::int64_t end_column = block.first_column + block.columns;
    Tile tile;
    for (std::int64_t row = block.first_row, rows = 1; row < end_row; row += rows) {
      std::int64_t rest = row;
      for (std::size_t axis = last; axis-- > 0; rest /= extents_[axis]) {
        tile.start[axis] = rest % extents_[axis];
        tile.extents[axis] = 1;
      }
      if (last > 0) {
        rows = std::min(
            {tile_points / width, end_row - row, extents_[last - 1] - tile.start[last - 1]});
        tile.extents[last - 1] = rows;
      }
      for (std::int64_t column = block.first_column; column < end_column; column += width) {
        tile.start[last] = column;
        tile.extents[last] = std::min(width, end_column - column);
        runner.store(tile, current_.output);
      }
    }
  }

  struct Run {
    std::span<std::byte* const> inputs;
    std::byte* output;
    FaultTrap* trap;
  };

  MatMulKernel::Operand left_;
  MatMulKernel::Operand right_;
  std::int64_t element_bytes_;
  Shape extents_;
  std::unique_ptr<MatMul> product_;
  std::optional<TileProgram> epilogue_;
  MatMul::BlockDone on_block_;
  Run current_{};
};

}  // namespace

std::unique_ptr<Launch> prepare(const MatMulKernel& kernel, ThreadPool& pool) {
  return std::make_unique<MatMulLaunch>(kernel, pool);
}

}  // namespace tsrun::cpu
