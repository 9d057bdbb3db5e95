#include <doctest/doctest.h>

#include <cmath>
#include <set>

#include "ops/registry.h"
#include "tests/ops/gradient_rows.h"
#include "tests/support/evaluate.h"
#include "tests/support/files.h"
#include "tests/support/tensors.h"
#include "tools/test/compare.h"

using namespace tsrun;

namespace {

constexpr std::int64_t point_size = 72;

/// For each row N: fN, a scalar; gN, its gradient; hN, a scalar made of that; and kN, its gradient.
std::string model_of_rows() {
  std::string model = gradient_definitions;
  for (std::size_t i = 0; i < gradient_rows.size(); ++i) {
    model += cat("  r", i, ": ", json_string(gradient_rows[i]), "\n");
    model += cat("  f", i, ": sum(sin(reshape(r", i, ", [-1]) / 4 + cast(range(size(r", i,
                 ")), float64)))\n");
    model += cat("  g", i, ": gradient(f", i, ", p)\n");
    model += cat("  h", i, ": sum(g", i, " * cos(cast(range(72), float64)))\n");
    model += cat("  k", i, ": gradient(h", i, ", p)\n");
  }
  return model;
}

std::vector<NamedTensor> evaluate(Loaded& model, std::string_view prefix, std::int64_t moved = 0,
                                  double distance = 0) {
  std::vector<double> point;
  point.reserve(point_size);
  for (int i = 1; i <= point_size; ++i)
    point.push_back(0.1 + 0.8 * std::fmod(i * i * std::sqrt(3.0), 1.0));
  point[moved] += distance;
  std::vector<Fetch> fetches;
  fetches.reserve(gradient_rows.size());
  for (std::size_t i = 0; i < gradient_rows.size(); ++i) fetches.push_back({cat(prefix, i)});
  model.session().set_step(0);  // For the same random values each time.
  return model.session().run({{"p", {Tensor::of({point_size}, point)}}}, fetches);
}

void check_against_differences(Loaded& model, std::string_view function,
                               std::string_view gradient) {
  constexpr double distance = 1e-6;
  std::vector<std::vector<double>> slopes(gradient_rows.size());
  for (std::int64_t moved = 0; moved < point_size; ++moved) {
    const std::vector<NamedTensor> above = evaluate(model, function, moved, distance);
    const std::vector<NamedTensor> below = evaluate(model, function, moved, -distance);
    for (std::size_t i = 0; i < slopes.size(); ++i) {
      slopes[i].push_back((above[i].tensor.number_at(0) - below[i].tensor.number_at(0)) /
                          (2 * distance));
    }
  }
  const std::vector<NamedTensor> gradients = evaluate(model, gradient);
  for (std::size_t i = 0; i < slopes.size(); ++i) {
    INFO(gradient_rows[i]);
    CHECK(std::ranges::all_of(slopes[i], [](double slope) { return std::isfinite(slope); }));
    CHECK(std::ranges::any_of(slopes[i], [](double slope) { return slope != 0; }));
    CHECK(compare(gradients[i].tensor, {Tensor::of({point_size}, slopes[i])}, {1e-5, 1e-6})
              .value_or("") == "");
  }
}

}  // namespace

TEST_CASE("first and second derivatives match finite differences in float64") {
  for (const bool optimize : {true, false}) {
    Context context;
    Loaded model(model_of_rows(), context, {.placement = {"cpu"}, .optimize = optimize});
    check_against_differences(model, "f", "g");
    check_against_differences(model, "h", "k");
  }
}

TEST_CASE("every op has a row, or is known to have no gradient") {
  std::multiset<std::string> known(ops_without_gradient.begin(), ops_without_gradient.end());
  std::set<std::string> with_rows;
  for (const std::string& row : gradient_rows) with_rows.insert(row.substr(0, row.find('(')));
  known.insert(with_rows.begin(), with_rows.end());
  for (const Op& op : registry().all())
    CHECK_MESSAGE(known.count(std::string(op.name)) == 1, std::string(op.name));
  CHECK(known.size() == registry().all().size());
}

TEST_CASE("gradients where a formula would divide by zero or take a logarithm") {
  const std::string definitions = R"(
constants:
  one_zero: [2.0, 0, 3]
  two_zeros: [0.0, 5, 0]
  bases: [0.0, -2, 0, 2]
  exponents: [2.0, 3, 0, 3]
  tied: [1.0, 3, 3]
  zero: 0
  same: 0
  half: {dtype: float16, data: [1, 2]})";
  for (const std::string& device : back_ends) {
    check_examples(
        {{"gradient(prod(one_zero), one_zero)", "float32", "[0, 6, 0]"},
         {"gradient(prod(two_zeros), two_zeros)", "float32", "[0, 0, 0]"},
         {"gradient(cumprod(one_zero), one_zero)", "float32", "[1, 8, 0]"},
         {"gradient(bases ** exponents, bases)", "float32", "[0, 12, 0, 12]"},
         {"gradient(bases ** exponents, exponents)", "float32", "[0, 0, 0, 5.5451774]"},
         {"gradient(max(tied), tied)", "float32", "[0, 0.5, 0.5]"},
         {"gradient(max_pool1d(tied[None, :, None], 3), tied)", "float32", "[0, 1, 0]"},
         {"gradient(max_pool1d(tied[None, :, None], 2, 1), tied)", "float32", "[0, 2, 0]"},
         {"gradient(gather(tied, [2, 0, 2]) * [1, 2, 4], tied)", "float32", "[2, 0, 5]"},
         {"gradient(tile(tied, [2]), tied)", "float32", "[2, 2, 2]"},
         {"gradient(relu(zero) + abs(zero), zero)", "float32", "0"},
         {"gradient(softplus(zero), zero)", "float32", "0.5"},
         {"gradient(sigmoid_cross_entropy(labels=1, logits=zero), zero)", "float32", "-0.5"},
         {"gradient(cast(half, float64) * 3, half)", "float16", "[3, 3]"},
         {"gradient(cast(cast(tied, int32), float32), tied)", "float32", "[0, 0, 0]"},
         {"gradient(tied * stop_gradient(tied), tied)", "float32", "[1, 3, 3]"},
         {"gradient(tied * tied, tied, [1, 0, 2])", "float32", "[2, 0, 12]"},
         {"gradient([tied, tied * 2], tied)", "float32", "[3, 3, 3]"},
         {"stack(gradient(3 * zero + 5 * same, [zero, same]))", "float32", "[3, 5]"},
         {"gradient(gradient(gradient(tied ** 4, tied), tied), tied)", "float32", "[24, 72, 72]"}},
        device, definitions);
  }
}

TEST_CASE("a gradient tells equal nodes apart, and passes into and out of functions") {
  Loaded model(R"(
inputs: {x: 'float32[]'}
functions:
  slope(of, by): gradient(of, by)
  slope_of_cube(v): gradient(v * v * v, v)
nodes:
  a: x * 2
  b: x * 2
  y: a * 3 + b * b
  by_a: gradient(y, a)
  by_b: slope(y, b)
  by_x: gradient(y, x)
  inner: slope_of_cube(x + 1) + slope_of_cube(2)
  outer: gradient(inner, x)
)");
  CHECK(model.fetch("by_a", "{x: 1}") == "float32[] 3.0");
  CHECK(model.fetch("by_b", "{x: 1}") == "float32[] 4.0");
  CHECK(model.fetch("by_x", "{x: 1}") == "float32[] 14.0");
  CHECK(model.fetch("inner", "{x: 1}") == "float32[] 24.0");
  CHECK(model.fetch("outer", "{x: 1}") == "float32[] 12.0");
  CHECK(model.fetch("by_b", "{x: 1, b: 5}") == "float32[] 10.0");
}

TEST_CASE("a gradient that makes no sense is refused") {
  const auto refusal = [](const std::string& expression) {
    return error_of(
        [&] { Loaded(cat("nodes:\n  x: [1.0, 2]\n  n: [1, 2]\n  g: ", expression)).fetch("g"); });
  };
  check_says(refusal("gradient(x * x, x[0])"), "with respect to a name, not an expression");
  check_says(refusal("gradient(x, n)"), "with respect to a float, and this is int32");
  check_says(refusal("gradient(n, x)"), "only a float has a gradient");
}
