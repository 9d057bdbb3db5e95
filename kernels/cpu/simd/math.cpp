#include <cmath>

#include "kernels/cpu/simd/elements.h"
#include "kernels/cpu/simd/exponential.h"
#include "kernels/cpu/simd/kernel_set.h"
#include "kernels/cpu/simd/trigonometric.h"

namespace tsrun::cpu::TSRUN_ISA {
namespace {

template <auto F>
constexpr bool is_unary = std::is_invocable_v<decltype(F), Floats>;

/// `count` is a whole number of vectors.
template <auto F>
[[gnu::noinline, gnu::flatten]] void map_vectors(float* out, const float* a, const float* b,
                                                 std::size_t count) {
  for (std::size_t i = 0; i < count; i += lanes<float>) {
    if constexpr (is_unary<F>) {
      store(out + i, F(load(a + i)));
    } else {
      store(out + i, F(load(a + i), load(b + i)));
    }
  }
}

/// The last elements are padded to a vector, and so go through the very same instructions.
template <auto F>
Fault vector_loop(void* out, const void* a, const void* b, const void*, std::size_t count) {
  auto* results = static_cast<float*>(out);
  const auto* x = static_cast<const float*>(a);
  const auto* y = is_unary<F> ? x : static_cast<const float*>(b);
  const std::size_t whole = count - count % lanes<float>;
  map_vectors<F>(results, x, y, whole);
  if (whole == count) return Fault::None;
  const FirstLanes<float> rest(count - whole);
  float padded[3][lanes<float>];
  store(padded[1], rest.load(x + whole));
  store(padded[2], rest.load(y + whole));
  map_vectors<F>(padded[0], padded[1], padded[2], lanes<float>);
  rest.store(results + whole, load(padded[0]));
  return Fault::None;
}

double double_sigmoid(double x) {
  const double small = std::exp(-std::fabs(x));
  return (x < 0 ? small : 1) / (small + 1);
}

template <Floats (*OfFloats)(Floats), double (*OfDouble)(double)>
MapLoop unary(DType operand) {
  return operand == DType::Float32 ? vector_loop<OfFloats> : unary_loop<double, OfDouble>;
}

template <Floats (*OfFloats)(Floats, Floats), double (*OfDouble)(double, double)>
MapLoop binary(DType operand) {
  return operand == DType::Float32 ? vector_loop<OfFloats> : binary_loop<double, OfDouble>;
}

}  // namespace

MapLoop find_math_loop(Scalar function, DType operand) {
  if (operand != DType::Float32 && operand != DType::Float64) return nullptr;
  switch (function) {
    case Scalar::Power: return binary<pow, std::pow>(operand);
    case Scalar::Exp: return unary<exp, std::exp>(operand);
    case Scalar::Expm1: return unary<expm1, std::expm1>(operand);
    case Scalar::Log: return unary<log, std::log>(operand);
    case Scalar::Log1p: return unary<log1p, std::log1p>(operand);
    case Scalar::Sin: return unary<sin, std::sin>(operand);
    case Scalar::Cos: return unary<cos, std::cos>(operand);
    case Scalar::Tan: return unary<tan, std::tan>(operand);
    case Scalar::Asin: return unary<asin, std::asin>(operand);
    case Scalar::Acos: return unary<acos, std::acos>(operand);
    case Scalar::Atan: return unary<atan, std::atan>(operand);
    case Scalar::Atan2: return binary<atan2, std::atan2>(operand);
    case Scalar::Sinh: return unary<sinh, std::sinh>(operand);
    case Scalar::Cosh: return unary<cosh, std::cosh>(operand);
    case Scalar::Tanh: return unary<tanh, std::tanh>(operand);
    case Scalar::Asinh: return unary<asinh, std::asinh>(operand);
    case Scalar::Acosh: return unary<acosh, std::acosh>(operand);
    case Scalar::Atanh: return unary<atanh, std::atanh>(operand);
    case Scalar::Erf: return unary<erf, std::erf>(operand);
    case Scalar::Erfc: return unary<erfc, std::erfc>(operand);
    case Scalar::Sigmoid: return unary<sigmoid, double_sigmoid>(operand);
    default: return nullptr;
  }
}

}  // namespace tsrun::cpu::TSRUN_ISA
