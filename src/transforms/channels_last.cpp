#include "transforms/channels_last.h"

#include "ir/algebra.h"
#include "ir/rewriting.h"

namespace tsrun {
namespace {

Ints permuted(const Ints& dims, const Ints& order) {
  Ints result;
  result.reserve(order.size());
  for (const std::int64_t axis : order) result.push_back(dims[axis]);
  return result;
}

Window permuted(const Window& window, const Ints& order) {
  return {permuted(window.start, order), permuted(window.step, order),
          permuted(window.size, order)};
}

Ints to_first(std::int64_t rank) { return joined({0, rank - 1}, axis_range(1, rank - 1)); }
Ints to_last(std::int64_t rank) { return joined(joined({0}, axis_range(2, rank)), {1}); }

class Mover {
 public:
  explicit Mover(const Program& old) : old_(old), rewriting_(old), now_(rewriting_.program) {}

  Program run() {
    for (ValueId id = 0; id < old_.size(); ++id)
      rewriting_.renumbered.push_back(copy(rewriting_.with_new_inputs(id)));
    return rewriting_.finish();
  }

 private:
  ValueId add(Instruction instruction) {
    follows_windows_.push_back(
        instruction.as<prim::Unfold>() != nullptr || instruction.as<prim::Fold>() != nullptr ||
        std::ranges::any_of(instruction.inputs, [&](ValueId id) { return follows_windows_[id]; }));
    return rewriting_.add(std::move(instruction));
  }

  bool was_moved(ValueId value) const {
    const auto* transpose = now_[value].as<prim::Transpose>();
    const std::int64_t rank = now_[value].type.rank();
    return transpose != nullptr && rank >= 3 && follows_windows_[value] &&
           transpose->order == to_first(rank);
  }

  ValueId transposed(ValueId value, Ints order, OriginId origin) {
    if (was_moved(value)) {
      order = permuted(now_[value].as<prim::Transpose>()->order, order);
      value = now_[value].inputs[0];
    }
    if (std::ranges::is_sorted(order)) return value;
    TensorType type{now_[value].type.dtype, permuted(now_[value].type.shape, order)};
    return add({prim::Transpose{std::move(order)}, {value}, std::move(type), origin});
  }

  ValueId copy(Instruction instruction) {
    const OriginId origin = instruction.origin;
    if (const auto* transpose = instruction.as<prim::Transpose>())
      return transposed(instruction.inputs[0], transpose->order, origin);
    auto* slice = std::get_if<prim::Slice>(&instruction.primitive);
    auto* assemble = std::get_if<prim::Assemble>(&instruction.primitive);
    const bool can_move =
        slice != nullptr || assemble != nullptr || instruction.as<prim::Map>() != nullptr;
    if (!can_move ||
        std::ranges::none_of(instruction.inputs, [&](ValueId id) { return was_moved(id); }))
      return add(std::move(instruction));

    const std::int64_t rank = instruction.type.rank();
    const Ints order = to_last(rank);
    for (ValueId& input : instruction.inputs) input = transposed(input, order, origin);
    instruction.type.shape = permuted(instruction.type.shape, order);
    if (slice != nullptr) slice->window = permuted(slice->window, order);
    if (assemble != nullptr) {
      assemble->shape = instruction.type.shape;
      for (Window& window : assemble->windows) window = permuted(window, order);
    }
    return transposed(add(std::move(instruction)), to_first(rank), origin);
  }

  const Program& old_;
  Rewriting rewriting_;
  const Program& now_;
  std::vector<bool> follows_windows_;
};

}  // namespace

Program keep_channels_last(Program program) {
  const auto is_unfold = [](const Instruction& instruction) {
    return instruction.as<prim::Unfold>() != nullptr;
  };
  if (std::ranges::none_of(program.instructions, is_unfold)) return program;
  return Mover(program).run();
}

}  // namespace tsrun
