#include "backends/opencl/kernel_source.h"
#include "core/text.h"

namespace tsrun::opencl {
namespace {

void add_axis(KernelWriter::Macros& macros, std::string_view name,
              const BasicWindowGeometry<Dim>::Axis& axis, KernelWriter& writer) {
  macros.insert(macros.end(), {{cat("TAPS_", name), cat(axis.window)},
                               {cat("STRIDE_", name), cat(axis.stride)},
                               {cat("DILATION_", name), cat(axis.dilation)},
                               {cat("BEFORE_", name), writer.index(axis.before)},
                               {cat("RESULTS_", name), writer.index(axis.results)}});
}

}  // namespace

void write(const WindowKernel& kernel, KernelWriter& writer) {
  const auto& [batch, rows, columns, channels] = kernel.geometry;
  writer.reaches(kernel.geometry.elements());
  writer.needs().inputs[kernel.images] = kernel.dtype;
  if (kernel.filter) writer.needs().inputs[*kernel.filter] = DType::Float32;
  const std::int64_t across = writer.arguments().bucket(columns.results, {}, 4);
  const std::int64_t together = divide_up(across, divide_up(across, 4));
  const std::string start =
      identity_literal(kernel.filter ? Reduction::Sum : Reduction::Max, DType::Float32);
  KernelWriter::Macros macros = {
      {"IMAGES", cat("in", kernel.images)},
      {"HEIGHT", writer.index(rows.size)},
      {"WIDTH", writer.index(columns.size)},
      {"CHANNELS", cat(channels)},
      {"TOGETHER", cat(together)},
      {"UNROLL", rows.window * columns.window <= 49 ? "_Pragma(\"unroll\")" : ""},
      {"START", start},
      {"PADDING", converted(start, DType::Float32, kernel.dtype)},
      {"WIDE(pixel)", converted("(pixel)", kernel.dtype, DType::Float32)},
      {"ABSORB(total, pixel, tap)", kernel.filter
                                        ? cat("fma(pixel, in", *kernel.filter, "[tap], total)")
                                        : "maximum_float32(total, pixel)"},
      {"STORE(i, value)", writer.add_store(kernel.epilogue) + "i, value)"}};
  add_axis(macros, "DOWN", rows, writer);
  add_axis(macros, "ACROSS", columns, writer);
  writer.add_items("windows",
                   batch * rows.results * divide_up(columns.results, together) * channels,
                   std::move(macros));
}

}  // namespace tsrun::opencl
