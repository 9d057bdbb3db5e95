// Elementwise ops, reductions, products and random values.

#include <cmath>
#include <limits>

#include "formats/onnx/translations.h"

namespace tsrun::onnx {
namespace {

/// Before opset 7, the second operand could be lined up with the first at an axis.
Exprs operands(N n) {
  const bool aligns = n.opset() < 7 && n.flag("broadcast") && n.has("axis");
  return {n.input(0), aligns
                          ? n.op("align", {n.input(1), n.input(0)}, {{"axis", n.integer("axis")}})
                          : n.input(1)};
}

Expr fold_inputs(N n, std::string_view op) {
  Expr result = n.input(0);
  for (std::size_t i = 1; i < n.inputs().size(); ++i) result = n.op(op, {result, n.input(i)});
  return result;
}

Expr scaled(const Expr& x, double factor) { return factor == 1 ? x : x * factor; }

Expr gemm(N n) {
  NodeWriter::Keywords flags;
  if (n.flag("transA")) flags.emplace_back("transpose_a", true);
  if (n.flag("transB")) flags.emplace_back("transpose_b", true);
  const Expr product =
      scaled(n.op("matmul", {n.input(0), n.input(1)}, flags), n.number("alpha", 1));
  return n.optional(2) && n.number("beta", 1) != 0
             ? product + scaled(n.input(2), n.number("beta", 1))
             : product;
}

/// Before opset 11 the bounds are attributes, which default to the largest finite float32.
Expr clip(N n) {
  const Expr& x = n.input(0);
  const auto bound = [&](std::size_t index, std::string_view name, double otherwise) {
    if (n.has(name)) return Expr(n.number(name));
    return n.opset() < 11 ? n.cast_like(otherwise, x) : n.optional(index);
  };
  const Expr low = bound(1, "min", std::numeric_limits<float>::lowest());
  const Expr high = bound(2, "max", std::numeric_limits<float>::max());
  const Expr raised = low ? n.op("maximum", {x, low}) : x;
  return high ? n.op("minimum", {raised, high}) : raised;
}

/// A few tokens each take a copy of their group's weights. Many are multiplied by all groups.
Expr grouped_matmul(N n) {
  const Expr& x = n.input(0);
  const Expr& weights = n.input(1);
  const Expr& groups = n.input(2);
  const Expr all = Expr::slice();
  const NodeWriter::Keywords flags = {{"transpose_b", n.flag("transB")}};
  const Expr by_copies =
      n.op("matmul", {x.at({all, {}, {}}), n.op("gather", {weights, groups})}, flags)
          .at({all, all, 0});
  const Expr by_all =
      n.op("gather", {n.op("moveaxis", {n.op("matmul", {x, weights}, flags), 0, 1}), groups},
           {{"axis", 1}, {"batch_dims", 1}});
  const Expr y =
      n.op("cond", {n.op("size", {groups, DType::Int64}) < n.size(weights, 0), by_copies, by_all});
  return n.optional(3) ? y + n.op("gather", {n.input(3), groups}) : y;
}

/// A shift that is negative, or by the width or more, leaves only the sign. The registry's stop
/// short of the width, so it is made in two halves.
Expr bit_shift(N n) {
  if (!n.has("direction")) throw Error("its attribute 'direction' is missing");
  const std::string op = n.choice("direction", {"left", "right"}) + "_shift";
  const Expr places = n.where(n.input(1) < 0, 64, n.input(1));
  const Expr half = floor_divide(places, 2);
  return n.op(op, {n.op(op, {n.input(0), half}), places - half});
}

NodeWriter::Keywords cast_options(N n) {
  if (n.choice("round_mode", {"up", "down", "nearest"}) != "up") throw n.unsupported("round_mode");
  return n.flag("saturate", true) ? NodeWriter::Keywords()
                                  : NodeWriter::Keywords{{"saturate", false}};
}

Expr cumulative(N n, std::string_view op) {
  return n.op(
      op, {n.input(0)},
      {{"axis", n.input(1)}, {"exclusive", n.flag("exclusive")}, {"reverse", n.flag("reverse")}});
}

/// Before opset 13 it worked on all axes from `axis` on, as one.
Expr along_axis(N n, const std::function<Expr(const Expr&, std::int64_t)>& formula) {
  const Expr& x = n.input(0);
  const std::int64_t axis = n.integer("axis", n.opset() < 13 ? 1 : -1);
  if (n.opset() >= 13 || axis == -1) return formula(x, axis);
  const Expr shape = n.shape(x);
  const Expr rows =
      n.reshape(x, n.concat({shape[Expr::slice({}, axis)],
                             Expr::list({n.op("prod", {shape[Expr::slice(axis)]})})}));
  return n.reshape(formula(rows, -1), shape);
}

Expr hardmax(N n, const Expr& x, std::int64_t axis) {
  return n.cast_like(
      n.op("one_hot", {n.op("argmax", {x}, {{"axis", axis}}), n.size(x, axis)}, {{"axis", axis}}),
      x);
}

/// `reduce` applies a registry reduction with the node's axes.
using Reducer = std::function<Expr(std::string_view op, const Expr& x)>;

void add_reduction(Translations& table, std::string_view name,
                   Expr (*formula)(N, const Expr& x, const Reducer& reduce)) {
  table.add(name, [=](N n) {
    const Expr& x = n.input(0);
    Expr axes = n.input_or_attribute(1, "axes", 13);
    const Tensor* known = n.constant(axes);
    // No axes mean all of them, unless they are to mean none.
    if (n.flag("noop_with_empty_axes")) {
      if (!axes) axes = Ints();
    } else if (known != nullptr && known->count() == 0) {
      axes = {};
    } else if (axes && known == nullptr) {
      axes = n.op("cond", {n.op("size", {axes}) > 0, axes, axes_from(n, x, 0)});
    }
    return formula(n, x, [&](std::string_view op, const Expr& of) {
      return n.op(op, {of}, {{"axis", axes}, {"keepdims", n.flag("keepdims", true)}});
    });
  });
}

/// Ops that need floats take integers in ONNX, and give them back.
Expr by_way_of_floats(N n, const Expr& x, const std::function<Expr(const Expr&)>& formula) {
  return n.cast_like(formula(n.op("as_float", {x})), x);
}

void add_reductions(Translations& table) {
  using R = const Reducer&;
  using X = const Expr&;
  add_reduction(table, "ReduceSum", [](N, X x, R reduce) { return reduce("sum", x); });
  add_reduction(table, "ReduceProd", [](N, X x, R reduce) { return reduce("prod", x); });
  add_reduction(table, "ReduceMax", [](N, X x, R reduce) { return reduce("max", x); });
  add_reduction(table, "ReduceMin", [](N, X x, R reduce) { return reduce("min", x); });
  add_reduction(table, "ReduceSumSquare", [](N, X x, R reduce) { return reduce("sum", x * x); });
  add_reduction(table, "ReduceL1",
                [](N n, X x, R reduce) { return reduce("sum", n.op("abs", {x})); });
  add_reduction(table, "ReduceMean", [](N n, X x, R reduce) {
    return by_way_of_floats(n, x, std::bind_front(reduce, "mean"));
  });
  add_reduction(table, "ReduceL2", [](N n, X x, R reduce) {
    return by_way_of_floats(n, x, std::bind_front(reduce, "norm"));
  });
  add_reduction(table, "ReduceLogSumExp", [](N n, X x, R reduce) {
    return by_way_of_floats(n, x, std::bind_front(reduce, "reduce_logsumexp"));
  });
  add_reduction(table, "ReduceLogSum", [](N n, X x, R reduce) {
    return by_way_of_floats(n, x, [&](X floats) { return n.op("log", {reduce("sum", floats)}); });
  });
}

Expr position(N n, std::string_view op) {
  const std::int64_t axis = n.integer("axis", 0);
  const bool takes_last = n.flag("select_last_index");
  const Expr x = takes_last ? n.op("reverse", {n.input(0)}, {{"axis", axis}}) : n.input(0);
  const Expr found = n.op(op, {x}, {{"axis", axis}, {"keepdims", n.flag("keepdims", true)}});
  return takes_last ? n.size(x, axis) - 1 - found : found;
}

Exprs top_k(N n) {
  const Expr k = n.opset() < 10 ? Expr(n.integer("k")) : n.input(1);
  const std::int64_t axis = n.integer("axis", -1);
  const Expr& x = n.input(0);
  if (axis == -1 && n.flag("largest", true))
    return results_of(n.op("top_k", {x, k}, {{"index_type", DType::Int64}}), 2);
  const Expr order =
      n.op("argsort", {x},
           {{"axis", axis}, {"direction", n.flag("largest", true) ? "DESCENDING" : "ASCENDING"}});
  const Expr first =
      n.cast(n.op("gather", {order, n.op("range", {n.reshape(k, Ints())})}, {{"axis", axis}}),
             DType::Int64);
  return {n.op("take_along_axis", {x, first}, {{"axis", axis}}), first};
}

Expr seed_of(N n) {
  if (!n.has("seed")) return {};
  if (std::isnan(n.number("seed"))) throw Error("its seed is NaN");
  return static_cast<std::int64_t>(std::clamp(n.number("seed"), -1e18, 1e18));
}

/// Without `like`, the shape is an attribute.
Expr random(N n, bool is_normal, const Expr& like) {
  const Expr shape = like ? n.shape(like) : Expr(n.integers("shape").value_or(Ints()));
  const Exprs range = is_normal ? Exprs{n.number("mean", 0), n.number("scale", 1)}
                                : Exprs{n.number("low", 0), n.number("high", 1)};
  const Expr values =
      n.op(is_normal ? "normal" : "uniform",
           {shape, range[0], range[1], n.dtype("dtype", DType::Float32), seed_of(n)});
  return like && !n.has("dtype") ? n.cast_like(values, like) : values;
}

Expr bernoulli(N n) {
  const Expr& p = n.input(0);
  const Expr drawn =
      n.op("uniform", {n.shape(p)}, {{"seed", seed_of(n)}}) < n.cast(p, DType::Float32);
  return n.has("dtype") ? n.cast(drawn, n.dtype("dtype")) : n.cast_like(drawn, p);
}

Exprs dropout(N n) {
  const Expr& x = n.input(0);
  if (!n.optional(2))
    return n.output_count() == 1 ? Exprs{x}
                                 : Exprs{x, n.opset() < 10 ? n.op("ones_like", {x})
                                                           : n.op("ones_like", {x, DType::Bool})};
  const Expr rate =
      n.where(n.reshape(n.input(2), Ints()), n.reshape(n.input_or(1, 0.5), Ints()), 0);
  const Expr seed = n.has("seed") ? Expr(n.integer("seed")) : Expr();
  const Expr factors = n.op("dropout", {n.op("ones_like", {x})}, {{"rate", rate}, {"seed", seed}});
  return {x * factors, factors > 0};
}

Expr gelu(N n) {
  return n.op("gelu", {n.input(0), n.choice("approximate", {"none", "tanh"}) == "tanh"});
}

Expr swish(N n) { return n.input(0) * n.op("sigmoid", {scaled(n.input(0), n.number("alpha", 1))}); }

/// The two do not broadcast.
Expr gated(N n, const Expr& gate) {
  return gate * n.op("ensure_shape", {n.input(1), n.shape(gate)});
}

void add_activations(Translations& table) {
  const auto elu = [](N n, double alpha) {
    return n.where(n.input(0) > 0, n.input(0),
                   scaled(n.op("expm1", {n.op("minimum", {n.input(0), 0})}), alpha));
  };
  table.add("Elu", [=](N n) { return elu(n, n.number("alpha", 1)); });
  table.add("Selu", [=](N n) {
    return elu(n, n.number("alpha", 1.6732632423543772)) * n.number("gamma", 1.0507009873554805);
  });
  table.add("Celu", [](N n) {
    const double alpha = n.number("alpha", 1);
    return n.where(n.input(0) > 0, n.input(0),
                   n.op("expm1", {n.op("minimum", {n.input(0), 0}) / alpha}) * alpha);
  });
  table.add("LeakyRelu", [](N n) {
    return n.op("leaky_relu", {n.input(0), n.number("alpha", 0.01)});
  });
  table.add("PRelu", [](N n) {
    const Expr& x = n.input(0);
    return n.where(x < 0, x * (n.opset() < 7 ? per_channel(n, n.input(1), x) : n.input(1)), x);
  });
  table.add("ThresholdedRelu",
            [](N n) { return n.where(n.input(0) > n.number("alpha", 1), n.input(0), 0); });
  table.add("HardSigmoid", [](N n) {
    return n.op("clip", {n.input(0) * n.number("alpha", 0.2) + n.number("beta", 0.5), 0, 1});
  });
  table.add_exact("Gelu", gelu);
  table.add("Swish", swish);
  table.add("GeGLU", [](N n) { return gated(n, gelu(n)); });
  table.add("SwiGLU", [](N n) { return gated(n, swish(n)); });
  table.add("Shrink", [](N n) {
    return by_way_of_floats(n, n.input(0), [&](const Expr& x) {
      const double limit = n.number("lambd", 0.5);
      const double bias = n.number("bias", 0);
      return n.where(x < -limit, x + bias, n.where(x > limit, x - bias, 0));
    });
  });
  for (const auto& names :
       {std::pair("Softmax", "softmax"), std::pair("LogSoftmax", "log_softmax")}) {
    table.add_exact(names.first, [op = names.second](N n) {
      return along_axis(n, [&](const Expr& x, std::int64_t axis) {
        return n.op(op, {x}, {{"axis", axis}});
      });
    });
  }
  table.add_exact("Hardmax",
                  [](N n) { return along_axis(n, std::bind_front(hardmax, std::cref(n))); });
}

}  // namespace

void add_math_translations(Translations& table) {
  using Names = std::pair<std::string_view, std::string_view>;
  for (const auto& [op, as] : std::initializer_list<Names>{{"Abs", "abs"},
                                                           {"Neg", "negative"},
                                                           {"Floor", "floor"},
                                                           {"Ceil", "ceil"},
                                                           {"Round", "round"},
                                                           {"Sqrt", "sqrt"},
                                                           {"Exp", "exp"},
                                                           {"Log", "log"},
                                                           {"Log1p", "log1p"},
                                                           {"Expm1", "expm1"},
                                                           {"Reciprocal", "reciprocal"},
                                                           {"Sin", "sin"},
                                                           {"Cos", "cos"},
                                                           {"Tan", "tan"},
                                                           {"Asin", "asin"},
                                                           {"Acos", "acos"},
                                                           {"Atan", "atan"},
                                                           {"Sinh", "sinh"},
                                                           {"Cosh", "cosh"},
                                                           {"Tanh", "tanh"},
                                                           {"Asinh", "asinh"},
                                                           {"Acosh", "acosh"},
                                                           {"Atanh", "atanh"},
                                                           {"Erf", "erf"},
                                                           {"Relu", "relu"},
                                                           {"Sigmoid", "sigmoid"},
                                                           {"Softplus", "softplus"},
                                                           {"Softsign", "softsign"},
                                                           {"Mish", "mish"},
                                                           {"HardSwish", "hard_swish"},
                                                           {"Not", "logical_not"},
                                                           {"BitwiseNot", "invert"},
                                                           {"IsNaN", "is_nan"},
                                                           {"Where", "where"},
                                                           {"MatMul", "matmul"},
                                                           {"Det", "det"}}) {
    table.rename(op, as);
  }
  for (const Names& names : std::initializer_list<Names>{{"Add", "add"},
                                                         {"Sub", "subtract"},
                                                         {"Mul", "multiply"},
                                                         {"Equal", "equal"},
                                                         {"Less", "less"},
                                                         {"Greater", "greater"},
                                                         {"LessOrEqual", "less_equal"},
                                                         {"GreaterOrEqual", "greater_equal"},
                                                         {"And", "logical_and"},
                                                         {"Or", "logical_or"},
                                                         {"Xor", "logical_xor"},
                                                         {"BitwiseAnd", "bitwise_and"},
                                                         {"BitwiseOr", "bitwise_or"},
                                                         {"BitwiseXor", "bitwise_xor"}}) {
    table.add_exact(names.first, [op = names.second](N n) { return n.op(op, operands(n)); });
  }
  table.add_exact("Div", [](N n) { return n.op("div", operands(n), {{"truncate", true}}); });
  table.add_exact(
      "Mod", [](N n) { return n.op(n.flag("fmod") ? "truncatemod" : "floormod", n.inputs()); });
  table.add_exact("Pow",
                  [](N n) { return n.op(n.opset() < 12 ? "pow" : "mixed_pow", operands(n)); });
  table.add_exact("BitShift", bit_shift);
  table.add_exact("Sign", [](N n) {
    return n.where(equal(n.input(0), n.input(0)), n.op("sign", {n.input(0)}), n.input(0));
  });
  table.add_exact("IsInf", [](N n) {
    const Expr is_positive = n.input(0) > 0;
    return n.op("is_inf", {n.input(0)}) &
           n.where(is_positive, n.flag("detect_positive", true), n.flag("detect_negative", true));
  });
  table.add_exact("Max", [](N n) { return fold_inputs(n, "maximum"); });
  table.add_exact("Min", [](N n) { return fold_inputs(n, "minimum"); });
  table.add("Sum", [](N n) { return fold_inputs(n, "add"); });
  table.add("Mean", [](N n) { return fold_inputs(n, "add") / n.inputs().size(); });
  table.add_exact("Clip", clip);
  table.add_exact("Cast", [](N n) {
    return n.op("cast", {n.input(0), n.dtype("to")}, cast_options(n));
  });
  table.add_exact("CastLike", [](N n) {
    return n.op("cast_like", {n.input(0), n.input(1)}, cast_options(n));
  });
  table.add_exact("BitCast", [](N n) { return n.op("bitcast", {n.input(0), n.dtype("to")}); });
  table.add("Gemm", gemm);
  table.add("GroupedMatMul", grouped_matmul);
  table.add("Einsum", [](N n) {
    return n.op("einsum", {n.text("equation"), Expr::list(n.inputs())});
  });
  table.add_exact("ArgMax", [](N n) { return position(n, "argmax"); });
  table.add_exact("ArgMin", [](N n) { return position(n, "argmin"); });
  table.add_exact("TopK", top_k);
  table.add_exact("CumSum", [](N n) { return cumulative(n, "cumsum"); });
  table.add_exact("CumProd", [](N n) { return cumulative(n, "cumprod"); });
  table.add_exact("LogCumSumExp", [](N n) {
    return n.op("cumulative_logsumexp", {n.input(0)}, {{"axis", n.integer("axis", 0)}});
  });
  table.add_exact("RandomNormal", [](N n) { return random(n, true, {}); });
  table.add_exact("RandomUniform", [](N n) { return random(n, false, {}); });
  table.add_exact("RandomNormalLike", [](N n) { return random(n, true, n.input(0)); });
  table.add_exact("RandomUniformLike", [](N n) { return random(n, false, n.input(0)); });
  table.add_exact("Multinomial", [](N n) {
    return n.op("categorical", {n.input(0), n.integer("sample_size", 1),
                                n.dtype("dtype", DType::Int32), seed_of(n)});
  });
  table.add_exact("Bernoulli", bernoulli);
  table.add("Dropout", dropout);
  add_activations(table);
  add_reductions(table);
}

}  // namespace tsrun::onnx
