// A loop becomes a prim::Loop, whose body is compiled once, with symbols for the sizes that change.
// If more than sizes change from trip to trip, it is unrolled instead.

#include "ir/loop.h"
#include "ops/library/conditionals.h"
#include "ops/registry.h"

namespace tsrun {
namespace {

using namespace params;
using Values = std::vector<Value>;

constexpr std::int64_t most_unrolled_trips = 100'000;

/// One trip of a loop, after `effects`. Empty if it cannot be lowered.
using Body = std::function<std::optional<TripResult>(const Trip&, Effects&)>;

/// emit_loop(), with the variables that the body assigns to as further carried values. If `enters`
/// is given, the loop runs only where that is true.
std::optional<LoopResult> emit_with_effects(Call& call, LoopOptions options, const Body& body,
                                            std::optional<Value> enters) {
  OpContext& context = call.context();
  State& state = context.state();
  Effects& effects = context.effects();
  const std::size_t own = options.initial.size();
  std::vector<int> carried;
  std::vector<int> written;
  const auto trip_with_variables = [&](Trip trip) -> std::optional<TripResult> {
    const int first_frame = context.next_frame();
    Effects before{effects.writes};
    for (std::size_t i = 0; i < carried.size(); ++i)
      state.rebind(carried[i], trip.carried[own + i], before);
    trip.carried.resize(own);
    Effects after = before;
    std::optional<TripResult> result = body(trip, after);
    const auto assigned = result ? state.own_writes(before, after, first_frame) : std::nullopt;
    if (!assigned) return std::nullopt;
    written = *assigned;
    for (const int variable : carried) result->carried.push_back(state.read(variable, after));
    result->token = after.token;
    return result;
  };
  // Only lowering the body shows which variables those are.
  std::optional<LoopResult> loop = emit_loop(call.builder(), options, trip_with_variables);
  if (loop && !written.empty()) {
    carried = written;
    for (const int variable : carried) options.initial.push_back(state.read(variable, effects));
    loop = emit_loop(call.builder(), options, trip_with_variables);
  }
  if (!loop || written != carried) return std::nullopt;

  LoopResult& result = *loop;
  if (result.token) effects.require(enters ? only_if(*enters, *result.token) : *result.token);
  for (std::size_t i = 0; enters && i < result.carried.size(); ++i)
    result.carried[i] = choose(*enters, result.carried[i], options.initial[i]);
  for (std::size_t i = 0; i < carried.size(); ++i)
    state.write(carried[i], result.carried[own + i], effects);
  result.carried.resize(own);
  return loop;
}

/// The same, but if there is no loop then nothing is reported: unrolling meets any error that
/// counts.
std::optional<LoopResult> attempt_loop(Call& call, const LoopOptions& options, const Body& body,
                                       std::optional<Value> enters) {
  std::optional<LoopResult> loop;
  call.context().attempt([&] {
    loop = emit_with_effects(call, options, body, enters);
    return loop.has_value();
  });
  return loop;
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
  return or_leave_out(body({builder.constant(Tensor::scalar(iteration)), carried, std::move(rows)},
                           call.context().effects()));
}

/// A list as several data, or else as one.
std::span<const Datum> data_of(const Datum& datum, bool is_several) {
  return is_several ? items_of(datum) : std::span(&datum, 1);
}

Datum one_or_several(std::vector<Datum> data) {
  if (data.size() == 1) return data[0];
  Datum list = Values();
  list.items = std::move(data);
  return list;
}

/// A loop carries tensors. This knows how they make up its states, of which some may be lists.
class States {
 public:
  /// Unless the op keeps lists, one is stacked.
  States(Call& call, std::span<const Datum> initial) : builder_(call.builder()) {
    for (const Datum& state : initial) {
      const bool is_list = state.is(Datum::Kind::List) && call.flag("keep_lists");
      lengths_.push_back(is_list ? std::optional(state.items.size()) : std::nullopt);
      for (const Datum& item : data_of(state, is_list))
        initial_.push_back(to_value(builder_, item));
    }
  }

  const Values& initial() const { return initial_; }
  std::size_t size() const { return lengths_.size(); }
  std::vector<std::optional<std::size_t>>& lengths() { return lengths_; }
  bool has_list() const {
    return std::ranges::any_of(lengths_, [](const auto& length) { return length.has_value(); });
  }

  std::vector<Datum> from(const Values& carried) const {
    std::vector<Datum> states;
    auto next = carried.begin();
    for (const std::optional<std::size_t>& length : lengths_) {
      const auto end = next + length.value_or(1);
      states.push_back(length ? Datum(Values(next, end)) : Datum(*next));
      next = end;
    }
    return states;
  }

  /// The tensors in a body's first results, which follow `carried` and take their dtypes.
  Values advance(std::span<const Datum> results, const Values& carried) {
    Values next;
    for (std::size_t i = 0; const Datum& old : from(carried)) {
      if (lengths_[i]) {
        for (const Datum& item : results[i].items) next.push_back(to_value(builder_, item));
        lengths_[i] = results[i].items.size();
      } else {
        next.push_back(to_value(builder_, results[i], old.value.dtype()));
      }
      ++i;
    }
    return next;
  }

 private:
  Builder& builder_;
  Values initial_;
  std::vector<std::optional<std::size_t>> lengths_;  ///< Of each state that is a list.
};

std::span<const Datum> loop_variables(Call& call) {
  const Datum& given = call.datum("loop_vars");
  const Arity arity = call.context().arity(call.datum("body"));
  return data_of(given, !arity.takes(1) || arity.takes(given.items.size()));
}

class WhileLoop {
 public:
  explicit WhileLoop(Call& call)
      : call_(call),
        builder_(call.builder()),
        context_(call.context()),
        states_(call, loop_variables(call)) {}

  Datum lower() {
    Values carried = states_.initial();
    const Value first = builder_.constant(Tensor::scalar<std::int64_t>(0));
    Value goes_on = wants_trip(
        context_.invoke(call_.datum("cond"), states_.from(carried), context_.effects(), first),
        first);
    const Body body = std::bind_front(&WhileLoop::run_trip, this);
    const Body even_body = std::bind_front(&WhileLoop::run_even_trip, this);

    const bool is_known = builder_.is_at_hand(goes_on);
    if (is_known && !is_true(goes_on)) return one_or_several(states_.from(carried));
    const auto enters = is_known ? std::nullopt : std::optional(goes_on);
    if (const std::optional<LoopResult> loop = attempt_loop(call_, {carried}, even_body, enters))
      return one_or_several(states_.from(loop->carried));
    // Without a run it cannot be unrolled, but what is wrong in its body can be told.
    if (!is_known && builder_.late_sizes() == LateSizes::Unknown)
      or_leave_out(emit_with_effects(call_, {carried}, even_body, enters));
    for (std::int64_t trip = 0; is_true(goes_on); ++trip) {
      if (trip == most_unrolled_trips) {
        throw Error("a loop that must be unrolled may make at most ", most_unrolled_trips, " trips")
            .as(Error::Kind::Runtime);
      }
      TripResult result = unrolled_trip(call_, body, trip, carried, {});
      carried = std::move(result.carried);
      goes_on = *result.goes_on;
      for (const Value value : carried) builder_.carry(value);
    }
    return one_or_several(states_.from(carried));
  }

 private:
  bool is_true(Value predicate) const { return builder_.read(predicate).elements<bool>()[0]; }

  /// Whether to make the trip of that number, for which the condition gives `answer`.
  Value wants_trip(const Datum& answer, Value iteration) const {
    const Value wanted = as_predicate(builder_, answer);
    if (!call_.has("maximum_iterations")) return wanted;
    return wanted &
           (iteration < reshape(cast(call_.tensor("maximum_iterations"), DType::Int64), {}));
  }

  Values next_values(const Datum& made, const Values& carried) {
    const bool is_one = states_.size() == 1 && made.items.size() != 1;
    const std::span<const Datum> results = is_one ? std::span(&made, 1) : items_of(made);
    if (results.size() != states_.size()) {
      throw call_.error("body", "gives ", counted(std::ssize(results), "result"), " for ",
                        counted(std::ssize(states_), "loop variable"));
    }
    return states_.advance(results, carried);
  }

  std::optional<TripResult> run_trip(const Trip& trip, Effects& effects) {
    TripResult result;
    const auto take_values = [&](const Datum& made) {
      result.carried = next_values(made, trip.carried);
    };
    if (!context_.try_invoke(call_.datum("body"), states_.from(trip.carried), effects,
                             trip.iteration, take_values))
      return std::nullopt;
    const Value next = trip.iteration + 1;
    const auto take_answer = [&](const Datum& answer) {
      result.goes_on = wants_trip(answer, next);
    };
    if (!context_.try_invoke(call_.datum("cond"), states_.from(result.carried), effects, next,
                             take_answer))
      return std::nullopt;
    return result;
  }

  /// Empty if the trip changes the length of a list, for which the loop must be unrolled.
  std::optional<TripResult> run_even_trip(const Trip& trip, Effects& effects) {
    const auto lengths = states_.lengths();
    const std::optional<TripResult> result = run_trip(trip, effects);
    return std::exchange(states_.lengths(), lengths) == lengths ? result : std::nullopt;
  }

  Call& call_;
  Builder& builder_;
  OpContext& context_;
  States states_;
};

void require_function(Call& call, std::string_view name) {
  if (call.context().arity(call.datum(name)).most > 0) return;
  throw call.error(name, "must name a function that takes the loop's values")
      .hint("functions are declared under `functions`");
}

Datum while_loop(Call& call) {
  require_function(call, "cond");
  require_function(call, "body");
  return WhileLoop(call).lower();
}

/// The initial states and the sequences. A list is several if the function has parameters for them,
/// and otherwise one.
std::pair<std::span<const Datum>, std::span<const Datum>> scan_operands(Call& call) {
  const Datum& init = call.datum("init");
  const Datum& over = call.datum("over");
  const Arity arity = call.context().arity(call.datum("fn"));
  const auto given = [](const Datum& datum, bool is_several) {
    return datum.is(Datum::Kind::None) ? std::span<const Datum>() : data_of(datum, is_several);
  };
  for (std::size_t count = arity.most; count > 0 && count >= arity.least; --count) {
    for (const auto& [several_states, several_sequences] :
         {std::pair(false, false), {true, false}, {false, true}, {true, true}}) {
      const std::pair operands(given(init, several_states), given(over, several_sequences));
      if (operands.first.size() + operands.second.size() == count) return operands;
    }
  }
  throw call.error("fn", "takes ", counted(static_cast<std::int64_t>(arity.least), "argument"),
                   ", but needs one for each state and then one for each sequence");
}

Dim scan_length(Call& call, const Values& sequences) {
  std::optional<Dim> length;
  if (call.has("length")) length = element_count(call.shape("length"));
  for (const Value sequence : sequences) {
    if (sequence.rank() == 0) throw call.error("over", "must have an axis, but is a scalar");
    if (length && !call.builder().require(equals(*length, sequence.size(0)))) {
      throw call
          .error("over", "must be equally long, but sizes ", *length, " and ", sequence.size(0),
                 " differ")
          .as_misfit();
    }
    length = length.value_or(sequence.size(0));
  }
  if (!length) throw Error("scan needs 'over' or 'length'");
  return *length;
}

LoopResult unroll_scan(Call& call, const LoopOptions& options, std::int64_t trips,
                       const Body& body) {
  LoopResult result{options.initial};
  std::vector<Values> stacks;
  for (std::int64_t trip = 0; trip < trips; ++trip) {
    const std::int64_t iteration = options.reverse ? trips - 1 - trip : trip;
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

/// The stacks of a scan without rows. The body is lowered only for their types.
Values empty_stacks(Call& call, const LoopOptions& options, const Body& body) {
  Builder& builder = call.builder();
  Values stacks;
  const auto infer = [&] {
    Trip trip{builder.constant(Tensor::scalar<std::int64_t>(0)), options.initial};
    for (const Value whole : options.sliced)
      trip.rows.push_back(zeros(builder, {whole.dtype(), part_of(whole.shape(), 1, whole.rank())}));
    Effects dropped = call.context().effects();
    const std::optional<TripResult> made = body(trip, dropped);
    if (!made) return false;
    for (const Value row : made->rows)
      stacks.push_back(zeros(builder, {row.dtype(), joined({0}, row.shape())}));
    return true;
  };
  if (!call.has("if_empty")) {
    if (!infer()) throw LeftOut();
  } else if (!call.context().attempt(infer)) {
    for (const Datum& stack : items_of(call.datum("if_empty")))
      stacks.push_back(to_value(builder, stack));
  }
  return stacks;
}

/// What the function of a scan has made: the next states, and then the rows.
TripResult scan_result(Call& call, States& states, const Datum& made, const Values& carried) {
  const std::span<const Datum> results = items_of(made);
  if (results.size() < states.size()) {
    throw call.error("fn", "gives ", counted(std::ssize(results), "result"), " for ",
                     counted(std::ssize(states), "state"));
  }
  TripResult result{states.advance(results, carried)};
  for (const Datum& row : results.subspan(states.size()))
    result.rows.push_back(to_value(call.builder(), row));
  if (result.rows.empty() && !states.has_list()) result.rows = result.carried;
  return result;
}

Body scan_body(Call& call, States& states) {
  return [&call, &states](const Trip& trip, Effects& effects) {
    std::vector<Datum> arguments = states.from(trip.carried);
    arguments.insert(arguments.end(), trip.rows.begin(), trip.rows.end());
    std::optional<TripResult> result;
    call.context().try_invoke(
        call.datum("fn"), std::move(arguments), effects, trip.iteration,
        [&](const Datum& made) { result = scan_result(call, states, made, trip.carried); });
    return result;
  };
}

/// As one loop if it can be, and otherwise unrolled.
LoopResult lower_scan(Call& call, const LoopOptions& options, States& states) {
  Builder& builder = call.builder();
  const Body body = scan_body(call, states);
  const Condition is_empty = equals(*options.trips, 0);
  if (!states.has_list() && !(builder.is_at_hand(is_empty) && builder.decide(is_empty))) {
    if (std::optional<LoopResult> loop = attempt_loop(call, options, body, {}))
      return std::move(*loop);
    // Without a run it cannot be unrolled, but what is wrong in its body can be told.
    if (!builder.is_at_hand(is_empty) && builder.late_sizes() == LateSizes::Unknown)
      or_leave_out(emit_with_effects(call, options, body, {}));
  }
  if (const std::int64_t trips = builder.fix(*options.trips); trips > 0)
    return unroll_scan(call, options, trips, body);
  States unused = states;
  return {options.initial, empty_stacks(call, options, scan_body(call, unused))};
}

Datum scan(Call& call) {
  require_function(call, "fn");
  const auto [initial, sequences] = scan_operands(call);
  States states(call, initial);
  LoopOptions options{.initial = states.initial(), .reverse = call.flag("reverse")};
  for (const Datum& sequence : sequences)
    options.sliced.push_back(to_value(call.builder(), sequence));
  options.trips = scan_length(call, options.sliced);
  const LoopResult result = lower_scan(call, options, states);
  std::vector<Datum> results = states.from(result.carried);
  results.insert(results.end(), result.stacked.begin(), result.stacked.end());
  return one_or_several(std::move(results));
}

}  // namespace

void add_loop_ops(Registry& ops) {
  ops.add(
      {.name = "while_loop",
       .aliases = {"while"},
       .doc =
           "While cond(values...) is true, replaces the values by body(values...). Gives the last "
           "ones. With `keep_lists`, a value that is a list stays one, and may change its length.",
       .params = {callee("cond"), callee("body"), tensors("loop_vars").also("init"),
                  tensor("maximum_iterations", dtypes::integers).apart().keyword().or_none(),
                  flag("keep_lists").keyword()},
       .lower = while_loop},
      {"while_loop(is_small, twice, [3])", "192",
       "functions:\n"
       "  is_small(n): n < 100\n"
       "  twice(n): 2 * n"});
  ops.add(
      {.name = "scan",
       .aliases = {"map_fn"},
       .doc = "Calls fn(states..., rows...) for each row of `over`, starting with the states "
              "`init`. fn returns the next states, followed by any outputs. If it returns no "
              "outputs, the states are its outputs too. The results are the last states, followed "
              "by each output stacked over all rows. `if_empty` gives those stacks for when there "
              "are no rows and fn does not accept the shapes. `keep_lists` is as for while_loop.",
       .params = {callee("fn"), tensors("over").also("elems").or_none(),
                  tensors("init").also("initializer").or_none(), flag("reverse").keyword(),
                  integer("length").keyword().or_none(), tensors("if_empty").keyword().or_none(),
                  flag("keep_lists").keyword()},
       .lower = scan},
      {"scan(step, over=range(1, 4), init=0)", "6, [1, 3, 6]",
       "functions:\n"
       "  step(total, row): total + row"});
}

}  // namespace tsrun
