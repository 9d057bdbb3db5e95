// Resizing, one axis at a time. Each result is a weighted sum of a few elements along that axis,
// and those taps are worked out while lowering.

#include "ops/library/interpolation.h"

#include <cmath>

#include "core/memory.h"
#include "ops/library/elementwise.h"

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

struct Axis {
  std::int64_t number;
  std::int64_t old_size;
  std::int64_t size;
  double scale;
  double start = 0;  ///< Of the region to crop, as fractions of the axis.
  double end = 1;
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

  Value resample(Value x, const Axis& axis) const {
    if (axis.size == axis.old_size && axis.scale == 1 && axis.start == 0 && axis.end == 1) return x;
    if (axis.old_size == 0 && axis.size > 0)
      throw Error("cannot resize the empty axis ", axis.number, " of ", x.shape());
    const double stretch = stretch_of(axis);
    const auto reach =
        static_cast<std::int64_t>(std::ceil((method_ == Method::Cubic ? 2 : 1) * stretch));
    const std::int64_t taps = method_ == Method::Nearest ? 1 : 2 * reach;
    check_room_for(element_count({taps, axis.size}) * (sizeof(std::int64_t) + sizeof(double)));
    std::vector<Ints> places(taps);
    std::vector<std::vector<double>> weights(taps);
    for (std::int64_t i = 0; i < axis.size; ++i) {
      const double source = is_tabulated_ ? tabulated_source_of(axis, i)
                                          : std::clamp(source_of(axis, i), -1e15, 1e15);
      const std::int64_t first = method_ == Method::Nearest
                                     ? nearest(source, axis.scale < 1)
                                     : static_cast<std::int64_t>(std::floor(source)) - reach + 1;
      double total = 0;
      for (std::int64_t tap = 0; tap < taps; ++tap) {
        places[tap].push_back(std::clamp<std::int64_t>(first + tap, 0, axis.old_size - 1));
        const bool is_dropped = excludes_outside_ && places[tap].back() != first + tap;
        total += weights[tap].emplace_back(
            is_dropped ? 0 : weight(std::abs(static_cast<double>(first + tap) - source) / stretch));
      }
      for (std::vector<double>& column : weights) column.back() /= total == 0 ? 1 : total;
    }
    return weighted_sum(x, axis, places, weights);
  }

 private:
  /// How much wider the filter is made, so that shrinking misses no element.
  double stretch_of(const Axis& axis) const {
    // Each tap is a gather of its own.
    constexpr int most_stretch = 1 << 14;
    if (!antialias_ || method_ == Method::Nearest || axis.size == 0) return 1;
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

  Value weighted_sum(Value x, const Axis& axis, const std::vector<Ints>& places,
                     const std::vector<std::vector<double>>& weights) const {
    Builder& builder = x.builder();
    Shape along(x.rank() - axis.number, 1);
    along[0] = axis.size;
    Value total;
    for (std::size_t tap = 0; tap < places.size(); ++tap) {
      const Value picked =
          gather(x, builder.constant(Tensor::of({axis.size}, places[tap])), axis.number);
      if (method_ == Method::Nearest) return picked;
      const Value term =
          picked * builder.constant(convert(Tensor::of(along, weights[tap]), x.dtype()));
      total = tap == 0 ? term : total + term;
    }
    return total;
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

std::vector<Axis> read_axes(Call& call, const Shape& shape, bool crops) {
  const Ints numbers = call.axes("axis", std::ssize(shape));
  const std::vector<double> sizes = read_numbers(call, "sizes", numbers.size());
  std::vector<double> scales = read_numbers(call, "scales", numbers.size());
  const std::vector<double> region =
      crops ? read_numbers(call, "roi", 2 * numbers.size()) : std::vector<double>();
  if (sizes.empty() == scales.empty() && !numbers.empty())
    throw Error("interpolate needs either 'sizes' or 'scales'");
  for (std::size_t i = 0; i < sizes.size(); ++i)
    scales.push_back(sizes[i] / static_cast<double>(std::max<std::int64_t>(shape[numbers[i]], 1)));
  const std::size_t aspect =
      sizes.empty() ? 0 : call.choice("aspect_ratio", {"stretch", "not_larger", "not_smaller"});
  if (aspect != 0)
    std::ranges::fill(scales, aspect == 1 ? std::ranges::min(scales) : std::ranges::max(scales));

  std::vector<Axis> axes;
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const double length = scales[i] * static_cast<double>(shape[numbers[i]]);
    if (scales[i] < 0 || length > 0x1p40)
      throw Error("cannot resize an axis of ", shape[numbers[i]], " to ", length);
    // A float32 scale such as 0.7 lies a little below what was meant.
    const double size =
        sizes.empty() ? std::floor(static_cast<float>(length)) : std::floor(length + 0.5);
    axes.push_back({numbers[i], shape[numbers[i]], static_cast<std::int64_t>(size), scales[i]});
    if (region.empty()) continue;
    axes.back().start = region[i];
    axes.back().end = region[numbers.size() + i];
  }
  return axes;
}

Value fill_outside(Value x, const Resampler& resampler, const Axis& axis, Value fill) {
  Shape along(x.rank() - axis.number, 1);
  along[0] = axis.size;
  Tensor inside({DType::Bool, along});
  for (std::int64_t i = 0; bool& flag : inside.elements<bool>()) {
    const double source = resampler.source_of(axis, i++);
    flag = source >= 0 && source <= static_cast<double>(axis.old_size - 1);
  }
  return select(x.builder().constant(inside), x, fill);
}

Datum interpolate(Call& call) {
  const Resampler resampler(call);
  const Value input = call.tensor("x");
  const bool blends = resampler.method() != Method::Nearest;
  if (blends && !is_number(input.dtype()))
    throw call.error("x", "must be integer or float, not ", input.dtype());
  Value x = !blends ? input : is_float(input.dtype()) ? widen(input) : cast(input, DType::Float32);
  const std::vector<Axis> axes = read_axes(call, x.shape(), resampler.crops());
  for (const Axis& axis : axes) x = resampler.resample(x, axis);
  for (const Axis& axis : resampler.crops() ? axes : std::vector<Axis>())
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
