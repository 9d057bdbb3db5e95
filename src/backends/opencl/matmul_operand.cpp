#include "backends/opencl/matmul_operand.h"

#include <utility>

#include "core/text.h"

namespace tsrun::opencl {

std::string run_type(DType dtype, std::int64_t width) {
  return cat(type_name(dtype), width > 1 ? cat(width) : "");
}

MatMulOperand::MatMulOperand(const Operand& operand, const Dims& batch, Dim side, Dim k,
                             bool is_left)
    : input_(operand.input),
      dtype_(operand.dtype),
      batch_(batch),
      space_{joined(batch, {side, k}), {operand.layout}} {
  Dims& strides = space_.layouts[0].strides;
  if (!is_left) std::iter_swap(strides.end() - 1, strides.end() - 2);
  // Each line of a copy has zeros up to the next.
  if (input_ == scratch_input)
    *(space_.extents.end() - (is_along_k() ? 1 : 2)) = *(strides.end() - (is_along_k() ? 2 : 1));
}

MatMulOperand::MatMulOperand(const MatMulKernel& kernel, bool is_left)
    : MatMulOperand(is_left ? kernel.left : kernel.right, kernel.batch,
                    is_left ? kernel.m : kernel.n, kernel.k, is_left) {
  if (is_left) windows_ = kernel.windows;
  if (!kernel.encoding || !is_byte(dtype_)) return;
  encoding_ = is_left ? BasicEncoding<Dim>{.bits = 8, .zeros = kernel.encoding->left_zero}
                      : *kernel.encoding;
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

bool MatMulOperand::has_runs_of(std::int64_t width) const {
  return std::ranges::all_of(steps_between_runs(),
                             [&](Dim step) { return is_multiple(step, width); });
}

bool MatMulOperand::has_runs_of(std::int64_t width, Arguments& arguments,
                                const Condition& pays) const {
  return arguments.are_multiples(steps_between_runs(), width, pays);
}

std::string MatMulOperand::elements() const {
  return input_ == scratch_input ? cat("(global const ", type_name(dtype_), "*)scratch")
                                 : cat("in", input_);
}

std::string MatMulOperand::distance(Arguments& arguments) const {
  const Dims& strides = space_.layouts[0].strides;
  const std::string along_x = arguments.number(*(strides.end() - 2));
  return cat("((x) * ", along_x, " + (k) * ", arguments.number(strides.back()), ")");
}

std::string MatMulOperand::find_in_layout(Arguments& arguments) const {
  const std::size_t rank = batch_.size();
  Layout matrices = space_.layouts[0];
  matrices.strides.resize(rank);
  return cat(coordinates(batch_, first_axes(rank), "batch", arguments),
             "  const long place = (long)(", offset(matrices, arguments), ") + ",
             distance(arguments), ";\n  const bool is_inside = true;\n");
}

std::string MatMulOperand::find_in_windows(Arguments& arguments) const {
  const auto& [batch, rows, columns, channels] = windows_->geometry;
  const auto pixel = [&](std::string_view window, std::string_view tap, const auto& axis) {
    return cat(window, " * ", axis.stride, " - ", arguments.index(axis.before), " + ", tap, " * ",
               axis.dilation);
  };
  const std::string height = arguments.index(rows.size);
  const std::string width = arguments.index(columns.size);
  const std::string window = windows_->is_transposed
                                 ? cat("batch * ", arguments.index(space_.extents.back()), " + k")
                                 : "x";
  // INDEX is unsigned, so what lies before an image seems to lie after it.
  return cat("  const INDEX window = ", window, ", element = ", windows_->is_transposed ? "x" : "k",
             ";\n",
             coordinates({batch, rows.results, columns.results}, {0, 1, 2}, "window", arguments),
             coordinates({0, 0, 0, rows.window, columns.window, channels}, {3, 4, 5}, "element",
                         arguments),
             "  const INDEX down = ", pixel("c1", "c3", rows),
             ", across = ", pixel("c2", "c4", columns), ";\n", "  const INDEX place = ((c0 * ",
             height, " + down) * ", width, " + across) * ", channels, " + c5;\n",
             "  const bool is_inside = down < ", height, " && across < ", width, ";\n");
}

std::string MatMulOperand::find(KernelWriter& writer, const Reading& reading) const {
  if (input_ != scratch_input) writer.needs().inputs[input_] = dtype_;
  writer.reaches(space_);
  if (windows_) writer.reaches(windows_->geometry.elements());
  Arguments& arguments = writer.arguments();
  const Dim side = *(space_.extents.end() - 2);
  const Dim depth = space_.extents.back();
  return cat(windows_ ? find_in_windows(arguments) : find_in_layout(arguments),
             "  const bool is_there = is_inside && (is_whole || (true",
             is_multiple(side, reading.side) ? "" : cat(" && (INDEX)x < ", writer.index(side)),
             is_multiple(depth, reading.depth) ? "" : cat(" && (INDEX)k < ", writer.index(depth)),
             "));\n");
}

std::string MatMulOperand::parameter(KernelWriter& writer, const Operand& operand,
                                     std::int64_t index) const {
  writer.needs().inputs[operand.input] = operand.dtype;
  Arguments& arguments = writer.arguments();
  const Dims& strides = operand.layout.strides;
  if (strides.empty()) return cat("in", operand.input, "[", offset(operand.layout, arguments), "]");
  const Layout matrices = {operand.layout.offset, part_of(strides, 0, std::ssize(batch_))};
  // Blocks are whole runs, so those along k share their parameters.
  std::string place = cat(offset(matrices, arguments), " + (INDEX)(x + ", is_along_k() ? 0 : index,
                          ") * ", arguments.index(strides.back()));
  if (const Dim block_stride = *(strides.end() - 2);
      block_stride != 0 &&
      !surely(space_.extents.back() <= std::min<std::int64_t>(encoding_->block, INT32_MAX)))
    place += cat(" + (INDEX)k / ", encoding_->block, " * ", arguments.index(block_stride));
  return cat("in", operand.input, "[", place, "]");
}

std::string MatMulOperand::decoded(KernelWriter& writer, const Reading& reading,
                                   std::int64_t index) const {
  const std::int64_t width = reading.width;
  std::string code = width == 1 ? "run" : cat("run.s", index);
  if (encoding_ && encoding_->bits == 4) {
    code = cat("((uint)run >> ", width == 1 ? "(place & 1) * 4" : cat(4 * index), " & 15)");
    if (dtype_ == DType::Int8) code = cat("((int)(", code, " ^ 8) - 8)");
  }
  const DType wide = is_float(reading.dtype) ? DType::Float32 : reading.dtype;
  const auto number = [&](const Operand& part) {
    return converted(parameter(writer, part, index), part.dtype, wide);
  };
  code = converted(code, dtype_, wide);
  if (encoding_)
    code = cat("(", code, " - ",
               encoding_->zeros ? number(*encoding_->zeros) : cat(encoding_->zero), ")");
  if (encoding_ && encoding_->scales) code = cat("(", code, " * ", number(*encoding_->scales), ")");
  return converted(code, wide, reading.dtype);
}

std::string MatMulOperand::add_reader(KernelWriter& writer, std::string_view name,
                                      const Reading& reading) const {
  const std::string result = run_type(reading.dtype, reading.width);
  const bool has_nibbles = encoding_ && encoding_->bits == 4;
  const std::string stored = !has_nibbles         ? run_type(dtype_, reading.width)
                             : reading.width == 8 ? "uint"
                             : reading.width == 4 ? "ushort"
                                                  : "uchar";
  const std::string run =
      cat("*(global const ", stored, "*)(", elements(), " + place", has_nibbles ? " / 2)" : ")");
  std::string body = find(writer, reading);
  if (dtype_ == reading.dtype) {
    body += cat("  return is_there ? ", run, " : (", result, ")0;\n");
  } else {
    std::vector<std::string> elements(reading.width);
    for (std::int64_t i = 0; i < reading.width; ++i) elements[i] = decoded(writer, reading, i);
    body += cat("  if (!is_there) return (", result, ")0;\n  const ", stored, " run = ", run,
                ";\n  return (", result, ")(", join(elements), ");\n");
  }
  return writer.add_function(result, cat("read_", name),
                             "INDEX batch, long x, long k, bool is_whole", body);
}

std::string MatMulOperand::add_gatherer(KernelWriter& writer, std::string_view name,
                                        Reading reading) const {
  const std::string result = run_type(reading.dtype, reading.width);
  std::vector<std::string> elements(std::exchange(reading.width, 1));
  const std::string read = add_reader(writer, name, reading);
  for (std::size_t i = 0; i < elements.size(); ++i)
    elements[i] = cat(read, "batch, x, k + ", i, ", is_whole)");
  return writer.add_function(result, cat("gather_", name),
                             "INDEX batch, long x, long k, bool is_whole",
                             cat("  return (", result, ")(", join(elements), ");\n"));
}

std::string MatMulOperand::place_in_slab(std::string_view name, const Reading& reading) const {
  if (!reading.slab.is_swizzled) return cat("((x) * ", name, "_X_STEP + (k) * ", name, "_K_STEP)");
  return has_runs_along_k(reading) ? cat("SWIZZLED(x, k, ", reading.side, ")")
                                   : cat("SWIZZLED(k, x, ", reading.depth, ")");
}

KernelWriter::Macros MatMulOperand::add_to(KernelWriter& writer, std::string_view name,
                                           const Reading& reading) const {
  const std::string finder = writer.add_function(
      cat("global const ", type_name(dtype_), "*"), cat("find_", name),
      "INDEX batch, long x, long k, bool is_whole, bool* exists",
      cat(find(writer, reading), "  *exists = is_there;\n  return ", elements(), " + place;\n"));
  return {
      {cat(name, "_FIND(batch, x, k, is_whole, exists)"),
       finder + "batch, x, k, is_whole, exists)"},
      {cat(name, "_READ(batch, x, k, is_whole)"),
       (reading.gathers ? add_gatherer(writer, name, reading) : add_reader(writer, name, reading)) +
           "batch, x, k, is_whole)"},
      {cat(name, "_WIDTH"), cat(reading.width)},
      {cat(name, "_TYPE"), run_type(reading.dtype, reading.width)},
      {cat(name, "_ALONG_K"), has_runs_along_k(reading) ? "1" : "0"},
      {cat(name, "_IS_TURNED"), reading.gathers && !is_along_k() ? "1" : "0"},
      {cat(name, "_X_STEP"), cat(reading.slab.x_step)},
      {cat(name, "_K_STEP"), cat(reading.slab.k_step)},
      {cat(name, "_AT(x, k)"), place_in_slab(name, reading)},
      {cat(name, "_IS_STRIDED"), windows_ ? "0" : "1"},
      {cat(name, "_DISTANCE(x, k)"), windows_ ? "0" : distance(writer.arguments())},
      {cat(name, "_SIZE"), cat(reading.slab.size)}};
}

}  // namespace tsrun::opencl
