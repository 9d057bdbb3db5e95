// Convolution and pooling.

#include "formats/onnx/translations.h"

namespace tsrun::onnx {
namespace {

std::string auto_pad(N n) {
  return n.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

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
  bool pads_itself() const { return auto_pad(n).starts_with("SAME"); }

  std::pair<Expr, Expr> stated_padding() const {
    const Ints pads = auto_pad(n) == "VALID" ? Ints() : n.integers("pads").value_or(Ints());
    if (pads.empty()) return {kernel * 0, kernel * 0};
    const auto middle = pads.begin() + std::ssize(pads) / 2;
    return {kernel * 0 + Ints(pads.begin(), middle), kernel * 0 + Ints(middle, pads.end())};
  }

  /// How many windows fit those sizes with the stated padding.
  Expr counts(const Expr& sizes) const {
    const auto [before, after] = stated_padding();
    return floor_divide(sizes + before + after - reach(), strides()) + 1;
  }

  /// Shares `total` between the two ends. The odd one goes to the far end only for SAME_UPPER.
  std::pair<Expr, Expr> shared(const Expr& total) const {
    const Expr half = floor_divide(total, 2);
    return auto_pad(n) == "SAME_UPPER" ? std::pair(half, total - half)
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
  const std::string automatic = auto_pad(n);
  if (automatic == "SAME_UPPER") return "SAME";
  const Ints pads = n.integers("pads").value_or(Ints());
  if (automatic == "SAME_LOWER") return {};
  if (automatic == "VALID" || std::ranges::count(pads, 0) == std::ssize(pads)) return "VALID";
  if (std::ranges::count(pads, pads[0]) == std::ssize(pads)) return pads[0];
  Exprs table;
  for (std::size_t axis = 0; axis < pads.size() / 2; ++axis)
    table.emplace_back(Ints{pads[axis], pads[axis + pads.size() / 2]});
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
  return n.op("moveaxis", {weights, Ints{0, 1}, Ints{-1, -2}});
}

Expr with_bias(N n, const Expr& y, std::size_t input = 2) {
  return n.optional(input) ? y + per_channel(n, n.input(input), y) : y;
}

/// The weights, which must have the kernel that the node states, if it does.
Expr with_stated_kernel(N n, const Expr& weights) {
  Ints shape = n.integers("kernel_shape").value_or(Ints());
  if (shape.empty()) return weights;
  shape.insert(shape.begin(), 2, -1);
  return n.op("ensure_shape", {weights, shape});
}

/// `x`, which must have the channels that the weights take in the node's number of groups.
Expr with_stated_groups(N n, const Expr& x, const Expr& weights) {
  const std::int64_t groups = n.integer("group", 1);
  if (groups < 1) throw Error("its group must be positive, not ", groups);
  const Expr channels = Expr::list({n.size(x, 0), n.size(weights, 1) * groups});
  return n.op("ensure_shape", {x, n.concat({channels, spatial(n, x)})});
}

Expr conv_transpose(N n) {
  const Expr& x = n.input(0);
  const Expr filters = filters_of(n, with_stated_kernel(n, n.input(1)));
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
  return with_bias(
      n, n.op("conv_transpose", {x, filters, shape}, geometry(n, pairs(n, before, after))));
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

double norm_order(N n) {
  return n.opset() < 2 ? n.number("p", 2) : static_cast<double>(n.integer("p", 2));
}

Expr lp_pool(N n) {
  const double p = norm_order(n);
  const Expr means = padded_average(n, n.op("pow", {n.op("abs", {n.input(0)}), p}), true);
  return n.op("pow", {means * element_count(n.integers("kernel_shape").value_or(Ints())), 1 / p});
}

/// For each window and each of its taps, the position in a plane of those sizes, or -1 in the
/// padding. A convolution with the unit matrix copies each tap to a channel.
Expr window_places(N n, const Expr& sizes, const Expr& kernel, const Expr& padding) {
  const Expr counted =
      n.reshape(n.op("range", {n.op("prod", {sizes})}) + 1, n.concat({Ints{1, 1}, sizes}));
  const Expr filters = n.reshape(n.cast_like(n.op("eye", {n.op("prod", {kernel})}), counted),
                                 n.concat({kernel, Ints{1, -1}}));
  const Expr windows = n.op("convolution", {counted, filters}, geometry(n, padding));
  return n.op("transpose", {n.reshape(windows, Expr::list({n.size(windows, 1), -1}))}) - 1;
}

/// The position in the whole input of each window's first maximum.
Expr max_pool_indices(N n, const Expr& pooled) {
  const Expr& x = n.input(0);
  const Expr sizes = spatial(n, x);
  const Expr plane = n.op("prod", {sizes});
  const Expr places = window_places(n, sizes, n.integers("kernel_shape"), pool_padding(n));
  const Expr values =
      n.op("gather", {n.reshape(x, Expr::list({-1, plane})), n.op("maximum", {places, 0})},
           {{"axis", 1}});
  const Expr wins =
      (places >= 0) &
      ~(values < n.reshape(pooled, Expr::list({n.size(values, 0), n.size(values, 1), 1})));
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
  const Expr places = window_places(n, sizes, windows.kernel, pairs(n, before, after));
  const Expr area = n.size(places, 1);
  const Expr planes = Expr::list({n.size(x, 0), floor_divide(n.size(x, 1), area)});
  const Expr taps = n.reshape(x, n.concat({planes, Expr::list({area, n.size(places, 0)})}));
  const Expr sums = n.op("unsorted_segment_sum", {n.op("transpose", {taps, Ints{3, 2, 0, 1}}),
                                                  places, n.op("prod", {sizes})});
  return n.reshape(n.op("moveaxis", {sums, 0, -1}), n.concat({planes, sizes}));
}

Expr global_pool(N n, std::string_view op, const Expr& x) {
  return n.op(op, {x}, {{"axis", axes_from(n, x, 2)}, {"keepdims", true}});
}

Expr local_response(N n) {
  const Expr& x = n.input(0);
  const std::int64_t size = n.integer("size");
  if (size < 1) throw Error("its size must be positive, not ", size);
  const Expr squares =
      n.reshape(x * x, Expr::list({n.size(x, 0), n.size(x, 1), size_from(n, x, 2)}));
  const Expr padded =
      n.op("pad", {squares, Expr::list({Ints{(size - 1) / 2, size / 2}})}, {{"axis", 1}});
  const Expr means = n.reshape(n.op("avg_pool", {padded, size, 1}), n.shape(x));
  return x * n.op("pow",
                  {means * n.number("alpha", 1e-4) + n.number("bias", 1), -n.number("beta", 0.75)});
}

/// A depthwise convolution over the past and the input, and the past for the next call.
Exprs causal_convolution(N n) {
  const Expr& x = n.input(0);
  const std::int64_t dilation = n.integer("dilation", 1);
  if (dilation < 1) throw Error("its dilation must be positive, not ", dilation);
  const Expr history = (n.size(n.input(1), 2) - 1) * dilation;
  const Expr shape = Expr::list({n.size(x, 0), n.size(x, 1), history});
  const Expr past = n.optional(3) ? n.op("ensure_shape", {n.input(3), shape})
                                  : n.cast_like(n.op("zeros", {shape}), x);
  const Expr whole = n.concat({past, x}, 2);
  const Expr y = with_bias(n, n.op("convolution", {whole, filters_of(n, n.input(1))},
                                   {{"data_format", "channels_first"}, {"dilations", dilation}}));
  return {n.choice("activation", {"none", "silu", "swish"}) == "none" ? y : n.op("silu", {y}),
          whole.at({Expr::ellipsis(), Expr::slice(n.size(x, 2))})};
}

/// The points [batch * offset groups, taps, results, axes] that a deformable convolution reads, in
/// the order of grid_sample.
Expr deformed_points(N n) {
  const Expr& offsets = n.input(2);
  const Windows windows(n, spatial(n, n.input(1)));
  const auto coordinates = [&](const Expr& sizes) {
    return n.op("nonzero", {n.op("ones", {sizes})});
  };
  const Expr taps = coordinates(windows.kernel) * n.integers("dilations").value_or(Ints{1});
  const Expr before = windows.stated_padding().first;
  const Expr starts =
      coordinates(windows.counts(spatial(n, n.input(0)))) * windows.strides() - before;
  const Expr shape = Expr::list({n.size(offsets, 0) * n.integer("offset_group", 1), n.size(taps, 0),
                                 n.size(taps, 1), n.size(starts, 0)});
  const Expr points = n.op("matrix_transpose", {n.reshape(offsets, shape)}) +
                      n.cast_like(taps.at({Expr::slice(), {}}) + starts, offsets);
  return n.op("reverse", {points}, {{"axis", -1}});
}

Expr deformable_convolution(N n) {
  const Expr& x = n.input(0);
  const Expr weights = with_stated_kernel(n, n.input(1));
  const Expr points = deformed_points(n);
  const Expr p = n.shape(points);
  const Expr channels = floor_divide(n.size(x, 1), n.integer("offset_group", 1));
  const Expr images = n.reshape(x, n.concat({Expr::list({p[0], channels}), spatial(n, x)}));
  Expr samples =
      n.op("grid_sample", {n.op("moveaxis", {images, 1, -1}), points}, {{"in_pixels", true}});
  if (n.optional(4)) samples = samples * n.reshape(n.input(4), Expr::list({p[0], p[1], p[2], 1}));

  const std::int64_t groups = n.integer("group", 1);
  const Expr depth = size_from(n, weights, 1);
  const Expr columns = n.reshape(n.op("moveaxis", {samples, -1, 1}),
                                 Expr::list({n.size(x, 0), groups, depth, p[2]}));
  const Expr filters = n.size(weights, 0);
  const Expr y = n.op(
      "matmul",
      {n.reshape(weights, Expr::list({groups, floor_divide(filters, groups), depth})), columns});
  return with_bias(
      n, n.reshape(y, n.concat({Expr::list({n.size(x, 0), filters}), spatial(n, n.input(2))})), 3);
}

}  // namespace

Expr convolve(N n, const Expr& x, const Expr& weights) {
  Expr padding = plain_padding(n);
  if (!padding) {
    const auto [before, after] = Windows(n, spatial(n, weights)).padding(spatial(n, x));
    padding = pairs(n, before, after);
  }
  const Expr filters = filters_of(n, with_stated_kernel(n, weights));
  return n.op("convolution", {with_stated_groups(n, x, weights), filters}, geometry(n, padding));
}

void add_window_translations(Translations& table) {
  table.add("Conv", [](N n) { return with_bias(n, convolve(n, n.input(0), n.input(1))); });
  table.add("ConvTranspose", conv_transpose);
  table.add("DeformConv", deformable_convolution);
  table.add("CausalConvWithState", causal_convolution);
  table.add("Col2Im", col_to_image);
  table.add_exact("MaxPool", max_pool);
  table.add_exact("MaxUnpool", max_unpool);
  table.add("AveragePool", average_pool);
  table.add("LpPool", lp_pool);
  table.add_exact("GlobalMaxPool", [](N n) { return global_pool(n, "max", n.input(0)); });
  table.add("GlobalAveragePool", [](N n) { return global_pool(n, "mean", n.input(0)); });
  table.add("GlobalLpPool", [](N n) {
    const double p = norm_order(n);
    return n.op("pow", {global_pool(n, "sum", n.op("pow", {n.op("abs", {n.input(0)}), p})), 1 / p});
  });
  table.add("LRN", local_response);
}

}  // namespace tsrun::onnx
