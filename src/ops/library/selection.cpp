// Ops whose results have sizes that depend on the data. Only such a size is read back; the elements
// are found on the device.

#include "ops/library/selection.h"

#include "ir/composites/non_zero.h"
#include "ops/call.h"
#include "ops/library/host_calls.h"
#include "ops/registry.h"

namespace tsrun {
namespace {

using namespace params;

Value flattened(Value x) { return reshape(x, {x.count()}); }

/// The rows of `x` where `mask`, which has the axes of `x` from `axis` on, is true.
Value masked_rows(Value x, Value mask, std::int64_t axis) {
  const Dims shape = x.shape();
  const std::int64_t end = std::min(axis + mask.rank(), x.rank());
  if (const Dims own = part_of(shape, axis, end); !require_equal(x.builder(), own, mask.shape())) {
    throw Error("cannot pick from ", shape, " by ", mask.shape(), ": ",
                difference(own, mask.shape()))
        .as_misfit();
  }
  const Value rows = reshape(
      x, joined(joined(part_of(shape, 0, axis), {mask.count()}), part_of(shape, end, x.rank())));
  return gather(rows, true_positions(flattened(mask)), axis);
}

Datum boolean_mask(Call& call) {
  const Value x = call.tensor("tensor");
  return masked_rows(x, call.tensor("mask"), call.has("axis") ? call.axis(x.rank()) : 0);
}

Datum dynamic_partition(Call& call) {
  // Each part is a result with kernels of its own.
  constexpr std::int64_t most_parts = 1 << 16;
  const std::int64_t count = call.integer("num_partitions");
  if (count < 1 || count > most_parts)
    throw call.error("num_partitions", "must be from 1 to ", most_parts, ", not ", count);
  // Looking them up checks their range.
  const Value partitions = gather(iota(call.builder(), count), call.tensor("partitions"), 0);
  std::vector<Value> parts;
  parts.reserve(count);
  for (std::int64_t i = 0; i < count; ++i)
    parts.push_back(masked_rows(call.tensor("data"), equal(partitions, static_cast<double>(i)), 0));
  return parts;
}

Datum dynamic_stitch(Call& call) {
  std::vector<Value> indices = call.tensors("indices");
  std::vector<Value> data = call.tensors("data");
  if (indices.size() != data.size())
    throw call.error("data", "needs one tensor for each of the ", indices.size(), " in 'indices'");
  for (std::size_t i = 0; i < data.size(); ++i) {
    const Dims leading = part_of(data[i].shape(), 0, std::min(indices[i].rank(), data[i].rank()));
    if (!require_equal(call.builder(), leading, indices[i].shape())) {
      throw Error("the data ", data[i].shape(), " must start with the shape of their indices, ",
                  indices[i].shape(), ": ", difference(leading, indices[i].shape()))
          .as_misfit();
    }
    data[i] = reshape(data[i], joined({indices[i].count()},
                                      part_of(data[i].shape(), indices[i].rank(), data[i].rank())));
    indices[i] = cast(flattened(indices[i]), DType::Int64);
  }
  const Value places = concat(indices, 0);
  const Value rows = concat(data, 0);
  Dims shape = rows.shape();
  const Value highest = maximum(reduce(Reduction::Max, places, {0}), 0);
  shape[0] = (call.builder().read_count(highest) + 1) * min(places.count(), 1);
  return scatter(zeros(call.builder(), {rows.dtype(), shape}), places, rows, std::nullopt);
}

/// For each string, the position of the first that equals it.
Tensor first_equal_strings(const std::vector<Tensor>& inputs) {
  Tensor firsts({DType::Int64, inputs[0].shape()});
  std::unordered_map<std::string_view, std::int64_t> seen;
  for (std::int64_t i = 0; std::int64_t & first : firsts.elements<std::int64_t>()) {
    first = seen.try_emplace(inputs[0].string_at(i), i).first->second;
    ++i;
  }
  return firsts;
}

/// For each element of a vector, the int64 position of the first that equals it.
Value first_equal(Value x) {
  const Dim count = x.count();
  Builder& builder = x.builder();
  if (surely(count < 2)) return iota(builder, count);
  if (x.dtype() == DType::String)
    return host_call("unique", {x}, {DType::Int64, {count}}, first_equal_strings);
  const Value order = sorted_positions(x, count, false);
  const Value sorted = gather(x, order, 0);
  const Dim pairs = max(count - 1, 0);
  const Value is_new = !equal(slice_axis(sorted, 0, 1, pairs), slice_axis(sorted, 0, 0, pairs));
  const Value starts_run =
      embed(is_new, {{1}, {1}, {pairs}}, {count}, builder.constant(Tensor::scalar(true)));
  const Value run_starts = accumulate(Reduction::Max, masked(starts_run, iota(builder, count)), 0);
  return scatter(zeros_like(order), order, gather(order, run_starts, 0), std::nullopt);
}

Value read_vector(Call& call, std::string_view name) {
  const Value x = call.tensor(name);
  if (x.rank() > 1) throw call.error(name, "must be a vector, not ", x.shape());
  return flattened(x);
}

Datum unique(Call& call) {
  const Value x = read_vector(call, "x");
  const Value firsts = first_equal(x);
  const Value is_first = equal(firsts, iota(call.builder(), x.count()));
  const Value numbers = accumulate(Reduction::Sum, cast(is_first, DType::Int64), 0) - 1;
  return std::vector{gather(x, true_positions(is_first), 0),
                     cast(gather(numbers, firsts, 0), call.dtype("out_idx", dtypes::integers))};
}

Datum setdiff1d(Call& call) {
  const Value x = read_vector(call, "x");
  const Value y = read_vector(call, "y");
  const Value firsts = slice_axis(first_equal(concat({y, x}, 0)), 0, y.count(), x.count());
  const Value positions = true_positions(!(firsts < y.count()));
  return std::vector{gather(x, positions, 0),
                     cast(positions, call.dtype("index_dtype", dtypes::numbers))};
}

Datum broadcast_gradient_args(Call& call) {
  Builder& builder = call.builder();
  const std::array shapes = {builder.fix(call.shape("s0")), builder.fix(call.shape("s1"))};
  const Dims both = broadcast_shapes(builder, shapes[0], shapes[1]);
  std::vector<Value> results;
  const bool differ = shapes[0] != shapes[1];
  for (const Shape& shape : shapes) {
    const std::size_t added = both.size() - shape.size();
    std::vector<std::int32_t> axes;
    for (std::size_t axis = 0; axis < both.size(); ++axis) {
      if (differ && (axis < added || shape[axis - added] == 1))
        axes.push_back(static_cast<std::int32_t>(axis));
    }
    results.push_back(call.builder().constant(Tensor::of({std::ssize(axes)}, axes)));
  }
  return results;
}

}  // namespace

Value true_coordinates(Value mask) {
  const Value positions = expand_dims(true_positions(flattened(mask)), 1);
  if (mask.rank() == 1) return positions;
  if (positions.count() == 0) return zeros(mask.builder(), {DType::Int64, {0, mask.rank()}});
  const auto row = [&](const Dims& numbers) {
    return mask.builder().sizes(numbers, DType::Int64, {mask.rank()});
  };
  return map(Scalar::Remainder,
             {positions / row(row_major_strides(mask.shape())), row(mask.shape())});
}

void add_selection_ops(Registry& ops) {
  ops.add(
      {.name = "nonzero",
       .aliases = {"argwhere"},
       .doc = "The int64 coordinates [count, rank] of the elements that are not 0 or false.",
       .params = {tensor("x", dtypes::ordered)},
       .lower = [](Call& call) { return true_coordinates(cast(call.tensor("x"), DType::Bool)); }},
      {"nonzero([[0, 7], [8, 0]])", "[[0, 1], [1, 0]]"});
  ops.add({.name = "boolean_mask",
           .doc = "Keeps the slices of the tensor where the mask is true. The mask covers the "
                  "tensor's axes from `axis` on, which is 0 by default.",
           .params = {tensor("tensor"), tensor("mask", dtypes::bools).apart(),
                      integer("axis").or_none()},
           .lower = boolean_mask},
          {"boolean_mask([1, 2, 3], [true, false, true])", "[1, 3]"});
  ops.add({.name = "dynamic_partition",
           .doc = "Sorts the rows of `data` into num_partitions results. `partitions` says which "
                  "result each row goes to.",
           .params = {tensor("data"), tensor("partitions", dtypes::integers).apart(),
                      integer("num_partitions")},
           .lower = dynamic_partition},
          {"dynamic_partition([10, 20, 30], [1, 0, 1], 2)", "[20], [10, 30]"});
  ops.add({.name = "dynamic_stitch",
           .aliases = {"flow_dynamic_stitch"},
           .doc = "Merges several tensors into one, whose row indices[m][i] is data[m][i]. Later "
                  "entries win, and rows that no index names are 0.",
           .params = {tensors("indices", dtypes::integers).apart(), tensors("data")},
           .lower = dynamic_stitch},
          {"dynamic_stitch([[1], [0, 2]], [[20], [10, 30]])", "[10, 20, 30]"});
  ops.add({.name = "unique",
           .doc = "Two results: the distinct elements of a vector in the order in which they first "
                  "occur, and for each element of x its position among them.",
           .params = {tensor("x"), dtype("out_idx").otherwise("int32")},
           .lower = unique},
          {"unique([7, 5, 7, 9])", "[7, 5, 9], [0, 1, 0, 2]"});
  ops.add({.name = "setdiff1d",
           .doc = "Two results: the elements of x that are not in y, and their positions.",
           .params = {tensor("x"), tensor("y"),
                      dtype("index_dtype").also("out_idx").otherwise("int32")},
           .lower = setdiff1d},
          {"setdiff1d([10, 20, 30], [20])", "[10, 30], [0, 2]"});
  ops.add({.name = "broadcast_gradient_args",
           .doc = "Two results, one for each shape: the axes to sum over in the gradient of a "
                  "broadcast. Those are the axes that the shape lacks or in which it has size 1. "
                  "Equal shapes give no axes.",
           .params = {integers("s0"), integers("s1")},
           .lower = broadcast_gradient_args},
          {"broadcast_gradient_args([2, 3, 1], [1, 4])", "[2], [0, 1]"});
}

}  // namespace tsrun
