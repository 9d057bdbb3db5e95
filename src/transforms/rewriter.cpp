#include "transforms/rewriter.h"

#include <algorithm>

#include "core/scoped_value.h"

namespace tsrun {

Rewriter::Rewriter(const Program& old)
    : old_(old),
      own_builder_(std::in_place, false, nullptr, LateSizes::Unknown, Bindings()),
      builder_(*own_builder_) {
  builder_.program().origins = old.origins;
}

void Rewriter::run(const Rule& rule) {
  for (ValueId id = 0; id < old_.size(); ++id) rewrite(id, rule);
}

void Rewriter::run_live(const Rule& rule) {
  const std::vector<int> uses = count_uses(old_);
  for (ValueId id = 0; id < old_.size(); ++id) {
    if (uses[id] > 0) rewrite(id, rule);
  }
}

void Rewriter::rewrite(ValueId id, const Rule& rule) {
  const Instruction& instruction = old_[id];
  std::vector<Value> inputs;
  inputs.reserve(instruction.inputs.size());
  for (const ValueId input : instruction.inputs) inputs.push_back(values_[input]);
  std::vector<ValueId> binders = builder_.inherited_binders;
  for (const ValueId binder : instruction.binders) binders.push_back(values_[binder].id());
  const ScopedValue inherited(builder_.inherited_binders, std::move(binders));
  if (own_builder_) builder_.resume(instruction.origin);
  const std::optional<Value> replaced = rule(id, inputs);
  values_[id] = replaced ? *replaced : builder_.emit(instruction.primitive, inputs);
}

Program Rewriter::finish() {
  Program program = builder_.finish();
  program.usual = old_.usual;
  for (const ValueId output : old_.outputs) program.outputs.push_back(values_[output].id());
  for (const ValueId effect : old_.effects) program.effects.push_back(values_[effect].id());
  for (const Kept& kept : old_.kept)
    program.kept.push_back({values_[kept.value].id(), kept.home, kept.key});
  for (Origin& origin : program.origins) {
    if (origin.result >= 0) origin.result = values_[origin.result].id();
  }
  return program;
}

Program Rewriter::finish_with_composites(const std::function<bool(ValueId)>& is_equal) {
  Program program = finish();
  const auto is_kept = [&](ValueId old) { return values_[old].id() >= 0 && is_equal(old); };
  for (auto [result, composite] : old_.composites) {
    const auto has_lost = [&](const auto& operand) {
      return operand && !is_kept(operand->storage);
    };
    if (!is_kept(result) || std::ranges::any_of(composite.operands, has_lost)) continue;
    for (std::optional<Composite::Operand>& operand : composite.operands) {
      if (operand) operand->storage = values_[operand->storage].id();
    }
    program.add_composite(values_[result].id(), std::move(composite));
  }
  return program;
}

Program rewrite(Program program,
                const std::function<bool(const Program&, const Instruction&)>& matches,
                const std::function<Value(const Instruction&, const std::vector<Value>&)>& rule) {
  const auto is_match = [&](const Instruction& instruction) {
    return matches(program, instruction);
  };
  if (std::ranges::none_of(program.instructions, is_match)) return program;
  Rewriter rewriter(program);
  rewriter.run([&](ValueId id, const std::vector<Value>& inputs) {
    return is_match(program[id]) ? std::optional(rule(program[id], inputs)) : std::nullopt;
  });
  return rewriter.finish_with_composites();
}

Program remove_marks(Program program) {
  return rewrite(
      std::move(program),
      [](const Program&, const Instruction& step) { return step.as<prim::Mark>() != nullptr; },
      [](const Instruction&, const std::vector<Value>& inputs) { return inputs[0]; });
}

}  // namespace tsrun
