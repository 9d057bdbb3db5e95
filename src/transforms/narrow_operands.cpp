#include "transforms/narrow_operands.h"

#include "core/convert.h"
#include "core/scoped_value.h"
#include "core/small_types.h"
#include "transforms/narrow_source.h"
#include "transforms/quotients.h"
#include "transforms/rewriter.h"

namespace tsrun {
namespace {

using Kind = NarrowSource::Kind;

/// The most products of two differences of 8-bit integers whose sum int32 surely holds.
constexpr std::int64_t deepest_integer_sum = 32768;

/// The operand of a product, taken apart. The scale and the zero point are scalars or
/// [batch..., blocks, n].
struct Parts {
  Value codes;
  std::optional<Value> scale;
  std::optional<Value> zero;
  std::int64_t block = 0;
};

bool is_scalar(const std::optional<Value>& parameter) {
  return !parameter || parameter->rank() == 0;
}

Value centred(const Parts& parts) {
  const Value wide = cast(parts.codes, DType::Int32);
  return parts.zero ? wide - cast(*parts.zero, DType::Int32) : wide;
}

class Narrower {
 public:
  Narrower(const Program& old, bool changes_products)
      : old_(old), changes_products_(changes_products) {}

  Program run() {
    rewriter_.run([&](ValueId id, const std::vector<Value>& inputs) -> std::optional<Value> {
      const Instruction& step = old_[id];
      if (step.as<prim::Gather>() != nullptr) return gathered(step, inputs[1]);
      if (!changes_products_) return std::nullopt;
      if (step.as<prim::MatMul>() != nullptr) return product(id, inputs);
      if (!step.is_view() && step.as<prim::Map>() == nullptr) return std::nullopt;
      follows_sums_[id] =
          std::ranges::any_of(step.inputs, [&](ValueId in) { return follows_sums_[in]; });
      return follows_sums_[id] ? requantized(step) : std::nullopt;
    });
    return rewriter_.finish_with_composites();
  }

 private:
  Value value_of(const Composite::Operand& operand) const {
    return reinterpret(rewriter_[operand.storage], operand.shape);
  }

  std::optional<Value> value_of(const std::optional<Composite::Operand>& operand) const {
    if (!operand) return std::nullopt;
    return element_count(operand->shape) == 1 ? reinterpret(rewriter_[operand->storage], {})
                                              : value_of(*operand);
  }

  /// Takes `x` the way that the source went.
  Value viewed(const NarrowSource& source, Value x, std::optional<Value> padding = {}) {
    for (const ValueId id : source.steps) {
      const Instruction& step = old_[id];
      std::vector<Value> inputs = {x};
      if (step.inputs.size() == 2)
        inputs.insert(inputs.begin(),
                      broadcast_to(padding.value_or(scalar_like(x, 0)), step.type.shape));
      std::vector<ValueId> binders = x.builder().inherited_binders;
      for (const ValueId binder : step.binders) binders.push_back(rewriter_[binder].id());
      const ScopedValue inherited(x.builder().inherited_binders, std::move(binders));
      x = step.as<prim::Reshape>() != nullptr ? reinterpret(x, step.type.shape)
                                              : x.builder().emit(step.primitive, inputs);
    }
    return x;
  }

  /// A scale or zero point without blocks, as [batch..., 1, n]. Empty if it varies along the depth.
  std::optional<Value> by_columns(const NarrowSource& source, Value parameter) {
    if (parameter.rank() == 0) return parameter;
    std::vector<bool> varies(source.codes.shape.size() - parameter.rank());
    for (const Dim size : parameter.shape()) varies.push_back(size != 1);
    const std::optional<std::vector<bool>> axes = axes_of(old_, source, varies);
    if (!axes || *(axes->end() - 2)) return std::nullopt;
    const Value spread = viewed(source, broadcast_to(parameter, source.codes.shape));
    return slice_axis(spread, spread.rank() - 2, 0, 1);
  }

  /// One with blocks, if they lie along the depth and the source is only transposed.
  std::optional<Value> by_blocks(const NarrowSource& source, Value parameter) const {
    std::int64_t axis = source.blocks.axis;
    for (const ValueId id : source.steps) {
      const auto* transpose = old_[id].as<prim::Transpose>();
      if (transpose == nullptr) return std::nullopt;
      axis = std::ranges::find(transpose->order, axis) - transpose->order.begin();
      if (parameter.rank() > 0) parameter = tsrun::transpose(parameter, transpose->order);
    }
    return axis + 2 == std::ssize(source.codes.shape) ? std::optional(parameter) : std::nullopt;
  }

  /// A zero point that the model spells as a float is as good as one of the codes' dtype, if it is
  /// one of their values.
  static std::optional<Value> as_code(Value zero, DType dtype) {
    if (zero.dtype() == dtype) return zero;
    const Program& program = zero.builder().program();
    const auto* constant = program[program.source_of(zero.id())].as<prim::Constant>();
    const bool is_code = constant != nullptr && !is_small_float(dtype) &&
                         takes_dtype({widened(constant->value), false}, dtype);
    return is_code ? std::optional(cast(zero, dtype)) : std::nullopt;
  }

  /// What a batch repeats is taken apart only once.
  std::optional<Parts> parts_of(NarrowSource source) {
    while (!source.steps.empty() && repeats_matrices(old_, old_[source.steps.back()]))
      source.steps.pop_back();
    Parts parts{value_of(source.codes), value_of(source.scale), value_of(source.zero),
                source.blocks.size};
    for (std::optional<Value>* parameter : {&parts.scale, &parts.zero}) {
      if (!*parameter) continue;
      *parameter =
          parts.block > 0 ? by_blocks(source, **parameter) : by_columns(source, **parameter);
      if (!*parameter) return std::nullopt;
    }
    const std::optional<Value> code =
        parts.zero ? as_code(*parts.zero, parts.codes.dtype()) : std::nullopt;
    const auto pads = [&](ValueId id) { return old_[id].inputs.size() == 2; };
    if (parts.zero && !code && std::ranges::any_of(source.steps, pads)) return std::nullopt;
    if (code) parts.zero = code;
    parts.codes = viewed(source, parts.codes, code);
    return parts;
  }

  static Value as_floats(const Parts& parts) {
    if (!parts.scale) return widen(parts.codes);
    const composite::Blocks blocks{
        parts.codes.rank() - 2, is_scalar(parts.scale) && is_scalar(parts.zero) ? 0 : parts.block};
    const auto fitted = [&](const std::optional<Value>& parameter,
                            const std::optional<Value>& other) {
      return blocks.size > 0 && parameter && parameter->rank() == 0
                 ? std::optional(broadcast_to(*parameter, other->shape()))
                 : parameter;
    };
    return emit_composite(
        {composite::Dequantize{blocks}},
        {parts.codes, fitted(parts.scale, parts.zero), fitted(parts.zero, parts.scale)})[0];
  }

  /// In the very shapes of the old operands.
  Value multiplied(const Instruction& old, Value left, Value right) {
    return rewriter_.builder().emit(old.primitive,
                                    {broadcast_to(left, old_[old.inputs[0]].type.shape),
                                     broadcast_to(right, old_[old.inputs[1]].type.shape)});
  }

  /// As dynamic quantisation has them for the rows of a batch. The kernels take one zero point, so
  /// the sums of the right columns make up for the others.
  std::optional<Value> with_zeros_by_row(const Instruction& old, const NarrowSource& left,
                                         const NarrowSource& right) {
    const Value zeros = value_of(*left.zero);
    std::vector<bool> varies(left.codes.shape.size() - zeros.rank());
    for (const Dim size : zeros.shape()) varies.push_back(size != 1);
    const std::optional<std::vector<bool>> axes = axes_of(old_, left, varies);
    const std::optional<Parts> b = axes && !axes->back() ? parts_of(right) : std::nullopt;
    if (!b || !surely(old_[old.inputs[0]].type.shape.back() > 0)) return std::nullopt;
    const Parts a = {viewed(left, value_of(left.codes)), std::nullopt,
                     reduce(Reduction::Max, zeros, axis_range(0, zeros.rank()), false)};
    const Value spread =
        viewed(left, broadcast_to(centred({zeros, std::nullopt, a.zero}), left.codes.shape));
    const Value weights = centred(*b);
    return multiplied(old, centred(a), weights) -
           slice_axis(spread, spread.rank() - 1, 0, 1) *
               reduce(Reduction::Sum, weights, {weights.rank() - 2}, true);
  }

  std::optional<Value> integer_product(const Instruction& old, const NarrowSource& left,
                                       const NarrowSource& right) {
    if (left.kind != right.kind || left.kind == Kind::Halves || left.blocks.size > 0 ||
        right.blocks.size > 0)
      return std::nullopt;
    const Dim depth = old_[old.inputs[0]].type.shape.back();
    if (left.kind == Kind::Dequantized && !surely(depth <= deepest_integer_sum))
      return std::nullopt;
    const auto is_uniform = [](const auto& operand) {
      return !operand || element_count(operand->shape) == 1;
    };
    if (left.kind == Kind::Centred && !is_uniform(left.zero))
      return with_zeros_by_row(old, left, right);
    const std::optional<Parts> a =
        is_uniform(left.scale) && is_uniform(left.zero) ? parts_of(left) : std::nullopt;
    const std::optional<Parts> b = a ? parts_of(right) : std::nullopt;
    const auto is_integral = [](const Parts& parts) {
      return !is_small_float(parts.codes.dtype()) &&
             (!parts.zero || parts.zero->dtype() == parts.codes.dtype());
    };
    if (!b || !is_integral(*a) || !is_integral(*b)) return std::nullopt;
    const Value sums = multiplied(old, centred(*a), centred(*b));
    return a->scale ? cast(sums, DType::Float32) * (widen(*a->scale) * widen(*b->scale)) : sums;
  }

  std::optional<Value> product(ValueId id, const std::vector<Value>& inputs) {
    const Instruction& old = old_[id];
    const std::optional<NarrowSource> left = find_narrow_source(old_, old.inputs[0]);
    const std::optional<NarrowSource> right = find_narrow_source(old_, old.inputs[1]);
    if (const std::optional<Value> sums =
            left && right ? integer_product(old, *left, *right) : std::nullopt) {
      follows_sums_[id] = true;
      return sums;
    }
    if (old.type.dtype != DType::Float32) return std::nullopt;
    const auto narrow_left = [&](const std::optional<NarrowSource>& source, Value wide) {
      return source && source->kind == Kind::Halves ? as_floats(*parts_of(*source)) : wide;
    };
    if (const std::optional<Parts> weights =
            right && is_weight(old_, *right, constant_) ? parts_of(*right) : std::nullopt)
      return multiplied(old, narrow_left(left, inputs[0]), as_floats(*weights));
    return left && constant_[left->codes.storage] ? exchanged(old, *left, inputs[1]) : std::nullopt;
  }

  /// Weights on the left become the right operand of the transposed product.
  std::optional<Value> exchanged(const Instruction& old, const NarrowSource& left, Value right) {
    if (left.codes.shape.size() != 2 ||
        !std::ranges::all_of(left.steps,
                             [&](ValueId id) { return repeats_matrices(old_, old_[id]); }) ||
        left.blocks.axis != (left.blocks.size > 0 ? 1 : 0))
      return std::nullopt;
    Parts parts{swap_last_axes(value_of(left.codes)), value_of(left.scale), value_of(left.zero),
                left.blocks.size};
    for (std::optional<Value>* parameter : {&parts.scale, &parts.zero}) {
      if (is_scalar(*parameter)) continue;
      if ((*parameter)->rank() != 2 || (parts.block == 0 && (*parameter)->size(1) != 1))
        return std::nullopt;
      *parameter = swap_last_axes(**parameter);
    }
    return reinterpret(swap_last_axes(matmul(swap_last_axes(right), as_floats(parts))),
                       old.type.shape);
  }

  /// After integer sums a quantisation multiplies, as it does in other runtimes, since a division
  /// would take longer than the product.
  std::optional<Value> requantized(const Instruction& round) {
    const auto* map = round.as<prim::Map>();
    if (map == nullptr || map->function != Scalar::Round) return std::nullopt;
    const std::optional<double> factor = reciprocal_of_divisor(old_, round.inputs[0]);
    if (!factor) return std::nullopt;
    return tsrun::map(Scalar::Round, {rewriter_[old_[round.inputs[0]].inputs[0]] * *factor});
  }

  /// Of a table [1, 1, rows, inner] that is all of its source.
  std::optional<Value> gathered(const Instruction& old, Value indices) {
    const std::optional<NarrowSource> source = find_narrow_source(old_, old.inputs[0]);
    const Dims& table = old_[old.inputs[0]].type.shape;
    const auto reshapes = [&](ValueId id) { return old_[id].as<prim::Reshape>() != nullptr; };
    if (!source || source->kind == Kind::Centred || table[0] * table[1] != 1 ||
        source->codes.shape.empty() || source->codes.shape[0] != table[2] ||
        (source->blocks.size > 0 && source->blocks.axis == 0) ||
        !std::ranges::all_of(source->steps, reshapes))
      return std::nullopt;
    const Value picks = reinterpret(indices, {indices.count()});
    const auto rows_of =
        [&](const std::optional<Composite::Operand>& part) -> std::optional<Value> {
      if (!part) return std::nullopt;
      const bool has_rows =
          part->shape.size() == source->codes.shape.size() && part->shape[0] == table[2];
      return has_rows ? gathered_rows(*part, picks) : value_of(*part);
    };
    const Value codes = *rows_of(source->codes);
    const Value rows =
        !source->scale ? codes
                       : emit_composite({composite::Dequantize{source->blocks}},
                                        {codes, rows_of(source->scale), rows_of(source->zero)})[0];
    return reinterpret(cast(rows, old.type.dtype), old.type.shape);
  }

  /// Rows that are whole bytes are unpacked once they are picked.
  Value gathered_rows(const Composite::Operand& table, Value picks) const {
    const Composite* packed = composite_at<composite::Unpack>(old_, table.storage);
    const Dims row = part_of(table.shape, 1, std::ssize(table.shape));
    const std::int64_t per_byte =
        packed != nullptr ? 8 / bit_width_of(old_[table.storage].type.dtype) : 1;
    if (packed == nullptr || !is_multiple(element_count(row), per_byte))
      return gather(value_of(table), picks, 0);
    const Value bytes = reinterpret(value_of(*packed->operands[0]),
                                    {table.shape[0], element_count(row) / per_byte});
    return reinterpret(emit_composite(*packed->op, {gather(bytes, picks, 0)})[0],
                       joined(picks.shape(), row));
  }

  const Program& old_;
  bool changes_products_;
  Rewriter rewriter_{old_};
  std::vector<bool> constant_ = find_constants(old_);
  std::vector<bool> follows_sums_ = std::vector<bool>(old_.size());  ///< By maps and views alone.
};

Program narrowed(Program program, bool changes_products) {
  const auto is_narrow = [](const Instruction& step) {
    return is_byte(held_as(step.type.dtype)) || is_half(step.type.dtype);
  };
  if (std::ranges::none_of(program.instructions, is_narrow)) return program;
  return Narrower(program, changes_products).run();
}

}  // namespace

Program keep_operands_narrow(Program program) { return narrowed(std::move(program), true); }
Program keep_tables_narrow(Program program) { return narrowed(std::move(program), false); }

}  // namespace tsrun
