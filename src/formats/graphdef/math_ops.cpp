// Elementwise ops and their gradients, reductions, products and random values.

#include "formats/graphdef/translations.h"

namespace tsrun::graphdef {
namespace {

Expr truncated_quotient(N n, const Expr& x, const Expr& y) {
  return n.op("div", {x, y}, {{"truncate", true}});
}

Expr sign(N n) {
  const Expr x = n.input(0);
  const Expr result = n.op("sign", {x});
  return is_float(n.dtype()) ? n.where(n.op("is_nan", {x}), x, result) : result;
}

Expr cast(N n) {
  const DType to = n.dtype("DstT");
  const DType from = n.flag("Truncate") ? n.dtype("SrcT") : to;
  if (is_float(from) && is_float(to) && size_of(to) < size_of(from))
    throw TfNode::unsupported("Truncate");
  return n.cast(n.input(0), to);
}

/// For an op that only rounds floats.
void add_rounding(Translations& table, Translations::Names ops, std::string_view as) {
  table.add(ops, [=](N n) { return n.op(is_float(n.dtype()) ? as : "identity", n.inputs()); });
}

/// Its inputs do not broadcast.
Expr add_n(N n) {
  Exprs terms = {n.input(0)};
  for (const Expr& term : n.inputs(1)) terms.push_back(n.ensure_shape(term, n.shape(terms[0])));
  return n.op("add_n", {Expr::list(terms)});
}

/// The condition has the operands' shape, or is a scalar, or picks rows.
Expr select(N n) {
  const Expr shape = n.shape(n.input(1));
  const Expr mask = n.ensure_shape(n.input(0), shape[Expr::slice({}, n.rank(n.input(0)))]);
  return n.where(n.op("align", {mask, n.input(1)}, {{"axis", 0}}), n.input(1),
                 n.ensure_shape(n.input(2), shape));
}

/// It may be asked to take shapes that do not broadcast as unequal.
Expr compare(N n, bool is_equal) {
  Expr compared = n.op(is_equal ? "equal" : "not_equal", n.inputs());
  if (n.flag("incompatible_shape_error", true)) return compared;
  const Expr shared = n.op("minimum", {n.rank(n.input(0)), n.rank(n.input(1))});
  const auto last_sizes = [&](const Expr& x) {
    return n.shape(x)[Expr::slice(n.rank(x) - shared)];
  };
  const Expr a = last_sizes(n.input(0));
  const Expr b = last_sizes(n.input(1));
  return n.op("cond", {n.op("all", {equal(a, b) | equal(a, 1) | equal(b, 1)}), compared,
                       Tensor::scalar(!is_equal)});
}

/// Rounds to one of 2^num_bits levels between two limits, which are moved so that 0 is a level.
Expr fake_quantize(N n, const Expr& low, const Expr& high) {
  const std::int64_t bits = n.integer("num_bits", 8);
  if (bits < 2 || bits > 16) throw Error("its num_bits must be from 2 to 16, not ", bits);
  const int steps = (1 << bits) - (n.flag("narrow_range") ? 2 : 1);
  const auto level = [&](const Expr& x) {
    return n.op("floor", {n.op("clip_by_value", {x, 0, steps}) + 0.5});
  };
  const Expr step = (high - low) / steps;
  const Expr start = -level(-low / step) * step;
  return n.where(equal(low, 0) & equal(high, 0), 0,
                 level((n.input(0) - start) * (1 / step)) * step + start);
}

Expr reduce(N n, std::string_view op, const Expr& x) {
  NodeWriter::Keywords keywords = {{"axis", n.input(1)}};
  if (n.flag("keep_dims")) keywords.emplace_back("keepdims", true);
  return n.op(op, {x}, keywords);
}

/// That of integers is truncated, from a sum that is wide enough not to wrap.
Expr mean(N n) {
  const Expr x = n.input(0);
  if (!is_integer(n.dtype())) return reduce(n, "reduce_mean", x);
  const DType wide = is_signed_integer(n.dtype()) ? DType::Int64 : DType::UInt64;
  const Expr sum = reduce(n, "reduce_sum", n.cast(x, wide));
  const Expr count = n.op("prod", {n.shape(x)[n.input(1)]});
  return n.cast_like(truncated_quotient(n, sum, n.cast(n.op("maximum", {count, 1}), wide)), x);
}

Expr product(N n, const Expr& a, const Expr& b, std::string_view first, std::string_view second) {
  NodeWriter::Keywords flags;
  if (n.flag(first)) flags.emplace_back("transpose_a", true);
  if (n.flag(second)) flags.emplace_back("transpose_b", true);
  return n.op("matmul", {a, b}, flags);
}

Expr matrix(N n, std::size_t index) {
  const Tensor* known = n.constant(n.input(index));
  return known != nullptr && known->rank() == 2 ? n.input(index)
                                                : n.ensure_shape(n.input(index), Ints{-1, -1});
}

char unused_label(const std::string& equation) {
  for (char label = 'A'; label <= 'Z'; ++label) {
    if (equation.find(label) == std::string::npos) return label;
  }
  throw Error("its equation has too many labels");
}

/// A label may be repeated in the result, which then has its values on that diagonal.
Expr einsum(N n) {
  const std::string equation = n.text("equation");
  const std::size_t arrow = equation.find("->");
  if (arrow == std::string::npos) throw Error("its equation needs a '->'");
  std::string terms = equation.substr(0, arrow);
  std::string result;
  Exprs operands = n.inputs();
  for (char label : equation.substr(arrow + 2)) {
    if (label != '.' && label != ' ' && result.find(label) != std::string::npos) {
      const Expr along =
          n.op("einsum", {cat(equation.substr(0, arrow + 2), label), Expr::list(n.inputs())});
      operands.push_back(n.cast_like(n.op("eye", {n.size(along, 0)}), along));
      terms += cat(",", label);
      label = unused_label(terms);
      terms += label;
    }
    result += label;
  }
  return n.op("einsum", {cat(terms, "->", result), Expr::list(operands)});
}

/// Unlike range(), it refuses a limit on the wrong side of the start.
Expr range(N n) {
  const Expr start = n.input(0);
  const Expr limit = n.input(1);
  const Expr delta = n.input(2);
  n.require(~n.where(delta > 0, start > limit, start < limit), "delta leads away from limit");
  return n.op("range", {start, limit, delta});
}

Expr seed_of(N n) {
  const auto mixed = static_cast<std::uint64_t>(n.integer("seed", 0)) * 1'000'003 +
                     static_cast<std::uint64_t>(n.integer("seed2", 0));
  return mixed == 0 ? Expr() : Expr(mixed);
}

void add_random(Translations& table, std::string_view op, std::string_view as) {
  table.add({op}, [=](N n) {
    return n.op(as, {n.input(0)},
                {{"dtype", n.dtype("dtype", DType::Float32)}, {"seed", seed_of(n)}});
  });
}

void add_elementwise(Translations& table) {
  table.rename({{"Abs", "abs"},
                {"Acos", "acos"},
                {"Acosh", "acosh"},
                {"Asin", "asin"},
                {"Asinh", "asinh"},
                {"Atan", "atan"},
                {"Atan2", "atan2"},
                {"Atanh", "atanh"},
                {"Cos", "cos"},
                {"Cosh", "cosh"},
                {"Erf", "erf"},
                {"Erfc", "erfc"},
                {"Exp", "exp"},
                {"Expm1", "expm1"},
                {"Inv", "reciprocal"},
                {"Reciprocal", "reciprocal"},
                {"Log", "log"},
                {"Log1p", "log1p"},
                {"Neg", "negative"},
                {"Rsqrt", "rsqrt"},
                {"Sin", "sin"},
                {"Sinh", "sinh"},
                {"Sqrt", "sqrt"},
                {"Square", "square"},
                {"Tan", "tan"},
                {"Tanh", "tanh"},
                {"Sigmoid", "sigmoid"},
                {"Relu", "relu"},
                {"Relu6", "relu6"},
                {"Elu", "elu"},
                {"Selu", "selu"},
                {"Softplus", "softplus"},
                {"Softsign", "softsign"},
                {"IsFinite", "is_finite"},
                {"IsInf", "is_inf"},
                {"IsNan", "is_nan"},
                {"AddV2", "add"},
                {"Sub", "subtract"},
                {"Mul", "multiply"},
                {"DivNoNan", "divide_no_nan"},
                {"MulNoNan", "multiply_no_nan"},
                {"Xdivy", "xdivy"},
                {"Xlogy", "xlogy"},
                {"Xlog1py", "xlog1py"},
                {"FloorDiv", "floordiv"},
                {"FloorMod", "floormod"},
                {"Mod", "truncatemod"},
                {"TruncateMod", "truncatemod"},
                {"TruncateDiv", "truncatediv"},
                {"Pow", "pow"},
                {"Maximum", "maximum"},
                {"Minimum", "minimum"},
                {"SquaredDifference", "squared_difference"},
                {"ClipByValue", "clip_by_value"},
                {"Less", "less"},
                {"LessEqual", "less_equal"},
                {"Greater", "greater"},
                {"GreaterEqual", "greater_equal"},
                {"LogicalAnd", "logical_and"},
                {"LogicalOr", "logical_or"},
                {"LogicalNot", "logical_not"},
                {"Invert", "invert"},
                {"BitwiseAnd", "bitwise_and"},
                {"BitwiseOr", "bitwise_or"},
                {"BitwiseXor", "bitwise_xor"},
                {"LeftShift", "left_shift"},
                {"RightShift", "right_shift"},
                {"SelectV2", "where"},
                {"StopGradient", "stop_gradient"},
                {"PreventGradient", "stop_gradient"}});
  add_rounding(table, {"Floor"}, "floor");
  add_rounding(table, {"Ceil"}, "ceil");
  add_rounding(table, {"Round", "Rint"}, "round");
  table.add({"Add"}, [](N n) {
    return n.dtype("T", DType::Float32) == DType::String
               ? n.op("string_join", {Expr::list(n.inputs())})
               : n.op("add", n.inputs());
  });
  table.add({"Div", "RealDiv"}, [](N n) {
    return is_float(n.dtype()) ? n.input(0) / n.input(1)
                               : truncated_quotient(n, n.input(0), n.input(1));
  });
  table.add({"Equal"}, [](N n) { return compare(n, true); });
  table.add({"NotEqual"}, [](N n) { return compare(n, false); });
  table.add({"FakeQuantWithMinMaxArgs"}, [](N n) {
    return fake_quantize(n, n.cast(n.number("min", -6), DType::Float32),
                         n.cast(n.number("max", 6), DType::Float32));
  });
  table.add({"FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel"},
            [](N n) { return fake_quantize(n, n.input(1), n.input(2)); });
  table.add({"Sign"}, sign);
  table.add({"AddN", "AccumulateNV2"}, add_n);
  table.add({"Select"}, select);
  table.add({"Cast"}, cast);
  table.add({"LeakyRelu"}, rounding_once([](N n) {
              return n.op("leaky_relu", {n.input(0), n.number("alpha", 0.2)});
            }));
  table.add({"ApproximateEqual"}, [](N n) {
    return n.op("abs", {n.input(0) - n.input(1)}) < n.number("tolerance", 1e-5);
  });
}

void add_gradients(Translations& table) {
  using Formula = Expr (*)(N, const Expr&, const Expr&);
  const auto add = [&](Translations::Names ops, Formula formula) {
    table.add(ops, rounding_once([=](N n) { return formula(n, n.input(0), n.input(1)); }));
  };
  // These take the forward op's result, and then the gradient.
  add({"TanhGrad"}, [](N, const Expr& y, const Expr& g) { return g * (1 - y * y); });
  add({"SigmoidGrad"}, [](N, const Expr& y, const Expr& g) { return g * y * (1 - y); });
  add({"SqrtGrad"}, [](N, const Expr& y, const Expr& g) { return g * 0.5 / y; });
  add({"RsqrtGrad"}, [](N, const Expr& y, const Expr& g) { return g * -0.5 * y * y * y; });
  add({"ReciprocalGrad", "InvGrad"}, [](N, const Expr& y, const Expr& g) { return -g * y * y; });
  // These take the gradient, and then the forward op's input or result.
  add({"ReluGrad"}, [](N n, const Expr& g, const Expr& x) { return n.where(x > 0, g, 0); });
  add({"Relu6Grad"},
      [](N n, const Expr& g, const Expr& x) { return n.where((x > 0) & (x < 6), g, 0); });
  add({"LeakyReluGrad"}, [](N n, const Expr& g, const Expr& x) {
    return n.where(x > 0, g, g * n.number("alpha", 0.2));
  });
  add({"EluGrad"},
      [](N n, const Expr& g, const Expr& y) { return n.where(y < 0, g * (y + 1), g); });
  add({"SeluGrad"}, [](N n, const Expr& g, const Expr& y) {
    constexpr double scale = 1.0507009873554805;
    constexpr double scaled_alpha = 1.7580993408473768;
    return n.where(y < 0, g * (y + scaled_alpha), g * scale);
  });
  add({"SoftplusGrad"}, [](N n, const Expr& g, const Expr& x) { return g * n.op("sigmoid", {x}); });
  add({"SoftsignGrad"},
      [](N n, const Expr& g, const Expr& x) { return g / n.op("square", {1 + n.op("abs", {x})}); });
}

void add_reductions(Translations& table) {
  using Row = std::pair<std::string_view, std::string_view>;
  for (const Row& row :
       {Row{"Sum", "reduce_sum"}, Row{"Prod", "reduce_prod"}, Row{"Max", "reduce_max"},
        Row{"Min", "reduce_min"}, Row{"All", "reduce_all"}, Row{"Any", "reduce_any"},
        Row{"EuclideanNorm", "reduce_euclidean_norm"}}) {
    table.add({row.first}, [=](N n) { return reduce(n, row.second, n.input(0)); });
  }
  table.add({"Mean"}, mean);
  for (const Row& row : {Row{"ArgMax", "argmax"}, Row{"ArgMin", "argmin"}}) {
    table.add({row.first}, [=](N n) {
      return n.op(row.second, {n.input(0)},
                  {{"axis", n.input(1)}, {"output_type", n.dtype("output_type", DType::Int64)}});
    });
  }
  for (const Row& row : {Row{"Cumsum", "cumsum"}, Row{"Cumprod", "cumprod"}}) {
    table.add({row.first}, [=](N n) {
      return n.op(row.second, {n.input(0)},
                  {{"axis", n.input(1)},
                   {"exclusive", n.flag("exclusive")},
                   {"reverse", n.flag("reverse")}});
    });
  }
  table.add_several(
      {"TopK", "TopKV2"},
      [](N n) {
        return results_of(
            n.op("top_k", {n.input(0), n.has("k") ? Expr(n.integer("k")) : n.input(1)},
                 {{"index_type", n.dtype("index_type", DType::Int32)}}),
            2);
      },
      {"values", "indices"});
  table.add({"InTopK", "InTopKV2"}, [](N n) {
    return n.op("in_top_k",
                {n.input(1), n.input(0), n.has("k") ? Expr(n.integer("k")) : n.input(2)});
  });
}

}  // namespace

void add_math_translations(Translations& table) {
  add_elementwise(table);
  add_gradients(table);
  add_reductions(table);
  table.add({"MatMul"}, [](N n) {
    return product(n, matrix(n, 0), matrix(n, 1), "transpose_a", "transpose_b");
  });
  table.add({"BatchMatMul", "BatchMatMulV2"},
            [](N n) { return product(n, n.input(0), n.input(1), "adj_x", "adj_y"); });
  table.add({"BatchMatMulV3"}, [](N n) {
    const DType dtype = n.dtype("Tout");
    return product(n, n.cast(n.input(0), dtype), n.cast(n.input(1), dtype), "adj_x", "adj_y");
  });
  table.add({"Einsum"}, einsum);
  table.add({"Range"}, range);
  table.rename({{"LinSpace", "linspace"}, {"MatrixDeterminant", "det"}});

  add_random(table, "RandomUniform", "uniform");
  add_random(table, "RandomStandardNormal", "normal");
  add_random(table, "TruncatedNormal", "truncated_normal");
  table.add({"RandomUniformInt"}, [](N n) {
    return n.op("uniform", {n.input(0), n.input(1), n.input(2), n.dtype("Tout"), seed_of(n)});
  });
  table.add({"RandomShuffle"}, [](N n) { return n.op("shuffle", {n.input(0), seed_of(n)}); });
  table.add({"Multinomial"}, [](N n) {
    return n.op("categorical",
                {n.input(0), n.input(1), n.dtype("output_dtype", DType::Int64), seed_of(n)});
  });
}

}  // namespace tsrun::graphdef
