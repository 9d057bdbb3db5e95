#include <random>
#include <set>

#include "tests/kernels/support.h"
#include "tests/support/evaluate.h"
#include "tests/support/sanitizers.h"
#include "tools/test/compare.h"

// Convolutions, poolings and row reductions have kernels of their own. Without optimisation none of
// them is used.

using namespace tsrun;

namespace {

/// A few layers over images, with constant weights.
class RandomNetwork {
 public:
  /// Past the first layer, a smooth one has no kink at which rounding could decide its gradient.
  explicit RandomNetwork(unsigned seed, bool is_smooth = false)
      : engine_(seed), is_smooth_(is_smooth), is_channels_first_(seed % 2 == 0) {
    const bool is_large = seed % 8 < 2;
    const std::int64_t batch = between(1, 3);
    const std::int64_t height = is_large ? between(30, 60) : between(1, 18);
    const std::int64_t width = is_large ? between(30, 60) : between(1, 18);
    smallest_side_ = std::min(height, width);
    channels_ = any_channels();
    const Shape shape = is_channels_first_ ? Shape{batch, channels_, height, width}
                                           : Shape{batch, height, width, channels_};
    text_ = cat("inputs: {h0: 'float32", shape, "'}\nnodes:\n");
    for (std::int64_t count = between(1, 4); count > 0; --count) add_layer();
  }

  const std::string& text() const { return text_; }
  std::string last() const { return cat("h", layers_); }
  /// The input, if there is no convolution.
  const std::string& last_filter() const { return filter_; }
  /// The model, with a gradient whose largest element is 1 as its output.
  std::string with_gradient(const std::string& source) const {
    return cat(text_, "  flat: reshape(", last(), ", [-1])\n",
               "  loss: sum(flat * sin(cast(range(size(flat)), float32)))\n",
               "  slope: gradient(loss, ", source, ")\n",
               "  scaled: slope / (1e-20 + max(abs(slope)))\n");
  }

 private:
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(engine_() % (high - low + 1));
  }
  std::int64_t any_channels() { return between(0, 3) == 0 ? between(1, 5) : between(16, 80); }
  void add(const std::string& formula) { text_ += cat("  h", ++layers_, ": \"", formula, "\"\n"); }

  std::string weights(const Shape& shape, double scale) {
    return cat("reshape(sin(cast(range(", element_count(shape), "), float32) * ", between(11, 97),
               ".37), ", shape, ") * ", fixed(scale, 4));
  }
  std::string per_channel() {
    return weights(is_channels_first_ ? Shape{channels_, 1, 1} : Shape{channels_}, 1);
  }

  /// The size of a window, and the arguments that place it.
  std::pair<Shape, std::string> any_window() {
    const bool is_usual = between(0, 2) > 0;
    const Shape size = is_usual ? Shape{3, 3} : Shape{between(1, 4), between(1, 4)};
    const std::int64_t stride = between(0, 2) == 0 ? 2 : 1;
    const Ints strides = is_usual ? Ints{stride, stride} : Ints{between(1, 3), between(1, 3)};
    const Ints dilations = is_usual ? Ints{1, 1} : Ints{between(1, 2), between(1, 2)};
    const bool is_valid = smallest_side_ >= 7 && between(0, 2) == 0;
    smallest_side_ =
        divide_up(smallest_side_ - (is_valid ? 6 : 0), std::max(strides[0], strides[1]));
    return {size, cat("strides=", strides, ", dilations=", dilations, ", padding='",
                      is_valid ? "VALID" : "SAME", "', data_format='",
                      is_channels_first_ ? "NCHW" : "NHWC", "'")};
  }

  void add_layer() {
    const auto [size, placing] = any_window();
    const std::int64_t kind = layers_ == 0 ? between(0, 5) : between(is_smooth_ ? 1 : 0, 3);
    if (kind == 0) {
      add(cat("max_pool(", last(), ", ", size, ", ", placing, ")"));
    } else if (kind == 1) {
      add(cat("depthwise_conv2d(", last(), ", ", weights({size[0], size[1], channels_, 1}, 0.4),
              ", ", placing, ")"));
    } else {
      const Shape filter = {size[0], size[1], channels_, any_channels()};
      const double scale = 1 / std::sqrt(static_cast<double>(element_count(size) * channels_));
      filter_ = cat("w", layers_);
      text_ += cat("  ", filter_, ": ", weights(filter, scale), "\n");
      add(cat("convolution(", last(), ", ", filter_, ", ", placing, ")"));
      channels_ = filter.back();
    }
    switch (between(is_smooth_ ? 2 : 0, 5)) {
      case 0: return add(cat("relu(", last(), " + ", per_channel(), ")"));
      case 1:
        return add(cat("minimum((", last(), " - ", per_channel(), ") * ", per_channel(), ", 1)"));
      case 2: return add(cat("tanh(", last(), ") + ", last()));
      case 3: return add(cat("softmax(", last(), ", axis=", is_channels_first_ ? 1 : 3, ")"));
      default: return;
    }
  }

  std::mt19937_64 engine_;
  bool is_smooth_;
  bool is_channels_first_;
  std::int64_t channels_;
  std::int64_t smallest_side_;
  int layers_ = 0;
  std::string filter_ = "h0";
  std::string text_;
};

Tensor result_of(const std::string& text, const std::vector<Feed>& feeds, int threads,
                 std::int64_t expected_runs = 1) {
  Context context({.threads = threads});
  return Loaded(text, context, {.placement = {.device = "cpu", .expected_runs = expected_runs}})
      .run(feeds)
      .at(0)
      .tensor;
}

Tensor plain_result_of(const std::string& text, const std::vector<Feed>& feeds) {
  return Loaded(text, "cpu", false).run(feeds).at(0).tensor;
}

/// The kinds of kernel that have windows.
void note_kernels(const std::string& text, std::set<std::string>& seen) {
  Loaded model(text);
  for (const Kernel& kernel : model.plan().schedule().kernels) {
    if (const auto* windows = std::get_if<WindowKernel>(&*kernel.work))
      seen.insert(
          cat(windows->filter ? "depthwise" : "pooling", windows->source ? " of a product" : ""));
    if (describe(kernel).starts_with("convolve")) seen.insert("convolution");
  }
}

}  // namespace

TEST_CASE("networks give the plain result, with the same bits at any number of threads or runs") {
  std::set<std::string> seen;
  for (unsigned seed = 0; seed < 300; ++seed) {
    const std::string text = RandomNetwork(seed).text();
    INFO("seed ", seed, ":\n", text);
    const std::size_t known = seen.size();
    note_kernels(text, seen);
    // A shortened run still takes the first network with each kind of kernel.
    if (seed >= seeds(300) && seen.size() == known) continue;
    const std::vector<Feed> feeds = random_feeds(graph_from(text), {}, {}, seed);
    const Tensor want = plain_result_of(text, feeds);
    cpu::testing::on_every_isa([&] {
      const Tensor got = result_of(text, feeds, 1);
      CHECK(compare(got, {want}, {1e-4, 1e-4}).value_or("") == "");
      CHECK(identical(result_of(text, feeds, 2 + static_cast<int>(seed % 5), 100), got));
    });
  }
  CHECK(join({seen.begin(), seen.end()}) ==
        "convolution, depthwise, depthwise of a product, pooling, pooling of a product");
}

TEST_CASE("OpenCL agrees on networks, and on their gradients") {
  for (unsigned seed = 0; seed < 10; ++seed) {
    const RandomNetwork network(seed, true);
    const std::string text =
        seed % 3 == 1 ? network.with_gradient(network.last_filter()) : network.text();
    INFO("seed ", seed, ":\n", text);
    const std::vector<Feed> feeds = random_feeds(graph_from(text), {}, {}, seed);
    const Tensor got = Loaded(text, "opencl").run(feeds).at(0).tensor;
    CHECK(compare(got, {plain_result_of(text, feeds)}, {1e-4, 1e-4}).value_or("") == "");
  }
}

TEST_CASE("the gradients of networks are the plain ones") {
  for (unsigned seed = 0; seed < seeds(120); ++seed) {
    const RandomNetwork network(seed, true);
    for (const std::string& source : {std::string("h0"), network.last_filter()}) {
      const std::string text = network.with_gradient(source);
      INFO("seed ", seed, ":\n", text);
      const std::vector<Feed> feeds = random_feeds(graph_from(text), {}, {}, seed);
      const Tensor got = result_of(text, feeds, 1);
      CHECK(compare(got, {plain_result_of(text, feeds)}, {1e-4, 1e-4}).value_or("") == "");
      CHECK(identical(result_of(text, feeds, 3), got));
    }
  }
}

TEST_CASE("the gradients of a convolution store no windows, and a deep one is cut into parts") {
  Loaded model(R"(
inputs: {x: 'float32[8, 34, 34, 8]', w: 'float32[3, 3, 8, 8]', g: 'float32[8, 32, 32, 8]'}
nodes:
  slopes: gradient(sum(convolution(x, w) * g), [x, w])
)");
  std::multiset<std::string> formulas;
  for (const Kernel& kernel : model.plan().schedule().kernels) formulas.insert(describe(kernel));
  CHECK(formulas.count("convolve") == 2);
  CHECK(formulas.count("sum") == 1);
  CHECK(formulas.count("fold") + formulas.count("matmul") == 0);
}

TEST_CASE("a convolution has infinities and NaN only where the plain sum does") {
  const std::string text = R"(
inputs: {x: 'float32[2, 12, 12, 16]', w: 'float32[3, 3, 16, 20]'}
nodes:
  y: convolution(x, abs(w) / 64, padding='SAME')
)";
  std::vector<Feed> feeds = random_feeds(graph_from(text), {}, {}, 1);
  auto* x = reinterpret_cast<float*>(feeds.at(0).literal.tensor.data());
  x[(5 * 12 + 5) * 16] = std::numeric_limits<float>::infinity();
  x[(9 * 12 + 2) * 16] = std::numeric_limits<float>::quiet_NaN();
  x[(17 * 12 + 3) * 16] = x[(17 * 12 + 4) * 16] = 3e38F;  // Their sum overflows.
  const Tensor want = plain_result_of(text, feeds);
  CHECK(std::isinf(want.number_at((5 * 12 + 5) * 20)));
  CHECK(compare(result_of(text, feeds, 1), {want}, {1e-3, 1e-4}).value_or("") == "");
}

TEST_CASE("a huge pixel or weight disturbs only the results whose sums it is in") {
  const std::string text = R"(
inputs: {x: 'float32[2, 9, 11, 24]', w: 'float32[3, 3, 24, 70]'}
nodes:
  y: convolution(x, w, padding='SAME')
)";
  for (const float huge : {3e5F, 1e9F, 1e25F}) {
    for (const bool is_in_filter : {false, true}) {
      std::vector<Feed> feeds = random_feeds(graph_from(text), {}, {}, 1);
      const auto x = feeds.at(0).literal.tensor.elements<float>();
      const auto w = feeds.at(1).literal.tensor.elements<float>();
      if (is_in_filter) {
        // The first tap falls on the padding along two edges.
        for (int column = 0; column < 70; column += 3) w[20 * 70 + column] = huge;
      } else {
        // The middle tap, which is the fifth, takes no notice of this channel.
        x[(4 * 11 + 5) * 24 + 20] = huge;
        std::ranges::fill(w.subspan((4 * 24 + 20) * 70, 70), 0);
      }
      const Tensor want = plain_result_of(text, feeds);
      cpu::testing::on_every_isa([&] {
        const Tensor got = result_of(text, feeds, 1);
        CHECK(compare(got, {want}, {1e-3, 2e-4}).value_or("") == "");
        CHECK(identical(got, result_of(text, feeds, 3, 100)));
      });
    }
  }
}

TEST_CASE("a mean is finite though the sum is not, however it is fused") {
  for (const std::string& device : back_ends) {
    check_examples({{"mean(large)", "float32", "2e38"},
                    {"mean(large, axis=0)[:2]", "float32", "[2e38, 2e38]"},
                    {"(large / mean(large, axis=1, keepdims=true))[0, :2]", "float32", "[1, 1]"},
                    {"mean([1e308, 1.6e308] * ones([2], float64))", "float64", "1.3e308"}},
                   device, "constants: {large: 'fill([700, 600], 2e38)'}");
  }
}

TEST_CASE("an image has the same bits in a batch of any size") {
  const auto first_image = [](int batch) {
    const std::string text =
        cat("inputs: {x: 'float32[1, 30, 30, 24]', w: 'float32[3, 3, 24, 40]'}\n",
            "nodes: {y: \"max_pool(convolution(concat([x, tile(-x, [", batch - 1,
            ", 1, 1, 1])]), w), 2)[0]\"}");
    return result_of(text, random_feeds(graph_from(text), {}, {}, 1), 2);
  };
  CHECK(identical(first_image(1), first_image(9)));
}

TEST_CASE("a row is reduced within the kernel that spreads the result over it") {
  for (const std::int64_t columns : {2, 7, 16, 33, 300, 1024, 2500}) {
    for (const char* formula : {"softmax(x * 3)", "log_softmax(x)", "gelu(layer_norm(x))",
                                "softmax(where(x > 1, -1e30, x))"}) {
      const std::string text =
          cat("inputs: {x: 'float32[37, ", columns, "]'}\nnodes: {y: '", formula, "'}");
      INFO(text);
      Loaded model(text);
      CHECK(model.plan().schedule().kernels.size() == 1);
      const std::vector<Feed> feeds = random_feeds(model.graph(), {}, {}, 1);
      cpu::testing::on_every_isa([&] {
        CHECK(compare(result_of(text, feeds, 1), {plain_result_of(text, feeds)}, {1e-5, 1e-6})
                  .value_or("") == "");
      });
    }
  }
}
