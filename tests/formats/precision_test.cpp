// `convert --quantize` and `--dtype`, and the export of what is quantised.

#include <doctest/doctest.h>

#include "core/small_types.h"
#include "io/tensors/data_file.h"
#include "tests/support/evaluate.h"
#include "tests/support/work_folder.h"

namespace tsrun {
namespace {

/// Writes dense.onnx, whose weights are constants: a table that is also the last product's, two
/// matrices and a filter.
class DenseModel : public WorkFolder {
 public:
  explicit DenseModel(const std::string& dtype = "float32") {
    write("source.yaml",
          cat("inputs: {ids: 'int64[N]', v: '", dtype, "[N, 3, 3, 32]'}\nvariables:\n",
              weights("table", "[300, 128]", dtype), weights("up", "[128, 257]", dtype),
              weights("down", "[128, 257]", dtype), weights("filter", "[3, 3, 32, 128]", dtype),
              R"(nodes:
  hidden: table[ids] + conv2d(v, filter, padding=VALID)[:, 0, 0]
  y: matmul(matmul(tanh(hidden @ up), down, transpose_b=true), table, transpose_b=true)
outputs: [y]
)"));
    succeeds("convert source.yaml dense.onnx");
  }

  Tensor result(const std::string& file) const {
    succeeds(cat("run ", file, " -d cpu -i 'ids=[3, 299, 7]' --dim N=3 --random-feeds -o y.npy"));
    return DataFile(path("y.npy")).members().at(0).load().tensor.clone();
  }

  /// The distance from the dense model's result, over its length.
  double error_of(const std::string& file) const {
    const Tensor want = result("dense.onnx");
    const Tensor got = result(file);
    REQUIRE(got.type() == want.type());
    double distance = 0;
    double length = 0;
    for (std::int64_t i = 0; i < want.count(); ++i) {
      distance = std::hypot(distance, got.number_at(i) - want.number_at(i));
      length = std::hypot(length, want.number_at(i));
    }
    return distance / length;
  }

  double share_of(const std::string& file) const {
    return static_cast<double>(std::filesystem::file_size(path(file))) /
           static_cast<double>(std::filesystem::file_size(path("dense.onnx")));
  }

 private:
  static std::string weights(const std::string& name, const std::string& shape,
                             const std::string& dtype) {
    return cat("  ", name, ": cast(normal(", shape, ", stddev=0.06), ", dtype, ")\n");
  }
};

TEST_CASE("convert stores weights in fewer bits, and an export keeps them so") {
  struct Row {
    std::string options;
    double share;
    double error;
  };
  const DenseModel folder;
  for (const Row& row :
       std::initializer_list<Row>{{"--dtype float16", 0.52, 1e-3},
                                  {"--dtype bfloat16", 0.52, 8e-3},
                                  {"--quantize int8", 0.3, 0.02},
                                  {"--quantize int4 --round-activations", 0.22, 0.2}}) {
    INFO(row.options);
    folder.succeeds("convert dense.onnx small.onnx " + row.options);
    folder.succeeds("convert dense.onnx small.yaml " + row.options);
    folder.succeeds("convert small.onnx again.onnx");
    for (const char* file : {"small.onnx", "small.yaml.safetensors", "again.onnx"})
      CHECK(folder.share_of(file) < row.share);
    CHECK((folder.sh("grep -q MatMulNBits again.onnx").code == 0) ==
          row.options.starts_with("--quantize"));
    const double error = folder.error_of("small.onnx");
    CHECK((error > 0 && error < row.error));
    for (const char* file : {"small.yaml", "again.onnx"})
      CHECK(folder.error_of(file) == doctest::Approx(error).epsilon(0.01).scale(0));
  }
}

TEST_CASE("a 16-bit model becomes float32 between its inputs and outputs") {
  const DenseModel folder("float16");
  folder.succeeds("convert dense.onnx wide.onnx --dtype float32");
  CHECK(folder.share_of("wide.onnx") > 1.9);
  CHECK(folder.error_of("wide.onnx") < 2e-3);
  folder.succeeds("convert dense.onnx small.onnx --quantize int8");
  CHECK(folder.error_of("small.onnx") < 0.02);
}

TEST_CASE("convert leaves alone what is no weight, and what would not fit") {
  const WorkFolder folder;
  folder.write("model.yaml", R"yaml(
inputs: {x: "float32[N, 64]", places: "int64[N]"}
variables: {angles: "normal([50, 64])", mask: "normal([64, 64])", huge: "normal([64, 64]) * 1e6"}
nodes: {y: "(x * angles[places] + sum(mask, axis=0)) @ huge"}
)yaml");
  check_contains(folder.tsrun("convert model.yaml half.yaml --dtype float16").err,
                 "no weights to store as float16");
  folder.succeeds("convert model.yaml small.yaml --quantize int8");
  CHECK(folder.sh("grep -c dequantize small.yaml").out == "1\n");
  folder.fails("convert model.yaml model.yaml --quantize int8", 2, "may not replace it");
  folder.fails("convert model.yaml both.yaml --quantize int8 --dtype float16", 2, "excludes");
}

TEST_CASE("convert leaves alone weights that would become infinite or zero") {
  const WorkFolder folder;
  folder.write("model.yaml", R"yaml(
inputs: {x: "float16[N, 64]", z: "float32[N, 64]"}
variables: {large: "cast(sign(normal([64, 64])) * 65504, float16)", tiny: "normal([64, 64]) * 1e-9"}
nodes: {y: x @ large, w: z @ tiny}
)yaml");
  for (const char* options :
       {"-f y --dtype bfloat16", "-f y --quantize int4", "-f w --dtype float16"})
    check_contains(folder.tsrun(cat("convert model.yaml out.yaml ", options)).err, "no weights");
}

TEST_CASE("the parts of a 16-bit weight stay so in an export") {
  const WorkFolder folder;
  folder.write("model.yaml", R"yaml(
inputs: {x: "float32[N, 64]"}
variables: {w: "normal([2, 64, 64])"}
nodes: {y: "tanh(x @ w[0]) @ w[1]"}
)yaml");
  folder.succeeds("convert model.yaml half.onnx --dtype float16");
  CHECK(std::filesystem::file_size(folder.path("half.onnx")) < 20'000);
}

TEST_CASE("--dtype changes the floats in a file of tensors") {
  const WorkFolder folder;
  folder.write("in.json", R"({"w": [0.1, 1e5], "n": [1]})");
  folder.succeeds("convert in.json out.safetensors --dtype bfloat16");
  const StoredTensors written = DataFile(folder.path("out.safetensors")).members();
  CHECK(written.at(0).load().tensor.dtype() == DType::BFloat16);
  CHECK(written.at(1).load().tensor.dtype() == DType::Int32);
  folder.fails("convert in.json half.npz --dtype float16", 2, "too large for float16");
  folder.fails("convert in.json small.npz --quantize int8", 2, "needs a model");
}

TEST_CASE("each code of a small float is the nearest to its own value") {
  using enum DType;
  for (const DType dtype :
       {Float4E2M1, Float8E4M3, Float8E4M3UZ, Float8E5M2, Float8E5M2UZ, Float8E8M0}) {
    for (int code = 0; code < 1 << bit_width_of(dtype); ++code) {
      const float value = small_float(dtype).value(code);
      // Its shortest text is a little more or less.
      for (const double factor : {1.0, 1 + 1e-8, 1 - 1e-8}) {
        if (!std::isnan(value))
          CHECK(small_element(value * factor, dtype) == static_cast<std::byte>(code));
      }
    }
  }
  CHECK(small_float(Float8E4M3).value(0x7e) == 448);
  CHECK(small_float(Float8E5M2UZ).value(1) == 0x1p-17);
  CHECK(!small_element(500, Float8E4M3));
  CHECK(!small_element(8, Int4));
}

TEST_CASE("small dtypes are fed, printed and saved") {
  const WorkFolder folder;
  folder.write("model.yaml",
               "inputs: {a: 'int4[2]', b: 'float8_e5m2[2]'}\nnodes: {c: 'a[::-1]', d: 'b[::-1]'}");
  folder.write("b.csv", "0.3\n-7\n");
  folder.succeeds("run model.yaml -i 'a=[-8, 7]' -i b=@b.csv -o out.safetensors");
  check_contains(folder.sh("head -c 200 out.safetensors").out, "F8_E5M2");
  check_contains(
      folder.succeeds(
          "run model.yaml -i a=@out.safetensors:c -i b=@out.safetensors:d --format json"),
      "[0.3125, -7.0]");
  folder.fails("run model.yaml -i 'a=[1, 8]' -i b=@b.csv", 2, "does not fit int4");
  folder.fails("eval 'cast(1, int4) + 1'", 2, "int4");
}

}  // namespace
}  // namespace tsrun
