#include <cmath>
#include <limits>

#include "ir/composites.h"
#include "ir/formulas.h"
#include "ops/library/elementwise.h"
#include "ops/library/selection.h"
#include "ops/split_batch.h"

namespace tsrun {
namespace {

using namespace params;
using dtypes::floats;

/// The statistics of a batch would be those of one row, so that each row is normalised by itself.
void refuse_split_batch(Call& call, Value x, const Ints& axes) {
  const bool may_matter = call.context().services().splits_batches && !axes.empty() &&
                          axes[0] == 0 && !call.builder().is_constant(x);
  if (may_matter && call.builder().decide(equals(x.size(0), 1))) throw row_normalised_by_itself();
}

/// The result has one type in both modes, so a model that is only checked can do without a feed.
bool is_in_training(Call& call) {
  const Datum& flag = call.datum("training");
  const bool is_only_checked = !call.context().services().load;
  if (is_only_checked && flag.is(Datum::Kind::Value) && !call.builder().is_at_hand(flag.value))
    return false;
  return call.flag("training");
}

Datum moments(Call& call) {
  const Value x = call.tensor("x");
  const Ints axes = call.sorted_axes("axes", x.rank());
  if (std::ssize(axes) < x.rank()) refuse_split_batch(call, x, axes);
  std::vector<Value> results = {mean(widen(x), axes), variance(widen(x), axes)};
  for (Value& result : results)
    result = narrow_like(call.flag("keepdims") ? result : drop_axes(result, axes), x);
  return results;
}

Datum batch_normalization(Call& call) {
  const Value x = call.tensor("x");
  Value factor = 1 / sqrt(widen(call.tensor("variance")) + widen(call.tensor("variance_epsilon")));
  if (call.has("scale")) factor = factor * widen(call.tensor("scale"));
  const Value scaled = (widen(x) - widen(call.tensor("mean"))) * factor;
  return narrow_like(call.has("offset") ? scaled + widen(call.tensor("offset")) : scaled, x);
}

Datum batch_norm(Call& call) {
  OpContext& context = call.context();
  const Value input = call.tensor("x");
  const Value x = widen(input);
  const std::int64_t channel = call.axis(x.rank());
  Ints others = axis_range(0, x.rank());
  others.erase(others.begin() + channel);
  Dims shape(x.rank(), Dim(1));
  shape[channel] = x.size(channel);

  // A frozen layer has constants in place of the variables, and uses them in training too.
  const auto can_move = [&](std::string_view name) {
    return call.datum(name).is(Datum::Kind::Variable);
  };
  const bool is_training =
      can_move("moving_mean") && can_move("moving_variance") && is_in_training(call);
  if (is_training) refuse_split_batch(call, x, others);
  const auto statistic = [&](std::string_view name, Value (*of_batch)(Value, const Ints&)) {
    if (!can_move(name)) return reshape(call.number_as(name, x.dtype()), shape);
    const int variable = call.variable(name);
    const auto spread = [&](Value stored) { return reshape(cast(stored, x.dtype()), shape); };
    if (!is_training) return spread(context.state().read(variable, context.effects()));
    const Value current = of_batch(x, others);
    const auto move = [&](Value stored) {
      const Value moving = spread(stored);
      const Value moved = moving + (current - moving) * (1 - call.number_as("momentum", x.dtype()));
      return cast(reshape(moved, stored.shape()), stored.dtype());
    };
    context.state().update(variable, move, context.effects());
    return current;
  };
  const Value centred = x - statistic("moving_mean", mean);
  Value y = centred * (1 / sqrt(statistic("moving_variance", variance) + call.number("epsilon")));
  if (call.has("scale")) y = y * reshape(widen(call.tensor("scale")), shape);
  if (call.has("offset")) y = y + reshape(widen(call.tensor("offset")), shape);
  return narrow_like(y, input);
}

/// A scale or an offset may have just the normalised axes, wherever those stand.
std::optional<Value> norm_parameter(Call& call, std::string_view name, Value x, const Ints& axes) {
  if (!call.has(name)) return std::nullopt;
  const Value given = widen(call.tensor(name));
  Dims spread(x.rank(), Dim(1));
  for (const std::int64_t axis : axes) spread[axis] = x.size(axis);
  // Along the last axes it broadcasts as it is.
  const bool is_own =
      !axes.empty() && axes[0] < x.rank() - std::ssize(axes) &&
      std::ranges::equal(given.shape(), permuted(x.shape(), axes), [&](Dim a, Dim b) {
        return a == 1 ? call.builder().decide(equals(b, 1))
                      : b != 1 && call.builder().require(equals(a, b));
      });
  return broadcast_to(is_own ? reinterpret(given, spread) : given, x.shape());
}

template <bool centres>
Datum layer_norm(Call& call) {
  const Value input = call.tensor("x");
  const Value x = widen(input);
  const Ints axes = call.sorted_axes("axis", x.rank());
  const composite::Inputs inputs = {x, norm_parameter(call, "scale", x, axes),
                                    norm_parameter(call, "offset", x, axes)};
  return narrow_like(
      emit_composite({composite::Norm{axes, call.number("epsilon"), centres}}, inputs)[0], input);
}

Datum l2_normalize(Call& call) {
  const Value input = call.tensor("x");
  const Value x = widen(input);
  return narrow_like(x / sqrt(maximum(sum(x * x, call.sorted_axes("axis", x.rank()), true),
                                      call.number("epsilon"))),
                     input);
}

/// None for a scale of 1.
std::optional<Value> attention_scale(Call& call, Value query) {
  const Dim depth = query.size(-1);
  if (call.has("scale")) {
    const Value scale = widen(call.tensor("scale"));
    const bool is_one =
        scale.rank() == 0 && is_filled_with(call.builder().program(), scale.id(), 1);
    return is_one ? std::nullopt : std::optional(scale);
  }
  if (!call.builder().is_at_hand(equals(depth, 0)))
    return cast(1 / sqrt(call.builder().sizes({depth}, DType::Float64)), query.dtype());
  return scalar_like(query, 1 / std::sqrt(call.builder().fix(depth)));
}

Datum attention(Call& call) {
  for (const std::string_view name : {"query", "key", "value"}) {
    if (call.tensor(name).rank() < 2)
      throw call.error(name, "must be [..., length, depth], not ", call.tensor(name).shape());
  }
  const auto given = [&](std::string_view name) {
    return call.has(name) ? std::optional(widen(call.tensor(name))) : std::nullopt;
  };
  const Value query = *given("query");
  const composite::Inputs inputs = {query,          swap_last_axes(*given("key")),
                                    given("value"), attention_scale(call, query),
                                    given("bias"),  given("mask"),
                                    std::nullopt};
  const composite::Attention op{.is_causal = call.flag("is_causal"),
                                .softcap = call.number("softcap")};
  const auto narrow = [&](Value x) { return narrow_like(x, call.tensor("query")); };
  if (!call.flag("stages")) return narrow(emit_composite({op}, inputs)[0]);
  const composite::Attention::Stages all = op.stages(inputs);
  return std::vector{narrow(all.result), narrow(all.scores), narrow(all.capped), narrow(all.masked),
                     narrow(all.weights)};
}

Datum embedding_lookup(Call& call) {
  const Value table = call.tensor_with_axis("params");
  return gather(table, call.tensor("ids"), 0);
}

Datum one_hot(Call& call) {
  const Value indices = cast(call.tensor("indices"), DType::Int64);
  const std::int64_t axis = call.has("axis") ? call.axis(indices.rank() + 1) : indices.rank();
  const Datum& on = call.datum("on_value");
  const Datum& off = call.datum("off_value");
  const DType dtype =
      call.has("dtype")
          ? call.dtype("dtype")
          : stated_dtype(on).value_or(stated_dtype(off).value_or(default_dtype({&on, &off})));
  const auto value = [&](std::string_view name, int otherwise) {
    if (call.has(name)) {
      const Value given = to_value(call.builder(), call.datum(name), dtype);
      if (!call.builder().require(equals(given.count(), 1)))
        throw call.error(name, "must be a scalar, not ", given.shape());
      return reshape(given, {});
    }
    if (dtype == DType::String) throw call.error(name, "must be given for strings");
    return cast(call.builder().constant(Tensor::scalar(otherwise)), dtype);
  };
  Dims shape = indices.shape();
  shape.insert(shape.begin() + axis, call.size("depth"));
  return select(equal(expand_dims(indices, axis), iota_along(call.builder(), shape, axis)),
                value("on_value", 1), value("off_value", 0));
}

}  // namespace

void add_layer_ops(Registry& ops) {
  const Param x = tensor("x", floats);
  const Param scale = tensor("scale", floats).also("gamma").or_none();
  const Param offset = tensor("offset", floats).also("beta").or_none();
  const Param epsilon = number("epsilon").keyword().otherwise(1e-5);
  ops.add({.name = "moments",
           .doc = "Two results: the mean and the variance over some axes.",
           .params = {x, integers("axes").also("axis"), flag("keepdims").keyword()},
           .lower = moments},
          {"moments([1.0, 5], [0])", "3.0, 4.0"});
  ops.add({.name = "batch_normalization",
           .doc = "(x - mean) / sqrt(variance + variance_epsilon) * scale + offset.",
           .params = {x, tensor("mean", floats), tensor("variance", floats), offset, scale,
                      tensor("variance_epsilon", floats).also("epsilon").otherwise(1e-3)},
           .lower = batch_normalization},
          {"batch_normalization([1.0, 5], mean=3, variance=4, variance_epsilon=0)", "[-1.0, 1.0]"});
  ops.add({.name = "batch_norm",
           .doc = "Normalises each channel along `axis` with the variables moving_mean and "
                  "moving_variance. In training it uses the mean and variance of the batch "
                  "instead, and moves the variables towards them. If either is a constant, the "
                  "layer is frozen: it works in training as it does otherwise.",
           .params = {x, variable("moving_mean"), variable("moving_variance"), scale.keyword(),
                      offset.keyword(), flag("training").keyword(), integer("axis").otherwise(-1),
                      tensor("momentum", floats).apart().keyword().otherwise(0.99),
                      epsilon.otherwise(1e-3)},
           .lower = batch_norm},
          {"batch_norm([[1.0], [5]], m, v, epsilon=0)", "[[-1.0], [1.0]]",
           "variables: {m: [3.0], v: [4.0]}"});
  ops.add(
      {.name = "layer_norm",
       .aliases = {"layer_normalization"},
       .doc = "Gives x a mean of 0 and a variance of 1 over some axes, then scales and shifts it.",
       .params = {x, scale, offset, integers("axis").otherwise(-1), epsilon},
       .lower = layer_norm<true>},
      {"layer_norm([1.0, 2, 3])", "[-1.225, 0.0, 1.225]"});
  ops.add({.name = "rms_norm",
           .aliases = {"rms_normalization"},
           .doc = "Gives x a mean square of 1 over some axes, then scales and shifts it.",
           .params = {x, scale, offset, integers("axis").otherwise(-1), epsilon},
           .lower = layer_norm<false>},
          {"rms_norm([1.0, 7])", "[0.2, 1.4]"});
  ops.add({.name = "l2_normalize",
           .doc = "x / sqrt(maximum(sum(x ** 2), epsilon)), over some axes or all.",
           .params = {x, integers("axis").or_none(), epsilon.otherwise(1e-12)},
           .lower = l2_normalize},
          {"l2_normalize([3.0, 4])", "[0.6, 0.8]"});
  ops.add({.name = "attention",
           .aliases = {"scaled_dot_product_attention"},
           .doc = "softmax(query @ matrix_transpose(key) * scale + bias) @ value, for tensors "
                  "[..., length, depth]. The scale is 1 / sqrt(depth) by default. A query sees the "
                  "keys where the mask is true and the bias is not -inf. A query that sees no key "
                  "gives zeros. A positive softcap turns the scaled scores into tanh(scores / "
                  "softcap) * softcap. With `stages` there are four more results: the scores after "
                  "scaling, after capping and after masking, and their softmax.",
           .params = {tensor("query", floats), tensor("key", floats), tensor("value", floats),
                      tensor("mask", dtypes::bools).apart().keyword().or_none(),
                      tensor("bias", floats).keyword().or_none(),
                      tensor("scale", floats).keyword().or_none(),
                      flag("is_causal").also("causal").keyword(),
                      number("softcap").keyword().otherwise(0), flag("stages").keyword()},
           .lower = attention},
          {"attention([[1.0]], [[1], [0]], [[10], [20]])", "[[12.69]]"});
  ops.add({.name = "embedding_lookup",
           .doc = "The rows of params that the ids name.",
           .params = {tensor("params"), tensor("ids", dtypes::integers).apart()},
           .lower = embedding_lookup},
          {"embedding_lookup([[1, 2], [3, 4], [5, 6]], [2, 0])", "[[5, 6], [1, 2]]"});
  ops.add(
      {.name = "one_hot",
       .doc = "Adds an axis of size depth, which holds on_value (1 by default) at each index and "
              "off_value (0 by default) elsewhere. An index out of range gives only off_value.",
       .params = {tensor("indices", dtypes::integers).apart(), integer("depth"),
                  tensor("on_value").or_none(), tensor("off_value").or_none(),
                  integer("axis").or_none(), dtype("dtype").keyword().or_none()},
       .lower = one_hot},
      {"one_hot([2, 0], 3)", "[[0.0, 0.0, 1.0], [1.0, 0.0, 0.0]]"});
}

}  // namespace tsrun
