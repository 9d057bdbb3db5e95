#include "transforms/channels_last.h"

#include <algorithm>

#include "transforms/rewriter.h"

namespace tsrun {
namespace {

Window permuted_window(const Window& window, const Ints& order) {
  return {permuted(window.start, order), permuted(window.step, order),
          permuted(window.size, order)};
}

Ints to_first(std::int64_t rank) { return joined({0, rank - 1}, axis_range(1, rank - 1)); }
Ints to_last(std::int64_t rank) { return joined(joined({0}, axis_range(2, rank)), {1}); }

class Mover {
 public:
  explicit Mover(const Program& old)
      : old_(old), rewriter_(old), now_(rewriter_.builder().program()) {}

  Program run() {
    rewriter_.run([&](ValueId id, const std::vector<Value>& inputs) {
      return move(old_[id].primitive, inputs);
    });
    return rewriter_.finish_with_composites();
  }

 private:
  bool follows_windows(ValueId value) {
    for (auto id = static_cast<ValueId>(follows_windows_.size()); id <= value; ++id) {
      const Instruction& step = now_[id];
      follows_windows_.push_back(
          step.as<prim::Unfold>() != nullptr || step.as<prim::Fold>() != nullptr ||
          std::ranges::any_of(step.inputs, [&](ValueId input) { return follows_windows_[input]; }));
    }
    return follows_windows_[value];
  }

  bool was_moved(Value value) {
    const auto* transpose = now_[value.id()].as<prim::Transpose>();
    return transpose != nullptr && value.rank() >= 3 &&
           transpose->order == to_first(value.rank()) && follows_windows(value.id());
  }

  Value transposed(Value value, const Ints& order) {
    if (!was_moved(value)) return transpose(value, order);
    return transpose(value.inputs()[0], permuted(to_first(value.rank()), order));
  }

  std::optional<Value> move(Primitive primitive, std::vector<Value> inputs) {
    if (const auto* transpose = std::get_if<prim::Transpose>(&primitive))
      return transposed(inputs[0], transpose->order);
    auto* slice = std::get_if<prim::Slice>(&primitive);
    auto* assemble = std::get_if<prim::Assemble>(&primitive);
    const bool can_move =
        slice != nullptr || assemble != nullptr || std::holds_alternative<prim::Map>(primitive);
    if (!can_move || std::ranges::none_of(inputs, [&](Value input) { return was_moved(input); }))
      return std::nullopt;

    const std::int64_t rank = inputs[0].rank();
    const Ints order = to_last(rank);
    for (Value& input : inputs) input = transposed(input, order);
    if (slice != nullptr) slice->window = permuted_window(slice->window, order);
    if (assemble != nullptr) {
      assemble->shape = permuted(assemble->shape, order);
      for (Window& window : assemble->windows) window = permuted_window(window, order);
    }
    return transpose(rewriter_.builder().emit(std::move(primitive), inputs), to_first(rank));
  }

  const Program& old_;
  Rewriter rewriter_;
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
