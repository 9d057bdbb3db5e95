#include "core/convert.h"
#include "io/checkpoints/saver.h"
#include "tests/support/files.h"
#include "tests/support/tensors.h"

namespace tsrun::tensor_stream {
namespace {

/// float32 [1.5, 2.5].
constexpr std::string_view gem_text =
    "---\nvariables:\n  w:\n    shape:\n    - 2\n    data: eJxjYDhgz8Cg4AAABkMBYA==\nglobal_step: "
    "\n";

TEST_CASE("a checkpoint's variables take the model's dtype") {
  const TempDir dir;
  const std::vector<SavedVariable> saved = read_checkpoint(dir.write("a.ckpt", gem_text));
  REQUIRE(saved.size() == 1);
  CHECK(saved[0].name == "w");
  CHECK(summary(saved[0].load(DType::Float32)) == "float32[2] [1.5, 2.5]");
  CHECK(summary(saved[0].load(DType::Float16)) == "float16[2] [1.5, 2.5]");
  check_says(error_of([&] { saved[0].load(DType::Float64); }),
             "a.ckpt:6:11: error: variable 'w': a float64[2] needs 16 bytes");
  check_says(error_of([&] { saved[0].load(DType::UInt8); }), "longer than the 2 bytes");
  check_says(error_of([&] { read_checkpoint(dir.write("b", "variables: {w: {shape: []}}")); }),
             "variable 'w' has no 'data'");
}

TEST_CASE("a written checkpoint reads back") {
  const std::vector<NamedTensor> variables = {
      {"dense/w: 1", Tensor::of<double>({2, 1}, {0.1, -3})},
      {"half", convert(Tensor::scalar(0.5F), DType::Float16)},
      {"true", Tensor::of<bool>({2}, {true, false})},
      {"empty", Tensor::of<std::int32_t>({0}, {})},
      {"text", Tensor::of_strings({3}, {"é\n\"", "007", "\x7f\u2028\U0001f600"})}};
  const std::string text = checkpoint_text(variables);
  CHECK(is_checkpoint(text));
  const TempDir dir;
  const std::vector<SavedVariable> saved = read_checkpoint(dir.write("a.ckpt", text));
  REQUIRE(saved.size() == variables.size());
  for (std::size_t i = 0; i < saved.size(); ++i) {
    CHECK(saved[i].name == variables[i].name);
    CHECK(identical(saved[i].load(variables[i].tensor.dtype()), variables[i].tensor));
  }
  check_says(error_of([] {
               checkpoint_text({{"n", Tensor::scalar<std::int16_t>(1)}});
             }),
             "variable 'n': a tensor_stream checkpoint cannot hold int16");
}

TEST_CASE("maps of tensors are no checkpoints") {
  CHECK(is_checkpoint(gem_text));
  CHECK(is_checkpoint(checkpoint_text({})));
  CHECK_FALSE(is_checkpoint(""));
  CHECK_FALSE(is_checkpoint("variables:\n  shape: [1]\n  data: [1]\n"));
  CHECK_FALSE(is_checkpoint(R"({"variables": [1]})"));
  CHECK_FALSE(is_checkpoint("variables: {}\nnodes: {a: 1}\n"));
}

TEST_CASE("a saver's folder gives the checkpoint that model.meta names, or else the latest") {
  const TempDir dir;
  const auto open = [&] { return open_saver_folder(dir.path()); };
  check_says(error_of(open), "has no model.yaml");
  const std::string model = dir.write("model.yaml", "");
  CHECK(open().model == model);
  CHECK_FALSE(open().checkpoint);
  for (const char* name : {"model-.ckpt", "model-9-.ckpt", "model-10-.ckpt"}) dir.write(name, "");
  CHECK(open().checkpoint == dir.path("model-10-.ckpt"));
  dir.write("model.meta", R"({"gs":9})");
  CHECK(open().checkpoint == dir.path("model-9-.ckpt"));
  CHECK(open().global_step == 9);
  dir.write("model.meta", R"({"gs":null})");
  CHECK(open().checkpoint == dir.path("model-.ckpt"));
  CHECK_FALSE(open().global_step);
  dir.write("model.meta", R"({"gs":3})");
  check_says(error_of(open), "'model-3-.ckpt', which is not in the folder");
}

}  // namespace
}  // namespace tsrun::tensor_stream
