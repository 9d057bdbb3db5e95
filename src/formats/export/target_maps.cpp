// Scalar functions: dtypes that runtimes lack, their edge cases, and formulas for missing ops.

#include <cmath>
#include <numbers>

#include "core/non_finite.h"
#include "formats/export/target.h"
#include "ir/scalar_info.h"

namespace tsrun::exporting {
namespace {

using enum Scalar;

bool is_logic(Scalar function) { return function >= Not && function <= Xor; }

bool is_division(Scalar function) {
  return function == Divide || function == Remainder || function == FloorMod ||
         function == FloorDivide;
}

/// Whether it gives the same bits for signed and unsigned operands.
bool ignores_sign(Scalar function) {
  return function == Negate || function == Add || function == Subtract || function == Multiply ||
         function == Equal || function == NotEqual || function == Select || is_logic(function);
}

bool may_hold(const Tensor* constant, double value) {
  for (std::int64_t i = 0; constant != nullptr && i < constant->count(); ++i) {
    if (constant->number_at(i) == value) return true;
  }
  return constant == nullptr;
}

}  // namespace

DType Target::widened(DType narrow) {
  if (is_half(narrow) || is_small_float(narrow)) return DType::Float32;
  if (narrow == DType::UInt32) return DType::Int64;
  return tsrun::size_of(narrow) < 4 ? DType::Int32 : narrow;
}

Ref Target::cast(Ref x, DType to) {
  // Those that mean numbers are composites.
  if (is_small_float(dtype(x)) || is_small_float(to))
    throw Unsupported{"the format has no op for these casts of small floats"};
  if (!is_float(dtype(x)) || !is_integer(to)) return convert(x, to);
  // Runtimes leave NaN and what is out of range to the processor.
  x = widen(x);
  const Tensor lowest = identity_of(Reduction::Max, to);
  const Tensor highest = identity_of(Reduction::Min, to);
  Ref result = convert(select(is_nan(x), number(x, 0), x), to);
  result = select(map(Less, {x, number(x, lowest.number_at(0))}), net_.constant(lowest), result);
  return select(map(LessEqual, {number(x, highest.number_at(0)), x}), net_.constant(highest),
                result);
}

Ref Target::map(Scalar function, std::vector<Ref> in) {
  const DType narrow = dtype(in.back());
  DType wide = narrow == DType::Bool && is_logic(function) ? narrow : widened(narrow);
  if (narrow == DType::UInt64 && ignores_sign(function)) wide = DType::Int64;
  for (std::size_t i = function == Select ? 1 : 0; i < in.size(); ++i) in[i] = convert(in[i], wide);
  if (function == ShiftLeft || function == ShiftRight) {
    const Ref most = number(in[1], static_cast<double>(8 * tsrun::size_of(narrow) - 1));
    in[1] = map(Minimum, {map(Maximum, {in[1], number(in[1], 0)}), most});
  }
  const Ref result = wide_map(function, in);
  return is_comparison(function) ? result : convert(result, narrow);
}

Ref Target::wide_map(Scalar function, const std::vector<Ref>& in) {
  const Ref a = in[0];
  if (is_division(function) && is_integer(dtype(a))) return divide_integers(function, a, in[1]);
  if (function == Abs && dtype(a) == DType::UInt64) return a;
  const std::optional<Ref> direct = map_op(function, in);
  if (!direct) return formula(function, a, in.back());
  return function == Sign && is_float(dtype(a)) ? select(is_nan(a), number(a, 0), *direct)
                                                : *direct;
}

Ref Target::divide_integers(Scalar function, Ref a, Ref b) {
  if (function == FloorMod || function == FloorDivide) return formula(function, a, b);
  if (function == Remainder) return map(Subtract, {a, map(Multiply, {map(Divide, {a, b}), b})});
  if (!is_signed_integer(dtype(b)) || !may_hold(net_.constant_at(b), -1))
    return *map_op(Divide, {a, b});
  // The lowest integer by -1 would stop the process.
  const Ref negates = map(Equal, {b, number(b, -1)});
  return select(negates, map(Negate, {a}), *map_op(Divide, {a, select(negates, number(b, 1), b)}));
}

Ref Target::formula(Scalar function, Ref a, Ref b) {
  const auto is_negative = [&](Ref x) { return map(Less, {x, number(x, 0)}); };
  switch (function) {
    case NotEqual: return map(Not, {map(Equal, {a, b})});
    case Erfc: return map(Subtract, {number(a, 1), map(Erf, {a})});
    case Atan2: return arctangent(a, b);
    case Expm1: {
      // Near 0, the first term of the series is better than a runtime's tanh.
      const Ref half = map(Tanh, {map(Multiply, {a, number(a, 0.5)})});
      const Ref usual = map(Multiply, {half, map(Add, {map(Exp, {a}), number(a, 1)})});
      return select(map(Less, {map(Abs, {a}), number(a, 1e-16)}), a, usual);
    }
    case Log1p: {
      // The quotient undoes the rounding of the sum.
      const Ref sum = map(Add, {a, number(a, 1)});
      const Ref ratio = map(Divide, {a, map(Subtract, {sum, number(a, 1)})});
      const Ref is_kept =
          map(Or, {map(Equal, {sum, number(a, 1)}), map(Equal, {a, number(a, infinity)})});
      return select(is_kept, a, map(Multiply, {map(Log, {sum}), ratio}));
    }
    case FloorMod:
    case FloorDivide: {
      const Ref rest = map(Remainder, {a, b});
      const Ref is_off = map(And, {map(NotEqual, {rest, number(a, 0)}),
                                   map(Xor, {is_negative(rest), is_negative(b)})});
      if (function == FloorMod) return select(is_off, map(Add, {rest, b}), rest);
      return map(Subtract, {map(Divide, {a, b}), convert(is_off, dtype(a))});
    }
    default: throw Unsupported{cat("the format has no op for ", info_of(function).name)};
  }
}

Ref Target::arctangent(Ref y, Ref x) {
  // The reciprocal tells -0 from 0.
  const auto has_sign = [&](Ref v) {
    return map(Less, {map(Add, {v, map(Divide, {number(v, 1), v})}), number(v, 0)});
  };
  const Ref is_flat = map(And, {map(Equal, {y, number(y, 0)}), map(Equal, {x, x})});
  const Ref angle = map(Atan, {select(is_flat, y, map(Divide, {y, x}))});
  const Ref turn = select(has_sign(y), number(y, -std::numbers::pi), number(y, std::numbers::pi));
  return select(has_sign(x), map(Add, {angle, turn}), angle);
}

}  // namespace tsrun::exporting
