#include "formats/export/constants.h"

#include "runtime/session.h"

namespace tsrun::exporting {
namespace {

constexpr std::int64_t always_folded_bits = 4096;
constexpr std::int64_t most_parts = 8;

/// For each value, whether the outputs need it outside all branches.
std::vector<bool> find_unconditional(const Program& program) {
  std::vector<bool> is_needed(program.size());
  for (const ValueId output : program.outputs) is_needed[output] = true;
  for (ValueId id = program.size(); id-- > 0;) {
    if (!is_needed[id]) continue;
    const Instruction& step = program[id];
    for (const ValueId input : std::span(step.inputs).first(step.eager_inputs()))
      is_needed[input] = true;
  }
  return is_needed;
}

}  // namespace

bool may_fail(const Program& program, const Instruction& step) {
  using enum Scalar;
  if (const auto* map = step.as<prim::Map>()) {
    constexpr std::array divisions = {Divide, FloorDivide, Remainder, FloorMod};
    return is_integer(map->result) && std::ranges::count(divisions, map->function) > 0;
  }
  if (step.as<prim::Slice>() != nullptr) return !program[step.inputs[0]].type.shape.is_fixed();
  return step.as<prim::Gather>() != nullptr || step.as<prim::Scatter>() != nullptr ||
         step.as<prim::Loop>() != nullptr;
}

std::vector<bool> find_foldable(const Program& program) {
  const std::vector<bool> is_unconditional = find_unconditional(program);
  std::vector<bool> is_fixed(program.size());
  std::vector<bool> is_foldable(program.size());
  Ints stored(program.size());  // How many bits the file would hold to compute it.
  for (ValueId id = 0; id < program.size(); ++id) {
    const Instruction& step = program[id];
    is_fixed[id] = !step.varies() && (is_unconditional[id] || !may_fail(program, step)) &&
                   std::ranges::all_of(step.inputs, [&](ValueId in) { return is_fixed[in]; });
    if (!is_fixed[id] || step.as<prim::Loop>() != nullptr) continue;
    const std::int64_t bits = std::min<std::int64_t>(step.type.count().fixed(), 1LL << 54) *
                              bit_width_of(step.type.dtype);
    for (const ValueId input : step.inputs) stored[id] = std::min(bits, stored[id] + stored[input]);
    // The other parts of a tensor, such as the directions of an LSTM, take their shares too.
    if (step.as<prim::Slice>() != nullptr && !is_foldable[step.inputs[0]]) {
      const std::int64_t parts = program[step.inputs[0]].type.count().fixed() /
                                 std::max<std::int64_t>(step.type.count().fixed(), 1);
      if (parts > 0 && parts <= most_parts)
        stored[id] = std::min(bits, stored[step.inputs[0]] / parts);
    }
    is_foldable[id] =
        step.is_given() || step.as<prim::Host>() != nullptr ||
        (step.as<prim::Broadcast>() == nullptr && bits <= std::max(stored[id], always_folded_bits));
    if (is_foldable[id]) stored[id] = bits;
  }
  return is_foldable;
}

std::vector<Tensor> compute(const Program& program, const std::vector<ValueId>& values) {
  if (values.empty()) return {};
  Context context;
  std::vector<Tensor> results =
      run_on_host(extract(program, values, [](ValueId) { return std::nullopt; }), context);
  // They must outlive the devices.
  for (Tensor& result : results) result = result.clone();
  return results;
}

Tensor computed_from(const Tensor& tensor, const std::function<Value(Value)>& function) {
  Builder builder(false, {});
  builder.begin({});
  const ValueId result = function(builder.constant(tensor)).id();
  return compute(builder.program(), {result})[0];
}

}  // namespace tsrun::exporting
