#include "schedule/attention.h"

#include <set>

#include "ir/composites.h"
#include "schedule/operands.h"

namespace tsrun {
namespace {

using composite::Attention;
using Place = OperandReader::Place;

/// The axes that follow the batch in the space of an attention.
enum Axis : std::uint8_t { Queries, Keys, Depth, ValueDepth, AxisCount };
using Axes = std::pair<Axis, Axis>;

/// Those of each input but the scale.
constexpr std::array<Axes, 7> axes_of_input = {{{Queries, Depth},
                                                {Depth, Keys},
                                                {Keys, ValueDepth},
                                                {},
                                                {Queries, Keys},
                                                {Queries, Keys},
                                                {Queries, Keys}}};
constexpr Axes axes_of_result = {Queries, ValueDepth};

Dims extents_of(const Composite& note) {
  const Dims& values = note.operands[Attention::Values]->shape;
  return joined(
      part_of(note.shape, 0, std::ssize(note.shape) - 1),
      {*(values.end() - 2), note.operands[Attention::Query]->shape.back(), note.shape.back()});
}

/// Leads to the elements of a tensor that broadcasts to the batch and those axes.
Layout layout_over(const Dims& extents, const Dims& shape, Axes axes) {
  const std::int64_t batch = std::ssize(extents) - AxisCount;
  const Layout own =
      broadcast_layout(shape, joined(part_of(extents, 0, batch),
                                     {extents[batch + axes.first], extents[batch + axes.second]}));
  Layout layout{0, joined(part_of(own.strides, 0, batch), Dims(AxisCount))};
  layout.strides[batch + axes.first] = own.strides[batch];
  layout.strides[batch + axes.second] = own.strides[batch + 1];
  return layout;
}

/// The steps from the operands to the result. Empty if anything else uses what comes of the scores,
/// which would then be stored anyway.
std::optional<std::vector<ValueId>> steps_of(const FusionState& state, ValueId result,
                                             const Composite& note) {
  constexpr std::size_t most_steps = 128;
  const Program& program = state.program;
  const auto is_operand = [&](ValueId id) {
    return std::ranges::any_of(
        note.operands, [&](const auto& operand) { return operand && operand->storage == id; });
  };
  std::map<ValueId, int> uses = {{result, state.uses[result]}};
  for (auto step = uses.rbegin(); step != uses.rend(); ++step) {
    if (uses.size() > most_steps) return std::nullopt;
    if (is_operand(step->first)) continue;
    for (const ValueId input : program[step->first].inputs) ++uses[input];
  }
  std::vector<ValueId> steps;
  std::set<ValueId> of_scores;
  for (const auto& [id, count] : uses) {
    const Instruction& step = program[id];
    if (is_operand(id) || step.is_given()) continue;
    steps.push_back(id);
    const auto follows = [&](ValueId input) { return of_scores.contains(input); };
    if (step.as<prim::MatMul>() == nullptr && std::ranges::none_of(step.inputs, follows)) continue;
    if (count != state.uses[id] || !state.is_beside(id, result) || step.type.dtype == DType::Int32)
      return std::nullopt;
    of_scores.insert(id);
  }
  const auto is_reached = [&](const auto& operand) {
    return !operand || uses.contains(operand->storage);
  };
  return std::ranges::all_of(note.operands, is_reached) ? std::optional(steps) : std::nullopt;
}

bool is_one_number(const Program& program, ValueId value) {
  return program[program.source_of(value)].type.count() == 1;
}

bool is_narrowing(const Program& program, ValueId value) {
  const auto* map = program[value].as<prim::Map>();
  return map != nullptr && map->function == Scalar::Cast && is_half(map->result);
}

bool suits_kernel(const FusionState& state, ValueId result, const Composite& note) {
  const auto& scale = note.operands[Attention::Scale];
  const Dim depth = note.operands[Attention::Query]->shape.back();
  // The kernel has one bias for all three, and knows a hidden key by that.
  const bool is_ambiguous = note.op->as<Attention>()->hidden_score > -1e30 &&
                            (note.operands[Attention::Bias] || note.operands[Attention::LateBias]);
  // Other devices keep whole rows in local memory and in registers.
  constexpr std::int64_t deepest = 256;
  const auto fits = [&](Dim size) {
    return state.is_on_host(result) || (size.is_fixed() && size.fixed() <= deepest);
  };
  return !is_ambiguous && fits(depth) && fits(note.shape.back()) && state.uses[result] > 0 &&
         state.program[result].type.dtype == DType::Float32 && surely(depth > 0) &&
         (!scale || is_one_number(state.program, scale->storage)) && steps_of(state, result, note);
}

/// Takes a layout of the input of a transpose to the places of the same elements in its result.
bool pass_transpose(OperandReader& reader, std::size_t layout, const Program& program,
                    ValueId transpose) {
  const Ints& order = program[transpose].as<prim::Transpose>()->order;
  const Dims strides = row_major_strides(program[transpose].type.shape);
  Layout view{0, Dims(order.size())};
  for (std::size_t axis = 0; axis < order.size(); ++axis) view.strides[order[axis]] = strides[axis];
  return reader.compose(layout, program[program[transpose].inputs[0]].type.shape, view);
}

class AttentionBuilder {
 public:
  AttentionBuilder(FusionState& state, Kernel& kernel, const Composite& note)
      : state_(state),
        program_(state.program),
        kernel_(kernel),
        note_(note),
        extents_(extents_of(note)),
        reader_(state, kernel, extents_, extents_.size() - AxisCount) {}

  AttentionKernel build(ValueId result) {
    AttentionKernel built{*note_.op->as<Attention>()};
    built.op.zeroes_blind_queries &=
        note_.operands[Attention::Mask] || note_.operands[Attention::Bias];
    // All layouts begin before any view splits an axis.
    const Place destination =
        reader_.start(result, layout_over(extents_, note_.shape, axes_of_result));
    std::map<Attention::Input, Place> places;
    for (const auto input : {Attention::Query, Attention::Key, Attention::Values, Attention::Bias,
                             Attention::Mask, Attention::LateBias}) {
      if (const auto& operand = note_.operands[input])
        places[input] = reader_.start(operand->storage,
                                      layout_over(extents_, operand->shape, axes_of_input[input]));
    }
    if (program_[kernel_.output].as<prim::Transpose>() != nullptr)
      pass_transpose(reader_, destination.layout, program_, kernel_.output);
    for (auto& [input, place] : places) {
      while (reader_.pass_view(place) || pass_widening(place) ||
             (input <= Attention::Key &&
              (pass_factor(place, built) || pass_rounded_factor(place, built)))) {
      }
    }
    if (const auto& scale = note_.operands[Attention::Scale])
      add_factor(scale->storage, built.op.divides, built);
    const Dims& extents = reader_.space().extents;
    const auto batch = static_cast<std::int64_t>(reader_.splittable());
    built.batch = part_of(extents, 0, batch);
    std::tie(built.queries, built.keys, built.depth, built.value_depth) =
        std::tie(extents[batch + Queries], extents[batch + Keys], extents[batch + Depth],
                 extents[batch + ValueDepth]);
    built.query = stored(places[Attention::Query], Attention::Query);
    built.key = stored(places[Attention::Key], Attention::Key);
    built.values = stored(places[Attention::Values], Attention::Values);
    for (const auto& [input, place] : places) {
      if (input >= Attention::Bias)
        built.adjustments[input - Attention::Bias] = stored_or_made(place, built);
    }
    built.result = matrix_layout(destination.layout, axes_of_result);
    built.result_dtype = program_[kernel_.output].type.dtype;
    return built;
  }

 private:
  AttentionKernel::Operand stored(const Place& place, Attention::Input input) {
    return {state_.add_input(kernel_, place.value),
            matrix_layout(place.layout, axes_of_input[input]), program_[place.value].type.dtype};
  }

  /// A bias or a mask with an element for each query and key would take memory that is quadratic in
  /// the length.
  AttentionKernel::Adjustment stored_or_made(const Place& place, const AttentionKernel& built) {
    constexpr std::int64_t most_stored = 1 << 22;
    const Layout layout = matrix_layout(place.layout, {Queries, Keys});
    const Dim pairs = built.queries * built.keys;
    const auto varies = [&](std::size_t from_end) {
      return *(layout.strides.end() - from_end) != 0;
    };
    if (surely(pairs <= most_stored) || surely(built.queries <= 1) || !varies(1) || !varies(2) ||
        program_[place.value].as<prim::Map>() == nullptr ||
        !state_.can_join(place.value, kernel_.output))
      return {stored(place, Attention::Bias)};
    Dims extents = joined(built.batch, {built.queries, built.keys});
    for (std::size_t axis = 0; axis < built.batch.size(); ++axis)
      extents[axis] = layout.strides[axis] == 0 ? 1 : extents[axis];
    Region formula = RegionBuilder(state_, kernel_, extents, Layout::row_major(extents))
                         .build_anew(place.value, layout, pairs);
    return {{0, broadcast_layout(extents, joined(built.batch, {built.queries, built.keys})),
             formula.dtype()},
            std::move(formula)};
  }

  /// The function of the map at `place`, if the kernel may take that in.
  std::optional<Scalar> function_at(const Place& place) const {
    const auto* map = program_[place.value].as<prim::Map>();
    if (map == nullptr || map->result != DType::Float32 ||
        !state_.can_join(place.value, kernel_.output))
      return std::nullopt;
    return map->function;
  }

  bool pass_widening(Place& place) {
    if (function_at(place) != Scalar::Cast ||
        !is_half(program_[program_[place.value].inputs[0]].type.dtype))
      return false;
    reader_.pass_map(place, 0);
    return true;
  }

  /// PyTorch scales both the queries and the keys. The keys of a cache must not be copied for that.
  bool pass_factor(Place& place, AttentionKernel& built) {
    const std::optional<Scalar> function = function_at(place);
    if (function != Scalar::Multiply && function != Scalar::Divide) return false;
    const std::vector<ValueId>& inputs = program_[place.value].inputs;
    const std::size_t factor =
        function == Scalar::Multiply && !is_one_number(program_, inputs[1]) ? 0 : 1;
    if (!is_one_number(program_, inputs[factor])) return false;
    add_factor(inputs[factor], function == Scalar::Divide, built);
    reader_.pass_map(place, 1 - factor);
    return true;
  }

  /// The same in a model of 16-bit floats, whose product need not be rounded.
  bool pass_rounded_factor(Place& place, AttentionKernel& built) {
    if (!is_narrowing(program_, place.value) || !state_.can_join(place.value, kernel_.output))
      return false;
    const Place scaled = {program_[place.value].inputs[0], place.layout};
    const std::optional<Scalar> function = function_at(scaled);
    const std::vector<ValueId>& inputs = program_[scaled.value].inputs;
    if ((function != Scalar::Multiply && function != Scalar::Divide) ||
        !is_one_number(program_, inputs[1]))
      return false;
    reader_.pass_map(place, 0);
    return pass_factor(place, built);
  }

  void add_factor(ValueId value, bool divides, AttentionKernel& built) {
    built.factors.push_back({{state_.add_input(kernel_, program_.source_of(value))}, divides});
  }

  Layout matrix_layout(std::size_t number, Axes axes) const {
    const Layout& layout = reader_.space().layouts[number];
    const auto batch = static_cast<std::int64_t>(reader_.splittable());
    return {layout.offset,
            joined(part_of(layout.strides, 0, batch),
                   {layout.strides[batch + axes.first], layout.strides[batch + axes.second]})};
  }

  FusionState& state_;
  const Program& program_;
  Kernel& kernel_;
  const Composite& note_;
  Dims extents_;
  OperandReader reader_;
};

/// Whether the kernel can write `output` in place of `written`: a rounding of the result to 16
/// bits, or a transpose of either.
bool can_write(const FusionState& state, ValueId output, ValueId written, ValueId result) {
  const Program& program = state.program;
  if (!state.is_beside(output, result) || program[written].as<prim::Transpose>() != nullptr)
    return false;
  for (ValueId id = program[output].inputs[0];; id = program[id].inputs[0]) {
    if (state.uses[id] != 1) return false;
    if (id == written) break;
  }
  if (is_narrowing(program, output)) return written == result && !state.is_on_host(output);
  if (program[output].as<prim::Transpose>() == nullptr) return false;
  const Composite& note = program.composites.at(result);
  const Dims extents = extents_of(note);
  Kernel trial;
  OperandReader reader(state, trial, extents, extents.size() - AxisCount);
  return pass_transpose(
      reader, reader.start(result, layout_over(extents, note.shape, axes_of_result)).layout,
      program, output);
}

}  // namespace

std::map<ValueId, ValueId> find_attention(const FusionState& state) {
  const Program& program = state.program;
  std::map<ValueId, ValueId> found;
  for (const auto& [result, note] : program.composites) {
    if (state.options.fuse && note.op->as<Attention>() != nullptr &&
        suits_kernel(state, result, note))
      found[result] = result;
  }
  for (ValueId id = 0; id < program.size() && !found.empty(); ++id) {
    if (state.uses[id] == 0 || program[id].inputs.size() != 1) continue;
    const auto written = found.find(program.storage_of(program[id].inputs[0]));
    if (written == found.end() || !can_write(state, id, written->first, written->second)) continue;
    found[id] = written->second;
    found.erase(written);
  }
  return found;
}

Kernel attention_kernel(FusionState& state, ValueId output, ValueId result) {
  const Composite& note = state.program.composites.at(result);
  Kernel kernel{.output = output, .covers = *steps_of(state, result, note)};
  for (ValueId id = output; id != result;
       id = state.program.storage_of(state.program[id].inputs[0]))
    kernel.covers.push_back(id);
  kernel.work = AttentionBuilder(state, kernel, note).build(result);
  return kernel;
}

}  // namespace tsrun
