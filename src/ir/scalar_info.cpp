#include "ir/scalar_info.h"

#include <array>
#include <limits>

#include "core/convert.h"
#include "core/non_finite.h"

namespace tsrun {
namespace {

using enum Scalar;

constexpr auto table = std::to_array<ScalarInfo>({
    {Cast, "cast", 1, 1},
    {Negate, "negate", 1, 1},
    {Abs, "abs", 1, 1},
    {Sign, "sign", 1, 1},
    {Add, "add", 2, 1},
    {Subtract, "subtract", 2, 1},
    {Multiply, "multiply", 2, 1},
    {Divide, "divide", 2, 4},
    {Remainder, "remainder", 2, 16},
    {FloorMod, "floor_mod", 2, 16},
    {Power, "power", 2, 32},
    {Maximum, "maximum", 2, 1},
    {Minimum, "minimum", 2, 1},
    {Sqrt, "sqrt", 1, 4},
    {Exp, "exp", 1, 8},
    {Expm1, "expm1", 1, 8},
    {Log, "log", 1, 8},
    {Log1p, "log1p", 1, 8},
    {Sin, "sin", 1, 12},
    {Cos, "cos", 1, 12},
    {Tan, "tan", 1, 16},
    {Asin, "asin", 1, 16},
    {Acos, "acos", 1, 16},
    {Atan, "atan", 1, 12},
    {Atan2, "atan2", 2, 16},
    {Sinh, "sinh", 1, 12},
    {Cosh, "cosh", 1, 12},
    {Tanh, "tanh", 1, 10},
    {Asinh, "asinh", 1, 16},
    {Acosh, "acosh", 1, 16},
    {Atanh, "atanh", 1, 16},
    {Erf, "erf", 1, 12},
    {Erfc, "erfc", 1, 16},
    {Sigmoid, "sigmoid", 1, 10},
    {Floor, "floor", 1, 1},
    {Ceil, "ceil", 1, 1},
    {Round, "round", 1, 1},
    {FloorDivide, "floor_divide", 2, 16},
    {ShiftLeft, "shift_left", 2, 1},
    {ShiftRight, "shift_right", 2, 1},
    {RandomBits, "random_bits", 2, 32},
    {Not, "not", 1, 1},
    {And, "and", 2, 1},
    {Or, "or", 2, 1},
    {Xor, "xor", 2, 1},
    {Equal, "equal", 2, 1},
    {NotEqual, "not_equal", 2, 1},
    {Less, "less", 2, 1},
    {LessEqual, "less_equal", 2, 1},
    {Select, "select", 3, 1},
});

constexpr bool follows_the_enum() {
  for (std::size_t i = 0; i < table.size(); ++i) {
    if (table[i].function != static_cast<Scalar>(i)) return false;
  }
  return table.back().function == Select;
}
static_assert(follows_the_enum());

}  // namespace

const ScalarInfo& info_of(Scalar function) { return table[static_cast<std::size_t>(function)]; }

Tensor identity_of(Reduction reduction, DType dtype) {
  if (reduction == Reduction::Sum || reduction == Reduction::Product) {
    return convert(Tensor::scalar(reduction == Reduction::Sum ? 0 : 1), dtype);
  }
  const bool is_max = reduction == Reduction::Max || reduction == Reduction::ArgMax;
  return with_element_type(dtype, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      return Tensor::scalar(is_max ? std::numeric_limits<T>::min() : std::numeric_limits<T>::max());
    } else {
      return convert(Tensor::scalar(is_max ? -infinity : infinity), dtype);
    }
  });
}

std::string_view name_of(Reduction reduction) {
  constexpr std::array names = {"sum", "prod", "max", "min", "argmax", "argmin"};
  return names[static_cast<std::size_t>(reduction)];
}

}  // namespace tsrun
