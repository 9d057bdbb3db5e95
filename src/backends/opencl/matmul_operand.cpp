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
  Dims& strides = space_.layouts[0].strides;
  if (!is_left) std::iter_swap(strides.end() - 1, strides.end() - 2);
}

bool MatMulOperand::is_along_k() const {
  if (windows_) return !windows_->is_transposed;
  const Dims& strides = space_.layouts[0].strides;
  const auto distance = [](Dim stride) { return std::abs(Bindings().estimate(stride)); };
  return distance(strides.back()) <= distance(*(strides.end() - 2));
}

Dims MatMulOperand::steps_between_runs() const {
  if (windows_) return {Dim(windows_->geometry.channels)};
  const Layout& layout = space_.layouts[0];
  const std::size_t along = space_.extents.size() - (is_along_k() ? 1 : 2);
  Dims steps = layout.strides;
  if (steps[along] != 1) return {Dim(1)};
  steps[along] = space_.extents[along];
  steps.push_back(layout.offset);
  return steps;
}

std::int64_t MatMulOperand::widest_run() const {
  const auto is_aligned = [](Dim step) { return is_multiple(step, 4); };
  return std::ranges::all_of(steps_between_runs(), is_aligned) ? 4 : 1;
}

std::int64_t MatMulOperand::widest_run(Arguments& arguments, const Condition& pays) const {
  return arguments.are_multiples(steps_between_runs(), 4, pays) ? 4 : 1;
}

std::string MatMulOperand::find_in_layout(Arguments& arguments) const {
  const std::size_t rank = kernel_.batch.size();
  Layout matrices = space_.layouts[0];
  matrices.strides.resize(rank);
  const Dims& strides = space_.layouts[0].strides;
  std::string text = coordinates(kernel_.batch, first_axes(rank), "batch", arguments);
  text += cat("  const long place = (long)(", offset(matrices, arguments), ")");
  text += cat(" + x * ", arguments.number(strides[rank]));
  text += cat(" + k * ", arguments.number(strides[rank + 1]));
  return text + ";\n  const bool is_there = true;\n";
}

std::string MatMulOperand::find_in_windows(Arguments& arguments) const {
  const auto& [batch, rows, columns, channels] = windows_->geometry;
  const auto pixel = [&](std::string_view window, std::string_view tap, const auto& axis) {
    return cat(window, " * ", axis.stride, " - ", arguments.index(axis.before), " + ", tap, " * ",
               axis.dilation);
  };
  const std::string height = arguments.index(rows.size);
  const std::string width = arguments.index(columns.size);
  const std::string window =
      windows_->is_transposed ? cat("batch * ", arguments.index(kernel_.k), " + k") : "x";
  // INDEX is unsigned, so what lies before an image seems to lie after it.
  return cat("  const INDEX window = ", window, ", element = ", windows_->is_transposed ? "x" : "k",
             ";\n",
             coordinates({batch, rows.results, columns.results}, {0, 1, 2}, "window", arguments),
             coordinates({0, 0, 0, rows.window, columns.window, channels}, {3, 4, 5}, "element",
                         arguments),
             "  const INDEX down = ", pixel("c1", "c3", rows),
             ", across = ", pixel("c2", "c4", columns), ";\n", "  const INDEX place = ((c0 * ",
             height, " + down) * ", width, " + across) * ", channels, " + c5;\n",
             "  const bool is_there = down < ", height, " && across < ", width, ";\n");
}

std::string MatMulOperand::add_finder(KernelWriter& writer, std::string_view name,
                                      std::int64_t tile, std::int64_t depth) const {
  const DType dtype = kernel_.epilogue.dtype();
  writer.needs().inputs[input_] = dtype;
  writer.reaches(space_);
  if (windows_) writer.reaches(windows_->geometry.elements());
  Arguments& arguments = writer.arguments();
  const Dim side = *(space_.extents.end() - 2);
  return writer.add_function(
      cat("global const ", type_name(dtype), "*"), name,
      "INDEX batch, long x, long k, bool is_whole, bool* exists",
      cat(windows_ ? find_in_windows(arguments) : find_in_layout(arguments),
          "  *exists = is_there && (is_whole || (true",
          is_multiple(side, tile) ? "" : cat(" && (INDEX)x < ", writer.index(side)),
          is_multiple(kernel_.k, depth) ? "" : cat(" && (INDEX)k < ", writer.index(kernel_.k)),
          "));\n  return in", input_, " + place;\n"));
}

}  // namespace tsrun::opencl
