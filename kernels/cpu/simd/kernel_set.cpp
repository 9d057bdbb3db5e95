#include "kernels/cpu/simd/kernel_set.h"

#include "kernels/cpu/simd/vector.h"

namespace tsrun::cpu::TSRUN_ISA {
namespace {

MapLoop find_any_map_loop(Scalar function, DType operand, DType result) {
  if (function == Scalar::Cast) return find_cast_loop(operand, result);
  const MapLoop basic = find_basic_loop(function, operand);
  return basic != nullptr ? basic : find_math_loop(function, operand);
}

}  // namespace

constinit const KernelSet kernel_set = {
    find_any_map_loop,
    find_reduce_loops,
    copy_box,
    find_multiply_kernels,
    {lanes<float>, decode, multiply_row},
    {run_chain, softmax_rows, attend, copy_windows, depthwise, max_pool, winograd_filter,
     winograd_images, winograd_results},
    {vector_bytes, run_float_forest, run_double_forest}};

}  // namespace tsrun::cpu::TSRUN_ISA
