// A loop over time. The inputs' products are made for all steps at once, before it.

#include "ir/composites/recurrence.h"

#include "ir/formulas.h"
#include "ir/loop.h"

namespace tsrun::composite {
namespace {

/// One of `count` equal parts along an axis.
Value nth_part(Value x, std::int64_t axis, std::int64_t index, std::int64_t count) {
  const Dim size = x.size(axis) / count;
  return slice_axis(x, axis, index * size, size);
}

/// Makes the next states from those of a trip, whose first row is the input's product and bias.
class CellStep {
 public:
  CellStep(const Recurrence& op, const Inputs& inputs, const Trip& trip)
      : op_(op),
        inputs_(inputs),
        states_(trip.carried),
        from_input_(trip.rows[0]),
        from_state_(from_state(states_[0], 0, 1)) {}

  std::vector<Value> next() const {
    if (op_.kind == Recurrence::Kind::Lstm) return lstm();
    return {op_.kind == Recurrence::Kind::Gru ? gru() : activated(0, from_input_ + from_state_)};
  }

 private:
  /// The product and bias of a state, for one of `count` parts of the gates.
  Value from_state(Value state, std::int64_t part, std::int64_t count) const {
    const Value weights = nth_part(*inputs_[Recurrence::StateWeights], 0, part, count);
    const Value product = matmul(state, swap_last_axes(weights));
    const std::optional<Value>& bias = inputs_[Recurrence::Bias];
    return bias ? product + nth_part(nth_part(*bias, 0, 1, 2), 0, part, count) : product;
  }

  Value gate(Value all, std::int64_t index) const { return nth_part(all, 1, index, op_.gates()); }

  Value activated(std::size_t activation, Value x) const {
    return op_.activations[activation](op_.clip ? minimum(maximum(x, -*op_.clip), *op_.clip) : x);
  }

  Value gru() const {
    const auto sum_at = [&](std::int64_t index) {
      return gate(from_input_, index) + gate(from_state_, index);
    };
    const Value update = activated(0, sum_at(0));
    const Value reset = activated(0, sum_at(1));
    const Value memory = op_.resets_after_product ? reset * gate(from_state_, 2)
                                                  : from_state(reset * states_[0], 2, 3);
    const Value fresh = (1 - update) * activated(1, gate(from_input_, 2) + memory);
    return fresh + update * states_[0];
  }

  std::vector<Value> lstm() const {
    const Value sums = from_input_ + from_state_;  // Input, output, forget and candidate.
    const std::optional<Value>& peepholes = inputs_[Recurrence::Peepholes];
    const auto opening = [&](std::int64_t index, Value cell) {
      const Value own = gate(sums, index);
      return activated(0, peepholes ? own + nth_part(*peepholes, 0, index, 3) * cell : own);
    };
    const Value input = opening(0, states_[1]);
    const Value kept = (op_.couples_gates ? 1 - input : opening(2, states_[1])) * states_[1];
    const Value cell = kept + input * activated(1, gate(sums, 3));
    const Value output = opening(1, cell);
    return {output * op_.activations[2](cell), cell};
  }

  const Recurrence& op_;
  const Inputs& inputs_;
  const std::vector<Value>& states_;
  Value from_input_;
  Value from_state_;
};

TripResult recurrent_trip(const Recurrence& op, const Inputs& inputs, const Trip& trip) {
  TripResult made{CellStep(op, inputs, trip).next()};
  made.rows = {made.carried[0]};
  if (!inputs[Recurrence::Lengths]) return made;
  const Value is_within = trip.rows[1] < expand_dims(*inputs[Recurrence::Lengths], 1);
  for (std::size_t i = 0; i < made.carried.size(); ++i)
    made.carried[i] = select(is_within, made.carried[i], trip.carried[i]);
  made.rows[0] = masked(is_within, made.rows[0]);
  return made;
}

}  // namespace

Value Recurrence::Activation::operator()(Value x) const {
  switch (function) {
    case Function::Sigmoid: return map(Scalar::Sigmoid, {x});
    case Function::Tanh: return map(Scalar::Tanh, {x});
    case Function::Relu: return relu(x);
    case Function::Softsign: return x / (abs(x) + 1);
    case Function::Softplus: return softplus(x);
    case Function::LeakyRelu: return select(x > 0, x, x * alpha);
    case Function::ThresholdedRelu: return masked(x > alpha, x);
    case Function::Elu: return elu(x, alpha);
    case Function::Affine: return x * alpha + beta;
    case Function::ScaledTanh: return map(Scalar::Tanh, {x * beta}) * alpha;
    case Function::HardSigmoid: break;
  }
  return minimum(maximum(x * alpha + beta, 0), 1);
}

std::vector<Value> Recurrence::decompose(const Inputs& inputs) const {
  const Value x = *inputs[Sequence];
  Builder& builder = x.builder();
  const ValueType state{x.dtype(), {x.size(1), inputs[StateWeights]->size(1)}};
  LoopOptions options{.trips = x.size(0), .reverse = reverse};
  for (std::size_t i = Hidden; i <= (kind == Kind::Lstm ? Cell : Hidden); ++i)
    options.initial.push_back(inputs[i] ? *inputs[i] : zeros(builder, state));
  const Value product = matmul(x, swap_last_axes(*inputs[InputWeights]));
  options.sliced = {inputs[Bias] ? product + nth_part(*inputs[Bias], 0, 0, 2) : product};
  if (inputs[Lengths]) options.sliced.push_back(iota(builder, x.size(0)));

  const Condition is_empty = equals(x.size(0), 0);
  const LoopResult made =
      builder.is_at_hand(is_empty) && builder.decide(is_empty)
          ? LoopResult{options.initial, {zeros(builder, {x.dtype(), joined({0}, state.shape)})}}
          : or_leave_out(emit_loop(builder, options, [&](const Trip& trip) {
              return recurrent_trip(*this, inputs, trip);
            }));
  std::vector<Value> results = made.stacked;
  // As in ONNX Runtime, a sample of no length has last states of zero.
  for (const Value last : made.carried)
    results.push_back(inputs[Lengths] ? masked(expand_dims(*inputs[Lengths], 1) > 0, last) : last);
  return results;
}

}  // namespace tsrun::composite
