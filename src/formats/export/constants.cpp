#include "formats/export/constants.h"

#include <cmath>

namespace tsrun::exporting {
namespace {

constexpr std::int64_t always_folded = 64;
constexpr std::int64_t most_fitted_elements = 64;

const Tensor& value_of(const Instruction& constant) { return constant.as<prim::Constant>()->value; }

/// An element to that power and times `factor`, if that is a whole number in each trial.
std::optional<Size> whole_power(const Trials& trials, ValueId id, std::int64_t index, double power,
                                const Size& factor = 1) {
  const double tolerance = power == 1 && factor == 1                 ? 0
                           : trials[id].type.dtype == DType::Float64 ? 1e-14
                                                                     : 3e-7;
  Ints samples;
  for (const Program& program : trials.programs) {
    const double element = value_of(program[id]).number_at(index);
    const double raised = std::pow(element, power) * static_cast<double>(factor[samples.size()]);
    if (!(std::abs(raised) < 1e15) || (power != 1 && element < 0) ||
        std::abs(raised - std::round(raised)) > tolerance * std::abs(raised)) {
      return std::nullopt;
    }
    samples.push_back(std::llround(raised));
  }
  return Size::of(std::move(samples));
}

/// A size, its reciprocal, the root of either, or a size over an open dimension.
Ref varying_element(const Trials& trials, ValueId id, std::int64_t index, Target& target,
                    SizeFormulas& sizes) {
  const Tensor& first = value_of(trials[id]);
  const auto is_same = [&](const Program& program) {
    return value_of(program[id]).number_at(index) == first.number_at(index);
  };
  if (std::ranges::all_of(trials.programs, is_same)) {
    std::byte* element = first.storage().get() + index * size_of(first.dtype());
    return target.net().constant({{first.dtype(), {}}, {first.storage(), element}});
  }
  // A flag that the trials disagree on has a threshold somewhere between them.
  if (first.dtype() == DType::Bool) throw NoFormula();
  for (const double power : {1, -1, 2, -2}) {
    const std::optional<Size> size = whole_power(trials, id, index, power);
    if (!size) continue;
    Ref x = sizes.scalar(*size);
    if (power != 1) {
      x = target.convert(x, DType::Float64);
      x = target.map(Scalar::Power, {x, target.number(x, 1 / power)});
    }
    return target.convert(x, first.dtype());
  }
  const auto as_float = [&](const Size& size) {
    return target.convert(sizes.scalar(size), DType::Float64);
  };
  for (const Feed& feed : trials.feeds) {
    for (const Size& axis : feed.shape) {
      if (const auto size = whole_power(trials, id, index, 1, axis))
        return target.convert(target.map(Scalar::Divide, {as_float(*size), as_float(axis)}),
                              first.dtype());
    }
  }
  throw NoFormula();
}

}  // namespace

std::vector<bool> find_foldable(const Trials& trials) {
  const ValueId count = trials.program().size();
  std::vector<bool> is_fixed(count);
  std::vector<bool> is_foldable(count);
  Ints stored(count);  // How many elements the file would hold to compute it.
  for (ValueId id = 0; id < count; ++id) {
    const Instruction& step = trials[id];
    const std::int64_t elements = step.type.count().fixed();
    if (step.is_given()) {
      is_foldable[id] = is_fixed[id] = trials.constant(id) != nullptr;
      stored[id] = elements;
      continue;
    }
    is_fixed[id] = std::ranges::all_of(step.inputs, [&](ValueId in) { return is_fixed[in]; }) &&
                   are_fixed(trials.shape(id));
    if (is_fixed[id] && step.as<prim::Slice>() != nullptr)
      is_fixed[id] = are_fixed(trials.box(id).start);
    for (std::size_t i = 0; step.as<prim::Assemble>() != nullptr && i < step.inputs.size(); ++i)
      is_fixed[id] = is_fixed[id] && are_fixed(trials.box(id, i).start);
    if (!is_fixed[id]) continue;
    for (const ValueId input : step.inputs)
      stored[id] = std::min(elements, stored[id] + stored[input]);
    is_foldable[id] =
        step.as<prim::Host>() != nullptr ||
        (step.as<prim::Broadcast>() == nullptr && elements <= std::max(stored[id], always_folded));
    if (is_foldable[id]) stored[id] = elements;
  }
  return is_foldable;
}

Array varying_constant(const Trials& trials, ValueId id, Target& target, SizeFormulas& sizes) {
  const TensorType type = trials[id].type.fixed();
  const Sizes shape = trials.shape(id);
  if (product(shape) == 0) return {target.net().constant(Tensor::zeros({type.dtype, {}}))};
  if (!are_fixed(shape) || type.count() > most_fitted_elements || type.dtype == DType::String)
    throw NoFormula();
  if (type.count() == 1) return {varying_element(trials, id, 0, target, sizes)};
  std::vector<Ref> elements;
  for (std::int64_t i = 0; i < type.count(); ++i)
    elements.push_back(
        target.reshape(varying_element(trials, id, i, target, sizes), target.integers({1})));
  return Arrays(target, sizes).reshape({target.concat(elements, 0), {type.count()}}, shape);
}

}  // namespace tsrun::exporting
