#include <doctest/doctest.h>

#include "formats/graphdef/writer.h"
#include "formats/onnx/writer.h"
#include "tests/support/evaluate.h"
#include "tests/support/files.h"
#include "tests/support/tensors.h"
#include "tools/test/compare.h"

namespace tsrun {
namespace {

const std::string open_inputs = R"(
inputs:
  x: float32[N, 6]
  y: float32[M, 6]
  v: float32[N, H, W, 4]
functions:
  w(shape): sin(reshape(cast(range(prod(shape)), float32), shape))
  add_up(total, row): total * 0.5 + row
  with_noise(total, noise, row): '[total + row, noise + uniform([]), total]'
  is_small(total): sum(abs(total)) < 50
  doubled(total): total * 2 + 1
  is_short(rows): shape(rows)[0] < N + 3
  longer(rows): concat([rows, rows[-1:] + 1])
  is_early(i, rows): i < 3
  next_longer(i, rows): '[i + 1, longer(rows)]'
)";

std::string model_of(const std::string& expression) {
  return cat(open_inputs, "nodes:\n  e: ", json_string(expression), "\n");
}

Graph read_back(const Exported& exported) {
  const TempDir folder;
  return require_valid(read_model(folder.write("exported", exported.bytes))).graph;
}

Graph through_onnx(const Graph& graph, const ExportOptions& options = {}) {
  return read_back(to_onnx(graph, options));
}

Tensor first_result(const Graph& graph, std::vector<Feed> feeds) {
  std::erase_if(feeds, [&](const Feed& feed) { return !graph.find(feed.name); });
  return Session(graph, shared_context(), {.placement = {"cpu"}}).run(feeds, {{"e"}}).at(0).tensor;
}

enum class Formats : std::uint8_t { Both, Onnx };

void check_round_trip(const std::string& expression, Formats formats = Formats::Both) {
  INFO(expression);
  const Graph graph = graph_from(model_of(expression));
  std::vector<Graph> exports;
  exports.push_back(through_onnx(graph));
  if (formats == Formats::Both) exports.push_back(read_back(to_graphdef_text(graph, {})));
  for (const Ints& sizes :
       {Ints{1, 1, 1, 1}, Ints{2, 3, 5, 4}, Ints{7, 2, 2, 9}, Ints{12, 12, 3, 6}}) {
    const std::vector<Feed> feeds = random_feeds(
        graph, {}, {{"N", sizes[0]}, {"M", sizes[1]}, {"H", sizes[2]}, {"W", sizes[3]}}, 1);
    const Tensor want = first_result(graph, feeds);
    for (const Graph& exported : exports) {
      INFO(cat(exported.format, " at ", sizes));
      CHECK(compare(first_result(exported, feeds), {want}, {1e-4, 1e-4}).value_or("") == "");
    }
  }
}

Error refusal_of(const std::string& model) {
  return error_of([&] { to_onnx(graph_from(model), {}); });
}

bool has_op(const std::string& expression, const std::string& op) {
  const std::string text = to_graphdef_text(graph_from(model_of(expression)), {}).bytes;
  return text.find(cat("op: \"", op, "\"")) != std::string::npos;
}

/// How many nodes of the ONNX file have that op.
int count_onnx_ops(const std::string& expression, const std::string& op) {
  const std::string bytes = to_onnx(graph_from(model_of(expression)), {}).bytes;
  const std::string field = std::string{'\x22', static_cast<char>(op.size())} + op;
  int count = 0;
  for (auto at = bytes.find(field); at != std::string::npos; at = bytes.find(field, at + 1))
    ++count;
  return count;
}

TEST_CASE("quantised tensors and products are exported as such") {
  const std::string codes = "quantize(w([6, 200]), 0.01, dtype=int8)";
  const std::string sums =
      cat("(cast(quantize(x, 0.05, cast(9, uint8)), int32) - cast(quantize(max(y), 1.0), int32)) @ "
          "cast(",
          codes, ", int32)");
  const std::string centred =
      "cast(quantize(x, 0.05), int32) @ (cast(ones([6, 200], int8), int32) - cast(constant(3, "
      "int8), int32))";
  const std::string layers =
      cat("dequantize(quantize(x, 0.05, cast(9, uint8)), 0.05, cast(9, uint8)) @ dequantize(",
          codes, ", w([200]), axis=1)");
  const std::string blocks =
      cat("matmul(tile(x, [1, 6]), dequantize(quantize(w([36, 50]), 0.1, dtype=int4), w([3, 50]), "
          "axis=0, block_size=16))");
  for (const std::string& expression :
       {sums, centred, layers, blocks, std::string("cast(cast(x, float8_e4m3fn), float32)"),
        std::string("dequantize(quantize(x, w([6]) + 2, axis=1, dtype=int4), 0.5)")})
    check_round_trip(expression, Formats::Onnx);
  CHECK(count_onnx_ops(sums, "MatMulInteger") == 1);
  CHECK(count_onnx_ops(centred, "MatMulInteger") == 1);
  // Gather takes no small floats, so a Cast stands on either side of it.
  const std::string picked =
      "gather(dequantize(cast(w([200, 6]), float8_e4m3fn), 0.5), argmax(x, axis=1))";
  check_round_trip(picked, Formats::Onnx);
  CHECK(count_onnx_ops(picked, "Cast") >= 2);
  CHECK(count_onnx_ops(layers, "DequantizeLinear") == 2);

  CHECK(count_onnx_ops(
            "transpose(conv2d(v, w([1, 1, 4, 3]), padding=SAME), [0, 3, 1, 2]) + w([3, 1, 1])",
            "Add") == 0);
}

TEST_CASE("exported shapes follow the open dimensions") {
  for (const char* expression :
       {"softmax(x @ transpose(y))", "mean(v, axis=[1, 2]) * (N / M)", "shape(v)", "x[::2, ::-1]",
        "x[-1] + y[0]", "reshape(concat([x, y]), [-1, 2])", "tile(x, [2, 2])", "eye(N) @ x",
        "pad(x, [[1, 2], [0, 1]])", "y[argmax(x @ transpose(y), axis=1)]", "sort(x, axis=0)",
        "cond(sum(x) > 0, x * 2, -x)", "x % 0.75", "einsum('ii->i', x @ transpose(x))",
        "gradient(sum(square(x[:, ::2])), x)"}) {
    check_round_trip(expression);
  }
}

TEST_CASE("an export is right on both sides of a threshold of size") {
  for (const char* expression :
       {"size(x[:8])", "mean(x[:5])", "x[-3:]", "x[-9::-2]", "x[3:-3:2]", "cond(N > 10, x * 2, -x)",
        "cond(N > M, x, y)", "cond(N > M, size(cond(N > M, x, y)), 0) + size(cond(N > M, x, y))",
        "cond(N > 5, x[5], x[0])", "cumsum(x, axis=0, exclusive=true)",
        "gradient(sum(square(x + y[:1])), y)",
        "attention(transpose(x), transpose(x), w([6, 2]))"}) {
    check_round_trip(expression);
  }
  const Graph graph = graph_from("{inputs: {x: 'int8[N]'}, nodes: {e: 'size(x[:4096])'}}");
  CHECK(summary(first_result(through_onnx(graph), random_feeds(graph, {}, {{"N", 5000}}, 1))) ==
        "int32[] 4096");
}

TEST_CASE("a size that is -1 only at some sizes is exported as both") {
  for (const char* expression :
       {"reshape(x, [where(N > 2, -1, 2 * N), 3])", "slice(x, [0, 0], [where(N > 2, 2, -1), 6])",
        "split(x, [1, where(N > 2, -1, N - 1)])[1]"}) {
    check_round_trip(cat("shape(", expression, ")"));
  }
}

TEST_CASE("a long chain of windows and slices keeps its sizes open") {
  std::string chain = "v";
  for (int i = 0; i < 12; ++i)
    chain = cat("pad(max_pool2d(", chain, ", 2, 3, 'SAME')[:, 1:-1], [[2, 2]], axis=1)");
  check_round_trip(chain);
}

TEST_CASE("an exported gradient sums over an axis just where that was stretched") {
  const Graph graph = graph_from(R"(
inputs: {a: "float32[N]", b: "float32[M]"}
nodes:
  e: gradient(sum(a * b), b)
)");
  const Graph exported = through_onnx(graph);
  CHECK(summary(first_result(exported, feeds_from("{a: [1, 2], b: [5]}"))) == "float32[1] [3.0]");
  CHECK(summary(first_result(exported, feeds_from("{a: [1, 2], b: [5, 6]}"))) ==
        "float32[2] [1.0, 2.0]");
}

TEST_CASE("sizes that depend on the data are exported") {
  for (const char* expression : {"where(x > 0)", "boolean_mask(x, x[:, 0] > 0) * 2",
                                 "range(sum(cast(x > 0, int32)))", "x[:argmax(y[0])]"}) {
    check_round_trip(expression);
  }
  check_round_trip("unique(cast(x[:, 0] * 2, int32))[1]", Formats::Onnx);
  CHECK(count_onnx_ops("where(x > 0)", "NonZero") == 1);
}

TEST_CASE("an untaken branch of an export does not fail") {
  const Graph graph = graph_from(R"(
inputs: {t: "float32[2]", i: "int32[]"}
nodes:
  picked: gather(t, i)
  e: cond(i < 2, picked, 0.0) + cond(i == 1, picked, cond(i == 0, 1.0, 2.0))
)");
  for (const Graph& exported : {through_onnx(graph), read_back(to_graphdef_text(graph, {}))}) {
    CHECK(summary(first_result(exported, feeds_from("{t: [3, 4], i: 7}"))) == "float32[] 2.0");
    CHECK(summary(first_result(exported, feeds_from("{t: [3, 4], i: 1}"))) == "float32[] 8.0");
  }
}

TEST_CASE("a conditional is one If, after what both its branches need") {
  const std::string both = "add_n(cond(sum(x) > 0, [exp(x) * 2, x * 3], [exp(x) + 1, -x]))";
  CHECK(count_onnx_ops(both, "If") == 1);
  CHECK(count_onnx_ops(both, "Exp") == 1);
  check_round_trip(both);
}

TEST_CASE("branches that nest too deep for ONNX are computed, unless they may fail") {
  const auto nested = [](std::string innermost) {
    for (int i = 0; i < 40; ++i)
      innermost = cat("cond(N > ", 40 - i, ", 1 + ", innermost, ", 0.0)");
    return innermost;
  };
  check_round_trip(nested("sum(x)"));
  check_says(refusal_of(model_of(nested("x[40, 0]"))), "more branches than the format can nest");
}

TEST_CASE("exported windows give the same results") {
  for (const char* expression :
       {"conv2d(v, w([3, 3, 4, 5]), 2, [[1, 1], [1, 1]])", "conv2d(v, w([3, 2, 2, 6]), 1, 'SAME')",
        "depthwise_conv2d(v, w([3, 3, 4, 2]), 1, 'SAME')", "max_pool2d(v, 3, 1, 'SAME')",
        "avg_pool2d(v, 3, 1, 'SAME')", "max_pool2d(v, 3, 2, 'SAME')", "avg_pool2d(v, 3, 2, 'SAME')",
        "conv2d(v, w([3, 3, 4, 2]), 2, 'SAME')",
        "gradient(sum(square(conv2d(v, w([3, 3, 4, 2]), 1, 'SAME'))), v)"}) {
    check_round_trip(expression);
  }
}

TEST_CASE("convolutions and poolings are exported as such") {
  CHECK(has_op("conv2d(v, w([3, 3, 4, 5]))", "Conv2D"));
  CHECK(has_op("conv2d(v, w([3, 3, 2, 6]))", "Conv2D"));
  CHECK(has_op("depthwise_conv2d(v, w([3, 3, 4, 2]))", "DepthwiseConv2dNative"));
  CHECK(has_op("max_pool2d(v, 2)", "MaxPool"));
  CHECK(has_op("avg_pool2d(v, 2)", "AvgPool"));
}

TEST_CASE("composites are written as ONNX's own ops") {
  const std::vector<std::pair<std::string, std::string>> ops = {
      {"Conv", "conv2d(v, w([3, 3, 4, 5]), 2, 'SAME')"},
      {"ConvTranspose", "conv2d_transpose(v, w([3, 3, 5, 4]), strides=2)"},
      {"ConvTranspose",
       "conv2d_transpose(v[:, :1, :1], w([2, 2, 3, 4]), [N, 2 + H % 2, 2, 6], 2, 'VALID')"},
      {"MaxPool", "max_pool2d(v, 3, 1, 'SAME')"},
      {"AveragePool", "avg_pool2d(v, 3, 1, 'SAME')"},
      {"Softmax", "softmax(v, axis=1)"},
      {"Softmax", "exp(x - max(x, axis=0)) / sum(exp(x - max(x, axis=0)), axis=0)"},
      {"LogSoftmax", "log_softmax(x)"},
      {"LayerNormalization", "layer_norm(x, w([6]), cos(w([6])))"},
      {"LayerNormalization", "layer_norm(x, x, w([6]))"},
      {"LayerNormalization", "layer_norm(v, w([4]), axis=[2, 3])"},
      {"RNN", "simple_rnn(v[0], w([2, 4]), w([3, 2])[1:], reverse=true)[0]"},
      {"GRU", "gru(v[0], w([6, 4]), w([6, 2]), w([12]), lengths=range(W), reset_after=true)[1]"},
      {"LSTM", "lstm(v[0], w([8, 4]), w([8, 2]), cell=w([2]), peepholes=w([6]))[2]"},
      {"Resize", "interpolate(v, scales=[2, 3], axis=[1, 2])"},
      {"Resize", "interpolate(v, sizes=[M, 5], axis=[1, 2], method='cubic')"},
      {"Resize", "interpolate(x, scales=[2.5], axis=[0], method='linear')"}};
  for (const auto& entry : ops) {
    INFO(entry.second);
    CHECK(count_onnx_ops(entry.second, entry.first) == 1);
    check_round_trip(entry.second, Formats::Onnx);
  }
}

TEST_CASE("a composite that a format lacks is written as its decomposition") {
  for (const char* expression :
       {"rms_norm(x, w([6]))", "layer_norm(v, axis=1)", "attention(x, y, y, is_causal=true)",
        "interpolate(x, sizes=[M], axis=[0], coordinates='asymmetric', rounding='floor')",
        "interpolate(x, scales=[1.25], axis=[0], method='cubic', exclude_outside=true)"}) {
    check_round_trip(expression);
  }
  check_round_trip(
      "interpolate(x, sizes=[M], axis=[0], method='linear', coordinates='tf_crop_and_resize', "
      "roi=[-0.3, 0.8])");
  const std::string clipped = "lstm(v[0], w([8, 4]), w([8, 2]), clip=0.5)[0]";
  CHECK(count_onnx_ops(clipped, "Loop") == 1);
  check_round_trip(clipped, Formats::Onnx);
}

TEST_CASE("an export keeps defaults and both branches, and names the checks that it drops") {
  const Exported file = to_onnx(graph_from(R"(
inputs:
  x: float32[N]
  twice: {type: "bool[]", default: true}
nodes:
  e: cond(twice, check_numerics(x) * 2, x)
)"),
                                {});
  CHECK(file.warnings == std::vector<std::string>{"the result drops the assertion in 'e'"});
  const Graph exported = read_back(file);
  CHECK(summary(first_result(exported, feeds_from("x: [1, .inf]"))) ==
        R"(float32[2] [2.0, "inf"])");
  CHECK(summary(first_result(exported, feeds_from("{x: [3], twice: false}"))) ==
        "float32[1] [3.0]");
}

TEST_CASE("loops are written to ONNX") {
  for (const char* expression :
       {"scan(add_up, init=zeros([6]), over=x)[0]", "scan(add_up, init=y[0], over=x[1:])[1]",
        "scan(add_up, init=y[0], over=x, reverse=true)[1]",
        "scan(with_noise, init=[y[0], 0.0], over=x)[2]", "while(is_small, doubled, abs(x))",
        "while(is_short, longer, y) * 2", "cumprod(x, axis=0)", "cumulative_logsumexp(x, axis=0)",
        "gradient(sum(scan(add_up, init=y[0], over=x)[1]), x)",
        "gradient(sum(square(while(is_small, doubled, abs(x)))), x)"}) {
    check_round_trip(expression, Formats::Onnx);
  }
}

TEST_CASE("a loop is written to a GraphDef once its trips are fixed") {
  const auto refusal = [](const std::string& expression) {
    return error_of([&] { to_graphdef_text(graph_from(model_of(expression)), {}); });
  };
  check_says(refusal("while(is_small, doubled, x)"), "runs until a condition fails");
  check_round_trip("while(is_early, next_longer, [0, x])[1]");
  const std::string scan = "scan(add_up, init=zeros([6]), over=x, reverse=true)[1]";
  check_says(refusal(scan), "--dim N=8");
  const Graph graph = graph_from(model_of(scan));
  const Graph exported = read_back(to_graphdef_text(graph, {.dimensions = {{"N", 3}}}));
  CHECK(describe_inputs(exported) == "x: float32[3, 6]");
  const std::vector<Feed> feeds = random_feeds(graph, {}, {{"N", 3}}, 1);
  CHECK(identical(first_result(exported, feeds), first_result(graph, feeds)));
}

TEST_CASE("dimensions without a name stay apart") {
  const Graph graph = graph_from(R"(
inputs: {a: "float32[?, ?]", b: "float32[?, ?]", c: "float32[?]"}
nodes:
  e: mean(a @ b + c) + sum(mean(a, axis=1)) * cast(size(b), float32)
)");
  const std::vector<Feed> feeds =
      feeds_from("{a: [[1, 2, 4]], b: [[1, 2], [3, 4], [5, 6]], c: [1, 8]}");
  CHECK(compare(first_result(through_onnx(graph), feeds), {first_result(graph, feeds)}, {1e-6, 0})
            .value_or("") == "");
}

TEST_CASE("a small GraphDef") {
  const Graph graph = graph_from("{inputs: {x: 'float32[N, 2]'}, nodes: {y: x * 0.5}}");
  CHECK(to_graphdef_text(graph, {}).bytes == R"(node {
  name: "x"
  op: "Placeholder"
  attr { key: "dtype" value { type: DT_FLOAT } }
  attr { key: "shape" value { shape { dim { size: -1 } dim { size: 2 } } } }
}
node {
  name: "y/Const"
  op: "Const"
  attr { key: "dtype" value { type: DT_FLOAT } }
  attr { key: "value" value { tensor { dtype: DT_FLOAT tensor_shape { } float_val: 0.5 } } }
}
node {
  name: "y"
  op: "Mul"
  input: "x"
  input: "y/Const"
  attr { key: "T" value { type: DT_FLOAT } }
}
versions { producer: 27 }
)");
}

TEST_CASE("what cannot be exported is named") {
  check_says(refusal_of("{variables: {w: 1.0}, nodes: {e: w * 2}}"),
             "cannot export 'w': it is a variable");
  check_says(refusal_of("{variables: {w: 1.0}, nodes: {e: 'assign(w, 2)'}, outputs: [e]}"),
             "it assigns to the variable 'w'");
  check_says(refusal_of("{inputs: {x: float32}, nodes: {e: x * 2}}"),
             "cannot export 'x': the input has no rank");
  check_says(refusal_of(model_of("x + uniform([6])")),
             "cannot export 'e': it draws random numbers");
  check_says(refusal_of(model_of("sum(x, axis=argmax(y[0, :2]))")),
             "cannot export 'e': its form depends on the data");
  // Each has another rank, or other steps, at other sizes.
  for (const std::string expression : {"squeeze(x)", "cond(N > 9, x, x[0])", "unstack(x)[0]"}) {
    INFO(expression);
    const Error error = refusal_of(model_of(expression));
    check_says(error, "cannot export 'e'");
    check_says(error, "--dim N=8");
  }
}

}  // namespace
}  // namespace tsrun
