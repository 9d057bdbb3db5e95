#include "ir/program.h"

#include <map>

namespace tsrun {
namespace {

/// Gives `part` the composites that lie wholly within it.
void copy_composites(const Program& program, const std::map<ValueId, ValueId>& renumbered,
                     Program& part) {
  for (const auto& [old_id, new_id] : renumbered) {
    const auto found = program.composites.find(old_id);
    if (found == program.composites.end()) continue;
    Composite composite = found->second;
    bool is_whole = true;
    for (std::optional<Composite::Operand>& operand : composite.operands) {
      is_whole = is_whole && (!operand || renumbered.contains(operand->storage));
      if (is_whole && operand) operand->storage = renumbered.at(operand->storage);
    }
    if (is_whole) part.add_composite(new_id, std::move(composite));
  }
}

}  // namespace

bool Instruction::varies() const {
  if (!type.shape.is_fixed()) return true;
  if (const auto* host = as<prim::Host>()) return host->effect != prim::Host::Effect::None;
  if (const auto* loop = as<prim::Loop>(); loop != nullptr && !loop->body->effects.empty())
    return true;
  return as<prim::Input>() != nullptr || as<prim::Placeholder>() != nullptr || !binds().empty() ||
         !named_sizes().is_fixed();
}

Error& Origin::name_in(Error& error) const {
  if (!trips.empty()) error.within("in " + trips);
  return error.in_node(node);
}

std::string Origin::path() const {
  // A node with several results has a name for each.
  const std::string_view caller = std::string_view(node).substr(0, node.find(','));
  return inner.empty() ? node : cat(caller, inner.starts_with('/') ? "" : "/", inner);
}

bool Instruction::is_view() const {
  return std::visit([]<class P>(const P&) { return IsView<P>; }, primitive);
}

std::optional<Layout> Instruction::layout_in(const Dims& from) const {
  return std::visit(
      Overloaded{[&](const IsView auto& view) { return std::optional(view.layout(from)); },
                 [](const auto&) { return std::optional<Layout>(); }},
      primitive);
}

std::span<const Symbol* const> Instruction::binds() const {
  using List = std::span<const Symbol* const>;
  return std::visit(Overloaded{[](const BindsSizes auto& own) { return List(own.binds); },
                               [](const auto&) { return List(); }},
                    primitive);
}

std::size_t Instruction::eager_inputs() const {
  const auto* group = as<prim::Group>();
  const bool is_conditional =
      as<prim::Choose>() != nullptr || (group != nullptr && group->is_conditional);
  return is_conditional ? 1 : inputs.size();
}

std::size_t hash_of(const Instruction& instruction) {
  std::size_t hash = instruction.primitive.index();
  const auto mix = [&](std::size_t part) {
    hash = (hash ^ part) * 0x9e3779b97f4a7c15U + (hash >> 29);
  };
  for (const Dim size : instruction.type.shape) mix(size.hash());
  if (const auto* input = instruction.as<prim::Input>()) mix(input->index);
  for (const Dim size : instruction.named_sizes()) mix(size.hash());
  if (const auto* constant = instruction.as<prim::Constant>()) {
    const Tensor& value = constant->value;
    mix(std::hash<std::string_view>()({reinterpret_cast<const char*>(value.raw().data()),
                                       std::min<std::size_t>(value.bytes(), 256)}));
  }
  return hash;
}

std::vector<ValueId> Program::roots() const {
  std::vector<ValueId> all = outputs;
  for (const Kept& one : kept) all.push_back(one.value);
  all.insert(all.end(), effects.begin(), effects.end());
  return all;
}

void Program::add_composite(ValueId result, Composite composite) {
  result = storage_of(result);
  for (std::optional<Composite::Operand>& operand : composite.operands) {
    if (operand) operand->storage = storage_of(operand->storage);
    if (operand && operand->storage >= result) return;
  }
  if (!instructions[result].inputs.empty())
    composites.insert_or_assign(result, std::move(composite));
}

ValueId Program::storage_of(ValueId id) const {
  while (instructions[id].as<prim::Reshape>() != nullptr) id = instructions[id].inputs[0];
  return id;
}

ValueId Program::source_of(ValueId id) const {
  while (instructions[id].is_view()) id = instructions[id].inputs[0];
  return id;
}

void Program::add_symbols_of(const Instruction& instruction, Symbols& symbols) const {
  add_symbols(instruction.type.shape, symbols);
  for (const ValueId input : std::span(instruction.inputs).first(instruction.eager_inputs()))
    add_symbols(instructions[input].type.shape, symbols);
  add_symbols(instruction.named_sizes(), symbols);
}

std::vector<int> count_uses(const Program& program) {
  std::vector<int> uses(program.size());
  for (const ValueId root : program.roots()) ++uses[root];
  for (ValueId id = program.size(); id-- > 0;) {
    if (uses[id] == 0) continue;
    for (const ValueId input : program[id].inputs) ++uses[input];
    for (const ValueId binder : program[id].binders) ++uses[binder];
  }
  return uses;
}

std::vector<bool> find_constants(const Program& program) {
  std::vector<bool> constant(program.size());
  for (ValueId id = 0; id < program.size(); ++id) {
    constant[id] =
        !program[id].varies() &&
        std::ranges::all_of(program[id].inputs, [&](ValueId in) { return constant[in]; });
  }
  return constant;
}

Program extract(const Program& program, const std::vector<ValueId>& outputs, const Cut& cut,
                const std::function<bool(ValueId)>& binds_here) {
  std::map<ValueId, Instruction> needed;
  for (std::vector<ValueId> stack = outputs; !stack.empty();) {
    const ValueId id = stack.back();
    stack.pop_back();
    const auto [entry, is_new] = needed.try_emplace(id, program[id]);
    if (!is_new) continue;
    Instruction& instruction = entry->second;
    if (const std::optional<prim::Input> input = cut(id)) {
      instruction.primitive = *input;
      instruction.inputs.clear();
      instruction.binders.clear();
    }
    std::erase_if(instruction.binders, std::not_fn(binds_here));
    stack.insert(stack.end(), instruction.binders.begin(), instruction.binders.end());
    stack.insert(stack.end(), instruction.inputs.begin(), instruction.inputs.end());
  }

  Program part{.usual = program.usual};
  std::map<ValueId, ValueId> renumbered;
  for (auto& [old_id, instruction] : needed) {
    const ValueId new_id = renumbered[old_id] = part.size();
    for (ValueId& input : instruction.inputs) input = renumbered[input];
    for (ValueId& binder : instruction.binders) binder = renumbered[binder];
    part.origins.push_back(program.origin_of(old_id));
    part.origins.back().is_whole &= part.origins.back().result == old_id;
    part.origins.back().result = instruction.origin = new_id;
    part.instructions.push_back(std::move(instruction));
  }
  for (const ValueId output : outputs) part.outputs.push_back(renumbered[output]);
  copy_composites(program, renumbered, part);
  return part;
}

bool is_filled_with(const Program& program, ValueId value, double number) {
  const auto* constant = program[program.source_of(value)].as<prim::Constant>();
  return constant != nullptr && constant->value.count() == 1 &&
         constant->value.number_at(0) == number;
}

Cost cost_of(const Program& program, ValueId value, const Bindings& sizes) {
  const Instruction& instruction = program[value];
  std::vector<const ValueType*> inputs;
  inputs.reserve(instruction.inputs.size());
  for (const ValueId input : instruction.inputs) inputs.push_back(&program[input].type);
  return std::visit(
      [&](const auto& own) {
        return own.cost({sizes, inputs, instruction.type});
      },
      instruction.primitive);
}

Cost cost_of(const Program& program, const Bindings& sizes) {
  const std::vector<int> uses = count_uses(program);
  Cost all;
  for (ValueId value = 0; value < program.size(); ++value) {
    if (uses[value] > 0) all.add(cost_of(program, value, sizes));
  }
  return all;
}

void append(std::string& out, const Program& program) {
  const auto listed = [](const std::vector<ValueId>& values) {
    std::vector<std::string> names;
    names.reserve(values.size());
    for (const ValueId value : values) names.push_back(cat("%", value));
    return join(names);
  };
  const std::vector<int> uses = count_uses(program);
  for (ValueId id = 0; id < program.size(); ++id) {
    if (uses[id] == 0) continue;
    const Instruction& instruction = program[id];
    const std::string what = std::visit(
        [](const auto& own) { return cat(own.name, own.print().empty() ? "" : " ", own.print()); },
        instruction.primitive);
    out += cat("%", id, ": ", instruction.type, " = ", what, " (", listed(instruction.inputs), ")",
               instruction.binders.empty() ? "" : " after ", listed(instruction.binders), "\n");
  }
  out += cat("gives ", listed(program.roots()), "\n");
}

}  // namespace tsrun
