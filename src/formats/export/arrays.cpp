#include "formats/export/arrays.h"

#include <limits>

#include "core/non_finite.h"
#include "ir/algebra.h"
#include "ir/scalar_info.h"

namespace tsrun::exporting {
namespace {

/// The axis along which the windows lie end to end, if they do.
std::optional<std::int64_t> joining_axis(const std::vector<Window>& windows, const Dims& shape) {
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    Window next = Window::whole(shape);
    const auto follows = [&](const Window& window) {
      next.size[axis] = window.size[axis];
      if (window != next) return false;
      next.start[axis] = next.start[axis] + window.size[axis];
      return true;
    };
    if (std::ranges::all_of(windows, follows) && next.start[axis] == shape[axis]) return axis;
  }
  return std::nullopt;
}

Scalar function_of(Reduction reduction) {
  static constexpr std::array functions = {Scalar::Add, Scalar::Multiply, Scalar::Maximum,
                                           Scalar::Minimum};
  return functions.at(static_cast<int>(reduction));
}

}  // namespace

Array Arrays::reshape(const Array& x, const Dims& shape) {
  if (x.shape == shape) return x;
  Dims written = shape;
  // The runtime can work out one size.
  const auto is_open = [](Dim size) { return !size.is_fixed(); };
  if (std::ranges::count_if(shape, is_open) == 1 && element_count(shape) != 0)
    *std::ranges::find_if(written, is_open) = -1;
  return {target_.reshape(x.ref, sizes_.vector(written)), shape};
}

Array Arrays::transpose(const Array& x, const Ints& order) {
  Array result{target_.transpose(x.ref, order)};
  for (const std::int64_t axis : order) result.shape.push_back(x.shape[axis]);
  return result;
}

Array Arrays::broadcast(const Array& x, const Dims& shape) {
  return {x.shape == shape ? x.ref : target_.broadcast(x.ref, sizes_.vector(shape)), shape};
}

Array Arrays::slice(const Array& x, const Window& window) {
  Dims starts;
  Dims ends;
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
    const std::int64_t step = window.step[axis];
    // An empty window may start at -1, which the formats would count from the back.
    starts.push_back(max(window.start[axis], 0));
    const Dim end = starts.back() + window.size[axis] * step;
    // Counted from the back, an end can lie before the first element.
    ends.push_back(step < 0                       ? end - x.shape[axis]
                   : surely(end >= x.shape[axis]) ? std::numeric_limits<std::int64_t>::max()
                                                  : end);
  }
  const Ref first = sizes_.vector(starts);
  return {target_.slice(x.ref, first, sizes_.vector(ends), window.step), window.size};
}

Array Arrays::flip(const Array& x, std::int64_t axis) {
  Window backwards = Window::whole(x.shape);
  backwards.start[axis] = x.shape[axis] - 1;
  backwards.step[axis] = -1;
  return slice(x, backwards);
}

Ref Arrays::padded(Ref x, const PaddedSliding& geometry, Reduction reduction) {
  const Dims none(geometry.before.size());
  if (geometry.before == none && geometry.after == none) return x;
  const Ref before = sizes_.vector(joined(joined({0}, geometry.before), {0}));
  const Ref after = sizes_.vector(joined(joined({0}, geometry.after), {0}));
  return target_.pad(x, before, after,
                     target_.net().constant(identity_of(reduction, target_.dtype(x))));
}

Array Arrays::positions(const Dims& shape) {
  const Dim count = element_count(shape);
  return reshape({target_.iota(sizes_.scalar(count)), {count}}, shape);
}

Array Arrays::zero_column(DType dtype, Dim count) {
  return broadcast({target_.net().constant(Tensor::zeros({dtype, {}}))}, {count, 1});
}

Array Arrays::assemble(const std::vector<Array>& pieces, const std::vector<Window>& windows,
                       const Dims& shape) {
  if (const auto axis = joining_axis(windows, shape)) {
    std::vector<Ref> refs;
    refs.reserve(pieces.size());
    for (const Array& piece : pieces) refs.push_back(piece.ref);
    return {target_.concat(refs, *axis), shape};
  }
  const Array places = positions(shape);
  Array result = zero_column(target_.dtype(pieces[0].ref), element_count(shape));
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    const Ref piece = column(pieces[i]).ref;
    result.ref =
        windows[i] == Window::whole(shape)
            ? piece
            : target_.scatter(result.ref, column(slice(places, windows[i])).ref, piece, {});
  }
  return result;
}

/// For each [b, o, k], the row of the table when that is seen as a matrix.
Array Arrays::rows_picked(const Dims& table, const Array& indices) {
  const Ref picks =
      target_.convert(reshape(indices, {table[0], 1, indices.shape[1]}).ref, DType::Int64);
  const Dims shape = {table[0], table[1], indices.shape[1]};
  if (table[0] * table[1] == 1) return {picks, shape};
  const Ref firsts = target_.map(Scalar::Multiply,
                                 {positions({table[0], table[1], 1}).ref, sizes_.scalar(table[2])});
  return {target_.map(Scalar::Add, {firsts, picks}), shape};
}

Array Arrays::gather(const Array& table, const Array& indices) {
  const Dims& shape = table.shape;
  const Dims result = {shape[0], shape[1], indices.shape[1], shape[3]};
  if (shape[0] == 1)
    return {target_.gather(table.ref, reshape(indices, {indices.shape[1]}).ref, 2), result};
  const Array rows = reshape(table, {shape[0] * shape[1] * shape[2], shape[3]});
  return {target_.gather(rows.ref, rows_picked(shape, indices).ref, 0), result};
}

Array Arrays::scatter(const Array& table, const Array& indices, const Array& updates,
                      std::optional<Reduction> combine) {
  const Dims& shape = table.shape;
  const Array rows = reshape(table, {shape[0] * shape[1] * shape[2], shape[3]});
  const Array picked = column(rows_picked(shape, indices));
  const Ref given = reshape(updates, {picked.shape[0], shape[3]}).ref;
  return {target_.scatter(rows.ref, picked.ref, given, combine), rows.shape};
}

/// One gather for each axis, however large the window is.
Array Arrays::unfold(Array x, const Sliding& sliding) {
  const auto rank = static_cast<std::int64_t>(sliding.rank());
  Ints order(2 * rank + 2, 0);
  order.back() = 2 * rank + 1;
  for (std::int64_t i = 0; i < rank; ++i) {
    const std::int64_t axis = 1 + 2 * i;
    const std::int64_t offset = sliding.strides[i] - sliding.reach(i);
    const Dim count = (x.shape[axis] + offset) / sliding.strides[i];
    Ints taps = axis_range(0, sliding.size[i]);
    for (std::int64_t& tap : taps) tap *= sliding.dilations[i];
    const Ref firsts = target_.map(
        Scalar::Multiply, {positions({count, 1}).ref, target_.integer(sliding.strides[i])});
    x.ref = target_.gather(x.ref, target_.map(Scalar::Add, {firsts, target_.integers(taps)}), axis);
    x.shape[axis] = sliding.size[i];
    x.shape.insert(x.shape.begin() + axis, count);
    order[1 + i] = axis;
    order[1 + rank + i] = axis + 1;
  }
  return transpose(x, order);
}

Array Arrays::fold(const Array& windows, const Sliding& sliding, const Dims& shape) {
  Dims pixels = shape;
  pixels.back() = 1;
  const Array places = column(unfold(positions(pixels), sliding));
  const Array table =
      broadcast({target_.number(windows.ref, 0)}, {element_count(pixels), shape.back()});
  const Ref updates = reshape(windows, {places.shape[0], shape.back()}).ref;
  return {target_.scatter(table.ref, places.ref, updates, Reduction::Sum), table.shape};
}

/// NaN becomes the infinity `instead`, and that becomes the nearest finite number to make room.
Ref Arrays::without_nan(Ref x, double instead) {
  if (!is_float(target_.dtype(x))) return x;
  const double largest = target_.dtype(x) == DType::Float32 ? std::numeric_limits<float>::max()
                                                            : std::numeric_limits<double>::max();
  const Ref finite = instead > 0 ? target_.map(Scalar::Minimum, {x, target_.number(x, largest)})
                                 : target_.map(Scalar::Maximum, {x, target_.number(x, -largest)});
  return target_.select(target_.is_nan(x), target_.number(x, instead), finite);
}

Ref Arrays::reduce(Reduction reduction, Array x, const Ints& axes) {
  const DType dtype = target_.dtype(x.ref);
  const bool ignores_sign = dtype == DType::UInt64 && reduction <= Reduction::Product;
  x.ref = ignores_sign ? target_.convert(x.ref, DType::Int64) : target_.widen(x.ref);
  if (!gives_position(reduction))
    return target_.convert(target_.reduce(reduction, x.ref, axes), dtype);
  x.ref = without_nan(x.ref, reduction == Reduction::ArgMax ? infinity : -infinity);
  if (axes.size() == 1) return target_.reduce(reduction, x.ref, axes);
  Ints kept = axis_range(0, std::ssize(x.shape));
  std::erase_if(kept, [&](std::int64_t axis) { return std::ranges::count(axes, axis) > 0; });
  x = transpose(x, joined(kept, axes));
  Dims shape(x.shape.begin(), x.shape.begin() + std::ssize(kept));
  shape.push_back(element_count(part_of(x.shape, std::ssize(kept), std::ssize(x.shape))));
  return target_.reduce(reduction, reshape(x, shape).ref, {std::ssize(kept)});
}

Ref Arrays::accumulate(Reduction reduction, const Array& x) {
  const DType dtype = target_.dtype(x.ref);
  Ref result = target_.widen(x.ref);
  if (const auto direct = target_.accumulate(reduction, result))
    return target_.convert(*direct, dtype);
  if (!x.shape[1].is_fixed())
    return target_.convert(accumulate_in_loop(reduction, {result, x.shape}), dtype);
  // Each step doubles how far back an element has looked.
  const Ref identity = target_.net().constant(identity_of(reduction, target_.dtype(result)));
  for (std::int64_t reach = 1; reach < x.shape[1].fixed(); reach *= 2) {
    Window earlier = Window::whole(x.shape);
    earlier.size[1] = x.shape[1] - reach;
    const Ref moved =
        target_.pad(slice({result, x.shape}, earlier).ref, target_.integers({0, reach, 0}),
                    target_.integers({0, 0, 0}), identity);
    result = target_.map(function_of(reduction), {result, moved});
  }
  return target_.convert(result, dtype);
}

/// The same doubling, for an axis whose size only the run tells.
Ref Arrays::accumulate_in_loop(Reduction reduction, const Array& x) {
  const Ref places = positions({x.shape[1]}).ref;
  const auto trip = [&](Ref /*iteration*/, const Refs& carried) -> TripRefs {
    const Ref reach = carried[1];
    const Ref sources = target_.map(Scalar::Subtract, {places, reach});
    const Ref moved =
        target_.gather(carried[0], target_.map(Scalar::Maximum, {sources, target_.integer(0)}), 1);
    const Ref longer = target_.map(function_of(reduction), {carried[0], moved});
    const Array is_done{target_.map(Scalar::Less, {places, reach}), {x.shape[1]}};
    const Ref next = target_.select(column(is_done).ref, carried[0], longer);
    const Ref doubled = target_.map(Scalar::Add, {reach, reach});
    return {{next, doubled}, {}, target_.map(Scalar::Less, {doubled, sizes_.scalar(x.shape[1])})};
  };
  return target_.loop(std::nullopt, {x.ref, target_.integer(1)}, trip)[0];
}

Ref Arrays::sort(Ref x, Dim count, bool descending) {
  if (target_.dtype(x) == DType::UInt64) {
    // Runtimes sort only signed ones, which have the same order once the top bit is flipped.
    const Ref top = target_.integer(std::numeric_limits<std::int64_t>::min());
    x = target_.map(Scalar::Xor, {target_.convert(x, DType::Int64), top});
  }
  return target_.sort(without_nan(target_.widen(x), infinity), sizes_.vector({count}), descending);
}

}  // namespace tsrun::exporting
