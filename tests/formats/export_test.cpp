#include "formats/export/export.h"

#include <doctest/doctest.h>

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
)";

std::string model_of(const std::string& expression) {
  return cat(open_inputs, "nodes:\n  e: ", json_string(expression), "\n");
}

Graph read_back(const std::string& bytes) {
  const TempDir folder;
  return require_valid(read_model(folder.write("exported", bytes))).graph;
}

Graph through_onnx(const Graph& graph, const ExportOptions& options = {}) {
  return read_back(to_onnx(graph, options));
}

Tensor first_result(const Graph& graph, std::vector<Feed> feeds) {
  std::erase_if(feeds, [&](const Feed& feed) { return !graph.find(feed.name); });
  return Session(graph, shared_context(), {.placement = {"cpu"}}).run(feeds, {{"e"}}).at(0).tensor;
}

void check_round_trip(const std::string& expression) {
  INFO(expression);
  const Graph graph = graph_from(model_of(expression));
  const std::array exports = {through_onnx(graph), read_back(to_graphdef_text(graph, {}))};
  for (const Ints& sizes : {Ints{1, 1, 1, 1}, Ints{2, 3, 5, 4}, Ints{7, 2, 2, 9}}) {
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
  const std::string text = to_graphdef_text(graph_from(model_of(expression)), {});
  return text.find(cat("op: \"", op, "\"")) != std::string::npos;
}

TEST_CASE("exported shapes follow the open dimensions") {
  for (const char* expression :
       {"softmax(x @ transpose(y))", "mean(v, axis=[1, 2]) * (N / M)", "shape(v)", "x[::2, ::-1]",
        "x[-1] + y[0]", "reshape(concat([x, y]), [-1, 2])", "tile(x, [2, 2])", "eye(N) @ x",
        "pad(x, [[1, 2], [0, 1]])", "y[argmax(x @ transpose(y), axis=1)]", "sort(x, axis=0)",
        "cond(sum(x) > 0, x * 2, -x)", "x % 0.75", "gradient(sum(square(x[:, ::2])), x)"}) {
    check_round_trip(expression);
  }
}

TEST_CASE("exported windows give the same results") {
  for (const char* expression :
       {"conv2d(v, w([3, 3, 4, 5]), 2, [[1, 1], [1, 1]])", "conv2d(v, w([3, 2, 2, 6]), 1, 'SAME')",
        "depthwise_conv2d(v, w([3, 3, 4, 2]), 1, 'SAME')", "max_pool2d(v, 3, 1, 'SAME')",
        "avg_pool2d(v, 3, 1, 'SAME')",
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

TEST_CASE("an export keeps defaults and both branches, and drops checks") {
  const Graph exported = through_onnx(graph_from(R"(
inputs:
  x: float32[N]
  twice: {type: "bool[]", default: true}
nodes:
  e: cond(twice, check_numerics(x) * 2, x)
)"));
  CHECK(summary(first_result(exported, feeds_from("x: [1, .inf]"))) ==
        R"(float32[2] [2.0, "inf"])");
  CHECK(summary(first_result(exported, feeds_from("{x: [3], twice: false}"))) ==
        "float32[1] [3.0]");
}

TEST_CASE("a loop is exported once its trips are fixed") {
  const std::string model = model_of("scan(add_up, init=zeros([6]), over=x)[0]");
  check_says(refusal_of(model), "--dim N=8");
  const Graph graph = graph_from(model);
  const Graph exported = through_onnx(graph, {.dimensions = {{"N", 3}}});
  CHECK(describe_inputs(exported) == "x: float32[3, 6]");
  const std::vector<Feed> feeds = random_feeds(graph, {}, {{"N", 3}}, 1);
  CHECK(identical(first_result(exported, feeds), first_result(graph, feeds)));
}

TEST_CASE("dimensions without a name are tied only where the model needs it") {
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
  CHECK(to_graphdef_text(graph, {}) == R"(node {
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
  check_says(refusal_of(model_of("where(x > 0)")), "depends on the data");
  // Each would be right at the sizes that are tried first, and wrong at others.
  for (const std::string expression :
       {"mean(x[:5])", "x[:200]", "max_pool2d(v, 3, 2, 'SAME')", "squeeze(x)"}) {
    INFO(expression);
    const Error error = refusal_of(model_of(expression));
    check_says(error, "cannot export 'e'");
    check_says(error, "--dim N=8");
  }
}

}  // namespace
}  // namespace tsrun
