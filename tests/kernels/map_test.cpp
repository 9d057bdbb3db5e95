#include <algorithm>
#include <functional>

#include "tests/kernels/support.h"

namespace tsrun::cpu::testing {
namespace {

using Wide = __int128;

/// Checks a loop against `expected`, on every pair of edge values.
template <class T, class Result = T, class Expected>
void check_loop(Scalar function, const Expected& expected,
                const std::vector<T>& seconds = edge_values<T>()) {
  const auto [a, b] = all_pairs(edge_values<T>(), seconds);
  const auto results = mapped<Result>(find_map_loop(function, dtype_of<T>, dtype_of<T>), a, b);
  std::size_t i = 0;
  while (i < a.size() && same_value(results[i], static_cast<Result>(expected(a[i], b[i])))) ++i;
  CHECK_MESSAGE(i == a.size(), "first wrong pair for function ", function);
}

template <class T, class Keep>
std::vector<T> edge_values_where(const Keep& keep) {
  std::vector<T> values = edge_values<T>();
  std::erase_if(values, [&](T x) { return !keep(x); });
  return values;
}

Wide floor_quotient(Wide a, Wide b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

std::uint64_t wrapped_power(std::uint64_t base, std::uint64_t exponent) {
  if (exponent == 0) return 1;
  return wrapped_power(base * base, exponent / 2) * (exponent % 2 == 1 ? base : 1);
}

TEST_CASE("integer arithmetic wraps") {
  for_integer_types([]<class T>(T) {
    check_loop<T>(Scalar::Negate, [](Wide a, Wide) { return -a; });
    check_loop<T>(Scalar::Abs, [](Wide a, Wide) { return a < 0 ? -a : a; });
    check_loop<T>(Scalar::Sign, [](Wide a, Wide) { return std::clamp<Wide>(a, -1, 1); });
    check_loop<T>(Scalar::Add, std::plus<Wide>());
    check_loop<T>(Scalar::Subtract, std::minus<Wide>());
    check_loop<T>(Scalar::Multiply, std::multiplies<std::uint64_t>());
    check_loop<T>(Scalar::Maximum, [](Wide a, Wide b) { return std::max(a, b); });
    check_loop<T>(Scalar::Minimum, [](Wide a, Wide b) { return std::min(a, b); });
    check_loop<T>(Scalar::Power, wrapped_power,
                  edge_values_where<T>([](Wide x) { return x >= 0; }));
  });
}

TEST_CASE("integer division truncates or floors") {
  for_integer_types([]<class T>(T) {
    const auto divisors = edge_values_where<T>([](Wide x) { return x != 0; });
    check_loop<T>(Scalar::Divide, std::divides<Wide>(), divisors);
    check_loop<T>(Scalar::Remainder, std::modulus<Wide>(), divisors);
    check_loop<T>(Scalar::FloorDivide, floor_quotient, divisors);
    check_loop<T>(
        Scalar::FloorMod, [](Wide a, Wide b) { return a - floor_quotient(a, b) * b; }, divisors);
  });
}

TEST_CASE("a zero divisor or negative exponent is a fault") {
  for_integer_types([]<class T>(T) {
    const auto fault_of = [](Scalar function, T last) {
      const T operand[] = {1, 2, last};
      T out[3];
      return find_map_loop(function, dtype_of<T>, dtype_of<T>)(out, operand, operand, nullptr, 3);
    };
    for (const Scalar f :
         {Scalar::Divide, Scalar::Remainder, Scalar::FloorDivide, Scalar::FloorMod}) {
      CHECK(fault_of(f, 0) == Fault::DivisionByZero);
    }
    CHECK(fault_of(Scalar::Power, static_cast<T>(-1)) ==
          (std::is_signed_v<T> ? Fault::NegativeExponent : Fault::None));
  });
}

TEST_CASE("bitwise functions and clamped shifts") {
  for_integer_types([]<class T>(T) {
    const auto count = [](Wide b) {
      return static_cast<int>(std::clamp<Wide>(b, 0, 8 * sizeof(T) - 1));
    };
    check_loop<T>(Scalar::ShiftLeft, [&](Wide a, Wide b) { return a << count(b); });
    check_loop<T>(Scalar::ShiftRight, [&](Wide a, Wide b) { return a >> count(b); });
    check_loop<T>(Scalar::Not, [](Wide a, Wide) { return ~a; });
    check_loop<T>(Scalar::And, std::bit_and<Wide>());
    check_loop<T>(Scalar::Or, std::bit_or<Wide>());
    check_loop<T>(Scalar::Xor, std::bit_xor<Wide>());
  });
}

TEST_CASE("float arithmetic keeps NaNs, infinities and signed zeros") {
  for_types<float, double>([]<class T>(T) {
    check_loop<T>(Scalar::Negate, [](T a, T) { return -a; });
    check_loop<T>(Scalar::Abs, [](T a, T) { return std::abs(a); });
    check_loop<T>(Scalar::Sign, [](T a, T) { return a > 0 ? 1 : a < 0 ? -1 : 0; });
    check_loop<T>(Scalar::Add, std::plus<T>());
    check_loop<T>(Scalar::Subtract, std::minus<T>());
    check_loop<T>(Scalar::Multiply, std::multiplies<T>());
    check_loop<T>(Scalar::Divide, std::divides<T>());
    check_loop<T>(Scalar::Remainder, [](T a, T b) { return std::fmod(a, b); });
    check_loop<T>(Scalar::Maximum, [](T a, T b) { return std::isnan(a) || a > b ? a : b; });
    check_loop<T>(Scalar::Minimum, [](T a, T b) { return std::isnan(a) || a < b ? a : b; });
    check_loop<T>(Scalar::Floor, [](T a, T) { return std::floor(a); });
    check_loop<T>(Scalar::Ceil, [](T a, T) { return std::ceil(a); });
    check_loop<T>(Scalar::Round, [](T a, T) { return std::nearbyint(a); });
    CHECK(same_bits(mapped<T>(Scalar::FloorMod, {7, -7, 7, -7, 6, -6}, {3, 3, -3, -3, -3, 3}),
                    {1, 2, -2, -1, -0.0, 0}));
  });
}

TEST_CASE("numbers compare") {
  const auto test = []<class T>(T) {
    check_loop<T, std::uint8_t>(Scalar::Equal, std::equal_to<T>());
    check_loop<T, std::uint8_t>(Scalar::NotEqual, std::not_equal_to<T>());
    check_loop<T, std::uint8_t>(Scalar::Less, std::less<T>());
    check_loop<T, std::uint8_t>(Scalar::LessEqual, std::less_equal<T>());
  };
  for_integer_types(test);
  for_types<float, double>(test);
}

TEST_CASE("bools have logic and order") {
  using Flags = std::vector<std::uint8_t>;
  const auto table_of = [](Scalar function) {
    return mapped<std::uint8_t>(find_map_loop(function, DType::Bool, DType::Bool),
                                Flags{0, 0, 1, 1}, Flags{0, 1, 0, 1});
  };
  on_every_isa([&] {
    CHECK(table_of(Scalar::Not) == Flags{1, 1, 0, 0});
    CHECK(table_of(Scalar::And) == Flags{0, 0, 0, 1});
    CHECK(table_of(Scalar::Or) == Flags{0, 1, 1, 1});
    CHECK(table_of(Scalar::Xor) == Flags{0, 1, 1, 0});
    CHECK(table_of(Scalar::Equal) == Flags{1, 0, 0, 1});
    CHECK(table_of(Scalar::Less) == Flags{0, 1, 0, 0});
  });
}

TEST_CASE("strings compare by their text, and null is empty") {
  const std::string texts[] = {"a", "a", "b", ""};
  const std::vector<StringRef> a = {&texts[0], &texts[0], nullptr, nullptr};
  const std::vector<StringRef> b = {&texts[1], &texts[2], &texts[3], &texts[0]};
  const auto compared = [&](Scalar function) {
    return mapped<std::uint8_t>(find_map_loop(function, DType::String, DType::Bool), a, b);
  };
  CHECK(compared(Scalar::Equal) == std::vector<std::uint8_t>{1, 0, 1, 0});
  CHECK(compared(Scalar::NotEqual) == std::vector<std::uint8_t>{0, 1, 0, 1});
}

TEST_CASE("select moves elements of any dtype") {
  constexpr std::size_t count = 131;
  on_every_isa([&] {
    for (const DType dtype : all_dtypes) {
      std::vector<std::uint8_t> flags;
      std::vector<std::uint8_t> expected;
      for (std::size_t i = 0; i < count; ++i) {
        flags.push_back(i % 3 == 0 ? 1 : 0);
        expected.insert(expected.end(), size_of(dtype), flags.back());
      }
      const std::vector<std::uint8_t> ones(expected.size(), 1);
      const std::vector<std::uint8_t> zeros(expected.size(), 0);
      std::vector<std::uint8_t> out(expected.size(), 9);
      find_map_loop(Scalar::Select, dtype, dtype)(out.data(), flags.data(), ones.data(),
                                                  zeros.data(), count);
      CHECK(out == expected);
    }
  });
}

bool takes(Scalar function, DType dtype) {
  const bool is_real = is_float(dtype) && !is_half(dtype);
  if (function == Scalar::Cast) return dtype != DType::String;
  if (function <= Scalar::Minimum) return is_integer(dtype) || is_real;
  if (function <= Scalar::Round) return is_real;
  if (function <= Scalar::ShiftRight) return is_integer(dtype);
  if (function == Scalar::RandomBits) return dtype == DType::UInt64;
  if (function <= Scalar::Xor) return is_integer(dtype) || dtype == DType::Bool;
  if (function <= Scalar::NotEqual) return !is_half(dtype);
  if (function <= Scalar::LessEqual) return !is_half(dtype) && dtype != DType::String;
  return true;
}

template <class Test>
void for_each_function_and_dtype(const Test& test) {
  on_every_isa([&] {
    for (int number = 0; number <= static_cast<int>(Scalar::Select); ++number) {
      for (const DType dtype : all_dtypes) {
        INFO("function ", number, " of ", std::string(name_of(dtype)));
        test(static_cast<Scalar>(number), dtype);
      }
    }
  });
}

TEST_CASE("each function has loops for just the dtypes that it takes") {
  for_each_function_and_dtype([](Scalar function, DType dtype) {
    CHECK(static_cast<bool>(find_map_loop(function, dtype, dtype)) == takes(function, dtype));
  });
}

TEST_CASE("map loops stay within their elements") {
  const FencedMemory in(1024);
  const FencedMemory out(1024);
  std::fill_n(in.last<std::uint8_t>(1024), 1024, 1);
  for_each_function_and_dtype([&](Scalar function, DType dtype) {
    if (dtype == DType::String || !takes(function, dtype)) return;
    const bool gives_bool = function >= Scalar::Equal && function <= Scalar::LessEqual;
    const MapLoop loop = find_map_loop(function, dtype, dtype);
    for (const std::size_t count : {0, 1, 7, 67}) {
      const char* operand = in.last<char>(count * size_of(dtype));
      char* results = out.last<char>(count * (gives_bool ? 1 : size_of(dtype)));
      CHECK(loop(results, operand, operand, operand, count) == Fault::None);
    }
  });
}

}  // namespace
}  // namespace tsrun::cpu::testing
