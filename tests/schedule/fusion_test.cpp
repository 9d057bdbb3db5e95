#include <doctest/doctest.h>

#include "tests/support/evaluate.h"
#include "tests/support/sanitizers.h"

using namespace tsrun;

namespace {

const std::string inputs = R"(
inputs:
  a: float32[64, 96]
  b: float32[64, 96]
  c: float32[64, 96]
  w: float32[96, 80]
  row: float32[96]
  p: float32[]
  q: float32[]
)";

std::vector<std::string> kernels_of(const std::string& nodes, const std::string& device = "cpu",
                                    bool optimize = true) {
  Loaded model(cat(inputs, "nodes:\n  ", nodes), device, optimize);
  std::vector<std::string> formulas;
  for (const Kernel& kernel : model.plan().schedule().kernels) formulas.push_back(describe(kernel));
  return formulas;
}

using Formulas = std::vector<std::string>;

}  // namespace

TEST_CASE("elementwise runs and reductions are one kernel on both back ends") {
  for (const std::string& device : back_ends) {
    CHECK(kernels_of("y: sigmoid(a*p)*sigmoid(b*q)+c", device) == Formulas{"multiply+sigmoid+add"});
    CHECK(kernels_of("y: reduce_max(a+2, axis=1)", device) == Formulas{"add+max"});
    CHECK(kernels_of("y: relu(a @ w + row[:80])", device) == Formulas{"matmul+add+maximum"});
    CHECK(kernels_of("y: softmax(a * p)", device).size() == 1);
    CHECK(kernels_of("y: gelu(layer_norm(a, row))", device).size() == 1);
  }
}

TEST_CASE("views, broadcasts and epilogues join the kernel beside them") {
  CHECK(kernels_of("y: transpose(a + row)[::-2] * 2").size() == 1);
  CHECK(kernels_of("y: reshape(a + row, [-1]) * reshape(b, [-1])").size() == 1);
  CHECK(kernels_of("y: tile(row, [64]) + reshape(a, [-1])").size() == 1);
  CHECK(kernels_of("y: sqrt(mean(square(a - b), axis=0))").size() == 1);
  CHECK(kernels_of("y: matmul(a, b[::-1], transpose_a=true)") == Formulas{"matmul"});
  CHECK(kernels_of("y: concat([exp(a), -b])") == Formulas{"exp", "negate"});
  CHECK(kernels_of("y: reshape(a, [96, 64])").empty());
}

TEST_CASE("nothing costly is computed twice") {
  CHECK(kernels_of("y: exp(a) + exp(a)\n  z: sum(exp(a))") == Formulas{"exp", "add", "sum"});
  CHECK(kernels_of("y: erf(reshape(a, [-1, 1])) * row", "opencl") == Formulas{"erf", "multiply"});
  // The CPU computes it once for each row.
  CHECK(kernels_of("y: erf(reshape(a, [-1, 1])) * row") == Formulas{"erf+multiply"});
}

TEST_CASE("a convolution computes no edge that is sliced off, and relu keeps only its result") {
  const std::string images =
      "x: reshape(a, [2, 8, 8, 48])\n  f: reshape(b[:36], [3, 3, 48, 8])\n  ";
  const std::string whole = images + "whole: conv2d(x, f, 1, SAME)\n  ";
  CHECK(kernels_of(whole + "y: whole[:, 1:, :-1]") == Formulas{"convolve"});
  const Formulas step =
      kernels_of(whole + "h: relu(whole)\n  g: gradient(sum(h @ w[:8]), x) + x\n  z: h @ w[:8]");
  CHECK(std::ranges::count(step, "convolve+maximum") == 1);
  CHECK(std::ranges::count(step, "convolve+add") == 1);

  for (const char* cut : {"1:, :-1", "1:-1, 1:-1", "2:, :", "::2, 1:", "1:, :, 1:"}) {
    for (const int stride : {1, 2}) {
      const std::string text = cat(R"(
constants: {x: 'reshape(range(98.0) % 5, [1, 7, 7, 2])', f: 'reshape(range(54.0) % 4, [3, 3, 2, 3])'}
nodes:
  y: conv2d(x, f, )",
                                   stride, ", SAME)[:, ", cut, "]");
      CHECK(Loaded(text).fetch("y") == Loaded(text, "cpu", false).fetch("y"));
    }
  }
}

TEST_CASE("a transpose with short axes on either side gives each element its place") {
  for (const char* order : {"[2, 3, 1, 0]", "[3, 2, 0, 1]", "[1, 0, 3, 2]", "[3, 0, 1, 2]"}) {
    for (const char* shape : {"[70, 37, 3, 3]", "[3, 3, 37, 70]", "[5, 1, 200, 6]"}) {
      Loaded model(cat("constants: {s: ", shape, ", order: ", order, R"(}
nodes:
  x: reshape(range(prod(s)), s) + cast(uniform([]), int32)
  strides: gather(cumprod(s, axis=0, exclusive=true, reverse=true), order)
  y: transpose(x, order)
  n: shape(y)
  places: range(n[0])[:, None, None, None] * strides[0] + range(n[1])[:, None, None] * strides[1] + range(n[2])[:, None] * strides[2] + range(n[3]) * strides[3]
outputs: [x, y, places]
)"));
      const std::vector<NamedTensor> results = model.run();
      CHECK(identical(results.at(1).tensor, results.at(2).tensor));
    }
  }
}

TEST_CASE("without optimisation each primitive is a kernel") {
  CHECK(kernels_of("y: exp(a) + exp(a)", "cpu", false) == Formulas{"exp", "exp", "add"});
  CHECK(kernels_of("y: max(a + 2, axis=1)", "cpu", false) == Formulas{"copy", "add", "max"});
}

TEST_CASE("a kernel's arguments stay within what any device allows") {
  std::string model = "inputs:\n";
  std::vector<std::string> names;
  std::string feeds;
  for (int i = 0; i < 300; ++i) {
    names.push_back(cat("x", i));
    model += cat("  x", i, ": int32[2]\n");
    feeds += cat("x", i, ": [1, ", i, "]\n");
  }
  Loaded loaded(cat(model, "nodes:\n  y: add_n([", join(names), "])"), "opencl");
  CHECK(loaded.fetch("y", feeds) == "int32[2] [300, 44850]");
  for (const Kernel& kernel : loaded.plan().schedule().kernels) CHECK(kernel.inputs.size() < 100);
}

TEST_CASE("temporaries share memory") {
  std::string nodes = "nodes:\n  h0: a\n";
  for (int i = 1; i <= 20; ++i) nodes += cat("  h", i, ": softmax(h", i - 1, ")\n");
  Loaded model(inputs + nodes);
  std::size_t bytes = 0;
  for (const auto& buffer : model.plan().schedule().buffers)
    bytes += buffer.given < 0 ? buffer.bytes : 0;
  CHECK(bytes <= 5 * sizeof(float) * 64 * 96);
}

TEST_CASE("a chain of 100,000 nodes needs no deep stack" * doctest::skip(is_sanitized())) {
  std::string model = "inputs: {x0: 'int32[]'}\nnodes:\n";
  for (int i = 100'000; i > 0; --i) model += cat("  x", i, ": x", i - 1, " + 1\n");
  CHECK(Loaded(model).fetch("x100000", "x0: 5") == "int32[] 100005");
}
