#include "schedule/window_matching.h"

#include <cmath>

#include "ir/algebra.h"
#include "transforms/narrow_source.h"

namespace tsrun {
namespace {

/// Moves the match from padded images to the images within.
void look_through_padding(const FusionState& state, WindowMatch& match, const IsPadding& is_padding,
                          ValueId root) {
  const Instruction& padded = state.program[match.images];
  const auto* assemble = padded.as<prim::Assemble>();
  if (assemble == nullptr || padded.inputs.size() != 2 || !state.can_join(match.images, root) ||
      assemble->windows[0] != Window::whole(assemble->shape) || !is_padding(padded.inputs[0]))
    return;
  const Window& inside = assemble->windows[1];
  const std::size_t rank = inside.size.size();
  if (inside.step != Ints(rank, 1) || inside.size.front() != match.geometry.batch ||
      inside.size.back() != match.geometry.channels)
    return;
  for (std::size_t axis = 1; axis + 1 < rank; ++axis) {
    auto& along = axis + 2 == rank ? match.geometry.columns : match.geometry.rows;
    along.size = inside.size[axis];
    along.before = inside.start[axis];
  }
  match.covers.push_back(match.images);
  match.images = padded.inputs[1];
}

/// Moves the match from widened images to their 16-bit floats.
void look_through_widening(const FusionState& state, WindowMatch& match, ValueId root) {
  const ValueId wide = state.program.storage_of(match.images);
  const std::optional<Composite::Operand> halves = cast_from(state.program, wide, is_half);
  if (!halves || !state.can_join(wide, root)) return;
  match.covers.push_back(wide);
  match.images = halves->storage;
}

std::optional<WindowMatch> match_windows(const FusionState& state, ValueId value,
                                         const IsPadding& is_padding, ValueId root) {
  value = state.program.storage_of(value);
  const Instruction& windows = state.program[value];
  const auto* unfold = windows.as<prim::Unfold>();
  if (unfold == nullptr || unfold->sliding.rank() < 1 || unfold->sliding.rank() > 2 ||
      !state.can_join(value, root))
    return std::nullopt;
  const Sliding& sliding = unfold->sliding;
  const Dims& shape = state.program[windows.inputs[0]].type.shape;
  if (!shape.back().is_fixed()) return std::nullopt;
  WindowMatch match{
      {.batch = shape.front(), .channels = shape.back().fixed()}, windows.inputs[0], {}, {value}};
  for (std::size_t i = 0; i < sliding.rank(); ++i) {
    auto& axis = i + 1 == sliding.rank() ? match.geometry.columns : match.geometry.rows;
    axis.size = shape[i + 1];
    axis.window = sliding.size[i];
    axis.stride = sliding.strides[i];
    axis.dilation = sliding.dilations[i];
    axis.results = windows.type.shape[i + 1];
  }
  look_through_padding(state, match, is_padding, root);
  return match;
}

/// The tensor that `value` repeats along its leading axes, if that has `count` elements.
std::optional<ValueId> repeated_tensor(const Program& program, ValueId value, Dim count) {
  const Instruction& instruction = program[value];
  if (instruction.type.count() == count) return value;
  if (instruction.as<prim::Broadcast>() == nullptr) return std::nullopt;
  const Dims& shape = program[instruction.inputs[0]].type.shape;
  const bool is_tail = std::equal(shape.rbegin(), shape.rend(), instruction.type.shape.rbegin());
  return is_tail && element_count(shape) == count ? std::optional(instruction.inputs[0])
                                                  : std::nullopt;
}

}  // namespace

std::optional<WindowMatch> match_convolution(const FusionState& state, ValueId left,
                                             const IsPadding& is_padding, ValueId root) {
  // The gradient of a filter takes the windows as columns, perhaps a batch of them at a time.
  const auto* transpose = state.program[left].as<prim::Transpose>();
  const bool is_transposed = transpose != nullptr && state.can_join(left, root) &&
                             (transpose->order == Ints{1, 0} || transpose->order == Ints{0, 2, 1});
  if (is_transposed) left = state.program[left].inputs[0];
  const Dims& shape = state.program[left].type.shape;
  std::optional<WindowMatch> match = match_windows(state, left, is_padding, root);
  if (!match || (shape.size() != 2 && !is_transposed)) return std::nullopt;
  match->is_transposed = is_transposed;
  const auto& [batch, rows, columns, channels] = match->geometry;
  // Windows of one pixel, side by side, are the images themselves.
  const bool is_plain = rows.window * columns.window == 1 && rows.stride * columns.stride == 1 &&
                        match->covers.size() == 1;
  return shape.back() == rows.window * columns.window * channels && !is_plain ? match
                                                                              : std::nullopt;
}

int add_images(FusionState& state, Kernel& kernel, const WindowMatch& match) {
  kernel.covers.insert(kernel.covers.end(), match.covers.begin(), match.covers.end());
  return state.add_input(kernel, match.images);
}

std::optional<WindowMatch> match_window_reduction(const FusionState& state, ValueId reduction,
                                                  ValueId root) {
  const Program& program = state.program;
  const auto& [kind, axes, favours_first] = *program[reduction].as<prim::Reduce>();
  const ValueId input = program[reduction].inputs[0];
  const Instruction& terms = program[input];
  const auto* map = terms.as<prim::Map>();
  const bool is_weighted = kind == Reduction::Sum && map != nullptr &&
                           map->function == Scalar::Multiply && state.can_join(input, root);
  if (!is_weighted && kind != Reduction::Max) return std::nullopt;
  if (terms.type.dtype != DType::Float32) return std::nullopt;
  const auto is_padding = [&](ValueId background) {
    return is_filled_with(program, background, is_weighted ? 0 : -HUGE_VAL);
  };
  std::optional<WindowMatch> match =
      match_windows(state, is_weighted ? terms.inputs[0] : input, is_padding, root);
  if (!match) return std::nullopt;

  const Dims& windows = program[match->covers[0]].type.shape;
  const std::int64_t rank = std::ssize(windows) / 2 - 1;
  if (axes != axis_range(1 + rank, 1 + 2 * rank) ||
      (terms.type.shape != windows && terms.type.shape != joined(windows, {1})))
    return std::nullopt;
  if (!state.is_on_host(root)) look_through_widening(state, *match, root);
  if (!is_weighted) return match;
  match->covers.push_back(input);
  match->filter = repeated_tensor(program, terms.inputs[1],
                                  element_count(part_of(windows, 1 + rank, 2 + 2 * rank)));
  return match->filter ? match : std::nullopt;
}

}  // namespace tsrun
