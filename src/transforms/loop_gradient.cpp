// The gradient of a loop is a loop that runs the other way. Each of its trips computes the forward
// trip again from that trip's stored carried values, and differentiates it.

#include "ir/algebra.h"
#include "ir/loop.h"
#include "transforms/gradient.h"
#include "transforms/rewriter.h"

namespace tsrun {
namespace {

/// The prim::Scatter that `gradient` is, if that only adds some rows to zeros.
std::optional<Value> as_sparse(Value gradient, const Trip& trip) {
  const Program& program = gradient.builder().program();
  const ValueId id = program.storage_of(gradient.id());
  const auto* scatter = program[id].as<prim::Scatter>();
  if (scatter == nullptr || scatter->combine != Reduction::Sum) return std::nullopt;
  // Its rows must be as many in every trip.
  if (gradient.builder().binder_of(program[program[id].inputs[2]].type.count()) >=
      trip.iteration.id())
    return std::nullopt;
  const Instruction& table = program[program.storage_of(program[id].inputs[0])];
  const auto* fill = table.as<prim::Broadcast>() != nullptr
                         ? program[table.inputs[0]].as<prim::Constant>()
                         : nullptr;
  if (fill == nullptr || fill->value.count() != 1 || fill->value.number_at(0) != 0)
    return std::nullopt;
  return Value(gradient.builder(), id);
}

/// Emits the instructions of a loop's body once more, on these inputs, and gives its outputs.
/// Nothing needs its effects.
std::vector<Value> replay(const Program& body, Value iteration, const std::vector<Value>& inputs) {
  Rewriter rewriter(body, iteration.builder());
  rewriter.run([&](ValueId id, const std::vector<Value>& /*operands*/) -> std::optional<Value> {
    const auto* input = body[id].as<prim::Input>();
    if (input == nullptr) return std::nullopt;
    return input->source == prim::Input::Source::Step ? iteration : inputs[input->index];
  });
  std::vector<Value> outputs;
  outputs.reserve(body.outputs.size());
  for (const ValueId output : body.outputs) outputs.push_back(rewriter[output]);
  return outputs;
}

class LoopGradient {
 public:
  LoopGradient(Value loop, const std::vector<std::optional<Value>>& gradients,
               const std::vector<bool>& wanted)
      : builder_(loop.builder()),
        loop_(*builder_.program()[loop.id()].as<prim::Loop>()),
        inputs_(loop.inputs()),
        backward_{.trips = loop_.trips, .reverse = !loop_.reverse} {
    if (loop_.stops) loop = with_known_trips(loop);
    const std::size_t history = loop_.body->outputs.size() - loop_.carried - (loop_.stops ? 1 : 0);
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const Value input = inputs_[i];
      if (i < loop_.carried) {
        const ValueType stack{input.dtype(), joined({*backward_.trips}, input.shape())};
        backward_.sliced.push_back(builder_.emit(prim::Result{history + i, stack}, {loop}));
      } else if (is_sliced(i)) {
        backward_.sliced.push_back(input);
      }
      if (i < loop_.carried ? !is_float(input.dtype()) : !wanted[i]) continue;
      sources_.push_back(i);
      if (is_sliced(i)) continue;
      backward_.initial.push_back(i < loop_.carried && gradients[i] ? *gradients[i]
                                                                    : zeros_like(input));
    }
    for (std::size_t output = loop_.carried; output < gradients.size(); ++output) {
      if (!gradients[output]) continue;
      seeded_stacks_.push_back(output);
      backward_.sliced.push_back(*gradients[output]);
    }
  }

  std::vector<std::optional<Value>> run() {
    const LoopResult result = or_leave_out(
        emit_loop(builder_, backward_, [&](const Trip& trip) { return reverse_trip(trip); }));
    std::vector<std::optional<Value>> gradients(inputs_.size());
    auto carried = result.carried.begin();
    auto stacked = result.stacked.begin();
    for (const std::size_t i : sources_) gradients[i] = is_sliced(i) ? *stacked++ : *carried++;
    for (const auto& [input, shape] : sparse_) {
      const Value indices = move_axis(*stacked++, 0, 1);
      const Value updates = move_axis(*stacked++, 0, 2);
      gradients[input] = reinterpret(scatter(zeros(builder_, {updates.dtype(), shape}), indices,
                                             updates, Reduction::Sum, 2, 1),
                                     inputs_[input].shape());
    }
    return gradients;
  }

 private:
  bool is_sliced(std::size_t input) const {
    return input >= loop_.carried && input < loop_.carried + loop_.sliced;
  }

  /// Stacks need a size, so a loop that stops by itself is run once to count its trips.
  Value with_known_trips(Value loop) {
    prim::Loop counted_loop = loop_;
    counted_loop.trips = builder_.read_count(loop);
    counted_loop.stops = false;
    auto body = std::make_shared<Program>(*loop_.body);
    body->outputs.pop_back();
    counted_loop.body = std::move(body);
    backward_.trips = counted_loop.trips;
    return builder_.emit(std::move(counted_loop), inputs_);
  }

  TripResult reverse_trip(const Trip& trip) {
    const std::size_t varying = loop_.carried + loop_.sliced;
    std::vector<Value> inputs = inputs_;
    std::copy_n(trip.rows.begin(), varying, inputs.begin());
    std::vector<Value> sources;
    sources.reserve(sources_.size());
    for (const std::size_t i : sources_) sources.push_back(inputs[i] = watch(inputs[i]));
    const std::vector<Value> outputs = replay(*loop_.body, trip.iteration, inputs);

    // The carried values come first among the sources.
    std::vector<Seed> seeds;
    for (std::size_t k = 0; k < sources_.size() && sources_[k] < loop_.carried; ++k) {
      seeds.push_back({outputs[sources_[k]], trip.carried[k]});
    }
    for (std::size_t k = 0; k < seeded_stacks_.size(); ++k)
      seeds.push_back({outputs[seeded_stacks_[k]], trip.rows[varying + k]});
    const std::vector<std::optional<Value>> gradients = differentiate(seeds, sources);

    TripResult result;
    std::vector<Value> sparse_rows;
    for (std::size_t k = 0; k < sources_.size(); ++k) {
      const Value gradient = gradients[k].value_or(zeros_like(sources[k]));
      if (is_sliced(sources_[k])) {
        result.rows.push_back(gradient);
      } else if (const auto sparse =
                     sources_[k] < loop_.carried ? std::nullopt : as_sparse(gradient, trip)) {
        sparse_.emplace_back(sources_[k], sparse->shape());
        sparse_rows.insert(sparse_rows.end(), {sparse->inputs()[1], sparse->inputs()[2]});
        result.carried.push_back(trip.carried[result.carried.size()]);
      } else {
        result.carried.push_back(sources_[k] < loop_.carried
                                     ? gradient
                                     : trip.carried[result.carried.size()] + gradient);
      }
    }
    result.rows.insert(result.rows.end(), sparse_rows.begin(), sparse_rows.end());
    return result;
  }

  Builder& builder_;
  prim::Loop loop_;
  std::vector<Value> inputs_;
  LoopOptions backward_;
  std::vector<std::size_t> sources_;        ///< The inputs that get a gradient.
  std::vector<std::size_t> seeded_stacks_;  ///< The body's outputs whose stacks have one.
  /// Tables that each trip picks rows from, with their shapes for prim::Scatter. The rows are
  /// stacked and added once, since adding a whole table on each trip would cost far more.
  std::vector<std::pair<std::size_t, Dims>> sparse_;
};

}  // namespace

std::vector<std::optional<Value>> prim::Loop::gradients(
    Value loop, const std::vector<std::optional<Value>>& given,
    const std::vector<bool>& wanted) const {
  // Values that grow cannot be stacked, so such a loop has a gradient only once it is unrolled.
  if (!binds.empty()) throw LeftOut();
  return LoopGradient(loop, given, wanted).run();
}

}  // namespace tsrun
