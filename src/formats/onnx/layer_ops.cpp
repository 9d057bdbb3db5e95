// Normalisation and losses.

#include "formats/onnx/translations.h"

namespace tsrun::onnx {
namespace {

Expr keeping(N n, std::string_view op, const Expr& x, const Expr& axes) {
  return n.op(op, {x}, {{"axis", axes}, {"keepdims", true}});
}

Exprs batch_normalization(N n) {
  const Expr& x = n.input(0);
  const auto channels = [&](const Expr& values) {
    return per_channel(n, n.cast_like(values, x), x);
  };
  const auto normalised = [&](const Expr& mean, const Expr& variance) {
    return n.op("batch_normalization", {x, channels(mean), channels(variance), channels(n.input(2)),
                                        channels(n.input(1)), n.number("epsilon", 1e-5)});
  };
  if (!n.flag("training_mode") && n.output_count() == 1)
    return {normalised(n.input(3), n.input(4))};
  if (!n.flag("spatial", true)) throw n.unsupported("spatial");
  const Expr moments = n.op("moments", {x, n.concat({Ints{0}, axes_from(n, x, 2)})});
  const double momentum = n.number("momentum", 0.9);
  const auto running = [&](int i) {
    return n.input(3 + i) * momentum + n.cast_like(moments[i], n.input(3 + i)) * (1 - momentum);
  };
  return {normalised(moments[0], moments[1]), running(0), running(1), moments[0], moments[1]};
}

Expr standardised(N n, const Expr& x, std::int64_t first_axis) {
  return n.op("layer_norm", {x},
              {{"axis", axes_from(n, x, first_axis)}, {"epsilon", n.number("epsilon", 1e-5)}});
}

Expr scaled_by_channel(N n, const Expr& x) {
  return x * per_channel(n, n.input(1), x) + per_channel(n, n.input(2), x);
}

Expr normalised_axes(N n) {
  const std::int64_t axis = n.integer("axis", -1);
  return axis == -1 ? Expr(axis) : axes_from(n, n.input(0), axis);
}

Exprs layer_normalization(N n) {
  const Expr& x = n.input(0);
  const Expr axes = normalised_axes(n);
  const double epsilon = n.number("epsilon", 1e-5);
  const Expr y =
      n.op("layer_norm", {x, n.input(1), n.optional(2)}, {{"axis", axes}, {"epsilon", epsilon}});
  if (n.output_count() == 1) return {y};
  const Expr wide = n.cast(x, n.dtype("stash_type", DType::Float32));
  return {y, keeping(n, "mean", wide, axes),
          n.op("rsqrt", {keeping(n, "reduce_variance", wide, axes) + epsilon})};
}

Expr rms_normalization(N n) {
  const Expr normal = n.op("rms_norm", {n.input(0)},
                           {{"axis", normalised_axes(n)}, {"epsilon", n.number("epsilon", 1e-5)}});
  return n.cast_like(normal, n.input(1)) * n.input(1);
}

Expr lp_normalization(N n) {
  const Expr& x = n.input(0);
  const std::int64_t axis = n.integer("axis", -1);
  const std::int64_t p = n.integer("p", 2);
  if (p != 1 && p != 2) throw Error("its p must be 1 or 2, not ", p);
  return n.op("divide_no_nan", {x, p == 1 ? keeping(n, "sum", n.op("abs", {x}), axis)
                                          : keeping(n, "norm", x, axis)});
}

Expr mean_variance_normalization(N n) {
  const Expr& x = n.input(0);
  const Ints named = n.integers("axes").value_or(Ints{0, 2, 3});
  const Expr axes = named.empty() ? Expr() : named;
  return (x - keeping(n, "mean", x, axes)) /
         (keeping(n, "reduce_std", x, axes) + n.number("epsilon", 1e-9));
}

/// `scores` are logarithms of probabilities [batch, classes, ...].
Expr negative_log_likelihood(N n, const Expr& scores) {
  const Expr& targets = n.input(1);
  const Expr counts = n.has("ignore_index") ? ~equal(targets, n.integer("ignore_index"))
                                            : n.op("ones_like", {targets, DType::Bool});
  const Expr classes = n.where(counts, targets, 0);
  const Expr picked =
      n.op("take_along_axis", {scores, classes.at({Expr::slice(), {}})}, {{"axis", 1}})
          .at({Expr::slice(), 0});
  const Expr weights =
      n.where(counts, n.optional(2) ? n.input(2)[classes] : n.op("ones_like", {picked}), 0);
  Expr losses = n.where(counts, -picked * weights, 0);
  const std::string reduction = n.choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return losses;
  return reduction == "sum" ? n.op("sum", {losses})
                            : n.op("sum", {losses}) / n.op("sum", {weights});
}

}  // namespace

/// Before opset 21 each group had one scale and bias, and since then each channel has.
Expr normalise_groups(N n, const Expr& images, std::int64_t count) {
  const Expr shape = n.shape(images);
  const auto in_runs = [&](const Expr& x, const Expr& runs) {
    return n.reshape(x, Expr::list({shape[0], runs, floor_divide(size_from(n, x, 1), runs)}));
  };
  const Expr whole_groups = floor_divide(shape[1], count) * count;
  const Expr checked =
      n.op("ensure_shape", {images, n.concat({shape[Expr::slice({}, 1)], Expr::list({whole_groups}),
                                              shape[Expr::slice(2)]})});
  const Expr groups = standardised(n, in_runs(checked, count), 2);
  return n.reshape(scaled_by_channel(n, in_runs(groups, n.size(n.input(1), 0))), shape);
}

void add_layer_translations(Translations& table) {
  table.add("BatchNormalization", batch_normalization, {0, 3, 4, 0});
  table.add("InstanceNormalization",
            [](N n) { return scaled_by_channel(n, standardised(n, n.input(0), 2)); });
  table.add("GroupNormalization",
            [](N n) { return normalise_groups(n, n.input(0), n.integer("num_groups")); });
  table.add("LayerNormalization", layer_normalization, {0, Translations::own_dtype});
  table.add("RMSNormalization", rms_normalization, {1});
  // ONNX Runtime's own, but its files give it no domain.
  table.add("SimplifiedLayerNormalization",
            [](N n) {
              if (n.output_count() == 1) return Exprs{rms_normalization(n)};
              const Expr mean = keeping(n, "mean", n.input(0) * n.input(0), normalised_axes(n));
              return Exprs{rms_normalization(n), n.op("rsqrt", {mean + n.number("epsilon", 1e-5)})};
            },
            {1, Translations::own_dtype});
  table.add("LpNormalization", lp_normalization);
  table.add("MeanVarianceNormalization", mean_variance_normalization);
  table.add("NegativeLogLikelihoodLoss",
            [](N n) { return negative_log_likelihood(n, n.input(0)); });
  table.add("SoftmaxCrossEntropyLoss", [](N n) {
    const Expr scores = n.op("log_softmax", {n.input(0)}, {{"axis", 1}});
    return Exprs{negative_log_likelihood(n, scores), scores};
  });
}

}  // namespace tsrun::onnx
