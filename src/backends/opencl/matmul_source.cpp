#include <bit>

#include "backends/opencl/aligned_operands.h"
#include "backends/opencl/kernel_source.h"
#include "backends/opencl/matmul_operand.h"
#include "backends/opencl/matmul_tiling.h"
#include "backends/opencl/point_loops.h"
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
      {"K", writer.index(kernel.k)}};
}

/// Whether matvec.cl has enough groups for the weights, so that the sum need not be split.
bool has_few_rows(const MatMulKernel& kernel, Arguments& arguments) {
  constexpr std::int64_t most_weights_per_column = 8;
  return kernel.sum_dtype() == DType::Float32 && surely(kernel.n >= 64) &&
         surely(kernel.k <= most_weights_per_column * kernel.n) &&
         MatMulOperand(kernel, false).has_runs_of(8) && arguments.holds(kernel.m <= 2);
}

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
  // An item has up to 64 weights on their way at once.
  const std::int64_t step = lanes * (right.is_along_k() ? width : 1);
  const std::int64_t trips = kernel.k.is_fixed() ? divide_up(kernel.k.fixed(), step) : 4;
  const std::int64_t together = divide_up(trips, divide_up(trips, 8));
  const DType dtype = kernel.sum_dtype();
  Macros macros = {{"GROUP", cat(group)},
                   {"LANES", cat(lanes)},
                   {"TOGETHER", cat(together)},
                   {"COLUMNS", cat(columns)},
                   {"STORE(i, value)", writer.add_store(kernel.epilogue) + "i, value)"}};
  macros += product_macros(writer, kernel);
  macros += left.add_to(writer, "LEFT", {dtype, reads_left_in_runs ? width : 1});
  macros += right.add_to(writer, "RIGHT", {dtype, width});
  writer.add_entry("matvec", macros,
                   element_count(kernel.batch) * kernel.m * divide_up(kernel.n, columns), group,
                   lanes * columns * size_of(dtype));
}

/// Both operands, and whether they can be sent to local memory as they are.
Macros operand_macros(KernelWriter& writer, const MatMulKernel& kernel,
                      const MatMulTiling& tiling) {
  const DType dtype = slab_dtype(kernel, tiling);
  const std::int64_t run = is_half(dtype) ? 8 : 4;
  const Condition pays = tiling.groups(kernel) >= 8 * writer.limits().compute_units;
  const bool is_split_early = tiling.arithmetic == Tf32InGroups;
  bool sends = tiling.uses_tensor_cores() && !is_split_early;
  Macros macros;
  for (const bool is_left : {true, false}) {
    const MatMulOperand operand(kernel, is_left);
    const std::int64_t side = is_left ? tiling.m : tiling.n;
    const std::int64_t width = operand.has_runs_of(run, writer.arguments(), pays) ? run : 1;
    sends = sends && operand.dtype() == dtype && width * size_of(dtype) >= 4;
    macros += operand.add_to(writer, is_left ? "LEFT" : "RIGHT",
                             {dtype, is_split_early ? run : width, side, tiling.depth,
                              tiling.slab(side, operand.is_along_k()),
                              is_split_early && (width == 1 || !operand.is_along_k())});
  }
  const std::int64_t stages = sends ? tiling.stages : 2;
  const std::int64_t ahead =
      surely(kernel.k <= stages * tiling.depth) ? stages : stages - 1 - tiling.lag;
  return macros += {{"SENDS", sends ? "1" : "0"},
                    {"STAGES", cat(stages)},
                    {"AHEAD", cat(ahead)},
                    {"TRAVELLING", cat(ahead - 1)},
                    {"LAG", cat(tiling.lag)}};
}

/// One result of the product, without the tensor cores.
std::string add_plain_sum(KernelWriter& writer, const MatMulKernel& kernel) {
  const auto element = [&](bool is_left, std::string_view x) {
    return cat(MatMulOperand(kernel, is_left).add_reader(writer, x, {DType::Float32, 1}), "batch, ",
               x, ", k, true)");
  };
  const std::string left = element(true, "row");
  const std::string right = element(false, "column");
  return writer.add_function(
      "float", "plain", "INDEX batch, INDEX row, INDEX column",
      cat("  float sum = 0;\n  _Pragma(\"unroll 1\") for (INDEX k = 0; k < ",
          writer.index(kernel.k), " && sum == sum; ++k) {\n    const float left = ", left,
          ";\n    sum = fma(left, ", right, ", sum);\n  }\n  return sum;\n"));
}

bool splits(const MatMulTiling& tiling, const Limits& limits) {
  return tiling.uses_tensor_cores() && !tiling.keeps_halves() &&
         limits.tensor_cores == TensorCores::Split;
}

/// Names the coordinates in the epilogue of a `row` and a `column`.
std::string epilogue_coordinates(KernelWriter& writer, const MatMulKernel& kernel) {
  const Dims& extents = kernel.epilogue.space.extents;
  const std::string line = cat("(batch * ", writer.index(kernel.m), " + row)");
  if (extents.empty() || extents.back() != kernel.n) {
    return coordinates(extents, first_axes(extents.size()),
                       cat("(", line, " * ", writer.index(kernel.n), " + column)"),
                       writer.arguments());
  }
  return cat(coordinates(extents, first_axes(extents.size() - 1), line, writer.arguments()),
             "  const INDEX c", extents.size() - 1, " = column;\n");
}

/// More of them hide the wait for memory, but take registers and time to compile.
std::int64_t runs_at_once(const Region& epilogue, const MatMulTiling& tiling, std::int64_t width) {
  constexpr std::size_t longest_repeated_formula = 20;
  if (tiling.pass_rows() < tiling.m) return 4 / width;  // Later passes still hold their sums.
  const auto streams = [&](const Term& term) { return is_streamed(epilogue, term); };
  return std::ranges::any_of(epilogue.terms, streams) ||
                 epilogue.terms.size() <= longest_repeated_formula
             ? 4
             : 2;
}

/// Finds run `u` of an item in the product and in the epilogue, and loads its sums as `cores`.
std::string run_place(KernelWriter& writer, const MatMulKernel& kernel, const MatMulTiling& tiling,
                      std::int64_t width, std::int64_t row_step) {
  const std::string run = run_type(kernel.sum_dtype(), width);
  return cat(
      clamped("row", cat("first_row + r + u * ", row_step), last_of(kernel.m, tiling.m, writer)),
      clamped("column", "first_column + c",
              is_multiple(kernel.n, tiling.n) ? "" : writer.arguments().number(kernel.n - width)),
      "  const bool is_inside = wanted_row == row && wanted_column == column;\n",
      epilogue_coordinates(writer, kernel), "  const ", run, " cores = *(local const ", run,
      "*)(sums + (uint)(row - first_row) * ", tiling.handed_row(),
      " + (uint)(column - first_column));\n", width == 1 ? "  const uint w = 0;\n" : "");
}

/// An item keeps to one run of columns, so that it loads a bias once.
Macros epilogue_macros(KernelWriter& writer, const MatMulKernel& kernel,
                       const MatMulTiling& tiling) {
  const Region& region = kernel.epilogue;
  writer.reaches(region.space);
  writer.set_output(region.dtype());
  const bool has_runs = tiling.pass_rows() * tiling.n >= 4 * tiling.items();
  const std::int64_t width = has_runs ? run_width(region, writer, kernel.n) : 1;
  const std::int64_t strip = std::has_single_bit<std::uint64_t>(tiling.n) ? tiling.n : 64;
  const std::int64_t lanes = std::min(strip / width, tiling.items());
  const std::int64_t step = tiling.items() / lanes;
  const std::int64_t runs =
      std::min(tiling.pass_rows() / step, runs_at_once(region, tiling, width));
  const std::string sum = run_type(kernel.sum_dtype(), 1);
  const Share share = {.runs = runs,
                       .place = run_place(writer, kernel, tiling, width, step),
                       .width = width,
                       .core = cat("  ", sum, " core = ((const ", sum, "*)&cores)[w];\n")};
  const std::string store = writer.add_function(
      "void", "store",
      cat("INDEX batch, INDEX first_row, INDEX first_column, uint r, uint c, local const ", sum,
          "* sums"),
      point_loops(region, share, writer.needs()));
  return {{"STORE(batch, row, column, r, c, sums)", store + "batch, row, column, r, c, sums)"},
          {"STORED_WIDTH", cat(width)},
          {"STORED_COLUMNS", cat(lanes * width)},
          {"STORED_ROWS", cat(runs * step)}};
}

Macros arithmetic_macros(const Limits& limits, const MatMulKernel& kernel,
                         const MatMulTiling& tiling) {
  return {{"GRID_M", cat(tiling.grid_m)},
          {"GRID_N", cat(tiling.grid_n)},
          {"BLOCKS_M", cat(tiling.m / 16 / tiling.grid_m)},
          {"BLOCKS_N", cat(tiling.n / 8 / tiling.grid_n)},
          {"KIND", cat(slab_dtype(kernel, tiling))},
          {"MMA", cat("MMA_", slab_dtype(kernel, tiling))},
          {"SUM2", run_type(kernel.sum_dtype(), 2)},
          {"SUMS_INTEGERS", is_integer(kernel.sum_dtype()) ? "1" : "0"},
          {"WARPGROUPS", tiling.ptx() == Ptx::Hopper ? "1" : "0"},
          {"GROUPS_PER_UNIT", cat(tiling.groups_per_unit())},
          {"SPLITS", splits(tiling, limits) ? "1" : "0"}};
}

void write_tiles(const MatMulKernel& kernel, KernelWriter& writer) {
  const MatMulTiling tiling = choose_tiling(kernel, writer.limits(), writer.arguments());
  const DType dtype = slab_dtype(kernel, tiling);
  writer.set_tiled(tiling.ptx());
  Macros macros = {{"T", run_type(dtype, 1)},
                   {"T4", run_type(dtype, 4)},

                   {"GROUP", cat(tiling.items())},
                   {"TILE_M", cat(tiling.m)},
                   {"TILE_N", cat(tiling.n)},
                   {"DEPTH", cat(tiling.depth)},
                   {"SUMS", cat(tiling.m * tiling.n / tiling.items())},

                   {"PASS_ROWS", cat(tiling.pass_rows())},
                   {"HANDED_ROW", cat(tiling.handed_row())}};
  macros += product_macros(writer, kernel);
  macros += operand_macros(writer, kernel, tiling);
  macros += arithmetic_macros(writer.limits(), kernel, tiling);
  macros += epilogue_macros(writer, kernel, tiling);
  if (splits(tiling, writer.limits()))
    macros.emplace_back("PLAIN(batch, row, column)",
                        add_plain_sum(writer, kernel) + "batch, row, column)");
  constexpr std::array arithmetics = {"multiply_plain", "multiply_tf32", "multiply_halves",
                                      "multiply_tf32_in_groups", "multiply_halves_in_groups"};
  writer.add_functions(arithmetics.at(static_cast<std::size_t>(tiling.arithmetic)), macros);
  if (tiling.uses_tensor_cores()) writer.add_functions("warp_sums", macros);
  writer.add_entry("matmul", macros, tiling.groups(kernel), tiling.items(),
                   tiling.room() * size_of(kernel.sum_dtype()));
}

}  // namespace

void write(const MatMulKernel& kernel, KernelWriter& writer) {
  if (!is_narrow(kernel, writer.arguments()))
    return write_tiles(with_aligned_operands(kernel, writer), writer);
  if (kernel.encoding || has_few_rows(kernel, writer.arguments()))
    return write_matvec(kernel, writer);
  write(as_reduction(kernel), writer);
}

}  // namespace tsrun::opencl
