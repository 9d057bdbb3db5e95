#include "ops/state.h"

#include "core/error.h"
#include "ir/builder.h"

namespace tsrun {
namespace {

bool includes(Value token, Value value) {
  const Instruction& instruction = token.builder().program()[token.id()];
  const auto* group = instruction.as<prim::Group>();
  return token.id() == value.id() || (group != nullptr && !group->is_conditional &&
                                      std::ranges::count(instruction.inputs, value.id()) > 0);
}

Error unordered(const std::string& variable, Value first, Value second) {
  const Origin& one = first.builder().program().origin_of(first.id());
  const Origin& other = second.builder().program().origin_of(second.id());
  return Error("'", variable, "' is assigned twice in no definite order, by '", one.node,
               "' and by '", other.node, "'")
      .at(other.span)
      .note("the other assignment is here", one.span)
      .hint("put one `after` the other, or run them one at a time with --run");
}

}  // namespace

void Effects::require(Value value) {
  if (token && includes(*token, value)) return;
  if (token && !includes(value, *token)) {
    // In a branch the inputs run in this order, which must be that in which they were lowered.
    const bool is_later = value.id() > token->id();
    value =
        value.builder().emit(prim::Group{}, {is_later ? *token : value, is_later ? value : *token});
  }
  token = value;
}

int State::add(Variable variable) {
  variables_.push_back(std::move(variable));
  return static_cast<int>(variables_.size()) - 1;
}

bool State::is_set(int variable, const Effects& effects) const {
  return variables_[variable].start || effects.writes.of(variable) >= 0;
}

Value State::read(int variable, const Effects& effects) const {
  if (const int last = effects.writes.of(variable); last >= 0) return writes_[last].value;
  if (variables_[variable].start) return *variables_[variable].start;
  throw Error("the variable '", variables_[variable].name,
              "' has no value yet: run its initialiser first with --run, or load a checkpoint with "
              "--restore")
      .as(Error::Kind::Unusable);
}

std::vector<Value> State::history(int variable, const Effects& effects) const {
  std::vector<Value> values;
  for (int write = effects.writes.of(variable); write >= 0; write = writes_[write].previous)
    values.push_back(writes_[write].value);
  if (variables_[variable].start) values.push_back(*variables_[variable].start);
  return values;
}

Value State::write(int variable, Value value, Effects& effects) {
  rebind(variable, stop_gradient(value), effects);
  return writes_.back().value;
}

void State::update(int variable, const std::function<Value(Value)>& change, Effects& effects) {
  Effects& last = updates_[{variable, read(variable, effects).builder().aside()}];
  merge(effects, last);
  write(variable, change(read(variable, effects)), effects);
  last.writes = effects.writes;
}

void State::rebind(int variable, Value value, Effects& effects) {
  writes_.push_back({value, effects.writes.of(variable)});
  effects.writes.set(variable, static_cast<int>(writes_.size()) - 1);
}

bool State::follows(int later, int earlier) const {
  while (later > earlier) later = writes_[later].previous;
  return later == earlier;
}

void State::merge(Effects& effects, const Effects& more) const {
  if (more.token) effects.require(*more.token);
  effects.writes.merge(more.writes, [&](int variable, int one, int other) {
    const auto [earlier, later] = std::minmax({one, other});
    if (!follows(later, earlier))
      throw unordered(variables_[variable].name, writes_[earlier].value, writes_[later].value);
    return later;
  });
}

void State::publish(const Effects& effects, int frame) {
  for (const int write : effects.writes.news_for(frame))
    writes_[write].seen_in = std::min(writes_[write].seen_in, frame);
}

std::optional<std::vector<int>> State::own_writes(const Effects& before, const Effects& after,
                                                  int first_frame) const {
  std::vector<int> written;
  for (const auto& [variable, last] : after.writes.since(before.writes)) {
    const int base = before.writes.of(variable);
    for (int write = last; write > base; write = writes_[write].previous) {
      if (writes_[write].seen_in < first_frame) return std::nullopt;
    }
    if (!is_set(variable, before) || read(variable, before).type() != writes_[last].value.type())
      return std::nullopt;
    written.push_back(variable);
  }
  return written;
}

}  // namespace tsrun
