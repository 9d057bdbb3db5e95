#include <utility>

#include "devices/cpu/block_epilogue.h"
#include "devices/cpu/launches.h"
#include "kernels/cpu/matmul.h"

namespace tsrun::cpu {
namespace {

class MatMulLaunch : public Launch {
 public:
  MatMulLaunch(const MatMulKernel& kernel, ThreadPool& pool)
      : left_(kernel.left),
        right_(kernel.right),
        element_bytes_(static_cast<std::int64_t>(size_of(kernel.epilogue.dtype()))),
        product_(
            prepare_matmul({kernel.epilogue.dtype(), kernel.batch, kernel.m, kernel.n, kernel.k,
                            left_.layout.strides, right_.layout.strides, kernel.windows},
                           pool)) {
    if (kernel.epilogue.is_pass_through()) return;
    epilogue_.emplace(kernel.epilogue);
    on_block_ = [this](const ResultBlock& block, int /*thread*/) {
      epilogue_->run(block, current_.inputs, current_.output, *current_.trap);
    };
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
  struct Run {
    std::span<std::byte* const> inputs;
    std::byte* output;
    FaultTrap* trap;
  };

  MatMulKernel::Operand left_;
  MatMulKernel::Operand right_;
  std::int64_t element_bytes_;
  std::unique_ptr<MatMul> product_;
  std::optional<BlockEpilogue> epilogue_;
  MatMul::BlockDone on_block_;
  Run current_{};
};

}  // namespace

std::unique_ptr<Launch> prepare(const MatMulKernel& kernel, ThreadPool& pool) {
  return std::make_unique<MatMulLaunch>(kernel, pool);
}

}  // namespace tsrun::cpu
