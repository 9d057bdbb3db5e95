// The op that resizes: reading its many arguments.

#include <cmath>

#include "ir/composites.h"
#include "ops/library/elementwise.h"

namespace tsrun {
namespace {

using namespace params;
using composite::Resize;

Resize::Filter read_filter(Call& call) {
  return {static_cast<Resize::Method>(call.choice("method", {"nearest", "linear", "cubic"})),
          static_cast<Resize::Coordinates>(call.choice(
              "coordinates",
              {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
               "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
          static_cast<Resize::Rounding>(call.choice(
              "rounding",
              {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "ceil_to_shrink"})),
          call.number("cubic_coefficient"),
          call.flag("antialias"),
          call.flag("exclude_outside"),
          call.flag("tabulated")};
}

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

std::vector<Resize::Axis> read_axes(Call& call, const Dims& shape, bool crops) {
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
  std::vector<Resize::Axis> axes;
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    Resize::Axis& axis = axes.emplace_back(Resize::Axis{numbers[i], old_sizes[i]});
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

Datum interpolate(Call& call) {
  const Resize::Filter filter = read_filter(call);
  const Value input = call.tensor("x");
  const bool blends = filter.method != Resize::Method::Nearest;
  if (blends && !is_number(input.dtype()))
    throw call.error("x", "must be integer or float, not ", input.dtype());
  Value x = !blends ? input : is_float(input.dtype()) ? widen(input) : cast(input, DType::Float32);
  const bool crops = filter.coordinates == Resize::Coordinates::Crop;
  const Resize resize{filter, read_axes(call, x.shape(), crops)};
  composite::Inputs inputs = {x};
  if (crops) inputs.emplace_back(call.number_as("fill", x.dtype()));
  x = emit_composite({resize}, inputs)[0];
  return cast(blends && is_integer(input.dtype()) ? map(Scalar::Round, {x}) : x, input.dtype());
}

}  // namespace

void add_interpolation_ops(Registry& ops) {
  const auto numbers = [](std::string_view name) {
    return tensor(name, dtypes::numbers).apart().keyword().or_none();
  };
  ops.add({.name = "interpolate",
           .doc = "Resizes some axes of x, or all, to new `sizes` or by `scales`. The method is "
                  "nearest, linear or cubic, and the dtype stays the same. The other arguments are "
                  "those of ONNX's Resize, and the rounding ceil_to_shrink is that of its opset "
                  "10. With `tabulated`, positions are rounded as in TensorFlow's ResizeBicubic.",
           .params = {tensor("x"), numbers("sizes"), numbers("scales"), integers("axis").or_none(),
                      text("method").keyword().otherwise("nearest"),
                      text("coordinates").keyword().otherwise("half_pixel"),
                      text("rounding").keyword().otherwise("round_prefer_floor"),
                      number("cubic_coefficient").keyword().otherwise(-0.75),
                      flag("antialias").keyword(), flag("exclude_outside").keyword(),
                      text("aspect_ratio").keyword().otherwise("stretch"), numbers("roi"),
                      numbers("fill").otherwise(0), flag("tabulated").keyword()},
           .lower = interpolate},
          {R"(interpolate([0.0, 4], sizes=[4], method="linear"))", "[0.0, 1.0, 3.0, 4.0]"});
}

}  // namespace tsrun
