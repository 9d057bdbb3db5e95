// The composites that opset 18 has an op for. It has none for attention or RMS normalisation.

#include <cmath>

#include "formats/export/arrays.h"
#include "formats/onnx/target.h"

namespace tsrun::exporting {
namespace {

using composite::Pooling;
using composite::Recurrence;
using composite::Resize;

bool pads_less_than_window(const PaddedSliding& geometry) {
  if (!joined(geometry.before, geometry.after).is_fixed()) return false;
  for (std::size_t axis = 0; axis < geometry.sliding.rank(); ++axis) {
    if (max(geometry.before[axis], geometry.after[axis]).fixed() >= geometry.sliding.size[axis])
      return false;
  }
  return true;
}

bool has_op_for(const composite::Convolution& convolution, DType dtype, const Dims& /*shape*/) {
  return is_float(dtype) && dtype != DType::Float64 && convolution.geometry.sliding.rank() <= 3;
}

bool has_op_for(const composite::TransposedConvolution& convolution, DType dtype,
                const Dims& shape) {
  return shape.back().is_fixed() &&
         has_op_for(composite::Convolution{convolution.geometry}, dtype, shape);
}

bool has_op_for(const Pooling& pooling, DType dtype, const Dims& /*shape*/) {
  const Sliding& sliding = pooling.geometry.sliding;
  return dtype == DType::Float32 && sliding.rank() <= 3 &&
         (pooling.kind == Pooling::Kind::Max || sliding.dilations == Ints(sliding.rank(), 1)) &&
         (pooling.kind != Pooling::Kind::Average || pads_less_than_window(pooling.geometry));
}

bool has_op_for(const composite::Softmax& /*softmax*/, DType dtype, const Dims& /*shape*/) {
  return !is_half(dtype);
}

bool has_op_for(const composite::Norm& norm, DType dtype, const Dims& shape) {
  return dtype == DType::Float32 && norm.centres && !norm.axes.empty() &&
         norm.axes == axis_range(norm.axes[0], std::ssize(shape));
}

bool has_op_for(const composite::Attention& /*attention*/, DType /*dtype*/, const Dims& /*shape*/) {
  return false;
}

template <class Other>
bool has_op_for(const Other& /*op*/, DType /*dtype*/, const Dims& /*shape*/) {
  return true;
}

/// Runtimes differ on the rarer options.
bool has_op_for(const Recurrence& recurrence, DType dtype, const Dims& shape) {
  const auto is_common = [](const Recurrence::Activation& activation) {
    return activation.function <= Recurrence::Activation::Function::Relu;
  };
  return dtype == DType::Float32 && shape.back().is_fixed() && !recurrence.clip &&
         !recurrence.couples_gates && std::ranges::all_of(recurrence.activations, is_common);
}

/// Whether a runtime, which works in float32, finds the same size and the same places.
bool is_safe_to_resize(const Resize::Filter& filter, const Resize::Axis& axis) {
  const Division ratio = long_division(axis.size, axis.old_size);
  if (ratio.remainder == 0 && ratio.quotient.is_fixed() &&
      axis.scale.value_or(ratio.quotient.fixed()) == static_cast<double>(ratio.quotient.fixed()))
    return filter.method != Resize::Method::Nearest ||
           filter.coordinates != Resize::Coordinates::AlignCorners;
  if (filter.method == Resize::Method::Nearest) return false;
  if (!axis.scale || filter.coordinates == Resize::Coordinates::AlignCorners) return true;
  const auto scale = static_cast<float>(*axis.scale);
  // A runtime copies an image whose size stays, as that of a small one does at a scale below 2.
  if (!axis.old_size.is_fixed()) return scale == *axis.scale && (scale < 1 || scale >= 2);
  return axis.size != axis.old_size &&
         axis.size == std::llround(std::floor(scale * static_cast<float>(axis.old_size.fixed())));
}

bool has_op_for(const Resize& resizing, DType dtype, const Dims& /*shape*/) {
  using Coordinates = Resize::Coordinates;
  const Resize::Filter& filter = resizing.filter;
  constexpr std::array known = {Coordinates::HalfPixel, Coordinates::PytorchHalfPixel,
                                Coordinates::AlignCorners, Coordinates::Asymmetric};
  return dtype == DType::Float32 && !filter.widens() && !filter.is_tabulated &&
         std::ranges::count(known, filter.coordinates) > 0 &&
         std::ranges::all_of(resizing.axes, [&](const Resize::Axis& axis) {
           return axis.stays() || is_safe_to_resize(filter, axis);
         });
}

Attributes attributes_of(const Resize::Filter& filter) {
  static const Strings modes = {"nearest", "linear", "cubic"};
  static const Strings coordinates = {"half_pixel", "", "pytorch_half_pixel", "align_corners",
                                      "asymmetric"};
  // The rounding that goes by the scale is written only where that enlarges.
  static const Strings roundings = {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil",
                                    "floor"};
  Attributes attributes = {
      {"mode", modes.at(static_cast<int>(filter.method))},
      {"coordinate_transformation_mode", coordinates.at(static_cast<int>(filter.coordinates))}};
  if (filter.method == Resize::Method::Nearest)
    attributes["nearest_mode"] = roundings.at(static_cast<int>(filter.rounding));
  if (filter.method != Resize::Method::Cubic) return attributes;
  attributes["cubic_coeff_a"] = static_cast<float>(filter.cubic);
  attributes["exclude_outside"] = filter.excludes_outside;
  return attributes;
}

}  // namespace

bool OnnxTarget::has(const Program& program, ValueId value) const {
  const Composite& composite = program.composites.at(value);
  const auto rules = Overloaded{
      [&](const composite::Quantize&) { return can_quantize(program, value); },
      [&](const composite::Dequantize&) { return can_quantize(program, value); },
      [](const composite::Unpack&) { return false; },
      [&](const auto& own) { return has_op_for(own, program[value].type.dtype, composite.shape); }};
  return std::visit(rules, composite.op->attributes);
}

Ref OnnxTarget::write(const Composite& composite, const Arguments& in, Arrays& arrays) {
  const Ref x = in[0].ref;
  const auto rules = Overloaded{
      [&](const composite::Convolution& own) { return convolve(own, in, arrays); },
      [&](const composite::TransposedConvolution& own) { return deconvolve(own, in, arrays); },
      [&](const Pooling& own) { return pool(own, x, arrays); },
      [&](const composite::Softmax& own) {
        return op(own.is_log ? "LogSoftmax" : "Softmax", {x}, {{"axis", own.axis}});
      },
      [&](const composite::Norm& own) { return normalize(own, in, arrays); },
      [&](const composite::Attention&) -> Ref { throw Unsupported{"opset 18 has no Attention"}; },
      [&](const Recurrence& own) {
        // Each result has an axis for the direction.
        const Ints axis = {composite.output == 0 ? 1 : 0};
        return op("Squeeze", {recur(own, in, arrays)[composite.output], integers(axis)});
      },
      [&](const Resize& own) { return resize(own, in[0], arrays); },
      [&](const composite::Quantize& own) { return quantize(own, in, arrays); },
      [&](const composite::Dequantize& own) { return dequantize(own, in, arrays); },
      [&](const composite::Unpack&) -> Ref { throw Unsupported{"opset 18 cannot unpack"}; },
      [&](const composite::NonZero&) {
        return op("Squeeze", {op("NonZero", {x}, {}, DType::Int64), integers({0})});
      },
      [&](const auto& own) { return tabular(own, composite, in[0], arrays); }};
  return std::visit(rules, composite.op->attributes);
}

/// The first input has its channels last, and so has the result.
Ref OnnxTarget::slide(const std::string& name, Refs inputs, const Sliding& sliding,
                      Attributes attributes) {
  const auto rank = static_cast<std::int64_t>(sliding.rank());
  attributes["kernel_shape"] = sliding.size;
  attributes["strides"] = sliding.strides;
  if (sliding.dilations != Ints(rank, 1)) attributes["dilations"] = sliding.dilations;
  inputs[0] = transpose(inputs[0], joined({0, rank + 1}, axis_range(1, rank + 1)));
  return transpose(op(name, std::move(inputs), std::move(attributes)),
                   joined(joined({0}, axis_range(2, rank + 2)), {1}));
}

Ref OnnxTarget::convolve(const composite::Convolution& convolution, const Arguments& in,
                         Arrays& arrays) {
  const auto& [sliding, before, after] = convolution.geometry;
  const auto rank = static_cast<std::int64_t>(sliding.rank());
  Attributes attributes = {{"group", convolution.groups}};
  Ref x = widen(in[0].ref);
  if (const Dims pads = joined(before, after); pads.is_fixed()) {
    attributes["pads"] = pads.fixed();
  } else {
    x = arrays.padded(x, convolution.geometry, Reduction::Sum);
  }
  const Ref filter = widen(transpose(in[1].ref, joined({rank + 1, rank}, axis_range(0, rank))));
  const Ref y = slide("Conv", {x, filter}, sliding, attributes);
  filter_counts_[net()[y].inputs[0]] = in[1].shape.back();
  return convert(y, dtype(in[0].ref));
}

/// Runtimes fuse a quantised convolution only if it has its bias.
std::optional<Ref> OnnxTarget::with_bias(Ref convolution, Ref addend) {
  const Tensor* bias = net().constant_at(addend);
  if (bias == nullptr || !filter_counts_.contains(convolution) ||
      filter_counts_[convolution] != bias->count())
    return std::nullopt;
  const Net::Node plain = net()[convolution];
  const std::int64_t channel_axis =
      bias->rank() - 1 - std::ssize(std::get<Ints>(plain.attributes.at("kernel_shape")));
  if (channel_axis < 0 || channel_axis > 1 || bias->shape()[channel_axis] != bias->count())
    return std::nullopt;
  return op("Conv",
            {plain.inputs[0], plain.inputs[1], net().constant(bias->reshaped({bias->count()}))},
            plain.attributes);
}

Ref OnnxTarget::deconvolve(const composite::TransposedConvolution& convolution, const Arguments& in,
                           Arrays& arrays) {
  const auto& [sliding, before, after] = convolution.geometry;
  const auto rank = static_cast<std::int64_t>(sliding.rank());
  const Dims& shape = convolution.shape;
  // With its padding the result is `full`. The windows cover all but `rest` of that.
  Dims full = shape;
  Dims rest;
  Window inside = Window::whole(shape);
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    const Dim covered = (in[0].shape[axis + 1] - 1) * sliding.strides[axis] + sliding.reach(axis);
    full[axis + 1] += before[axis] + after[axis];
    rest.push_back(full[axis + 1] - covered);
    inside.start[axis + 1] = before[axis];
  }
  Attributes attributes = {{"group", (shape.back() / in[1].shape[rank]).fixed()}};
  const bool is_fixed = joined(joined(before, after), rest).is_fixed();
  if (is_fixed) {
    attributes["pads"] = joined(before, after).fixed();
    attributes["output_padding"] = rest.fixed();
  }
  const Ref filter = widen(transpose(in[1].ref, joined({rank + 1, rank}, axis_range(0, rank))));
  Ref y = slide("ConvTranspose", {widen(in[0].ref), filter}, sliding, attributes);
  if (!is_fixed)
    y = arrays.slice({arrays.padded(y, {sliding, Dims(rank), rest}, Reduction::Sum), full}, inside)
            .ref;
  return convert(y, dtype(in[0].ref));
}

Ref OnnxTarget::pool(const Pooling& pooling, Ref x, Arrays& arrays) {
  const auto& [sliding, before, after] = pooling.geometry;
  const bool is_max = pooling.kind == Pooling::Kind::Max;
  Attributes attributes;
  if (pads_less_than_window(pooling.geometry)) {
    attributes["pads"] = joined(before, after).fixed();
  } else {
    x = arrays.padded(x, pooling.geometry, is_max ? Reduction::Max : Reduction::Sum);
  }
  if (is_max) return slide("MaxPool", {x}, sliding, attributes);
  attributes["count_include_pad"] = pooling.kind == Pooling::Kind::Sum;
  const Ref means = slide("AveragePool", {x}, sliding, attributes);
  if (pooling.kind == Pooling::Kind::Average) return means;
  return map(Scalar::Multiply,
             {means, number(x, static_cast<double>(element_count(sliding.size)))});
}

Ref OnnxTarget::normalize(const composite::Norm& norm, const Arguments& in, Arrays& arrays) {
  const Dims row = permuted(in[0].shape, norm.axes);
  // The op takes only weights that are the same for all rows.
  const auto for_a_row = [&](const Array& given) {
    const std::int64_t extra = std::max<std::int64_t>(std::ssize(given.shape) - std::ssize(row), 0);
    if (given.ref == absent || element_count(part_of(given.shape, 0, extra)) != 1) return absent;
    const Dims own = part_of(given.shape, extra, std::ssize(given.shape));
    return arrays.broadcast(arrays.reshape(given, own), row).ref;
  };
  const Ref scale = for_a_row(in[1].unstretched);
  const bool scales_later = scale == absent && in[1].ref != absent;
  const Ref offset = scales_later ? absent : for_a_row(in[2].unstretched);
  Refs inputs = {in[0].ref,
                 scale != absent ? scale : arrays.broadcast({number(in[0].ref, 1)}, row).ref};
  if (offset != absent) inputs.push_back(offset);
  Ref y = op("LayerNormalization", inputs,
             {{"axis", norm.axes[0]}, {"epsilon", static_cast<float>(norm.epsilon)}});
  if (scales_later) y = map(Scalar::Multiply, {y, in[1].unstretched.ref});
  return offset == absent && in[2].ref != absent ? map(Scalar::Add, {y, in[2].unstretched.ref}) : y;
}

Refs OnnxTarget::recur(const Recurrence& recurrence, const Arguments& in, Arrays& arrays) {
  static const Strings names = {"RNN", "GRU", "LSTM"};
  static const Strings functions = {"Sigmoid", "Tanh", "Relu"};
  const bool is_lstm = recurrence.kind == Recurrence::Kind::Lstm;
  Refs inputs = {in[Recurrence::Sequence].ref};
  for (std::size_t i = 1; i <= (is_lstm ? Recurrence::Peepholes : Recurrence::Hidden); ++i) {
    const bool has_direction = in[i].ref != absent && i != Recurrence::Lengths;
    inputs.push_back(has_direction ? arrays.reshape(in[i], joined({1}, in[i].shape)).ref
                                   : in[i].ref);
  }
  if (Ref& lengths = inputs[Recurrence::Lengths]; lengths != absent) {
    const Ref longest = arrays.sizes().scalar(in[Recurrence::Sequence].shape[0]);
    lengths = convert(map(Scalar::Minimum, {map(Scalar::Maximum, {lengths, integer(0)}), longest}),
                      DType::Int32);
  }
  while (inputs.back() == absent) inputs.pop_back();
  Strings activations;
  for (const Recurrence::Activation& activation : recurrence.activations)
    activations.push_back(functions.at(static_cast<int>(activation.function)));
  Attributes attributes = {{"hidden_size", in[Recurrence::StateWeights].shape[1].fixed()},
                           {"activations", activations},
                           {"direction", std::string(recurrence.reverse ? "reverse" : "forward")}};
  if (recurrence.resets_after_product) attributes["linear_before_reset"] = true;
  return op_with_results(names.at(static_cast<int>(recurrence.kind)), inputs, attributes,
                         std::vector(is_lstm ? 3 : 2, DType::Float32));
}

/// Runtimes have all methods only for the last two axes of four.
Ref OnnxTarget::resize(const Resize& resizing, Array x, Arrays& arrays) {
  Resize moved = resizing;
  std::erase_if(moved.axes, std::mem_fn(&Resize::Axis::stays));
  const auto lie_at = [&](std::int64_t first) {
    return x.shape.size() == 4 && std::ranges::all_of(moved.axes, [&](const Resize::Axis& axis) {
             return axis.number == first || axis.number == first + 1;
           });
  };
  if (lie_at(2)) return resize_planes(moved, x, arrays).ref;
  if (lie_at(1)) {
    for (Resize::Axis& axis : moved.axes) ++axis.number;
    return transpose(resize_planes(moved, arrays.transpose(x, {0, 3, 1, 2}), arrays).ref,
                     {0, 2, 3, 1});
  }
  for (Resize::Axis axis : moved.axes) {
    Dims shape = x.shape;
    const Dims planes = {1, element_count(part_of(shape, 0, axis.number)), axis.old_size,
                         element_count(part_of(shape, axis.number + 1, std::ssize(shape)))};
    shape[std::exchange(axis.number, 2)] = axis.size;
    x = arrays.reshape(resize_planes({moved.filter, {axis}}, arrays.reshape(x, planes), arrays),
                       shape);
  }
  return x.ref;
}

Array OnnxTarget::resize_planes(const Resize& resizing, const Array& x, Arrays& arrays) {
  // ONNX Runtime has no cubic filter for channels last, and yet moves transposes past a Resize. It
  // does not move them past a reshape.
  const Dim count = x.shape[0] * x.shape[1];
  const Dims leading = resizing.filter.method != Resize::Method::Cubic ? part_of(x.shape, 0, 2)
                       : count == 1                                    ? Dims()
                       : x.shape[0] == 1                               ? Dims{count, 1}
                                                                       : Dims{1, count};
  const Array planes = arrays.reshape(x, joined(leading, part_of(x.shape, 2, 4)));
  Dims shape = planes.shape;
  const std::int64_t rank = std::ssize(shape);
  std::vector<float> scales(rank, 1);
  for (const Resize::Axis& axis : resizing.axes) {
    shape[axis.number + rank - 4] = axis.size;
    scales[axis.number + rank - 4] = static_cast<float>(axis.scale.value_or(1));
  }
  const bool goes_by_scales = resizing.axes[0].scale.has_value() &&
                              resizing.filter.coordinates != Resize::Coordinates::AlignCorners;
  // ONNX's checker refuses sizes unless it can tell how many there are.
  const Ref sizes = reshape(arrays.sizes().vector(shape), integers({rank}));
  const Refs inputs = goes_by_scales
                          ? Refs{planes.ref, absent, net().constant(Tensor::of({rank}, scales))}
                          : Refs{planes.ref, absent, absent, sizes};
  return arrays.reshape({op("Resize", inputs, attributes_of(resizing.filter)), shape},
                        joined(part_of(x.shape, 0, 2), part_of(shape, rank - 2, rank)));
}

}  // namespace tsrun::exporting
