#include "ir/builder.h"

#include <utility>

#include "core/abort.h"

namespace tsrun {
namespace {

/// Covers what tells most instructions apart; equality decides the rest.
std::size_t hash_of(const Instruction& instruction) {
  std::size_t hash = instruction.primitive.index();
  const auto mix = [&](std::size_t part) {
    hash = (hash ^ part) * 0x9e3779b97f4a7c15U + (hash >> 29);
  };
  for (const ValueId input : instruction.inputs) mix(input);
  for (const std::int64_t size : instruction.type.shape) mix(size);
  if (const auto* input = instruction.as<prim::Input>()) mix(input->index);
  if (const auto* slice = instruction.as<prim::Slice>()) {
    for (const std::int64_t start : slice->window.start) mix(start);
  }
  if (const auto* constant = instruction.as<prim::Constant>()) {
    const Tensor& value = constant->value;
    mix(std::hash<std::string_view>()(
        {reinterpret_cast<const char*>(value.data()), std::min<std::size_t>(value.bytes(), 256)}));
  }
  return hash;
}

bool has_placeholder(const Program& program) {
  return std::ranges::any_of(program.instructions, [](const Instruction& instruction) {
    return instruction.as<prim::Placeholder>() != nullptr;
  });
}

bool is_costly(const Instruction& instruction) {
  return instruction.as<prim::MatMul>() != nullptr || instruction.as<prim::Sort>() != nullptr ||
         instruction.as<prim::Choose>() != nullptr || instruction.as<prim::Host>() != nullptr ||
         instruction.as<prim::Result>() != nullptr;
}

}  // namespace

TensorType Value::type() const { return builder_->program()[id_].type; }
DType Value::dtype() const { return builder_->program()[id_].type.dtype; }
std::int64_t Value::rank() const { return builder_->program()[id_].type.rank(); }
std::int64_t Value::count() const { return builder_->program()[id_].type.count(); }

std::int64_t Value::size(std::int64_t axis) const {
  return builder_->program()[id_].type.shape.at(axis < 0 ? axis + rank() : axis);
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
  std::vector<const TensorType*> types;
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
    instruction.primitive = prim::Constant{Tensor(instruction.type)};
    instruction.inputs.clear();
  }
  return {*this, find_or_add(std::move(instruction))};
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
    const std::size_t hash = hash_of(instruction);
    const std::string& device = program_.origins[instruction.origin].device.spec;
    for (auto [entry, end] = by_hash_.equal_range(hash); entry != end; ++entry) {
      const Instruction& earlier = program_[entry->second];
      if (earlier.inputs == instruction.inputs && earlier.primitive == instruction.primitive &&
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
    if (is_costly(instruction) || worth_carrying_.contains(next)) {
      found.push_back(next);
      if (is_costly(instruction)) continue;
    }
    stack.insert(stack.end(), instruction.inputs.begin(),
                 instruction.inputs.begin() + instruction.eager_inputs());
  }
  return found;
}

Tensor Builder::read(Value value) {
  if (const Tensor* constant = value.constant()) return *constant;
  if (const auto known = read_.find(value.id()); known != read_.end()) return known->second;

  std::vector<ValueId> wanted = carries ? costly_sources(value.id()) : std::vector<ValueId>();
  wanted.insert(wanted.begin(), value.id());
  Program part = extract(program_, wanted, [&](ValueId id) { return carried_input(id); });
  const bool is_fed = !is_constant(value);
  if (has_placeholder(part) || (is_fed && refuses_fed_reads)) throw NotFixed();
  for (std::size_t i = 1; i < wanted.size(); ++i) {
    const ValueId source = part.outputs[i];
    part.kept.push_back({source, part[source].origin, static_cast<std::size_t>(wanted[i])});
  }
  part.outputs.resize(1);
  const std::vector<Kept> kept = part.kept;

  Tensor result = evaluator_(std::move(part), is_fed);
  for (const Kept& one : kept) carried_.insert(static_cast<ValueId>(one.key));
  // A float keeps its instruction, since a gradient may yet pass through it. A loop has more
  // results.
  if (is_fed || is_float(result.dtype()) || program_[value.id()].as<prim::Loop>() != nullptr) {
    read_.emplace(value.id(), result);
  } else {
    Instruction& folded = program_.instructions[value.id()];
    folded.primitive = prim::Constant{result};
    folded.inputs.clear();
  }
  return result;
}

Program Builder::finish() {
  for (const ValueId id : carried_) {
    program_.instructions[id].primitive = *carried_input(id);
    program_.instructions[id].inputs.clear();
  }
  return std::move(program_);
}

}  // namespace tsrun
