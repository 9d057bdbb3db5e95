#include <random>

#include "kernels/cpu/float_loops.h"
#include "tests/kernels/support.h"

using namespace tsrun::cpu;
using namespace tsrun::cpu::testing;

namespace {

constexpr std::int64_t rows = 6;

/// Each row has its peak in another place. The third is masked in part, and the fourth has a NaN.
std::vector<float> scores(std::int64_t columns) {
  std::mt19937 engine(columns);
  std::normal_distribution<float> normal(0, 3);
  std::vector<float> values(rows * columns);
  for (float& value : values) value = normal(engine);
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t i = 0; i < columns; ++i)
      values[row * columns + i] += 100.0F * static_cast<float>(row % 3);
    values[row * columns + (columns - 1) * row / (rows - 1)] += 12;
  }
  values[2 * columns + columns - 1] = -std::numeric_limits<float>::infinity();
  values[3 * columns] = std::numeric_limits<float>::quiet_NaN();
  return values;
}

void check_row(const float* got, const float* in, std::int64_t columns) {
  const double largest = *std::max_element(in, in + columns);
  double total = 0;
  for (std::int64_t i = 0; i < columns; ++i) total += std::exp(in[i] - largest);
  std::vector<float> alone(columns);
  float_loops().softmax(alone.data(), in, 1, columns);
  std::int64_t wrong = 0;
  for (std::int64_t i = 0; i < columns; ++i) {
    const double expected = std::exp(in[i] - largest) / total;
    const bool is_close =
        std::isnan(expected) ? std::isnan(got[i]) : std::abs(got[i] - expected) <= 4e-6 * expected;
    wrong += is_close && same_value(got[i], alone[i]) ? 0 : 1;
  }
  CHECK(wrong == 0);
}

}  // namespace

TEST_CASE("a row's softmax is right, and has the same bits alone as among others") {
  on_every_isa([] {
    for (const std::int64_t columns : {5, 256, 257, 1000, 1024, 4096, 4097}) {
      INFO("columns ", columns);
      const std::vector<float> in = scores(columns);
      std::vector<float> out(in.size());
      float_loops().softmax(out.data(), in.data(), rows, columns);
      for (std::int64_t row = 0; row < rows; ++row)
        check_row(&out[row * columns], &in[row * columns], columns);
    }
  });
}
