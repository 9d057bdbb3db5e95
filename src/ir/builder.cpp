#include "ir/builder.h"

#include <utility>

#include "core/abort.h"
#include "core/convert.h"

namespace tsrun {
namespace {

bool has_placeholder(const Program& program) {
  return std::ranges::any_of(program.instructions, [](const Instruction& instruction) {
    return instruction.as<prim::Placeholder>() != nullptr;
  });
}

std::size_t hash_with_inputs(const Instruction& instruction) {
  std::size_t hash = hash_of(instruction);
  for (const ValueId input : instruction.inputs) hash = hash * 0x9e3779b97f4a7c15U + input;
  return hash;
}

bool is_costly(const Instruction& instruction) {
  return instruction.as<prim::MatMul>() != nullptr || instruction.as<prim::Sort>() != nullptr ||
         instruction.as<prim::Choose>() != nullptr || instruction.as<prim::Host>() != nullptr ||
         instruction.as<prim::Result>() != nullptr || instruction.as<prim::Trees>() != nullptr;
}

}  // namespace

ValueType Value::type() const { return builder_->program()[id_].type; }
Dims Value::shape() const { return builder_->program()[id_].type.shape; }
DType Value::dtype() const { return builder_->program()[id_].type.dtype; }
std::int64_t Value::rank() const { return builder_->program()[id_].type.rank(); }
Dim Value::count() const { return builder_->program()[id_].type.count(); }

Dim Value::size(std::int64_t axis) const {
  return builder_->program()[id_].type.shape.at(axis < 0 ? axis + rank() : axis);
}

std::vector<Value> Value::inputs() const {
  std::vector<Value> all;
  for (const ValueId input : builder_->program()[id_].inputs) all.emplace_back(*builder_, input);
  return all;
}

const Tensor* Value::constant() const {
  const auto* constant = builder_->program()[id_].as<prim::Constant>();
  return constant != nullptr ? &constant->value : nullptr;
}

OriginId Builder::begin(Origin origin) {
  program_.origins.push_back(std::move(origin));
  return origin_ = static_cast<OriginId>(program_.origins.size()) - 1;
}

Value Builder::emit(Primitive primitive, const std::vector<Value>& inputs) {
  Instruction instruction{.primitive = std::move(primitive), .origin = origin_};
  std::vector<const ValueType*> types;
  types.reserve(inputs.size());
  instruction.inputs.reserve(inputs.size());
  for (const Value input : inputs) {
    instruction.inputs.push_back(input.id());
    types.push_back(&program_[input.id()].type);
  }
  instruction.type =
      std::visit([&](const auto& p) { return p.infer(types); }, instruction.primitive);
  if (instruction.type.rank() > most_tensor_axes)
    throw Error("a tensor would have ", instruction.type.rank(), " axes, and the limit is ",
                most_tensor_axes);
  if (instruction.type.count() == 0 && !instruction.is_given() &&
      instruction.as<prim::Placeholder>() == nullptr) {
    const auto& [dtype, shape] = instruction.type;
    if (shape.is_fixed()) return constant(Tensor(instruction.type.fixed()));
    return append(
        {prim::Reshape{shape}, {constant(Tensor({dtype, {0}})).id()}, instruction.type, origin_});
  }
  if (const std::optional<Dims> folded = fold_known(instruction))
    return sizes(*folded, instruction.type.dtype, instruction.type.shape.fixed());
  return append(std::move(instruction));
}

Value Builder::append(Instruction instruction) {
  add_binders(instruction);
  const ValueId id = find_or_add(std::move(instruction));
  for (const Symbol* symbol : program_[id].binds()) last_checks_[id] = binders_[symbol] = id;
  return {*this, id};
}

Value Builder::constant(Tensor tensor, OriginId origin) {
  const OriginId current = std::exchange(origin_, origin);
  const Value value = constant(std::move(tensor));
  program_.origins[origin].result = value.id();
  origin_ = current;
  return value;
}

ValueId Builder::find_or_add(Instruction instruction) {
  const bool is_unique =
      instruction.as<prim::Mark>() != nullptr || instruction.as<prim::Placeholder>() != nullptr;
  if (optimize_ && !is_unique) {
    const std::size_t hash = hash_with_inputs(instruction);
    const std::string& device = program_.origins[instruction.origin].device.spec;
    for (auto [entry, end] = by_hash_.equal_range(hash); entry != end; ++entry) {
      const auto unfolded = unfolded_.find(entry->second);
      const Instruction& earlier =
          unfolded != unfolded_.end() ? unfolded->second : program_[entry->second];
      if (earlier.inputs == instruction.inputs && earlier.binders == instruction.binders &&
          earlier.primitive == instruction.primitive &&
          program_.origins[earlier.origin].device.spec == device) {
        return entry->second;
      }
    }
    by_hash_.emplace(hash, program_.size());
  }
  if (program_.size() == most_instructions) {
    throw Abort(Abort::Cause::Size, Error("the model's ops come to more than ", most_instructions,
                                          " primitives, which is the limit for one of its length")
                                        .at(program_.origins[origin_].span));
  }
  constant_.push_back(
      !instruction.varies() &&
      std::ranges::all_of(instruction.inputs, [&](ValueId input) { return constant_[input]; }));
  program_.instructions.push_back(std::move(instruction));
  return program_.size() - 1;
}

std::optional<prim::Input> Builder::carried_input(ValueId id) const {
  if (!carried_.contains(id)) return std::nullopt;
  return prim::Input{prim::Input::Source::Carried, static_cast<std::size_t>(id), program_[id].type};
}

/// The last costly values on the ways to `id`. The cheap steps after them may be done twice.
std::vector<ValueId> Builder::costly_sources(ValueId id) const {
  std::vector<ValueId> found;
  std::unordered_set<ValueId> seen;
  for (std::vector<ValueId> stack = {id}; !stack.empty();) {
    const ValueId next = stack.back();
    stack.pop_back();
    const Instruction& instruction = program_[next];
    if (!seen.insert(next).second || carried_.contains(next) || instruction.is_given() ||
        constant_[next])
      continue;
    if (is_costly(instruction) || worth_carrying_.contains(next)) found.push_back(next);
    if (is_costly(instruction)) continue;
    stack.insert(stack.end(), instruction.inputs.begin(),
                 instruction.inputs.begin() + instruction.eager_inputs());
  }
  return found;
}

/// Notes the binders that have run once `values` are computed. Later programs need not wait for
/// them.
void Builder::note_binders_behind(std::vector<ValueId> values) {
  std::unordered_set<ValueId> seen;
  while (!values.empty()) {
    const ValueId next = values.back();
    values.pop_back();
    if (!seen.insert(next).second || carried_.contains(next)) continue;
    const Instruction& instruction = program_[next];
    values.insert(values.end(), instruction.inputs.begin(),
                  instruction.inputs.begin() + instruction.eager_inputs());
    for (const ValueId binder : instruction.binders) {
      if (finished_binders_.insert(binder).second) values.push_back(binder);
    }
  }
}

std::optional<Tensor> Builder::try_read(Value value) {
  if (const Tensor* constant = value.constant()) return *constant;
  if (const auto known = read_.find(value.id()); known != read_.end()) return known->second;

  if (is_at_hand(value) && !is_constant(value)) {
    const Dims elements = *sizes_in(value);
    return convert(Tensor::of(value.shape().fixed(), fix(elements)), value.dtype());
  }
  std::vector<ValueId> wanted = carries ? costly_sources(value.id()) : std::vector<ValueId>();
  wanted.insert(wanted.begin(), value.id());
  Program part = extract(
      program_, wanted, [&](ValueId id) { return carried_input(id); },
      [&](ValueId id) { return !finished_binders_.contains(id); });
  const bool is_fed = !is_constant(value);
  if (has_placeholder(part) || (is_fed && refuses_fed_reads)) return std::nullopt;
  for (std::size_t i = 1; i < wanted.size(); ++i) {
    const ValueId source = part.outputs[i];
    part.kept.push_back({source, part[source].origin, static_cast<std::size_t>(wanted[i])});
  }
  part.outputs.resize(1);
  const std::vector<Kept> kept = part.kept;

  std::optional<Tensor> result = evaluator_(std::move(part), is_fed);
  if (!result) return std::nullopt;
  if (carries && has_late_sizes()) note_binders_behind(wanted);
  for (const Kept& one : kept) carried_.insert(static_cast<ValueId>(one.key));
  // A float keeps its instruction, since a gradient may yet pass through it. A loop has more
  // results.
  if (is_fed || is_float(result->dtype()) || program_[value.id()].as<prim::Loop>() != nullptr) {
    read_.emplace(value.id(), *result);
  } else {
    Instruction& folded = program_.instructions[value.id()];
    unfolded_.emplace(value.id(), folded);
    folded.primitive = prim::Constant{*result};
    folded.inputs.clear();
  }
  return result;
}

Program Builder::finish() {
  // What rests on an assumption need not have its symbols: a shape may have become a number.
  for (const Check& check : checks_) program_.effects.push_back(last_checks_.at(check.binder));
  for (const ValueId id : carried_) {
    program_.instructions[id].primitive = *carried_input(id);
    program_.instructions[id].inputs.clear();
    program_.instructions[id].binders.clear();
  }
  for (ValueId id = 0; id < program_.size() && !finished_binders_.empty(); ++id)
    std::erase_if(program_.instructions[id].binders,
                  [&](ValueId binder) { return finished_binders_.contains(binder); });
  return std::move(program_);
}

}  // namespace tsrun
