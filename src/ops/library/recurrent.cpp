// Recurrent layers.

#include "ir/composites.h"
#include "ops/library/elementwise.h"

namespace tsrun {
namespace {

using namespace params;
using composite::Recurrence;

/// One number for each activation, or none.
std::vector<double> read_coefficients(Call& call, std::string_view name, std::size_t count) {
  std::vector<double> numbers(count);
  if (!call.has(name)) return numbers;
  const Tensor given = call.builder().read(call.number_as(name, DType::Float64));
  if (given.count() != std::ssize(numbers))
    throw call.error(name, "needs ", count, " numbers, not ", given.count());
  for (std::int64_t i = 0; double& number : numbers) number = given.number_at(i++);
  return numbers;
}

std::vector<Recurrence::Activation> read_activations(Call& call,
                                                     const std::vector<std::string_view>& names) {
  const std::vector<double> alphas = read_coefficients(call, "alphas", names.size());
  const std::vector<double> betas = read_coefficients(call, "betas", names.size());
  std::vector<Recurrence::Activation> activations;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::size_t function =
        call.choice(names[i], {"sigmoid", "tanh", "relu", "softsign", "softplus", "leaky_relu",
                               "thresholded_relu", "elu", "affine", "scaled_tanh", "hard_sigmoid"});
    activations.push_back(
        {static_cast<Recurrence::Activation::Function>(function), alphas[i], betas[i]});
  }
  return activations;
}

composite::Inputs read_recurrent_inputs(Call& call, const Recurrence& op) {
  const Value x = widen(call.tensor("x"));
  const Value recurrent = call.tensor("state_weights");
  if (x.rank() != 3) throw call.error("x", "must be [time, batch, features], not ", x.shape());
  if (recurrent.rank() != 2)
    throw call.error("state_weights", "must be a matrix, not ", recurrent.shape());
  const Dim units = recurrent.size(1);
  const auto shaped = [&](std::string_view name, const Dims& shape) -> std::optional<Value> {
    if (!call.has(name)) return std::nullopt;
    const Value given = widen(call.tensor(name));
    if (const std::optional<Value> fitted = conform(given, shape)) return fitted;
    throw call
        .error(name, "must be ", shape, ", not ", given.shape(), ": ",
               difference(shape, given.shape()))
        .as_misfit();
  };
  const auto per_sample = [&](std::string_view name, DType dtype, const Dims& shape) {
    return call.has(name) ? std::optional(broadcast_to(cast(call.tensor(name), dtype), shape))
                          : std::nullopt;
  };
  const bool is_lstm = op.kind == Recurrence::Kind::Lstm;
  return {x,
          shaped("input_weights", {op.gates() * units, x.size(2)}),
          shaped("state_weights", {op.gates() * units, units}),
          shaped("bias", {2 * op.gates() * units}),
          per_sample("lengths", DType::Int64, {x.size(1)}),
          per_sample("hidden", x.dtype(), {x.size(1), units}),
          is_lstm ? per_sample("cell", x.dtype(), {x.size(1), units}) : std::nullopt,
          is_lstm ? shaped("peepholes", {3 * units}) : std::nullopt};
}

Datum recur(Call& call, Recurrence op, const std::vector<std::string_view>& activations) {
  op.activations = read_activations(call, activations);
  op.reverse = call.flag("reverse");
  if (call.has("clip")) op.clip = call.number("clip");
  std::vector<Value> results = emit_composite({op}, read_recurrent_inputs(call, op));
  for (Value& result : results) result = narrow_like(result, call.tensor("x"));
  return results;
}

Param optional_floats(std::string_view name) {
  return tensor(name, dtypes::floats).keyword().or_none();
}

std::vector<Param> recurrent_params(const std::vector<Param>& own) {
  using dtypes::floats;
  std::vector<Param> all = {tensor("x", floats),
                            tensor("input_weights", floats),
                            tensor("state_weights", floats),
                            tensor("bias", floats).or_none(),
                            tensor("lengths", dtypes::integers).apart().keyword().or_none(),
                            optional_floats("hidden")};
  all.insert(all.end(), own.begin(), own.end());
  all.insert(all.end(), {optional_floats("alphas").apart(), optional_floats("betas").apart(),
                         number("clip").keyword().or_none(), flag("reverse").keyword()});
  return all;
}

}  // namespace

void add_recurrent_ops(Registry& ops) {
  const Param activation = text("activation").keyword().otherwise("tanh");
  const Param gate_activation = text("gate_activation").keyword().otherwise("sigmoid");
  ops.add(
      {.name = "simple_rnn",
       .doc = "Runs hidden = activation(x @ transpose(input_weights) + hidden @ "
              "transpose(state_weights) + biases) for each time step of x [time, batch, features]. "
              "It has two results: the hidden states at all steps, and the last one. `bias` holds "
              "the bias of the first product, followed by that of the second. Past its entry in "
              "`lengths`, a sample keeps its state and gives zeros. `clip` limits the input of "
              "each activation. An activation is sigmoid, tanh, relu, softsign, softplus, "
              "leaky_relu, thresholded_relu, elu, affine, scaled_tanh or hard_sigmoid. The last "
              "six take ONNX's coefficients from `alphas` and `betas`, which hold one number for "
              "each activation and are 0 by default.",
       .params = recurrent_params({activation}),
       .lower = [](Call& call) { return recur(call, {Recurrence::Kind::Plain}, {"activation"}); }},
      {R"(simple_rnn([[[1.0]], [[3]]], [[1]], [[2]], activation="relu"))",
       "[[[1.0]], [[5.0]]], [[5.0]]"});
  ops.add(
      {.name = "gru",
       .doc = "Like simple_rnn, with gated recurrent units. The rows of the weights belong to the "
              "update gate, the reset gate and the candidate, in that order. With `reset_after`, "
              "the reset gate applies after the product with state_weights, as in PyTorch.",
       .params = recurrent_params({flag("reset_after").keyword(), gate_activation, activation}),
       .lower =
           [](Call& call) {
             return recur(
                 call,
                 {.kind = Recurrence::Kind::Gru, .resets_after_product = call.flag("reset_after")},
                 {"gate_activation", "activation"});
           }},
      {"gru([[[1.0]]], ones([3, 1]), ones([3, 1]))", "[[[0.2048]]], [[0.2048]]"});
  ops.add({.name = "lstm",
           .doc = "Like simple_rnn, with long short-term memory. The last cell state is a third "
                  "result. The rows of the weights belong to the input gate, the output gate, the "
                  "forget gate and the candidate, in that order. `peepholes` holds weights for the "
                  "three gates. With `coupled`, the forget gate is 1 minus the input gate.",
           .params = recurrent_params({optional_floats("cell"), optional_floats("peepholes"),
                                       flag("coupled").keyword(), gate_activation, activation,
                                       text("cell_activation").keyword().otherwise("tanh")}),
           .lower =
               [](Call& call) {
                 return recur(
                     call, {.kind = Recurrence::Kind::Lstm, .couples_gates = call.flag("coupled")},
                     {"gate_activation", "activation", "cell_activation"});
               }},
          {"lstm([[[1.0]]], ones([4, 1]), ones([4, 1]))", "[[[0.3696]]], [[0.3696]], [[0.5568]]"});
}

}  // namespace tsrun
