#include "backends/cpu/product.h"

#include <utility>

#include "backends/cpu/launches.h"
#include "kernels/cpu/winograd.h"

namespace tsrun::cpu {
namespace {

std::unique_ptr<MatMul> product_for(const MatMulKernel& kernel, ThreadPool& pool) {
  const MatMulShape shape{kernel.epilogue.dtype(),
                          kernel.batch,
                          kernel.m,
                          kernel.n,
                          kernel.k,
                          kernel.left.layout.strides,
                          kernel.right.layout.strides,
                          kernel.windows};
  return suits_winograd(shape) ? prepare_winograd(shape, pool) : prepare_matmul(shape, pool);
}

class MatMulLaunch : public Launch {
 public:
  MatMulLaunch(const MatMulKernel& kernel, ThreadPool& pool) : product_(kernel, pool) {}

  void run(std::span<std::byte* const> inputs, std::byte* output) override {
    FaultTrap trap;
    product_.begin(inputs);
    product_.run(output, trap);
    trap.rethrow();
  }

 private:
  Product product_;
};

}  // namespace

Product::Product(const MatMulKernel& kernel, ThreadPool& pool)
    : left_(kernel.left),
      right_(kernel.right),
      element_bytes_(static_cast<std::int64_t>(size_of(kernel.epilogue.dtype()))),
      product_(product_for(kernel, pool)) {
  if (!kernel.epilogue.is_pass_through()) epilogue_.emplace(kernel.epilogue);
}

void Product::begin(std::span<std::byte* const> inputs) {
  inputs_ = inputs;
  const std::shared_ptr<Packable> weight = std::exchange(right_.weight, nullptr);
  if (!weight) return;
  const auto pack = [&](const std::byte* elements) {
    return product_->pack_right(elements + right_.layout.offset * element_bytes_);
  };
  product_->use_packed_right(
      weight->packed(joined({right_.layout.offset}, product_->packed_form()), pack));
}

const std::byte* Product::start_of(const MatMulKernel::Operand& operand) const {
  // A weight that is packed need not be given.
  if (inputs_[operand.input] == nullptr) return nullptr;
  return inputs_[operand.input] + operand.layout.offset * element_bytes_;
}

template <class Multiply>
void Product::with_epilogue(std::byte* output, FaultTrap& trap, const Multiply& multiply) const {
  const auto finish = [&](const ResultBlock& block) {
    epilogue_->run(block, inputs_, output, trap);
  };
  // Through a reference, so that nothing is allocated.
  multiply(epilogue_ ? MatMul::BlockDone(std::cref(finish)) : nullptr);
}

void Product::run(std::byte* output, FaultTrap& trap) const {
  with_epilogue(output, trap, [&](const MatMul::BlockDone& done) {
    product_->run(start_of(left_), start_of(right_), output, done);
  });
}

void Product::run_rows(Range rows, std::byte* output, FaultTrap& trap) const {
  with_epilogue(output, trap, [&](const MatMul::BlockDone& done) {
    product_->run_rows(start_of(left_), start_of(right_), output, rows, done);
  });
}

std::unique_ptr<Launch> prepare(const MatMulKernel& kernel, ThreadPool& pool) {
  return std::make_unique<MatMulLaunch>(kernel, pool);
}

}  // namespace tsrun::cpu
