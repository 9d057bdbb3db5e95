#include "core/text.h"
#include "devices/opencl/kernel_source.h"

namespace tsrun::opencl {
namespace {

/// Whether tiles would be mostly empty, or too few for a long sum.
bool is_narrow(const MatMulKernel& kernel) {
  const bool has_few_results = element_count(kernel.batch) * kernel.m * kernel.n <= 4096;
  return kernel.k > 1 &&
         (std::min(kernel.m, kernel.n) <= 2 || (has_few_results && kernel.k >= 2048));
}

/// The product as a sum over [batch..., m, n, k], which the reduction kernel can split along k.
ReduceKernel as_reduction(const MatMulKernel& kernel) {
  Space space{kernel.batch, {}};
  space.extents.insert(space.extents.end(), {kernel.m, kernel.n});
  Layout result = Layout::row_major(space.extents);
  Layout left = kernel.left.layout;
  Layout right = kernel.right.layout;
  space.extents.push_back(kernel.k);
  result.strides.push_back(0);
  left.strides.insert(left.strides.end() - 1, 0);
  std::iter_swap(right.strides.end() - 1, right.strides.end() - 2);
  right.strides.insert(right.strides.end() - 2, 0);
  space.layouts = {result, left, right};
  space.simplify();

  const DType dtype = kernel.epilogue.dtype();
  const std::vector<Term> product = {
      {.kind = Term::Kind::Load, .dtype = dtype, .operand = kernel.left.input, .layout = 1},
      {.kind = Term::Kind::Load, .dtype = dtype, .operand = kernel.right.input, .layout = 2},
      {.kind = Term::Kind::Apply,
       .dtype = dtype,
       .function = Scalar::Multiply,
       .arguments = {0, 1}}};
  return {Reduction::Sum, {space, product}, kernel.epilogue};
}

struct Blocking {
  std::int64_t side;
  std::int64_t per_item;
  std::int64_t depth;

  std::int64_t tile() const { return side * per_item; }
  std::int64_t groups(const MatMulKernel& kernel) const {
    return element_count(kernel.batch) * divide_up(kernel.m, tile()) * divide_up(kernel.n, tile());
  }
};

/// The largest tile that fits the device and the matrices, and still keeps every compute unit busy.
Blocking choose_blocking(const MatMulKernel& kernel, const KernelWriter& writer) {
  std::int64_t side = 16;
  while (side * side > writer.group_size()) side /= 2;
  const auto element_bytes = static_cast<std::int64_t>(size_of(kernel.epilogue.dtype()));
  for (const std::int64_t per_item : {8, 4, 2}) {
    const Blocking blocking{side, per_item, per_item == 8 ? 8 : 16};
    const bool fits =
        2 * blocking.depth * (blocking.tile() + 4) * element_bytes <= writer.limits().local_bytes &&
        per_item * element_bytes <= 32;
    if (fits && blocking.tile() < 2 * std::min(kernel.m, kernel.n) &&
        blocking.groups(kernel) >= writer.limits().compute_units) {
      return blocking;
    }
  }
  return {side, 1, 16};
}

/// Adds the function (batch, row, column) that reads an operand.
std::string add_reader(KernelWriter& writer, const MatMulKernel& kernel,
                       const MatMulKernel::Operand& operand, std::string_view name,
                       const Shape& matrix) {
  const DType dtype = kernel.epilogue.dtype();
  const std::size_t rank = kernel.batch.size();
  Space space{kernel.batch, {operand.layout}};
  space.extents.insert(space.extents.end(), matrix.begin(), matrix.end());
  writer.reaches(space);
  writer.needs().inputs[operand.input] = dtype;
  return writer.add_function(
      type_name(dtype), name, cat("INDEX batch, INDEX c", rank, ", INDEX c", rank + 1),
      cat(coordinates(kernel.batch, first_axes(rank), "batch"), "  return in", operand.input, "[",
          offset(operand.layout), "];\n"));
}

}  // namespace

void write(const MatMulKernel& kernel, KernelWriter& writer) {
  if (is_narrow(kernel)) return write(as_reduction(kernel), writer);

  const DType dtype = kernel.epilogue.dtype();
  const Blocking blocking = choose_blocking(kernel, writer);
  const Dims& left = kernel.left.layout.strides;
  const Dims& right = kernel.right.layout.strides;
  const auto along_k = [](std::int64_t k_stride, std::int64_t other) {
    return std::abs(k_stride) <= std::abs(other) ? "1" : "0";
  };
  const KernelWriter::Macros macros = {
      {"T", cat(type_name(dtype))},
      {"M", cat(kernel.m)},
      {"N", cat(kernel.n)},
      {"K", cat(kernel.k)},
      {"SIDE", cat(blocking.side)},
      {"PER_ITEM", cat(blocking.per_item)},
      {"DEPTH", cat(blocking.depth)},
      {"LEFT(b, i, j)",
       add_reader(writer, kernel, kernel.left, "left", {kernel.m, kernel.k}) + "b, i, j)"},
      {"RIGHT(b, i, j)",
       add_reader(writer, kernel, kernel.right, "right", {kernel.k, kernel.n}) + "b, i, j)"},
      {"LEFT_ALONG_K", along_k(left.back(), *(left.end() - 2))},
      {"RIGHT_ALONG_K", along_k(*(right.end() - 2), right.back())},
      {"MULTIPLY_ADD(a, b, c)",
       is_float(dtype) ? "fma(a, b, c)" : cat("add_", dtype, "(multiply_", dtype, "(a, b), c)")},
      {"STORE(i, value)", writer.add_store(kernel.epilogue) + "i, value)"}};
  writer.add_pass("matmul", macros, blocking.groups(kernel), blocking.side * blocking.side);
}

}  // namespace tsrun::opencl
