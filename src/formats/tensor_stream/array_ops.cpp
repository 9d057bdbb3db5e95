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
    const DType dtype = node.dtype_attribute("dtype").value_or(
        node.dtype_attribute("data_type").value_or(DType::Float32));
    return Item{node.op(op, {node.shape_input(), dtype_operand(dtype)}), dtype};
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
    const Tensor* known = node.constant_input(1);
    // Only pairs have members of different dtypes.
    const bool is_first = known != nullptr && known->count() == 1 && is_number(known->dtype()) &&
                          (known->number_at(0) == 0 || known->number_at(0) == -2);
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

Item dynamic_stitch(const GemNode& node) {
  const std::size_t count = node.inputs().size() / 2;
  std::vector<Operand> indices;
  indices.reserve(count);
  for (std::size_t i = 0; i < count; ++i)
    indices.push_back(node.cast(node.input(i), DType::Int64).operand);
  const std::vector<Item> data = node.promoted(count);
  return {
      node.op("dynamic_stitch", {Operand::list(std::move(indices)), Operand::list(operands(data))}),
      data[0].dtype};
}

Item setdiff1d(const GemNode& node) {
  const std::vector<Item> sets = node.promoted(0, 2);
  const DType index_dtype = node.dtype_attribute("index_dtype").value_or(DType::Int32);
  return {node.op("setdiff1d", {sets[0].operand, sets[1].operand, dtype_operand(index_dtype)}),
          sets[0].dtype,
          {sets[0].dtype, index_dtype}};
}

Item broadcast_transform(const GemNode& node) {
  const std::vector<Item> pair = node.promoted(0, 2);
  const Operand shape = node.op("shape", {node.op("equal", operands(pair))});
  const Operand both = Operand::list({node.op("broadcast_to", {pair[0].operand, shape}),
                                      node.op("broadcast_to", {pair[1].operand, shape})});
  return {node.op("tuple", {both}), pair[0].dtype, {pair[0].dtype}};
}

/// x[:s0, :s1, ...], for as many axes as both have.
Item truncate(const GemNode& node) {
  const Item& x = node.input(0);
  const Operand sizes = node.op("reshape", {node.as_indices(node.input(1)), Operand::integer(-1)});
  const Operand leading{.kind = Operand::Kind::Slice,
                        .items = {{}, node.op("rank", {x.operand}), {}}};
  const Operand end = node.op("index", {sizes, Operand::list({leading})});
  return {node.op("strided_slice", {x.operand, node.op("zeros_like", {end}), end}), x.dtype};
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
  table.add({"identity"}, [](const GemNode& node) {
    for (std::size_t i = 1; i < node.inputs().size(); ++i)
      node.graph()[node.id()].after.push_back(node.input(i).operand);
    return node.input(0);
  });
  table.add({"stop_gradient"}, [](const GemNode& node) {
    return Item{node.op("stop_gradient", {node.input(0).operand}), node.input(0).dtype};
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

  table.add({"flow_dynamic_stitch", "dynamic_stitch"}, dynamic_stitch);
  table.add({"setdiff1d"}, setdiff1d);
  table.add({"broadcast_transform"}, broadcast_transform);
  table.add({"truncate"}, truncate);
  table.add({"broadcast_gradient_args"}, [](const GemNode& node) {
    return Item{
        node.op("broadcast_gradient_args", operands(node.inputs())), DType::Int32, {DType::Int32}};
  });
  table.add({"invert_permutation"}, [](const GemNode& node) {
    const Item order =
        is_integer(node.input(0).dtype) ? node.input(0) : node.cast(node.input(0), DType::Int32);
    return Item{node.op("invert_permutation", {order.operand}), order.dtype};
  });
  table.add({"top_k"}, [](const GemNode& node) {
    const Item& x = node.input(0);
    return Item{
        node.op("top_k", {x.operand, node.optional_input(1)}), x.dtype, {x.dtype, DType::Int32}};
  });

  using N = const GemNode&;
  table.add({"cumprod"}, over_first("cumprod", [](N n) -> Keywords {
              return {{"axis", n.attribute_or("axis")},
                      {"exclusive", n.attribute_or("exclusive")},
                      {"reverse", n.attribute_or("reverse")}};
            }));
  table.add({"dynamic_partition"}, over_first(
                                       "dynamic_partition",
                                       [](N n) -> Keywords {
                                         return {
                                             {"partitions", n.as_indices(n.input(1))},
                                             {"num_partitions", n.attribute_or("num_partitions")}};
                                       },
                                       true));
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
