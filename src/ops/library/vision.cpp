// Sampling images at computed places, and choosing among boxes.

#include <limits>

#include "core/cubic.h"
#include "ir/composites/resize.h"
#include "ir/loop.h"
#include "ops/library/elementwise.h"
#include "ops/library/selection.h"

namespace tsrun {
namespace {

using namespace params;
using dtypes::floats;

Value last_axis_item(Value x, std::int64_t index) {
  return reshape(slice_axis(x, x.rank() - 1, index, 1), part_of(x.shape(), 0, x.rank() - 1));
}

Value clamped(Value x, Value low, Value high) { return minimum(maximum(x, low), high); }
Value floored(Value x) { return map(Scalar::Floor, {x}); }

/// A whole position along one axis, and how much it counts.
struct Tap {
  Value place;
  Value weight;
  Value is_inside;  ///< If not, it is 0 even where the nearest pixel is not finite.
};

/// For each choice of a tap from each axis, calls `visit` with the pixels there, times their
/// weight. `first` is where each point's image starts among all pixels.
void for_each_corner(Value images, Value first, const std::vector<std::vector<Tap>>& taps,
                     const std::function<void(Value)>& visit) {
  const Value pixels = reshape(
      images, {element_count(part_of(images.shape(), 0, images.rank() - 1)), images.size(-1)});
  const Dims strides = row_major_strides(part_of(images.shape(), 1, images.rank() - 1));
  std::vector<Tap> corners = {
      {first, scalar_like(images, 1), images.builder().constant(Tensor::scalar(true))}};
  for (std::size_t axis = 0; axis < taps.size(); ++axis) {
    std::vector<Tap> longer;
    for (const Tap& corner : corners) {
      for (const Tap& tap : taps[axis]) {
        const Value whole = cast(tap.place, DType::Int64);
        const Value place =
            clamped(whole, scalar_like(whole, 0),
                    size_like(whole, images.size(1 + static_cast<std::int64_t>(axis)) - 1));
        longer.push_back({corner.place + place * strides[axis], corner.weight * tap.weight,
                          corner.is_inside & tap.is_inside});
      }
    }
    corners = std::move(longer);
  }
  for (const auto& [place, weight, is_inside] : corners) {
    visit(masked(expand_dims(is_inside, is_inside.rank()),
                 gather(pixels, place, 0) * expand_dims(weight, weight.rank())));
  }
}

/// Into the range of that span from `low` on.
Value reflected(Value x, double low, Value span) {
  const Value folded = (span - abs(map(Scalar::FloorMod, {x - low, span * 2}) - span)) + low;
  return select(span > 0, folded, x * 0);
}

/// `at` runs from -1 to 1 over an axis of that size, unless it is in pixels.
std::vector<Tap> grid_taps(Call& call, Value at, Dim size) {
  const std::size_t method = call.choice("method", {"nearest", "linear", "cubic"});
  const std::size_t padding = call.choice("padding", {"zeros", "border", "reflection"});
  const Value last = size_like(at, size - 1);
  const double margin = call.flag("align_corners") ? 0 : 0.5;
  const Value span = size_like(at, call.flag("align_corners") ? size - 1 : size);
  const auto brought_inside = [&](Value x) {
    return padding == 0
               ? x
               : clamped(padding == 2 ? reflected(x, -margin, span) : x, scalar_like(x, 0), last);
  };
  if (!call.flag("in_pixels")) at = (at + 1) * (span * 0.5) - margin;
  if (method != 2) at = brought_inside(at);
  const Value below = floored(at);
  const Value t = at - below;
  std::vector<Tap> taps = {{map(Scalar::Round, {at}), scalar_like(at, 1)}};
  if (method == 1) taps = {{below, 1 - t}, {below + 1, t}};
  constexpr double a = -0.75;
  if (method == 2)
    taps = {{below - 1, far_cubic(t + 1, a)},
            {below, near_cubic(t, a)},
            {below + 1, near_cubic(1 - t, a)},
            {below + 2, far_cubic(2 - t, a)}};
  for (auto& [place, weight, is_inside] : taps) {
    if (method == 2) place = brought_inside(place);
    is_inside = (place > -1) & (place < size);
  }
  return taps;
}

Datum grid_sample(Call& call) {
  const Value images = widen(call.tensor("images"));
  const Value grid = cast(call.tensor("grid"), images.dtype());
  const std::int64_t rank = images.rank() - 2;
  if (rank < 1 || rank > 4 || grid.rank() < 2 ||
      !require_equal(call.builder(), {grid.size(-1), grid.size(0)}, {rank, images.size(0)})) {
    throw Error(
        "grid_sample takes images [batch, spatial..., channels] and a grid [batch, ..., spatial "
        "axes], not ",
        images.shape(), " and ", grid.shape());
  }
  std::vector<std::vector<Tap>> taps;
  for (std::int64_t axis = 0; axis < rank; ++axis)
    taps.push_back(grid_taps(call, last_axis_item(grid, rank - 1 - axis), images.size(axis + 1)));
  const Dim plane = element_count(part_of(images.shape(), 1, rank + 1));
  std::optional<Value> total;
  for_each_corner(images,
                  iota_along(call.builder(), part_of(grid.shape(), 0, grid.rank() - 1), 0) * plane,
                  taps, [&](Value term) { total = total ? *total + term : term; });
  return narrow_like(*total, call.tensor("images"));
}

Datum affine_grid(Call& call) {
  const Value theta = call.tensor("theta");
  const Dims size = call.shape("size");
  const auto rank = std::ssize(size);
  if (theta.rank() != 3 ||
      !require_equal(call.builder(), {theta.size(1), theta.size(2)}, {rank, rank + 1})) {
    throw call.error("theta", "must be [batch, ", rank, ", ", rank + 1, "], not ", theta.shape());
  }
  const Dims column = joined(size, {1});
  std::vector<Value> coordinates = {broadcast_to(scalar_like(theta, 1), column)};
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    const Value steps = cast(iota_along(call.builder(), column, axis), theta.dtype());
    const Dim count = size[axis];
    const Value at = call.flag("align_corners")
                         ? steps * (2 / size_like(steps, max(count - 1, 1))) - 1
                         : (steps * 2 + 1) / count - 1;
    coordinates.insert(coordinates.begin(), broadcast_to(at, column));
  }
  const Value points = reshape(concat(coordinates, rank), {element_count(size), rank + 1});
  return reshape(matmul(points, swap_last_axes(theta)),
                 joined(joined({theta.size(0)}, size), {rank}));
}

/// The samples of each box along one axis of [boxes, rows, row samples, columns, column samples].
struct BoxSamples {
  std::vector<Tap> taps;
  Value is_used;  ///< Smaller boxes may have fewer samples, and empty ones none.
  Value count;
};

BoxSamples sample_boxes(Call& call, Value boxes, std::int64_t axis, Dim bins, Dim size) {
  Builder& builder = call.builder();
  const auto corner = [&](std::int64_t index) {
    return reshape(last_axis_item(boxes, index), {boxes.size(0), 1, 1, 1, 1});
  };
  const Value start = corner(1 - axis) - (call.flag("half_pixel") ? 0.5 : 0);
  const Value extent = corner(3 - axis) - corner(1 - axis);
  const Value bin = (call.flag("half_pixel") ? extent : maximum(extent, 1)) / bins;
  const std::int64_t asked = call.integer("samples");
  const Value count =
      asked > 0 ? scalar_like(bin, static_cast<double>(asked)) : map(Scalar::Ceil, {bin});
  const Dim most =
      asked > 0
          ? asked
          : builder.read_count(cast(
                cast(maximum(reduce(Reduction::Max, count, axis_range(0, 5)), 1), DType::Int32),
                DType::Int64));
  const Dims shape = {1, bins, most, bins, most};
  const Value samples = cast(iota_along(builder, shape, 2 + 2 * axis), bin.dtype());
  const Value at = start + bin * (cast(iota_along(builder, shape, 1 + 2 * axis), bin.dtype()) +
                                  (samples + 0.5) / count);
  const Value is_near = !((at < -1) | (size_like(at, size) < at));
  const Value inside = clamped(at, scalar_like(at, 0), size_like(at, size - 1));
  const Value below = floored(inside);
  return {{{below, 1 - (inside - below), is_near}, {below + 1, inside - below, is_near}},
          samples < count,
          count};
}

Datum roi_align(Call& call) {
  const Value images = widen(call.tensor("images"));
  const Value boxes = widen(call.tensor("boxes"));
  const Dims size = call.shape("size");
  if (images.rank() != 4 || boxes.rank() != 2 ||
      !call.builder().require(equals(boxes.size(1), 4)) || size.size() != 2 ||
      !call.builder().require(element_count(size) > 0)) {
    throw Error(
        "roi_align takes images [batch, height, width, channels], boxes [count, 4] and a size "
        "[height, width]");
  }
  const BoxSamples rows = sample_boxes(call, boxes, 0, size[0], images.size(1));
  const BoxSamples columns = sample_boxes(call, boxes, 1, size[1], images.size(2));
  const Value owners =
      reshape(gather(iota(call.builder(), images.size(0)), call.tensor("box_indices"), 0),
              {boxes.size(0), 1, 1, 1, 1});
  const bool averages = call.choice("mode", {"avg", "max"}) == 0;
  std::optional<Value> all;
  for_each_corner(images, owners * (images.size(1) * images.size(2)), {rows.taps, columns.taps},
                  [&](Value term) {
                    all = !all ? term : averages ? *all + term : maximum(*all, term);
                  });
  const Value is_used = expand_dims(rows.is_used & columns.is_used, 5);
  const Value count = maximum(rows.count * columns.count, 1);
  const Value pooled =
      averages ? sum(masked(is_used, *all) / expand_dims(count, count.rank()), {2, 4})
               : reduce(Reduction::Max,
                        select(is_used, *all,
                               scalar_like(images, -std::numeric_limits<double>::infinity())),
                        {2, 4});
  const Value is_filled = reduce(Reduction::Max, is_used, {2, 4});
  return narrow_like(masked(is_filled, pooled), call.tensor("images"));
}

/// Intersection over union. A box is two opposite corners.
Value overlap(Value a, Value b) {
  std::optional<Value> shared;
  std::array<std::optional<Value>, 2> areas;
  const auto grow = [](std::optional<Value>& product, Value factor) {
    product = product ? *product * factor : factor;
  };
  for (const std::int64_t axis : {0, 1}) {
    const auto low = [&](Value box) {
      return minimum(last_axis_item(box, axis), last_axis_item(box, axis + 2));
    };
    const auto high = [&](Value box) {
      return maximum(last_axis_item(box, axis), last_axis_item(box, axis + 2));
    };
    grow(shared, maximum(minimum(high(a), high(b)) - maximum(low(a), low(b)), 0));
    grow(areas[0], high(a) - low(a));
    grow(areas[1], high(b) - low(b));
  }
  return *shared / (*areas[0] + *areas[1] - *shared);
}

/// Each trip takes the best box that is left in every group, and drops those that overlap it.
Datum non_max_suppression(Call& call) {
  Builder& builder = call.builder();
  const Value scores = widen(call.tensor_with_axis("scores"));
  const std::int64_t last = scores.rank() - 1;
  const Value boxes = broadcast_to(widen(call.tensor("boxes")), joined(scores.shape(), {4}));
  const auto setting = [&](std::string_view name) {
    return reshape(call.number_as(name, scores.dtype()), {});
  };
  const Value lowest = scalar_like(scores, -std::numeric_limits<double>::infinity());
  const Value candidates =
      (call.has("score_threshold") ? setting("score_threshold") : lowest) < scores;
  Dim trips = clamp(call.dim("max_output_size"), 0, scores.size(last));
  if (trips != 0 && scores.count() != 0) {
    const Value most =
        reduce(Reduction::Max, sum(cast(candidates, DType::Int64), {last}), axis_range(0, last));
    trips = min(trips, builder.read_count(maximum(most, 0)));
  }
  if (trips == 0 || scores.count() == 0) return zeros(builder, {DType::Int64, {0, scores.rank()}});
  const Value limit = setting("iou_threshold");
  const auto pick_best = [&](const Trip& trip) {
    const Value left = trip.carried[0];
    // No trip is made without boxes.
    const Value best = expand_dims(
        builder.emit(prim::Reduce{Reduction::ArgMax, {last}}, {select(left, scores, lowest)}),
        last);
    const Value is_dropped = (limit < overlap(gather(boxes, best, last, last), boxes)) |
                             equal(iota(builder, scores.size(last)), best);
    return TripResult{
        {left & !is_dropped},
        {select(reduce(Reduction::Max, left, {last}, true), best, scalar_like(best, -1))}};
  };
  const LoopResult picks =
      or_leave_out(emit_loop(builder, {.initial = {candidates}, .trips = trips}, pick_best));
  const Value taken = last_axis_item(move_axis(picks.stacked[0], 0, last), 0);
  const Value places = true_coordinates(taken > -1);
  Value flat = scalar_like(places, 0);
  for (std::int64_t axis = 0; axis <= last; ++axis)
    flat = flat * taken.size(axis) + slice_axis(places, 1, axis, 1);
  return concat({slice_axis(places, 1, 0, last), gather(reshape(taken, {taken.count()}), flat, 0)},
                1);
}

}  // namespace

void add_vision_ops(Registry& ops) {
  const Param corners = flag("align_corners").keyword();
  const auto threshold = [](std::string_view name) {
    return tensor(name, dtypes::numbers).apart();
  };
  ops.add(
      {.name = "grid_sample",
       .doc = "Samples images [batch, spatial..., channels] at the points of a grid [batch, ..., "
              "(x, y, ...)]. The coordinates run from -1 to 1, or count pixels with `in_pixels`. "
              "The method is nearest, linear or cubic. The padding is zeros, border or reflection.",
       .params = {tensor("images", floats), tensor("grid", floats).apart(),
                  text("method").keyword().otherwise("linear"),
                  text("padding").keyword().otherwise("zeros"), corners,
                  flag("in_pixels").keyword()},
       .lower = grid_sample},
      {"grid_sample([[[[10.0], [20]]]], [[[[0, 0]]]])", "[[[[15.0]]]]"});
  ops.add({.name = "affine_grid",
           .doc = "Makes a grid of that size for grid_sample, by applying the affine matrices "
                  "theta [batch, axes, axes + 1] to evenly spaced points.",
           .params = {tensor("theta", floats), integers("size"), corners},
           .lower = affine_grid},
          {"affine_grid([[[1.0, 0, 0], [0, 1, 0]]], [1, 2])", "[[[[-0.5, 0.0], [0.5, 0.0]]]]"});
  ops.add(
      {.name = "roi_align",
       .doc = "Cuts each box (x1, y1, x2, y2) out of the image that box_indices names, and pools "
              "it into a grid of bins of that size. The mode is avg or max. A bin is sampled at "
              "`samples` points along each side, or with 0 at about one point for each pixel.",
       .params = {tensor("images", floats), tensor("boxes", floats),
                  tensor("box_indices", dtypes::integers).apart(), integers("size"),
                  integer("samples").keyword().otherwise(0),
                  text("mode").keyword().otherwise("avg"),
                  flag("half_pixel").keyword().otherwise(true)},
       .lower = roi_align},
      {"roi_align([[[[1.0], [2]], [[3], [4]]]], [[0, 0, 2, 2]], [0], [1, 1])", "[[[[2.5]]]]"});
  ops.add({.name = "non_max_suppression",
           .doc = "Picks the best boxes of each group in `scores` [..., boxes], and drops any that "
                  "overlaps a better one by more than iou_threshold. It gives their int64 "
                  "coordinates [count, rank] in `scores`, best first.",
           .params = {tensor("boxes", floats), tensor("scores", floats), integer("max_output_size"),
                      threshold("iou_threshold").otherwise(0.5),
                      threshold("score_threshold").or_none()},
           .lower = non_max_suppression},
          {"non_max_suppression([[0.0, 0, 2, 2], [0, 0, 2, 3], [5, 5, 6, 6]], [0.5, 0.9, 0.1], 3)",
           "[[1], [2]]"});
}

}  // namespace tsrun
