// Random values are a function of a key and a position, so they fuse like any other arithmetic and
// are the same on every device.

#include <cmath>
#include <numbers>

#include "ops/library/elementwise.h"

namespace tsrun {
namespace {

using namespace params;
using dtypes::floats;
using dtypes::numbers;

Value random_bits(Call& call, const Dims& shape) {
  const Value key = call.context().random_key(call.has("seed") ? call.integer("seed") : 0);
  const Value counter =
      cast(reshape(iota(call.builder(), element_count(shape)), shape), DType::UInt64);
  return map(Scalar::RandomBits, {key, counter});
}

Value shifted_right(Value bits, int places) {
  return map(Scalar::ShiftRight, {bits, scalar_like(bits, places)});
}

/// From 0 up to but without 1, on a grid that `dtype` holds exactly. Its type is float32 or
/// float64.
Value unit_interval(Value bits, DType dtype) {
  if (dtype == DType::Float64)
    return cast(cast(shifted_right(bits, 11), DType::Int64), dtype) * 0x1p-53;
  const int digits = dtype == DType::Float32 ? 24 : dtype == DType::Float16 ? 11 : 8;
  const Value top = cast(shifted_right(cast(bits, DType::UInt32), 32 - digits), DType::Int32);
  return cast(top, DType::Float32) * std::ldexp(1, -digits);
}

DType wide(DType dtype) { return dtype == DType::Float64 ? dtype : DType::Float32; }

/// By the Box-Muller transform.
Value standard_normal(Value bits, DType dtype) {
  const Value other_bits =
      dtype == DType::Float64 ? map(Scalar::RandomBits, {bits, bits}) : shifted_right(bits, 32);
  const Value radius = sqrt(log(1 - unit_interval(bits, dtype)) * -2);
  return radius * map(Scalar::Cos, {unit_interval(other_bits, dtype) * (2 * std::numbers::pi)});
}

/// The normal distribution between -2 and 2, by inverting erf with Newton's method.
Value truncated_standard_normal(Value bits, DType dtype) {
  const Value target = (unit_interval(bits, dtype) * 2 - 1) * std::erf(std::numbers::sqrt2);
  // Polya's approximation of erf starts it within 2%.
  Value x = map(Scalar::Sign, {target}) *
            sqrt(map(Scalar::Log1p, {-(target * target)}) * (-std::numbers::pi / 4));
  for (int round = 0; round < 3; ++round)
    x = x - (map(Scalar::Erf, {x}) - target) * exp(x * x) * (0.5 / std::numbers::inv_sqrtpi);
  return minimum(maximum(x * std::numbers::sqrt2, -2), 2);
}

/// The `dtype` argument, or else that of the parameters, or else float32.
DType result_dtype(Call& call, std::string_view first, std::string_view second, DTypeSet accepts) {
  if (call.has("dtype")) return call.dtype("dtype", accepts);
  const DType dtype = stated_dtype(call.datum(first))
                          .value_or(stated_dtype(call.datum(second)).value_or(DType::Float32));
  return is_float(dtype) ? dtype : DType::Float32;
}

Value uniform_integers(Call& call, Value bits, DType dtype) {
  if (!call.has("maxval")) throw Error("uniform needs 'maxval' for an integer dtype");
  const auto bound = [&](std::string_view name) {
    return cast(call.number_as(name, dtype == DType::UInt64 ? dtype : DType::Int64), DType::UInt64);
  };
  const Value low = call.number_as("minval", DType::Int64);
  const Value high = call.number_as("maxval", dtype == DType::UInt64 ? dtype : DType::Int64);
  if (low.constant() != nullptr && high.constant() != nullptr && low.count() == 1 &&
      high.count() == 1 && low.constant()->number_at(0) >= high.constant()->number_at(0)) {
    throw call.error("maxval", "must be more than 'minval'");
  }
  const Value range = broadcast_to(bound("maxval") - bound("minval"), bits.shape());
  return cast(bound("minval") + map(Scalar::Remainder, {bits, range}), dtype);
}

Datum uniform(Call& call) {
  const DType dtype = result_dtype(call, "minval", "maxval", numbers);
  const Value bits = random_bits(call, call.shape("shape"));
  if (is_integer(dtype)) return uniform_integers(call, bits, dtype);
  const Value low = call.number_as("minval", wide(dtype));
  const Value high =
      call.has("maxval") ? call.number_as("maxval", wide(dtype)) : scalar_like(low, 1);
  return cast(low + unit_interval(bits, dtype) * broadcast_to(high - low, bits.shape()), dtype);
}

using Distribution = Value (*)(Value bits, DType dtype);

Op scaled(Names names, std::string_view doc, Distribution draw) {
  const auto lower = [=](Call& call) {
    const DType dtype = result_dtype(call, "mean", "stddev", floats);
    const Value standard = draw(random_bits(call, call.shape("shape")), wide(dtype));
    const auto parameter = [&](std::string_view name) {
      return broadcast_to(call.number_as(name, wide(dtype)), standard.shape());
    };
    return cast(standard * parameter("stddev") + parameter("mean"), dtype);
  };
  return {names[0],
          {names.begin() + 1, names.end()},
          doc,
          {integers("shape"), tensor("mean", numbers).otherwise(0.0),
           tensor("stddev", numbers).otherwise(1.0), dtype("dtype").or_none(),
           integer("seed").or_none()},
          lower};
}

/// Weights of variance 2 / fans: with Glorot the inputs and outputs of a unit, with He its inputs.
Op initialiser(std::string_view name, std::string_view doc, bool counts_outputs, bool is_normal) {
  const auto lower = [=](Call& call) {
    const Shape shape = call.builder().fix(call.shape("shape"));
    const DType dtype = call.dtype("dtype", floats);
    const auto rank = std::ssize(shape);
    const std::int64_t field =
        element_count(part_of(shape, 0, std::max<std::int64_t>(rank - 2, 0)));
    const std::int64_t outputs = rank == 0 ? 1 : shape.back();
    const std::int64_t inputs = rank < 2 ? outputs : shape[rank - 2];
    const double variance = 2.0 / static_cast<double>(std::max<std::int64_t>(
                                      field * (inputs + (counts_outputs ? outputs : 0)), 1));
    const Value bits = random_bits(call, shape);
    constexpr double truncated_deviation = 0.87962566103423978;
    return cast(is_normal ? truncated_standard_normal(bits, wide(dtype)) *
                                (std::sqrt(variance) / truncated_deviation)
                          : (unit_interval(bits, wide(dtype)) * 2 - 1) * std::sqrt(3 * variance),
                dtype);
  };
  return {name,
          {},
          doc,
          {integers("shape"), dtype("dtype").otherwise("float32"), integer("seed").or_none()},
          lower};
}

Datum dropout(Call& call) {
  const Value x = call.tensor("x");
  const Value rate = call.number_as("rate", wide(x.dtype()));
  if (rate.rank() != 0) throw call.error("rate", "must be a scalar, not ", rate.shape());
  if (const Tensor* known = rate.constant()) {
    const double number = known->number_at(0);
    if (!(number >= 0 && number < 1))
      throw call.error("rate", "must be at least 0 and below 1, not ", number);
    if (number == 0) return x;
  }
  const Value bits =
      random_bits(call, call.has("noise_shape") ? call.shape("noise_shape") : x.shape());
  const Value is_kept = broadcast_to(rate <= unit_interval(bits, rate.dtype()), x.shape());
  return narrow_like(masked(is_kept, widen(x) * (1 / (1 - rate))), x);
}

Datum shuffle(Call& call) {
  const Value x = call.tensor("value");
  if (x.rank() == 0) return x;
  return gather(x, sorted_positions(random_bits(call, {x.size(0)}), x.size(0), false), 0);
}

/// Adding Gumbel noise makes the largest logit a fair draw.
Datum categorical(Call& call) {
  const Value logits = widen(call.tensor("logits"));
  if (logits.rank() != 2)
    throw call.error("logits", "must be [batch, classes], not ", logits.shape());
  const Value bits = random_bits(call, {logits.size(0), call.size("num_samples"), logits.size(1)});
  const Value noisy = expand_dims(logits, 1) - log(-log(unit_interval(bits, logits.dtype())));
  return cast(reduce(Reduction::ArgMax, noisy, {2}), call.dtype("dtype", dtypes::integers));
}

}  // namespace

void add_random_ops(Registry& ops) {
  const Param seed = integer("seed").or_none();
  ops.add({.name = "uniform",
           .aliases = {"random_uniform"},
           .doc = "Uniform values from minval up to maxval, which for floats is 1 by default.",
           .params = {integers("shape"), tensor("minval", numbers).otherwise(0),
                      tensor("maxval", numbers).or_none(), dtype("dtype").or_none(), seed},
           .lower = uniform},
          {"sort(unique(uniform([100], 1, 4, int32))[0])", "[1, 2, 3]"});
  ops.add(scaled({"normal", "random_normal", "random_standard_normal"},
                 "Normally distributed values.", standard_normal),
          {"round(mean(normal([1000], mean=5)))", "5.0"});
  ops.add(scaled({"truncated_normal"},
                 "Normally distributed values within two standard deviations of the mean.",
                 truncated_standard_normal),
          {"max(abs(truncated_normal([1000]))) <= 2", "true"});
  ops.add(initialiser("glorot_uniform",
                      "Uniform weights within sqrt(6 / (fan_in + fan_out)), for a shape [..., "
                      "inputs, outputs].",
                      true, false),
          {"round(100 * max(glorot_uniform([200, 400])))", "10.0"});
  ops.add(initialiser("glorot_normal",
                      "Truncated normal weights of variance 2 / (fan_in + fan_out).", true, true),
          {"round(1000 * reduce_std(glorot_normal([200, 600])))", "50.0"});
  ops.add(initialiser("he_uniform", "Uniform weights within sqrt(6 / fan_in).", false, false),
          {"round(100 * max(he_uniform([600, 200])))", "10.0"});
  ops.add(initialiser("he_normal", "Truncated normal weights of variance 2 / fan_in.", false, true),
          {"round(1000 * reduce_std(he_normal([800, 200])))", "50.0"});
  ops.add({.name = "dropout",
           .doc = "Sets each element to 0 with the probability `rate`, and scales the others to "
                  "keep the mean.",
           .params = {tensor("x", floats), tensor("rate", numbers).apart().keyword(),
                      integers("noise_shape").keyword().or_none(), seed.keyword()},
           .lower = dropout},
          {"sort(unique(dropout(ones([100]), rate=0.75))[0])", "[0.0, 4.0]"});
  ops.add({.name = "shuffle",
           .aliases = {"random_shuffle"},
           .doc = "The rows in a random order.",
           .params = {tensor("value"), seed},
           .lower = shuffle},
          {"sort(shuffle([3, 1, 2]))", "[1, 2, 3]"});
  ops.add({.name = "categorical",
           .doc = "Draws num_samples class numbers for each row of logits, with the probabilities "
                  "that the row's softmax gives.",
           .params = {tensor("logits", floats), integer("num_samples"),
                      dtype("dtype").otherwise("int64"), seed},
           .lower = categorical},
          {"categorical([[-inf, 0, -inf]], 4)", "[[1, 1, 1, 1]]"});
}

}  // namespace tsrun
