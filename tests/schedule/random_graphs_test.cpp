// Seeded random graphs must give, on both back ends, the results of an unoptimised float64 run.

#include <doctest/doctest.h>

#include <numeric>
#include <random>
#include <set>

#include "core/scoped_value.h"
#include "tests/support/evaluate.h"
#include "tests/support/nvidia_driver.h"
#include "tests/support/sanitizers.h"
#include "tools/test/compare.h"

using namespace tsrun;

namespace {

constexpr std::string_view functions = R"yaml(
functions:
  highest(so_far, row): maximum(so_far, row)
  goes_on(count, v): count < 3
  turn(count, v): '[count + 1, 1 - v]'
)yaml";

/// Integer graphs are exact, so they can hold jumps such as argmax. Float graphs stay smooth and
/// bounded, so that rounding errors cannot grow.
class RandomGraph {
 public:
  RandomGraph(unsigned seed, bool is_float) : engine_(seed), is_float_(is_float) {
    input(random_shape());
    for (int i = 0, count = between(4, 24); i < count; ++i) grow();
  }

  std::string text() const { return cat(functions, "inputs:\n", inputs_, "nodes:\n", nodes_); }

 private:
  struct Made {
    std::string name;
    Shape shape;
  };

  int between(std::int64_t low, std::int64_t high) {
    return static_cast<int>(low + engine_() % (high - low + 1));
  }
  std::string one_of(const std::vector<std::string>& choices) {
    return choices[between(0, std::ssize(choices) - 1)];
  }
  std::string dtype() const { return is_float_ ? "float32" : "int32"; }

  Shape random_shape() {
    constexpr std::array sizes = {1, 2, 3, 4, 6, 8, 12, 33, 70, 1100};
    Shape shape;
    for (int axis = between(1, 4); axis > 0; --axis) {
      const int size = sizes[between(0, sizes.size() - 1)];
      shape.push_back(element_count(shape) * size <= 40'000 ? size : 2);
    }
    return shape;
  }

  Made input(const Shape& shape) {
    const std::string name = cat("x", made_.size());
    inputs_ += cat("  ", name, ": float32", shape, "\n");
    return add(is_float_ ? name : cat("cast(", name, " * 8, int32)"), shape);
  }

  Made add(const std::string& expression, const Shape& shape) {
    made_.push_back({cat("n", made_.size()), shape});
    nodes_ += cat("  ", made_.back().name, ": \"", expression, "\"\n");
    return made_.back();
  }

  /// An earlier value or a new input that broadcasts with `x`.
  Made partner(const Made& x) {
    Made earlier = made_[between(0, std::ssize(made_) - 1)];
    if (earlier.shape == x.shape) return earlier;
    Shape shape(x.shape.begin() + between(0, std::ssize(x.shape)), x.shape.end());
    for (std::int64_t& size : shape) size = between(0, 3) == 0 ? 1 : size;
    return input(shape);
  }

  void grow() {
    const Made x =
        made_[between(std::max<std::int64_t>(std::ssize(made_) - 3, 0), std::ssize(made_) - 1)];
    const int choice = x.shape.empty() ? between(0, 3) : between(0, 17);
    const int axis = x.shape.empty() ? 0 : between(0, std::ssize(x.shape) - 1);
    switch (choice) {
      case 0: return unary(x);
      case 1:
      case 2:
      case 3: return binary(x);
      case 4: return transpose(x);
      case 5:
      case 6: return reshape(x);
      case 7: return slice(x, axis);
      case 8: return reduce(x, axis);
      case 9: return multiply(x);
      case 10: return lengthen(x, axis);
      case 11: return gather(x, axis);
      case 12: return scatter(x);
      case 13: return slide(x);
      case 14: return run_along(x, axis);
      case 15: return branch(x);
      case 16: return loop(x);
      default: add(cat(x.name, " + cast(range(", x.shape.back(), ") % 3, ", dtype(), ")"), x.shape);
    }
  }

  void unary(const Made& x) {
    const std::string op = is_float_ ? one_of({"tanh", "sigmoid", "sin", "abs", "-"})
                                     : one_of({"abs", "-", "~", "square", "sign"});
    add(cat(op, "(", x.name, ")"), x.shape);
  }

  void binary(const Made& x) {
    const Made y = partner(x);
    const std::string a = x.name;
    const std::string b = y.name;
    add(one_of({cat(a, " + ", b), cat(b, " - ", a), cat("maximum(", a, ", ", b, ")"),
                is_float_ ? cat("tanh(", a, " * ", b, ")")
                          : cat("where(", a, " < ", b, ", ", a, " * ", b, ", ", b, " // 3)")}),
        x.shape);
  }

  void transpose(const Made& x) {
    Ints order(x.shape.size());
    std::iota(order.begin(), order.end(), 0);
    for (std::size_t i = 1; i < order.size(); ++i) std::swap(order[i], order[between(0, i)]);
    Shape shape;
    for (const std::int64_t axis : order) shape.push_back(x.shape[axis]);
    add(cat("transpose(", x.name, ", ", order, ")"), shape);
  }

  void reshape(const Made& x) {
    Shape shape(between(1, 4), 1);
    for (std::int64_t rest = element_count(x.shape), factor = 2; rest > 1;) {
      if (rest % factor != 0) {
        ++factor;
      } else {
        shape[between(0, std::ssize(shape) - 1)] *= factor;
        rest /= factor;
      }
    }
    add(cat("reshape(", x.name, ", ", shape, ")"), shape);
  }

  void slice(const Made& x, int axis) {
    const int start = between(0, x.shape[axis] - 1);
    const int step = between(1, 3) * (between(0, 1) == 0 ? 1 : -1);
    Shape shape = x.shape;
    shape[axis] = divide_up(step > 0 ? shape[axis] - start : start + 1, std::abs(step));
    add(cat(x.name, "[", join(std::vector<std::string>(axis, ":,"), ""), start, "::", step, "]"),
        shape);
  }

  void reduce(const Made& x, int axis) {
    Ints axes;
    Shape shape;
    const bool keeps = between(0, 1) == 1;
    for (std::int64_t i = 0; i < std::ssize(x.shape); ++i) {
      const bool reduces = i == axis || between(0, 3) == 0;
      if (reduces) axes.push_back(i);
      if (keeps || !reduces) shape.push_back(reduces ? 1 : x.shape[i]);
    }
    const std::string op = is_float_ ? one_of({"mean", "max", "min"})
                                     : one_of({"sum", "prod", "max", "argmax", "argmin"});
    const Made result = add(cat("cast(", op, "(", x.name, ", axis=", axes,
                                ", keepdims=", keeps ? "true" : "false", "), ", dtype(), ")"),
                            shape);
    if (keeps) add(cat(x.name, " - ", result.name), x.shape);
  }

  void multiply(const Made& x) {
    const std::int64_t k = x.shape.back();
    Shape shape = x.shape;
    shape.back() =
        between(1, std::clamp<std::int64_t>(100'000 * k / element_count(x.shape), 1, 40));
    const bool transposed = between(0, 1) == 1;
    Shape right = transposed ? Shape{shape.back(), k} : Shape{k, shape.back()};
    if (x.shape.size() > 2 && between(0, 1) == 1) right.insert(right.begin(), *(x.shape.end() - 3));
    add(cat("matmul(", x.name, ", ", input(right).name,
            ", transpose_b=", transposed ? "true" : "false", ")", is_float_ ? cat(" / ", k) : ""),
        shape);
  }

  void lengthen(const Made& x, int axis) {
    if (element_count(x.shape) > 50'000) return;
    Shape shape = x.shape;
    shape[axis] *= 2;
    Ints multiples(shape.size(), 1);
    multiples[axis] = 2;
    std::vector<std::string> paddings(shape.size(), "[0, 0]");
    paddings[axis] = cat("[1, ", x.shape[axis] - 1, "]");
    add(one_of({cat("tile(", x.name, ", ", multiples, ")"),
                cat("concat([", x.name, ", -", x.name, "], axis=", axis, ")"),
                cat("pad(", x.name, ", [", join(paddings), "])")}),
        shape);
  }

  void gather(const Made& x, int axis) {
    Ints indices(between(1, std::min<std::int64_t>(2 * x.shape[axis], 5)));
    for (std::int64_t& index : indices) index = between(0, x.shape[axis] - 1);
    Shape shape = x.shape;
    shape[axis] = std::ssize(indices);
    add(cat("gather(", x.name, ", ", indices, ", axis=", axis, ")"), shape);
  }

  void scatter(const Made& x) {
    Ints rows(x.shape[0]);
    for (std::int64_t& row : rows) row = between(0, x.shape[0] - 1);
    const std::string op = one_of({"update", "add", "max", "min"});
    add(cat("tensor_scatter_nd_", op, "(", x.name, ", reshape(", rows, ", [-1, 1]), -", x.name,
            ")"),
        x.shape);
  }

  /// Pools over the last axis, or spreads over it as the gradient of a pooling does.
  void slide(const Made& x) {
    const std::string rows = cat("reshape(", x.name, ", [-1, ", x.shape.back(), ", 1])");
    const std::string window = cat(", ", between(2, 4), ", strides=1, padding='SAME')");
    const int choice = is_float_ ? between(0, 2) : 0;
    const std::string pooled = cat(choice == 0 ? "max_pool(" : "avg_pool(", rows, window);
    add(choice == 2 ? cat("gradient(", pooled, ", ", x.name, ", grad_ys=", rows, ")")
                    : cat("reshape(", pooled, ", ", x.shape, ")"),
        x.shape);
  }

  void run_along(const Made& x, int axis) {
    const std::string op = one_of({"cumsum", "cummax", "cummin", "sort"});
    // No float graph reaches the threshold, so it makes no jump.
    const std::string leaf =
        cat("cast(tree_ensemble(", x.name, ", [0], [", x.shape.back() - 1, "], [",
            is_float_ ? 1e9 : 0.5, "], [-1], [-2], [0, 1]), ", dtype(), ")");
    const std::string call = cat(op, "(", x.name, " + ", leaf, ", axis=", axis, ")");
    add(is_float_ && op == "cumsum" ? cat(call, " / ", x.shape[axis]) : call, x.shape);
  }

  void branch(const Made& x) {
    const std::string flag = cat("max(", input({3}).name, ") > 1");
    const Made chosen = add(cat("cond(", flag, ", -", x.name, ", abs(", x.name, "))"), x.shape);
    nodes_ += cat("  checked_", chosen.name, ": {expr: ", chosen.name, ", after: 'assert(", x.name,
                  " == ", x.name, ")'}\n");
  }

  void loop(const Made& x) {
    if (x.shape[0] <= 70 && between(0, 1) == 0) {
      add(cat("scan(highest, over=", x.name, ", init=-", x.name, "[0])[1]"), x.shape);
    } else {
      add(cat("while(goes_on, turn, [0, ", x.name, "])[1]"), x.shape);
    }
  }

  std::mt19937_64 engine_;
  bool is_float_;
  std::vector<Made> made_;
  std::string inputs_;
  std::string nodes_;
};

/// The places in the variant Primitive of those that have run.
using Seen = std::set<std::size_t>;

void check_against_float64(unsigned seed, SessionOptions options, Seen& seen,
                           Context& context = shared_context()) {
  const std::string text = RandomGraph(seed, seed % 2 == 1).text();
  INFO("seed ", seed, " on ", options.placement.device, ":\n", text);
  Loaded reference(text, shared_context(),
                   {.placement = {"cpu"}, .optimize = false, .precision = Precision::Float64});
  const std::vector<Feed> feeds = random_feeds(reference.graph(), {}, {}, seed);
  const std::vector<NamedTensor> want = reference.run(feeds);
  options.on_new_plan = [&](const Plan& plan) {
    for (const Instruction& one : plan.program().instructions) seen.insert(one.primitive.index());
  };
  const std::vector<NamedTensor> got = Loaded(text, context, options).run(feeds);
  REQUIRE(got.size() == want.size());
  for (std::size_t i = 0; i < got.size(); ++i) {
    INFO(got[i].name);
    const Tensor rounded = convert({want[i].tensor}, got[i].tensor.dtype());
    CHECK(compare(got[i].tensor, {rounded}, {1e-5, 2e-5}).value_or("") == "");
  }
}

void check_all_primitives_ran(Seen seen) {
  // No plan has these.
  seen.insert({Primitive(prim::Placeholder()).index(), Primitive(prim::Mark()).index()});
  // These graphs have fixed sizes.
  seen.insert({Primitive(prim::Size()).index(), Primitive(prim::Bind()).index(),
               Primitive(prim::Check()).index()});
  for (std::size_t primitive = 0; primitive < std::variant_size_v<Primitive>; ++primitive)
    CHECK_MESSAGE(seen.contains(primitive), "no graph has primitive ", primitive);
}

}  // namespace

TEST_CASE("random graphs of all primitives are right on the CPU") {
  Seen seen;
  for (unsigned seed = 0; seed < seeds(2000); ++seed)
    check_against_float64(seed, {.placement = {"cpu"}}, seen);
  check_all_primitives_ran(seen);
}

TEST_CASE("random graphs of all primitives are right on OpenCL, fused or not") {
  Seen seen;
  for (unsigned seed = 0; seed < 20; ++seed)
    check_against_float64(seed, {.placement = {"opencl"}}, seen);
  for (unsigned seed = 0; seed < 2; ++seed)
    check_against_float64(seed, {.placement = {"opencl"}, .optimize = false}, seen);
  check_all_primitives_ran(seen);
}

TEST_CASE("random graphs are right on OpenCL when their kernels share launches") {
  const ScopedValue changed(opencl::cl(), nvidia_driver(ampere));
  Context context;
  Seen seen;
  for (unsigned seed = 20; seed < (has_gpu() ? 80 : 32); ++seed) {
    check_against_float64(seed,
                          {.placement = {.device = "opencl", .expected_runs = 100},
                           .open_sizes = seed % 4 < 2 ? OpenSizes::None : OpenSizes::All},
                          seen, context);
  }
}

TEST_CASE("the number of threads changes no bit") {
  Context one({.threads = 1});
  Context five({.threads = 5});
  const std::string large = R"(
inputs: {x: 'float32[1500, 700]'}
nodes:
  a: sum(sin(x))
  b: sum(x, axis=0)
  c: softmax(x @ transpose(x[:300]))
)";
  for (unsigned seed = 1; seed < 200; seed += 2) {
    const std::string text = seed == 1 ? large : RandomGraph(seed, true).text();
    Loaded serial(text, one, {.placement = {"cpu"}});
    const std::vector<Feed> feeds = random_feeds(serial.graph(), {}, {}, seed);
    const auto want = serial.run(feeds);
    const auto got = Loaded(text, five, {.placement = {"cpu"}}).run(feeds);
    for (std::size_t i = 0; i < got.size(); ++i)
      CHECK_MESSAGE(identical(got[i].tensor, want[i].tensor), text);
  }
}
