#include "core/small_types.h"
#include "ir/composites.h"
#include "ops/call.h"
#include "ops/registry.h"

namespace tsrun {
namespace {

using namespace params;

constexpr DTypeSet storable = {[](DType t) { return is_number(t) || is_small(t); },
                               "integer or float"};
constexpr DTypeSet code_types = {[](DType t) { return is_integer(t) || is_small(t); },
                                 "an integer, or a float of at most 8 bits"};
constexpr DTypeSet packable = {[](DType t) { return bit_width_of(t) < 8; }, "of 2 or 4 bits"};

/// A scale may itself be a small float.
Value given_tensor(const Call& call, std::string_view name) {
  const Value given = call.tensor(name);
  if (name != "scale" || is_float(given.dtype())) return given;
  return cast(given, DType::Float32);
}

composite::Blocks blocks_of(const Call& call, Value x) {
  const std::int64_t size = call.integer("block_size");
  if (size < 0) throw call.error("block_size", "cannot be negative, and is ", size);
  if (size == 0) return {};
  if (x.rank() == 0) throw call.error("block_size", "needs a tensor with an axis");
  return {call.has("axis") ? call.axis(x.rank()) : x.rank() - 1, size};
}

/// A scale or a zero point in the shape that the composites take.
std::optional<Value> parameter(const Call& call, std::string_view name, Value x,
                               const composite::Blocks& blocks) {
  if (!call.has(name)) return std::nullopt;
  const Value given = given_tensor(call, name);
  Dims wanted = x.shape();
  if (blocks.size > 0) {
    wanted[blocks.axis] = (wanted[blocks.axis] + (blocks.size - 1)) / blocks.size;
    if (given.count() == 1) return broadcast_to(reshape(given, {}), wanted);
    if (const std::optional<Value> fitted = conform(given, wanted)) return fitted;
    throw call.error(name, "must be ", wanted, " for ", x.shape(), " in blocks of ", blocks.size,
                     ", not ", given.shape());
  }
  if (given.count() == 1) return reshape(given, {});
  Value aligned = given;
  if (given.rank() == 1 && call.has("axis"))
    aligned =
        reshape(given, joined(given.shape(), Dims(x.rank() - 1 - call.axis(x.rank()), Dim(1))));
  const Value spread = broadcast_to(aligned, wanted);
  const bool is_repeated = spread.id() != aligned.id() &&
                           call.builder().program()[spread.id()].as<prim::Broadcast>() != nullptr;
  return is_repeated ? spread.inputs()[0] : spread;
}

Datum quantize(Call& call) {
  const Value scale = given_tensor(call, "scale");
  const Value x = cast(call.tensor("x"), scale.dtype());
  const composite::Blocks blocks = blocks_of(call, x);
  const DType dtype = call.has("dtype")
                          ? call.dtype("dtype", code_types)
                          : stated_dtype(call.datum("zero_point")).value_or(DType::UInt8);
  if (!code_types.contains(dtype))
    throw call.error("zero_point", "must be ", code_types.description,
                     " unless there is a dtype, not ", dtype);
  return emit_composite(
      {composite::Quantize{blocks, dtype, call.flag("saturate")}},
      {x, parameter(call, "scale", x, blocks), parameter(call, "zero_point", x, blocks)})[0];
}

Datum dequantize(Call& call) {
  const Value codes = call.tensor("x");
  const composite::Blocks blocks = blocks_of(call, codes);
  const Value numbers = emit_composite({composite::Dequantize{blocks}},
                                       {codes, parameter(call, "scale", codes, blocks),
                                        parameter(call, "zero_point", codes, blocks)})[0];
  return cast(numbers, call.has("dtype") ? call.dtype("dtype", dtypes::floats)
                                         : given_tensor(call, "scale").dtype());
}

Datum unpack_bits(Call& call) {
  return emit_composite({composite::Unpack{call.dtype("dtype", packable)}},
                        {call.tensor_with_axis("x")})[0];
}

}  // namespace

void add_quantization_ops(Registry& ops) {
  constexpr DTypeSet scale_types = {[](DType t) { return is_float(widened(t)); }, "float"};
  std::vector<Param> parameters = {tensor("x", storable),
                                   tensor("scale", scale_types).apart(),
                                   tensor("zero_point", storable).apart().or_none(),
                                   integer("axis").or_none(),
                                   integer("block_size").keyword().otherwise(0),
                                   dtype("dtype").keyword().or_none()};
  ops.add({.name = "dequantize",
           .doc = "(x - zero_point) * scale. The result has the dtype of the scale, unless `dtype` "
                  "is given. The scale and the zero point broadcast against x, or are vectors "
                  "along `axis`. With a block_size they have the shape of x, except that along "
                  "`axis` (the last by default) they have one element for each block. Products, "
                  "convolutions and gathers read such weights in their quantised form.",
           .params = parameters,
           .lower = dequantize},
          {"dequantize([0, 10, 14], 0.5, 10)", "[-5.0, 0.0, 2.0]"});
  parameters.push_back(flag("saturate").keyword().otherwise(true));
  ops.add(
      {.name = "quantize",
       .doc = "round(x / scale) + zero_point, limited to the range of dtype. The default dtype is "
              "that of zero_point, or uint8 without one. For a small float dtype it is cast(x / "
              "scale + zero_point). The other arguments are as for dequantize and cast.",
       .params = parameters,
       .lower = quantize},
      {"quantize([-1.0, 1.2, 200], 0.5)", "[0, 2, 255]"});
  constexpr DTypeSet bytes = {[](DType t) { return t == DType::UInt8; }, "uint8"};
  ops.add({.name = "unpack_bits",
           .doc = "Splits each byte along the last axis into elements of 2 or 4 bits. The lowest "
                  "bits come first.",
           .params = {tensor("x", bytes), dtype("dtype").otherwise("uint4")},
           .lower = unpack_bits},
          {"unpack_bits(cast([33], uint8))", "[1, 2]"});
}

}  // namespace tsrun
