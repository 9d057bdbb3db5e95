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

using enum MatMulTiling::Arithmetic;

Macros product_macros(KernelWriter& writer, const MatMulKernel& kernel) {
  const DType dtype = kernel.sum_dtype();
  writer.needs().dtypes.insert(dtype);
  return {
      {"SUM", run_type(dtype, 1)},
      {"MULTIPLY_ADD(a, b, c)",
       is_float(dtype) ? "fma(a, b, c)" : cat("add_", dtype, "(multiply_", dtype, "(a, b), c)")},
      {"M", writer.index(kernel.m)},
      {"N", writer.index(kernel.n)},
      {"K", writer.index(kernel.k)},
      {"STORE(i, value)", writer.add_store(kernel.epilogue) + "i, value)"}};
}

/// A narrow product with an encoding.
void write_matvec(const MatMulKernel& kernel, KernelWriter& writer) {
  constexpr std::int64_t run = 8;
  const MatMulOperand left(kernel, true);
  const MatMulOperand right(kernel, false);
  const std::int64_t group = writer.group_size();
  const std::int64_t width = right.has_runs_of(run) ? run : 1;
  const bool reads_left_in_runs = right.is_along_k() && left.is_along_k() && left.has_runs_of(run);
  // Neighbours read whole sectors of the cache, and whole lines if that leaves enough groups.
  const bool is_wide = surely(kernel.n >= 128 * writer.limits().compute_units);
  const std::int64_t neighbours =
      std::min<std::int64_t>((right.is_along_k() ? 32 : (is_wide ? 64 : 16) / width), group);
  const std::int64_t lanes = right.is_along_k() ? neighbours : group / neighbours;
  const std::int64_t columns = group / lanes * (right.is_along_k() ? 1 : width);
  const DType dtype = kernel.sum_dtype();
  Macros macros = {{"GROUP", cat(group)}, {"LANES", cat(lanes)}, {"COLUMNS", cat(columns)}};
  macros += product_macros(writer, kernel);
  macros += left.add_to(writer, "LEFT", {dtype, reads_left_in_runs ? width : 1});
  macros += right.add_to(writer, "RIGHT", {dtype, width});
  writer.add_pass("matvec", macros,
                  element_count(kernel.batch) * kernel.m * divide_up(kernel.n, columns), group);
}

/// Both operands, and whether they can be sent to local memory as they are.
Macros operand_macros(KernelWriter& writer, const MatMulKernel& kernel,
                      const MatMulTiling& tiling) {
  const DType dtype = slab_dtype(kernel, tiling);
  const std::int64_t run = is_half(dtype) ? 8 : 4;
  const Condition pays = tiling.groups(kernel) >= 8 * writer.limits().compute_units;
  bool sends = tiling.uses_tensor_cores();
  Macros macros;
  for (const bool is_left : {true, false}) {
    const MatMulOperand operand(kernel, is_left);
    const std::int64_t side = is_left ? tiling.m : tiling.n;
    const std::int64_t width = operand.has_runs_of(run, writer.arguments(), pays) ? run : 1;
    sends = sends && operand.dtype() == dtype && width * size_of(dtype) >= 4;
    macros +=
        operand.add_to(writer, is_left ? "LEFT" : "RIGHT",
                       {dtype, width, side, tiling.depth, tiling.slab(side, operand.is_along_k())});
  }
  const std::int64_t stages = sends ? tiling.stages : 2;
  return macros +=
         {{"SENDS", sends ? "1" : "0"}, {"STAGES", cat(stages)}, {"TRAVELLING", cat(stages - 2)}};
}

/// Splitting turns an infinity into NaN, so the plain sum takes the place of a result that is not
/// finite.
std::string add_mending(KernelWriter& writer, const MatMulKernel& kernel) {
  const auto element = [&](bool is_left, std::string_view x) {
    return cat(MatMulOperand(kernel, is_left).add_reader(writer, x, {DType::Float32, 1}), "batch, ",
               x, ", k, true)");
  };
  const std::string left = element(true, "row");
  const std::string right = element(false, "column");
  const std::string plain = writer.add_function(
      "__attribute__((noinline)) float", "plain", "INDEX batch, INDEX row, INDEX column",
      cat("  float sum = 0;\n  for (INDEX k = 0; k < ", writer.index(kernel.k),
          " && sum == sum; ++k) {\n    const float left = ", left, ";\n    sum = fma(left, ", right,
          ", sum);\n  }\n  return sum;\n"));
  return cat("(isfinite(value) ? value : ", plain, "batch, row, column))");
}

Macros arithmetic_macros(KernelWriter& writer, const MatMulKernel& kernel,
                         const MatMulTiling& tiling) {
  const bool splits =
      tiling.arithmetic == Tf32 && writer.limits().tensor_cores == TensorCores::Split;
  return {{"GRID_M", cat(tiling.grid_m)},
          {"GRID_N", cat(tiling.grid_n)},
          {"BLOCKS_M", cat(tiling.m / 16 / tiling.grid_m)},
          {"BLOCKS_N", cat(tiling.n / 8 / tiling.grid_n)},
          {"MMA", cat("MMA_", slab_dtype(kernel, tiling))},
          {"SPLITS", splits ? "1" : "0"},
          {"MEND(value, batch, row, column)", splits ? add_mending(writer, kernel) : "value"}};
}

}  // namespace

void write(const MatMulKernel& kernel, KernelWriter& writer) {
  if (is_narrow(kernel, writer.arguments()))
    return kernel.encoding ? write_matvec(kernel, writer) : write(as_reduction(kernel), writer);

  const MatMulTiling tiling = choose_tiling(kernel, writer.limits(), writer.arguments());
  const DType dtype = slab_dtype(kernel, tiling);
  writer.set_tiled(tiling.uses_tensor_cores());
  Macros macros = {{"T", run_type(dtype, 1)},
                   {"T4", run_type(dtype, 4)},

                   {"GROUP", cat(tiling.items())},
                   {"TILE_M", cat(tiling.m)},
                   {"TILE_N", cat(tiling.n)},
                   {"DEPTH", cat(tiling.depth)},
                   {"SUMS", cat(tiling.m * tiling.n / tiling.items())},
                   {"ROOM", cat(tiling.room())},
                   {"PASS_ROWS", cat(tiling.pass_rows())},
                   {"HANDED_ROW", cat(tiling.handed_row())}};
  macros += product_macros(writer, kernel);
  macros += operand_macros(writer, kernel, tiling);
  macros += arithmetic_macros(writer, kernel, tiling);
  constexpr std::array arithmetics = {"multiply_plain", "multiply_tf32", "multiply_halves"};
  writer.add_functions(arithmetics.at(static_cast<std::size_t>(tiling.arithmetic)), macros);
  if (tiling.uses_tensor_cores()) writer.add_functions("warp_sums", macros);
  writer.add_pass("matmul", macros, tiling.groups(kernel), tiling.items());
}

}  // namespace tsrun::opencl
