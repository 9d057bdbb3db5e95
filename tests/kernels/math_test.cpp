#include <algorithm>
#include <bit>
#include <limits>
#include <numbers>
#include <random>

#include "tests/kernels/support.h"

namespace tsrun::cpu::testing {
namespace {

constexpr float inf = std::numeric_limits<float>::infinity();
constexpr float nan = std::numeric_limits<float>::quiet_NaN();

double exact_sigmoid(double x) {
  return x < 0 ? std::exp(x) / (1 + std::exp(x)) : 1 / (1 + std::exp(-x));
}

struct Function {
  const char* name;
  Scalar scalar;
  double (*exact)(double);
  double most_ulps;
};

constexpr Function functions[] = {
    {"exp", Scalar::Exp, std::exp, 1.1},
    {"expm1", Scalar::Expm1, std::expm1, 2},
    {"log", Scalar::Log, std::log, 1.5},
    {"log1p", Scalar::Log1p, std::log1p, 2},
    {"sin", Scalar::Sin, std::sin, 0.7},
    {"cos", Scalar::Cos, std::cos, 0.7},
    {"tan", Scalar::Tan, std::tan, 0.7},
    {"asin", Scalar::Asin, std::asin, 0.6},
    {"acos", Scalar::Acos, std::acos, 0.6},
    {"atan", Scalar::Atan, std::atan, 0.6},
    {"sinh", Scalar::Sinh, std::sinh, 0.6},
    {"cosh", Scalar::Cosh, std::cosh, 0.6},
    {"tanh", Scalar::Tanh, std::tanh, 2.7},
    {"asinh", Scalar::Asinh, std::asinh, 0.6},
    {"acosh", Scalar::Acosh, std::acosh, 0.6},
    {"atanh", Scalar::Atanh, std::atanh, 0.6},
    {"erf", Scalar::Erf, std::erf, 2.2},
    {"erfc", Scalar::Erfc, std::erfc, 0.6},
    {"sigmoid", Scalar::Sigmoid, exact_sigmoid, 2.7},
    {"sqrt", Scalar::Sqrt, std::sqrt, 0.5},
};

/// In units of the last place of a float. A wrong sign, zero's included, is an infinite error.
double ulps(float actual, double exact) {
  const auto rounded = static_cast<float>(exact);
  if (!std::isfinite(rounded) || !std::isfinite(actual) || exact == 0) {
    return same_value(actual, rounded) ? 0 : inf;
  }
  if (std::signbit(actual) != std::signbit(exact)) return inf;
  return std::abs(actual - exact) / std::ldexp(1.0, std::max(std::ilogb(exact), -126) - 23);
}

/// Limits of the format, and places where a function overflows or changes its method.
std::vector<float> special_values() {
  std::vector<float> values = {nan};
  for (const float x : {0.0F,      0x1p-149F,
                        1e-40F,    0x1p-126F,
                        1e-20F,    0x1p-13F,
                        0.5F,      1.0F,
                        1.5F,      2.0F,
                        3.0F,      4.0F,
                        10.0F,     20.0F,
                        80.0F,     86.0F,
                        88.5F,     88.72284F,
                        89.41599F, 103.9F,
                        104.0F,    0x1p23F,
                        0x1p24F,   0x1p31F,
                        1e30F,     0x1.fffffep127F,
                        inf}) {
    for (const float near : {std::nextafter(x, 0.0F), x, std::nextafter(x, inf)}) {
      values.insert(values.end(), {near, -near});
    }
  }
  return values;
}

std::vector<float> sample_arguments() {
  std::vector<float> values = special_values();
  for (std::uint64_t bits = 0; bits < 1ULL << 32; bits += 200'003) {
    values.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
  }
  std::mt19937 random(1);
  for (const float range : {1.0F, 5.0F, 110.0F}) {
    std::uniform_real_distribution<float> within(-range, range);
    for (int i = 0; i < 5000; ++i) values.push_back(within(random));
  }
  for (int turns = 1; turns < 10'000'000; turns += turns / 100 + 1) {
    values.push_back(static_cast<float>(turns * std::numbers::pi / 2));
  }
  return values;
}

template <class Exact>
void check_error(Scalar scalar, const Pairs<float>& arguments, const Exact& exact,
                 double most_ulps) {
  std::vector<double> expected(arguments.a.size());
  std::transform(arguments.a.begin(), arguments.a.end(), arguments.b.begin(), expected.begin(),
                 exact);
  on_every_isa([&] {
    const std::vector<float> results = mapped(scalar, arguments.a, arguments.b);
    std::vector<double> errors(results.size());
    std::transform(results.begin(), results.end(), expected.begin(), errors.begin(), ulps);
    const auto worst = std::max_element(errors.begin(), errors.end()) - errors.begin();
    INFO("at ", arguments.a[worst], ", ", arguments.b[worst], " got ", results[worst]);
    CHECK(errors[worst] <= most_ulps);
  });
}

TEST_CASE("float32 functions keep within their error bounds") {
  const std::vector<float> x = sample_arguments();
  for (const Function& function : functions) {
    INFO(std::string(function.name));
    check_error(
        function.scalar, {x, x}, [&](double a, double) { return function.exact(a); },
        function.most_ulps);
  }
}

TEST_CASE("float32 pow and atan2 keep within their error bounds, special cases included") {
  Pairs<float> pairs = all_pairs(special_values(), special_values());
  std::mt19937 random(2);
  std::uniform_real_distribution<float> unit(-1, 1);
  for (const float x : sample_arguments()) {
    // An exponent that takes the power anywhere in the range of float.
    const float y = 150 * unit(random) / std::log2(std::abs(x));
    pairs.add(x, x < 0 ? std::round(y) : y);
  }
  const auto exact_pow = [](double x, double y) { return std::pow(x, y); };
  const auto exact_atan2 = [](double y, double x) { return std::atan2(y, x); };
  check_error(Scalar::Power, pairs, exact_pow, 0.6);
  check_error(Scalar::Atan2, pairs, exact_atan2, 0.6);
}

TEST_CASE("results that people know by heart are exact") {
  using Values = std::vector<float>;
  on_every_isa([] {
    CHECK(mapped<float>(Scalar::Power, {2, -3, -2, 10, 9, 2}, {10, 2, 3, 7, 0.5, -149}) ==
          Values{1024, 9, -8, 1e7, 3, 0x1p-149F});
    CHECK(mapped<float>(Scalar::Sigmoid, {-1662, 88, 89, 3212, 0}) == Values{0, 1, 1, 1, 0.5});
    CHECK(mapped<float>(Scalar::Exp, {0, -inf}) == Values{1, 0});
    CHECK(mapped<float>(Scalar::Cos, {0, std::numbers::pi_v<float>}) == Values{1, -1});
    CHECK(mapped<float>(Scalar::Tanh, {1e-10F, 20, -inf}) == Values{1e-10F, 1, -1});
    CHECK(mapped<float>(Scalar::Erf, {4, inf, -inf}) == Values{1, 1, -1});
    CHECK(mapped<float>(Scalar::Erfc, {0, inf, -inf}) == Values{1, 0, 2});
  });
}

TEST_CASE("a float32 result depends on neither position nor neighbours") {
  std::vector<float> x = special_values();
  for (int i = 0; i < 2000; ++i) x.push_back(static_cast<float>(i - 1000) * 0.0863F);
  std::shuffle(x.begin(), x.end(), std::mt19937(3));
  on_every_isa([&] {
    for (const Function& function : functions) {
      const MapLoop loop = find_map_loop(function.scalar, DType::Float32, DType::Float32);
      std::vector<float> alone(x.size());
      for (std::size_t i = 0; i < x.size(); ++i) loop(&alone[i], &x[i], nullptr, nullptr, 1);
      CHECK_MESSAGE(same_bits(alone, mapped<float>(loop, x)), std::string(function.name));
    }
  });
}

TEST_CASE("float64 functions are those of the C library") {
  const std::vector<double> x = {-800, -2.5, -0.25, -0.0, 1e-300, 0.75, 3, 1e30};
  on_every_isa([&] {
    for (const Function& function : functions) {
      const std::vector<double> results = mapped(function.scalar, x);
      for (std::size_t i = 0; i < x.size(); ++i) {
        CHECK_MESSAGE(same_value(results[i], function.exact(x[i])), std::string(function.name),
                      " of ", x[i]);
      }
    }
    CHECK(mapped<double>(Scalar::Power, {-3}, {3})[0] == -27);
    CHECK(mapped<double>(Scalar::Atan2, {0}, {-1})[0] == std::numbers::pi);
  });
}

}  // namespace
}  // namespace tsrun::cpu::testing
