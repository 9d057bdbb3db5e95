#include <doctest/doctest.h>

#include <complex>
#include <numbers>

#include "tests/support/evaluate.h"

namespace tsrun {
namespace {

std::complex<double> summed_directly(std::span<const float> signal, std::int64_t frequency) {
  const std::int64_t n = std::ssize(signal);
  std::complex<double> sum;
  for (std::int64_t i = 0; i < n; ++i) {
    const double turns = static_cast<double>(i * frequency % n) / static_cast<double>(n);
    sum += static_cast<double>(signal[i]) * std::polar(1.0, -2 * std::numbers::pi * turns);
  }
  return sum;
}

TEST_CASE(
    "rfft is the Fourier sum and irfft undoes it, for lengths with small and with large factors") {
  Loaded model(
      "inputs: {x: 'float32[2, L]'}\nnodes: {y: rfft(x), z: 'irfft(y, L)'}\noutputs: [y, z]");
  std::mt19937_64 engine = engine_for("signal", 1);
  for (const std::int64_t n : {1, 2, 7, 64, 67, 400, 257, 37 * 41, 6 * 263, 4096}) {
    INFO(n);
    const Tensor x = standard_normal({2, n}, engine);
    const std::vector<NamedTensor> results = model.run({{"x", {x}}});
    REQUIRE(results[0].tensor.shape() == Shape{2, n / 2 + 1, 2});
    const Tensor second = row_of(results[0].tensor, 1);
    for (std::int64_t k = n / 2; k >= 0; k -= n / 50 + 1) {
      const std::complex got(second.number_at(2 * k), second.number_at(2 * k + 1));
      CHECK(std::abs(got - summed_directly(x.elements<float>().subspan(n), k)) <
            1e-5 * std::sqrt(n));
    }
    for (std::int64_t i = 0; i < 2 * n; i += n / 50 + 1)
      CHECK(std::abs(results[1].tensor.number_at(i) - x.number_at(i)) < 1e-5);
  }
}

TEST_CASE("the work of rfft grows as n log n, also for a prime") {
  const auto flops = [](std::int64_t n) {
    Loaded model(cat("inputs: {x: 'float32[", n, "]'}\nnodes: {y: rfft(x)}"));
    const Program& program = model.plan().program();
    return cost_of(program, program.usual).flops;
  };
  CHECK(flops(8192) < 16 * flops(1024));
  CHECK(flops(8191) < 16 * flops(1021));
}

}  // namespace
}  // namespace tsrun
