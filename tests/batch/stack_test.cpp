#include <doctest/doctest.h>

#include "tests/ops/declared_examples.h"
#include "tests/ops/examples.h"
#include "tools/batch/column.h"

using namespace tsrun;

namespace {

/// Stacks that many rows of random values, and checks that each has the bits that it has alone.
/// Returns false if the model cannot be stacked.
bool check_stacked(const std::string& model, std::int64_t rows = 3) {
  INFO(model);
  Loaded loaded(model);
  Session& session = loaded.session();
  const std::vector<Fetch> fetches = default_fetches(loaded.graph());
  std::vector<Feed> feeds = random_feeds(loaded.graph(), {}, {}, 0);
  if (!session.row_bytes(feeds, fetches, 0)) return false;

  std::vector<batch::Column> columns;
  columns.reserve(feeds.size());
  for (const Feed& feed : feeds) columns.emplace_back(feed.literal.tensor.type());
  std::vector<std::vector<NamedTensor>> alone;
  Tensor steps({DType::Int64, {rows}});
  for (std::int64_t row = 0; row < rows; ++row) {
    feeds = random_feeds(loaded.graph(), {}, {}, row);
    for (std::size_t i = 0; i < feeds.size(); ++i) columns[i].add(feeds[i].literal.tensor);
    session.set_step(steps.elements<std::int64_t>()[row] = row + 3);
    alone.push_back(loaded.run(feeds));
  }
  for (std::size_t i = 0; i < feeds.size(); ++i)
    feeds[i].literal = {columns[i].take(0, rows, rows)};
  const std::vector<NamedTensor> stacked = session.run_rows(feeds, fetches, 0, steps).value();
  int differences = 0;
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::size_t i = 0; i < stacked.size(); ++i)
      differences += identical(row_of(stacked[i].tensor, row), alone[row][i].tensor) ? 0 : 1;
  }
  CHECK(differences == 0);
  return true;
}

std::string model_of(const std::string& inputs, const std::string& expression,
                     const std::string& definitions = "") {
  return cat("inputs:\n", inputs, "\n", definitions, "\nnodes:\n  y: |\n    ", expression,
             "\noutputs: [y]\n");
}

const std::string some_inputs = "  x: float32[N, 4]\n  ids: int32[N, 3]";
const std::string some_functions = R"(
functions:
  cell(h, row): [tanh(h * row + 1), h + row]
  tally(count, row): [count + 1, row * count]
  is_early(i, v): i < 3
  is_small(i, v): sum(abs(v)) < 100
  doubled(i, v): [i + 1, v * 2 + 1]
)";

}  // namespace

TEST_CASE("what would mix the rows of a batch sees one row when stacked") {
  for (const char* expression :
       {"x - mean(x, axis=0)", "x / cast(N, float32)", "x + cast(range(N), float32)[:, None]",
        "x + random_normal(shape(x))", "dropout(x, rate=0.5)", "transpose(x) @ x", "x[0]",
        "cumsum(x, axis=0)", "softmax(x, axis=0)", "concat([x, x * 2], axis=0)", "[1, 2]"})
    CHECK(check_stacked(model_of(some_inputs, expression)));
}

TEST_CASE("rows are stacked through indexing, sorting, loops, gradients and host calls") {
  for (const char* expression :
       {"gather([[1.0, 2], [3, 4], [5, 6]], ids)", "gather([[1.0, 2], [3, 4]], ids, axis=1)",
        "gather(x, ids, axis=1)", "x[:, [2, 0]]", "top_k(x, k=2)",
        "cast(join([gather(['1', '2'], ids), gather(['0', '5'], ids)]), int32)", "[[1.0], [2]] @ x",
        "gradient(sum(square(gather(x, ids, axis=1))), x)",
        "gradient(sum(square(avg_pool(reshape(tile(x, [1, 4]), [1, 4, 4, 1]), 2, 1, 'VALID'))), x)",
        "scan(cell, init=0.0, over=x[0])", "scan(tally, init=0.0, over=x[0])",
        "scan(cell, init=x, over=[1.0, 2, 3])", "while(is_early, doubled, [0, x])",
        "check_numerics(x)"})
    CHECK_MESSAGE(check_stacked(model_of(some_inputs, expression, some_functions)), expression);
}

TEST_CASE("rows that take their own ways, or print, are not stacked") {
  for (const char* expression : {"cond(sum(x) > 0, x * 2, x + 1)", "print(x)", "where(x > 0)",
                                 "while(is_small, doubled, [0, x])"})
    CHECK_FALSE(check_stacked(model_of(some_inputs, expression, some_functions)));
}

TEST_CASE("the examples of the ops give the same bits stacked and alone") {
  const std::string inputs =
      "  m: float32[2, 3]\n  cube: int32[2, 2, 3]\n  line: float32[1, 5, 1]\n"
      "  image: float32[1, 3, 3, 1]";
  int stacked = 0;
  for (const auto* examples : all_examples) {
    for (const Example& example : *examples) {
      const std::string model = model_of(inputs, example.expression);
      try {
        Loaded(model).plan();
      } catch (const Error&) {
        continue;  // It needs other definitions, or other values.
      }
      stacked += check_stacked(model) ? 1 : 0;
    }
  }
  for (const Op* op : ops_with_plain_examples()) {
    // The last bit of a constant's softmax depends on whether it runs as one fused loop.
    if (op->name == "softmax") continue;
    stacked += check_stacked(model_of(inputs, cat(op->example.expression))) ? 1 : 0;
  }
  CHECK(stacked > 450);
}

TEST_CASE("sums and products have the same bits in a batch of any size") {
  // In float64 any change in the order of a sum shows.
  const std::string inputs = "  x: float64[N, 700]\n  s: float64[N]\n  i: int32[N]";
  const std::string weights =
      "constants:\n  w: cast(random_normal([700, 37]), float64)" + some_functions;
  for (const char* expression :
       {"x @ w", "x @ w[:, :1]", "w[:5, :5] @ reshape(x, [5, 140])", "tanh(x) @ transpose(x)",
        "cast(x, float32) @ cast(w, float32)", "sum(exp(x))", "sum(s * w[:, 0])",
        "sum(sin(x)[:, :, None] * w, axis=1)", "sum(sin(x)[:, None, :] * transpose(w), axis=2)",
        "sum(sin(x)[:, :, None] * w)", "mean(reshape(exp(x), [7, 10, 10]), axis=[0, 2])",
        "sum(transpose(reshape(exp(x), [100, 7])), axis=1)", "softmax(x)",
        "sum(gather(w, i, axis=1))", "sum(scan(cell, init=s[0], over=x[0] / 3)[1])",
        "sum(sin(reshape(x, [100, 7]) + s)[:, :, None] * w[0], axis=[0, 1])"}) {
    for (const std::int64_t rows : {2, 7, 130})
      CHECK(check_stacked(model_of(inputs, expression, weights), rows));
  }
}

TEST_CASE("a quantised layer is one of integers in a batch of any size") {
  const std::string layer = R"yaml(
constants:
  w: quantize(random_normal([3, 3, 16, 16]), 0.03, dtype=int8)
functions:
  rounded(y): dequantize(quantize(y, 0.037, cast(99, uint8)), 0.037, cast(99, uint8))
)yaml";
  CHECK(check_stacked(model_of("  x: float32[N, 12, 12, 16]",
                               "conv2d(rounded(x), dequantize(w, 0.011), padding=SAME)", layer),
                      3));
}
