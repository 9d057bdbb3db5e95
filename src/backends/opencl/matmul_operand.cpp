#include "backends/opencl/matmul_operand.h"

#include "core/text.h"

namespace tsrun::opencl {

std::string run_type(DType dtype, std::int64_t width) {
  return cat(type_name(dtype), width > 1 ? cat(width) : "");
}

MatMulOperand::MatMulOperand(const MatMulKernel& kernel, bool is_left)
    : kernel_(kernel),
      input_((is_left ? kernel.left : kernel.right).input),
      space_{kernel.batch, {(is_left ? kernel.left : kernel.right).layout}},
      windows_(is_left ? kernel.windows : std::nullopt) {
  space_.extents.insert(space_.extents.end(), {is_left ? kernel.m : kernel.n, kernel.k});
  Ints& strides = space_.layouts[0].strides;
  if (!is_left) std::iter_swap(strides.end() - 1, strides.end() - 2);
}

bool MatMulOperand::is_along_k() const {
  if (windows_) return !windows_->is_transposed;
  const Ints& strides = space_.layouts[0].strides;
  return std::abs(strides.back()) <= std::abs(*(strides.end() - 2));
}

std::int64_t MatMulOperand::widest_run() const {
  if (windows_) return windows_->geometry.channels % 4 == 0 ? 4 : 1;
  const Layout& layout = space_.layouts[0];
  const std::size_t along = space_.extents.size() - (is_along_k() ? 1 : 2);
  bool is_aligned =
      layout.strides[along] == 1 && space_.extents[along] % 4 == 0 && layout.offset % 4 == 0;
  for (std::size_t axis = 0; axis < layout.strides.size(); ++axis)
    is_aligned = is_aligned && (axis == along || layout.strides[axis] % 4 == 0);
  return is_aligned ? 4 : 1;
}

std::string MatMulOperand::find_in_layout() const {
  const std::size_t rank = kernel_.batch.size();
  Layout matrices = space_.layouts[0];
  matrices.strides.resize(rank);
  const Ints& strides = space_.layouts[0].strides;
  return cat(coordinates(kernel_.batch, first_axes(rank), "batch"), "  const long place = (long)(",
             offset(matrices), ") + x * ", strides[rank], " + k * ", strides[rank + 1],
             ";\n  const bool is_there = true;\n");
}

std::string MatMulOperand::find_in_windows() const {
  const auto& [batch, rows, columns, channels] = windows_->geometry;
  const auto pixel = [](std::string_view window, std::string_view tap,
                        const WindowGeometry::Axis& axis) {
    return cat(window, " * ", axis.stride, " - ", axis.before, " + ", tap, " * ", axis.dilation);
  };
  // INDEX is unsigned, so what lies before an image seems to lie after it.
  return cat(
      "  const INDEX window = ", windows_->is_transposed ? cat("batch * ", kernel_.k, " + k") : "x",
      ", element = ", windows_->is_transposed ? "x" : "k", ";\n",
      coordinates({batch, rows.results, columns.results}, {0, 1, 2}, "window"),
      coordinates({0, 0, 0, rows.window, columns.window, channels}, {3, 4, 5}, "element"),
      "  const INDEX down = ", pixel("c1", "c3", rows), ", across = ", pixel("c2", "c4", columns),
      ";\n", "  const INDEX place = ((c0 * ", rows.size, " + down) * ", columns.size,
      " + across) * ", channels, " + c5;\n", "  const bool is_there = down < ", rows.size,
      " && across < ", columns.size, ";\n");
}

std::string MatMulOperand::add_finder(KernelWriter& writer, std::string_view name,
                                      std::int64_t tile, std::int64_t depth) const {
  const DType dtype = kernel_.epilogue.dtype();
  writer.needs().inputs[input_] = dtype;
  writer.reaches(space_);
  if (windows_) writer.reaches(windows_->geometry.elements());
  const std::int64_t side = *(space_.extents.end() - 2);
  return writer.add_function(cat("global const ", type_name(dtype), "*"), name,
                             "INDEX batch, long x, long k, bool is_whole, bool* exists",
                             cat(windows_ ? find_in_windows() : find_in_layout(),
                                 "  *exists = is_there && (is_whole || (true",
                                 side % tile == 0 ? "" : cat(" && (INDEX)x < ", side),
                                 kernel_.k % depth == 0 ? "" : cat(" && (INDEX)k < ", kernel_.k),
                                 "));\n  return in", input_, " + place;\n"));
}

}  // namespace tsrun::opencl
