// Elementwise ops, reductions, products and random values.

#include <cmath>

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

Expr clip(N n) {
  const auto bound = [&](std::size_t index, std::string_view name) {
    return n.has(name) ? Expr(n.number(name)) : n.optional(index);
  };
  const Expr raised = bound(1, "min") ? n.op("maximum", {n.input(0), bound(1, "min")}) : n.input(0);
  return bound(2, "max") ? n.op("minimum", {raised, bound(2, "max")}) : raised;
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
      if (!axes) axes = Dims();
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
      n.cast(n.op("gather", {order, n.op("range", {n.reshape(k, Dims())})}, {{"axis", axis}}),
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
  const Expr shape = like ? n.shape(like) : Expr(n.integers("shape").value_or(Dims()));
  const Exprs range = is_normal ? Exprs{n.number("mean", 0), n.number("scale", 1)}
                                : Exprs{n.number("low", 0), n.number("high", 1)};
  const Expr values =
      n.op(is_normal ? "normal" : "uniform",
           {shape, range[0], range[1], n.dtype("dtype", DType::Float32), seed_of(n)});
  return like && !n.has("dtype") ? n.cast_like(values, like) : values;
}

Expr bernoulli(N n) {
  const Expr& p = n.input(0);
  const Expr drawn = n.cast_like(n.op("uniform", {n.shape(p)}, {{"seed", seed_of(n)}}), p) < p;
  return n.has("dtype") ? n.cast(drawn, n.dtype("dtype")) : n.cast_like(drawn, p);
}

Exprs dropout(N n) {
  const Expr& x = n.input(0);
  if (!n.optional(2))
    return n.output_count() == 1 ? Exprs{x}
                                 : Exprs{x, n.opset() < 10 ? n.op("ones_like", {x})
                                                           : n.op("ones_like", {x, DType::Bool})};
  const Expr rate =
      n.where(n.reshape(n.input(2), Dims()), n.reshape(n.input_or(1, 0.5), Dims()), 0);
  const Expr seed = n.has("seed") ? Expr(n.integer("seed")) : Expr();
  const Expr factors = n.op("dropout", {n.op("ones_like", {x})}, {{"rate", rate}, {"seed", seed}});
  return {x * factors, factors > 0};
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
    return n.op("elu", {n.input(0) / n.number("alpha", 1)}) * n.number("alpha", 1);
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
  table.add("Gelu", [](N n) {
    return n.op("gelu", {n.input(0), n.text("approximate", "none") == "tanh"});
  });
  table.add("Swish", [](N n) {
    return n.input(0) * n.op("sigmoid", {scaled(n.input(0), n.number("alpha", 1))});
  });
  table.add("Shrink", [](N n) {
    return by_way_of_floats(n, n.input(0), [&](const Expr& x) {
      return n.where(n.op("abs", {x}) > n.number("lambd", 0.5),
                     x - n.op("sign", {x}) * n.number("bias", 0), 0);
    });
  });
  for (const auto& names :
       {std::pair("Softmax", "softmax"), std::pair("LogSoftmax", "log_softmax")}) {
    table.add(names.first, [op = names.second](N n) {
      return along_axis(n, [&](const Expr& x, std::int64_t axis) {
        return n.op(op, {x}, {{"axis", axis}});
      });
    });
  }
  table.add("Hardmax", [](N n) { return along_axis(n, std::bind_front(hardmax, std::cref(n))); });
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
                                                           {"CastLike", "cast_like"},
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
    table.add(names.first, [op = names.second](N n) { return n.op(op, operands(n)); });
  }
  table.add("Div", [](N n) { return n.op("div", operands(n), {{"truncate", true}}); });
  table.add("Mod",
            [](N n) { return n.op(n.flag("fmod") ? "truncatemod" : "floormod", n.inputs()); });
  table.add("Pow", [](N n) {
    return n.op(
        "pow", {n.input(0), n.opset() < 12 ? operands(n)[1] : n.cast_like(n.input(1), n.input(0))});
  });
  table.add("BitShift", [](N n) {
    // A shift by the width or more leaves nothing, so it is made in two halves.
    const std::string_view op = n.text("direction") == "LEFT" ? "left_shift" : "right_shift";
    const Expr half = floor_divide(n.input(1), 2);
    return n.op(op, {n.op(op, {n.input(0), half}), n.input(1) - half});
  });
  table.add("Sign", [](N n) {
    return n.where(equal(n.input(0), n.input(0)), n.op("sign", {n.input(0)}), n.input(0));
  });
  table.add("IsInf", [](N n) {
    const Expr is_positive = n.input(0) > 0;
    return n.op("is_inf", {n.input(0)}) &
           n.where(is_positive, n.flag("detect_positive", true), n.flag("detect_negative", true));
  });
  table.add("Max", [](N n) { return fold_inputs(n, "maximum"); });
  table.add("Min", [](N n) { return fold_inputs(n, "minimum"); });
  table.add("Sum", [](N n) { return fold_inputs(n, "add"); });
  table.add("Mean", [](N n) { return fold_inputs(n, "add") / n.inputs().size(); });
  table.add("Clip", clip);
  table.add("Cast", [](N n) { return n.cast(n.input(0), n.dtype("to")); });
  table.add("Gemm", gemm);
  table.add("Einsum", [](N n) {
    return n.op("einsum", {n.text("equation"), Expr::list(n.inputs())});
  });
  table.add("ArgMax", [](N n) { return position(n, "argmax"); });
  table.add("ArgMin", [](N n) { return position(n, "argmin"); });
  table.add("TopK", top_k);
  table.add("CumSum", [](N n) {
    return n.op(
        "cumsum", {n.input(0)},
        {{"axis", n.input(1)}, {"exclusive", n.flag("exclusive")}, {"reverse", n.flag("reverse")}});
  });
  table.add("RandomNormal", [](N n) { return random(n, true, {}); });
  table.add("RandomUniform", [](N n) { return random(n, false, {}); });
  table.add("RandomNormalLike", [](N n) { return random(n, true, n.input(0)); });
  table.add("RandomUniformLike", [](N n) { return random(n, false, n.input(0)); });
  table.add("Multinomial", [](N n) {
    return n.op("categorical", {n.input(0), n.integer("sample_size", 1),
                                n.dtype("dtype", DType::Int32), seed_of(n)});
  });
  table.add("Bernoulli", bernoulli);
  table.add("Dropout", dropout);
  add_activations(table);
  add_reductions(table);
}

}  // namespace tsrun::onnx
