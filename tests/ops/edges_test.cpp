// Where TensorFlow's result is not the obvious one, and what bad arguments give.

#include <doctest/doctest.h>

#include "tests/support/command.h"
#include "tests/support/evaluate.h"

using namespace tsrun;

namespace {

void check_refused(const std::string& expression, int code, std::string_view message,
                   const std::string& device = "cpu") {
  INFO(device, ": ", expression);
  const Outcome outcome = tsrun_with({"eval", expression, "-d", device});
  CHECK(outcome.code == code);
  check_contains(outcome.err, message);
}

}  // namespace

TEST_CASE("edge cases give TensorFlow's results") {
  check_examples(
      {{"in_top_k([2, -1, 0, 0], [[1.0, 0], [1, 0], [1, nan], [1, -inf]], 2)", "bool",
        "[false, false, false, false]"},
       {"in_top_k([0], zeros([1, 0]), 1)", "bool", "[false]"},
       {"unsorted_segment_max(ones([1], float16), [1], 2)", "float16", "[-65504, 1]"},
       {"unsorted_segment_min(ones([1], float64), [-1], 1)", "float64", "[1.7976931348623157e308]"},
       {"is_finite(unsorted_segment_min(ones([1], bfloat16), [-1], 1))", "bool", "[true]"},
       {"unsorted_segment_sum([nan, 1], [-1, 0], 1)", "float32", "[1]"},
       {"scatter_nd([[0], [0]], [true, false], [2])", "bool", "[true, false]"},
       {"unique([nan, 0, nan, -0.0])[1]", "int32", "[0, 1, 2, 1]"},
       {R"(resize([[[1], [2]]], [1, 41], "nearest")[0, 19:22, 0])", "int32", "[1, 1, 2]"},
       {"shape(conv1d(ones([2, 3, 1]), ones([4, 1, 5])))", "int32", "[2, 0, 5]"},
       {"avg_pool(ones([1, 1, 1]), 1, 1, 1)[0, :, 0]", "float32", "[0, 1, 0]"}},
      "cpu");
}

TEST_CASE("gradients at ties, at zeros and in the tails are TensorFlow's") {
  const std::vector<Example> examples = {
      {"gradient([relu(zero), relu6(zero + 6), hard_sigmoid(zero + 3)], zero)", "float32", "[0]"},
      {"gradient(selu(zero), zero)", "float32", "[1.050701]"},
      {"gradient(leaky_relu(zero), zero)", "float32", "[0.2]"},
      {"gradient(softplus(zero), zero)", "float32", "[0.5]"},
      {"gradient(gelu(far, approximate=true), far)", "float32", "[0, 1]"},
      {"gradient(max_pool(tied[None, :, None], 3), tied)", "float32", "[1, 0, 0]"},
      {"gradient(top_k(tied, 1)[0], tied)", "float32", "[1, 0, 0]"},
      {"gradient(unsorted_segment_max(tied, [0, 0, -1], 1), tied)", "float32", "[0.5, 0.5, 0]"}};
  for (const std::string& device : back_ends)
    check_examples(examples, device,
                   "constants: {zero: [0.0], far: [-50.0, 50], tied: [2.0, 2, 2]}");
}

TEST_CASE("sorts, running sums and scatters that take several passes") {
  // 7919 is prime, so the keys are a permutation.
  const std::vector<Example> examples = {
      {"all(sort(keys) == range(100000))", "bool", "true"},
      {"all(argsort(range(1000) % 2) == concat([range(0, 1000, 2), range(1, 1000, 2)]))", "bool",
       "true"},
      {"cumsum(cast(keys, int64))[-1]", "int64", "4999950000"},
      {"all(cumsum(keys * 0 + 1, exclusive=true) == range(100000))", "bool", "true"},
      {"unsorted_segment_sum(range(1000), range(1000) % 2, 2)", "int32", "[249500, 250000]"}};
  for (const std::string& device : back_ends)
    check_examples(examples, device, "constants:\n  keys: range(100000) * 7919 % 100000");
}

TEST_CASE("batch_norm moves its variables only in training") {
  Loaded model(R"(
variables: {centre: [0.0], spread: [1.0]}
inputs: {training: "bool[]"}
nodes:
  y: batch_norm([[2.0], [6]], centre, spread, training=training, momentum=0.75, epsilon=0)
  both: concat([centre, spread])
)");
  CHECK(model.fetch("y", "training: false") == "float32[2, 1] [[2.0], [6.0]]");
  CHECK(model.fetch("y", "training: true") == "float32[2, 1] [[-1.0], [1.0]]");
  CHECK(model.fetch("both") == "float32[2] [1.0, 1.75]");
}

TEST_CASE("a bad argument is named") {
  const std::vector<std::pair<std::string, std::string>> refusals = {
      {"in_top_k([0, 1, 1], ones([2, 2]), 1)", "'targets' of in_top_k must have the shape [2]"},
      {"scatter_nd([[0]], [1, 2], [2])", "'updates' of scatter_nd must have the shape [1]"},
      {"unsorted_segment_sum([1, 2], [0, 1, 1], 2)", "must have the leading axes of the data [2]"},
      {"unsorted_segment_sum([1], [0], [2, 2])", "must be one integer"},
      {"one_hot([0], -1)", "'depth' of one_hot must not be negative"},
      {"one_hot([0], 2, [1, 2])", "'on_value' of one_hot must be a scalar"},
      {"dynamic_partition([1], [0], 0)", "must be from 1 to"},
      {"dynamic_partition([1], [0], 2147483647)", "must be from 1 to"},
      {"resize(ones([2, 2, 1]), [2147483647, 1])", "'size' of resize must be at most"},
      {R"(conv1d_transpose(ones([1, 1, 1]), ones([1, 1, 1]), padding=3))", "'padding' of"},
      {"conv2d(ones([1, 2, 2, 3]), ones([1, 1, 2, 1]))", "channel sizes 3 and 2 differ"},
      {"max_pool(ones([1, 2, 1]), 0)", "must be positive"},
      {"mse([1, 2], [[1.0], [2]])", "must have the shape [2, 1]"},
      {"top_k([1, 2], 3)", "'k' of top_k is 3"},
      {R"(einsum("ij,jk", [ones([1, 2]), ones([3, 1])]))", "sizes 2 and 3"}};
  for (const auto& [expression, message] : refusals) check_refused(expression, 2, message);
}

TEST_CASE("a bad index is a failure while running") {
  for (const std::string& device : back_ends) {
    check_refused("unsorted_segment_sum([1, 2], [0, 2], 2)", 3,
                  "index 2 is out of range for an axis of size 2", device);
    check_refused("invert_permutation([1, 1])", 3, "an index stands twice", device);
  }
  check_refused("scatter_nd([[0, 2]], [1], [2, 2])", 3, "index 2 is out of range");
  check_refused("dynamic_partition([1], [2], 2)[0]", 3, "index 2 is out of range");
}
