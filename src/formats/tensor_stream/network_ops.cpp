// The gem's losses, convolutions, gradient ops, random values and images.

#include "formats/tensor_stream/translations.h"

namespace tsrun::tensor_stream {
namespace {

using Translation = Translations::Translation;

/// The loss, and softmax(logits) - labels.
Translation cross_entropy(bool is_sparse) {
  return [=](const GemNode& node) {
    const Item logits = node.as_float(is_sparse ? node.input(0) : node.promoted(0, 2)[0]);
    const Operand labels =
        is_sparse ? node.as_indices(node.input(1)) : node.cast(node.input(1), logits.dtype).operand;
    const Operand source = node.op("identity", {logits.operand});
    const Operand loss =
        node.op(is_sparse ? "sparse_softmax_cross_entropy" : "softmax_cross_entropy", {},
                {{"labels", labels}, {"logits", source}});
    const Operand slope = is_sparse ? node.op("gradient", {loss, source})
                                    : node.op("subtract", {node.op("softmax", {source}), labels});
    return Item{node.op("tuple", {Operand::list({loss, slope})}), logits.dtype, {logits.dtype}};
  };
}

Keywords geometry_of(const GemNode& node) {
  return {{"strides", node.attribute_or("strides")}, {"padding", node.attribute_or("padding")}};
}

/// Two inputs as floats of one dtype.
std::pair<Item, Item> float_pair(const GemNode& node, std::size_t first, std::size_t second) {
  const DType dtype = std::max({node.input(first).dtype, node.input(second).dtype, DType::Float16});
  const DType chosen = is_float(node.input(first).dtype) || is_float(node.input(second).dtype)
                           ? dtype
                           : DType::Float32;
  return {node.cast(node.input(first), chosen), node.cast(node.input(second), chosen)};
}

Item conv2d(const GemNode& node) {
  const std::vector<Item> inputs = node.promoted(0, 2);
  return {node.op("conv2d", operands(inputs), geometry_of(node)), inputs[0].dtype};
}

Item conv2d_backprop_input(const GemNode& node) {
  const auto [filter, g] = float_pair(node, 1, 2);
  return {node.op("conv2d_transpose", {g.operand, filter.operand, node.input(0).operand},
                  geometry_of(node)),
          g.dtype};
}

Item conv2d_backprop_filter(const GemNode& node) {
  const auto [x, g] = float_pair(node, 0, 2);
  return {node.op("conv2d_backprop_filter", {x.operand, node.input(1).operand, g.operand},
                  geometry_of(node)),
          g.dtype};
}

/// The gradient of op(x, others...) for x, given the gradient `g` of its result.
Item gradient_through(const GemNode& node, std::string_view op, const Operand& x,
                      std::vector<Operand> others, const Item& g) {
  // A source of its own, since x may be a constant or a feed.
  const Operand source = node.op("identity", {x});
  others.insert(others.begin(), source);
  return {node.op("gradient", {node.op(op, std::move(others)), source, g.operand}), g.dtype};
}

/// From the forward op's input and the gradient of its result.
Translation activation_gradient(std::string_view op) {
  return [=](const GemNode& node) {
    const auto [x, g] = float_pair(node, 0, 1);
    const Operand shape = node.op("shape", {node.op("add", {x.operand, g.operand})});
    return gradient_through(node, op, node.op("broadcast_to", {x.operand, shape}), {}, g);
  };
}

/// Zeros of that shape, with `g` added where `op` would pick from.
Item picking_gradient(const GemNode& node, std::string_view op, const Item& shape,
                      std::vector<Operand> others, const Item& g) {
  const Item wide = is_float(g.dtype) ? g : node.cast(g, DType::Float64);
  const Operand zeros = node.op("zeros", {shape.operand, dtype_operand(wide.dtype)});
  return node.cast(gradient_through(node, op, zeros, std::move(others), wide), g.dtype);
}

Item rsqrt_gradient(const GemNode& node) {
  const auto [y, g] = float_pair(node, 0, 1);
  const Operand cube = node.op("multiply", {node.op("square", {y.operand}), y.operand});
  return {node.op("multiply", {node.op("multiply", {g.operand, Operand::number(-0.5)}), cube}),
          g.dtype};
}

Item bias_add_gradient(const GemNode& node) {
  const Item& g = node.input(0);
  const Operand leading =
      node.op("range", {node.op("subtract", {node.op("rank", {g.operand}), Operand::integer(1)})});
  return {node.op("reduce_sum", {g.operand}, {{"axis", leading}}), g.dtype};
}

Translation random(std::string_view op, const std::vector<std::string>& settings) {
  return [=](const GemNode& node) {
    const DType dtype = node.declared_dtype();
    const DType drawn = is_float(dtype) || op == "uniform" ? dtype : DType::Float32;
    Keywords keywords = {{"dtype", dtype_operand(drawn)}, {"seed", node.attribute_or("seed")}};
    for (const std::string& name : settings) keywords.emplace_back(name, node.attribute_or(name));
    return node.cast({node.op(op, {node.shape_input()}, keywords), drawn}, dtype);
  };
}

/// uint8 pixels in the node's `new_shape`, if it has one.
Item resized(const GemNode& node, const Item& pixels, const Operand& method) {
  if (node.attribute("new_shape") == nullptr) return pixels;
  const Operand image = node.op("resize", {pixels.operand, node.attribute_or("new_shape"), method});
  return {node.op("cast", {node.op("round", {image}), dtype_operand(DType::UInt8)}), DType::UInt8};
}

Translation decode(std::int64_t usual_channels) {
  return [=](const GemNode& node) {
    const Doc* stated = node.attribute("channels");
    const std::int64_t channels = stated != nullptr ? stated->as_integer("'channels'") : 0;
    const Item pixels{
        node.op("decode_image", {node.input(0).operand,
                                 Operand::integer(channels == 0 ? usual_channels : channels)}),
        DType::UInt8};
    return node.cast(resized(node, pixels, {}), node.declared_dtype(DType::UInt8));
  };
}

Item encode_png(const GemNode& node) {
  const Doc* method = node.attribute("resample_method");
  const bool is_nearest =
      method != nullptr && symbol(*method, "'resample_method'").starts_with("nearest");
  const Item pixels = resized(node, node.cast(node.input(0), DType::UInt8),
                              Operand::text(is_nearest ? "nearest" : "bilinear"));
  return {node.op("encode_png", {pixels.operand}), DType::String};
}

}  // namespace

void add_network_translations(Translations& table) {
  table.add({"softmax_cross_entropy_with_logits_v2", "softmax_cross_entropy_with_logits"},
            cross_entropy(false));
  table.add({"sparse_softmax_cross_entropy_with_logits"}, cross_entropy(true));
  table.add({"conv2d"}, conv2d);
  table.add({"conv2d_backprop_input"}, conv2d_backprop_input);
  table.add({"conv2d_backprop_filter"}, conv2d_backprop_filter);
  table.add({"tanh_grad"}, [](const GemNode& node) {
    const Item x = node.as_float(node.input(0));
    return Item{node.op("subtract",
                        {Operand::integer(1), node.op("square", {node.op("tanh", {x.operand})})}),
                x.dtype};
  });
  table.add({"sigmoid_grad"}, activation_gradient("sigmoid"));
  table.add({"softmax_grad"}, activation_gradient("softmax"));
  table.add({"rsqrt_grad"}, rsqrt_gradient);
  table.add({"bias_add_grad"}, bias_add_gradient);
  table.add({"gather_grad"}, [](const GemNode& node) {
    return picking_gradient(node, "gather", node.input(2), {node.as_indices(node.input(1))},
                            node.input(0));
  });
  table.add({"strided_slice_grad"}, [](const GemNode& node) {
    return picking_gradient(node, "strided_slice", node.input(0),
                            {node.input(1).operand, node.input(2).operand, node.input(3).operand},
                            node.input(4));
  });
  table.add({"random_uniform"}, random("uniform", {"minval", "maxval"}));
  table.add({"random_standard_normal"}, random("normal", {"mean", "stddev"}));
  table.add({"truncated_normal"}, random("truncated_normal", {"mean", "stddev"}));
  table.add({"glorot_uniform"}, random("glorot_uniform", {}));
  table.add({"decode_png"}, decode(4));
  table.add({"decode_jpg"}, decode(3));
  table.add({"encode_png"}, encode_png);
}

}  // namespace tsrun::tensor_stream
