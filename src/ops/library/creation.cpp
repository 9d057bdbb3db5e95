#include <cmath>

#include "ops/library/elementwise.h"

namespace tsrun {
namespace {

using namespace params;

Value ones(Builder& builder, const ValueType& type) {
  return broadcast_to(builder.constant(convert(Tensor::scalar(1), type.dtype)), type.shape);
}

using Filler = Value (*)(Builder&, const ValueType&);

Op filled(std::string_view name, std::string_view doc, Filler fill) {
  return {.name = name,
          .doc = doc,
          .params = {integers("shape"), dtype("dtype").otherwise("float32")},
          .lower = [=](Call& call) {
            return fill(call.builder(), {call.dtype("dtype"), call.shape("shape")});
          }};
}

Op filled_like(std::string_view name, std::string_view doc, Filler fill) {
  return {.name = name,
          .doc = doc,
          .params = {tensor("input"), dtype("dtype").or_none()},
          .lower = [=](Call& call) {
            ValueType type = call.tensor("input").type();
            if (call.has("dtype")) type.dtype = call.dtype("dtype");
            return fill(call.builder(), type);
          }};
}

Datum constant(Call& call) {
  const Value value = call.has("dtype")
                          ? to_value(call.builder(), call.datum("value"), call.dtype("dtype"))
                          : call.tensor("value");
  if (!call.has("shape")) return value;
  const Dims shape = call.shape("shape");
  if (surely(equals(value.count(), element_count(shape)))) return reshape(value, shape);
  return call.builder().decide(equals(value.count(), 1)) ? broadcast_to(reshape(value, {}), shape)
                                                         : reshape(value, shape);
}

/// How many of start, start + delta, ... come before the limit.
std::int64_t range_length(const Tensor& start, const Tensor& limit, const Tensor& delta) {
  constexpr double too_many = 0x1p62;
  if (is_float(start.dtype())) {
    // In the bounds' own precision, or float32's 0.3 / 0.1 would come out just over 3.
    const auto rounded = [&](double x) {
      return start.dtype() == DType::Float64 ? x : static_cast<float>(x);
    };
    const double steps =
        rounded(rounded(limit.number_at(0) - start.number_at(0)) / delta.number_at(0));
    if (!std::isfinite(steps)) throw Error("the bounds of range must be finite");
    return static_cast<std::int64_t>(std::clamp(std::ceil(steps), 0.0, too_many));
  }
  const auto exact = [](const Tensor& t) {
    return convert(t, DType::Int64).elements<std::int64_t>()[0];
  };
  const bool ascends = exact(delta) > 0;
  const std::int64_t low = exact(ascends ? start : limit);
  const std::int64_t high = exact(ascends ? limit : start);
  if (high <= low) return 0;
  const auto step = static_cast<std::uint64_t>(exact(delta));
  const std::uint64_t distance = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
  const std::uint64_t steps = (distance - 1) / (ascends ? step : 0 - step) + 1;
  return static_cast<std::int64_t>(std::min(steps, static_cast<std::uint64_t>(too_many)));
}

/// Integer bounds may be sizes.
Dim length_of_range(Value start, Value limit, Value delta) {
  Builder& builder = start.builder();
  const bool is_known = builder.is_constant(start) && builder.is_constant(limit);
  if (is_known || is_float(start.dtype()) || start.dtype() == DType::UInt64) {
    if (!is_known && builder.late_sizes() != LateSizes::Read && is_float(start.dtype())) {
      const Value steps = map(Scalar::Ceil, {(widen(limit) - widen(start)) / widen(delta)});
      return builder.read_count(cast(maximum(steps, 0), DType::Int64));
    }
    return range_length(builder.read(start), builder.read(limit), builder.read(delta));
  }
  const Dim from = builder.read_sizes(start)[0];
  const Dim to = builder.read_sizes(limit)[0];
  if (from.is_fixed() && to.is_fixed())
    return range_length(Tensor::scalar(from.fixed()), Tensor::scalar(to.fixed()),
                        builder.read(delta));
  const Dim step = builder.fix(builder.read_sizes(delta)[0]);
  return max(surely(step > 0) ? divide_up(to - from, step) : divide_up(from - to, -step), 0);
}

Datum range(Call& call) {
  Builder& builder = call.builder();
  const auto bound = [&](std::string_view name) {
    const bool is_literal = call.datum(name).is_like_literal();
    Value value = call.has("dtype") && is_literal
                      ? to_value(builder, call.datum(name), call.dtype("dtype", dtypes::numbers))
                      : call.tensor(name);
    if (call.has("dtype")) value = cast(value, call.dtype("dtype", dtypes::numbers));
    if (value.rank() != 0) throw call.error(name, "must be a scalar, not ", value.shape());
    return value;
  };
  const Value limit = bound(call.has("limit") ? "limit" : "start");
  const Value start = call.has("limit") ? bound("start") : scalar_like(limit, 0);
  const Value delta = bound("delta");
  if (builder.read(delta).number_at(0) == 0) throw call.error("delta", "must not be 0");
  const Dim length = length_of_range(start, limit, delta);
  const Value steps = cast(iota(builder, length), widen(start).dtype());
  return narrow_like(widen(start) + steps * widen(delta), start);
}

Datum linspace(Call& call) {
  const Value first = call.tensor("start");
  const Value start = widen(first);
  const Value stop = widen(call.tensor("stop"));
  if (start.rank() != 0 || stop.rank() != 0) throw Error("the ends of linspace must be scalars");
  const Dim count = call.dim("num");
  if (!call.builder().require(count >= 0)) throw call.error("num", "must not be negative");
  const Dim last = max(count - 1, 1);
  const Value steps = iota(call.builder(), count);
  const Value points = start + cast(steps, start.dtype()) * ((stop - start) / last);
  return narrow_like(select(equal(steps, size_like(steps, last)), stop, points), first);
}

Datum eye(Call& call) {
  const Dim rows = call.size("num_rows");
  const Dim columns = call.has("num_columns") ? call.size("num_columns") : rows;
  Dims shape = call.has("batch_shape") ? call.shape("batch_shape") : Dims();
  shape.insert(shape.end(), {rows, columns});
  const Value row = expand_dims(iota(call.builder(), rows), 1);
  const Value diagonal = equal(row, iota(call.builder(), columns));
  return broadcast_to(cast(diagonal, call.dtype("dtype", dtypes::ordered)), shape);
}

}  // namespace

void add_creation_ops(Registry& ops) {
  ops.add({.name = "constant",
           .aliases = {"const"},
           .doc = "A literal with a dtype or a shape. A single value fills the shape.",
           .params = {tensor("value"), dtype("dtype").or_none(), integers("shape").or_none()},
           .lower = constant},
          {"constant([1, 2, 3, 4], float32, [2, 2])", "[[1.0, 2.0], [3.0, 4.0]]"});
  ops.add(filled("zeros", "A tensor of zeros.", zeros), {"zeros([3])", "[0.0, 0.0, 0.0]"});
  ops.add(filled("ones", "A tensor of ones.", ones), {"ones([2, 1], int32)", "[[1], [1]]"});
  ops.add(filled_like("zeros_like", "Zeros in the shape of the input.", zeros),
          {"zeros_like([5, 6])", "[0, 0]"});
  ops.add(filled_like("ones_like", "Ones in the shape of the input.", ones),
          {"ones_like([5, 6], float32)", "[1.0, 1.0]"});
  ops.add(
      {.name = "fill",
       .doc = "A tensor that holds one value everywhere.",
       .params = {integers("dims"), tensor("value")},
       .lower = [](Call& call) { return broadcast_to(call.tensor("value"), call.shape("dims")); }},
      {"fill([2, 2], 7)", "[[7, 7], [7, 7]]"});
  ops.add({.name = "range",
           .aliases = {"arange"},
           .doc = "start, start + delta, ... up to but without the limit. range(n) counts from 0.",
           .params = {tensor("start", dtypes::numbers),
                      tensor("limit", dtypes::numbers).or_none().also("stop"),
                      tensor("delta", dtypes::numbers).otherwise(1).also("step"),
                      dtype("dtype").or_none()},
           .lower = range},
          {"range(2, 11, 3)", "[2, 5, 8]"});
  ops.add(
      {.name = "linspace",
       .doc = "num evenly spaced numbers from start to stop, both included.",
       .params = {tensor("start", dtypes::floats), tensor("stop", dtypes::floats), integer("num")},
       .lower = linspace},
      {"linspace(0, 1, 5)", "[0.0, 0.25, 0.5, 0.75, 1.0]"});
  ops.add({.name = "eye",
           .doc = "An identity matrix, or a batch of them.",
           .params = {integer("num_rows"), integer("num_columns").or_none(),
                      integers("batch_shape").or_none(), dtype("dtype").otherwise("float32")},
           .lower = eye},
          {"eye(2)", "[[1.0, 0.0], [0.0, 1.0]]"});
}

}  // namespace tsrun
