// The functions of algebra.h that work by positions: gathering, scattering, sorting, accumulating.

#include <cmath>

#include "core/error.h"
#include "ir/algebra.h"
#include "ir/builder.h"
#include "ir/scalar_info.h"

namespace tsrun {
namespace {

/// The operands of prim::Gather and prim::Scatter.
struct Picks {
  Value table;
  Value indices;
  Dims shape;  ///< Of what is picked, in the caller's axes.
};

Picks flatten(Value table, Value indices, std::int64_t axis, std::int64_t batch_axes) {
  const Dims shape = table.shape();
  const Dims batch = part_of(shape, 0, batch_axes);
  const Dims outer = part_of(shape, batch_axes, axis);
  const Dims inner = part_of(shape, axis + 1, table.rank());
  const Dims picks = part_of(indices.shape(), batch_axes, indices.rank());
  if (const Dims other = part_of(indices.shape(), 0, batch_axes);
      !require_equal(table.builder(), other, batch)) {
    throw Error("cannot index ", shape, " by ", indices.shape(), ": in the batch axes, ",
                difference(batch, other))
        .as_misfit();
  }
  const Dims result = joined(joined(joined(batch, outer), picks), inner);
  if (shape[axis] == 0 && surely(element_count(result) > 0)) {
    throw Error("cannot pick from axis ", axis, " of ", shape, ", which is empty");
  }
  if (indices.dtype() != DType::Int32) indices = cast(indices, DType::Int64);
  return {reshape(table,
                  {element_count(batch), element_count(outer), shape[axis], element_count(inner)}),
          reinterpret(indices, {element_count(batch), element_count(picks)}), result};
}

}  // namespace

Value gather(Value table, Value indices, std::int64_t axis, std::int64_t batch_axes) {
  const Picks picks = flatten(table, indices, axis, batch_axes);
  return reshape(table.builder().emit(prim::Gather{}, {picks.table, picks.indices}), picks.shape);
}

Value scatter(Value table, Value indices, Value updates, std::optional<Reduction> combine,
              std::int64_t axis, std::int64_t batch_axes) {
  const Picks picks = flatten(combine ? widen(table) : table, indices, axis, batch_axes);
  if (!require_equal(table.builder(), updates.shape(), picks.shape)) {
    throw Error("indices ", indices.shape(), " into ", table.shape(), " need updates ", picks.shape,
                ", not ", updates.shape(), ": ", difference(picks.shape, updates.shape()))
        .as_misfit();
  }
  if (updates.count() == 0) return table;
  Dims flat = picks.table.shape();
  flat[2] = picks.indices.size(1);
  const Value result = table.builder().emit(
      prim::Scatter{combine},
      {picks.table, picks.indices, reinterpret(combine ? widen(updates) : updates, flat)});
  return cast(reshape(result, table.shape()), table.dtype());
}

Value scatter_mean(Value table, Value indices, Value updates) {
  const auto add_up = [&](Value own, Value more) {
    return scatter(own, indices, more, Reduction::Sum);
  };
  const DType dtype = table.dtype();
  const DType wide = is_float(dtype)          ? widen(table).dtype()
                     : dtype == DType::UInt64 ? dtype
                                              : DType::Int64;
  table = cast(table, wide);
  updates = cast(updates, wide);
  const Value one = scalar_like(table, 1);
  const Value counts = add_up(broadcast_to(one, table.shape()), broadcast_to(one, updates.shape()));
  // The sum may overflow where the mean does not, and the sum of quotients cannot.
  const auto add_up_by = [&](Scalar division) {
    return add_up(map(division, {table, counts}),
                  map(division, {updates, gather(counts, indices, 0)}));
  };
  if (is_integer(dtype))
    return cast(add_up_by(Scalar::FloorDivide) + add_up_by(Scalar::FloorMod) / counts, dtype);
  const Value plain = add_up(table, updates) / counts;
  return cast(select(abs(plain) < HUGE_VAL, plain, add_up_by(Scalar::Divide)), dtype);
}

Value accumulate(Reduction reduction, Value x, std::int64_t axis, bool exclusive, bool reverse) {
  if (x.count() == 0) return x;
  if (reverse) return flip(accumulate(reduction, flip(x, axis), axis, exclusive), axis);
  const Dims shape = x.shape();
  if (exclusive) {
    Window later = Window::whole(shape);
    later.start[axis] = 1;
    later.size[axis] = max(shape[axis] - 1, 0);
    const Value earlier = accumulate(reduction, slice_axis(x, axis, 0, later.size[axis]), axis);
    return embed(earlier, later, shape, x.builder().constant(identity_of(reduction, x.dtype())));
  }
  const Value lines = reshape(widen(x), {element_count(part_of(shape, 0, axis)), shape[axis],
                                         element_count(part_of(shape, axis + 1, x.rank()))});
  return cast(reshape(x.builder().emit(prim::Accumulate{reduction}, {lines}), shape), x.dtype());
}

Value sorted_positions(Value x, Dim count, bool descending) {
  const Dims leading = part_of(x.shape(), 0, x.rank() - 1);
  const Value rows = reshape(widen(x), {element_count(leading), x.size(-1)});
  return reshape(x.builder().emit(prim::Sort{count, descending}, {rows}), joined(leading, {count}));
}

}  // namespace tsrun
