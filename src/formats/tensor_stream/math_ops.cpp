#include "formats/tensor_stream/translations.h"

namespace tsrun::tensor_stream {
namespace {

using Translation = Translations::Translation;

Translation same_dtype(std::string_view op, std::size_t arity) {
  return [=](const GemNode& node) {
    const std::vector<Item> inputs = node.promoted(0, arity);
    return Item{node.op(op, operands(inputs)), inputs[0].dtype};
  };
}

Translation on_floats(std::string_view op) {
  return [=](const GemNode& node) {
    const Item x = node.as_float(node.input(0));
    return Item{node.op(op, {x.operand}), x.dtype};
  };
}

Translation to_bool(std::string_view op) {
  return [=](const GemNode& node) {
    return Item{node.op(op, operands(node.promoted(0, 2))), DType::Bool};
  };
}

Item reduce(const GemNode& node, std::string_view op, const Item& x) {
  const Keywords keywords = {{"axis", node.optional_input(1)},
                             {"keepdims", node.attribute_or("keepdims")}};
  return {node.op(op, {x.operand}, keywords), x.dtype};
}

Translation reduction(std::string_view op) {
  return [=](const GemNode& node) { return reduce(node, op, node.input(0)); };
}

Item mean(const GemNode& node) {
  const Item& x = node.input(0);
  if (is_float(x.dtype)) return reduce(node, "reduce_mean", x);
  // TensorFlow truncates the mean of integers.
  const Item wide = node.cast(x, DType::Int64);
  const Item count = reduce(node, "reduce_sum", {node.op("ones_like", {wide.operand})});
  const Operand quotient =
      node.op("truncatediv", {reduce(node, "reduce_sum", wide).operand, count.operand});
  return node.cast({quotient, DType::Int64}, x.dtype);
}

Translation position(std::string_view op) {
  return [=](const GemNode& node) {
    const DType dtype = node.dtype_attribute("output_type").value_or(DType::Int32);
    const Operand found = node.op(op, {node.input(0).operand}, {{"axis", node.optional_input(1)}});
    return node.cast({found, DType::Int64}, dtype);
  };
}

Translation along_axis(std::string_view op) {
  return [=](const GemNode& node) {
    const Item x = node.as_float(node.input(0));
    return Item{node.op(op, {x.operand}, {{"axis", node.attribute_or("axis")}}), x.dtype};
  };
}

Item mat_mul(const GemNode& node) {
  const std::vector<Item> inputs = node.promoted(0, 2);
  const Keywords keywords = {{"transpose_a", node.attribute_or("transpose_a")},
                             {"transpose_b", node.attribute_or("transpose_b")}};
  return {node.op("matmul", operands(inputs), keywords), inputs[0].dtype};
}

/// TensorFlow 1's Select: a vector of conditions picks rows, so it lines up with the first axis.
Item select(const GemNode& node) {
  const Operand condition = node.cast(node.input(0), DType::Bool).operand;
  const std::vector<Item> choices = node.promoted(1, 3);
  const Operand missing =
      node.op("subtract", {node.op("rank", {choices[0].operand}), node.op("rank", {condition})});
  const Operand count = Operand::list({node.op("maximum", {missing, Operand::integer(0)})});
  const Operand ones = node.op("fill", {count, Operand::integer(1)});
  const Operand shape = node.op("concat", {Operand::list({node.op("shape", {condition}), ones})});
  const Operand aligned = node.op("reshape", {condition, shape});
  return {node.op("where", {aligned, choices[0].operand, choices[1].operand}), choices[0].dtype};
}

}  // namespace

void add_math_translations(Translations& table) {
  for (const std::string_view op :
       {"abs", "negate", "neg", "sign", "square", "relu6", "floor", "ceil", "round"}) {
    table.add({op}, same_dtype(op, 1));
  }
  for (const std::string_view op :
       {"sqrt", "rsqrt", "reciprocal", "exp", "log", "log1p", "sin", "cos", "tan", "sec", "asin",
        "acos", "atan", "tanh", "sigmoid"}) {
    table.add({op}, on_floats(op));
  }
  for (const std::string_view op : {"add", "sub", "mul", "div", "pow", "squared_difference",
                                    "floor_div", "mod", "floor_mod", "bias_add"}) {
    table.add({op}, same_dtype(op, 2));
  }
  table.add({"real_div"}, same_dtype("div", 2));
  table.add({"max", "maximum"}, same_dtype("maximum", 2));
  table.add({"min", "minimum"}, same_dtype("minimum", 2));
  for (const std::string_view op :
       {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal", "logical_and"}) {
    table.add({op}, to_bool(op));
  }
  table.add({"add_n"}, [](const GemNode& node) {
    const std::vector<Item> inputs = node.promoted();
    return Item{node.op("add_n", {Operand::list(operands(inputs))}), inputs[0].dtype};
  });
  table.add({"cast"},
            [](const GemNode& node) { return node.cast(node.input(0), node.declared_dtype()); });
  table.add({"where", "select"}, select);
  table.add({"mat_mul"}, mat_mul);
  table.add({"sum"}, reduction("reduce_sum"));
  table.add({"prod"}, reduction("reduce_prod"));
  table.add({"mean"}, mean);
  table.add({"argmax", "arg_max"}, position("argmax"));
  table.add({"argmin", "arg_min"}, position("argmin"));
  table.add({"softmax"}, along_axis("softmax"));
  table.add({"log_softmax"}, along_axis("log_softmax"));
}

}  // namespace tsrun::tensor_stream
