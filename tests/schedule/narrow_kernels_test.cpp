// Quantised and 16-bit weights, and attention, get kernels of their own, which give what the plain
// ops do.

#include <doctest/doctest.h>

#include <cmath>

#include "tests/support/evaluate.h"
#include "tools/test/compare.h"

namespace tsrun {
namespace {

const std::string narrow_definitions = R"yaml(
inputs: {x: "float32[9, 96]", v: "float32[2, 9, 8, 16]", q: "float32[2, 4, 70, 8]", k: "float32[2, 2, 70, 8]",
         long: "float32[1, 2100, 2]"}
functions:
  wave(shape): sin(reshape(cast(range(prod(shape)), float32), shape) * 1.7)
  codes(shape): quantize(wave(shape), 0.008, dtype=int8)
  sizes(shape): wave(shape) * 0.001 + 0.003
  nibbles(shape): unpack_bits(quantize(wave(shape) + 1, 0.008), int4)
  rounded(y, zero): dequantize(quantize(y, 0.03125, zero), 0.03125, zero)
  weights(shape): dequantize(codes(shape), sizes(shape[-1:]), axis=-1)
  layer(y, size): rounded(relu(conv2d(y, weights([size, size, 16, 16]), padding=SAME) + wave([16])), cast(3, uint8))
  shared(y): reshape(broadcast_to(y[:, :, None], [2, 2, 2, 70, 8]), [2, 4, 70, 8])
  before(y): range(shape(y)[-2]) <= range(shape(y)[-2])[:, None]
)yaml";

Loaded narrow_model(const std::string& expression, bool optimize,
                    const std::string& device = "cpu") {
  return Loaded(cat(narrow_definitions, "nodes:\n  y: ", json_string(expression), "\n"), device,
                optimize);
}

/// The kernels of a run, as the profile names them.
std::string kernels_of(Loaded& model) {
  const Program& program = model.plan().program();
  const std::vector<bool> is_constant = find_constants(program);
  std::vector<std::string> names;
  for (const Kernel& kernel : model.plan().schedule().kernels) {
    if (!is_constant[kernel.output])
      names.push_back(describe(kernel).substr(0, describe(kernel).find('+')));
  }
  return join(names, " ");
}

void check_kernels(const std::string& expression, const std::string& kernels,
                   double tolerance = 1e-5, const std::vector<std::string>& devices = back_ends) {
  INFO(expression);
  for (const std::string& device : devices) {
    INFO(device);
    Loaded fused = narrow_model(expression, true, device);
    const std::vector<Feed> feeds = random_feeds(fused.graph(), {}, {}, 1);
    const Tensor want = narrow_model(expression, false).run(feeds).at(0).tensor;
    CHECK(compare(fused.run(feeds).at(0).tensor, {want}, {1e-5, tolerance}).value_or("") == "");
    CHECK(kernels_of(fused) == kernels);
  }
}

TEST_CASE("a product reads its weights as they are stored") {
  check_kernels("x @ weights([96, 40])", "matmul_int8");
  check_kernels("relu(x @ cast(cast(wave([96, 40]), float16), float32))", "matmul_float16");
  check_kernels(
      "matmul(x, dequantize(nibbles([40, 48]), sizes([40, 3]), block_size=32), transpose_b=true)",
      "matmul_int4");
  check_kernels("x @ dequantize(cast(wave([96, 40]), float8_e4m3fn), 0.5)", "matmul_float8_e4m3fn",
                1e-5, {"cpu"});
  check_kernels("conv2d(v, weights([3, 3, 16, 5]), padding=SAME)", "convolve_int8");
}

TEST_CASE("so does the product of a single row, whichever way its weights lie") {
  check_kernels("x[:1] @ weights([96, 40])", "matmul_int8");
  check_kernels("x[:2, :95] @ cast(cast(wave([95, 21]), bfloat16), float32)", "matmul_bfloat16");
  check_kernels(
      "matmul(x[:1], dequantize(nibbles([41, 48]), sizes([41, 3]), nibbles([41, 2])[:, :3], "
      "block_size=32), transpose_b=true)",
      "matmul_int4");
  check_kernels("rounded(x[:1], cast(9, uint8)) @ weights([96, 40])", "divide matmul_int8");
}

TEST_CASE("activations are rounded only where the model allows it") {
  const auto product = [](int level) {
    return cat(
        "matmul(x, dequantize(codes([96, 40]), sizes([3, 40]), axis=0, block_size=32), "
        "accuracy_level=",
        level, ")");
  };
  check_kernels(product(1), "matmul_int8");
  check_kernels(product(4), "matmul_int8", 0.05);
  Loaded difference = narrow_model(cat("max(abs(", product(4), " - ", product(1), "))"), true);
  CHECK(difference.run(random_feeds(difference.graph(), {}, {}, 1)).at(0).tensor.number_at(0) >
        1e-4);
}

TEST_CASE("quantised layers keep 8 bits between them") {
  const std::string first = "layer(rounded(v, cast(120, uint8)), 3)";
  const auto codes_of = [](const std::string& y) {
    return cat("cast(quantize(", y, ", 0.03125, cast(3, uint8)), float32)");
  };
  check_kernels(codes_of(cat("layer(", first, ", 1)")), "divide convolve_int8 matmul_int8", 1);
  const std::string sum =
      cat("quantize(layer(", first, ", 1) + ", first, ", 0.0625, cast(1, uint8))");
  Loaded residual = narrow_model(sum, true);
  const std::vector<Feed> feeds = random_feeds(residual.graph(), {}, {}, 1);
  const auto as_floats = [&](Loaded& model) {
    return convert(model.run(feeds).at(0).tensor, DType::Float32);
  };
  Loaded plain = narrow_model(sum, false);
  CHECK(compare(as_floats(residual), {as_floats(plain)}, {0, 1}).value_or("") == "");
  for (const Kernel& kernel : residual.plan().schedule().kernels) {
    if (product_in(kernel).first != nullptr)
      CHECK(residual.plan().program()[kernel.output].type.dtype == DType::UInt8);
  }
}

TEST_CASE("each row of a product of bytes may have its own zero point") {
  const std::string product =
      "(cast(quantize(x, 0.02), int32) - cast(quantize(x[:, :1] + 2, 0.02), int32)) @ "
      "cast(codes([96, 40]), int32)";
  for (const std::string& device : back_ends) {
    Loaded model = narrow_model(product, true, device);
    const std::vector<Feed> feeds = random_feeds(model.graph(), {}, {}, 1);
    CHECK(identical(model.run(feeds).at(0).tensor,
                    narrow_model(product, false).run(feeds).at(0).tensor));
    CHECK(kernels_of(model).ends_with("matmul_int8"));
  }
}

TEST_CASE("a quantised table is widened only after its rows are picked") {
  Loaded model = narrow_model(
      "dequantize(nibbles([500, 32]), sizes([500, 2]), block_size=32)[argmax(x, axis=1)]", true);
  const Program& program = model.plan().program();
  for (const Kernel& kernel : model.plan().schedule().kernels)
    CHECK(program[kernel.output].type.shape != Dims{500, 64});
  check_kernels("dequantize(nibbles([500, 32]), sizes([500, 2]), block_size=32)[argmax(x, axis=1)]",
                "argmax gather gather cast");
}

TEST_CASE("off the host, windows of 16-bit floats are read and written as they are stored") {
  const std::string halves = "cast(cumsum(v, axis=1), float16)";
  check_kernels(cat("max_pool(", halves, ", 3, 2, padding=SAME)"), "cumsum cast max_pool", 1e-5,
                {"opencl"});
  check_kernels(
      cat("depthwise_conv2d(", halves, ", cast(wave([3, 3, 16, 1]), float16), padding=SAME)"),
      "cumsum cast depthwise", 1e-2, {"opencl"});
}

TEST_CASE("rotary positions are one kernel") {
  check_kernels(
      "q * wave([70, 8]) + concat([-q[..., 4:], q[..., :4]], axis=-1) * cos(wave([70, 8]))",
      "multiply");
}

TEST_CASE("attention is one kernel, with shared heads and however it is written") {
  check_kernels("transpose(attention(q, shared(k), shared(k), is_causal=true), [0, 2, 1, 3])",
                "attention");
  check_kernels("softmax(q @ matrix_transpose(shared(k)) / 3 + wave([70, 70])) @ shared(k)",
                "attention");
}

TEST_CASE("attention is one kernel if its mask has other names for its sizes") {
  Loaded model(R"(
inputs: {q: "float32[2, T, 8]", old: "float32[2, P, 8]", mask: "float32[A, B]"}
nodes:
  k: concat([old, q], axis=1)
  y: softmax(q @ matrix_transpose(k) + mask) @ k
)",
               shared_context(), {.placement = {"cpu"}, .open_sizes = OpenSizes::Changing});
  model.run(random_feeds(model.graph(), {}, {{"T", 2}, {"P", 3}, {"A", 2}, {"B", 5}}, 1));
  model.run(random_feeds(model.graph(), {}, {{"T", 3}, {"P", 4}, {"A", 3}, {"B", 7}}, 1));
  CHECK(kernels_of(model) == "copy copy attention");
}

TEST_CASE("the GELU of 16-bit floats multiplies in place of its division, with the same results") {
  const std::string all_halves =
      "cast(reshape(cast(range(-9000, 9000), float32), [-1, 1]) / 1024 + x[0, 0] * 0, float16)";
  Loaded model = narrow_model(cat("erf(", all_halves, " / 1.4140625) - erf(", all_halves,
                                  " / cast(x[0, 1] * 0 + 1.4140625, float16))"),
                              true);
  const Tensor differences = model.run(random_feeds(model.graph(), {}, {}, 1)).at(0).tensor;
  CHECK(std::ranges::count(differences.raw(), std::byte{0}) == std::ssize(differences.raw()));
  Loaded plain = narrow_model("erf(cast(x, float16) / 1.4140625)", true);
  CHECK(describe(plain.plan().schedule().kernels.back()).find("divide") == std::string::npos);
}

TEST_CASE("attention takes one query past many keys, and any depths") {
  check_kernels("attention(long[:, :1], long, long, bias=long[0, :, 0])", "attention");
  check_kernels("attention(long[:, :1], long, long, is_causal=true)", "attention");
  const std::string many = "reshape(long, [175, 4, 6])";
  check_kernels(cat("attention(", many, ", ", many, ", ", many, ", is_causal=true)"), "attention");
  check_kernels("attention(x[None, :5, :37], x[None, :, 1:38], x[None], softcap=2)", "attention");
}

TEST_CASE("the last chunks of a query's keys may be empty") {
  // Whole blocks of keys, and more of them than a CPU or a GPU has chunks for.
  for (const auto& [heads, keys] : {std::pair(1, 5 * 128), std::pair(24, 17 * 128)}) {
    const std::string table = cat("wave([1, ", keys, ", 64])");
    check_kernels(
        cat("attention(reshape(q, [70, 1, 64])[:", heads, "], ", table, ", ", table, " * 2)"),
        "attention");
  }
}

TEST_CASE("only a mask or a bias makes a query blind") {
  for (const std::string& device : back_ends) {
    Loaded model = narrow_model("attention(abs(q), q * 0 - inf, q, is_causal=true)", true, device);
    CHECK(std::isnan(model.run(random_feeds(model.graph(), {}, {}, 1)).at(0).tensor.number_at(0)));
  }
}

TEST_CASE("attention takes a mask that fills in a number, and a bias after it") {
  const std::string scores = "q @ matrix_transpose(q)";
  // The first query sees no key, and so all alike.
  check_kernels(cat("softmax(where(range(70) >= range(70)[:, None], -1e4, ", scores, ")) @ q"),
                "attention");
  check_kernels(cat("softmax(where(before(q), ", scores, ", -3e38) + wave([70]) * 3) @ q"),
                "attention");
  check_kernels(cat("softmax(", scores, " + wave([70, 70]) + wave([4, 1, 70])) @ q"), "attention");
  check_kernels(
      cat("softmax(where(before(q), ", scores, ", -1e4) + where(wave([70]) > -0.5, -1e4, 0)) @ q"),
      "matmul select matmul", 2e-3);
}

TEST_CASE("the mask of a long attention is never stored") {
  check_kernels("attention(long, long, long, mask=before(long) & (long[0, :, 0] > -1))",
                "less attention");
  check_kernels(
      "attention(long, long, long, bias=where(before(long), long[0, :, :1] * long[0, :, 1], -1e4))",
      "attention");
}

}  // namespace
}  // namespace tsrun
