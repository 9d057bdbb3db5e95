#pragma once

#include "backends/cpu/block_epilogue.h"
#include "backends/cpu/bound_kernel.h"

namespace tsrun::cpu {

/// A matrix product or convolution, with its epilogue.
class Product {
 public:
  virtual ~Product() = default;

  /// Takes the inputs of a run. They must stay until it is over.
  virtual void begin(std::span<std::byte* const> inputs) = 0;
  /// Makes all of the result, on the pool's threads.
  virtual void run(std::byte* output, FaultTrap& trap) const = 0;

  /// See MatMul.
  virtual Range covering(Range rows) const { return rows; }
  virtual void run_rows(Range rows, std::byte* output, FaultTrap& trap) const = 0;
};

std::unique_ptr<Product> prepare_product(const MatMulKernel& kernel, ThreadPool& pool);

}  // namespace tsrun::cpu
