#include "io/tensors/tensor_doc.h"

#include "tests/support/files.h"
#include "tests/support/tensors.h"

namespace tsrun {
namespace {

Literal literal(const std::string& text, const std::string& name = "t") {
  return read_literal(parse_document(make_source(name, text)));
}

TEST_CASE("a tensor without a dtype is held at full width") {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"[[1, 2], [3, 4]]", "int64[2, 2] [[1, 2], [3, 4]]"},
      {"[1, 0.5]", "float64[2] [1.0, 0.5]"},
      {R"(["nan", 1])", R"(float64[2] ["nan", 1.0])"},
      {"[1, 18446744073709551615]", "uint64[2] [1, 18446744073709551615]"},
      {"true", "bool[] true"},
      {"[[], []]", "float64[2, 0] [[], []]"},
      {R"(["a", {"base64": "/w=="}])", R"(string[2] ["a", {"base64": "/w=="}])"},
      {"{base64: YWI}", R"(string[] "ab")"},
      {"{shape: [2, 1], data: [1, 2]}", "int64[2, 1] [[1], [2]]"}};
  for (const auto& [text, expected] : cases) {
    const Literal read = literal(text);
    CHECK(summary(read.tensor) == expected);
    CHECK_FALSE(read.has_dtype);
  }
}

TEST_CASE("a stated dtype takes each element exactly") {
  CHECK(summary(literal("{dtype: int64, data: [9007199254740993, 2.0, true]}").tensor) ==
        "int64[3] [9007199254740993, 2, 1]");
  CHECK(summary(literal("{dtype: int8, shape: [2, 0, 3], data: [[], []]}").tensor) ==
        "int8[2, 0, 3] [[], []]");
  // Rounding these digits to a double first gives the neighbouring float.
  CHECK(literal("{dtype: float32, data: 7.038531e-26}").tensor.number_at(0) == 7.038531e-26F);
}

TEST_CASE("a bad tensor gets an error at the value that is wrong") {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"[[1, 2], [3]]", "t:1:10: error: ragged tensor: this is a list of 1"},
      {"[1, [2]]", "t:1:5: error: ragged tensor"},
      {"[1, null]", "t:1:5: error: a tensor cannot hold null"},
      {"[1, '2']", "t:1:5: error: this is a string, but the tensor also holds numbers"},
      {"[true, 1]", "t:1:2: error: this is a boolean"},
      {"[-1, 18446744073709551615]", "t:1:2: error: the value -1 does not fit uint64"},
      {"{dtype: uint8, data: [1, 256]}", "t:1:26: error: the value 256 does not fit uint8"},
      {"{dtype: int64, data: -9223372036854775809}", "does not fit int64"},
      {"{dtype: float32, data: 1e39}", "does not fit float32"},
      {"{dtype: int32, data: nan}", "does not fit int32"},
      {"{dtype: flaot32, data: 1}", "did you mean 'float32'?"},
      {"{dtype: int8, dat: 1}", "did you mean 'data'?"},
      {"{dtype: int8}", "needs 'data' or 'file'"},
      {"{shape: [2, 2], data: [1, 2, 3]}", "'data' has 3 elements, but shape [2, 2] needs 4"},
      {"{shape: [2, 1], data: [[1, 2]]}", "'data' is nested as [1, 2], but 'shape' is [2, 1]"},
      {"{shape: [-1], data: []}", "t:1:9: error: shape [-1] has the negative size"},
      {"{base64: '?'}", "not valid base64"},
      {std::string(65, '[') + std::string(65, ']'), "the limit is 64"}};
  for (const auto& [text, report] : cases) {
    check_says(error_of([&text = text] { literal(text); }), report);
  }
}

TEST_CASE("a file is found beside the document that names it") {
  const TempDir dir;
  const std::string model = dir.path("model.yaml");
  dir.write("data/w.json", R"({"a": [1, 2], "b": {"file": "b.yaml"}})");
  dir.write("data/b.yaml", "[3]");
  CHECK(summary(literal("{file: data/w.json, key: b, dtype: float16}", model).tensor) ==
        "float16[1] [3.0]");
  const auto error = [&](const char* text) { return error_of([&] { literal(text, model); }); };
  check_says(error("{file: data/b.yaml, shape: [2]}"), "has shape [1], not [2]");
  check_says(error("{file: gone.npy}"), "model.yaml:1:8: error: cannot read");
  CHECK(error("{file: gone.npy}").kind() == Error::Kind::Missing);
  dir.write("loop.yaml", "file: loop.yaml");
  check_says(error("{file: loop.yaml}"), "does a file name itself?");
}

}  // namespace
}  // namespace tsrun
