#include "transforms/verify.h"

#include <algorithm>
#include <set>
#include <stdexcept>

namespace tsrun {
namespace {

using Types = std::vector<const ValueType*>;

bool may_fit(const Window& window, const Dims& shape) {
  if (window.size.size() != shape.size()) return false;
  for (std::size_t axis = 0; axis < shape.size() && surely(element_count(window.size) > 0);
       ++axis) {
    for (const Dim place :
         {window.start[axis], window.start[axis] + (window.size[axis] - 1) * window.step[axis]}) {
      if (surely(place < 0) || surely(place >= shape[axis])) return false;
    }
  }
  return true;
}

bool has_tidy_inputs(const Instruction& step, const Types& in) {
  const auto is_same_shape = [&](const ValueType* type) { return type->shape == step.type.shape; };
  if (step.as<prim::Map>() != nullptr) return std::ranges::all_of(in, is_same_shape);
  if (step.as<prim::Reshape>() != nullptr)
    return !surely(!equals(in[0]->count(), step.type.count()));
  if (step.as<prim::Bind>() != nullptr)
    return in[0]->dtype == DType::Int64 && in[0]->count() == std::ssize(step.binds());
  if (const auto* slice = step.as<prim::Slice>()) return may_fit(slice->window, in[0]->shape);
  if (const auto* assemble = step.as<prim::Assemble>()) {
    return std::ranges::equal(in, assemble->windows,
                              [&](const ValueType* piece, const Window& window) {
                                return *piece == ValueType(step.type.dtype, window.size) &&
                                       may_fit(window, assemble->shape);
                              });
  }
  if (step.as<prim::MatMul>() != nullptr) {
    Dims right = in[0]->shape;
    *(right.end() - 2) = right.back();
    right.back() = in[1]->shape.back();
    return *in[1] == ValueType(in[0]->dtype, right);
  }
  if (step.as<prim::Gather>() != nullptr || step.as<prim::Scatter>() != nullptr)
    return in[0]->rank() == 4 && in[1]->rank() == 2 && in[0]->shape[0] == in[1]->shape[0];
  return step.as<prim::Placeholder>() == nullptr;
}

/// What is wrong with an instruction, if anything. `bound` has the symbols that earlier ones bind.
std::optional<std::string_view> fault_in(const Program& program, ValueId id,
                                         const std::set<const Symbol*>& bound) {
  const Instruction& step = program[id];
  const auto is_earlier = [&](ValueId other) { return other >= 0 && other < id; };
  if (!std::ranges::all_of(step.inputs, is_earlier) ||
      !std::ranges::all_of(step.binders, is_earlier))
    return "it comes before what it needs";
  Types types;
  for (const ValueId input : step.inputs) types.push_back(&program[input].type);
  if (std::visit([&](const auto& own) { return own.infer(types); }, step.primitive) != step.type)
    return "its type does not follow from its inputs";
  if (!has_tidy_inputs(step, types)) return "its inputs do not fit it";
  Symbols symbols;
  program.add_symbols_of(step, symbols);
  const bool has_late_size =
      std::ranges::any_of(symbols, [&](const Symbol* symbol) { return bound.contains(symbol); });
  if (has_late_size && step.binders.empty() && !step.is_given())
    return "it waits for none of its sizes";
  return std::nullopt;
}

}  // namespace

void verify(const Program& program, std::string_view stage) {
  const std::vector<int> uses = count_uses(program);
  std::set<const Symbol*> bound;
  for (ValueId id = 0; id < program.size(); ++id) {
    if (uses[id] == 0) continue;
    if (const auto fault = fault_in(program, id, bound))
      throw std::logic_error(cat("after ", stage, ", %", id, " is wrong: ", *fault, "\n", program));
    for (const Symbol* symbol : program[id].binds()) bound.insert(symbol);
    if (const auto* loop = program[id].as<prim::Loop>()) verify(*loop->body, stage);
  }
}

}  // namespace tsrun
