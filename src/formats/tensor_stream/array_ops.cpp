#include "formats/tensor_stream/translations.h"

namespace tsrun::tensor_stream {
namespace {

using Translation = Translations::Translation;

/// An op whose first input is the data, and whose others are shapes or bounds in the same order.
Translation rearranging(std::string_view op) {
  return [=](const GemNode& node) {
    return Item{node.op(op, operands(node.inputs())), node.input(0).dtype};
  };
}

Translation shape_fact(std::string_view op) {
  return [=](const GemNode& node) {
    const DType dtype = node.dtype_attribute("out_type").value_or(DType::Int32);
    return Item{node.op(op, {node.input(0).operand, dtype_operand(dtype)}), dtype};
  };
}

Translation filled(std::string_view op) {
  return [=](const GemNode& node) {
    if (node.inputs().empty()) {
      throw Error("the file does not say what shape this initial value has")
          .hint("tensor_stream leaves out the shapes of variables; only a checkpoint has them");
    }
    const DType dtype = node.dtype_attribute("dtype").value_or(
        node.dtype_attribute("data_type").value_or(DType::Float32));
    return Item{node.op(op, {node.input(0).operand, dtype_operand(dtype)}), dtype};
  };
}

Translation filled_like(std::string_view op) {
  return [=](const GemNode& node) {
    const DType dtype = node.dtype_attribute("data_type").value_or(node.input(0).dtype);
    return Item{node.op(op, {node.input(0).operand, dtype_operand(dtype)}), dtype};
  };
}

/// The gem stores range(n) as (n, 0, 1).
Item range(const GemNode& node) {
  const std::vector<Item> bounds = node.promoted(0, 3);
  const Operand& start = bounds[0].operand;
  const Operand& limit = bounds[1].operand;
  const Operand& delta = bounds[2].operand;
  const Operand zero = Operand::integer(0);
  const Operand ascends = node.op("greater", {node.op("minimum", {start, delta}), zero});
  const Operand swapped = node.op("logical_and", {node.op("equal", {limit, zero}), ascends});
  return {node.op("range", {node.op("where", {swapped, limit, start}),
                            node.op("where", {swapped, start, limit}), delta}),
          bounds[0].dtype};
}

Item index(const GemNode& node) {
  const Item& from = node.input(0);
  const Operand position = node.as_indices(node.input(1));
  DType dtype = from.dtype;
  if (!from.members.empty()) {
    const auto* define = node.graph()[node.input(1).operand.port.node].as<Node::Define>();
    const bool is_first = define != nullptr && define->value.literal &&
                          define->value.literal->tensor.count() == 1 &&
                          define->value.literal->tensor.number_at(0) == 0;
    dtype = is_first ? from.members.front() : from.members.back();
  }
  return {node.op("index", {from.operand, Operand::list({position})}), dtype};
}

Item concat(const GemNode& node) {
  const std::vector<Item> values = node.promoted(1);
  return {node.op("concat", {Operand::list(operands(values))}, {{"axis", node.input(0).operand}}),
          values[0].dtype};
}

Item stack(const GemNode& node) {
  const std::vector<Item> values = node.promoted();
  return {
      node.op("stack", {Operand::list(operands(values))}, {{"axis", node.attribute_or("axis")}}),
      values[0].dtype};
}

Item shape_n(const GemNode& node) {
  const DType dtype = node.dtype_attribute("out_type").value_or(DType::Int32);
  std::vector<Operand> shapes;
  for (const Item& input : node.inputs())
    shapes.push_back(node.op("shape", {input.operand, dtype_operand(dtype)}));
  return {node.op("tuple", {Operand::list(std::move(shapes))}), dtype, {dtype}};
}

/// An op over the first input, with more arguments that `others` reads.
Translation over_first(std::string_view op, Keywords (*others)(const GemNode&),
                       bool is_tuple = false) {
  return [=](const GemNode& node) {
    const Item& x = node.input(0);
    return Item{node.op(op, {x.operand}, others(node)), x.dtype,
                is_tuple ? std::vector{x.dtype} : std::vector<DType>()};
  };
}

}  // namespace

void add_array_translations(Translations& table) {
  table.add({"const"}, [](const GemNode& node) {
    Tensor value = read_constant(node);
    const DType dtype = value.dtype();
    return Item{Operand::of(Literal{std::move(value)}), dtype};
  });
  table.add({"identity", "stop_gradient"}, [](const GemNode& node) {
    for (std::size_t i = 1; i < node.inputs().size(); ++i)
      node.graph()[node.id()].after.push_back(node.input(i).operand);
    return node.input(0);
  });
  table.add({"index"}, index);
  for (const std::string_view op : {"shape", "size", "rank"}) table.add({op}, shape_fact(op));
  table.add({"shape_n"}, shape_n);
  for (const std::string_view op : {"zeros", "ones"}) table.add({op}, filled(op));
  for (const std::string_view op : {"zeros_like", "ones_like"}) table.add({op}, filled_like(op));
  table.add({"fill"}, [](const GemNode& node) {
    return Item{node.op("fill", {node.input(0).operand, node.input(1).operand}),
                node.input(1).dtype};
  });
  table.add({"eye"}, [](const GemNode& node) {
    const DType dtype = node.declared_dtype();
    return Item{node.op("eye", {node.input(0).operand, node.optional_input(1)},
                        {{"dtype", dtype_operand(dtype)}}),
                dtype};
  });
  table.add({"range"}, range);
  for (const std::string_view op : {"reshape", "transpose", "tile", "strided_slice"})
    table.add({op}, rearranging(op));
  table.add({"concat", "concat_v2"}, concat);
  table.add({"stack"}, stack);

  using N = const GemNode&;
  table.add({"expand_dims"}, over_first("expand_dims", [](N n) -> Keywords {
              return {{"axis", n.input(1).operand}};
            }));
  table.add({"squeeze"}, over_first("squeeze", [](N n) -> Keywords {
              return {{"axis", n.attribute_or("axis")}};
            }));
  table.add({"pad"}, over_first("pad", [](N n) -> Keywords {
              return {{"paddings", n.input(1).operand}, {"mode", n.attribute_or("mode")}};
            }));
  table.add({"slice"}, over_first("slice", [](N n) -> Keywords {
              return {{"begin", n.input(1).operand},
                      {"size", n.attribute_or("size", n.optional_input(2))}};
            }));
  table.add({"gather"}, over_first("gather", [](N n) -> Keywords {
              return {{"indices", n.as_indices(n.input(1))}, {"axis", n.attribute_or("axis")}};
            }));
  table.add({"unstack"},
            over_first(
                "unstack",
                [](N n) -> Keywords {
                  return {{"num", n.attribute_or("num")}, {"axis", n.attribute_or("axis")}};
                },
                true));
  table.add(
      {"split"},
      over_first(
          "split",
          [](N n) -> Keywords {
            return {{"num_or_size_splits", n.input(1).operand}, {"axis", n.optional_input(2)}};
          },
          true));
}

}  // namespace tsrun::tensor_stream
