#include "formats/precision/weights.h"

#include <set>

#include "transforms/narrow_source.h"

namespace tsrun {
namespace {

/// A program, and for the body of a loop, where that stands.
struct Frame {
  const Program& program;
  const Frame* outer = nullptr;
  const Instruction* loop = nullptr;
};

/// A constant, and for each of its axes those of a value that have a part of it.
struct Traced {
  Tensor constant;
  std::vector<std::vector<bool>> axes;
};

bool passes_elements_on(const Program& program, const Instruction& step) {
  const auto* map = step.as<prim::Map>();
  return step.is_view() || step.as<prim::Mark>() != nullptr ||
         (map != nullptr && map->function == Scalar::Cast &&
          is_float(program[step.inputs[0]].type.dtype));
}

std::optional<Traced> start_at(const Tensor& constant) {
  if (!is_float(constant.dtype()) || constant.rank() < 2) return std::nullopt;
  Traced traced{constant};
  for (std::int64_t axis = 0; axis < constant.rank(); ++axis)
    traced.axes.emplace_back(constant.rank())[axis] = true;
  return traced;
}

std::optional<Traced> trace(const Frame& frame, ValueId value) {
  NarrowSource way{};
  for (; passes_elements_on(frame.program, frame.program[value]);
       value = frame.program[value].inputs[0]) {
    if (frame.program[value].is_view()) way.steps.insert(way.steps.begin(), value);
  }
  std::optional<Traced> traced;
  if (const auto* constant = frame.program[value].as<prim::Constant>())
    traced = start_at(constant->value);
  const auto* input = frame.program[value].as<prim::Input>();
  if (input != nullptr && input->source == prim::Input::Source::Carried && frame.loop != nullptr) {
    const auto& loop = *frame.loop->as<prim::Loop>();
    if (input->index >= loop.carried + loop.sliced)
      traced = trace(*frame.outer, frame.loop->inputs[input->index]);
  }
  for (std::size_t axis = 0; traced && axis < traced->axes.size(); ++axis) {
    const std::optional<std::vector<bool>> own = axes_of(frame.program, way, traced->axes[axis]);
    if (!own) return std::nullopt;
    traced->axes[axis] = *own;
  }
  return traced;
}

/// What is multiplied, element by element, with something as varied as itself.
std::set<ValueId> find_factors(const Program& program) {
  std::set<ValueId> factors;
  for (const Instruction& step : program.instructions) {
    if (step.as<prim::Map>() == nullptr || step.as<prim::Map>()->function != Scalar::Multiply)
      continue;
    for (const std::size_t side : {0, 1}) {
      if (program[program.storage_of(step.inputs[1 - side])].as<prim::Broadcast>() != nullptr)
        continue;
      ValueId factor = step.inputs[side];
      while (passes_elements_on(program, program[factor])) factor = program[factor].inputs[0];
      factors.insert(factor);
    }
  }
  return factors;
}

/// `depth` counts the axes of the operand from its end.
void add_weight(const Frame& frame, ValueId reader, ValueId operand, std::size_t depth,
                std::vector<ModelWeight>& weights) {
  const std::optional<Traced> traced = trace(frame, operand);
  if (!traced) return;
  ModelWeight weight{traced->constant, {}, frame.program.origin_of(reader)};
  for (const std::vector<bool>& parts : traced->axes)
    weight.is_depth.push_back(*(parts.end() - depth));
  weights.push_back(std::move(weight));
}

void add_weights(const Frame& frame, std::vector<ModelWeight>& weights) {
  const std::vector<int> uses = count_uses(frame.program);
  const std::set<ValueId> factors = find_factors(frame.program);
  for (ValueId id = 0; id < frame.program.size(); ++id) {
    const Instruction& step = frame.program[id];
    if (uses[id] == 0) continue;
    if (const auto* loop = step.as<prim::Loop>())
      add_weights({*loop->body, &frame, &step}, weights);
    if (step.as<prim::Gather>() != nullptr && !factors.contains(id) && step.type.shape.back() != 1)
      add_weight(frame, id, step.inputs[0], 1, weights);
    if (step.as<prim::MatMul>() == nullptr) continue;
    add_weight(frame, id, step.inputs[0], 1, weights);
    add_weight(frame, id, step.inputs[1], 2, weights);
  }
}

}  // namespace

std::vector<ModelWeight> find_weights(const Program& program) {
  std::vector<ModelWeight> weights;
  add_weights({program}, weights);
  return weights;
}

}  // namespace tsrun
