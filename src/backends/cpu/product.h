#pragma once

#include "backends/cpu/block_epilogue.h"
#include "backends/cpu/bound_kernel.h"

namespace tsrun::cpu {

/// A matrix product or convolution, with its epilogue.
class Product {
 public:
  Product(const MatMulKernel& kernel, ThreadPool& pool);

  /// Takes the inputs of a run. They must stay until it is over.
  void begin(std::span<std::byte* const> inputs);
  /// Makes all of the result, on the pool's threads.
  void run(std::byte* output, FaultTrap& trap) const;

  /// See MatMul.
  Range covering(Range rows) const { return product_->covering(rows); }
  void run_rows(Range rows, std::byte* output, FaultTrap& trap) const;

 private:
  const std::byte* start_of(const MatMulKernel::Operand& operand) const;
  /// Calls `multiply` with what is to be done to each finished block.
  template <class Multiply>
  void with_epilogue(std::byte* output, FaultTrap& trap, const Multiply& multiply) const;

  MatMulKernel::Operand left_;
  MatMulKernel::Operand right_;
  std::int64_t element_bytes_;
  std::unique_ptr<MatMul> product_;
  std::optional<BlockEpilogue> epilogue_;
  std::span<std::byte* const> inputs_;
};

}  // namespace tsrun::cpu
