#include "transforms/narrow_source.h"

#include <utility>

namespace tsrun {
namespace {

using Kind = NarrowSource::Kind;

bool applies(const Instruction& instruction, Scalar function) {
  const auto* map = instruction.as<prim::Map>();
  return map != nullptr && map->function == function;
}

std::optional<NarrowSource> centred(const Program& program, ValueId value) {
  if (const auto codes = cast_from(program, value, is_byte))
    return NarrowSource{Kind::Centred, *codes};
  if (!applies(program[value], Scalar::Subtract)) return std::nullopt;
  ValueId spread = program[value].inputs[1];
  while (program[spread].as<prim::Broadcast>() != nullptr) spread = program[spread].inputs[0];
  if (program[program.source_of(spread)].type.count() == 1) spread = program.source_of(spread);
  const auto codes = cast_from(program, program[value].inputs[0], is_byte);
  const auto zero = cast_from(program, spread, is_byte);
  if (!codes || !zero || program[codes->storage].type.dtype != program[zero->storage].type.dtype)
    return std::nullopt;
  return NarrowSource{Kind::Centred, *codes, std::nullopt, zero};
}

bool is_code(DType dtype) { return is_byte(held_as(dtype)) && dtype != DType::Float8E8M0; }

std::optional<NarrowSource> dequantized(const Program& program, ValueId value) {
  const Composite* note = composite_at<composite::Dequantize>(program, value);
  if (note == nullptr || note->shape != program[value].type.shape ||
      program[value].type.dtype != DType::Float32 ||
      !is_code(program[note->operands[0]->storage].type.dtype))
    return std::nullopt;
  return NarrowSource{Kind::Dequantized, *note->operands[0], note->operands[1], note->operands[2],
                      note->op->as<composite::Dequantize>()->blocks};
}

bool pads_with_zeros(const Program& program, const Instruction& step) {
  const auto* assemble = step.as<prim::Assemble>();
  return assemble != nullptr && step.inputs.size() == 2 &&
         assemble->windows[0] == Window::whole(assemble->shape) &&
         is_filled_with(program, step.inputs[0], 0);
}

/// An axis of a reshape's result takes no part of a marked one if all of it lies within one step
/// along that, or if each of its own steps passes over all of that.
std::vector<bool> through_reshape(const std::vector<bool>& marked, const Dims& from,
                                  const Dims& to) {
  const Dims from_strides = row_major_strides(from);
  const Dims to_strides = row_major_strides(to);
  std::vector<bool> result(to.size());
  for (std::size_t i = 0; i < from.size(); ++i) {
    for (std::size_t j = 0; marked[i] && j < to.size(); ++j) {
      const bool is_clear = to[j] == 1 || is_multiple(from_strides[i], to_strides[j] * to[j]) ||
                            is_multiple(to_strides[j], from_strides[i] * from[i]);
      result[j] = result[j] || !is_clear;
    }
  }
  return result;
}

}  // namespace

std::optional<Composite::Operand> cast_from(const Program& program, ValueId value,
                                            bool (*is_wanted)(DType)) {
  const Instruction& cast = program[program.storage_of(value)];
  if (!applies(cast, Scalar::Cast) || !is_wanted(program[cast.inputs[0]].type.dtype))
    return std::nullopt;
  return Composite::Operand{cast.inputs[0], program[value].type.shape};
}

std::optional<NarrowSource> find_narrow_source(const Program& program, ValueId value) {
  std::vector<ValueId> steps;
  std::optional<NarrowSource> found;
  while (!found) {
    const Instruction& step = program[value];
    if (step.is_view() || pads_with_zeros(program, step)) {
      steps.push_back(std::exchange(value, step.inputs.back()));
      continue;
    }
    found = step.type.dtype == DType::Int32 ? centred(program, value) : dequantized(program, value);
    if (found) break;
    if (!applies(step, Scalar::Cast)) return std::nullopt;
    // Codes that were dequantised into a 16-bit float need not be rounded on their way to float32.
    if (is_half(step.type.dtype)) {
      found = dequantized(program, step.inputs[0]);
      if (!found) return std::nullopt;
    } else if (const auto halves = cast_from(program, value, is_half);
               halves && step.type.dtype == DType::Float32) {
      found = find_narrow_source(program, halves->storage)
                  .value_or(NarrowSource{Kind::Halves, *halves});
    } else {
      return std::nullopt;
    }
  }
  found->steps.insert(found->steps.end(), steps.rbegin(), steps.rend());
  return found;
}

bool repeats_matrices(const Program& program, const Instruction& step) {
  const Dims& from = program[step.inputs.back()].type.shape;
  const Dims& to = step.type.shape;
  const bool is_reshape = step.as<prim::Reshape>() != nullptr;
  return (is_reshape || step.as<prim::Broadcast>() != nullptr) && from.size() >= 2 &&
         from.size() <= to.size() &&
         std::equal(from.rbegin(), is_reshape ? from.rend() : from.rbegin() + 2, to.rbegin());
}

bool is_weight(const Program& program, const NarrowSource& source,
               const std::vector<bool>& constant) {
  const ValueId codes = program.source_of(source.codes.storage);
  return constant[codes] || source.scale ||
         (program[codes].is_given() && program[codes].type.rank() == 2);
}

std::optional<std::vector<bool>> axes_of(const Program& program, const NarrowSource& source,
                                         const std::vector<bool>& at_source) {
  std::optional<std::vector<bool>> marked = at_source;
  for (const ValueId id : source.steps) {
    const Instruction& step = program[id];
    if (const auto* transpose = step.as<prim::Transpose>()) {
      marked = permuted(*marked, transpose->order);
    } else if (step.as<prim::Broadcast>() != nullptr) {
      marked->insert(marked->begin(), step.type.shape.size() - marked->size(), false);
    } else if (step.as<prim::Reshape>() != nullptr) {
      marked = through_reshape(*marked, program[step.inputs[0]].type.shape, step.type.shape);
    } else if (step.as<prim::Slice>() == nullptr) {
      return std::nullopt;
    }
  }
  return marked;
}

}  // namespace tsrun
