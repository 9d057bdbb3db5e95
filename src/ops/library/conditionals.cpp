// A conditional is lowered in one of two ways. If both branches can be lowered, and give equal
// types, the plan holds both and runs one. Otherwise the predicate is read now, only the taken
// branch is lowered, and the session keeps a plan for each outcome.

#include "ops/library/conditionals.h"

#include <set>

#include "core/abort.h"
#include "core/scoped_value.h"
#include "ops/library/host_calls.h"
#include "ops/registry.h"

namespace tsrun {
namespace {

using namespace params;
using Branch = std::function<Datum(Effects&)>;

/// Whether deciding now costs nothing: then the branch can fuse with its neighbours.
bool is_known_early(Value predicate) {
  Builder& builder = predicate.builder();
  const Program& program = builder.program();
  const auto* input = program[program.storage_of(predicate.id())].as<prim::Input>();
  const bool is_flag = input != nullptr && input->source == prim::Input::Source::Feed;
  const bool has_feeds = !builder.refuses_fed_reads && builder.late_sizes() != LateSizes::Unknown;
  return (is_flag && has_feeds) || builder.is_at_hand(predicate);
}

DType common_dtype(const Datum& a, const Datum& b) {
  return stated_dtype(a).value_or(stated_dtype(b).value_or(default_dtype({&a, &b})));
}

/// A plan for each outcome is better than sizes that only a run can tell, unless they are such
/// already.
bool can_share_plan(const Builder& builder, const Dims& yes, const Dims& no) {
  return std::ranges::equal(yes, no, [&](Dim a, Dim b) {
    return a == b || builder.late_sizes() == LateSizes::Unknown ||
           !builder.is_at_hand(equals(a, b));
  });
}

/// Throws NotFixed unless the two have the same form and types.
Datum choose_between(Value predicate, const Datum& yes, const Datum& no) {
  if (yes.is(Datum::Kind::None) && no.is(Datum::Kind::None)) return {};
  if (yes.is(Datum::Kind::None) || no.is(Datum::Kind::None) ||
      yes.is(Datum::Kind::List) != no.is(Datum::Kind::List) ||
      yes.items.size() != no.items.size()) {
    throw NotFixed();
  }
  if (yes.is(Datum::Kind::List)) {
    Datum list = yes;
    for (std::size_t i = 0; i < list.items.size(); ++i)
      list.items[i] = choose_between(predicate, yes.items[i], no.items[i]);
    return list;
  }
  const DType dtype = common_dtype(yes, no);
  const Value first = to_value(predicate.builder(), yes, dtype);
  const Value second = to_value(predicate.builder(), no, dtype);
  if (!can_share_plan(predicate.builder(), first.shape(), second.shape())) throw NotFixed();
  return choose(predicate, first, second);
}

Datum lower_both(OpContext& context, Value predicate, const Branch& yes, const Branch& no,
                 Effects& effects) {
  State& state = context.state();
  const int first_frame = context.next_frame();
  const Effects before{effects.writes};
  Effects if_yes = before;
  Effects if_no = before;
  const auto lower_aside = [&](const Branch& branch, Effects& own) {
    const Builder::Aside aside(predicate.builder());
    Datum made = branch(own);
    if (const std::optional<Value> checks = aside.checks()) own.require(*checks);
    return made;
  };
  const Datum first = lower_aside(yes, if_yes);
  const Datum second = lower_aside(no, if_no);
  // The effects come first, so that an assertion guards the values after it.
  Effects after = effects;
  if (if_yes.token) after.require(only_if(predicate, *if_yes.token));
  if (if_no.token) after.require(only_if(!predicate, *if_no.token));
  Datum result = choose_between(predicate, first, second);

  std::set<int> written;
  for (const Effects* side : {&if_yes, &if_no}) {
    for (const int variable : state.own_writes(before, *side, first_frame))
      written.insert(variable);
  }
  for (const int variable : written) {
    state.write(variable,
                choose(predicate, state.read(variable, if_yes), state.read(variable, if_no)),
                after);
  }
  effects = std::move(after);
  return result;
}

bool has_bare_number(const Datum& datum) {
  return datum.is_bare || (datum.is(Datum::Kind::Literal) && !datum.literal->has_dtype) ||
         std::ranges::any_of(datum.items, has_bare_number);
}

/// A bare number takes its dtype from the other branch, whichever is taken.
Datum settled(Builder& builder, Datum datum, const Datum& other) {
  for (std::size_t i = 0; i < datum.items.size(); ++i) {
    datum.items[i] = settled(builder, std::move(datum.items[i]),
                             i < other.items.size() ? other.items[i] : Datum());
  }
  if (datum.is(Datum::Kind::Value)) builder.carry(datum.value);
  if (!datum.is_like_literal()) return datum;
  const DType dtype = common_dtype(datum, other);
  const bool fits = datum.is_bare
                        ? is_float(dtype) || (is_integer(dtype) && is_integer(datum.value.dtype()))
                        : takes_dtype(*datum.literal, dtype);
  return fits ? to_value(builder, datum, dtype) : to_value(builder, datum);
}

Datum lower_one(OpContext& context, Builder& builder, const Branch& taken, const Branch& untaken,
                Effects& effects) {
  Effects dropped = effects;
  const Datum result = taken(effects);
  Datum other;
  const auto peek = [&] {
    const ScopedValue refusal(builder.refuses_fed_reads, true);
    const Builder::Aside aside(builder);
    other = untaken(dropped);
  };
  if (has_bare_number(result)) context.attempt(peek);
  return settled(builder, result, other);
}

Datum conditional(OpContext& context, Value predicate, const Branch& yes, const Branch& no,
                  Effects& effects) {
  Builder& builder = predicate.builder();
  Datum result;
  const auto speculate = [&] {
    const ScopedValue refusal(builder.refuses_fed_reads, true);
    result = lower_both(context, predicate, yes, no, effects);
  };
  if (!is_known_early(predicate) && context.attempt(speculate)) return result;
  if (builder.late_sizes() == LateSizes::Unknown && !builder.is_at_hand(predicate)) {
    // Nothing will tell which branch is taken, so an error in either counts.
    try {
      return lower_both(context, predicate, yes, no, effects);
    } catch (const NotFixed&) {  // NOLINT(bugprone-empty-catch): the read says what is missing
    }
  }
  const bool is_true = builder.read(predicate).elements<bool>()[0];
  return lower_one(context, builder, is_true ? yes : no, is_true ? no : yes, effects);
}

Branch branch_of(Call& call, const Datum& callee) {
  return [&call, &callee](Effects& effects) {
    if (callee.is(Datum::Kind::None)) return Datum();
    const bool takes_arguments = call.has("args") && call.context().arity(callee) > 0;
    const std::span<const Datum> given =
        takes_arguments ? items_of(call.datum("args")) : std::span<const Datum>();
    const Datum result = call.context().invoke(callee, {given.begin(), given.end()}, effects, {});
    // A list of numbers is one tensor, not several results.
    const std::optional<Literal> literal = as_literal(result);
    return literal ? Datum(*literal) : result;
  };
}

Datum cond(Call& call) {
  const Value predicate = as_predicate(call.builder(), call.datum("pred"));
  return conditional(call.context(), predicate, branch_of(call, call.datum("true_fn")),
                     branch_of(call, call.datum("false_fn")), call.context().effects());
}

/// The first of `branches` from `next` on whose predicate is true, or else the last.
Datum first_true(OpContext& context, const std::vector<Value>& predicates,
                 const std::vector<Branch>& branches, std::size_t next, Effects& effects) {
  if (next == predicates.size()) return branches.back()(effects);
  constexpr int most_open_branches = 1000;
  static thread_local int open_branches = 0;
  if (open_branches == most_open_branches) {
    throw Abort(Abort::Cause::Size, Error("a case, with those around it, has more than ",
                                          most_open_branches, " branches, which is the limit"));
  }
  const ScopedValue deeper(open_branches, open_branches + 1);
  const auto rest = [&](Effects& inner) {
    return first_true(context, predicates, branches, next + 1, inner);
  };
  return conditional(context, predicates[next], branches[next], rest, effects);
}

/// Without a default the last branch is taken, as in TensorFlow.
Datum choose_among(Call& call, const std::vector<Value>& predicates, std::vector<Branch> branches) {
  if (call.has("default")) branches.push_back(branch_of(call, call.datum("default")));
  const std::vector<Value> tested(predicates.begin(),
                                  predicates.begin() + std::ssize(branches) - 1);
  return first_true(call.context(), tested, branches, 0, call.context().effects());
}

Datum first_case(Call& call) {
  OpContext& context = call.context();
  const Datum& pairs = call.datum("pred_fn_pairs");
  const auto is_pair = [](const Datum& pair) { return pair.items.size() == 2; };
  if (pairs.items.empty() || !std::ranges::all_of(pairs.items, is_pair)) {
    throw call.error("pred_fn_pairs",
                     "must be a list of pairs, as in [[x < 0, negative], [x > 9, large]]");
  }
  std::vector<Value> predicates;
  std::vector<Branch> branches;
  Value count = call.builder().constant(Tensor::scalar(0));
  for (const Datum& pair : pairs.items) {
    predicates.push_back(
        as_predicate(call.builder(), context.invoke(pair.items[0], {}, context.effects(), {})));
    branches.push_back(branch_of(call, pair.items[1]));
    count = count + cast(predicates.back(), DType::Int32);
  }
  if (call.flag("exclusive") && predicates.size() > 1) {
    fail_if(context, count > 1, "more than one condition of an exclusive case is true",
            context.effects());
  }
  return choose_among(call, predicates, std::move(branches));
}

Datum switch_case(Call& call) {
  const Value index = call.tensor("branch_index");
  if (!call.builder().require(equals(index.count(), 1)))
    throw call.error("branch_index", "must be one integer, not ", index.shape());
  if (call.datum("branch_fns").items.empty())
    throw call.error("branch_fns", "must be a list of one or more branches");
  std::vector<Value> predicates;
  std::vector<Branch> branches;
  for (const Datum& callee : call.datum("branch_fns").items) {
    predicates.push_back(
        equal(cast(reshape(index, {}), DType::Int64), static_cast<double>(branches.size())));
    branches.push_back(branch_of(call, callee));
  }
  return choose_among(call, predicates, std::move(branches));
}

}  // namespace

void fail_if(OpContext& context, Value flag, const std::string& message, Effects& effects) {
  const auto fail = [message](const std::vector<Tensor>& /*inputs*/) {
    throw Error(message).as(Error::Kind::Runtime);
  };
  effects.require(only_if(
      flag, host_effect(context, flag.builder(), "fail", {}, fail, prim::Host::Effect::Fails)));
}

Value as_predicate(Builder& builder, const Datum& datum) {
  const Value value = to_value(builder, datum);
  if (value.dtype() != DType::Bool || !builder.require(equals(value.count(), 1))) {
    throw Error("a condition must be one bool, not ", value.type())
        .at(datum.span)
        .hint(value.count() != 1
                  ? "to choose element by element, use where(); or reduce it with all() or any()"
                  : "compare it, as in x != 0");
  }
  return reshape(value, {});
}

void add_conditional_ops(Registry& ops) {
  const Param args = tensors("args").keyword().or_none();
  ops.add({.name = "cond",
           .doc = "Runs only one of two branches. Each is an expression, or a function that is "
                  "called on `args`.",
           .params = {tensor("pred", dtypes::bools), callee("true_fn"),
                      callee("false_fn").or_none(), args},
           .lower = cond});
  ops.add(
      {.name = "case",
       .doc = "Runs the branch of the first true condition in [[condition, branch], ...], or else "
              "the default, or "
              "else the last. With `exclusive`, two true conditions are an error.",
       .params = {callee("pred_fn_pairs"), callee("default").or_none(), flag("exclusive"), args},
       .lower = first_case});
  ops.add({.name = "switch_case",
           .doc = "Runs the branch with that number, or else the default, or else the last.",
           .params = {tensor("branch_index", dtypes::integers), callee("branch_fns"),
                      callee("default").or_none(), args},
           .lower = switch_case});
}

}  // namespace tsrun
