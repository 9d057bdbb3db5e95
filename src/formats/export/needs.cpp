#include "formats/export/needs.h"

#include <unordered_set>

#include "formats/export/constants.h"
#include "transforms/narrow_operands.h"
#include "transforms/patterns.h"
#include "transforms/rewriter.h"

namespace tsrun::exporting {
namespace {

/// The body with only those outputs, and the one that stops it.
Program body_for(const prim::Loop& loop, const std::set<std::size_t>& outputs) {
  std::vector<ValueId> roots;
  for (const std::size_t output : outputs) roots.push_back(loop.body->outputs[output]);
  if (loop.stops) roots.push_back(loop.body->outputs.back());
  return extract(*loop.body, roots, [](ValueId) { return std::nullopt; });
}

/// A carried value is kept if it is used, if one that is kept needs it, or if it tells a size.
Needs::Loop used_part(const prim::Loop& loop, std::size_t inputs, std::set<std::size_t> outputs,
                      const Target& target) {
  Needs::Loop part{.takes = std::vector<bool>(inputs)};
  for (std::size_t i = 0; i < loop.carried; ++i) {
    const auto grows = [&](Dim size) { return std::ranges::count(loop.binds, size.symbol()) > 0; };
    if (std::ranges::any_of(loop.carried_type(i).shape, grows)) outputs.insert(i);
  }
  Program body;
  for (std::size_t before = SIZE_MAX; std::exchange(before, outputs.size()) != outputs.size();) {
    body = body_for(loop, outputs);
    for (const Instruction& step : body.instructions) {
      const auto* input = step.as<prim::Input>();
      if (input == nullptr || input->source != prim::Input::Source::Carried) continue;
      part.takes[input->index] = true;
      if (input->index < loop.carried) outputs.insert(input->index);
    }
  }
  for (const std::size_t output : outputs)
    (output < loop.carried ? part.carried : part.rows).push_back(output);
  for (const std::size_t input : part.carried) part.takes[input] = true;
  part.body = std::make_shared<Needs>(std::move(body), target);
  return part;
}

}  // namespace

Needs::Needs(Program program, const Target& target)
    : program_(keep_tables_narrow(find_composites(remove_marks(std::move(program))))),
      eager_(program_.size()) {
  for (ValueId id = 0; id < program_.size(); ++id) {
    for (const Symbol* symbol : program_[id].binds()) binders_.emplace(symbol, id);
  }
  const std::vector<bool> is_foldable = find_foldable(program_);
  std::vector<bool> is_needed(program_.size());
  std::vector<ValueId> computed;
  std::vector<ValueId> choices;
  for (const ValueId output : program_.outputs) is_needed[output] = true;
  for (ValueId id = program_.size(); id-- > 0;) {
    if (!is_needed[id] || program_[id].is_given()) continue;
    if (is_foldable[id]) {
      computed.push_back(id);
      continue;
    }
    eager_[id] = inputs_for(id, target);
    for (const ValueId input : eager_[id]) is_needed[input] = true;
    if (program_[id].as<prim::Choose>() != nullptr && composite(id) == nullptr) {
      eager_[id].resize(1);
      choices.push_back(id);
    }
    for (const ValueId binder : binders_for(id)) is_needed[eager_[id].emplace_back(binder)] = true;
  }
  std::for_each(choices.rbegin(), choices.rend(), [&](ValueId id) { add_shared_needs(id); });
  for (std::size_t i = 0; Tensor & value : compute(program_, computed))
    folded_.emplace(computed[i++], std::move(value));
}

/// Also settles how it is written.
std::vector<ValueId> Needs::inputs_for(ValueId id, const Target& target) {
  const Instruction& step = program_[id];
  std::vector<ValueId> inputs;
  if (const auto found = program_.composites.find(id);
      found != program_.composites.end() && target.has(program_, id)) {
    composites_.insert(id);
    for (const std::optional<Composite::Operand>& operand : found->second.operands) {
      if (operand) inputs.push_back(operand->storage);
    }
    return inputs;
  }
  if (const auto* result = step.as<prim::Result>(); result != nullptr && result->output)
    loop_outputs_[step.inputs[0]].insert(*result->output);
  const auto* loop = step.as<prim::Loop>();
  if (loop == nullptr) return step.inputs;
  const Loop& used = loops_[id] = used_part(*loop, step.inputs.size(), loop_outputs_[id], target);
  for (std::size_t i = 0; i < step.inputs.size(); ++i) {
    if (used.takes[i]) inputs.push_back(step.inputs[i]);
  }
  return inputs;
}

/// For each of its symbols, the last instruction before it that binds that.
std::vector<ValueId> Needs::binders_for(ValueId id) const {
  Symbols symbols;
  program_.add_symbols_of(program_[id], symbols);
  if (const Composite* whole = composite(id)) {
    add_symbols(whole->shape, symbols);
    for (const std::optional<Composite::Operand>& operand : whole->operands) {
      if (operand) add_symbols(operand->shape, symbols);
    }
  }
  std::vector<ValueId> found;
  for (const Symbol* symbol : symbols) {
    ValueId last = -1;
    for (auto [entry, end] = binders_.equal_range(symbol); entry != end; ++entry) {
      if (entry->second <= id) last = entry->second;
    }
    if (last >= 0 && last != id) found.push_back(last);
  }
  return found;
}

/// What both sides of a choice need is written once, before it.
void Needs::add_shared_needs(ValueId choice) {
  const std::vector<ValueId>& in = program_[choice].inputs;
  const std::vector<ValueId> first = always({in[1]}, [](ValueId) { return false; });
  always({in[2]}, [&](ValueId id) {
    const bool is_shared = std::ranges::binary_search(first, id);
    if (is_shared) eager_[choice].push_back(id);
    return is_shared;
  });
}

std::vector<ValueId> Needs::always(std::vector<ValueId> roots, const Test& is_done) const {
  std::vector<ValueId> found;
  std::unordered_set<ValueId> seen;
  while (!roots.empty()) {
    const ValueId id = roots.back();
    roots.pop_back();
    if (!seen.insert(id).second || is_done(id)) continue;
    found.push_back(id);
    roots.insert(roots.end(), eager_[id].begin(), eager_[id].end());
  }
  std::ranges::sort(found);
  return found;
}

const Tensor* Needs::folded(ValueId id) const {
  if (const auto* constant = program_[id].as<prim::Constant>()) return &constant->value;
  const auto found = folded_.find(id);
  return found != folded_.end() ? &found->second : nullptr;
}

const Composite* Needs::composite(ValueId id) const {
  return composites_.contains(id) ? &program_.composites.at(id) : nullptr;
}

}  // namespace tsrun::exporting
