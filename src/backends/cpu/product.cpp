#include "backends/cpu/product.h"

#include <utility>

#include "backends/cpu/launches.h"
#include "kernels/cpu/stored_matmul.h"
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

/// The operands have the dtype of the result, in which the sums are made.
class PlainProduct final : public Product {
 public:
  PlainProduct(const MatMulKernel& kernel, ThreadPool& pool)
      : left_(kernel.left),
        right_(kernel.right),
        element_bytes_(static_cast<std::int64_t>(size_of(kernel.epilogue.dtype()))),
        product_(product_for(kernel, pool)) {
    if (!kernel.epilogue.is_pass_through()) epilogue_.emplace(kernel.epilogue);
  }

  void begin(std::span<std::byte* const> inputs) override {
    inputs_ = inputs;
    const std::shared_ptr<Packable> weight = std::exchange(right_.weight, nullptr);
    if (!weight) return;
    const auto pack = [&](const std::byte* elements) {
      return product_->pack_right(elements + right_.layout.offset * element_bytes_);
    };
    product_->use_packed_right(
        weight->packed(joined({right_.layout.offset}, product_->packed_form()), pack));
  }

  void run(std::byte* output, FaultTrap& trap) const override {
    with_epilogue(output, trap, [&](const MatMul::BlockDone& done) {
      product_->run(start_of(left_), start_of(right_), output, done);
    });
  }

  Range covering(Range rows) const override { return product_->covering(rows); }

  void run_rows(Range rows, std::byte* output, FaultTrap& trap) const override {
    with_epilogue(output, trap, [&](const MatMul::BlockDone& done) {
      product_->run_rows(start_of(left_), start_of(right_), output, rows, done);
    });
  }

 private:
  const std::byte* start_of(const Operand& operand) const {
    // A weight that is packed need not be given.
    if (inputs_[operand.input] == nullptr) return nullptr;
    return inputs_[operand.input] + operand.layout.offset * element_bytes_;
  }

  /// Calls `multiply` with what is to be done to each finished block.
  template <class Multiply>
  void with_epilogue(std::byte* output, FaultTrap& trap, const Multiply& multiply) const {
    const auto finish = [&](const ResultBlock& block) {
      epilogue_->run(block, inputs_, output, trap);
    };
    // Through a reference, so that nothing is allocated.
    multiply(epilogue_ ? MatMul::BlockDone(std::cref(finish)) : nullptr);
  }

  Operand left_;
  Operand right_;
  std::int64_t element_bytes_;
  std::unique_ptr<MatMul> product_;
  std::optional<BlockEpilogue> epilogue_;
  std::span<std::byte* const> inputs_;
};

StoredShape stored_shape(const MatMulKernel& kernel) {
  const BasicEncoding<std::int64_t>& encoding = *kernel.encoding;
  return {kernel.batch,
          kernel.m,
          kernel.n,
          kernel.k,
          strided(kernel.left),
          kernel.windows ? std::optional(kernel.windows->geometry) : std::nullopt,
          strided(kernel.right),
          encoding.bits,
          encoding.block,
          strided(encoding.scales),
          strided(encoding.zeros),
          encoding.zero,
          encoding.may_round_left,
          encoding.is_left_rectified};
}

class EncodedProduct final : public Product {
 public:
  EncodedProduct(const MatMulKernel& kernel, ThreadPool& pool)
      : left_(kernel.left),
        right_(kernel.right),
        encoding_(*kernel.encoding),
        product_(stored_shape(kernel), pool),
        epilogue_(kernel.epilogue),
        result_bytes_(static_cast<std::int64_t>(size_of(kernel.epilogue.dtype()))) {}

  void begin(std::span<std::byte* const> inputs) override {
    inputs_ = inputs;
    const auto given = [&](const std::optional<Operand>& part) {
      return part ? inputs[part->input] : nullptr;
    };
    operands_ = {inputs[left_.input],
                 0,
                 {inputs[right_.input], given(encoding_.scales), given(encoding_.zeros)}};
    if (const std::optional<Operand>& zero = encoding_.left_zero) {
      const std::byte code = inputs[zero->input][zero->layout.offset];
      operands_.left_zero = zero->dtype == DType::Int8 ? std::to_integer<std::int8_t>(code)
                                                       : std::to_integer<int>(code);
    }
    if (const std::shared_ptr<Packable> weight = std::exchange(right_.weight, nullptr))
      use_packed(*weight);
  }

  void run(std::byte* output, FaultTrap& trap) const override {
    const auto finish = [&](const ResultBlock& block) {
      epilogue_.run(block, inputs_, output, trap);
    };
    StoredOperands operands = operands_;
    operands.results = output;
    operands.result_bytes = result_bytes_;
    product_.run(operands, std::cref(finish));
  }

  void run_rows(Range rows, std::byte* output, FaultTrap& trap) const override {
    const auto finish = [&](const ResultBlock& block) {
      epilogue_.run(block, inputs_, output, trap);
    };
    product_.run_rows(operands_, rows, std::cref(finish));
  }

 private:
  static void lend(const std::optional<Operand>& part, const Packable::Use& use) {
    part ? part->weight->lend(use) : use(nullptr);
  }

  void use_packed(Packable& codes) {
    const auto number_of = [](const std::optional<Operand>& part) {
      return part ? part->weight->serial_number() : -1;
    };
    const auto pack = [&](const std::byte* elements) {
      std::shared_ptr<std::byte> packed;
      lend(encoding_.scales, [&](const std::byte* scales) {
        lend(encoding_.zeros, [&](const std::byte* zeros) {
          packed = product_.pack_right({elements, scales, zeros});
        });
      });
      return packed;
    };
    product_.use_packed_right(codes.packed(
        joined({number_of(encoding_.scales), number_of(encoding_.zeros)}, product_.packed_form()),
        pack));
  }

  Operand left_;
  Operand right_;
  BasicEncoding<std::int64_t> encoding_;
  StoredMatMul product_;
  BlockEpilogue epilogue_;
  std::int64_t result_bytes_;
  std::span<std::byte* const> inputs_;
  StoredOperands operands_;
};

class MatMulLaunch : public Launch {
 public:
  MatMulLaunch(const MatMulKernel& kernel, ThreadPool& pool)
      : product_(prepare_product(kernel, pool)) {}

  void run(std::span<std::byte* const> inputs, std::byte* output) override {
    FaultTrap trap;
    product_->begin(inputs);
    product_->run(output, trap);
    trap.rethrow();
  }

 private:
  std::unique_ptr<Product> product_;
};

}  // namespace

std::unique_ptr<Product> prepare_product(const MatMulKernel& kernel, ThreadPool& pool) {
  if (kernel.encoding) return std::make_unique<EncodedProduct>(kernel, pool);
  return std::make_unique<PlainProduct>(kernel, pool);
}

std::unique_ptr<Launch> prepare(const MatMulKernel& kernel, ThreadPool& pool) {
  return std::make_unique<MatMulLaunch>(kernel, pool);
}

}  // namespace tsrun::cpu
