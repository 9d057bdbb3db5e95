// A loop becomes a prim::Loop, whose body is compiled once. If its shapes change from trip to trip,
// or depend on the trip, it is unrolled instead.

#include "compile/loop.h"
#include "ops/library/conditionals.h"
#include "ops/registry.h"

namespace tsrun {
namespace {

using namespace params;
using Values = std::vector<Value>;

constexpr std::int64_t most_unrolled_trips = 100'000;

/// One trip of a loop, after `effects`.
using Body = std::function<TripResult(const Trip&, Effects&)>;

/// emit_loop(), with the variables that the body assigns to as further carried values. If `enters`
/// is given, the loop runs only where that is true.
LoopResult emit_with_effects(Call& call, LoopOptions options, const Body& body,
                             std::optional<Value> enters) {
  Context& context = call.context();
  State& state = context.state();
  Effects& effects = context.effects();
  const std::size_t own = options.initial.size();
  std::vector<int> carried;
  std::vector<int> written;
  const auto trip_with_variables = [&](Trip trip) {
    const int first_frame = context.next_frame();
    Effects before{effects.writes};
    for (std::size_t i = 0; i < carried.size(); ++i)
      state.rebind(carried[i], trip.carried[own + i], before);
    trip.carried.resize(own);
    Effects after = before;
    TripResult result = body(trip, after);
    written = state.own_writes(before, after, first_frame);
    for (const int variable : carried) result.carried.push_back(state.read(variable, after));
    result.token = after.token;
    return result;
  };
  // Only lowering the body shows which variables those are.
  LoopResult result = emit_loop(call.builder(), options, trip_with_variables);
  if (!written.empty()) {
    carried = written;
    for (const int variable : carried) options.initial.push_back(state.read(variable, effects));
    result = emit_loop(call.builder(), options, trip_with_variables);
    if (written != carried) throw NotFixed();
  }

  if (result.token) effects.require(enters ? only_if(*enters, *result.token) : *result.token);
  for (std::size_t i = 0; enters && i < result.carried.size(); ++i)
    result.carried[i] = choose(*enters, result.carried[i], options.initial[i]);
  for (std::size_t i = 0; i < carried.size(); ++i)
    state.write(carried[i], result.carried[own + i], effects);
  result.carried.resize(own);
  return result;
}

/// One trip of an unrolled loop. Reads must not go back through all the trips before it.
TripResult unrolled_trip(Call& call, const Body& body, std::int64_t iteration,
                         const Values& carried, Values rows) {
  Builder& builder = call.builder();
  for (const Value value : carried) {
    if (is_integer(value.dtype()) && value.rank() == 0 && builder.is_constant(value))
      builder.read(value);
    builder.carry(value);
  }
  return body({builder.constant(Tensor::scalar(iteration)), carried, std::move(rows)},
              call.context().effects());
}

/// A list as several tensors, or else as one.
Values values_of(Builder& builder, const Datum& datum, bool is_several) {
  Values values;
  for (const Datum& item : is_several ? items_of(datum) : std::span(&datum, 1))
    values.push_back(to_value(builder, item));
  return values;
}

/// The results of a body that stand for the next `carried`, in their dtypes.
Values next_values(std::span<const Datum> results, const Values& carried) {
  Values next;
  for (std::size_t i = 0; i < carried.size(); ++i)
    next.push_back(to_value(carried[i].builder(), results[i], carried[i].dtype()));
  return next;
}

Datum one_or_several(const Values& values) {
  return values.size() == 1 ? Datum(values[0]) : Datum(values);
}

class WhileLoop {
 public:
  explicit WhileLoop(Call& call)
      : call_(call), builder_(call.builder()), context_(call.context()) {}

  Datum lower() {
    const Datum& given = call_.datum("loop_vars");
    const bool is_several = context_.arity(call_.datum("body")) != 1 || given.items.size() == 1;
    Values carried = values_of(builder_, given, is_several);
    Value goes_on =
        test(carried, builder_.constant(Tensor::scalar<std::int64_t>(0)), context_.effects());
    const Body body = std::bind_front(&WhileLoop::run_trip, this);

    const bool is_known = builder_.is_constant(goes_on);
    if (is_known && !is_true(goes_on)) return one_or_several(carried);
    const auto emit = [&] {
      carried = emit_with_effects(call_, {carried}, body,
                                  is_known ? std::nullopt : std::optional(goes_on))
                    .carried;
    };
    if (context_.attempt(emit)) return one_or_several(carried);
    for (std::int64_t trip = 0; is_true(goes_on); ++trip) {
      if (trip == most_unrolled_trips) {
        throw Error("a loop whose shapes change may make at most ", most_unrolled_trips, " trips")
            .as(Error::Kind::Runtime);
      }
      TripResult result = unrolled_trip(call_, body, trip, carried, {});
      carried = std::move(result.carried);
      goes_on = *result.goes_on;
      for (const Value value : carried) builder_.carry(value);
    }
    return one_or_several(carried);
  }

 private:
  bool is_true(Value predicate) const { return builder_.read(predicate).elements<bool>()[0]; }

  /// Whether to make the trip of that number.
  Value test(const Values& carried, Value iteration, Effects& effects) const {
    const Value wanted = as_predicate(
        builder_,
        context_.invoke(call_.datum("cond"), {carried.begin(), carried.end()}, effects, iteration));
    if (!call_.has("maximum_iterations")) return wanted;
    return wanted &
           (iteration < reshape(cast(call_.tensor("maximum_iterations"), DType::Int64), {}));
  }

  TripResult run_trip(const Trip& trip, Effects& effects) const {
    const Datum made = context_.invoke(
        call_.datum("body"), {trip.carried.begin(), trip.carried.end()}, effects, trip.iteration);
    const bool is_one = trip.carried.size() == 1 && made.items.size() != 1;
    const std::span<const Datum> results = is_one ? std::span(&made, 1) : items_of(made);
    if (results.size() != trip.carried.size()) {
      throw call_.error("body", "gives ", counted(std::ssize(results), "result"), " for ",
                        counted(std::ssize(trip.carried), "loop variable"));
    }
    TripResult result{next_values(results, trip.carried)};
    result.goes_on = test(result.carried, trip.iteration + 1, effects);
    return result;
  }

  Call& call_;
  Builder& builder_;
  Context& context_;
};

void require_function(Call& call, std::string_view name) {
  if (call.context().arity(call.datum(name)) > 0) return;
  throw call.error(name, "must name a function that takes the loop's values")
      .hint("functions are declared under `functions`");
}

Datum while_loop(Call& call) {
  require_function(call, "cond");
  require_function(call, "body");
  return WhileLoop(call).lower();
}

/// A list is several tensors if the function has parameters for them, and otherwise one.
LoopOptions scan_options(Call& call) {
  const Datum& init = call.datum("init");
  const Datum& over = call.datum("over");
  const std::size_t arity = call.context().arity(call.datum("fn"));
  const auto count = [](const Datum& datum, bool is_several) -> std::size_t {
    return datum.is(Datum::Kind::None) ? 0 : is_several ? items_of(datum).size() : 1;
  };
  for (const auto& [several_states, several_sequences] :
       {std::pair(false, false), {true, false}, {false, true}, {true, true}}) {
    if (count(init, several_states) + count(over, several_sequences) != arity) continue;
    LoopOptions options{.reverse = call.flag("reverse")};
    if (call.has("init")) options.initial = values_of(call.builder(), init, several_states);
    if (call.has("over")) options.sliced = values_of(call.builder(), over, several_sequences);
    return options;
  }
  throw call.error("fn", "takes ", counted(static_cast<std::int64_t>(arity), "argument"),
                   ", but needs one for each state and then one for each sequence");
}

std::int64_t scan_length(Call& call, const Values& sequences) {
  std::optional<std::int64_t> length;
  if (call.has("length")) length = element_count(call.shape("length"));
  for (const Value sequence : sequences) {
    if (sequence.rank() == 0) throw call.error("over", "must have an axis, but is a scalar");
    if (length.value_or(sequence.size(0)) != sequence.size(0)) {
      throw call.error("over", "must be equally long, but sizes ", *length, " and ",
                       sequence.size(0), " differ");
    }
    length = sequence.size(0);
  }
  if (!length) throw Error("scan needs 'over' or 'length'");
  return *length;
}

LoopResult unroll_scan(Call& call, const LoopOptions& options, const Body& body) {
  LoopResult result{options.initial};
  std::vector<Values> stacks;
  for (std::int64_t trip = 0; trip < *options.trips; ++trip) {
    const std::int64_t iteration = options.reverse ? *options.trips - 1 - trip : trip;
    Values rows;
    for (const Value whole : options.sliced)
      rows.push_back(
          reshape(slice_axis(whole, 0, iteration, 1), part_of(whole.shape(), 1, whole.rank())));
    const TripResult made = unrolled_trip(call, body, iteration, result.carried, std::move(rows));
    result.carried = made.carried;
    stacks.resize(made.rows.size());
    for (std::size_t i = 0; i < stacks.size(); ++i)
      stacks[i].push_back(expand_dims(made.rows[i], 0));
  }
  for (Values& rows : stacks) {
    if (options.reverse) std::ranges::reverse(rows);
    result.stacked.push_back(concat(rows, 0));
  }
  return result;
}

/// The body is lowered only for the types of its rows.
LoopResult empty_scan(Call& call, const LoopOptions& options, const Body& body) {
  Builder& builder = call.builder();
  Trip trip{builder.constant(Tensor::scalar<std::int64_t>(0)), options.initial};
  for (const Value whole : options.sliced)
    trip.rows.push_back(zeros(builder, {whole.dtype(), part_of(whole.shape(), 1, whole.rank())}));
  LoopResult result{options.initial};
  Effects dropped = call.context().effects();
  for (const Value row : body(trip, dropped).rows)
    result.stacked.push_back(zeros(builder, {row.dtype(), joined({0}, row.shape())}));
  return result;
}

Datum scan(Call& call) {
  require_function(call, "fn");
  LoopOptions options = scan_options(call);
  options.trips = scan_length(call, options.sliced);
  const Body body = [&](const Trip& trip, Effects& effects) {
    std::vector<Datum> arguments(trip.carried.begin(), trip.carried.end());
    arguments.insert(arguments.end(), trip.rows.begin(), trip.rows.end());
    const Datum made =
        call.context().invoke(call.datum("fn"), std::move(arguments), effects, trip.iteration);
    const std::span<const Datum> results = items_of(made);
    if (results.size() < trip.carried.size()) {
      throw call.error("fn", "gives ", counted(std::ssize(results), "result"), " for ",
                       counted(std::ssize(trip.carried), "state"));
    }
    TripResult result{next_values(results, trip.carried)};
    for (const Datum& row : results.subspan(trip.carried.size()))
      result.rows.push_back(to_value(call.builder(), row));
    if (result.rows.empty()) result.rows = result.carried;
    return result;
  };

  LoopResult result;
  if (options.trips == 0) {
    result = empty_scan(call, options, body);
  } else if (!call.context().attempt(
                 [&] { result = emit_with_effects(call, options, body, {}); })) {
    result = unroll_scan(call, options, body);
  }
  result.carried.insert(result.carried.end(), result.stacked.begin(), result.stacked.end());
  return one_or_several(result.carried);
}

}  // namespace

void add_loop_ops(Registry& ops) {
  ops.add({.name = "while_loop",
           .aliases = {"while"},
           .doc = "While cond(values...) is true, replaces the values by body(values...). Gives "
                  "the last ones.",
           .params = {callee("cond"), callee("body"), tensors("loop_vars").also("init"),
                      tensor("maximum_iterations", dtypes::integers).apart().keyword().or_none()},
           .lower = while_loop});
  ops.add({.name = "scan",
           .aliases = {"map_fn"},
           .doc = "Calls fn(states..., rows...) for each row of `over`. It returns the next states "
                  "and then any outputs; "
                  "without outputs, the states serve. Gives the last states, and then each output "
                  "stacked.",
           .params = {callee("fn"), tensors("over").also("elems").or_none(),
                      tensors("init").also("initializer").or_none(), flag("reverse").keyword(),
                      integer("length").keyword().or_none()},
           .lower = scan});
}

}  // namespace tsrun
