// Kernels that find their elements by position: gather, scatter, sort and fold.

#include "backends/opencl/kernel_source.h"
#include "core/text.h"

namespace tsrun::opencl {
namespace {

using Macros = KernelWriter::Macros;

/// What gather.cl and scatter.cl share.
Macros picking_macros(const GatherKernel& kernel, KernelWriter& writer) {
  for (const Dim rows : {kernel.picks, kernel.rows})
    writer.reaches(kernel.batch * kernel.outer * rows * kernel.inner);
  writer.set_output(kernel.dtype);
  Needs& needs = writer.needs();
  needs.inputs[kernel.table] = kernel.dtype;
  needs.inputs[kernel.indices] = kernel.index_dtype;
  needs.dtypes.insert(kernel.dtype);
  needs.sites.push_back({Fault::IndexOutOfRange, kernel.origin, kernel.rows});
  return {{"TABLE", cat("in", kernel.table)},    {"INDICES", cat("in", kernel.indices)},
          {"OUTER", writer.index(kernel.outer)}, {"ROWS", writer.index(kernel.rows)},
          {"PICKS", writer.index(kernel.picks)}, {"INNER", writer.index(kernel.inner)}};
}

/// How long a row the passes must be able to sort. A pass too many only copies, so open lengths
/// share variants that are three passes apart.
std::int64_t longest_sorted(Dim length, Arguments& arguments) {
  if (length.is_fixed()) return length.fixed();
  std::int64_t longest = 32;
  while (longest < most_elements && arguments.holds(length > longest)) longest *= 64;
  return longest;
}

/// Adds the passes that sort the rows of an input, back and forth between two halves of the scratch
/// buffer. The last one does `last_store` if that is given. Gives the ORDER that they leave.
std::string add_sort(KernelWriter& writer, const SortKernel& sort, int input,
                     const std::string& last_store = "") {
  const Dim count = sort.rows * sort.length;
  const std::int64_t longest = longest_sorted(sort.length, writer.arguments());
  const std::string length = writer.index(sort.length);
  writer.reaches(2 * count);
  writer.reaches(longest);
  const std::string ascending = "((a) < (b) || ((a) == (a) && (b) != (b)))";
  const std::string descending = "((a) > (b) || ((a) != (a) && (b) == (b)))";
  std::string order = "(i)";
  Dim half = 0;
  for (std::int64_t width = 1, ways = 32; width == 1 || width < longest; width *= ways, ways = 4) {
    const std::string place = cat("scratch[", writer.index(half), " + (row) * ", length, " + (i)]");
    const bool ends = width * ways >= longest && !last_store.empty();
    if (!ends) writer.set_scratch(sorting_bytes(count));
    writer.add_items("sort", count,
                     {{"T", cat(type_name(sort.dtype))},
                      {"LENGTH", length},
                      {"WIDTH", cat(width)},
                      {"WAYS", cat(ways)},
                      {"ORDER(row, i)", order},
                      {"KEY(row, i)", cat("in", input, "[(row) * ", length, " + (i)]")},
                      {"BEFORE(a, b)", sort.descending ? descending : ascending},
                      {"STORE(row, i, position)", ends ? last_store : place + " = position"}});
    order = "(INDEX)" + place;
    half = count - half;
  }
  return order;
}

/// Statements that add up, in `total`, the elements of the windows that hold the point c0, c1, ...
std::string sum_over_windows(const FoldKernel& kernel, KernelWriter& writer) {
  const Sliding& sliding = kernel.sliding;
  const Dims unfolded = sliding.unfolded(kernel.shape);
  std::vector<std::string> strides;
  for (const Dim stride : row_major_strides(unfolded)) strides.push_back(writer.index(stride));
  const std::size_t rank = sliding.rank();
  std::string loops;
  std::string position = cat("c0 * ", strides[0], " + c", rank + 1);
  for (std::size_t axis = 1; axis <= rank; ++axis) {
    const std::string tap = cat("k", axis);
    const std::string start = cat("(c", axis, " - ", tap, " * ", sliding.dilations[axis - 1], ")");
    const std::int64_t stride = sliding.strides[axis - 1];
    // A start before the axis wraps around, and so is past the last window too.
    loops +=
        cat("  for (INDEX ", tap, " = ", sliding.size[axis - 1], "; ", tap, "-- > 0;) if (", start,
            " % ", stride, " == 0 && ", start, " < ", writer.index(unfolded[axis] * stride), ")\n");
    position += cat(" + ", start, " / ", stride, " * ", strides[axis], " + ", tap, " * ",
                    strides[axis + rank]);
  }
  return cat(loops, "    total += in0[", position, "];\n");
}

}  // namespace

void write(const GatherKernel& kernel, KernelWriter& writer) {
  writer.add_items("gather", kernel.batch * kernel.outer * kernel.picks * kernel.inner,
                   picking_macros(kernel, writer));
}

void write(const ScatterKernel& kernel, KernelWriter& writer) {
  const GatherKernel& sizes = kernel.gather;
  Macros macros = picking_macros(sizes, writer);
  writer.needs().inputs[kernel.updates] = sizes.dtype;
  const SortKernel sort{sizes.index_dtype, sizes.batch, sizes.picks, sizes.picks, false};
  macros.insert(
      macros.end(),
      {{"T", cat(type_name(sizes.dtype))},
       {"UPDATES", cat("in", kernel.updates)},
       {"ORDER(row, i)", sizes.picks == 1 ? "(i)" : add_sort(writer, sort, sizes.indices)},
       {"COMBINE(a, b)",
        kernel.combine ? combiner(*kernel.combine, sizes.dtype) + "(a, b)" : "b"}});
  writer.add_items("scatter", sizes.batch * sizes.outer * sizes.rows * sizes.inner, macros);
}

void write(const SortKernel& kernel, KernelWriter& writer) {
  writer.needs().inputs[0] = kernel.dtype;
  writer.needs().dtypes.insert(kernel.dtype);
  writer.set_output(DType::Int64);
  const std::string count = writer.index(kernel.count);
  add_sort(writer, kernel, 0, cat("if (i < ", count, ") out[row * ", count, " + i] = position"));
}

void write(const FoldKernel& kernel, KernelWriter& writer) {
  const auto& [sliding, dtype, shape] = kernel;
  writer.reaches(element_count(shape));
  writer.reaches(element_count(sliding.unfolded(shape)));
  writer.needs().inputs[0] = dtype;
  writer.needs().dtypes.insert(dtype);
  writer.set_output(dtype);
  const std::string store =
      writer.add_function("void", "store", "INDEX i",
                          cat(coordinates(shape, first_axes(shape.size()), "i", writer.arguments()),
                              "  ", type_name(dtype), " total = 0;\n",
                              sum_over_windows(kernel, writer), "  out[i] = total;\n"));
  writer.add_items("items", element_count(kernel.shape), {{"STORE(i)", store + "i)"}});
}

}  // namespace tsrun::opencl
