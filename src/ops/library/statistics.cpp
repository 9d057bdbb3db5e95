// Quantiles, counts and closeness, as NumPy has them.

#include <cmath>

#include "ir/composites/resize.h"
#include "ops/library/elementwise.h"

namespace tsrun {
namespace {

using namespace params;

Value is_not_a_number(Value x) { return !equal(x, x); }

/// `fractions` are float64, and their axes come first in the result.
Value quantiles(Call& call, Value fractions) {
  const Value input = call.tensor("x");
  const Ints axes = call.sorted_axes("axis", input.rank());
  Ints order;
  Dims kept = input.shape();
  for (std::int64_t axis = 0; axis < input.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0)
      order.push_back(axis);
    else
      kept[axis] = 1;
  }
  const Dims others = permuted(input.shape(), order);
  const Dim count = element_count(permuted(input.shape(), axes));
  if (!call.builder().require(count >= 1))
    throw call.error("x", "has no element along those axes, being ", input.shape());
  const Value rows = reshape(transpose(input, joined(order, axes)), {element_count(others), count});
  const Value ranked = gather(rows, sorted_positions(rows, count, false), 1, 1);
  const Value sorted =
      cast(ranked, input.dtype() == DType::Float64 ? DType::Float64 : DType::Float32);
  const Value places = reshape(fractions, {fractions.count()}) * (count - 1);
  const Value below = map(Scalar::Floor, {places});
  const Value low = gather(sorted, as_table(cast(below, DType::Int64)), 1);
  const Value high = gather(sorted, as_table(cast(map(Scalar::Ceil, {places}), DType::Int64)), 1);
  const Value weight = as_table(cast(places - below, sorted.dtype()));
  const Value between = select(equal(low, high), low, low * (1 - weight) + high * weight);
  const Value last = slice_axis(sorted, 1, count - 1, 1);  // NaN is sorted last.
  const Value result = swap_last_axes(select(is_not_a_number(last), last, between));
  return narrow_like(
      reshape(result, joined(fractions.shape(), call.flag("keepdims") ? kept : others)), input);
}

Datum quantile(Call& call) {
  const Tensor fractions = call.builder().read(call.number_as("q", DType::Float64));
  for (const double q : fractions.elements<double>()) {
    if (!(q >= 0) || q > 1) throw call.error("q", "must be from 0 to 1, not ", q);
  }
  return quantiles(call, call.builder().constant(fractions));
}

/// In the order of sorting, where NaN is last.
Value comes_before(Value a, Value b) {
  return is_float(a.dtype()) ? (a < b) | (is_not_a_number(b) & !is_not_a_number(a)) : a < b;
}

/// A binary search for all values at once.
Datum search_sorted(Call& call) {
  const Value table = call.tensor("a");
  const Value values = call.tensor("v");
  if (table.rank() != 1) throw call.error("a", "must be a vector, not ", table.shape());
  const bool goes_right = call.choice("side", {"left", "right"}) == 1;
  const Dim count = table.size(0);
  std::int64_t reach = 1;
  while (call.builder().decide(count >= reach)) reach *= 2;
  Value passed = zeros(call.builder(), {DType::Int64, values.shape()});
  for (std::int64_t step = reach / 2; step > 0; step /= 2) {
    const Value further = minimum(passed + Dim(step), size_like(passed, count));
    const Value last = gather(table, further - 1, 0);
    passed = select(goes_right ? !comes_before(values, last) : comes_before(last, values), further,
                    passed);
  }
  return passed;
}

Datum bin_count(Call& call) {
  Builder& builder = call.builder();
  const Value given = call.tensor("x");
  if (given.rank() != 1) throw call.error("x", "must be a vector, not ", given.shape());
  const Value bins = cast(given, DType::Int64);
  const Value weights = call.has("weights") ? call.tensor("weights")
                                            : broadcast_to(scalar_like(bins, 1), bins.shape());
  const std::optional<Value> fitted = conform(weights, bins.shape());
  if (!fitted) throw call.error("weights", "must be ", bins.shape(), ", not ", weights.shape());
  const Dim needed = builder.read_count(maximum(reduce(Reduction::Max, bins, {0}), -1) + 1);
  return scatter(zeros(builder, {weights.dtype(), {max(needed, call.size("minlength"))}}), bins,
                 *fitted, Reduction::Sum);
}

Datum is_close(Call& call) {
  const DType dtype = call.tensor("a").dtype();
  const DType wide = dtype == DType::Float64 || !is_float(dtype) ? DType::Float64 : DType::Float32;
  const Value a = cast(call.tensor("a"), wide);
  const Value b = cast(call.tensor("b"), wide);
  const Value is_near =
      (abs(a - b) <= abs(b) * call.number("rtol") + call.number("atol")) & (abs(b) < HUGE_VAL);
  const Value close = is_near | equal(a, b);
  return call.flag("equal_nan") ? close | (is_not_a_number(a) & is_not_a_number(b)) : close;
}

}  // namespace

void add_statistics_ops(Registry& ops) {
  const Param x = tensor("x", dtypes::numbers);
  const Param axis = integers("axis").or_none();
  ops.add({.name = "quantile",
           .doc = "The value below which the fraction q of the elements lie, over some axes or "
                  "all, with linear interpolation. The axes of q come first. Integers give "
                  "float32, and NaN gives NaN.",
           .params = {x, tensor("q", dtypes::numbers).apart(), axis, flag("keepdims").keyword()},
           .lower = quantile},
          {"quantile([10, 20, 30], [0.25, 1])", "[15.0, 30.0]"});
  ops.add({.name = "median",
           .doc = "The quantile at 0.5.",
           .params = {x, axis, flag("keepdims").keyword()},
           .lower =
               [](Call& call) {
                 return quantiles(call, call.builder().constant(Tensor::scalar(0.5)));
               }},
          {"median([7, 1, 2, 100])", "4.5"});
  ops.add(
      {.name = "searchsorted",
       .doc = "For each element of v, the int64 position at which to insert it into the sorted "
              "vector a. `side` says whether it goes to the left or the right of equal elements.",
       .params = {tensor("a", dtypes::numbers), tensor("v", dtypes::numbers),
                  text("side").otherwise("left")},
       .lower = search_sorted},
      {"searchsorted([10, 20, 30], [5, 20, 25])", "[0, 1, 2]"});
  ops.add({.name = "bincount",
           .doc = "Counts how often each of 0, 1, 2, ... occurs in the vector x, as int64. With "
                  "`weights`, it sums the weights of those elements instead.",
           .params = {tensor("x", dtypes::integers),
                      tensor("weights", dtypes::numbers).apart().or_none(),
                      integer("minlength").otherwise(0)},
           .lower = bin_count},
          {"bincount([0, 3, 3, 1])", "[1, 1, 0, 2]"});
  ops.add(
      {.name = "isclose",
       .doc = "Whether a is within atol + rtol * abs(b) of b. An infinity is close only to itself.",
       .params = {tensor("a", dtypes::numbers), tensor("b", dtypes::numbers),
                  number("rtol").otherwise(1e-5), number("atol").otherwise(1e-8),
                  flag("equal_nan")},
       .lower = is_close},
      {"isclose([1.000001, 1.1], 1)", "[true, false]"});
}

}  // namespace tsrun
