#include "ops/library/gradients.h"

#include "ops/library/elementwise.h"

namespace tsrun {
namespace {

using namespace params;

Value value_of(OpContext& context, const Datum& source) {
  if (source.is(Datum::Kind::Variable))
    return context.state().read(source.number, context.effects());
  if (!source.is(Datum::Kind::Value))
    throw Error("a gradient is taken with respect to a node or a variable").at(source.span);
  return source.value;
}

std::vector<Seed> seeds_of(Call& call) {
  std::vector<Seed> seeds;
  const Datum& ys = call.datum("y");
  for (const Datum& y : as_literal(ys) ? std::span(&ys, 1) : items_of(ys)) {
    seeds.push_back(seed_of(
        stated_dtype(y) ? to_value(call.builder(), y) : to_value(call.builder(), y, DType::Float32),
        y.span));
  }
  if (!call.has("grad_ys")) return seeds;
  const Datum& given = call.datum("grad_ys");
  const std::span<const Datum> weights =
      ys.is(Datum::Kind::List) ? items_of(given) : std::span(&given, 1);
  if (weights.size() != seeds.size())
    throw call.error("grad_ys", "needs one tensor for each of the ", seeds.size(), " in 'y'");
  for (std::size_t i = 0; i < seeds.size(); ++i) {
    seeds[i].gradient = broadcast_to(to_value(call.builder(), weights[i], seeds[i].value.dtype()),
                                     seeds[i].value.shape());
  }
  return seeds;
}

Datum gradient(Call& call) {
  const std::span<const Datum> sources = items_of(call.datum("x"));
  const std::vector<std::optional<Value>> found =
      gradients_for(call.context(), seeds_of(call), sources);
  std::vector<Value> results;
  for (std::size_t i = 0; i < sources.size(); ++i)
    results.push_back(found[i].value_or(zeros_like(value_of(call.context(), sources[i]))));
  return call.datum("x").is(Datum::Kind::List) ? Datum(results) : Datum(results[0]);
}

Value squared_norm(Value x, const Ints& axes) { return sum(widen(x) * widen(x), axes, true); }

/// What takes a tensor of that squared norm down to `limit`. It has a gradient at 0 too.
Value clipping_factor(Value squared, Value limit) {
  return limit / sqrt(maximum(squared, limit * limit));
}

Datum clip_by_norm(Call& call) {
  const Value t = call.tensor("t");
  const Ints axes = call.sorted_axes("axes", t.rank());
  return narrow_like(
      widen(t) * clipping_factor(squared_norm(t, axes), widen(call.tensor("clip_norm"))), t);
}

}  // namespace

Seed seed_of(Value y, const Span& span) {
  if (!is_float(y.dtype()))
    throw Error("only a float has a gradient, and this is ", y.dtype()).at(span);
  return {y, broadcast_to(scalar_like(y, 1), y.shape())};
}

std::vector<std::optional<Value>> gradients_for(OpContext& context, const std::vector<Seed>& seeds,
                                                std::span<const Datum> sources) {
  std::vector<Value> values;
  std::vector<std::size_t> owners;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const Value value = value_of(context, sources[i]);
    if (!is_float(value.dtype())) {
      throw Error("a gradient is taken with respect to a float, and this is ", value.dtype())
          .at(sources[i].span)
          .hint("write its numbers with a point, as in 2.0");
    }
    // A variable may have been read before or after an assignment.
    const bool is_variable = sources[i].is(Datum::Kind::Variable);
    for (const Value version : is_variable
                                   ? context.state().history(sources[i].number, context.effects())
                                   : std::vector{value}) {
      if (version.type() != value.type()) continue;
      values.push_back(version);
      owners.push_back(i);
    }
  }
  std::vector<std::optional<Value>> totals(sources.size());
  for (std::size_t i = 0; const std::optional<Value>& gradient : differentiate(seeds, values)) {
    std::optional<Value>& total = totals[owners[i++]];
    if (gradient) total = total ? *total + *gradient : *gradient;
  }
  return totals;
}

void add_gradient_ops(Registry& ops) {
  ops.add({.name = "gradient",
           .aliases = {"gradients"},
           .doc = "The gradient of the sum of y (times grad_ys) with respect to x, or to each of a "
                  "list. It is zero where y does not depend on x.",
           .params = {tensor("y").also("ys"), Param{"x", Param::Kind::Sources}.also("xs"),
                      tensor("grad_ys").or_none()},
           .lower = gradient},
          {"gradient(x * x, x)", "[2.0, 6.0]", "variables: {x: [1.0, 3]}"});
  ops.add({.name = "stop_gradient",
           .doc = "The input, as a constant to any gradient.",
           .params = {tensor("input")},
           .lower =
               [](Call& call) {
                 const Value x = call.tensor("input");
                 return is_float(x.dtype()) ? stop_gradient(x) : x;
               }},
          {"gradient(x * stop_gradient(x), x)", "[1.0, 3.0]", "variables: {x: [1.0, 3]}"});
  ops.add(
      {.name = "clip_by_norm",
       .doc = "t, scaled down where its Euclidean norm over some axes, or all, exceeds clip_norm.",
       .params = {tensor("t", dtypes::floats), tensor("clip_norm", dtypes::floats),
                  integers("axes").or_none()},
       .lower = clip_by_norm},
      {"clip_by_norm([6.0, 8], 5)", "[3.0, 4.0]"});
}

}  // namespace tsrun
