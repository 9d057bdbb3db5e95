// Convolution, pooling, normalisation and losses, with their gradients.

#include "formats/graphdef/translations.h"

namespace tsrun::graphdef {
namespace {

using Keywords = NodeWriter::Keywords;

bool is_channels_first(N n) {
  const std::string format = n.text("data_format", "NHWC");
  if (format == "NCHW_VECT_C") throw TfNode::unsupported("data_format");
  return format.starts_with("NC");
}

Expr padding_of(N n) {
  if (n.text("padding") != "EXPLICIT") return n.text("padding");
  const Ints sizes = n.integers("explicit_paddings").value_or(Ints());
  if (sizes.size() % 2 != 0) throw Error("its explicit_paddings must be pairs, not ", sizes);
  return Tensor::of({std::ssize(sizes) / 2, 2}, sizes);
}

Keywords geometry(N n, const Expr& strides) {
  Keywords keywords = {{"strides", strides}, {"padding", padding_of(n)}};
  if (is_channels_first(n)) keywords.emplace_back("data_format", "channels_first");
  const Ints dilations = n.integers("dilations").value_or(Ints());
  if (std::ranges::count(dilations, 1) != std::ssize(dilations))
    keywords.emplace_back("dilations", dilations);
  return keywords;
}

Keywords geometry(N n) { return geometry(n, n.integers("strides")); }

Expr zeros(N n, const Expr& shape, const Expr& like) {
  return n.cast_like(n.op("zeros", {shape}), like);
}

/// The input's shape, of which a gradient op may be given only the height and the width.
Expr input_shape(N n) {
  const Expr given = n.cast(n.input(0), DType::Int64);
  const Expr batch = n.shape(n.input(2))[Expr::slice({}, 1)];
  const Expr channels = n.shape(n.input(1))[Expr::slice(-2, -1)];
  const Expr whole = is_channels_first(n) ? n.concat({batch, channels, given})
                                          : n.concat({batch, given, channels});
  return n.op("cond", {equal(n.op("size", {given}), 2), whole, given});
}

/// The op, and its gradients for the input and for the filter.
void add_convolution(Translations& table, std::string_view as, std::string_view op,
                     std::string_view for_input, std::string_view for_filter) {
  table.add({op}, [=](N n) { return n.op(as, {n.input(0), n.input(1)}, geometry(n)); });
  table.add({for_input}, [=](N n) {
    return n.gradient(
        zeros(n, input_shape(n), n.input(2)),
        [&](const Expr& x) {
          return n.op(as, {x, n.input(1)}, geometry(n));
        },
        n.input(2));
  });
  table.add({for_filter}, [=](N n) {
    return n.gradient(
        zeros(n, n.input(1), n.input(2)),
        [&](const Expr& w) {
          return n.op(as, {n.input(0), w}, geometry(n));
        },
        n.input(2));
  });
}

/// Version 2 has the window and the strides as its last inputs.
Expr pool(N n, std::string_view op, const Expr& x) {
  if (n.has("ksize")) return n.op(op, {x, n.integers("ksize")}, geometry(n));
  return n.op(op, {x, n.input(std::max<std::size_t>(n.sources().size(), 2) - 2)},
              geometry(n, n.last_input()));
}

/// Its window may also lie across the channels alone, without overlap.
Expr max_pool(N n) {
  const Ints window = n.integers("ksize").value_or(Ints());
  if (is_channels_first(n) || window.size() != 4 || window[3] <= 1 ||
      window != Ints{1, 1, 1, window[3]} || window != n.integers("strides"))
    return pool(n, "max_pool", n.input(0));
  const Expr s = n.shape(n.input(0));
  const Expr groups = Expr::list({s[0], s[1], s[2], floor_divide(s[3], window[3]), window[3]});
  return n.op("max", {n.reshape(n.input(0), groups)}, {{"axis", -1}});
}

Expr max_pool_gradient(N n, const Expr& given) {
  return n.gradient(
      n.input(0), [&](const Expr& x) { return pool(n, "max_pool", x); }, given);
}

/// `values`, one for each channel of `x`, ready to broadcast against it.
Expr per_channel(N n, const Expr& values, const Expr& x) {
  return is_channels_first(n) ? n.op("align", {values, x}, {{"axis", 1}}) : values;
}

/// A reduction over all axes but the channels.
Expr axes_but_channels(N n, const Expr& x) {
  return is_channels_first(n) ? n.concat({Ints{0}, n.op("range", {2, n.rank(x)})})
                              : n.op("range", {n.rank(x) - 1});
}

Expr over_batch(N n, std::string_view op, const Expr& x) {
  return n.op(op, {x}, {{"axis", axes_but_channels(n, x)}});
}

Expr bias_add(N n) {
  const Expr x = n.input(0);
  // Only a bias of size 1 could broadcast, which TensorFlow refuses.
  const Tensor* known = n.constant(n.input(1));
  const Expr bias =
      known != nullptr && known->rank() == 1 && known->count() > 1
          ? n.input(1)
          : n.ensure_shape(n.input(1), Expr::list({n.size(x, is_channels_first(n) ? 1 : -1)}));
  return is_channels_first(n) ? x + per_channel(n, bias, x) : n.op("bias_add", {x, bias});
}

Exprs batch_norm(N n) {
  const Expr x = n.cast_like(n.input(0), n.input(1));
  const bool trains = n.flag("is_training", true);
  const Expr moments = trains ? n.op("moments", {x, axes_but_channels(n, x)}) : Expr();
  const Expr mean = trains ? moments[0] : n.input(3);
  const Expr variance = trains ? moments[1] : n.input(4);
  const Expr centred = x - per_channel(n, mean, x);
  const Expr factor = n.op("rsqrt", {variance + n.number("epsilon", 1e-4)}) * n.input(1);
  const Expr y =
      n.cast_like(centred * per_channel(n, factor, x) + per_channel(n, n.input(2), x), n.input(0));
  if (!trains) return {y, mean, variance, mean, variance, Tensor::scalar(0.0F)};
  // The variance that it reports is the unbiased one.
  const Expr count = n.cast_like(floor_divide(n.op("size", {x}), n.op("size", {mean})), x);
  const Expr unbiased = variance * (count / n.op("maximum", {count - 1, 1}));
  const double rate = n.number("exponential_avg_factor", 1);
  const auto averaged = [&](const Expr& old, const Expr& now) {
    return rate == 1 ? now : old * (1 - rate) + now * rate;
  };
  return {y,        averaged(n.input(3), mean), averaged(n.input(4), unbiased), mean,
          variance, Tensor::scalar(0.0F)};
}

/// The inputs are the gradient, x, the scale, and the mean and variance that were used.
Exprs batch_norm_gradient(N n) {
  const Expr g = n.cast_like(n.input(0), n.input(2));
  const Expr x = n.cast_like(n.input(1), n.input(2));
  const auto spread = [&](const Expr& values) { return per_channel(n, values, x); };
  const Expr inverse = n.op("rsqrt", {n.input(4) + n.number("epsilon", 1e-4)});
  const Expr normal = (x - spread(n.input(3))) * spread(inverse);
  const Expr kept = n.flag("is_training", true)
                        ? g - spread(over_batch(n, "reduce_mean", g)) -
                              normal * spread(over_batch(n, "reduce_mean", g * normal))
                        : g;
  return {n.cast_like(kept * spread(inverse * n.input(2)), n.input(1)),
          over_batch(n, "reduce_sum", g * normal), over_batch(n, "reduce_sum", g), Tensor(),
          Tensor()};
}

Expr local_response_norm(N n, const Expr& x) {
  const std::int64_t radius = n.integer("depth_radius", 5);
  if (radius < 0 || radius > INT16_MAX) throw Error("its depth_radius cannot be ", radius);
  const std::int64_t window = 2 * radius + 1;
  const Expr squares = n.reshape(x * x, Expr::list({-1, n.size(x, -1), 1}));
  const Expr padded = n.op("pad", {squares, Tensor::of({3, 2}, Ints{0, 0, radius, radius, 0, 0})});
  const Expr means = n.reshape(n.op("avg_pool", {padded, window, 1}), n.shape(x));
  const Expr base =
      means * (n.number("alpha", 1) * static_cast<double>(window)) + n.number("bias", 1);
  return x * n.op("pow", {base, -n.number("beta", 0.5)});
}

/// The losses, and their gradient for the logits.
Exprs cross_entropy(N n, bool is_sparse) {
  const auto input = [&](std::size_t index) {
    if (is_sparse) return n.input(index);
    const Expr both = n.op("broadcast_dynamic_shape", {n.shape(n.input(0)), n.shape(n.input(1))});
    return n.op("broadcast_to", {n.input(index), both});
  };
  const Expr logits = input(0);
  const Expr labels = input(1);
  const Expr wanted =
      is_sparse ? n.cast_like(n.op("one_hot", {labels, n.size(logits, -1)}), logits) : labels;
  return {n.op(is_sparse ? "sparse_softmax_cross_entropy" : "softmax_cross_entropy", {},
               {{"labels", labels}, {"logits", logits}}),
          n.op("softmax", {logits}) - wanted};
}

}  // namespace

void add_layer_translations(Translations& table) {
  add_convolution(table, "conv2d", "Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter");
  add_convolution(table, "conv3d", "Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2");
  add_convolution(table, "depthwise_conv2d", "DepthwiseConv2dNative",
                  "DepthwiseConv2dNativeBackpropInput", "DepthwiseConv2dNativeBackpropFilter");
  table.add({"MaxPool", "MaxPoolV2", "MaxPool3D"}, max_pool);
  table.add({"AvgPool", "AvgPool3D"}, [](N n) { return pool(n, "avg_pool", n.input(0)); });
  table.add({"MaxPoolGrad", "MaxPoolGradV2", "MaxPool3DGrad"},
            [](N n) { return max_pool_gradient(n, n.input(2)); });
  table.add({"MaxPoolGradGrad", "MaxPoolGradGradV2", "MaxPool3DGradGrad"}, [](N n) {
    return n.gradient(
        n.input(1), [&](const Expr& given) { return max_pool_gradient(n, given); }, n.input(2));
  });
  table.add({"AvgPoolGrad", "AvgPool3DGrad"}, [](N n) {
    return n.gradient(
        zeros(n, n.input(0), n.input(1)), [&](const Expr& x) { return pool(n, "avg_pool", x); },
        n.input(1));
  });

  table.add({"BiasAdd", "BiasAddV1"}, bias_add);
  table.add({"BiasAddGrad"}, [](N n) { return over_batch(n, "reduce_sum", n.input(0)); });
  table.add_several({"FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"}, batch_norm,
                    {"y", "batch_mean", "batch_variance", "reserve_space_1", "reserve_space_2",
                     "reserve_space_3"});
  table.add_several(
      {"FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3"}, batch_norm_gradient,
      {"x_backprop", "scale_backprop", "offset_backprop", "reserve_space_4", "reserve_space_5"});
  table.add({"LRN"}, rounding_once([](N n) { return local_response_norm(n, n.input(0)); }));
  table.add({"LRNGrad"}, rounding_once([](N n) {
              return n.gradient(
                  n.input(1), [&](const Expr& x) { return local_response_norm(n, x); }, n.input(0));
            }));

  table.rename({{"Softmax", "softmax"}, {"LogSoftmax", "log_softmax"}, {"L2Loss", "l2_loss"}});
  table.add_several(
      {"SoftmaxCrossEntropyWithLogits"},
      [](N n) { return round_once(n, [](N wide) { return cross_entropy(wide, false); }); },
      {"loss", "backprop"});
  table.add_several(
      {"SparseSoftmaxCrossEntropyWithLogits"},
      [](N n) { return round_once(n, [](N wide) { return cross_entropy(wide, true); }); },
      {"loss", "backprop"});
}

}  // namespace tsrun::graphdef
