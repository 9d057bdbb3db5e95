#include <doctest/doctest.h>

#include "formats/model.h"
#include "tests/support/command.h"
#include "tests/support/files.h"
#include "tests/support/onnx_bytes.h"

namespace tsrun::onnx {
namespace {

std::string stored_weight(const std::string& name, const Ints& shape,
                          const std::vector<float>& values) {
  return field(GraphProto::initializer,
               tensor_head(name, shape) + field(TensorProto::raw_data, raw(values)));
}

/// As PyTorch exports it: the matrix is renamed, and equal tensors are stored once.
std::string exported_layers() {
  return model(
      17, input("x", {"N", "2"}) + stored_weight("onnx::MatMul_7", {2, 2}, {1, 2, 3, 4}) +
              stored_weight("fc.bias", {2}, {0.5, -1}) + stored_weight("bn.weight", {2}, {1, 1}) +
              stored_weight("bn.bias", {2}, {0.25, 2}) + stored_weight("bn.mean", {2}, {3, 5}) +
              node("Identity", {"bn.weight"}, "bn.var") +
              node("MatMul", {"x", "onnx::MatMul_7"}, "product") +
              node("Add", {"fc.bias", "product"}, "sum") +
              node("BatchNormalization", {"sum", "bn.weight", "bn.bias", "bn.mean", "bn.var"}, "y",
                   real("epsilon", 0)) +
              output("y", {"N", "2"}));
}

struct TunedImport {
  TunedImport(const std::string& name, const std::string& guest, const std::string& choice = "true")
      : host(folder.write("host.yaml",
                          cat("imports: {net: {file: ", name, ", trainable: ", choice, R"(}}
inputs: {x: 'float32[N, 2]'}
nodes:
  y: net(x)
  step: minimize(sum(y), learning_rate=0.5)
outputs: [y]
)"))) {
    folder.write(name, guest);
  }

  std::string trained() const {
    std::vector<std::string> names;
    for (const Variable& variable : require_valid(read_model(host)).graph.variables) {
      if (variable.is_trainable) names.push_back(variable.name.substr(4));
    }
    return join(names, " ");
  }

  TempDir folder;
  std::string host;
};

/// What is trained in a model with these constants, whose result is `y`.
std::string weights_among(const std::string& constants, const std::string& y,
                          const std::string& choice = "true") {
  return TunedImport(
             "guest.yaml",
             cat("inputs: {x: 'float32[N, 2]'}\nconstants: {w: [[1.5, 2], [3, 4]], ", constants,
                 "}\nfunctions:\n  affine(v, m, c): v @ m + c\nnodes:\n  h: x @ w\n  y: ", y),
             choice)
      .trained();
}

}  // namespace

TEST_CASE("a trainable import is trained, restored, converted and exported") {
  const TunedImport job("net.onnx", exported_layers());
  CHECK(job.trained() == "onnx::MatMul_7 fc.bias bn.weight bn.bias");
  CHECK(tsrun_with({"check", job.host}).code == 0);
  check_contains(tsrun_with({"show", job.host, "--nodes"}).out, "net/fc.bias");
  const auto result = [&](std::vector<std::string> arguments) {
    arguments.insert(arguments.end(), {"-i", "x=[[1, 0]]", "-f", "y", "--format=csv"});
    return tsrun_with(arguments).out;
  };
  CHECK(result({job.host}) == "y[0],y[1]\n-1.25,-2.0\n");

  // The first row of the matrix and both biases fall by 0.5, and the scales rise to 1.75 and 3.
  const std::string tuned = "y[0],y[1]\n-4.625,-13.5\n";
  const std::string saved = job.folder.path("saved.safetensors");
  CHECK(tsrun_with({"train", job.host, "--data", "x=[[1, 0]]", "--save", saved}).err == "");
  CHECK(result({job.host, "--restore", saved}) == tuned);

  const std::string copy = job.folder.path("copy.yaml");
  CHECK(tsrun_with({"convert", job.host, copy}).err == "");
  CHECK(result({copy, "--restore", saved}) == tuned);
  CHECK(result({copy, "--run", "step"}) == tuned);
  CHECK(tsrun_with({"convert", job.host, job.folder.path("tuned.onnx"), "--restore", saved}).err ==
        "");
  CHECK(result({job.folder.path("tuned.onnx")}) == tuned);
}

TEST_CASE("a warm start may train more of an import, but no trained weight is ignored") {
  const TunedImport few("net.onnx", exported_layers(), "[bn.bias]");
  const TunedImport all("net.onnx", exported_layers());
  const std::string first = few.folder.path("first.safetensors");
  const std::string second = few.folder.path("second.safetensors");
  CHECK(tsrun_with({"train", few.host, "--data=x=[[1, 0]]", "--save", first}).err == "");
  CHECK(
      tsrun_with({"train", all.host, "--data=x=[[1, 0]]", "--warm-start", first, "--save", second})
          .err == "");
  CHECK(tsrun_with({all.host, "--restore", second, "-f", "net/bn.bias", "-f", "net/fc.bias",
                    "--format=csv"})
            .out == "net/bn.bias,net/fc.bias\n-0.75,0.0\n1.0,-1.5\n");
  check_contains(tsrun_with({few.host, "--restore", second, "-i", "x=[[1, 0]]"}).err,
                 "a trained 'net/bn.weight', which is a constant in the model");
}

TEST_CASE("patterns choose among the weights, also by the layer of one that was renamed") {
  const auto chosen = [](const std::string& choice) {
    return TunedImport("net.onnx", exported_layers(), choice).trained();
  };
  CHECK(chosen("['bn.*']") == "bn.weight bn.bias");
  CHECK(chosen("'fc.*'") == "onnx::MatMul_7 fc.bias");
  CHECK(chosen("[net/fc.bias, '*Mat*']") == "onnx::MatMul_7 fc.bias");
  CHECK(chosen("['!*.bias']") == "onnx::MatMul_7 bn.weight");
  CHECK(chosen("false") == "");
  const auto refusal = [&](const std::string& choice) { return error_of([&] { chosen(choice); }); };
  check_says(refusal("[fc.bais]"), "'fc.bais' matches no weight of the import 'net'");
  check_says(refusal("[fc.bais]"), "did you mean 'fc.bias'?");
  check_says(refusal("['*.wieght']"), "did you mean '*.weight'?");
  check_says(refusal("[bn]"), "did you mean 'bn*'?");
  check_says(refusal("[bn.var]"), "'bn.var' is a statistic");
  check_says(refusal("[1]"), "a pattern of names");
}

TEST_CASE("how a constant is used and stored decides whether it is a weight") {
  CHECK(weights_among("b: [0.0, 1], g: [1.0, 1]", "(h + b) * g") == "w b g");
  CHECK(weights_among("v: [[0.5], [2]], b: [0.5]", "affine(h, v, b)") == "w v b");
  CHECK(weights_among("t: [[0.5, 1], [2, 3]], i: [1, 0]", "h + t[argmax(x, axis=1)] + t[i][0]") ==
        "w t");
  CHECK(weights_among("m: [0.5, 2], v: [2.0, 3], e: 1e-5, g: [0.5, 3]",
                      "(h - m) * (rsqrt(v + e) * g)") == "w g");
  CHECK(weights_among("s: [0.5], t: 0.5, top: [6.0, 7]", "minimum(h * s * t, top)") == "w");
  CHECK(weights_among("m: [[0, -1e4], [0, 0]], k: [[1.0, 0], [1, 1]]", "softmax(h + m) * k") ==
        "w");
  CHECK(weights_among("size: [2.0, 1]", "reshape(h, cast(size, int32))") == "w");
  const std::string codes = "q: {dtype: int8, data: [[1, 2], [3, 4]]}, s: [0.5, 0.25]";
  CHECK(weights_among(codes, "h @ dequantize(q, s, axis=1)") == "w");
  CHECK(weights_among(codes, "(h @ cast(q, float32)) * s") == "w");
  CHECK(weights_among("f: [1.0, 0.01]", "h * cos(x * f) + sin(x * f)") == "w");
  CHECK(weights_among("p: [[0.0, 1], [0.84147, 0.5403]], unused: [0.5, 2]", "h + p") == "w");
  CHECK(weights_among("t: 0.5", "h * t", "['*', t]") == "w t");
}

TEST_CASE("tensors that an exporter has merged are trained apart") {
  const std::string graph =
      input("x", {"N", "2"}) + input("a", {"2", "2"}) + stored_weight("a", {2, 2}, {1, 2, 3, 4}) +
      stored_weight("zeros", {2}, {0, 0}) + node("Identity", {"a"}, "b") +
      node("Constant", {}, "fixed",
           attribute("value", field(AttributeProto::t, tensor("", {2, 3})))) +
      node("Gemm", {"x", "a", "zeros"}, "first") + node("Gemm", {"first", "b", "zeros"}, "second") +
      node("Mul", {"second", "fixed"}, "y") + output("y", {"N", "2"});
  const TunedImport job("net.onnx", model(17, graph));
  CHECK(job.trained() == "a zeros b zeros_1");
  CHECK(tsrun_with({job.host, "-i", "x=[[1, 0]]", "--format=csv"}).out == "y[0],y[1]\n14.0,30.0\n");
}

TEST_CASE("a 16-bit weight takes steps that are smaller than its rounding") {
  const TunedImport job("guest.yaml", R"(
inputs: {x: 'float32[N, 2]'}
constants: {w: {dtype: float16, data: [[2048], [1]]}}
nodes:
  y: cast(cast(x, float16) @ w, float32)
)");
  CHECK(tsrun_with({job.host, "-i", "x=[[0.5, 0]]", "--run=step", "-f", "net/w", "--format=csv"})
            .out == "net/w[0]\n2047.75\n1.0\n");
}

TEST_CASE("trainable also chooses among the variables of an import, and needs something to train") {
  const std::string guest =
      "inputs: {x: 'float32[N, 2]'}\nvariables: {a: 1.0, b: 2.0}\nnodes: {y: a * x + b}";
  CHECK(TunedImport("guest.yaml", guest).trained() == "a b");
  CHECK(TunedImport("guest.yaml", guest, "[b]").trained() == "b");
  CHECK(TunedImport("guest.yaml", guest, "false").trained() == "");
  const TunedImport bare("guest.yaml", "inputs: {x: 'float32[N, 2]'}\nnodes: {y: 2 * x}");
  check_says(error_of([&] { bare.trained(); }), "the import 'net' has no weights to train");
}

TEST_CASE("convert --input cuts off what comes before a node") {
  const TempDir folder;
  const std::string model = folder.write("model.yaml", R"(
inputs: {text: 'string[N]'}
nodes:
  codes, lengths: to_bytes(text)
  y: lengths * 2
outputs: [y]
)");
  for (const char* name : {"cut.onnx", "cut.yaml"}) {
    CHECK(tsrun_with({"convert", model, folder.path(name), "--input", "lengths=int64[N]"}).err ==
          "");
    CHECK(tsrun_with({folder.path(name), "-i", "lengths=[3]", "--format=csv"}).out == "y\n6\n");
  }
  check_contains(tsrun_with({"convert", model, "-", "--input", "lengths"}).err, "takes NAME=TYPE");
}

}  // namespace tsrun::onnx
