#include "transforms/cropped_convolutions.h"

#include "ir/composites.h"
#include "transforms/rewriter.h"

namespace tsrun {
namespace {

/// The geometry that gives just `window` of a result of that `shape`, if padding is all it loses.
std::optional<PaddedSliding> cropped_to(PaddedSliding geometry, const Dims& shape,
                                        const Window& window) {
  Window expected = Window::whole(shape);
  for (std::size_t axis = 0; axis < geometry.sliding.rank(); ++axis) {
    const Dim start = expected.start[axis + 1] = window.start[axis + 1];
    const Dim size = expected.size[axis + 1] = window.size[axis + 1];
    const std::int64_t stride = geometry.sliding.strides[axis];
    geometry.before[axis] = geometry.before[axis] - start * stride;
    geometry.after[axis] = geometry.after[axis] - (shape[axis + 1] - start - size) * stride;
    if (!surely(geometry.before[axis] >= 0) || !surely(geometry.after[axis] >= 0) ||
        !surely(size > 0))
      return std::nullopt;
  }
  return window == expected ? std::optional(geometry) : std::nullopt;
}

struct Crop {
  const Composite* convolution;
  PaddedSliding geometry;
};

std::optional<Crop> crop_at(const Program& program, const std::vector<int>& uses, ValueId id) {
  const auto* slice = program[id].as<prim::Slice>();
  if (slice == nullptr || uses[id] == 0) return std::nullopt;
  const ValueId result = program[id].inputs[0];
  const Composite* whole = composite_at<composite::Convolution>(program, result);
  if (whole == nullptr || uses[result] > 1 || uses[program.storage_of(result)] > 1 ||
      whole->shape != program[result].type.shape)
    return std::nullopt;
  const std::optional<PaddedSliding> geometry =
      cropped_to(whole->op->as<composite::Convolution>()->geometry, whole->shape, slice->window);
  return geometry ? std::optional(Crop{whole, *geometry}) : std::nullopt;
}

}  // namespace

Program crop_convolutions(Program program) {
  const std::vector<int> uses = count_uses(program);
  std::map<ValueId, Crop> crops;
  for (ValueId id = 0; id < program.size(); ++id) {
    if (const std::optional<Crop> crop = crop_at(program, uses, id)) crops.emplace(id, *crop);
  }
  if (crops.empty()) return program;
  Rewriter rewriter(program);
  rewriter.run([&](ValueId id, const std::vector<Value>&) -> std::optional<Value> {
    if (!crops.contains(id)) return std::nullopt;
    const auto& [whole, geometry] = crops.at(id);
    composite::Inputs operands;
    for (const std::optional<Composite::Operand>& operand : whole->operands)
      operands.emplace_back(reinterpret(rewriter[operand->storage], operand->shape));
    const composite::Convolution cropped{geometry, whole->op->as<composite::Convolution>()->groups};
    return reinterpret(emit_composite({cropped}, operands)[0], program[id].type.shape);
  });
  return rewriter.finish_with_composites();
}

}  // namespace tsrun
