// Convolution, pooling, resizing and the ops of detection networks.

#include "formats/onnx/translations.h"

namespace tsrun::onnx {
namespace {

Expr spatial(N n, const Expr& x) { return n.shape(x)[Expr::slice(2)]; }
Expr pairs(N n, const Expr& before, const Expr& after) {
  return n.op("stack", {Expr::list({before, after})}, {{"axis", 1}});
}

/// Where a node's windows lie. Each member has a number for each spatial axis.
struct Windows {
  Windows(N node, const Expr& size) : n(node), kernel(n.cast(size, DType::Int64)) {}

  Expr strides() const { return n.has("strides") ? Expr(n.integers("strides")) : Expr(1); }
  Expr reach() const {
    return n.has("dilations") ? (kernel - 1) * n.integers("dilations") + 1 : kernel;
  }
  bool pads_itself() const { return n.text("auto_pad", "").starts_with("SAME"); }

  std::pair<Expr, Expr> stated_padding() const {
    const Dims pads =
        n.text("auto_pad", "") == "VALID" ? Dims() : n.integers("pads").value_or(Dims());
    if (pads.empty()) return {kernel * 0, kernel * 0};
    const auto middle = pads.begin() + std::ssize(pads) / 2;
    return {kernel * 0 + Dims(pads.begin(), middle), kernel * 0 + Dims(middle, pads.end())};
  }

  /// Shares `total` between the two ends. The odd one goes to the far end only for SAME_UPPER.
  std::pair<Expr, Expr> shared(const Expr& total) const {
    const Expr half = floor_divide(total, 2);
    return n.text("auto_pad", "") == "SAME_UPPER" ? std::pair(half, total - half)
                                                  : std::pair(total - half, half);
  }

  std::pair<Expr, Expr> padding(const Expr& sizes) const {
    if (!pads_itself()) return stated_padding();
    return shared(
        n.op("maximum", {floor_divide(sizes - 1, strides()) * strides() + reach() - sizes, 0}));
  }

  /// What `ceil_mode` adds at the far end. No window may start in the padding.
  Expr overhang(const Expr& sizes, const Expr& before, const Expr& after) const {
    const Expr room = sizes + before + after - reach();
    const Expr last_start = floor_divide(room + strides() - 1, strides()) * strides();
    return n.where(last_start < sizes + before, last_start - room, 0);
  }

  N n;
  Expr kernel;
};

/// The padding as plain numbers, if the node states it or has none.
Expr plain_padding(N n) {
  const std::string automatic = n.text("auto_pad", "NOTSET");
  if (automatic == "SAME_UPPER") return "SAME";
  const Dims pads = n.integers("pads").value_or(Dims());
  if (automatic == "SAME_LOWER") return {};
  if (automatic == "VALID" || std::ranges::count(pads, 0) == std::ssize(pads)) return "VALID";
  if (std::ranges::count(pads, pads[0]) == std::ssize(pads)) return pads[0];
  Exprs table;
  for (std::size_t axis = 0; axis < pads.size() / 2; ++axis)
    table.emplace_back(Dims{pads[axis], pads[axis + pads.size() / 2]});
  return Expr::list(table);
}

NodeWriter::Keywords geometry(N n, const Expr& padding) {
  return {{"strides", n.has("strides") ? Expr(n.integers("strides")) : Expr(1)},
          {"padding", padding},
          {"data_format", "channels_first"},
          {"dilations", n.integers("dilations")}};
}

/// ONNX has the two channel axes of its weights first, and in the other order.
Expr filters_of(N n, const Expr& weights) {
  return n.op("moveaxis", {weights, Dims{0, 1}, Dims{-1, -2}});
}

Expr with_bias(N n, const Expr& y) { return n.optional(2) ? y + per_channel(n, n.input(2), y) : y; }

Expr conv_transpose(N n) {
  const Expr& x = n.input(0);
  const Windows windows(n, spatial(n, n.input(1)));
  Expr full = (spatial(n, x) - 1) * windows.strides() + windows.reach();
  if (n.has("output_padding")) full = full + n.integers("output_padding");
  auto [before, after] = windows.stated_padding();
  Expr sizes = full - before - after;
  if (n.has("output_shape") || windows.pads_itself()) {
    // Some files give the batch and the channels too.
    sizes = n.has("output_shape") ? n.op("constant", {n.integers("output_shape"),
                                                      DType::Int64})[Expr::slice(-n.size(full, 0))]
                                  : spatial(n, x) * windows.strides();
    std::tie(before, after) = windows.shared(n.op("maximum", {full - sizes, 0}));
  }
  const Expr shape =
      n.concat({Expr::list({n.size(x, 0), n.size(n.input(1), 1) * n.integer("group", 1)}), sizes});
  return with_bias(n, n.op("conv_transpose", {x, filters_of(n, n.input(1)), shape},
                           geometry(n, pairs(n, before, after))));
}

/// The padding of a pool, with what `ceil_mode` adds.
Expr pool_padding(N n) {
  const bool overhangs = n.flag("ceil_mode");
  if (!overhangs && plain_padding(n)) return plain_padding(n);
  const Windows windows(n, n.integers("kernel_shape"));
  const Expr sizes = spatial(n, n.input(0));
  const auto [before, after] = windows.padding(sizes);
  return pairs(n, before, overhangs ? after + windows.overhang(sizes, before, after) : after);
}

Expr pool(N n, std::string_view op, const Expr& x, const Expr& padding) {
  return n.op(op, {x, n.integers("kernel_shape")}, geometry(n, padding));
}

/// The mean of each window, in which the stated padding counts as zeros. So may the overhang.
Expr padded_average(N n, const Expr& x, bool counts_overhang) {
  const Windows windows(n, n.integers("kernel_shape"));
  const Expr sizes = spatial(n, x);
  const auto [before, after] = windows.padding(sizes);
  const Expr overhang =
      n.flag("ceil_mode") ? windows.overhang(sizes, before, after) : windows.kernel * 0;
  const Expr padded = n.op("pad", {x, pairs(n, before, counts_overhang ? after + overhang : after)},
                           {{"axis", axes_from(n, x, 2)}});
  return pool(n, "avg_pool", padded,
              counts_overhang ? Expr("VALID") : pairs(n, overhang * 0, overhang));
}

Expr average_pool(N n) {
  const Tensor* padding = n.constant(plain_padding(n));
  const bool has_padding =
      padding == nullptr || padding->dtype() != DType::String || padding->string_at(0) != "VALID";
  return n.flag("count_include_pad") && has_padding
             ? padded_average(n, n.input(0), false)
             : pool(n, "avg_pool", n.input(0), pool_padding(n));
}

Expr lp_pool(N n) {
  const auto p = static_cast<double>(n.integer("p", 2));
  const Expr means = padded_average(n, n.op("pow", {n.op("abs", {n.input(0)}), p}), true);
  return n.op("pow", {means * element_count(n.integers("kernel_shape").value_or(Dims())), 1 / p});
}

/// Filters [size..., 1, taps] with which a convolution copies each tap of a window to a channel.
Expr copying_filters(N n, const Expr& size, const Expr& like) {
  return n.reshape(n.cast_like(n.op("eye", {n.op("prod", {size})}), like),
                   n.concat({size, Dims{1, -1}}));
}

/// The position in the whole input of each window's first maximum.
Expr max_pool_indices(N n, const Expr& pooled) {
  const Expr& x = n.input(0);
  const Expr sizes = spatial(n, x);
  const Expr plane = n.op("prod", {sizes});
  // Counting from 1 leaves 0 for the padding.
  const Expr counted = n.reshape(n.op("range", {1, plane + 1}), n.concat({Dims{1, 1}, sizes}));
  const Expr windows =
      n.op("convolution", {counted, copying_filters(n, n.integers("kernel_shape"), counted)},
           geometry(n, pool_padding(n)));
  const Expr places =
      n.op("transpose", {n.reshape(windows, Expr::list({n.size(windows, 1), -1}))}) - 1;
  const Expr values =
      n.op("gather", {n.reshape(x, Expr::list({-1, plane})), n.op("maximum", {places, 0})},
           {{"axis", 1}});
  const Expr wins =
      (places >= 0) & ~(values < n.reshape(pooled, Expr::list({n.size(values, 0), -1, 1})));
  Expr found = n.op("min", {n.where(wins, places, plane)}, {{"axis", 2}});
  if (n.flag("storage_order")) {
    const Expr by_columns =
        n.op("transpose", {n.reshape(n.op("range", {plane}), sizes[Expr::slice({}, {}, -1)])});
    found = n.reshape(by_columns, -1)[found];
  }
  return n.reshape(found + n.op("range", {n.size(found, 0)}).at({Expr::slice(), {}}) * plane,
                   n.shape(pooled));
}

Exprs max_pool(N n) {
  const Expr pooled = pool(n, "max_pool", n.input(0), pool_padding(n));
  return n.output_count() == 1 ? Exprs{pooled} : Exprs{pooled, max_pool_indices(n, pooled)};
}

Expr max_unpool(N n) {
  const Expr& x = n.input(0);
  const Windows windows(n, n.integers("kernel_shape"));
  const auto [before, after] = windows.stated_padding();
  const Expr natural =
      n.concat({n.shape(x)[Expr::slice({}, 2)],
                (spatial(n, x) - 1) * windows.strides() + windows.kernel - before - after});
  const Expr shape = n.input_or(2, natural);
  const Expr flat = n.op("put_along_axis",
                         {n.cast_like(n.op("zeros", {n.op("prod", {shape})}), x),
                          n.reshape(n.input(1), -1), n.reshape(x, -1)},
                         {{"axis", 0}});
  return n.reshape(flat, shape);
}

Expr col_to_image(N n) {
  const Expr& x = n.input(0);
  const Expr& sizes = n.input(1);
  const Windows windows(n, n.input(2));
  const auto [before, after] = windows.stated_padding();
  const Expr counts = floor_divide(sizes + before + after - windows.reach(), windows.strides()) + 1;
  const Expr taps =
      n.reshape(x, n.concat({Expr::list({-1, n.op("prod", {windows.kernel})}), counts}));
  const Expr shape = n.concat({Expr::list({n.size(taps, 0), 1}), sizes});
  const Expr planes = n.op("conv_transpose", {taps, copying_filters(n, windows.kernel, x), shape},
                           geometry(n, pairs(n, before, after)));
  return n.reshape(planes, n.concat({Expr::list({n.size(x, 0), -1}), sizes}));
}

Expr global_pool(N n, std::string_view op, const Expr& x) {
  return n.op(op, {x}, {{"axis", axes_from(n, x, 2)}, {"keepdims", true}});
}

Expr local_response(N n) {
  const Expr& x = n.input(0);
  const std::int64_t size = n.integer("size");
  if (size < 1) throw Error("its size must be positive, not ", size);
  const Expr squares = n.reshape(x * x, Expr::list({n.size(x, 0), n.size(x, 1), -1}));
  const Expr padded =
      n.op("pad", {squares, Expr::list({Dims{(size - 1) / 2, size / 2}})}, {{"axis", 1}});
  const Expr means = n.reshape(n.op("avg_pool", {padded, size, 1}), n.shape(x));
  return x * n.op("pow",
                  {means * n.number("alpha", 1e-4) + n.number("bias", 1), -n.number("beta", 0.75)});
}

/// Upsample, and Resize at opset 10.
Expr upsample(N n) {
  const std::vector<float> stated = n.numbers("scales");
  const Expr scales = n.has("scales") ? Expr(Tensor::of({std::ssize(stated)}, stated)) : n.input(1);
  const std::string mode = n.text("mode", "nearest");
  return n.op("interpolate", {n.input(0)},
              {{"scales", scales},
               {"method", mode == "bilinear" ? "linear" : mode},
               {"coordinates", "asymmetric"},
               {"rounding", "floor"}});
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

Expr channels_last(N n, const Expr& x) { return n.op("moveaxis", {x, 1, -1}); }
Expr channels_first(N n, const Expr& x) { return n.op("moveaxis", {x, -1, 1}); }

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
      n.text("coordinate_transformation_mode",
             n.opset() < 16 ? "output_half_pixel" : "half_pixel") == "half_pixel";
  return channels_first(
      n, n.op("roi_align",
              {channels_last(n, n.input(0)), n.input(1) * n.number("spatial_scale", 1), n.input(2),
               Dims{n.integer("output_height", 1), n.integer("output_width", 1)}},
              {{"samples", n.integer("sampling_ratio", 0)},
               {"mode", n.text("mode", "avg")},
               {"half_pixel", is_half_pixel}}));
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

Expr convolve(N n, const Expr& x, const Expr& weights) {
  Expr padding = plain_padding(n);
  if (!padding) {
    const auto [before, after] = Windows(n, spatial(n, weights)).padding(spatial(n, x));
    padding = pairs(n, before, after);
  }
  return n.op("convolution", {x, filters_of(n, weights)}, geometry(n, padding));
}

void add_window_translations(Translations& table) {
  table.add("Conv", [](N n) { return with_bias(n, convolve(n, n.input(0), n.input(1))); });
  table.add("ConvTranspose", conv_transpose);
  table.add("Col2Im", col_to_image);
  table.add("MaxPool", max_pool);
  table.add("MaxUnpool", max_unpool);
  table.add("AveragePool", average_pool);
  table.add("LpPool", lp_pool);
  table.add("GlobalMaxPool", [](N n) { return global_pool(n, "max", n.input(0)); });
  table.add("GlobalAveragePool", [](N n) { return global_pool(n, "mean", n.input(0)); });
  table.add("GlobalLpPool", [](N n) {
    const auto p = static_cast<double>(n.integer("p", 2));
    return n.op("pow", {global_pool(n, "sum", n.op("pow", {n.op("abs", {n.input(0)}), p})), 1 / p});
  });
  table.add("LRN", local_response);
  table.add("Upsample", upsample);
  table.add("Resize", resize);
  table.add("GridSample", grid_sample);
  table.add("AffineGrid", [](N n) {
    return n.op("affine_grid", {n.input(0), n.input(1)[Expr::slice(2)]},
                {{"align_corners", n.flag("align_corners")}});
  });
  table.add("RoiAlign", roi_align);
  table.add("NonMaxSuppression", non_max_suppression);
}

}  // namespace tsrun::onnx
