// Resizing, sampling and the ops of detection networks.

#include "core/non_finite.h"
#include "formats/onnx/translations.h"

namespace tsrun::onnx {
namespace {

/// Upsample, and Resize at opset 10.
Expr upsample(N n) {
  std::vector<float> stated = n.numbers("scales");
  if (n.opset() < 7) {
    stated = {1, 1, static_cast<float>(n.number("height_scale")),
              static_cast<float>(n.number("width_scale"))};
  }
  const Expr scales = !stated.empty() ? Expr(Tensor::of({std::ssize(stated)}, stated)) : n.input(1);
  const std::string mode = n.text("mode", "nearest");
  return n.op("interpolate", {n.input(0)},
              {{"scales", scales},
               {"method", mode == "bilinear" ? "linear" : mode},
               {"coordinates", "asymmetric"},
               {"rounding", "ceil_to_shrink"}});
}

Expr resize(N n) {
  if (n.opset() < 11) return upsample(n);
  NodeWriter::Keywords keywords = {{"sizes", n.optional(3)},
                                   {"scales", n.optional(2)},
                                   {"axis", n.integers("axes")},
                                   {"roi", n.optional(1)}};
  using Names = std::pair<const char*, const char*>;
  for (const auto& [from, to] :
       {Names{"mode", "method"}, Names{"coordinate_transformation_mode", "coordinates"},
        Names{"nearest_mode", "rounding"}, Names{"keep_aspect_ratio_policy", "aspect_ratio"}}) {
    if (n.has(from)) keywords.emplace_back(to, n.text(from));
  }
  for (const auto& [from, to] :
       {Names{"cubic_coeff_a", "cubic_coefficient"}, Names{"extrapolation_value", "fill"}}) {
    if (n.has(from)) keywords.emplace_back(to, n.number(from));
  }
  for (const char* name : {"antialias", "exclude_outside"}) {
    if (n.flag(name)) keywords.emplace_back(name, true);
  }
  return n.op("interpolate", {n.input(0)}, keywords);
}

Expr grid_sample(N n) {
  std::string mode = n.text("mode", "linear");
  if (mode.starts_with("bi")) mode.erase(0, 2);
  return channels_first(n, n.op("grid_sample", {channels_last(n, n.input(0)), n.input(1)},
                                {{"method", mode},
                                 {"padding", n.text("padding_mode", "zeros")},
                                 {"align_corners", n.flag("align_corners")}}));
}

Expr roi_align(N n) {
  const bool is_half_pixel =
      n.opset() >= 16 && n.choice("coordinate_transformation_mode",
                                  {"half_pixel", "output_half_pixel"}) == "half_pixel";
  return channels_first(
      n, n.op("roi_align",
              {channels_last(n, n.input(0)), n.input(1) * n.number("spatial_scale", 1), n.input(2),
               Ints{n.integer("output_height", 1), n.integer("output_width", 1)}},
              {{"samples", n.integer("sampling_ratio", 0)},
               {"mode", n.text("mode", "avg")},
               {"half_pixel", is_half_pixel}}));
}

/// Whether each of `size` pixels is in each of `bins` bins [bins, size], which share the pixels
/// from `first` to `last`. The edges are rounded in float32, as in other runtimes.
Expr pixels_in_bins(N n, const NodeWriter& w, const Expr& first, const Expr& last,
                    std::int64_t bins, const Expr& size) {
  const Expr extent = w.cast(w.op("maximum", {last - first + 1, 1}), DType::Float64);
  const Expr edges =
      n.op("range", {bins + 1}, {{"dtype", DType::Float32}}).at({Expr::slice(), {}}) *
      w.cast(extent / bins, DType::Float32);
  const Expr pixels = n.cast(n.op("range", {size}), DType::Float32) - first;
  return (pixels >= w.op("floor", {edges[Expr::slice({}, -1)]})) &
         (pixels < w.op("ceil", {edges[Expr::slice(1)]}));
}

/// One region at a time, since each looks at a whole image. An empty bin gives 0.
Expr max_roi_pool(N n) {
  const Ints bins = n.integers("pooled_shape").value_or(Ints());
  if (bins.size() != 2 || std::ranges::min(bins) < 1 || std::ranges::max(bins) > INT32_MAX)
    throw Error("its pooled_shape must be two positive sizes, not ", bins);
  const Expr& x = n.input(0);
  const Expr pool = n.function("pool", {"region"}, [&](const NodeWriter& w, const Exprs& given) {
    const Expr scaled =
        w.cast(given[0][Expr::slice(1)], DType::Float32) * n.number("spatial_scale", 1);
    const Expr corners = w.op("sign", {scaled}) * w.op("floor", {w.op("abs", {scaled}) + 0.5});
    const Expr rows = pixels_in_bins(n, w, corners[1], corners[3], bins[0], n.size(x, 2));
    const Expr columns = pixels_in_bins(n, w, corners[0], corners[2], bins[1], n.size(x, 3));
    const Expr all = Expr::slice();
    const Expr image = w.op("gather", {x, w.cast(given[0][0], DType::Int64)});
    const Expr bands = w.op(
        "max", {w.where(rows.at({all, all, {}}), image.at({all, {}}), -infinity)}, {{"axis", 2}});
    const Expr pooled =
        w.op("max", {w.where(columns, bands.at({all, all, {}}), -infinity)}, {{"axis", 3}});
    const auto is_filled = [&](const Expr& mask) { return w.op("any", {mask}, {{"axis", 1}}); };
    return w.where(is_filled(rows).at({all, {}}) & is_filled(columns), pooled, 0);
  });
  return n.op("scan", {pool, n.op("ensure_shape", {n.input(1), Ints{-1, 5}})});
}

Expr non_max_suppression(N n) {
  Expr boxes = n.input(0);
  if (n.flag("center_point_box")) {
    const Expr centres = boxes.at({Expr::ellipsis(), Expr::slice({}, 2)});
    const Expr halves = boxes.at({Expr::ellipsis(), Expr::slice(2)}) / 2;
    boxes = n.concat({centres - halves, centres + halves}, -1);
  }
  return n.op("non_max_suppression", {boxes.at({Expr::slice(), {}}), n.input(1), n.input_or(2, 0),
                                      n.input_or(3, 0.0), n.optional(4)});
}

}  // namespace

void add_vision_translations(Translations& table) {
  table.add_exact("Upsample", upsample);
  table.add_exact("Resize", resize);
  table.add_exact("GridSample", grid_sample);
  table.add("AffineGrid", [](N n) {
    return n.op("affine_grid", {n.input(0), n.input(1)[Expr::slice(2)]},
                {{"align_corners", n.flag("align_corners")}});
  });
  table.add("RoiAlign", roi_align);
  table.add("NonMaxSuppression", non_max_suppression);
  table.add("MaxRoiPool", max_roi_pool);
}

}  // namespace tsrun::onnx
