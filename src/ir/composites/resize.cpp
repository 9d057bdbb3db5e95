// Resizing, one axis at a time. Each result is a weighted sum of a few elements along that axis,
// and the host works those taps out: while lowering, unless a size is open.

#include "ir/composites/resize.h"

#include <cmath>

#include "core/convert.h"
#include "core/cubic.h"
#include "core/error.h"

namespace tsrun::composite {
namespace {

using Method = Resize::Method;
using Coordinates = Resize::Coordinates;
using Rounding = Resize::Rounding;

/// An axis, once its sizes are known.
struct SizedAxis {
  std::int64_t old_size;
  std::int64_t size;
  double scale;
  double start = 0;
  double end = 1;
};

SizedAxis sized(const Resize::Axis& axis, std::int64_t from, std::int64_t to) {
  const double ratio =
      static_cast<double>(to) / static_cast<double>(std::max<std::int64_t>(from, 1));
  return {from, to, axis.scale.value_or(ratio), axis.start, axis.end};
}

/// A tensor that `make` gives for the sizes, on the host.
Value table_for(Builder& builder, const Resize::Axis& axis, const ValueType& type,
                const std::function<Tensor(const SizedAxis&)>& make) {
  if (axis.old_size.is_fixed() && axis.size.is_fixed())
    return builder.constant(make(sized(axis, axis.old_size.fixed(), axis.size.fixed())));
  const auto run = [axis, make](const std::vector<Tensor>& given) {
    const std::span sizes = given[0].elements<std::int64_t>();
    return make(sized(axis, sizes[0], sizes[1]));
  };
  return builder.emit(prim::Host{"interpolate", type, std::make_shared<prim::Host::Function>(run)},
                      {builder.sizes({axis.old_size, axis.size}, DType::Int64, {2})});
}

/// A row of such a table, so that it broadcasts against `x`.
Value along(const Resize::Axis& axis, Value row, Value x) {
  Dims shape(x.rank() - axis.number, Dim(1));
  shape[0] = axis.size;
  return reshape(row, shape);
}

/// The sizes of an axis as float64 numbers or Values.
template <class T>
struct Extents {
  T old_size;
  T size;
  T scale;
  T gaps;  ///< Between the results, and at least 1.
  double start;
  double end;
};

/// Where result i lies among the old elements.
template <class T>
T source_at(Coordinates coordinates, const Extents<T>& axis, T i) {
  const T centred = (i + 0.5) / axis.scale - 0.5;
  const T is_alone = axis.gaps - axis.size + 1;
  switch (coordinates) {
    case Coordinates::HalfPixel: return centred;
    case Coordinates::HalfPixelSymmetric:
      return centred + axis.old_size / 2 * (1 - axis.size / (axis.scale * axis.old_size));
    case Coordinates::PytorchHalfPixel: return centred * (1 - is_alone);
    case Coordinates::AlignCorners: return i * (axis.old_size - 1) / axis.gaps;
    case Coordinates::Asymmetric: return i / axis.scale;
    case Coordinates::TfHalfPixel: return centred + 0.5;
    case Coordinates::Crop: break;
  }
  const T fraction = i / axis.gaps + is_alone * 0.5;
  return (fraction * (axis.end - axis.start) + axis.start) * (axis.old_size - 1);
}

double source_of(const Resize::Filter& filter, const SizedAxis& axis, std::int64_t index) {
  const auto size = static_cast<double>(axis.size);
  return source_at<double>(filter.coordinates,
                           {static_cast<double>(axis.old_size), size, axis.scale,
                            std::max(size - 1, 1.0), axis.start, axis.end},
                           static_cast<double>(index));
}

/// TensorFlow works a place out in float32, and has its cubic weights in a table of 1024 steps.
double tabulated_source_of(Coordinates coordinates, const SizedAxis& axis, std::int64_t index) {
  const int corner = coordinates == Coordinates::AlignCorners && axis.size > 1 ? 1 : 0;
  const float step =
      static_cast<float>(axis.old_size - corner) / static_cast<float>(axis.size - corner);
  const float half = coordinates == Coordinates::HalfPixel ? 0.5F : 0;
  // The product is exact in double, so no compiler can fuse it with the subtraction.
  const auto scaled = static_cast<float>((static_cast<double>(index) + half) * step);
  return std::nearbyint(static_cast<double>(scaled - half) * 1024) / 1024;
}

/// A quotient that should be whole, or a half, must not fall just short of it. So a place is first
/// rounded to this part of an element.
constexpr double finest_place = 0x1p-20;

std::int64_t nearest(Rounding rounding, double source, bool shrinks) {
  const bool floors = rounding == Rounding::Floor || (rounding == Rounding::ByScale && !shrinks);
  source = std::round(source / finest_place) * finest_place;
  const double rounded = rounding == Rounding::HalfDown ? std::ceil(source - 0.5)
                         : rounding == Rounding::HalfUp ? std::floor(source + 0.5)
                         : floors                       ? std::floor(source)
                                                        : std::ceil(source);
  return static_cast<std::int64_t>(rounded);
}

/// Whether to work out the taps in primitives. That needs float64, which a device may lack. But a
/// program that will not run here has no host to call.
bool has_no_table(Builder& builder, const Resize::Filter& filter, const Resize::Axis& axis) {
  return builder.late_sizes() == LateSizes::Unknown && !filter.is_tabulated && !filter.widens() &&
         !Dims{axis.old_size, axis.size}.is_fixed();
}

Extents<Value> extents_of(Builder& builder, const Resize::Axis& axis) {
  const auto number = [&](Dim size) { return builder.sizes({size}, DType::Float64); };
  const Value size = number(axis.size);
  const Value scale =
      axis.scale ? scalar_like(size, *axis.scale) : size / number(max(axis.old_size, 1));
  return {number(axis.old_size), size, scale, number(max(axis.size - 1, 1)), axis.start, axis.end};
}

Value sources_of(Builder& builder, const Resize::Filter& filter, const Resize::Axis& axis) {
  return source_at(filter.coordinates, extents_of(builder, axis),
                   cast(iota(builder, axis.size), DType::Float64));
}

Value nearest(const Resize::Filter& filter, Value source, Value scale) {
  source = map(Scalar::Round, {source / finest_place}) * finest_place;
  const Value below =
      map(Scalar::Floor, {source + (filter.rounding == Rounding::HalfUp ? 0.5 : 0)});
  const Value above =
      map(Scalar::Ceil, {source - (filter.rounding == Rounding::HalfDown ? 0.5 : 0)});
  const bool floors = filter.rounding == Rounding::HalfUp || filter.rounding == Rounding::Floor;
  return filter.rounding == Rounding::ByScale ? select(scale < 1, above, below)
         : floors                             ? below
                                              : above;
}

/// How much wider the filter is made, so that shrinking misses no element.
double stretch_of(const Resize::Filter& filter, const SizedAxis& axis) {
  // Each tap is a gather of its own.
  constexpr int most_stretch = 1 << 14;
  if (!filter.widens() || axis.size == 0) return 1;
  if (axis.scale * most_stretch < 1) {
    throw Error("cannot shrink an axis of ", axis.old_size, " to ", axis.size,
                " with 'antialias': the limit is a factor of ", most_stretch);
  }
  return std::max(1 / axis.scale, 1.0);
}

std::int64_t count_taps(const Resize::Filter& filter, const SizedAxis& axis) {
  if (filter.method == Method::Nearest) return 1;
  return 2 * static_cast<std::int64_t>(
                 std::ceil((filter.method == Method::Cubic ? 2 : 1) * stretch_of(filter, axis)));
}

double tap_weight(const Resize::Filter& filter, double distance) {
  if (filter.method != Method::Cubic) return std::max(1 - distance, 0.0);
  return cubic_weight(distance, filter.cubic);
}

Value tap_weight(const Resize::Filter& filter, Value distance) {
  if (filter.method != Method::Cubic) return maximum(1 - distance, 0);
  return select(distance > 1, far_cubic(distance, filter.cubic),
                near_cubic(distance, filter.cubic));
}

/// Both are [taps, size].
struct Taps {
  Tensor places;
  Tensor weights;
};

Taps find_taps(const Resize::Filter& filter, const SizedAxis& axis) {
  const std::int64_t count = count_taps(filter, axis);
  Taps taps{Tensor({DType::Int64, {count, axis.size}}),
            Tensor({DType::Float64, {count, axis.size}})};
  const std::span places = taps.places.elements<std::int64_t>();
  const std::span weights = taps.weights.elements<double>();
  for (std::int64_t i = 0; i < axis.size; ++i) {
    const double source = filter.is_tabulated ? tabulated_source_of(filter.coordinates, axis, i)
                                              : std::clamp(source_of(filter, axis, i), -1e15, 1e15);
    const std::int64_t first = filter.method == Method::Nearest
                                   ? nearest(filter.rounding, source, axis.scale < 1)
                                   : static_cast<std::int64_t>(std::floor(source)) - count / 2 + 1;
    double total = 0;
    for (std::int64_t tap = 0, at = i; tap < count; ++tap, at += axis.size) {
      places[at] = std::clamp<std::int64_t>(first + tap, 0, axis.old_size - 1);
      const bool is_dropped = filter.excludes_outside && places[at] != first + tap;
      const double distance = std::abs(static_cast<double>(first + tap) - source);
      total += weights[at] =
          is_dropped ? 0 : tap_weight(filter, distance / stretch_of(filter, axis));
    }
    for (std::int64_t tap = 0; tap < count; ++tap)
      weights[tap * axis.size + i] /= total == 0 ? 1 : total;
  }
  return taps;
}

/// The places and weights of find_taps(), in primitives.
std::pair<Value, Value> computed_taps(Builder& builder, const Resize::Filter& filter,
                                      const Resize::Axis& axis) {
  const std::int64_t count = count_taps(filter, {});
  const Extents<Value> extents = extents_of(builder, axis);
  const Value source = sources_of(builder, filter, axis);
  const Value first = filter.method == Method::Nearest
                          ? nearest(filter, source, extents.scale)
                          : map(Scalar::Floor, {source}) - Dim(count / 2 - 1);
  const Value wanted = cast(iota_along(builder, {count, 1}, 0), DType::Float64) + first;
  const Value places = minimum(maximum(wanted, 0), extents.old_size - 1);
  Value weights = tap_weight(filter, abs(wanted - source));
  if (filter.excludes_outside) weights = masked(equal(places, wanted), weights);
  const Value total = sum(weights, {0});
  return {cast(places, DType::Int64),
          weights / select(equal(total, 0), scalar_like(total, 1), total)};
}

/// The places, and unless the method is Nearest the weights in that dtype.
std::pair<Value, Value> taps_for(Builder& builder, const Resize::Filter& filter,
                                 const Resize::Axis& axis, DType dtype) {
  const bool blends = filter.method != Method::Nearest;
  if (has_no_table(builder, filter, axis)) {
    const auto [places, weights] = computed_taps(builder, filter, axis);
    return {places, blends ? cast(weights, dtype) : Value()};
  }
  // A filter that is widened has more taps.
  const std::int64_t count = count_taps(
      filter, filter.widens() ? sized(axis, builder.fix(axis.old_size), builder.fix(axis.size))
                              : SizedAxis{});
  const Value places =
      table_for(builder, axis, {DType::Int64, {count, axis.size}},
                [filter](const SizedAxis& at) { return find_taps(filter, at).places; });
  if (!blends) return {places, {}};
  return {places, table_for(builder, axis, {dtype, {count, axis.size}}, [=](const SizedAxis& at) {
            return convert(find_taps(filter, at).weights, dtype);
          })};
}

Value resample(Value x, const Resize::Filter& filter, const Resize::Axis& axis) {
  if (axis.stays()) return x;
  if (!x.builder().require(axis.old_size >= min(axis.size, 1)))
    throw Error("cannot resize the empty axis ", axis.number, " of ", x.shape());
  const auto [places, weights] = taps_for(x.builder(), filter, axis, x.dtype());
  Value total;
  for (std::int64_t tap = 0; tap < places.size(0).fixed(); ++tap) {
    const Value picked =
        gather(x, as_table(reshape(slice_axis(places, 0, tap, 1), {axis.size})), axis.number);
    if (filter.method == Method::Nearest) return picked;
    const Value term = picked * along(axis, slice_axis(weights, 0, tap, 1), x);
    total = tap == 0 ? term : total + term;
  }
  return total;
}

Value fill_outside(Value x, const Resize::Filter& filter, const Resize::Axis& axis, Value fill) {
  if (has_no_table(x.builder(), filter, axis)) {
    const Value source = sources_of(x.builder(), filter, axis);
    const Value is_outside = (source < 0) | (size_like(source, axis.old_size - 1) < source);
    return select(along(axis, is_outside, x), fill, x);
  }
  const Value inside =
      table_for(x.builder(), axis, {DType::Bool, {axis.size}}, [filter](const SizedAxis& at) {
        Tensor flags({DType::Bool, {at.size}});
        for (std::int64_t i = 0; bool& flag : flags.elements<bool>()) {
          const double source = source_of(filter, at, i++);
          flag = source >= 0 && source <= static_cast<double>(at.old_size - 1);
        }
        return flags;
      });
  return select(along(axis, inside, x), x, fill);
}

}  // namespace

std::vector<Value> Resize::decompose(const Inputs& inputs) const {
  Value x = *inputs[0];
  for (const Axis& axis : axes) x = resample(x, filter, axis);
  if (filter.coordinates != Coordinates::Crop) return {x};
  for (const Axis& axis : axes) x = fill_outside(x, filter, axis, *inputs[1]);
  return {x};
}

}  // namespace tsrun::composite
