#include "core/convert.h"

#include <cmath>

#include "tests/support/files.h"
#include "tests/support/tensors.h"

namespace tsrun {
namespace {

template <class T>
bool converts(T value, DType dtype) {
  try {
    convert(Tensor::scalar(value), dtype);
    return true;
  } catch (const Error&) {
    return false;
  }
}

TEST_CASE("convert keeps zeros and ones between all dtypes but string") {
  std::vector<std::uint8_t> values(37);
  for (std::size_t i = 0; i < values.size(); i += 3) values[i] = 1;
  const Tensor start = Tensor::of<std::uint8_t>({37}, values);
  for (const DType from : all_dtypes) {
    for (const DType to : all_dtypes) {
      if (from == DType::String || to == DType::String) continue;
      CHECK(identical(convert(convert(convert(start, from), to), DType::UInt8), start));
    }
  }
}

TEST_CASE("convert refuses any change to a value, up to the edges of 64 bits") {
  CHECK(converts(2.0, DType::Int8));
  CHECK_FALSE(converts(2.5, DType::Int8));
  CHECK_FALSE(converts(2, DType::Bool));
  CHECK_FALSE(converts(-1, DType::UInt64));
  CHECK_FALSE(converts(std::nan(""), DType::Int32));
  CHECK(converts(-0x1p63, DType::Int64));
  CHECK_FALSE(converts(0x1p63, DType::Int64));
  CHECK(converts(0x1p63, DType::UInt64));
  CHECK_FALSE(converts(INT64_MAX, DType::Float64));
  CHECK_FALSE(converts(UINT64_MAX, DType::Int64));
  CHECK(converts(1 << 24, DType::Float32));
  CHECK_FALSE(converts((1 << 24) + 1, DType::Float32));
  CHECK_FALSE(converts(2049, DType::Float16));
  CHECK_FALSE(converts(1, DType::String));
}

TEST_CASE("convert names the first element that would change") {
  const Tensor tensor = Tensor::of<float>({2, 2}, {1, 2, 0.1F, 0.5F});
  CHECK(error_of([&] { convert(tensor, DType::Int32); }).message() ==
        "the value 0.1 at [1, 0] does not fit int32 exactly");
}

TEST_CASE("convert rounds a double to a 16-bit float once") {
  const Tensor just_above_tie = Tensor::scalar(1 + 0x1p-11 + 0x1p-40);
  CHECK(convert(just_above_tie, DType::Float16).number_at(0) == 1 + 0x1p-10);
}

TEST_CASE("convert shares a tensor of the same dtype and lets an empty one be anything") {
  const Tensor tensor = Tensor::scalar(1.0F);
  CHECK(convert(tensor, DType::Float32).data() == tensor.data());
  CHECK(summary(convert(Tensor::zeros({DType::Int8, {0, 3}}), DType::String)) == "string[0, 3] []");
}

TEST_CASE("a literal without a dtype may round and may name non-finite floats") {
  const Literal odd{Tensor::scalar<std::int64_t>((1 << 24) + 1), false};
  CHECK(convert(odd, DType::Float32).number_at(0) == 1 << 24);
  CHECK_THROWS_AS(convert(odd, DType::Float16), Error);
  const Tensor names = Tensor::of_strings({2}, {"nan", "-inf"});
  CHECK(summary(convert(Literal{names, false}, DType::Float16)) == R"(float16[2] ["nan", "-inf"])");
  CHECK_THROWS_AS(convert(Literal{names, true}, DType::Float16), Error);
}

TEST_CASE("a literal alone is float32 or the narrowest of int32, int64 and uint64") {
  const auto dtype = [](auto value) { return default_dtype({Tensor::scalar(value), false}); };
  CHECK(dtype(0.5) == DType::Float32);
  CHECK(dtype(std::int64_t{INT32_MIN}) == DType::Int32);
  CHECK(dtype(std::int64_t{1} << 31) == DType::Int64);
  CHECK(dtype(UINT64_MAX) == DType::UInt64);
  CHECK(default_dtype({Tensor::scalar(0.5), true}) == DType::Float64);
}

}  // namespace
}  // namespace tsrun
