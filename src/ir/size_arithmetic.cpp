#include "ir/size_arithmetic.h"

#include <algorithm>
#include <array>

namespace tsrun {
namespace {

/// Sums and products of such stay far from the ends of int64, where Dims stop and tensors wrap.
bool is_moderate(Dim size, std::int64_t largest) {
  constexpr int heaviest = 48;
  const auto is_small = [&](std::int64_t number) {
    return number >= -largest && number <= largest;
  };
  return size.weight() <= heaviest && is_small(size.constant()) &&
         std::ranges::all_of(size.terms(), is_small, &Dim::Term::coefficient);
}

std::optional<Dim> divide(Builder& builder, Scalar function, Dim a, Dim b) {
  const bool is_positive = surely(b >= 0) && builder.require(b > 0);
  if (!is_positive) return std::nullopt;
  const bool truncates = function == Scalar::Divide || function == Scalar::Remainder;
  const Dim quotient = !truncates || is_multiple(a, b) ? a / b : max(a, 0) / b - max(-a, 0) / b;
  return function == Scalar::Divide || function == Scalar::FloorDivide ? quotient
                                                                       : a - quotient * b;
}

std::optional<Dim> compute(Builder& builder, const prim::Map& map, const Dims& operands) {
  using enum Scalar;
  const Dim a = operands.front();
  const Dim b = operands.back();
  const bool is_logic = map.result == DType::Bool;
  const auto are_within = [&](std::int64_t largest) {
    return is_moderate(a, largest) && is_moderate(b, largest);
  };
  if (map.function == Cast) return is_logic ? indicator(!equals(a, 0)) : a;
  if (map.function == Select && a.is_fixed()) return a == 1 ? operands[1] : b;
  if (map.function == Maximum || (map.function == Or && is_logic)) return max(a, b);
  if (map.function == Minimum || (map.function == And && is_logic)) return min(a, b);
  if (map.function == Equal) return indicator(equals(a, b));
  if (map.function == NotEqual || (map.function == Xor && is_logic))
    return indicator(!equals(a, b));
  if (map.function == Less) return indicator(a < b);
  if (map.function == LessEqual) return indicator(a <= b);
  if (!are_within(map.function == Multiply ? INT32_MAX : INT64_MAX / 4)) return std::nullopt;
  switch (map.function) {
    case Not: return is_logic ? 1 - a : -1 - a;
    case Negate: return -a;
    case Abs: return max(a, -a);
    case Sign: return clamp(a, -1, 1);
    case Add: return a + b;
    case Subtract: return a - b;
    case Multiply: return a * b;
    case Select:
      return is_moderate(operands[1], INT64_MAX / 4) ? std::optional(b + a * (operands[1] - b))
                                                     : std::nullopt;
    case Divide:
    case FloorDivide:
    case Remainder:
    case FloorMod: return divide(builder, map.function, a, b);
    default: return std::nullopt;
  }
}

std::optional<Dims> fold_map(Builder& builder, const prim::Map& map,
                             const std::vector<Dims>& inputs) {
  Dims results;
  for (std::size_t i = 0; i < inputs[0].size(); ++i) {
    Dims operands;
    for (const Dims& input : inputs) operands.push_back(input[i]);
    const std::optional<Dim> result = compute(builder, map, operands);
    if (!result) return std::nullopt;
    results.push_back(*result);
  }
  return results;
}

/// Where `layout` leads from each point of a box.
Ints positions_in(const Layout& layout, const Shape& box) {
  Ints positions(element_count(box), layout.offset.fixed());
  for (std::int64_t i = 0; i < std::ssize(positions); ++i) {
    const Ints point = unravel(i, box);
    for (std::size_t axis = 0; axis < box.size(); ++axis)
      positions[i] += point[axis] * layout.strides[axis].fixed();
  }
  return positions;
}

std::optional<Dims> fold_assemble(const prim::Assemble& assemble, const std::vector<Dims>& pieces) {
  Dims results(element_count(assemble.shape).fixed());
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    const Window& window = assemble.windows[i];
    const Ints positions = positions_in(layout_of(window, assemble.shape), window.size.fixed());
    for (std::size_t k = 0; k < positions.size(); ++k) results[positions[k]] = pieces[i][k];
  }
  return results;
}

/// Gathers from a table [1, outer, rows, inner], or scatters into it if there are updates.
std::optional<Dims> fold_picks(const Shape& table, const std::vector<Dims>& inputs) {
  const auto is_inside = [&](Dim row) {
    return row.is_fixed() && row.fixed() >= 0 && row.fixed() < table[2];
  };
  if (table[0] != 1 || !std::ranges::all_of(inputs[1], is_inside)) return std::nullopt;
  Dims picked;
  Dims updated = inputs[0];
  for (std::int64_t outer = 0; outer < table[1]; ++outer) {
    for (const std::int64_t row : inputs[1].fixed()) {
      for (std::int64_t inner = 0; inner < table[3]; ++inner) {
        Dim& element = updated[(outer * table[2] + row) * table[3] + inner];
        if (inputs.size() > 2) element = inputs[2][picked.size()];
        picked.push_back(element);
      }
    }
  }
  return inputs.size() > 2 ? updated : picked;
}

std::optional<Dims> fold_total(Builder& builder, Reduction reduction, DType dtype,
                               const Dims& terms) {
  constexpr std::array functions = {Scalar::Add, Scalar::Multiply, Scalar::Maximum,
                                    Scalar::Minimum};
  if (gives_position(reduction)) return std::nullopt;
  std::optional<Dim> total = terms[0];
  for (std::size_t i = 1; total && i < terms.size(); ++i)
    total = compute(builder, {functions[static_cast<std::size_t>(reduction)], dtype},
                    {*total, terms[i]});
  return total ? std::optional(Dims{*total}) : std::nullopt;
}

}  // namespace

std::optional<Dims> fold_sizes(Builder& builder, const Instruction& instruction,
                               const std::vector<Dims>& inputs) {
  const Dims from = builder.program()[instruction.inputs[0]].type.shape;
  if (!instruction.named_sizes().is_fixed()) return std::nullopt;
  if (const auto* map = instruction.as<prim::Map>()) return fold_map(builder, *map, inputs);
  if (const auto* assemble = instruction.as<prim::Assemble>())
    return fold_assemble(*assemble, inputs);
  if (instruction.as<prim::Mark>() != nullptr) return inputs[0];
  if (const auto* reduce = instruction.as<prim::Reduce>();
      reduce != nullptr && instruction.type.count() == 1)
    return fold_total(builder, reduce->reduction, instruction.type.dtype, inputs[0]);
  const auto* scatter = instruction.as<prim::Scatter>();
  if (instruction.as<prim::Gather>() != nullptr || (scatter != nullptr && !scatter->combine))
    return fold_picks(from.fixed(), inputs);
  if (const auto* choice = instruction.as<prim::Choose>();
      choice != nullptr && choice->binds.empty())
    return fold_map(builder, {Scalar::Select, instruction.type.dtype},
                    {Dims(inputs[1].size(), inputs[0][0]), inputs[1], inputs[2]});
  const std::optional<Layout> view = instruction.layout_in(from);
  if (!view) return std::nullopt;
  Dims shown;
  for (const std::int64_t position : positions_in(*view, instruction.type.shape.fixed()))
    shown.push_back(inputs[0][position]);
  return shown;
}

Value with_light_shape(Value x) {
  constexpr int heaviest = 32;
  Builder& builder = x.builder();
  if (builder.late_sizes() != LateSizes::Unknown) return x;
  Dims shape = x.shape();
  for (Dim& size : shape) {
    if (size.weight() <= heaviest) continue;
    const Symbol* symbol = builder.new_symbol();
    builder.emit(prim::Bind{{symbol}}, {builder.sizes({size}, DType::Int64)});
    size = Dim::of(symbol);
  }
  return reinterpret(x, shape);
}

bool require_to_fit(Builder& builder, Dim size, DType dtype) {
  if (dtype == DType::Int64 || dtype == DType::Bool) return true;
  const auto bits = static_cast<int>(std::min<std::size_t>(8 * size_of(dtype), 63)) -
                    (is_signed_integer(dtype) ? 1 : 0);
  const std::int64_t highest = INT64_MAX >> (63 - bits);
  const Condition is_low_enough = size <= highest;
  const Condition is_high_enough = size >= (is_signed_integer(dtype) ? -highest - 1 : 0);
  if (surely(is_low_enough) && surely(is_high_enough)) return true;
  // Sizes are int32 by default. A narrower dtype, or a large factor, is meant to wrap around.
  return dtype == DType::Int32 && is_moderate(size - size.constant(), INT16_MAX) &&
         builder.require(is_low_enough) && builder.require(is_high_enough);
}

}  // namespace tsrun
