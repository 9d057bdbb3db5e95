#include <numeric>

#include "tests/kernels/support.h"

namespace tsrun::cpu::testing {
namespace {

/// Holds every value of every dtype exactly.
using Exact = long double;

template <class T>
Exact exact_value(T x) {
  if constexpr (std::is_class_v<T>) {
    return to_float(x);
  } else {
    return x;
  }
}

template <class To>
To expected_cast(Exact x, bool is_from_float) {
  if constexpr (std::is_same_v<To, Float16>) {
    return to_float16(static_cast<float>(x));
  } else if constexpr (std::is_same_v<To, BFloat16>) {
    return to_bfloat16(static_cast<float>(x));
  } else if constexpr (is_integer(dtype_of<To>)) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(x)) return 0;
    if (is_from_float) x = std::clamp<Exact>(x, Limits::min(), Limits::max());
    return static_cast<To>(static_cast<__int128>(x));
  } else {
    return static_cast<To>(x);
  }
}

/// The elements of a tensor of any dtype but string.
struct Elements {
  DType dtype;
  std::size_t count;
  std::vector<std::uint64_t> memory = std::vector<std::uint64_t>(count);

  void set(std::size_t index, Exact x, bool is_from_float) {
    with_element_type(dtype, [&]<class T>(T) {
      if constexpr (!std::is_pointer_v<T>)
        reinterpret_cast<T*>(memory.data())[index] = expected_cast<T>(x, is_from_float);
    });
  }

  Exact at(std::size_t index) const {
    return with_element_type(dtype, [&]<class T>(T) -> Exact {
      if constexpr (!std::is_pointer_v<T>)
        return exact_value(reinterpret_cast<const T*>(memory.data())[index]);
      return 0;
    });
  }
};

void check_cast(const Elements& from, DType to) {
  INFO(std::string(name_of(from.dtype)), " to ", std::string(name_of(to)));
  Elements expected = {to, from.count};
  for (std::size_t i = 0; i < from.count; ++i) expected.set(i, from.at(i), is_float(from.dtype));
  on_every_isa([&] {
    Elements actual = {to, from.count};
    find_map_loop(Scalar::Cast, from.dtype, to)(actual.memory.data(), from.memory.data(), nullptr,
                                                nullptr, from.count);
    std::size_t i = 0;
    while (i < from.count && same_value(actual.at(i), expected.at(i))) ++i;
    CHECK_MESSAGE(i == from.count, "wrong for ", from.at(i));
  });
}

TEST_CASE("casts between all dtypes saturate, wrap and round") {
  const std::vector<double> values = edge_values<double>();
  for (const DType from : all_dtypes) {
    if (from == DType::String) continue;
    Elements elements = {from, 601};
    for (std::size_t i = 0; i < elements.count; ++i)
      elements.set(i, values[i % values.size()], true);
    for (const DType to : all_dtypes) {
      if (to != DType::String) check_cast(elements, to);
    }
    CHECK_FALSE(static_cast<bool>(find_map_loop(Scalar::Cast, from, DType::String)));
  }
}

TEST_CASE("every 16-bit float widens, and halfway points round to even") {
  for (const DType dtype : {DType::Float16, DType::BFloat16}) {
    Elements halves = {dtype, 1 << 16};
    std::vector<std::uint16_t> bits(halves.count);
    std::iota(bits.begin(), bits.end(), 0);
    std::memcpy(halves.memory.data(), bits.data(), 2 * bits.size());
    check_cast(halves, DType::Float32);

    Elements halfway = {DType::Float32, halves.count - 1};
    for (std::size_t i = 0; i < halfway.count; ++i)
      halfway.set(i, (halves.at(i) + halves.at(i + 1)) / 2, true);
    check_cast(halfway, dtype);
  }
}

}  // namespace
}  // namespace tsrun::cpu::testing
