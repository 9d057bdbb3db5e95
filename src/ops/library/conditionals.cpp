// A conditional is lowered in one of two ways. If both branches can be lowered, and give equal
// types, the plan holds both and runs one. Otherwise the predicate is read now, only the taken
// branch is lowered, and the session keeps a plan for each outcome.

#include "ops/library/conditionals.h"

#include <memory>
#include <set>

#include "core/abort.h"
#include "core/scoped_value.h"
#include "ops/library/host_calls.h"
#include "ops/registry.h"

namespace tsrun {
namespace {

using namespace params;
/// Gives nothing if it cannot be lowered.
using Branch = std::function<std::optional<Datum>(Effects&)>;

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

/// Whether the two are alike in their lists, and in where they have no value.
bool have_same_form(const Datum& yes, const Datum& no) {
  return yes.is(Datum::Kind::None) == no.is(Datum::Kind::None) &&
         yes.is(Datum::Kind::List) == no.is(Datum::Kind::List) &&
         std::ranges::equal(yes.items, no.items, have_same_form);
}

bool can_share_dtypes(Builder& builder, const Datum& yes, const Datum& no) {
  if (!have_same_form(yes, no)) return false;
  if (yes.is(Datum::Kind::None)) return true;
  if (yes.is(Datum::Kind::List))
    return std::ranges::equal(yes.items, no.items,
                              std::bind_front(can_share_dtypes, std::ref(builder)));
  const DType dtype = common_dtype(yes, no);
  return takes_dtype(builder, yes, dtype) && takes_dtype(builder, no, dtype);
}

/// For two of the same form. Empty if their shapes need a plan each.
std::optional<Datum> choose_between(Value predicate, const Datum& yes, const Datum& no) {
  if (yes.is(Datum::Kind::None)) return Datum();
  if (yes.is(Datum::Kind::List)) {
    Datum list = yes;
    for (std::size_t i = 0; i < list.items.size(); ++i) {
      std::optional<Datum> item = choose_between(predicate, yes.items[i], no.items[i]);
      if (!item) return std::nullopt;
      list.items[i] = std::move(*item);
    }
    return list;
  }
  const DType dtype = common_dtype(yes, no);
  const Value first = to_value(predicate.builder(), yes, dtype);
  const Value second = to_value(predicate.builder(), no, dtype);
  if (!can_share_plan(predicate.builder(), first.shape(), second.shape())) return std::nullopt;
  return choose(predicate, first, second);
}

/// A branch that has been lowered, and may not be taken.
struct Side {
  std::optional<Datum> result;
  Effects effects;
};

struct Sides {
  Side yes;
  Side no;
  int first_frame;  ///< Of the calls in either.
};

/// Null unless both have a result. They are on the heap, since branches nest a thousand deep.
std::unique_ptr<Sides> lower_both(OpContext& context, Builder& builder, const Branch& yes,
                                  const Branch& no, const Effects& before) {
  auto sides = std::make_unique<Sides>();
  sides->first_frame = context.next_frame();
  for (const auto& [side, branch] : {std::pair(&sides->yes, &yes), {&sides->no, &no}}) {
    const Builder::Aside aside(builder);
    side->effects.writes = before.writes;
    side->result = (*branch)(side->effects);
    if (!side->result) return nullptr;
    if (const std::optional<Value> checks = aside.checks()) side->effects.require(*checks);
  }
  return sides;
}

/// The result of whichever side the run takes. Empty if one plan cannot hold both, and then
/// `effects` stay as they are.
std::optional<Datum> join_sides(State& state, Value predicate, const Sides& sides,
                                Effects& effects) {
  const auto& [yes, no, first_frame] = sides;
  if (!have_same_form(*yes.result, *no.result)) return std::nullopt;
  // The effects come first, so that an assertion guards the values after it.
  Effects after = effects;
  if (yes.effects.token) after.require(only_if(predicate, *yes.effects.token));
  if (no.effects.token) after.require(only_if(!predicate, *no.effects.token));
  std::optional<Datum> result = choose_between(predicate, *yes.result, *no.result);
  if (!result) return std::nullopt;

  std::set<int> written;
  for (const Side* side : {&yes, &no}) {
    const auto own = state.own_writes(effects, side->effects, first_frame);
    if (!own) return std::nullopt;
    written.insert(own->begin(), own->end());
  }
  for (const int variable : written) {
    state.write(
        variable,
        choose(predicate, state.read(variable, yes.effects), state.read(variable, no.effects)),
        after);
  }
  effects = std::move(after);
  return result;
}

/// Both branches in one plan, if they suit each other. If not, nothing is reported.
std::optional<Datum> speculate(OpContext& context, Value predicate, const Branch& yes,
                               const Branch& no, Effects& effects) {
  Builder& builder = predicate.builder();
  const ScopedValue refusal(builder.refuses_fed_reads, true);
  std::optional<Datum> result;
  context.attempt([&] {
    const std::unique_ptr<Sides> sides = lower_both(context, builder, yes, no, effects);
    if (sides && can_share_dtypes(builder, *sides->yes.result, *sides->no.result))
      result = join_sides(context.state(), predicate, *sides, effects);
    return result.has_value();
  });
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

/// Not inlined, to keep the frames small that nested conditionals pile up.
[[gnu::noinline]] std::optional<Datum> lower_one(OpContext& context, Builder& builder,
                                                 const Branch& taken, const Branch& untaken,
                                                 Effects& effects) {
  const Effects before = effects;
  const std::optional<Datum> result = taken(effects);
  if (!result) return std::nullopt;
  std::optional<Datum> other;
  const auto peek = [&] {
    const ScopedValue refusal(builder.refuses_fed_reads, true);
    const Builder::Aside aside(builder);
    Effects dropped = before;
    other = untaken(dropped);
    return other.has_value();
  };
  if (has_bare_number(*result)) context.attempt(peek);
  return settled(builder, *result, other.value_or(Datum()));
}

/// Empty if a branch that it needs has no result, or if it needs a predicate that cannot be read.
std::optional<Datum> conditional(OpContext& context, Value predicate, const Branch& yes,
                                 const Branch& no, Effects& effects) {
  Builder& builder = predicate.builder();
  if (!is_known_early(predicate)) {
    if (auto result = speculate(context, predicate, yes, no, effects)) return result;
  }
  // Nothing will tell which branch is taken, so an error in either counts, unless the whole
  // conditional is in a branch on trial.
  if (builder.late_sizes() == LateSizes::Unknown && !builder.is_at_hand(predicate) &&
      !builder.refuses_fed_reads) {
    const std::unique_ptr<Sides> sides = lower_both(context, builder, yes, no, effects);
    if (!sides) return std::nullopt;
    if (auto result = join_sides(context.state(), predicate, *sides, effects)) return result;
  }
  const std::optional<Tensor> flag = builder.try_read(predicate);
  if (!flag) return std::nullopt;
  const bool is_true = flag->elements<bool>()[0];
  return lower_one(context, builder, is_true ? yes : no, is_true ? no : yes, effects);
}

Branch branch_of(Call& call, const Datum& callee) {
  return [&call, &callee](Effects& effects) -> std::optional<Datum> {
    if (callee.is(Datum::Kind::None)) return Datum();
    const bool takes_arguments = call.has("args") && call.context().arity(callee).most > 0;
    const std::span<const Datum> given =
        takes_arguments ? items_of(call.datum("args")) : std::span<const Datum>();
    std::optional<Datum> result;
    const auto take = [&](const Datum& made) {
      // A list of numbers is one tensor, not several results.
      const std::optional<Literal> literal = as_literal(made);
      result = literal ? Datum(*literal) : made;
    };
    call.context().try_invoke(callee, {given.begin(), given.end()}, effects, {}, take);
    return result;
  };
}

Datum cond(Call& call) {
  const Value predicate = as_predicate(call.builder(), call.datum("pred"));
  return or_leave_out(conditional(call.context(), predicate, branch_of(call, call.datum("true_fn")),
                                  branch_of(call, call.datum("false_fn")),
                                  call.context().effects()));
}

/// The first of `branches` from `next` on whose predicate is true, or else the last.
std::optional<Datum> first_true(OpContext& context, const std::vector<Value>& predicates,
                                const std::vector<Branch>& branches, std::size_t next,
                                Effects& effects) {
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
  return or_leave_out(first_true(call.context(), tested, branches, 0, call.context().effects()));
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
           .lower = cond},
          {"cond(2 > 1, 10, 1 // 0)", "10"});
  ops.add(
      {.name = "case",
       .doc = "Takes pairs [[condition, branch], ...], and runs the branch of the first true "
              "condition. If none is true it runs the default, or without a default the last "
              "branch. With `exclusive`, two true conditions are an error.",
       .params = {callee("pred_fn_pairs"), callee("default").or_none(), flag("exclusive"), args},
       .lower = first_case},
      {R"(case([[1 > 2, "first"], [3 > 2, "second"]], default="neither"))", R"("second")"});
  ops.add({.name = "switch_case",
           .doc = "Runs the branch with that number, counted from 0. If there is no such branch it "
                  "runs the default, or without a default the last branch.",
           .params = {tensor("branch_index", dtypes::integers), callee("branch_fns"),
                      callee("default").or_none(), args},
           .lower = switch_case},
          {"switch_case(1, [10, 20, 30])", "20"});
}

}  // namespace tsrun
