// ONNX Runtime's own ops, beside what they mean in tsrun's ops.

#include <doctest/doctest.h>

#include "tests/support/evaluate.h"
#include "tests/support/files.h"
#include "tests/support/onnx_bytes.h"
#include "tools/test/compare.h"

namespace tsrun::onnx {
namespace {

const std::string operand_definitions = R"yaml(
functions:
  wave(shape): sin(reshape(cast(range(prod(shape)), float32), shape) * 1.7 + cast(prod(shape), float32))
  bytes(shape): quantize(wave(shape) + 1, 0.008)
  signed(shape): quantize(wave(shape), 0.008, dtype=int8)
  heads(y, count): transpose(reshape(y, [2, shape(y)[1], count, -1]), [0, 2, 1, 3])
  joined(y): reshape(transpose(y, [0, 2, 1, 3]), [2, shape(y)[2], -1])
  twice(y): gather(y, [0, 0, 1, 1], axis=1)
  thirds(y, mask): joined(attention(heads(y[..., :8], 2), heads(y[..., 8:16], 2), heads(y[..., 16:], 2), mask=mask))
  turned(y, cos, sin): concat([y[..., :2] * cos - y[..., 2:] * sin, y[..., :2] * sin + y[..., 2:] * cos], axis=-1)
  real(y): dequantize(y, 0.02, cast(100, uint8))
  coded(y): quantize(y, 0.02, cast(100, uint8))
  nchw(y, filters): transpose(conv2d(transpose(y, [0, 2, 3, 1]), transpose(filters, [2, 3, 1, 0]), padding=VALID), [0, 3, 1, 2])
)yaml";

struct Meaning {
  std::string op;
  std::string attributes;
  std::vector<std::string> inputs;  ///< Expressions, which the meaning knows as a, b, c and so on.
  std::string meaning;
  double tolerance = 1e-5;
};

std::string initializer(const std::string& name, const Tensor& value) {
  std::string bytes;
  for (const std::int64_t size : value.shape()) bytes += field(TensorProto::dims, size);
  const std::int64_t code =
      std::ranges::find(dtype_codes, std::optional(value.dtype())) - dtype_codes.begin();
  return field(GraphProto::initializer,
               bytes + field(TensorProto::data_type, code) + field(TensorProto::name, name) +
                   field(TensorProto::raw_data,
                         std::string(reinterpret_cast<const char*>(value.data()), value.bytes())));
}

Tensor as_floats(const Tensor& tensor) { return convert(tensor, DType::Float32); }

Tensor result_of(const Meaning& op, Tensor* meant = nullptr) {
  std::string nodes = cat("nodes:\n  meant: ", json_string(op.meaning), "\n");
  std::vector<std::string> names;
  for (const std::string& input : op.inputs) {
    names.push_back(input.empty() ? "" : std::string(1, static_cast<char>('a' + names.size())));
    if (!input.empty()) nodes += cat("  ", names.back(), ": ", json_string(input), "\n");
  }
  Loaded native(operand_definitions + nodes);
  const auto value_of = [&](const std::string& name) {
    return native.session().run({}, {{name}}).at(0).tensor.clone();
  };
  if (meant != nullptr) *meant = value_of("meant");
  std::string graph =
      node(op.op, names, "y", op.attributes + field(NodeProto::domain, "com.microsoft"));
  for (const std::string& name : names)
    graph += name.empty() ? "" : initializer(name, value_of(name));
  const TempDir folder;
  const Graph read =
      require_valid(read_model(folder.write("model.onnx", model(17, graph + output("y"))))).graph;
  return Session(read, shared_context(), {.placement = {"cpu"}})
      .run({}, {{"y"}})
      .at(0)
      .tensor.clone();
}

void check_meanings(const std::vector<Meaning>& ops) {
  for (const Meaning& op : ops) {
    INFO(op.op, ": ", op.meaning);
    Tensor meant;
    const Tensor got = result_of(op, &meant);
    CHECK(got.dtype() == meant.dtype());
    CHECK(compare(as_floats(got), {as_floats(meant)}, {1e-5, op.tolerance}).value_or("") == "");
  }
}

const std::string tokens = "wave([2, 3, 8])";
const std::string step = "cast(0.02, float32)";
const std::string middle = "cast(100, uint8)";

TEST_CASE("com.microsoft: weights in blocks") {
  const std::string sizes = whole("K", 40) + whole("N", 3) + whole("block_size", 16);
  check_meanings(
      {{"MatMulNBits",
        sizes,
        {"wave([2, 40])", "bytes([3, 3, 8])", "wave([9])", "bytes([6])", "", "wave([3])"},
        "a @ transpose(((cast(reshape(unpack_bits(b), [3, 48]), float32) - "
        "cast(reshape(unpack_bits(d), [3, 4]), float32)[:, range(48) // 16])"
        " * reshape(c, [3, 3])[:, range(48) // 16])[:, :40]) + f",
        1e-4},
       {"MatMulNBits",
        sizes + whole("bits", 8),
        {"wave([2, 40])", "bytes([3, 3, 16])", "wave([3, 3]) / 99"},
        "a @ transpose(((cast(reshape(b, [3, 48]), float32) - 128) * c[:, range(48) // 16])[:, "
        ":40])"},
       {"GatherBlockQuantized",
        whole("block_size", 16),
        {"bytes([5, 16])", "cast([[4, -5]], int64)", "wave([5, 2])"},
        "((cast(unpack_bits(a), float32) - 8) * c[:, range(32) // 16])[[[4, 0]]]"}});
}

TEST_CASE("com.microsoft: attention") {
  const std::string two = whole("num_heads", 2);
  const std::string padded = "range(3) < reshape(d, [2, 1, 1, 1])";
  check_meanings(
      {{"Attention",
        two,
        {tokens, "wave([8, 24])", "wave([24])", "[3, 1]"},
        cat("thirds(a @ b + c, ", padded, ")")},
       {"QAttention",
        two + whole("unidirectional", 1),
        {"bytes([2, 3, 8])", "signed([8, 24])", "wave([24])", step, "d / 9", "", middle},
        "thirds(real(a) @ dequantize(b, e) + c, range(3) <= range(3)[:, None])",
        1e-4},
       {"MultiHeadAttention",
        two + real("scale", 2),
        {tokens, "wave([2, 5, 8])", "wave([2, 5, 12])", "", "[[1, 1, 0, 1, 0], [0, 1, 1, 1, 1]]"},
        "joined(attention(heads(a, 2), heads(b, 2), heads(c, 2), scale=2, mask=e[:, None, None] > "
        "0))"},
       {"GroupQueryAttention",
        whole("num_heads", 4) + whole("kv_num_heads", 2) + whole("local_window_size", 3),
        {"wave([2, 1, 16])", "wave([2, 1, 8])", "-b", "wave([2, 2, 4, 4])", "d * d", "[4, 4]",
         "cast(5, int32)"},
        "joined(attention(heads(a, 4), twice(concat([d[:, :, 2:], heads(b, 2)], axis=2)), "
        "twice(concat([e[:, :, 2:], heads(c, 2)], axis=2))))"},
       // The second sequence has no past, and so sees only itself.
       {"GroupQueryAttention",
        two + whole("kv_num_heads", 2),
        {"wave([2, 1, 8])", "a * 0", "-a", "ones([2, 2, 1, 4]) * 0", "wave([2, 2, 1, 4])", "[1, 0]",
         "cast(2, int32)"},
        "stack([(joined(e)[0] + c[0]) / 2, c[1]])"},
       {"RotaryEmbedding",
        "",
        {tokens, "cast([2], int64)", "wave([6, 2])", "c * c"},
        "joined(turned(heads(a, 2), c[2:5], d[2:5]))"}});
}

TEST_CASE("com.microsoft: fused layers") {
  const std::string row = "wave([8])";
  const std::string images = "wave([1, 2, 4, 4])";
  check_meanings(
      {{"SkipLayerNormalization",
        "",
        {tokens, "a * a", row, "-c", "c * c"},
        "layer_norm(a + b + e, c, d, epsilon=1e-12)"},
       {"SkipSimplifiedLayerNormalization",
        real("epsilon", 0.5),
        {tokens, "a * a", row},
        "rms_norm(a + b, epsilon=0.5) * c"},
       {"EmbedLayerNormalization",
        "",
        {"[[2, 0]]", "[[0, 1]]", "wave([3, 8])", "wave([4, 8])", "wave([2, 8])", row, "-f"},
        "layer_norm(c[a] + d[:2] + e[b], f, g, epsilon=1e-12)"},
       {"BiasGelu", "", {tokens, row}, "gelu(a + b)"},
       {"FastGelu", "", {tokens}, "gelu(a, approximate=true)"},
       {"QuickGelu", "", {tokens}, "a * sigmoid(1.702 * a)"},
       {"BiasSplitGelu", "", {tokens, row}, "(a + b)[..., :4] * gelu((a + b)[..., 4:])"},
       {"GroupNorm",
        whole("groups", 1) + whole("activation", 1),
        {"wave([1, 2, 3, 8])", row, "-b"},
        "silu(layer_norm(a, axis=[1, 2, 3], epsilon=1e-5) * b + c)"},
       {"FusedMatMul",
        whole("transBatchA", 1) + whole("transB", 1) + real("alpha", 2),
        {"wave([5, 2, 8])", tokens},
        "transpose(a, [1, 0, 2]) @ matrix_transpose(b) * 2"},
       {"FusedGemm",
        real("alpha", 2) + word("activation", "LeakyRelu") + real("activation_alpha", 0.25),
        {"wave([3, 8])", "wave([8, 8])", row},
        "leaky_relu(a @ b * 2 + c, 0.25)"},
       {"FusedConv",
        word("activation", "Relu"),
        {images, "wave([3, 2, 2, 2])", "wave([3])", "wave([1, 3, 3, 3])"},
        "relu(nchw(a, b) + c[:, None, None] + d)"},
       {"NhwcConv",
        "",
        {"wave([1, 4, 4, 2])", "wave([3, 2, 2, 2])"},
        "conv2d(a, transpose(b, [1, 2, 3, 0]), padding=VALID)"}});
}

TEST_CASE("com.microsoft: quantised tensors") {
  const std::string codes = "bytes([1, 2, 3, 4])";
  check_meanings(
      {{"MatMulIntegerToFloat",
        "",
        {"bytes([3, 8])", "signed([8, 2])", step, "wave([2])", middle, "", "wave([2])"},
        "real(a) @ (cast(b, float32) * d) + g",
        1e-3},
       {"DynamicQuantizeMatMul",
        "",
        {"wave([3, 8])", "signed([8, 2])", step},
        "a @ dequantize(b, c)",
        0.03},
       {"QGemm",
        whole("transB", 1),
        {"bytes([3, 8])", step, middle, "signed([2, 8])", "b / 9", "cast(0, int8)", "[900, -7]",
         step, middle},
        "coded(real(a) @ transpose(dequantize(d, e)) + cast(g, float32) * b * e)",
        1},
       {"QLinearAdd",
        "",
        {codes, step, middle, "bytes([4])", step, middle, step, middle},
        "coded(real(a) + real(d))",
        0},
       {"QLinearSoftmax",
        whole("axis", 2) + whole("opset", 11),
        {codes, step, middle, step, middle},
        "coded(reshape(softmax(reshape(real(a), [2, 12])), shape(a)))",
        0},
       {"QLinearGlobalAveragePool",
        whole("channels_last", 1),
        {codes, step, middle, step, middle},
        "coded(mean(real(a), axis=[1, 2], keepdims=true))",
        1},
       {"QLinearConcat",
        whole("axis", 1),
        {step, middle, codes, step, middle, codes, "a / 2", middle},
        "concat([c, coded(real(f) / 2)], axis=1)",
        1},
       {"DequantizeLinear", whole("axis", -1), {codes, "wave([4])"}, "cast(a, float32) * b"}});
}

TEST_CASE("com.microsoft: shapes that contradict the attributes are refused") {
  const std::string sizes = whole("K", 32) + whole("N", 3) + whole("block_size", 16);
  const std::string x = "wave([1, 32])";
  for (const Meaning& op : std::vector<Meaning>{
           {"MatMulNBits", sizes, {x, "bytes([3, 2, 8])", "wave([2, 3])"}, "a"},
           {"MatMulNBits", sizes, {x, "bytes([3, 2, 9])", "wave([3, 2])"}, "a"},
           {"MatMulNBits", sizes, {x, "bytes([3, 2, 8])", "wave([6])", "bytes([3, 2])"}, "a"},
           {"GroupNorm",
            whole("groups", 3) + whole("activation", 0),
            {"wave([1, 3, 3, 8])", "wave([8])", "wave([8])"},
            "a"}}) {
    INFO(error_of([&] { result_of(op); }).message());
    CHECK(error_of([&] { result_of(op); }).message().find("shape") != std::string::npos);
  }
}

TEST_CASE("com.microsoft: what tsrun cannot honour is refused by name") {
  const auto message_of = [](const Meaning& op) {
    return error_of([&] { result_of(op); }).message();
  };
  const std::string heads = whole("num_heads", 2);
  CHECK(message_of({"Attention", heads + whole("do_rotary", 1), {tokens, "wave([8, 24])"}, "a"})
            .find("do_rotary") != std::string::npos);
  CHECK(message_of({"Gelu", real("alpha", 1), {tokens}, "a"}).find("no attribute 'alpha'") !=
        std::string::npos);
  CHECK(message_of({"MoE", "", {tokens}, "a"}).find("com.microsoft.MoE") != std::string::npos);
}

}  // namespace
}  // namespace tsrun::onnx
