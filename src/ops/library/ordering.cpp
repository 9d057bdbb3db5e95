#include <limits>

#include "ir/loop.h"
#include "ops/library/elementwise.h"

namespace tsrun {
namespace {

using namespace params;
using dtypes::ordered;

Op cumulative(std::string_view name, std::string_view doc, Reduction reduction) {
  const auto lower = [=](Call& call) {
    const Value x = call.tensor("x");
    return accumulate(reduction, x, call.axis(x.rank()), call.flag("exclusive"),
                      call.flag("reverse"));
  };
  return {name,
          {},
          doc,
          {tensor("x", dtypes::numbers), integer("axis").otherwise(0), flag("exclusive").keyword(),
           flag("reverse").keyword()},
          lower};
}

/// log(exp(a) + exp(b)), without overflow.
Value log_add_exp(Value a, Value b) {
  // In this order a tie gives half of the gradient to each.
  const Value high = maximum(a, b);
  const Value low = minimum(b, a);
  const Value gap = masked(abs(high) < std::numeric_limits<double>::infinity(), low - high);
  return high + map(Scalar::Log1p, {exp(gap)});
}

/// The rounds below as a loop, for an axis whose size no run will tell.
Value running_log_sum_in_loop(Value x, std::int64_t axis) {
  Builder& builder = x.builder();
  const Value places = iota(builder, x.size(axis));
  const auto round = [&](const Trip& trip) -> TripResult {
    const Value sums = trip.carried[0];
    const Value run = trip.carried[1];
    const Value longer = log_add_exp(gather(sums, maximum(places - run, 0), axis), sums);
    const Value next = select(iota_along(builder, x.shape(), axis) < run, sums, longer);
    return {{next, run * 2}, {}, run * 2 < x.size(axis)};
  };
  return or_leave_out(emit_loop(builder, {{x, scalar_like(places, 1)}}, round)).carried[0];
}

/// Each round doubles the run that an element covers. No one shift would suit all prefixes.
Datum cumulative_logsumexp(Call& call) {
  const Value input = call.tensor("x");
  const std::int64_t axis = call.axis(input.rank());
  const Dim size = input.size(axis);
  Value x = widen(input);
  if (x.count() == 0) return input;
  if (!size.is_fixed() && call.builder().late_sizes() == LateSizes::Unknown)
    return narrow_like(running_log_sum_in_loop(x, axis), input);
  for (std::int64_t run = 1; call.builder().decide(run < size); run *= 2) {
    const Value longer =
        log_add_exp(slice_axis(x, axis, 0, size - run), slice_axis(x, axis, run, size - run));
    x = concat({slice_axis(x, axis, 0, run), longer}, axis);
  }
  return narrow_like(x, input);
}

Value pick_along_last_axis(Value x, Value positions) {
  return gather(x, positions, x.rank() - 1, x.rank() - 1);
}

Datum top_k(Call& call) {
  const Value x = call.tensor_with_axis("input");
  const Dim k = call.dim("k");
  if (!call.builder().require(k >= 0) || !call.builder().require(k <= x.size(-1)))
    throw call.error("k", "is ", k, ", but the last axis of ", x.shape(), " has the size ",
                     x.size(-1));
  const Value positions =
      k == 1 ? reduce(Reduction::ArgMax, x, {x.rank() - 1}, true) : sorted_positions(x, k, true);
  return std::vector{pick_along_last_axis(x, positions),
                     cast(positions, call.dtype("index_type", dtypes::integers))};
}

template <bool gives_positions>
Datum sort(Call& call) {
  const Value values = call.tensor("values");
  const std::int64_t axis = call.axis(values.rank());
  const std::int64_t last = values.rank() - 1;
  const Value rows = move_axis(values, axis, last);
  const Value positions = sorted_positions(
      rows, rows.size(last), call.choice("direction", {"ASCENDING", "DESCENDING"}) == 1);
  return move_axis(
      gives_positions ? cast(positions, DType::Int32) : pick_along_last_axis(rows, positions), last,
      axis);
}

Datum in_top_k(Call& call) {
  const Value predictions = call.tensor("predictions");
  const Value targets = call.tensor("targets");
  if (predictions.rank() != 2)
    throw call.error("predictions", "must be [batch, classes], not ", predictions.shape());
  if (const Dims rows = {predictions.size(0)};
      !require_equal(call.builder(), targets.shape(), rows)) {
    throw call
        .error("targets", "must have the shape ", rows, ", not ", targets.shape(), ": ",
               difference(rows, targets.shape()))
        .as_misfit();
  }
  const Value is_target =
      equal(expand_dims(cast(targets, DType::Int64), 1), iota(call.builder(), predictions.size(1)));
  const Value own = sum(masked(is_target, predictions), {1}, true);
  const Value better = sum(cast(own < predictions, DType::Int64), {1});
  const Value is_finite = equal(predictions - predictions, 0);  // NOLINT(misc-redundant-expression)
  return reduce(Reduction::Max, is_target, {1}) & reduce(Reduction::Min, is_finite, {1}) &
         (better < min(call.dim("k"), predictions.size(1)));
}

}  // namespace

void add_ordering_ops(Registry& ops) {
  ops.add(cumulative("cumsum",
                     "The running sum along an axis. With `exclusive`, each sum leaves out the "
                     "element at its own position. With `reverse`, the sums start at the end.",
                     Reduction::Sum),
          {"cumsum([1, 2, 3])", "[1, 3, 6]"});
  ops.add(cumulative("cumprod", "The running product along an axis.", Reduction::Product),
          {"cumprod([2, 3, 4])", "[2, 6, 24]"});
  ops.add(cumulative("cummax", "The running maximum along an axis.", Reduction::Max),
          {"cummax([1, 3, 2, 4])", "[1, 3, 3, 4]"});
  ops.add(cumulative("cummin", "The running minimum along an axis.", Reduction::Min),
          {"cummin([2, 3, 1])", "[2, 2, 1]"});
  ops.add({.name = "cumulative_logsumexp",
           .doc = "log(cumsum(exp(x))) along an axis, without overflow.",
           .params = {tensor("x", dtypes::floats), integer("axis").otherwise(0)},
           .lower = cumulative_logsumexp},
          {"cumulative_logsumexp([100.0, 100])", "[100.0, 100.7]"});
  ops.add({.name = "top_k",
           .doc = "Two results: the k largest elements along the last axis, and their positions. "
                  "They are in descending order even if `sorted` is false. Equal elements keep "
                  "their order, and NaN is the largest.",
           .params = {tensor("input", ordered), integer("k").otherwise(1),
                      flag("sorted").otherwise(true), dtype("index_type").otherwise("int32")},
           .lower = top_k},
          {"top_k([10, 40, 20, 30], 2)", "[40, 30], [1, 3]"});
  std::vector<Param> sorting = {tensor("values", ordered), integer("axis").otherwise(-1),
                                text("direction").keyword().otherwise("ASCENDING")};
  ops.add({.name = "sort",
           .doc = "The values in ASCENDING or DESCENDING order along an axis. NaN is the largest.",
           .params = sorting,
           .lower = sort<false>},
          {"sort([30, 10, 20])", "[10, 20, 30]"});
  sorting.push_back(flag("stable").keyword());
  ops.add({.name = "argsort",
           .doc = "The int32 positions that would sort the values. It is always stable.",
           .params = sorting,
           .lower = sort<true>},
          {"argsort([30, 10, 20])", "[1, 2, 0]"});
  ops.add({.name = "in_top_k",
           .doc = "For each row, whether its target class is among the k highest predictions, ties "
                  "included. It is false for a target out of range, and in a row with a NaN or an "
                  "infinity.",
           .params = {tensor("targets", dtypes::integers).apart(),
                      tensor("predictions", dtypes::numbers), integer("k")},
           .lower = in_top_k},
          {"in_top_k([0, 0], [[5, 9, 1], [1, 9, 5]], 2)", "[true, false]"});
}

}  // namespace tsrun
