#include "formats/export/window_patterns.h"

#include <limits>

#include "ir/algebra.h"
#include "ir/scalar_info.h"

namespace tsrun::exporting {
namespace {

using Kind = WindowOp::Kind;

ValueId before_broadcast(const Trials& trials, ValueId id) {
  return trials[id].as<prim::Broadcast>() != nullptr ? trials[id].inputs[0] : id;
}

/// Also looks through the widening of a 16-bit float.
ValueId source_of(const Trials& trials, ValueId id) {
  id = trials.program().storage_of(id);
  const bool is_widening = trials[id].as<prim::Map>() != nullptr &&
                           trials[id].as<prim::Map>()->function == Scalar::Cast &&
                           is_half(trials[trials[id].inputs[0]].type.dtype);
  return is_widening ? trials.program().storage_of(trials[id].inputs[0]) : id;
}

/// Moves the padding of the input into the op, if it is the op's own kind.
void absorb_padding(const Trials& trials, WindowMatch& match) {
  const std::optional<Padding> padding = match_padding(trials, match.input);
  if (!padding || !are_fixed(padding->before) || !are_fixed(padding->after)) return;
  const Tensor* background = trials.constant(padding->background);
  const double neutral = match.op.kind == Kind::Max ? -std::numeric_limits<double>::infinity() : 0;
  if (background == nullptr || !is_float(background->dtype()) ||
      background->number_at(0) != neutral)
    return;
  const Ints before = in_trial(padding->before);
  const Ints after = in_trial(padding->after);
  if (before.front() + before.back() + after.front() + after.back() != 0) return;
  match.op.geometry.before = part_of(before, 1, std::ssize(before) - 1);
  match.op.geometry.after = part_of(after, 1, std::ssize(after) - 1);
  match.input = trials[match.input].inputs[1];
}

/// An op of that kind over `windows`, which keeps the channels.
std::optional<WindowMatch> over_windows(const Trials& trials, ValueId windows, Kind kind,
                                        DType dtype) {
  const auto* unfold = trials[windows].as<prim::Unfold>();
  if (unfold == nullptr) return std::nullopt;
  const Ints none(unfold->sliding.rank(), 0);
  WindowMatch match{{kind, {unfold->sliding, none, none}, dtype}, trials[windows].inputs[0]};
  match.shape = trials.shape(windows);
  match.shape.erase(match.shape.begin() + 1 + std::ssize(none), match.shape.end() - 1);
  absorb_padding(trials, match);
  return match;
}

std::optional<WindowMatch> with_filter(WindowMatch match, ValueId filter, const Size& groups,
                                       const Size& filters) {
  if (!are_fixed({match.shape.back(), groups, filters})) return std::nullopt;
  match.op.groups = groups[0];
  match.op.filter =
      joined(match.op.geometry.sliding.size, {match.shape.back()[0] / groups[0], filters[0]});
  match.filter = filter;
  match.shape.back() = filters;
  return match;
}

std::optional<WindowMatch> match_product(const Trials& trials, ValueId id) {
  const Sizes left = trials.shape(trials[id].inputs[0]);
  ValueId windows = source_of(trials, trials[id].inputs[0]);
  const bool is_by_group = left.size() == 3;
  Sizes split;
  if (is_by_group) {
    const auto* moved = trials[windows].as<prim::Transpose>();
    if (moved == nullptr || moved->order != Ints{2, 0, 1, 3}) return std::nullopt;
    split = trials.shape(trials[windows].inputs[0]);
    windows = source_of(trials, trials[windows].inputs[0]);
  }
  auto match = over_windows(trials, windows, Kind::Convolution, trials[id].type.dtype);
  if (!match || left.size() > 3) return std::nullopt;
  const Size groups = is_by_group ? left[0] : 1;
  const Size depth = match->shape.back() / groups;
  const Size taps = element_count(match->op.geometry.sliding.size);
  const Size rows = product(match->shape) / match->shape.back();
  if (left.back() != taps * depth || left[left.size() - 2] != rows) return std::nullopt;
  if (is_by_group && split != Sizes{rows, taps, groups, depth}) return std::nullopt;
  match->is_by_group = is_by_group;
  return with_filter(*match, trials[id].inputs[1], groups, trials.shape(id).back() * groups);
}

/// The sum over each window of windows[..., channel, 1] * weights[size..., channel, multiplier].
std::optional<WindowMatch> match_depthwise(const Trials& trials, ValueId id) {
  const ValueId terms = trials[id].inputs[0];
  if (trials[terms].as<prim::Map>()->function != Scalar::Multiply) return std::nullopt;
  const ValueId spread = before_broadcast(trials, trials[terms].inputs[0]);
  const ValueId weights = before_broadcast(trials, trials[terms].inputs[1]);
  const ValueId windows = source_of(trials, spread);
  const auto match = over_windows(trials, windows, Kind::Convolution, trials[id].type.dtype);
  if (!match) return std::nullopt;
  const Sliding& sliding = match->op.geometry.sliding;
  Sizes shape = trials.shape(windows);
  shape.emplace_back(1);
  if (trials.shape(spread) != shape || trials[id].as<prim::Reduce>()->axes != sliding.window_axes())
    return std::nullopt;
  shape.back() = trials.shape(terms).back();
  if (trials.shape(terms) != shape) return std::nullopt;
  const Sizes filter(shape.end() - 2 - static_cast<std::int64_t>(sliding.rank()), shape.end());
  Sizes given = trials.shape(weights);
  while (given.size() > filter.size() && given[0] == 1) given.erase(given.begin());
  if (given != filter) return std::nullopt;
  return with_filter(*match, weights, match->shape.back(), match->shape.back() * shape.back());
}

}  // namespace

std::optional<WindowMatch> match_windows(const Trials& trials, ValueId id) {
  if (trials[id].as<prim::MatMul>() != nullptr) return match_product(trials, id);
  const auto* reduce = trials[id].as<prim::Reduce>();
  if (reduce == nullptr) return std::nullopt;
  const bool is_sum = reduce->reduction == Reduction::Sum;
  if (!is_sum && reduce->reduction != Reduction::Max) return std::nullopt;
  const ValueId input = trials[id].inputs[0];
  if (is_sum && trials[input].as<prim::Map>() != nullptr) return match_depthwise(trials, id);
  auto match = over_windows(trials, input, is_sum ? Kind::Sum : Kind::Max, trials[id].type.dtype);
  if (!match || reduce->axes != match->op.geometry.sliding.window_axes()) return std::nullopt;
  return match;
}

std::optional<Padding> match_padding(const Trials& trials, ValueId id) {
  const Instruction& step = trials[id];
  if (step.as<prim::Assemble>() == nullptr || step.inputs.size() != 2) return std::nullopt;
  const Sizes shape = trials.shape(id);
  const ValueId background = before_broadcast(trials, step.inputs[0]);
  const Box inside = trials.box(id, 1);
  if (trials.box(id, 0) != Box::whole(shape) || trials[background].type.rank() != 0 ||
      inside.step != Ints(shape.size(), 1) || step.type.dtype == DType::String) {
    return std::nullopt;
  }
  Padding padding{background, inside.start};
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    padding.after.push_back(shape[axis] - inside.start[axis] - inside.size[axis]);
  return padding;
}

}  // namespace tsrun::exporting
