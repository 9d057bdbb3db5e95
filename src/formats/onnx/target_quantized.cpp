// Quantised tensors stay so in an ONNX file.

#include <bit>

#include "core/small_types.h"
#include "formats/export/arrays.h"
#include "formats/onnx/target.h"

namespace tsrun::exporting {
namespace {

using composite::Blocks;
using composite::Dequantize;

/// The axes, counted from the end, along which a scale or a zero point varies.
void add_varying_axes(const Dims& shape, std::set<std::int64_t>& axes) {
  for (std::int64_t axis = -std::ssize(shape); const Dim size : shape) {
    if (size != 1) axes.insert(axis);
    ++axis;
  }
}

/// The scale and the zero point as ONNX takes them, with the attributes that say how.
struct Parameters {
  Parameters(const Blocks& blocks, const Arguments& in, Arrays& arrays)
      : scale(in[Dequantize::Scale]), zero(in[Dequantize::Zero]) {
    if (blocks.size > 0) {
      attributes = {{"axis", blocks.axis}, {"block_size", blocks.size}};
      return;
    }
    std::set<std::int64_t> axes;
    for (const Array& part : {scale, zero}) add_varying_axes(part.shape, axes);
    Dims shape;
    if (!axes.empty()) {
      attributes = {{"axis", std::ssize(in[0].shape) + *axes.begin()}};
      shape = {*(in[0].shape.end() + *axes.begin())};
    }
    for (Array* part : {&scale, &zero}) {
      if (part->ref == absent) continue;
      *part = element_count(part->shape) == 1 ? arrays.broadcast(arrays.reshape(*part, {}), shape)
                                              : arrays.reshape(*part, shape);
    }
  }

  Array scale;
  Array zero;
  Attributes attributes;
};

/// Codes of that many bits, made unsigned and packed along the rows, which are padded to `length`.
Tensor packed_rows(const Tensor& codes, const Shape& shape, std::int64_t length, DType own) {
  const int bits = bit_width_of(own) == 8 ? 8 : 4;
  const int shift = held_as(own) == DType::Int8 ? 1 << (bits - 1) : 0;
  Tensor padded = Tensor::zeros({bits == 4 ? DType::UInt4 : DType::UInt8, {shape[0], length}});
  const std::uint8_t* from = codes.elements<std::uint8_t>().data();
  const std::int64_t step = codes.count() == 1 ? 0 : 1;
  for (std::int64_t row = 0; row < shape[0]; ++row) {
    for (std::uint8_t& code : padded.elements<std::uint8_t>().subspan(row * length, shape[1]))
      code = *std::exchange(from, from + step) + shift;
  }
  return pack_bits(padded);
}

}  // namespace

bool OnnxTarget::can_quantize(const Program& program, ValueId value) {
  const Composite& note = program.composites.at(value);
  const auto* back = note.op->as<Dequantize>();
  const auto dtype_of_operand = [&](std::size_t index) {
    return program[note.operands[index]->storage].type.dtype;
  };
  const DType codes = back != nullptr ? dtype_of_operand(0) : program[value].type.dtype;
  std::set<std::int64_t> axes;
  for (const auto& part : std::span(note.operands).subspan(1)) {
    if (part) add_varying_axes(part->shape, axes);
  }
  const Blocks& blocks =
      back != nullptr ? back->blocks : note.op->as<composite::Quantize>()->blocks;
  const DType scale = dtype_of_operand(Dequantize::Scale);
  return (scale == DType::Float32 || (is_half(scale) && back != nullptr)) &&
         (blocks.size > 0 || axes.size() <= 1) && (is_integer(codes) || is_small(codes)) &&
         tsrun::size_of(codes) <= 2 && codes != DType::Float8E8M0 &&
         (!note.operands[Dequantize::Zero] || dtype_of_operand(Dequantize::Zero) == codes);
}

/// Small integers that were widened only for the export.
std::optional<Ref> OnnxTarget::in_own_dtype(const Array& codes, DType own) {
  if (codes.ref == absent || dtype(codes.ref) == own) return codes.ref;
  if (const Tensor* known = net().constant_at(codes.ref))
    return net().constant(with_dtype(*known, own));
  const Net::Node& node = net()[codes.ref];
  return node.op == "Cast" && dtype(node.inputs[0]) == own ? std::optional(node.inputs[0])
                                                           : std::nullopt;
}

Ref OnnxTarget::quantize(const composite::Quantize& quantization, const Arguments& in,
                         Arrays& arrays) {
  auto [scale, zero, attributes] = Parameters(quantization.blocks, in, arrays);
  const DType own = quantization.dtype;
  if (zero.ref == absent && scale.shape.is_fixed())
    zero.ref = net().constant(Tensor::zeros({own, scale.shape.fixed()}));
  if (!quantization.saturates) attributes["saturate"] = false;
  Refs inputs = {in[0].ref, scale.ref};
  if (zero.ref == absent) {
    attributes["output_dtype"] = own;
  } else {
    inputs.push_back(in_own_dtype(zero, own).value_or(convert(zero.ref, own)));
  }
  return convert(op("QuantizeLinear", inputs, attributes, own),
                 is_small_float(own) ? own : held_as(own));
}

Ref OnnxTarget::dequantize(const Dequantize& quantization, const Arguments& in, Arrays& arrays) {
  const auto [scale, zero, attributes] = Parameters(quantization.blocks, in, arrays);
  const std::optional<Ref> own_codes = in_own_dtype(in[0], in[0].dtype);
  Refs inputs = {own_codes.value_or(in[0].ref), widen(scale.ref)};
  if (zero.ref != absent)
    inputs.push_back(own_codes
                         ? in_own_dtype(zero, in[0].dtype).value_or(convert(zero.ref, in[0].dtype))
                         : zero.ref);
  return op("DequantizeLinear", inputs, attributes, DType::Float32);
}

std::optional<Ref> OnnxTarget::integer_matmul(const Arguments& a, const Arguments& b) {
  const Argument& a_zero = a[Dequantize::Zero];
  const Argument& b_zero = b[Dequantize::Zero];
  // ONNX Runtime lacks signed activations with unsigned weights.
  if (!a_zero.shape.empty() || b_zero.shape.size() > 1 ||
      (a[0].dtype == DType::Int8 && b[0].dtype == DType::UInt8))
    return std::nullopt;
  Refs inputs = {a[0].ref, b[0].ref, a_zero.ref, b_zero.ref};
  while (inputs.back() == absent) inputs.pop_back();
  return op("MatMulInteger", inputs, {}, DType::Int32);
}

/// The standard has no op for it, and this is the one that published models use.
std::optional<Ref> OnnxTarget::block_matmul(Ref a, const Arguments& weights, std::int64_t block,
                                            bool may_round_left) {
  const auto known = [&](std::size_t part) {
    const Tensor* value =
        weights[part].ref != absent ? net().constant_at(weights[part].unstretched.ref) : nullptr;
    return value != nullptr ? std::optional(*value) : std::nullopt;
  };
  const DType own = weights[0].dtype;
  const std::optional<Tensor> codes = known(Dequantize::Codes);
  const std::optional<Tensor> scales = known(Dequantize::Scale);
  const std::optional<Tensor> zeros = weights[Dequantize::Zero].ref == absent
                                          ? Tensor::scalar(std::uint8_t{0})
                                          : known(Dequantize::Zero);
  if (block < 16 || block > 256 || !std::has_single_bit(static_cast<std::uint64_t>(block)) ||
      is_small_float(own) || !codes || !scales || !zeros || codes->rank() != 2 ||
      scales->rank() != 2 ||
      (weights[Dequantize::Zero].ref != absent && weights[Dequantize::Zero].dtype != own))
    return std::nullopt;
  const Shape& blocks = scales->shape();
  const std::int64_t bits = bit_width_of(own) == 8 ? 8 : 4;
  const Tensor packed = packed_rows(*codes, codes->shape(), blocks[1] * block, own);
  Refs inputs = {a, net().constant(packed.reshaped({blocks[0], blocks[1], block * bits / 8})),
                 widen(weights[Dequantize::Scale].unstretched.ref)};
  const double usual_zero = held_as(own) == DType::Int8 ? 0 : 1 << (bits - 1);
  if (zeros->count() > 1 || zeros->number_at(0) != usual_zero)
    inputs.push_back(net().constant(packed_rows(*zeros, blocks, blocks[1], own)));
  return op("com.microsoft.MatMulNBits", inputs,
            {{"K", codes->shape()[1]},
             {"N", blocks[0]},
             {"bits", bits},
             {"block_size", block},
             {"accuracy_level", std::int64_t{may_round_left ? 4 : 0}}});
}

}  // namespace tsrun::exporting
