#include "io/tensors/tensor_text.h"

#include <doctest/doctest.h>

#include <charconv>
#include <cmath>
#include <numeric>

#include "core/element_cast.h"

namespace tsrun {
namespace {

template <class T>
std::string text_of(T value) {
  return element_text(Tensor::scalar(value), 0);
}

Tensor counting(const Shape& shape) {
  Tensor tensor({DType::Int32, shape});
  std::iota(tensor.elements<int>().begin(), tensor.elements<int>().end(), 0);
  return tensor;
}

TEST_CASE("floats are the shortest text in their own dtype") {
  CHECK(text_of(22.0F) == "22.0");
  CHECK(text_of(0.1F) == "0.1");
  CHECK(text_of(-0.0) == "-0.0");
  CHECK(text_of(1e15F) == "1000000000000000.0");
  CHECK(text_of(1e16) == "1e+16");
  CHECK(text_of(0.0001) == "0.0001");
  CHECK(text_of(1.5e-5) == "1.5e-05");
  CHECK(text_of(5e-324) == "5e-324");
  CHECK(text_of(-INFINITY) == "-inf");
  CHECK(text_of(-NAN) == "nan");
  CHECK(text_of(to_float16(0.1F)) == "0.1");
  CHECK(text_of(to_bfloat16(3.14159F)) == "3.14");
  CHECK(text_of(std::int8_t{-5}) == "-5");
}

TEST_CASE_TEMPLATE("every 16-bit float reads back from its text", T, Float16, BFloat16) {
  int wrong = 0;
  for (int bits = 0; bits <= 0xffff; ++bits) {
    const T element{static_cast<std::uint16_t>(bits)};
    if (std::isnan(to_float(element))) continue;
    const std::string text = text_of(element);
    double value = 0;
    std::from_chars(text.data(), text.data() + text.size(), value);
    if (round_to<T>(value).bits != bits) ++wrong;
  }
  CHECK(wrong == 0);
}

TEST_CASE("json_string escapes, and replaces stray bytes") {
  CHECK(json_string("a\"\\\n\x1b\u009bé\xff") == "\"a\\\"\\\\\\n\\u001b\\u009bé\ufffd\"");
}

TEST_CASE("to_json prints one line with each name once") {
  const NamedTensor c = {"c", Tensor::of<float>({2, 2}, {22, 28, 49, NAN})};
  CHECK(to_json({c, {"s", Tensor::of_strings({}, {"\xff"})}, c}) ==
        R"({"c": {"dtype": "float32", "shape": [2, 2], "data": [[22.0, 28.0], [49.0, "nan"]]}, )"
        R"("s": {"dtype": "string", "shape": [], "data": {"base64": "/w=="}}})"
        "\n");
  CHECK(to_json({}) == "{}\n");
  CHECK(to_json({{"e", counting({1LL << 40, 0})}}).ends_with("\"data\": []}}\n"));
}

TEST_CASE("to_csv sets tensors side by side when their rows agree") {
  CHECK(to_csv({{"a", counting({2})}, {"b", counting({2, 1, 2})}}) ==
        "a,b[0][0],b[0][1]\n0,0,1\n1,2,3\n");
  CHECK(to_csv({{"loss", Tensor::scalar(-0.5)}}) == "loss\n-0.5\n");
  CHECK(to_csv({{"a", counting({0, 2})}}) == "a[0],a[1]\n");
  CHECK(to_csv({{"a", counting({})}, {"b", counting({2, 1})}, {"c", counting({2, 0})}}) ==
        "name,index,value\na,,0\nb,[0][0],0\nb,[1][0],1\nc,,\n");
}

TEST_CASE("CSV text is quoted where needed and never a formula") {
  CHECK(to_csv({{"=a", Tensor::of_strings({5}, {"+1", " @x", "a,\"b\"", "", "a-b"})}}) ==
        "'=a\n'+1\n\"' @x\"\n\"a,\"\"b\"\"\"\n\"\"\na-b\n");
}

TEST_CASE("to_text aligns columns") {
  CHECK(to_text(Tensor::of<float>({2, 2}, {22, -0.5, 149, 4})) ==
        "[[ 22.0, -0.5],\n [149.0,  4.0]]");
  CHECK(to_text(counting({2, 2, 1})) == "[[[0],\n  [1]],\n\n [[2],\n  [3]]]");
  CHECK(to_text(Tensor::of_strings({2}, {"a\n", "\x1b\""})) == R"(["a\n", "\x1b\""])");
  CHECK(to_text(Tensor::scalar(true)) == "true");
  CHECK(to_text(counting({0, 3})) == "[]");
}

TEST_CASE("to_text wraps long rows and elides large tensors") {
  const std::string wrapped = to_text(counting({30}));
  CHECK(wrapped.starts_with("[ 0,  1,  2,"));
  CHECK(wrapped.ends_with("23,\n 24, 25, 26, 27, 28, 29]"));
  CHECK(to_text(counting({1000})).find("...") == std::string::npos);
  CHECK(to_text(counting({1001})) == "[0, 1, 2, ..., 998, 999, 1000]");
  CHECK(to_text(counting({1001, 1})) ==
        "[[   0],\n [   1],\n [   2],\n ...,\n [ 998],\n [ 999],\n [1000]]");
}

}  // namespace
}  // namespace tsrun
