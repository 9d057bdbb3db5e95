#include "transforms/patterns.h"

#include "core/non_finite.h"
#include "ir/composites.h"
#include "transforms/means.h"

namespace tsrun {
namespace {

using composite::Attention;
using composite::Norm;
using composite::Softmax;

/// Each function says what a value is made of, if it has some form. All look through reshapes,
/// which move no element.
class Patterns {
 public:
  explicit Patterns(const Program& program) : program_(program) {}

  std::optional<Composite> match(ValueId id) const {
    if (program_[id].as<prim::MatMul>() != nullptr) return attention(id);
    if (program_[id].as<prim::Map>() == nullptr) return std::nullopt;
    for (const auto pattern : {&Patterns::softmax, &Patterns::log_softmax, &Patterns::norm,
                               &Patterns::scaled_or_shifted_norm, &Patterns::dequantized}) {
      if (std::optional<Composite> found = (this->*pattern)(id)) return found;
    }
    return std::nullopt;
  }

 private:
  using Pair = std::pair<ValueId, ValueId>;

  /// What a reduction takes in.
  struct Rows {
    ValueId terms;
    Ints axes;
  };

  const Instruction& stored(ValueId id) const { return program_[program_.storage_of(id)]; }
  const Dims& shape(ValueId id) const { return program_[id].type.shape; }
  bool same(ValueId a, ValueId b) const { return program_.storage_of(a) == program_.storage_of(b); }
  bool same(const Rows& a, const Rows& b) const {
    return a.axes == b.axes && shape(a.terms) == shape(b.terms);
  }
  Composite::Operand operand(ValueId id) const { return {id, shape(id)}; }

  template <class C>
  static std::shared_ptr<const CompositeOp> shared(C attributes) {
    return std::make_shared<CompositeOp>(CompositeOp{std::move(attributes)});
  }

  /// Empty unless it applies that function.
  std::span<const ValueId> arguments(ValueId id, Scalar function) const {
    const auto* map = stored(id).as<prim::Map>();
    if (map == nullptr || map->function != function) return {};
    return stored(id).inputs;
  }

  /// The two arguments, and for a function that commutes, also the other way round.
  std::vector<Pair> pairs(ValueId id, Scalar function) const {
    const std::span<const ValueId> in = arguments(id, function);
    if (in.empty()) return {};
    if (function != Scalar::Add && function != Scalar::Multiply) return {{in[0], in[1]}};
    return {{in[0], in[1]}, {in[1], in[0]}};
  }

  std::optional<Rows> reduced(ValueId id, Reduction reduction) const {
    const auto* reduce = stored(id).as<prim::Reduce>();
    if (reduce == nullptr || reduce->reduction != reduction) return std::nullopt;
    return Rows{stored(id).inputs[0], reduce->axes};
  }

  std::optional<Rows> averaged(ValueId id) const {
    return is_mean(program_, stored(id)) ? reduced(stored(id).inputs[0], Reduction::Sum)
                                         : std::nullopt;
  }

  /// What a broadcast repeats, or else the value itself.
  ValueId repeated(ValueId id) const {
    return stored(id).as<prim::Broadcast>() != nullptr ? stored(id).inputs[0] : id;
  }

  /// Whether it is a broadcast of one number for each of the rows, along them.
  bool spreads_over(ValueId id, const Rows& rows) const {
    Dims kept = shape(rows.terms);
    if (stored(id).as<prim::Broadcast>() == nullptr || stored(id).type.shape != kept) return false;
    for (const std::int64_t axis : rows.axes) kept[axis] = 1;
    const Dims& from = shape(repeated(id));
    return joined(Dims(kept.size() - from.size(), Dim(1)), from) == kept;
  }

  /// x, if it is x - max(x) along those rows.
  std::optional<ValueId> below_maximum(ValueId id, const Rows& rows) const {
    for (const auto& [x, spread] : pairs(id, Scalar::Subtract)) {
      const std::optional<Rows> own = reduced(repeated(spread), Reduction::Max);
      if (own && same(*own, rows) && same(own->terms, x) && spreads_over(spread, rows))
        return own->terms;
    }
    return std::nullopt;
  }

  /// If `total` is the sum of exp(x - max(x)) along one axis, which `spread` goes back over.
  std::optional<Composite> softmax_by(ValueId total, ValueId spread, ValueId part,
                                      bool is_log) const {
    const std::optional<Rows> rows = reduced(total, Reduction::Sum);
    if (!rows || rows->axes.size() != 1 || !spreads_over(spread, *rows)) return std::nullopt;
    const std::span<const ValueId> exponent = arguments(rows->terms, Scalar::Exp);
    if (exponent.empty() || !same(part, is_log ? exponent[0] : rows->terms)) return std::nullopt;
    const std::optional<ValueId> x = below_maximum(exponent[0], *rows);
    if (!x) return std::nullopt;
    return Composite{shared(Softmax{rows->axes[0], is_log}), {operand(*x)}, shape(*x)};
  }

  std::optional<Composite> softmax(ValueId id) const {
    const std::span<const ValueId> in = arguments(id, Scalar::Divide);
    return in.empty() ? std::nullopt : softmax_by(repeated(in[1]), in[1], in[0], false);
  }

  std::optional<Composite> log_softmax(ValueId id) const {
    const std::span<const ValueId> in = arguments(id, Scalar::Subtract);
    const std::span<const ValueId> total =
        in.empty() ? in : arguments(repeated(in[1]), Scalar::Log);
    return total.empty() ? std::nullopt : softmax_by(total[0], in[1], in[0], true);
  }

  bool is_square_of(ValueId id, ValueId x) const {
    const std::span<const ValueId> factors = arguments(id, Scalar::Multiply);
    const std::span<const ValueId> power = arguments(id, Scalar::Power);
    return (!factors.empty() && same(factors[0], x) && same(factors[1], x)) ||
           (!power.empty() && same(power[0], x) && is_filled_with(program_, power[1], 2));
  }

  /// x, if it is x - mean(x) along those rows.
  std::optional<ValueId> centred(ValueId id, const Rows& rows) const {
    for (const auto& [x, spread] : pairs(id, Scalar::Subtract)) {
      const std::optional<Rows> own = averaged(repeated(spread));
      if (own && same(*own, rows) && same(own->terms, x) && spreads_over(spread, rows)) return x;
    }
    return std::nullopt;
  }

  /// If `root` is sqrt(mean(x * x) + epsilon), which `spread` goes back over.
  std::optional<Composite> norm_by(ValueId x, ValueId root, ValueId spread) const {
    const std::span<const ValueId> square = arguments(root, Scalar::Sqrt);
    if (square.empty()) return std::nullopt;
    for (const auto& [mean, added] : pairs(square[0], Scalar::Add)) {
      const std::optional<Rows> rows = averaged(mean);
      const auto* epsilon = program_[program_.source_of(added)].as<prim::Constant>();
      if (!rows || epsilon == nullptr || epsilon->value.count() != 1 ||
          !is_square_of(rows->terms, x) || !spreads_over(spread, *rows))
        continue;
      const std::optional<ValueId> whole = centred(x, *rows);
      const Dims& sizes = shape(rows->terms);
      return Composite{shared(Norm{rows->axes, epsilon->value.number_at(0), whole.has_value()}),
                       {Composite::Operand{whole.value_or(x), sizes}, std::nullopt, std::nullopt},
                       sizes};
    }
    return std::nullopt;
  }

  std::optional<Composite> norm(ValueId id) const {
    if (const std::span<const ValueId> in = arguments(id, Scalar::Divide); !in.empty())
      return norm_by(in[0], repeated(in[1]), in[1]);
    for (const auto& [x, spread] : pairs(id, Scalar::Multiply)) {
      const std::span<const ValueId> ratio = arguments(repeated(spread), Scalar::Divide);
      if (!ratio.empty() && is_filled_with(program_, ratio[0], 1))
        return norm_by(x, ratio[1], spread);
    }
    return std::nullopt;
  }

  /// A norm takes in a scale and then an offset, if they are the same for all rows.
  std::optional<Composite> scaled_or_shifted_norm(ValueId id) const {
    const bool shifts = !arguments(id, Scalar::Add).empty();
    for (const auto& [normal, weights] : pairs(id, shifts ? Scalar::Add : Scalar::Multiply)) {
      const Composite* inner = composite_at<Norm>(program_, normal);
      if (inner == nullptr || inner->shape != shape(id) || inner->operands[2] ||
          (inner->operands[1] && !shifts))
        continue;
      const Dim row = element_count(permuted(inner->shape, inner->op->as<Norm>()->axes));
      if (program_[repeated(weights)].type.count() != row) continue;
      Composite outer = *inner;
      outer.operands[shifts ? 2 : 1] = operand(weights);
      return outer;
    }
    return std::nullopt;
  }

  /// What it was before any casts between float types.
  ValueId uncast(ValueId id) const {
    const std::span<const ValueId> in = arguments(id, Scalar::Cast);
    const bool is_narrow =
        !in.empty() && (is_half(program_[in[0]].type.dtype) || is_half(program_[id].type.dtype));
    return is_narrow && is_float(program_[in[0]].type.dtype) ? uncast(in[0]) : id;
  }

  /// The 8-bit integers that it is a cast of.
  std::optional<ValueId> codes_in(ValueId id) const {
    const std::span<const ValueId> in = arguments(id, Scalar::Cast);
    return !in.empty() && is_byte(program_[in[0]].type.dtype) ? std::optional(in[0]) : std::nullopt;
  }

  std::optional<Composite> dequantized(ValueId id) const {
    for (const auto& [steps, scale] : pairs(id, Scalar::Multiply)) {
      const std::span<const ValueId> difference = arguments(steps, Scalar::Subtract);
      const std::optional<ValueId> codes = codes_in(difference.empty() ? steps : difference[0]);
      if (!codes || stored(steps).type.shape != shape(id)) continue;
      const auto parameter = [&](ValueId spread) {
        return operand(program_[spread].as<prim::Broadcast>() != nullptr ? repeated(spread)
                                                                         : spread);
      };
      Composite found{shared(composite::Dequantize{}),
                      {Composite::Operand{*codes, shape(id)}, parameter(scale), std::nullopt},
                      shape(id)};
      if (difference.empty()) return found;
      Composite::Operand& zero = found.operands.back().emplace(parameter(difference[1]));
      zero.storage = codes_in(zero.storage).value_or(zero.storage);
      return found;
    }
    return std::nullopt;
  }

  /// The scores have the batch of the result, however that was cut into axes along the way.
  Composite::Operand in_batch_of(const Composite& found, ValueId id) const {
    return {id, joined(part_of(found.shape, 0, std::ssize(found.shape) - 2),
                       part_of(shape(id), std::ssize(shape(id)) - 2, std::ssize(shape(id))))};
  }

  /// Past casts, and reshapes that leave the matrices as they are. Empty at any other reshape.
  std::optional<ValueId> same_matrices(ValueId id) const {
    const ValueId inner = program_.storage_of(uncast(id));
    const bool is_alike = shape(inner).size() >= 2 && shape(id).size() >= 2 &&
                          std::equal(shape(id).end() - 2, shape(id).end(), shape(inner).end() - 2);
    return is_alike ? std::optional(inner) : std::nullopt;
  }

  /// The number that it is filled with, if that is one that hides a key.
  std::optional<double> very_negative(ValueId id) const {
    const auto* filled =
        program_[program_.source_of(uncast(program_.source_of(id)))].as<prim::Constant>();
    if (filled == nullptr || filled->value.count() != 1 || !(filled->value.number_at(0) <= -1000))
      return std::nullopt;
    return filled->value.number_at(0);
  }

  /// Notes the steps from a product of queries and keys to `scores`. `last` is the latest of the
  /// optional inputs that may still come.
  bool trace_scores(ValueId seen, Attention::Input last, Attention& op, Composite& found) const {
    if (!same_matrices(seen)) return false;
    const ValueId scores = *same_matrices(seen);
    const std::vector<ValueId>& in = program_[scores].inputs;
    const auto through = [&](Attention::Input input, ValueId earlier, ValueId given) {
      if (input > last || !trace_scores(earlier, Attention::Input(input - 1), op, found))
        return false;
      found.operands[input] = in_batch_of(found, given);
      return true;
    };
    if (program_[scores].as<prim::MatMul>() != nullptr) {
      found.operands[Attention::Query] = in_batch_of(found, in[0]);
      found.operands[Attention::Key] = in_batch_of(found, in[1]);
      return true;
    }
    if (!arguments(scores, Scalar::Select).empty()) {
      op.mask_hides = very_negative(in[1]).has_value();
      const std::optional<double> hidden = very_negative(in[op.mask_hides ? 1 : 2]);
      op.hidden_score = hidden.value_or(-infinity);
      return hidden && through(Attention::Mask, in[op.mask_hides ? 2 : 1], in[0]);
    }
    if (!arguments(scores, Scalar::Divide).empty())
      return op.divides = through(Attention::Scale, in[0], in[1]);
    const bool adds = !arguments(scores, Scalar::Add).empty();
    return std::ranges::any_of(
        pairs(scores, adds ? Scalar::Add : Scalar::Multiply), [&](Pair pair) {
          return through(adds ? Attention::Bias : Attention::Scale, pair.first, pair.second) ||
                 (adds && through(Attention::LateBias, pair.first, pair.second));
        });
  }

  /// x, if it is where(isnan(x), 0, x). PyTorch so clears the weights of a query that sees no key.
  std::optional<ValueId> cleared_of_nan(ValueId id) const {
    const std::span<const ValueId> in = arguments(id, Scalar::Select);
    if (in.empty() || !is_filled_with(program_, in[1], 0)) return std::nullopt;
    const std::span<const ValueId> test = arguments(in[0], Scalar::NotEqual);
    return !test.empty() && same(uncast(test[0]), uncast(in[2])) &&
                   same(uncast(test[1]), uncast(in[2]))
               ? std::optional(in[2])
               : std::nullopt;
  }

  std::optional<Composite> attention(ValueId id) const {
    const ValueId weights = program_[id].inputs[0];
    const std::optional<ValueId> cleared = cleared_of_nan(uncast(weights));
    const Composite* inner = composite_at<Softmax>(program_, uncast(cleared.value_or(weights)));
    if (inner == nullptr) return std::nullopt;
    const auto [axis, is_log] = *inner->op->as<Softmax>();
    const ValueId scores = program_.storage_of(inner->operands[0]->storage);
    const Dims& rows = shape(weights);
    if (is_log || axis + 1 != std::ssize(inner->shape) || inner->shape.back() != rows.back() ||
        shape(scores).size() < 2 ||
        !std::equal(rows.end() - 2, rows.end(), shape(scores).end() - 2))
      return std::nullopt;
    Attention op{.zeroes_blind_queries = false, .zeroes_nan_weights = cleared.has_value()};
    Composite found{.shape = shape(id)};
    found.operands.resize(Attention::LateBias + 1);
    if (!trace_scores(scores, Attention::LateBias, op, found)) return std::nullopt;
    if (!found.operands[Attention::Mask])
      op = {.divides = op.divides,
            .zeroes_blind_queries = false,
            .zeroes_nan_weights = op.zeroes_nan_weights};
    found.operands[Attention::Values] = operand(program_[id].inputs[1]);
    found.op = shared(op);
    return found;
  }

  const Program& program_;
};

}  // namespace

Program find_composites(Program program) {
  const Patterns patterns(program);
  for (ValueId id = 0; id < program.size(); ++id) {
    if (!is_float(program[id].type.dtype) || program.composites.contains(id)) continue;
    if (std::optional<Composite> found = patterns.match(id))
      program.add_composite(id, std::move(*found));
  }
  return program;
}

}  // namespace tsrun
