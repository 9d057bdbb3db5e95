#include "ops/literal_arithmetic.h"

#include <array>
#include <cmath>

#include "core/error.h"

namespace tsrun {
namespace {

std::optional<double> fold_floats(std::string_view op, double a, double b) {
  if (op == "negative") return -a;
  if (op == "add") return a + b;
  if (op == "subtract") return a - b;
  if (op == "multiply") return a * b;
  if (op == "divide") return a / b;
  if (op == "pow") return std::pow(a, b);
  if (op == "floordiv") return std::floor(a / b);
  if (op != "floormod") return std::nullopt;
  const double rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

std::int64_t power(std::int64_t base, std::int64_t exponent, bool& overflows) {
  // Beyond 64, only the parity of the exponent can still matter.
  if (exponent > 64) exponent = 64 + exponent % 2;
  std::int64_t result = 1;
  for (; exponent > 0; --exponent)
    overflows = __builtin_mul_overflow(result, base, &result) || overflows;
  return result;
}

std::optional<std::int64_t> fold_integers(std::string_view op, std::int64_t a, std::int64_t b) {
  std::optional<std::int64_t> result;
  bool overflows = false;
  if (op == "negative") overflows = __builtin_sub_overflow(0, a, &result.emplace());
  if (op == "add") overflows = __builtin_add_overflow(a, b, &result.emplace());
  if (op == "subtract") overflows = __builtin_sub_overflow(a, b, &result.emplace());
  if (op == "multiply") overflows = __builtin_mul_overflow(a, b, &result.emplace());
  if (op == "pow") result = power(a, b, overflows);
  if (overflows)
    throw Error("the result does not fit in int64").hint("write one operand as a float, as in 2.0");
  if (result) return result;
  if (b == 0 || (b == -1 && a == INT64_MIN)) return std::nullopt;
  const bool rounds_down = a % b != 0 && (a < 0) != (b < 0);
  if (op == "floordiv") return a / b - (rounds_down ? 1 : 0);
  if (op == "floormod") return a % b + (rounds_down ? b : 0);
  return std::nullopt;
}

bool is_plain_number(const Datum& datum) {
  if (!datum.is(Datum::Kind::Literal) || datum.literal->has_dtype ||
      datum.literal->tensor.rank() != 0)
    return false;
  const DType dtype = datum.literal->tensor.dtype();
  return dtype == DType::Int64 || dtype == DType::Float64;
}

std::optional<Scalar> function_of(std::string_view op) {
  using enum Scalar;
  constexpr auto functions =
      std::to_array<std::pair<std::string_view, Scalar>>({{"negative", Negate},
                                                          {"add", Add},
                                                          {"subtract", Subtract},
                                                          {"multiply", Multiply},
                                                          {"divide", Divide},
                                                          {"pow", Power},
                                                          {"floordiv", FloorDivide},
                                                          {"floormod", FloorMod}});
  const auto* found =
      std::ranges::find(functions, op, [](const auto& entry) { return entry.first; });
  return found != functions.end() ? std::optional(found->second) : std::nullopt;
}

template <class T>
std::optional<Literal> literal_of(std::optional<T> number) {
  if (!number) return std::nullopt;
  return Literal{Tensor::scalar(*number), false};
}

}  // namespace

std::optional<Literal> fold_literals(const Op& op, const std::vector<Datum>& arguments) {
  if (arguments.empty() || !std::ranges::all_of(arguments, is_plain_number)) return std::nullopt;
  const Tensor& a = arguments.front().literal->tensor;
  const Tensor& b = arguments.back().literal->tensor;
  const auto integer = [](const Tensor& t) { return t.elements<std::int64_t>()[0]; };
  if (is_float(a.dtype()) || is_float(b.dtype()) || op.name == "divide" ||
      (op.name == "pow" && integer(b) < 0)) {
    return literal_of(fold_floats(op.name, a.number_at(0), b.number_at(0)));
  }
  return literal_of(fold_integers(op.name, integer(a), integer(b)));
}

bool is_size_arithmetic(const Op& op, const std::vector<Datum>& arguments) {
  return std::ranges::any_of(arguments, &Datum::is_bare) && function_of(op.name) &&
         std::ranges::all_of(arguments,
                             [](const Datum& one) { return one.is_bare || is_plain_number(one); });
}

Datum compute_with_sizes(Builder& builder, const Op& op, const std::vector<Datum>& arguments) {
  const Scalar function = *function_of(op.name);
  std::vector<Value> operands;
  bool is_real = function == Scalar::Divide;
  for (const Datum& argument : arguments) {
    operands.push_back(argument.is_bare ? argument.value
                                        : builder.constant(argument.literal->tensor));
    is_real = is_real || is_float(operands.back().dtype());
  }
  is_real = is_real ||
            (function == Scalar::Power && !builder.decide(builder.read_sizes(operands[1])[0] >= 0));
  for (Value& operand : operands) operand = is_real ? cast(operand, DType::Float64) : operand;
  Datum result(is_real && function == Scalar::FloorDivide
                   ? map(Scalar::Floor, {operands[0] / operands[1]})
                   : map(function, operands));
  if (const Tensor* number = result.value.constant()) return Datum(Literal{*number, false});
  result.is_weak = result.is_bare = true;
  return result;
}

}  // namespace tsrun
