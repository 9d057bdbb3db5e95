#include "backends/opencl/kernel_source.h"
#include "core/text.h"
#include "ir/scalar_info.h"
#include "schedule/binding.h"

namespace tsrun::opencl {
namespace {

using Macros = KernelWriter::Macros;

constexpr std::int64_t fewest_per_lane = 8;

struct PassShape {
  Dim results;
  Dim length;
  bool lanes_are_neighbours;
  std::int64_t lanes = 1;
  Dim splits = 1;
};

std::int64_t lanes_for(std::int64_t length, std::int64_t room) {
  return std::min(room, bit_ceil(divide_up(length, fewest_per_lane)).fixed());
}

/// Whether the largest operand is contiguous along a reduced axis.
bool lies_along_reduced_axes(const Space& space, Arguments& arguments) {
  const auto question = [space](const Bindings& sizes) {
    BasicReduceKernel<std::int64_t> bound{};
    bound.body.space.extents = sizes(space.extents);
    for (const Layout& layout : space.layouts)
      bound.body.space.layouts.push_back({0, sizes(layout.strides)});
    bound.body.space.simplify();
    return bound.body.space.extents.empty() || reads_along_reduced_axes(bound);
  };
  return arguments.decide(question);
}

PassShape shape_first_pass(Dim results, Dim length, bool along_reduced, KernelWriter& writer) {
  constexpr std::int64_t most_per_lane = 2048;  // Bounds the rounding error of a sum.
  constexpr std::int64_t coalesced = 32;        // Neighbours that read one cache line together.
  Arguments& arguments = writer.arguments();
  const std::int64_t group = writer.group_size();
  const std::int64_t neighbours =
      along_reduced
          ? 1
          : std::min(coalesced, bit_ceil(arguments.bucket(results, {4}, coalesced)).fixed());
  const std::int64_t room = std::max<std::int64_t>(group / neighbours, 1);
  const std::int64_t most = room * fewest_per_lane;
  PassShape shape{results, length, along_reduced};
  shape.lanes = lanes_for(
      room > 32 ? arguments.bucket(length, {32, 512}, most) : arguments.bucket(length, {}, most),
      room);

  const Dim per_lane = divide_up(length, shape.lanes);
  const Dim to_fill_device =
      Dim(writer.limits().compute_units * 16) / divide_up(results, group / shape.lanes);
  const Dim splits = max(divide_up(per_lane, most_per_lane),
                         min(to_fill_device, per_lane / (4 * fewest_per_lane)));
  if (arguments.holds(splits > 1)) shape.splits = splits;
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
  macros += access;
  macros +=
      {{"GROUP", cat(group)},
       {"RESULTS", writer.index(shape.results)},
       {"LENGTH", writer.index(shape.length)},
       {"LANES", cat(shape.lanes)},
       {"LANES_ARE_NEIGHBOURS", shape.lanes_are_neighbours ? "1" : "0"},
       {"SPLITS", writer.index(shape.splits)},
       {"CHUNK", writer.index(divide_up(shape.length, shape.splits * shape.lanes) * shape.lanes)}};
  writer.add_entry("reduce", macros, divide_up(shape.results, group / shape.lanes) * shape.splits,
                   group, shape.lanes > 1 ? 2 * group * sizeof(std::uint64_t) : 0);
}

}  // namespace

void write(const ReduceKernel& kernel, KernelWriter& writer) {
  const Space& space = kernel.body.space;
  const DType dtype = kernel.body.dtype();
  writer.reaches(space);
  const std::string element = writer.add_function(
      type_name(dtype), "element", "INDEX result, INDEX i",
      cat(coordinates(space.extents, kernel.axes(false), "result", writer.arguments()),
          coordinates(space.extents, kernel.axes(true), "i", writer.arguments()),
          terms(kernel.body, writer.needs()), "  return value;\n"));
  const Macros combining = combining_macros(kernel.reduction, dtype);
  const Macros::value_type finish = {
      "STORE(result, split, value, position)",
      cat(writer.add_store(kernel.epilogue), "result, ",
          gives_position(kernel.reduction) ? "position)" : "value)")};
  Macros access = {
      {"ELEMENT(result, i)", element + "result, i)"}, {"POSITION(result, i)", "i"}, finish};

  const Dim results = kernel.epilogue.space.count();
  const PassShape first =
      shape_first_pass(results, space.with_axes(kernel.axes(true)).count(),
                       lies_along_reduced_axes(space, writer.arguments()), writer);
  if (first.splits == 1) return add_pass(writer, first, combining, access);

  // The scratch buffer has a value and a position for each chunk, of eight bytes each.
  writer.set_scratch(16 * results * first.splits);
  const std::string chunk = cat("2 * ((result) * ", writer.index(first.splits), " + (split))");
  const std::string chunk_value = cat("*(global T*)&scratch[", chunk, "]");
  const std::string chunk_position = cat("scratch[", chunk, " + 1]");
  access.back().second = cat(chunk_value, " = value, ", chunk_position, " = position");
  add_pass(writer, first, combining, access);

  constexpr std::int64_t usual_splits = 256;
  const PassShape second{
      results, first.splits, true,
      lanes_for(writer.arguments().bucket(first.splits, {}, usual_splits), writer.group_size())};
  add_pass(writer, second, combining,
           {{"ELEMENT(result, split)", chunk_value},
            {"POSITION(result, split)", chunk_position},
            finish});
}

}  // namespace tsrun::opencl
