#include <limits>

#include "ir/scalar_info.h"
#include "ops/library/conditionals.h"
#include "ops/library/elementwise.h"
#include "ops/library/host_calls.h"
#include "ops/library/selection.h"
#include "ops/library/subscript.h"

namespace tsrun {
namespace {

using namespace params;
using dtypes::numbers;

using RowScatter = std::function<Value(Value rows, Value indices, Value updates)>;

RowScatter combining(std::optional<Reduction> combine) {
  return [=](Value rows, Value indices, Value updates) {
    return scatter(rows, indices, updates, combine);
  };
}

/// Each row along the last axis of `indices` holds the coordinates of an element or a slice.
Value scatter_points(Call& call, Value table, Value updates, const RowScatter& scatter_rows) {
  const Value indices = call.tensor("indices");
  const std::int64_t depth = indices.rank() == 0 ? 0 : call.builder().fix(indices.size(-1));
  if (depth < 1 || depth > table.rank()) {
    throw call.error("indices", "must end in an axis of 1 to ", table.rank(),
                     " coordinates, but has the shape ", indices.shape());
  }

  const Dims points = part_of(indices.shape(), 0, indices.rank() - 1);
  const Dims element = part_of(table.shape(), depth, table.rank());
  if (const Dims wanted = joined(points, element);
      !require_equal(call.builder(), updates.shape(), wanted)) {
    throw call
        .error("updates", "must have the shape ", wanted, " for indices ", indices.shape(),
               " into ", table.shape(), ", not ", updates.shape(), ": ",
               difference(wanted, updates.shape()))
        .as_misfit();
  }
  std::vector<Value> coordinates;
  coordinates.reserve(depth);
  for (std::int64_t i = 0; i < depth; ++i)
    coordinates.push_back(reshape(slice_axis(indices, indices.rank() - 1, i, 1), points));
  const Dims shape = table.shape();
  const Value rows = reshape(table, joined({element_count(part_of(shape, 0, depth))}, element));
  return reshape(scatter_rows(rows, flat_positions(coordinates, part_of(shape, 0, depth)), updates),
                 shape);
}

Op into_tensor(std::string_view name, std::string_view doc, std::optional<Reduction> combine,
               bool negates = false) {
  const DTypeSet accepts = combine ? numbers : dtypes::any;
  const auto lower = [=](Call& call) {
    return scatter_points(call, call.tensor("tensor"),
                          negates ? -call.tensor("updates") : call.tensor("updates"),
                          combining(combine));
  };
  return {name,
          {},
          doc,
          {tensor("tensor", accepts), tensor("indices", dtypes::integers).apart(),
           tensor("updates", accepts)},
          lower};
}

Datum scatter_nd(Call& call) {
  const Value updates = call.tensor("updates");
  const Value empty = zeros(call.builder(), {updates.dtype(), call.shape("shape")});
  if (updates.dtype() == DType::String) return scatter_points(call, empty, updates, combining({}));
  return scatter_points(
      call, empty, updates,
      combining(updates.dtype() == DType::Bool ? Reduction::Max : Reduction::Sum));
}

double largest_finite(DType dtype) {
  switch (dtype) {
    case DType::Float16: return 0x1.ffcp15;
    case DType::BFloat16: return 0x1.fep127;
    case DType::Float32: return std::numeric_limits<float>::max();
    default: return std::numeric_limits<double>::max();
  }
}

/// What a segment without rows gives. As in TensorFlow, it is finite.
Value empty_segment(Value data, Reduction reduction) {
  if (reduction == Reduction::Sum || !is_float(data.dtype()))
    return data.builder().constant(identity_of(reduction, data.dtype()));
  return scalar_like(data, largest_finite(data.dtype()) * (reduction == Reduction::Max ? -1 : 1));
}

Value reduce_segments(Call& call, Value data, Reduction reduction) {
  const Value ids = cast(call.tensor("segment_ids"), DType::Int64);
  if (const Dims leading = part_of(data.shape(), 0, std::min(ids.rank(), data.rank()));
      !require_equal(call.builder(), leading, ids.shape())) {
    throw call
        .error("segment_ids", "must have the leading axes of the data ", data.shape(), ", not ",
               ids.shape(), ": ", difference(leading, ids.shape()))
        .as_misfit();
  }
  const Dim count = call.size("num_segments");
  const Dims row = part_of(data.shape(), ids.rank(), data.rank());
  const Value empty = empty_segment(data, reduction);
  const Value start = broadcast_to(empty, joined({count}, row));
  if (!call.builder().require(start.count() > 0)) return start;
  // A row with a negative id goes to segment 0, as one that changes nothing.
  const Value is_dropped = reshape(ids < 0, joined(ids.shape(), Dims(row.size(), Dim(1))));
  return scatter(start, maximum(ids, 0), select(is_dropped, empty, data), reduction);
}

Op segments(std::string_view name, std::string_view doc, DTypeSet accepts,
            std::function<Datum(Call&)> lower) {
  return {name,
          {},
          doc,
          {tensor("data", accepts), tensor("segment_ids", dtypes::integers).apart(),
           integer("num_segments")},
          std::move(lower)};
}

template <Reduction reduction>
Datum plain_segments(Call& call) {
  return reduce_segments(call, call.tensor("data"), reduction);
}

Datum segment_mean(Call& call) {
  const Value data = widen(call.tensor("data"));
  const Value counts =
      reduce_segments(call, broadcast_to(scalar_like(data, 1), data.shape()), Reduction::Sum);
  return narrow_like(reduce_segments(call, data, Reduction::Sum) / maximum(counts, 1),
                     call.tensor("data"));
}

Datum invert_permutation(Call& call) {
  const Value order = call.tensor("x");
  if (order.rank() != 1) throw call.error("x", "must be a vector, not ", order.shape());
  const Value places = iota(call.builder(), order.count());
  const Value inverse = scatter(zeros_like(places), order, places, std::nullopt);
  const Value repeats = reduce(Reduction::Max, !equal(gather(inverse, order, 0), places), {0});
  fail_if(call.context(), repeats, "this is no permutation: an index stands twice",
          call.context().effects());
  return cast(inverse, order.dtype());
}

}  // namespace

void add_scattering_ops(Registry& ops) {
  ops.add({.name = "scatter_nd",
           .doc = "Zeros of that shape, with the updates added at the coordinates along the last "
                  "axis of `indices`.",
           .params = {tensor("indices", dtypes::integers).apart(), tensor("updates"),
                      integers("shape")},
           .lower = scatter_nd},
          {"scatter_nd([[2], [0], [2]], [1, 2, 3], [4])", "[2, 0, 4, 0]"});
  ops.add(into_tensor(
              "tensor_scatter_nd_update",
              "A copy of the tensor with the updates written at the coordinates along the last "
              "axis of `indices`. If two updates have the same coordinates, the later one wins.",
              std::nullopt),
          {"tensor_scatter_nd_update([5, 5, 5], [[0], [2]], [1, 9])", "[1, 5, 9]"});
  ops.add(into_tensor("tensor_scatter_nd_add",
                      "The tensor with the updates added at those coordinates.", Reduction::Sum),
          {"tensor_scatter_nd_add([5, 5, 5], [[0], [2]], [1, 9])", "[6, 5, 14]"});
  ops.add(into_tensor("tensor_scatter_nd_sub",
                      "The tensor with the updates subtracted at those coordinates.",
                      Reduction::Sum, true),
          {"tensor_scatter_nd_sub([5, 5, 5], [[0], [2]], [1, 9])", "[4, 5, -4]"});
  ops.add(into_tensor("tensor_scatter_nd_mul",
                      "The tensor, multiplied by the updates at those coordinates.",
                      Reduction::Product),
          {"tensor_scatter_nd_mul([5, 5, 5], [[0], [2]], [2, 9])", "[10, 5, 45]"});
  ops.add(
      into_tensor("tensor_scatter_nd_max",
                  "The tensor, with the larger of the element and the update at those coordinates.",
                  Reduction::Max),
      {"tensor_scatter_nd_max([5, 5, 5], [[0], [2]], [1, 9])", "[5, 5, 9]"});
  ops.add(into_tensor(
              "tensor_scatter_nd_min",
              "The tensor, with the smaller of the element and the update at those coordinates.",
              Reduction::Min),
          {"tensor_scatter_nd_min([5, 5, 5], [[0], [2]], [1, 9])", "[1, 5, 5]"});
  ops.add(
      {.name = "tensor_scatter_nd_mean",
       .doc =
           "The tensor, averaged with the updates at those coordinates. Integers are rounded down.",
       .params = {tensor("tensor", numbers), tensor("indices", dtypes::integers).apart(),
                  tensor("updates", numbers)},
       .lower =
           [](Call& call) {
             return scatter_points(call, call.tensor("tensor"), call.tensor("updates"),
                                   scatter_mean);
           }},
      {"tensor_scatter_nd_mean([5, 5, 5], [[0], [2]], [1, 9])", "[3, 5, 7]"});
  ops.add(segments("unsorted_segment_sum",
                   "Row i of the result is the sum of the rows of `data` whose segment id is i, "
                   "for each i below num_segments. Rows with negative ids are dropped.",
                   numbers, plain_segments<Reduction::Sum>),
          {"unsorted_segment_sum([1, 2, 5], [0, 1, 0], 2)", "[6, 2]"});
  ops.add(segments("unsorted_segment_max",
                   "Like unsorted_segment_sum, for the maximum. An empty segment gives the lowest "
                   "finite number.",
                   numbers, plain_segments<Reduction::Max>),
          {"unsorted_segment_max([1, 2, 5], [0, 1, 0], 2)", "[5, 2]"});
  ops.add(segments("unsorted_segment_min",
                   "Like unsorted_segment_sum, for the minimum. An empty segment gives the largest "
                   "finite number.",
                   numbers, plain_segments<Reduction::Min>),
          {"unsorted_segment_min([1, 2, 5], [0, 1, 0], 2)", "[1, 2]"});
  ops.add(segments("unsorted_segment_mean",
                   "Like unsorted_segment_sum, for the mean. An empty segment gives 0.",
                   dtypes::floats, segment_mean),
          {"unsorted_segment_mean([1.0, 2, 5], [0, 1, 0], 2)", "[3.0, 2.0]"});
  ops.add({.name = "invert_permutation",
           .doc = "The y with y[x[i]] = i.",
           .params = {tensor("x", dtypes::integers)},
           .lower = invert_permutation},
          {"invert_permutation([2, 0, 1])", "[1, 2, 0]"});
}

}  // namespace tsrun
