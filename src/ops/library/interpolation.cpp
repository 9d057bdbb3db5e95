// Resizing, one axis at a time. Each result is a weighted sum of a few elements along that axis,
// and the host works those taps out: while lowering, unless a size is open.

#include "ops/library/interpolation.h"

#include <cmath>

#include "core/memory.h"
#include "ops/library/elementwise.h"
#include "ops/library/host_calls.h"

namespace tsrun {
namespace {

using namespace params;

enum class Method : std::uint8_t { Nearest, Linear, Cubic };
enum class Coordinates : std::uint8_t {
  HalfPixel,
  HalfPixelSymmetric,
  PytorchHalfPixel,
  AlignCorners,
  Asymmetric,
  TfHalfPixel,
  Crop
};
enum class Rounding : std::uint8_t { HalfDown, HalfUp, Floor, Ceil, ByScale };

/// An axis, once its sizes are known.
struct Axis {
  std::int64_t old_size;
  std::int64_t size;
  double scale;
  double start = 0;  ///< Of the region to crop, as fractions of the axis.
  double end = 1;
};

/// An axis to resize.
struct Resizing {
  std::int64_t number;
  Dim old_size;
  Dim size;
  std::optional<double> scale;  ///< Unless it is the ratio of the sizes.
  double start = 0;
  double end = 1;

  Axis at(std::int64_t from, std::int64_t to) const {
    const double ratio =
        static_cast<double>(to) / static_cast<double>(std::max<std::int64_t>(from, 1));
    return {from, to, scale.value_or(ratio), start, end};
  }

  /// A tensor that `make` gives for the sizes, on the host.
  Value table(Builder& builder, const ValueType& type,
              const std::function<Tensor(const Axis&)>& make) const {
    if (old_size.is_fixed() && size.is_fixed())
      return builder.constant(make(at(old_size.fixed(), size.fixed())));
    return host_call("interpolate", {builder.sizes({old_size, size}, DType::Int64, {2})}, type,
                     [*this, make](const std::vector<Tensor>& given) {
                       return make(at(given[0].elements<std::int64_t>()[0],
                                      given[0].elements<std::int64_t>()[1]));
                     });
  }

  /// A row of such a table, so that it broadcasts against `x`.
  Value along(Value row, Value x) const {
    Dims shape(x.rank() - number, Dim(1));
    shape[0] = size;
    return reshape(row, shape);
  }
};

class Resampler {
 public:
  explicit Resampler(Call& call)
      : method_(static_cast<Method>(call.choice("method", {"nearest", "linear", "cubic"}))),
        coordinates_(static_cast<Coordinates>(call.choice(
            "coordinates",
            {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
             "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}))),
        rounding_(static_cast<Rounding>(call.choice(
            "rounding",
            {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "ceil_to_shrink"}))),
        cubic_(call.number("cubic_coefficient")),
        antialias_(call.flag("antialias")),
        excludes_outside_(call.flag("exclude_outside")),
        is_tabulated_(call.flag("tabulated")) {}

  Method method() const { return method_; }
  bool crops() const { return coordinates_ == Coordinates::Crop; }

  /// Where result i lies among the old elements.
  double source_of(const Axis& axis, std::int64_t index) const {
    const auto i = static_cast<double>(index);
    const auto last = static_cast<double>(axis.old_size - 1);
    const double length = axis.scale * static_cast<double>(axis.old_size);
    const double centred = (i + 0.5) / axis.scale - 0.5;
    switch (coordinates_) {
      case Coordinates::HalfPixel: return centred;
      case Coordinates::HalfPixelSymmetric:
        return centred + (last + 1) / 2 * (1 - static_cast<double>(axis.size) / length);
      case Coordinates::PytorchHalfPixel: return axis.size > 1 ? centred : 0;
      case Coordinates::AlignCorners:
        return axis.size > 1 ? i * last / static_cast<double>(axis.size - 1) : 0;
      case Coordinates::Asymmetric: return i / axis.scale;
      case Coordinates::TfHalfPixel: return centred + 0.5;
      case Coordinates::Crop: break;
    }
    const double fraction = axis.size > 1 ? i / static_cast<double>(axis.size - 1) : 0.5;
    return (axis.start + fraction * (axis.end - axis.start)) * last;
  }

  Value resample(Value x, const Resizing& axis) const {
    Builder& builder = x.builder();
    if (axis.size == axis.old_size && axis.scale.value_or(1) == 1 && axis.start == 0 &&
        axis.end == 1)
      return x;
    if (!builder.require(axis.old_size >= min(axis.size, 1)))
      throw Error("cannot resize the empty axis ", axis.number, " of ", x.shape());
    // A filter that is widened has more taps.
    const std::int64_t taps =
        count_taps(widens() ? axis.at(builder.fix(axis.old_size), builder.fix(axis.size)) : Axis{});
    const Value places = axis.table(builder, {DType::Int64, {taps, axis.size}},
                                    [*this](const Axis& sized) { return find_taps(sized).places; });
    const auto pick = [&](std::int64_t tap) {
      return gather(x, as_table(reshape(slice_axis(places, 0, tap, 1), {axis.size})), axis.number);
    };
    if (method_ == Method::Nearest) return pick(0);
    const Value weights = axis.table(builder, {x.dtype(), {taps, axis.size}},
                                     [*this, dtype = x.dtype()](const Axis& sized) {
                                       return convert(find_taps(sized).weights, dtype);
                                     });
    Value total;
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      const Value term = pick(tap) * axis.along(slice_axis(weights, 0, tap, 1), x);
      total = tap == 0 ? term : total + term;
    }
    return total;
  }

 private:
  /// Both are [taps, size].
  struct Taps {
    Tensor places;
    Tensor weights;
  };

  bool widens() const { return antialias_ && method_ != Method::Nearest; }

  std::int64_t count_taps(const Axis& axis) const {
    if (method_ == Method::Nearest) return 1;
    return 2 * static_cast<std::int64_t>(
                   std::ceil((method_ == Method::Cubic ? 2 : 1) * stretch_of(axis)));
  }

  Taps find_taps(const Axis& axis) const {
    const std::int64_t count = count_taps(axis);
    Taps taps{Tensor({DType::Int64, {count, axis.size}}),
              Tensor({DType::Float64, {count, axis.size}})};
    const std::span places = taps.places.elements<std::int64_t>();
    const std::span weights = taps.weights.elements<double>();
    for (std::int64_t i = 0; i < axis.size; ++i) {
      const double source = is_tabulated_ ? tabulated_source_of(axis, i)
                                          : std::clamp(source_of(axis, i), -1e15, 1e15);
      const std::int64_t first =
          method_ == Method::Nearest
              ? nearest(source, axis.scale < 1)
              : static_cast<std::int64_t>(std::floor(source)) - count / 2 + 1;
      double total = 0;
      for (std::int64_t tap = 0, at = i; tap < count; ++tap, at += axis.size) {
        places[at] = std::clamp<std::int64_t>(first + tap, 0, axis.old_size - 1);
        const bool is_dropped = excludes_outside_ && places[at] != first + tap;
        total += weights[at] =
            is_dropped
                ? 0
                : weight(std::abs(static_cast<double>(first + tap) - source) / stretch_of(axis));
      }
      for (std::int64_t tap = 0; tap < count; ++tap)
        weights[tap * axis.size + i] /= total == 0 ? 1 : total;
    }
    return taps;
  }

  /// How much wider the filter is made, so that shrinking misses no element.
  double stretch_of(const Axis& axis) const {
    // Each tap is a gather of its own.
    constexpr int most_stretch = 1 << 14;
    if (!widens() || axis.size == 0) return 1;
    if (axis.scale * most_stretch < 1) {
      throw Error("cannot shrink an axis of ", axis.old_size, " to ", axis.size,
                  " with 'antialias': the limit is a factor of ", most_stretch);
    }
    return std::max(1 / axis.scale, 1.0);
  }

  /// TensorFlow works a place out in float32, and has its cubic weights in a table of 1024 steps.
  double tabulated_source_of(const Axis& axis, std::int64_t index) const {
    const int corner = coordinates_ == Coordinates::AlignCorners && axis.size > 1 ? 1 : 0;
    const float step =
        static_cast<float>(axis.old_size - corner) / static_cast<float>(axis.size - corner);
    const float half = coordinates_ == Coordinates::HalfPixel ? 0.5F : 0;
    // The product is exact in double, so no compiler can fuse it with the subtraction.
    const auto scaled = static_cast<float>((static_cast<double>(index) + half) * step);
    return std::nearbyint(static_cast<double>(scaled - half) * 1024) / 1024;
  }

  std::int64_t nearest(double source, bool shrinks) const {
    const bool floors =
        rounding_ == Rounding::Floor || (rounding_ == Rounding::ByScale && !shrinks);
    // A quotient that should be whole, or a half, must not fall just short of it.
    source = std::round(source * 0x1p20) * 0x1p-20;
    const double rounded = rounding_ == Rounding::HalfDown ? std::ceil(source - 0.5)
                           : rounding_ == Rounding::HalfUp ? std::floor(source + 0.5)
                           : floors                        ? std::floor(source)
                                                           : std::ceil(source);
    return static_cast<std::int64_t>(rounded);
  }

  double weight(double distance) const {
    if (method_ != Method::Cubic) return std::max(1 - distance, 0.0);
    return distance <= 1  ? near_cubic(distance, cubic_)
           : distance < 2 ? far_cubic(distance, cubic_)
                          : 0;
  }

  Method method_;
  Coordinates coordinates_;
  Rounding rounding_;
  double cubic_;
  bool antialias_;
  bool excludes_outside_;
  bool is_tabulated_;
};

/// An argument that is absent or empty gives none.
std::vector<double> read_numbers(Call& call, std::string_view name, std::size_t count) {
  std::vector<double> numbers;
  if (!call.has(name)) return numbers;
  const Tensor tensor = call.builder().read(call.number_as(name, DType::Float64));
  for (std::int64_t i = 0; i < tensor.count(); ++i) numbers.push_back(tensor.number_at(i));
  if (!numbers.empty() && numbers.size() != count)
    throw call.error(name, "needs ", count, " numbers, not ", numbers.size());
  if (!std::ranges::all_of(numbers, [](double n) { return std::abs(n) < 1e15; }))
    throw call.error(name, "must be finite");
  return numbers;
}

/// A float32 scale such as 0.7 lies a little below what was meant.
Dim scaled_size(Builder& builder, Dim old_size, double scale, bool rounds) {
  const double length = scale * static_cast<double>(old_size.is_fixed() ? old_size.fixed() : 1);
  if (scale < 0 || length > 0x1p40)
    throw Error("cannot resize an axis of ", old_size, " to ", length);
  if (old_size.is_fixed())
    return static_cast<std::int64_t>(
        std::floor(rounds ? length + 0.5 : static_cast<float>(length)));
  if (scale == std::floor(scale)) return old_size * static_cast<std::int64_t>(scale);
  const Value scaled = builder.sizes({old_size}, DType::Float64) * scale;
  return builder.read_count(cast(cast(scaled, DType::Float32), DType::Int64));
}

/// Integer sizes that are taken as they are may be open.
std::optional<Dims> read_open_sizes(Call& call, std::size_t count) {
  const bool is_plain =
      call.has("sizes") &&
      !is_float(stated_dtype(call.datum("sizes"))
                    .value_or(call.datum("sizes").items.empty() ? DType::Float32 : DType::Int64)) &&
      !as_literal(call.datum("sizes")) &&
      call.choice("aspect_ratio", {"stretch", "not_larger", "not_smaller"}) == 0;
  if (!is_plain) return std::nullopt;
  const Dims sizes = call.dims("sizes");
  return sizes.is_fixed() || sizes.size() != count ? std::nullopt
                                                   : std::optional(call.shape("sizes"));
}

std::vector<Resizing> read_axes(Call& call, const Dims& shape, bool crops) {
  Builder& builder = call.builder();
  const Ints numbers = call.axes("axis", std::ssize(shape));
  const std::optional<Dims> open = read_open_sizes(call, numbers.size());
  const std::vector<double> sizes =
      open ? std::vector<double>() : read_numbers(call, "sizes", numbers.size());
  std::vector<double> scales = read_numbers(call, "scales", numbers.size());
  const std::vector<double> region =
      crops ? read_numbers(call, "roi", 2 * numbers.size()) : std::vector<double>();
  if ((sizes.empty() && !open) == scales.empty() && !numbers.empty())
    throw Error("interpolate needs either 'sizes' or 'scales'");
  const std::size_t aspect =
      sizes.empty() ? 0 : call.choice("aspect_ratio", {"stretch", "not_larger", "not_smaller"});
  Dims old_sizes = permuted(shape, numbers);
  if (aspect != 0) {
    old_sizes = builder.fix(old_sizes);
    for (std::size_t i = 0; i < sizes.size(); ++i)
      scales.push_back(sizes[i] / static_cast<double>(max(old_sizes[i], 1).fixed()));
    std::ranges::fill(scales, aspect == 1 ? std::ranges::min(scales) : std::ranges::max(scales));
  }
  std::vector<Resizing> axes;
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    Resizing& axis = axes.emplace_back(Resizing{numbers[i], old_sizes[i]});
    if (!scales.empty()) axis.scale = scales[i];
    axis.size = open         ? (*open)[i]
                : axis.scale ? scaled_size(builder, axis.old_size, *axis.scale, aspect != 0)
                             : scaled_size(builder, 1, sizes[i], true);
    if (region.empty()) continue;
    axis.start = region[i];
    axis.end = region[numbers.size() + i];
  }
  return axes;
}

Value fill_outside(Value x, const Resampler& resampler, const Resizing& axis, Value fill) {
  const Value inside =
      axis.table(x.builder(), {DType::Bool, {axis.size}}, [resampler](const Axis& sized) {
        Tensor flags({DType::Bool, {sized.size}});
        for (std::int64_t i = 0; bool& flag : flags.elements<bool>()) {
          const double source = resampler.source_of(sized, i++);
          flag = source >= 0 && source <= static_cast<double>(sized.old_size - 1);
        }
        return flags;
      });
  return select(axis.along(inside, x), x, fill);
}

Datum interpolate(Call& call) {
  const Resampler resampler(call);
  const Value input = call.tensor("x");
  const bool blends = resampler.method() != Method::Nearest;
  if (blends && !is_number(input.dtype()))
    throw call.error("x", "must be integer or float, not ", input.dtype());
  Value x = !blends ? input : is_float(input.dtype()) ? widen(input) : cast(input, DType::Float32);
  const std::vector<Resizing> axes = read_axes(call, x.shape(), resampler.crops());
  for (const Resizing& axis : axes) x = resampler.resample(x, axis);
  for (const Resizing& axis : resampler.crops() ? axes : std::vector<Resizing>())
    x = fill_outside(x, resampler, axis, call.number_as("fill", x.dtype()));
  return cast(blends && is_integer(input.dtype()) ? map(Scalar::Round, {x}) : x, input.dtype());
}

}  // namespace

void add_interpolation_ops(Registry& ops) {
  const auto numbers = [](std::string_view name) {
    return tensor(name, dtypes::numbers).apart().keyword().or_none();
  };
  ops.add({.name = "interpolate",
           .doc = "x with some axes, or all, in other sizes or scaled, by the method nearest, "
                  "linear or cubic. The other "
                  "arguments are those of ONNX's Resize; the rounding ceil_to_shrink is that of "
                  "its opset 10. If `tabulated`, places are rounded as in TensorFlow's "
                  "ResizeBicubic. The dtype stays.",
           .params = {tensor("x"), numbers("sizes"), numbers("scales"), integers("axis").or_none(),
                      text("method").keyword().otherwise("nearest"),
                      text("coordinates").keyword().otherwise("half_pixel"),
                      text("rounding").keyword().otherwise("round_prefer_floor"),
                      number("cubic_coefficient").keyword().otherwise(-0.75),
                      flag("antialias").keyword(), flag("exclude_outside").keyword(),
                      text("aspect_ratio").keyword().otherwise("stretch"), numbers("roi"),
                      numbers("fill").otherwise(0), flag("tabulated").keyword()},
           .lower = interpolate});
}

}  // namespace tsrun
