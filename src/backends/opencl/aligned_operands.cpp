#include "backends/opencl/aligned_operands.h"

#include "backends/opencl/matmul_tiling.h"
#include "core/text.h"

namespace tsrun::opencl {
namespace {

constexpr std::int64_t run = 8;
constexpr std::int64_t line = 64;
constexpr std::int64_t sector = 16;  // Of the cache. A line that starts within one is read slowly.

bool pays_to_copy(const MatMulKernel& kernel, bool is_left, Arguments& arguments) {
  const MatMulOperand operand(kernel, is_left);
  const Dims& strides = (is_left ? kernel.left : kernel.right).layout.strides;
  const bool has_runs = operand.has_runs_of(run);
  const auto starts_sectors = [](Dim stride) { return stride == 1 || is_multiple(stride, sector); };
  if ((is_left && kernel.windows) ||
      (has_runs && std::ranges::all_of(std::span(strides).last(2), starts_sectors)))
    return false;
  const Dim readers = is_left ? kernel.n : kernel.m;
  return arguments.decide([=, k = kernel.k, results = kernel.m * kernel.n](const Bindings& sizes) {
    const double products = static_cast<double>(sizes(results)) * static_cast<double>(sizes(k));
    return has_runs ? sizes(readers) >= 2048 && products >= 0x1p33
                    : sizes(readers) >= 128 && products >= 0x1p28;
  });
}

/// Gives the end of the copy, which starts at element `start`.
Dim add_copy(MatMulKernel& kernel, bool is_left, Dim start, KernelWriter& writer) {
  const MatMulOperand original(kernel, is_left);
  const Dim side = is_left ? kernel.m : kernel.n;
  const Dim padded = divide_up(original.is_along_k() ? kernel.k : side, line) * line;
  const Dim count = (original.is_along_k() ? side : kernel.k) * padded;
  const std::int64_t width = original.has_runs_of(run) ? run : 1;
  const std::string read = original.add_reader(writer, is_left ? "left_lines" : "right_lines",
                                               {original.dtype(), width, line, line});
  writer.reaches(start + count);
  writer.add_items(
      "aligned_copy", count / run,
      {{"RUN", run_type(original.dtype(), width)},
       {"WIDTH", cat(width)},
       {"PADDED", writer.index(padded)},
       {"START", writer.index(start)},
       {"READ(line, along)",
        read + (original.is_along_k() ? "0, line, along, false)" : "0, along, line, false)")}});
  MatMulKernel::Operand& copy = is_left ? kernel.left : kernel.right;
  copy.input = scratch_input;
  copy.layout = {start, Dims(kernel.batch.size() + 2, Dim(1))};
  *(copy.layout.strides.end() - (original.is_along_k() == is_left ? 2 : 1)) = padded;
  return start + count;
}

}  // namespace

MatMulKernel with_aligned_operands(MatMulKernel kernel, KernelWriter& writer) {
  if (!writer.limits().has_warpgroups || !multiplies_halves(kernel) ||
      !is_half(kernel.right.dtype) || element_count(kernel.batch) != 1)
    return kernel;
  // One that stays as it is may rule the warpgroups out.
  const std::array copies = {pays_to_copy(kernel, true, writer.arguments()),
                             pays_to_copy(kernel, false, writer.arguments())};
  if ((!copies[0] && !MatMulOperand(kernel, true).has_runs_of(run)) ||
      (!copies[1] && !MatMulOperand(kernel, false).has_runs_of(run)))
    return kernel;
  Dim end = 0;
  if (copies[0]) end = add_copy(kernel, true, end, writer);
  if (copies[1]) end = add_copy(kernel, false, end, writer);
  writer.set_scratch(end * 2);
  return kernel;
}

}  // namespace tsrun::opencl
