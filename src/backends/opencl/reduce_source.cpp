#include <bit>

#include "backends/opencl/kernel_source.h"
#include "core/text.h"
#include "ir/scalar_info.h"

namespace tsrun::opencl {
namespace {

using Macros = KernelWriter::Macros;

struct PassShape {
  std::int64_t results;
  std::int64_t length;
  bool lanes_are_neighbours;
  std::int64_t lanes = 1;
  std::int64_t splits = 1;
};

std::int64_t power_of_two_from(std::int64_t n) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(n)));
}

PassShape shape_pass(std::int64_t results, std::int64_t length, bool along_reduced,
                     const KernelWriter& writer) {
  constexpr std::int64_t fewest_per_lane = 8;
  constexpr std::int64_t most_per_lane = 2048;  // Bounds the rounding error of a sum.
  constexpr std::int64_t coalesced = 32;        // Neighbours that read one cache line together.
  const std::int64_t group = writer.group_size();
  const std::int64_t room =
      along_reduced
          ? group
          : std::max<std::int64_t>(group / std::min(coalesced, power_of_two_from(results)), 1);
  PassShape shape{results, length, along_reduced};
  shape.lanes = std::min(room, power_of_two_from(divide_up(length, fewest_per_lane)));

  const std::int64_t per_lane = divide_up(length, shape.lanes);
  const std::int64_t to_fill_device =
      writer.limits().compute_units * 16 / divide_up(results, group / shape.lanes);
  shape.splits = std::max(divide_up(per_lane, most_per_lane),
                          std::min(to_fill_device, per_lane / (4 * fewest_per_lane)));
  return shape;
}

Macros combining_macros(Reduction reduction, DType dtype) {
  return {{"T", cat(type_name(dtype))},
          {"START", identity_literal(reduction, dtype)},
          {"FINDS_POSITION", gives_position(reduction) ? "1" : "0"},
          {"COMBINE", combiner(reduction, dtype)},
          {"BEATS(a, b)", reduction == Reduction::ArgMin ? "(a < b)" : "(a > b)"}};
}

void add_pass(KernelWriter& writer, const PassShape& shape, Macros macros, const Macros& access) {
  const std::int64_t group = writer.group_size();
  macros.insert(macros.end(), access.begin(), access.end());
  macros.insert(
      macros.end(),
      {{"GROUP", cat(group)},
       {"RESULTS", cat(shape.results)},
       {"LENGTH", cat(shape.length)},
       {"LANES", cat(shape.lanes)},
       {"LANES_ARE_NEIGHBOURS", shape.lanes_are_neighbours ? "1" : "0"},
       {"SPLITS", cat(shape.splits)},
       {"CHUNK", cat(divide_up(shape.length, shape.splits * shape.lanes) * shape.lanes)}});
  writer.add_pass("reduce", macros, divide_up(shape.results, group / shape.lanes) * shape.splits,
                  group);
}

}  // namespace

void write(const ReduceKernel& kernel, KernelWriter& writer) {
  const Space& space = kernel.body.space;
  const DType dtype = kernel.body.dtype();
  writer.reaches(space);
  const std::string element =
      writer.add_function(type_name(dtype), "element", "INDEX result, INDEX i",
                          cat(coordinates(space.extents, kernel.axes(false), "result"),
                              coordinates(space.extents, kernel.axes(true), "i"),
                              terms(kernel.body, writer.needs()), "  return value;\n"));
  const Macros combining = combining_macros(kernel.reduction, dtype);
  const Macros::value_type finish = {
      "STORE(result, split, value, position)",
      cat(writer.add_store(kernel.epilogue), "result, ",
          gives_position(kernel.reduction) ? "position)" : "value)")};
  Macros access = {
      {"ELEMENT(result, i)", element + "result, i)"}, {"POSITION(result, i)", "i"}, finish};

  const std::int64_t results = kernel.epilogue.space.count();
  const PassShape first =
      shape_pass(results, space.count() / results, reads_along_reduced_axes(kernel), writer);
  if (first.splits == 1) return add_pass(writer, first, combining, access);

  // The scratch buffer has a value and a position for each chunk, of eight bytes each.
  writer.set_scratch(16 * results * first.splits);
  const std::string chunk = cat("2 * ((result) * ", first.splits, " + (split))");
  const std::string chunk_value = cat("*(global T*)&scratch[", chunk, "]");
  const std::string chunk_position = cat("scratch[", chunk, " + 1]");
  access.back().second = cat(chunk_value, " = value, ", chunk_position, " = position");
  add_pass(writer, first, combining, access);

  PassShape second = shape_pass(results, first.splits, true, writer);
  second.splits = 1;
  add_pass(writer, second, combining,
           {{"ELEMENT(result, split)", chunk_value},
            {"POSITION(result, split)", chunk_position},
            finish});
}

}  // namespace tsrun::opencl
