#include "backends/opencl/kernel_source.h"
#include "core/text.h"
#include "kernels/forest.h"

namespace tsrun::opencl {

void write(const TreesKernel& kernel, KernelWriter& writer) {
  constexpr std::int64_t most_targets_in_registers = 8;
  const auto& [reduction, targets] = kernel.op;
  const std::int64_t share = std::min(targets, most_targets_in_registers);
  const std::int64_t shares = divide_up(targets, share);
  const bool is_wide = kernel.dtype == DType::Float64;
  const std::size_t words = (is_wide ? sizeof(Split<double>) : sizeof(Split<float>)) / 4;
  writer.reaches(kernel.rows * kernel.columns);
  writer.reaches(kernel.rows * (shares * share));
  writer.reaches(kernel.splits * static_cast<std::int64_t>(words));
  writer.needs().inputs = {kernel.dtype, DType::Int32, DType::Int32, kernel.dtype};
  writer.needs().dtypes.insert(kernel.dtype);
  writer.set_output(kernel.dtype);
  const bool adds = reduction == Reduction::Sum;
  writer.add_items("trees", kernel.rows * shares,
                   {{"T", cat(type_name(kernel.dtype))},
                    {"COLUMNS", writer.index(kernel.columns)},
                    {"TREES", cat(kernel.trees)},
                    {"TARGETS", cat(targets)},
                    {"SHARE", cat(share)},
                    {"SHARES", cat(shares)},
                    {"WORDS", cat(words)},
                    {"FEATURE", is_wide ? "2" : "1"},
                    {"THRESHOLD(s)", is_wide ? "as_double((int2)(s[0], s[1]))" : "as_float(s[0])"},
                    {"ADDS", adds ? "1" : "0"},
                    {"START", adds                          ? "0"
                              : reduction == Reduction::Max ? "-INFINITY"
                                                            : "INFINITY"},
                    {"COMBINE(a, b)", combiner(reduction, kernel.dtype) + "(a, b)"}});
}

}  // namespace tsrun::opencl
