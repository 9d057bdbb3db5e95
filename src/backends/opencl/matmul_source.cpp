#include "backends/opencl/kernel_source.h"
#include "backends/opencl/matmul_operand.h"
#include "backends/opencl/matmul_tiling.h"
#include "core/text.h"

namespace tsrun::opencl {
namespace {

/// Whether tiles would be mostly empty, or too few for a long sum.
bool is_narrow(const MatMulKernel& kernel, Arguments& arguments) {
  if (kernel.k == 1 || kernel.windows) return false;
  return arguments.decide([m = kernel.m, n = kernel.n, k = kernel.k,
                           results = kernel.epilogue.space.count()](const Bindings& sizes) {
    return std::min(sizes(m), sizes(n)) <= 2 || (sizes(results) <= 4096 && sizes(k) >= 2048);
  });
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

using Macros = KernelWriter::Macros;

Macros operand_macros(KernelWriter& writer, const MatMulKernel& kernel, const MatMulTiling& tiling,
                      bool is_left) {
  const MatMulOperand operand(kernel, is_left);
  const std::string name = is_left ? "LEFT" : "RIGHT";
  const std::int64_t side = is_left ? tiling.m : tiling.n;
  const std::int64_t width = operand.widest_run(
      writer.arguments(), tiling.groups(kernel) >= 8 * writer.limits().compute_units);
  const MatMulTiling::Slab slab = tiling.slab(side, operand.is_along_k());
  return {{name + "_FIND(batch, x, k, is_whole, exists)",
           operand.add_finder(writer, is_left ? "left" : "right", side, tiling.depth) +
               "batch, x, k, is_whole, exists)"},
          {name + "_WIDTH", cat(width)},
          {name + "_TYPE", run_type(kernel.epilogue.dtype(), width)},
          {name + "_ALONG_K", operand.is_along_k() ? "1" : "0"},
          {name + "_X_STEP", cat(slab.x_step)},
          {name + "_K_STEP", cat(slab.k_step)},
          {name + "_SIZE", cat(slab.size)}};
}

/// Splitting turns an infinity into NaN, so the plain sum takes the place of a result that is not
/// finite.
std::string add_mending(KernelWriter& writer, const MatMulKernel& kernel) {
  const auto element = [&](bool is_left, std::string_view x) {
    return cat("(from = ", MatMulOperand(kernel, is_left).add_finder(writer, x, 1, 1), "batch, ", x,
               ", k, true, &exists), exists ? *from : 0)");
  };
  const std::string left = element(true, "row");
  const std::string right = element(false, "column");
  const std::string plain = writer.add_function(
      "__attribute__((noinline)) float", "plain", "INDEX batch, INDEX row, INDEX column",
      cat("  float sum = 0;\n  bool exists;\n  global const float* from;\n  for (INDEX k = 0; k < ",
          writer.index(kernel.k), " && sum == sum; ++k) {\n    const float left = ", left,
          ";\n    sum = fma(left, ", right, ", sum);\n  }\n  return sum;\n"));
  return cat("(isfinite(value) ? value : ", plain, "batch, row, column))");
}

Macros arithmetic_macros(KernelWriter& writer, const MatMulKernel& kernel,
                         const MatMulTiling& tiling) {
  const DType dtype = kernel.epilogue.dtype();
  const bool splits =
      tiling.uses_tensor_cores && writer.limits().tensor_cores == TensorCores::Split;
  return {
      {"GRID_M", cat(tiling.grid_m)},
      {"GRID_N", cat(tiling.grid_n)},
      {"SPLITS", splits ? "1" : "0"},
      {"MEND(value, batch, row, column)", splits ? add_mending(writer, kernel) : "value"},
      {"MULTIPLY_ADD(a, b, c)",
       is_float(dtype) ? "fma(a, b, c)" : cat("add_", dtype, "(multiply_", dtype, "(a, b), c)")}};
}

}  // namespace

void write(const MatMulKernel& kernel, KernelWriter& writer) {
  if (is_narrow(kernel, writer.arguments())) return write(as_reduction(kernel), writer);

  const DType dtype = kernel.epilogue.dtype();
  const MatMulTiling tiling = choose_tiling(kernel, writer.limits(), writer.arguments());
  writer.set_tiled(tiling.uses_tensor_cores);
  Macros macros = {{"T", run_type(dtype, 1)},
                   {"T4", run_type(dtype, 4)},
                   {"M", writer.index(kernel.m)},
                   {"N", writer.index(kernel.n)},
                   {"K", writer.index(kernel.k)},
                   {"GROUP", cat(tiling.items())},
                   {"TILE_M", cat(tiling.m)},
                   {"TILE_N", cat(tiling.n)},
                   {"DEPTH", cat(tiling.depth)},
                   {"SUMS", cat(tiling.m * tiling.n / tiling.items())},
                   {"ROOM", cat(tiling.room())},
                   {"STAGES", cat(tiling.stages)},
                   {"SENDS", tiling.uses_tensor_cores ? "1" : "0"},
                   {"TRAVELLING", cat(tiling.stages - 2)},
                   {"PASS_ROWS", cat(tiling.pass_rows())},
                   {"HANDED_ROW", cat(tiling.handed_row())},
                   {"STORE(i, value)", writer.add_store(kernel.epilogue) + "i, value)"}};
  for (const Macros& more :
       {operand_macros(writer, kernel, tiling, true), operand_macros(writer, kernel, tiling, false),
        arithmetic_macros(writer, kernel, tiling)})
    macros.insert(macros.end(), more.begin(), more.end());
  writer.add_functions(tiling.uses_tensor_cores ? "multiply_tensor" : "multiply_plain", macros);
  writer.add_pass("matmul", macros, tiling.groups(kernel), tiling.items());
}

}  // namespace tsrun::opencl
