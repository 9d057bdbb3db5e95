#pragma once

#include "kernels/cpu/kernel_set.h"

// What each source in this folder adds to its instruction set's KernelSet. A `find` returns null
// for what it does not have.

namespace tsrun::cpu::TSRUN_ISA {

MapLoop find_cast_loop(DType from, DType to);
/// Arithmetic, rounding, logic, comparison and selection.
MapLoop find_basic_loop(Scalar function, DType operand);
/// The transcendental functions of floats.
MapLoop find_math_loop(Scalar function, DType operand);

const ReduceLoops* find_reduce_loops(Reduction reduction, DType operand);

void copy_box(void* to, const std::int64_t* to_strides, const void* from,
              const std::int64_t* from_strides, std::span<const std::int64_t> extents,
              std::size_t element_bytes);

const MultiplyKernels* find_multiply_kernels(DType dtype);

// See DecodeKernels.
void decode(float* out, const PanelProduct& product, std::int64_t first, std::int64_t depth);
void multiply_row(const PanelProduct& product, std::int64_t depth, std::int64_t chain_depth);

// See ForestLoops.
void run_float_forest(const ForestTask<float>& task);
void run_double_forest(const ForestTask<double>& task);

// See FloatLoops.
void run_chain(const Chain& chain);
/// Runs a chain that starts from int32 if it is a usual requantisation, and says whether it has.
bool requantize(const Chain& chain);
void softmax_rows(float* out, const float* in, std::int64_t rows, std::int64_t columns);
void attend(const AttentionTask& task);
void copy_windows(float* out, const WindowRun& given, std::int64_t first_depth, std::int64_t depth);
void depthwise(float* out, const WindowRun& run, const float* filter);
void max_pool(float* out, const WindowRun& run);
void winograd_filter(Planes out, const float* filter, std::int64_t row_stride,
                     std::int64_t channels, std::int64_t columns);
void winograd_images(Planes out, const WindowRun& tiles);
void winograd_results(const ResultLines& given, Planes sums, std::uint64_t* doubts);

}  // namespace tsrun::cpu::TSRUN_ISA
