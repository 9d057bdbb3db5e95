// Layers that ONNX Runtime has fused, taken apart again.

#include "formats/onnx/microsoft/shared.h"

namespace tsrun::onnx {
namespace {

double small_epsilon(N n) { return n.number("epsilon", 1e-12); }

Exprs skip_normalization(N n, bool centres) {
  const Expr sum = plus_optional(n.input(0), n.optional(centres ? 4 : 3)) + n.input(1);
  const NodeWriter::Keywords epsilon = {{"epsilon", small_epsilon(n)}};
  const Expr y = centres ? n.op("layer_norm", {sum, n.input(2), n.optional(3)}, epsilon)
                         : n.op("rms_norm", {sum}, epsilon) * n.input(2);
  if (n.output_count() == 1) return {y};
  const auto mean_of = [&](const Expr& x) {
    return n.op("mean", {x}, {{"axis", -1}, {"keepdims", true}});
  };
  const Expr mean = centres ? mean_of(sum) : n.op("zeros_like", {mean_of(sum)});
  return {y, mean, n.op("rsqrt", {mean_of((sum - mean) * (sum - mean)) + small_epsilon(n)}), sum};
}

/// `weight` gives the tables, the gain and the offset by the numbers of their inputs.
Exprs embed(N n, const std::function<Expr(std::size_t)>& weight, Expr positions) {
  const Expr& ids = n.input(0);
  const auto rows = [&](std::size_t table, const Expr& picks) {
    return n.op("widen", {n.op("gather", {weight(table), picks})});
  };
  if (!positions) positions = n.op("range", {n.size(ids, 1)});
  Expr sum = rows(2, ids) + rows(3, positions);
  if (n.optional(1)) sum = sum + rows(4, n.input(1));
  const Expr y = n.op("layer_norm", {sum, n.op("widen", {weight(5)}), n.op("widen", {weight(6)})},
                      {{"epsilon", small_epsilon(n)}});
  const Expr lengths =
      n.optional(7) ? n.op("sum", {n.cast(equal(n.input(7), 1), DType::Int32)}, {{"axis", 1}})
                    : n.op("zeros", {Expr::list({n.size(ids, 0)}), DType::Int32});
  return {n.cast_like(y, weight(5)), lengths, n.cast_like(sum, weight(5))};
}

Exprs embed_quantized(N n) {
  return embed(
      n,
      [&](std::size_t index) {
        return Quantized{n.input(index), n.input(index + 6), n.input(index + 11)}.numbers(n);
      },
      {});
}

Expr fused_matmul(N n) {
  const auto operand = [&](std::size_t index, std::string_view side) {
    Expr x = n.input(index);
    if (n.flag(cat("transBatch", side))) x = n.op("moveaxis", {x, 0, -2});
    return n.flag(cat("trans", side))
               ? n.op("cond", {n.rank(x) > 1, n.op("matrix_transpose", {x}), x})
               : x;
  };
  const Expr product = n.op("matmul", {operand(0, "A"), operand(1, "B")});
  return n.number("alpha", 1) == 1 ? product : product * n.number("alpha");
}

Expr fused_gemm(N n) {
  const Expr y = n.as_standard("Gemm", n.inputs())[0];
  const std::string name =
      n.choice("activation", {"", "Elu", "HardSigmoid", "HardSwish", "LeakyRelu", "Relu", "Selu",
                              "Sigmoid", "Softplus", "Softsign", "Tanh", "ThresholdedRelu"});
  return name.empty() ? y : n.as_standard(name, {y}, "activation_")[0];
}

Expr fused_convolution(N n) {
  Expr y = plus_optional(n.as_standard("Conv", {n.input(0), n.input(1), n.optional(2)})[0],
                         n.optional(3));
  const std::string name = n.choice("activation", {"", "Clip", "HardSigmoid", "HardSwish",
                                                   "LeakyRelu", "Relu", "Sigmoid", "Tanh"});
  const auto parameter = [&](std::size_t index) -> double {
    const std::vector<float> all = n.numbers("activation_params");
    if (index >= all.size()) throw Error("its activation_params are too few for ", name);
    return all[index];
  };
  if (name == "Clip") return n.op("clip", {y, parameter(0), parameter(1)});
  if (name == "HardSigmoid") return n.op("clip", {y * parameter(0) + parameter(1), 0, 1});
  if (name == "LeakyRelu") return n.op("leaky_relu", {y, parameter(0)});
  return name.empty() ? y : n.as_standard(name, {y})[0];
}

Expr group_norm(N n) {
  const bool is_last = n.flag("channels_last", true);
  const Expr x = is_last ? channels_first(n, n.input(0)) : n.input(0);
  const Expr normal = normalise_groups(n, x, n.integer("groups"));
  const Expr y = n.flag("activation") ? n.op("silu", {normal}) : normal;
  return is_last ? channels_last(n, y) : y;
}

Expr bias_split_gelu(N n) {
  const Expr sum = n.input(0) + n.input(1);
  const Expr half = floor_divide(n.size(sum, -1), 2);
  return sum.at({Expr::ellipsis(), Expr::slice({}, half)}) *
         n.op("gelu", {sum.at({Expr::ellipsis(), Expr::slice(half)})});
}

}  // namespace

void add_microsoft_layers(Translations& table) {
  const std::vector skip_dtypes = {0, Translations::own_dtype, Translations::own_dtype, 0};
  table.add(
      "SkipLayerNormalization", [](N n) { return skip_normalization(n, true); }, skip_dtypes);
  table.add(
      "SkipSimplifiedLayerNormalization", [](N n) { return skip_normalization(n, false); },
      skip_dtypes);
  table.add_exact("EmbedLayerNormalization", [](N n) {
    return embed(
        n, [&](std::size_t index) { return n.input(index); }, n.optional(8));
  });
  table.add_exact("QEmbedLayerNormalization", embed_quantized);
  table.add("GroupNorm", group_norm);
  table.rename("Gelu", "gelu");
  table.add("BiasGelu", [](N n) { return n.op("gelu", {n.input(0) + n.input(1)}); });
  table.add("FastGelu", [](N n) {
    return n.op("gelu", {plus_optional(n.input(0), n.optional(1)), true});
  });
  table.add("QuickGelu", [](N n) {
    const double alpha = n.number("alpha", 1.702);
    return n.input(0) * n.op("sigmoid", {alpha == 1 ? n.input(0) : n.input(0) * alpha});
  });
  table.add("BiasSplitGelu", bias_split_gelu);
  table.add("BiasAdd", [](N n) { return n.input(0) + n.input(1) + n.input(2); });
  table.add("FusedMatMul", fused_matmul);
  table.add("FusedGemm", fused_gemm);
  table.add("FusedConv", fused_convolution);
  table.add("NhwcConv", [](N n) {
    return channels_last(
        n, n.as_standard("Conv", {channels_first(n, n.input(0)), channels_first(n, n.input(1)),
                                  n.optional(2)})[0]);
  });
}

}  // namespace tsrun::onnx
