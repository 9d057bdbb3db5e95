#include "compile/scalar_info.h"
#include "ops/library/elementwise.h"
#include "ops/library/subscript.h"

namespace tsrun {
namespace {

using namespace params;
using dtypes::numbers;

/// Each row along the last axis of `indices` holds the coordinates of an element or a slice.
Value scatter_points(Call& call, Value table, Value updates, std::optional<Reduction> combine) {
  const Value indices = call.tensor("indices");
  if (indices.rank() == 0 || indices.size(-1) < 1 || indices.size(-1) > table.rank()) {
    throw call.error("indices", "must end in an axis of 1 to ", table.rank(),
                     " coordinates, but has the shape ", indices.shape());
  }
  const std::int64_t depth = indices.size(-1);
  const Shape points = part_of(indices.shape(), 0, indices.rank() - 1);
  std::vector<Value> coordinates;
  coordinates.reserve(depth);
  for (std::int64_t i = 0; i < depth; ++i)
    coordinates.push_back(reshape(slice_axis(indices, indices.rank() - 1, i, 1), points));
  const Shape shape = table.shape();
  const Value rows = reshape(table, joined({element_count(part_of(shape, 0, depth))},
                                           part_of(shape, depth, table.rank())));
  return reshape(
      scatter(rows, flat_positions(coordinates, part_of(shape, 0, depth)), updates, combine),
      shape);
}

Op into_tensor(std::string_view name, std::string_view doc, std::optional<Reduction> combine,
               bool negates = false) {
  const DTypeSet accepts = combine ? numbers : dtypes::any;
  const auto lower = [=](Call& call) {
    return scatter_points(call, call.tensor("tensor"),
                          negates ? -call.tensor("updates") : call.tensor("updates"), combine);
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
  return scatter_points(call, empty, updates,
                        is_number(updates.dtype()) ? std::optional(Reduction::Sum) : std::nullopt);
}

/// Negative ids go to an extra row that is dropped.
Value reduce_segments(Call& call, Value data, Reduction reduction) {
  const Value ids = cast(call.tensor("segment_ids"), DType::Int64);
  if (ids.rank() > data.rank())
    throw call.error("segment_ids", "has more axes than the data ", data.shape());
  const std::int64_t count = element_count(call.shape("num_segments"));
  const Shape shape = joined({count + 1}, part_of(data.shape(), ids.rank(), data.rank()));
  const Value start =
      broadcast_to(call.builder().constant(identity_of(reduction, data.dtype())), shape);
  const Value rows =
      select(ids < 0, scalar_like(ids, count), select(equal(ids, count), ids + 1, ids));
  return slice_axis(scatter(start, rows, data, reduction), 0, 0, count);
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
  return scatter(zeros_like(order), order, cast(iota(call.builder(), order.count()), order.dtype()),
                 std::nullopt);
}

}  // namespace

void add_scattering_ops(Registry& ops) {
  ops.add({.name = "scatter_nd",
           .doc = "Zeros of that shape, with the updates added at the coordinates along the last "
                  "axis of `indices`.",
           .params = {tensor("indices", dtypes::integers).apart(), tensor("updates"),
                      integers("shape")},
           .lower = scatter_nd});
  ops.add(into_tensor(
      "tensor_scatter_nd_update",
      "The tensor with the updates put at those coordinates. Of two at one place the later counts.",
      std::nullopt));
  ops.add(into_tensor("tensor_scatter_nd_add",
                      "The tensor with the updates added at those coordinates.", Reduction::Sum));
  ops.add(into_tensor("tensor_scatter_nd_sub",
                      "The tensor with the updates subtracted at those coordinates.",
                      Reduction::Sum, true));
  ops.add(into_tensor("tensor_scatter_nd_max",
                      "The tensor, raised to the updates at those coordinates.", Reduction::Max));
  ops.add(into_tensor("tensor_scatter_nd_min",
                      "The tensor, lowered to the updates at those coordinates.", Reduction::Min));
  ops.add(segments(
      "unsorted_segment_sum",
      "For each id below num_segments, the sum of the rows that have it. Negative ids are dropped.",
      numbers, plain_segments<Reduction::Sum>));
  ops.add(segments("unsorted_segment_max", "Like unsorted_segment_sum, for the maximum.", numbers,
                   plain_segments<Reduction::Max>));
  ops.add(segments("unsorted_segment_min", "Like unsorted_segment_sum, for the minimum.", numbers,
                   plain_segments<Reduction::Min>));
  ops.add(segments("unsorted_segment_mean",
                   "Like unsorted_segment_sum, for the mean. That of no rows is 0.", dtypes::floats,
                   segment_mean));
  ops.add({.name = "invert_permutation",
           .doc = "The y with y[x[i]] = i.",
           .params = {tensor("x", dtypes::integers)},
           .lower = invert_permutation});
}

}  // namespace tsrun
