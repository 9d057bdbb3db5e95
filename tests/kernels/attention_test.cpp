#include "kernels/cpu/attention.h"

#include <random>

#include "tests/kernels/support.h"

namespace tsrun::cpu::testing {
namespace {

std::vector<float> normal_floats(std::int64_t count) {
  std::minstd_rand random(count);
  std::vector<float> floats(count);
  for (float& x : floats) x = std::normal_distribution<float>()(random);
  return floats;
}

/// Two heads of queries share their keys and values.
class TwoHeads {
 public:
  explicit TwoHeads(const AttentionForm& own) : form(own) {}

  std::vector<float> run(int threads) const {
    const auto [queries, keys, depth, width] =
        std::array{form.queries, form.keys, form.depth, form.value_depth};
    constexpr DType floats = DType::Float32;
    AttentionShape shape = {{2},
                            form,
                            {floats, 0, {queries * depth, depth, 1}},
                            {floats, 0, {0, 1, depth}},
                            {floats, 0, {0, width, 1}}};
    if (!bias.empty()) shape.adjustments[0] = Strided{floats, 0, {0, keys, 1}};
    if (!mask.empty()) shape.adjustments[1] = Strided{DType::Bool, 0, {0, 0, 1}};
    shape.result = {floats, 0, {queries * width, width, 1}};
    std::vector<float> result(2 * queries * width, 99);
    const auto bytes = [](const auto& elements) {
      return reinterpret_cast<const std::byte*>(elements.data());
    };
    ThreadPool pool(threads);
    run_attention(shape,
                  {bytes(query),
                   bytes(key),
                   bytes(values),
                   {bytes(bias), bytes(mask)},
                   scale,
                   reinterpret_cast<std::byte*>(result.data()),
                   {0, queries}},
                  pool);
    return result;
  }

  void check() const {
    INFO(form.queries, " queries and ", form.keys, " keys");
    std::vector<double> want;
    for (std::int64_t row = 0; row < 2 * form.queries; ++row) add_plain_result(row, want);
    on_every_isa([&] {
      const std::vector<float> got = run(1);
      CHECK(
          std::ranges::equal(got, want, [](double a, double b) { return std::abs(a - b) < 1e-5; }));
      CHECK(same_bits(got, run(3)));
    });
  }

  AttentionForm form;
  std::vector<float> query = normal_floats(2 * form.queries * form.depth);
  std::vector<float> key = normal_floats(form.keys * form.depth + 1);
  std::vector<float> values = normal_floats(form.keys * form.value_depth + 2);
  std::vector<float> bias;
  std::vector<std::uint8_t> mask;
  double scale = 0.3;

 private:
  void add_plain_result(std::int64_t row, std::vector<double>& results) const {
    const std::int64_t number = row % form.queries;
    std::vector<double> sums(form.value_depth);
    double total = 0;
    for (std::int64_t k = 0; k < form.keys; ++k) {
      if ((form.is_causal && k > number) || (!mask.empty() && mask[k] == 0)) continue;
      double score = 0;
      for (std::int64_t d = 0; d < form.depth; ++d)
        score += scale * query[row * form.depth + d] * key[k * form.depth + d];
      if (form.softcap > 0) score = std::tanh(score / form.softcap) * form.softcap;
      const double weight = std::exp(score + (bias.empty() ? 0 : bias[number * form.keys + k]));
      total += weight;
      for (std::int64_t d = 0; d < form.value_depth; ++d)
        sums[d] += weight * values[k * form.value_depth + d];
    }
    for (const double sum : sums) results.push_back(total > 0 ? sum / total : 0);
  }
};

constexpr auto attention_forms = std::to_array<AttentionForm>({{1, 1, 1, 1},
                                                               {1, 300, 64, 64},
                                                               {3, 97, 5, 19},
                                                               {4, 7, 3, 2},
                                                               {70, 200, 16, 7},
                                                               {210, 210, 9, 20}});

TEST_CASE("attention is a softmax of the scores, also when it is causal or capped") {
  for (AttentionForm form : attention_forms) {
    TwoHeads(form).check();
    form.is_causal = true;
    form.softcap = 1.5;
    TwoHeads(form).check();
  }
}

TEST_CASE("attention passes over hidden keys, and gives zeros if it sees none") {
  for (AttentionForm form : attention_forms) {
    form.zeroes_blind_queries = true;
    TwoHeads heads(form);
    for (std::int64_t k = 0; k < form.keys; ++k)
      heads.mask.push_back(k % 3 != 0 && k / 100 != 1 ? 1 : 0);
    heads.check();
    heads.mask.clear();
    heads.bias = normal_floats(form.queries * form.keys);
    for (std::int64_t i = 0; float& bias : heads.bias) {
      const std::int64_t ahead = i % form.keys - i / form.keys;
      bias = ahead < -100 ? -INFINITY : ahead > 0 ? -1e4F : bias;
      ++i;
    }
    heads.check();
  }
}

TEST_CASE("a large negative bias does not hide a key whose score is larger still") {
  TwoHeads heads({8, 200, 1, 1});
  heads.scale = 1;
  std::ranges::fill(heads.query, 1);
  heads.key[150] = 1024;
  heads.bias.assign(heads.form.queries * heads.form.keys, 0);
  for (std::size_t i = 0; i < heads.bias.size(); ++i) heads.bias[i] = i % 200 >= 96 ? -1000 : 0;
  on_every_isa([&] { CHECK(heads.run(1)[0] == doctest::Approx(heads.values[150])); });
}

}  // namespace
}  // namespace tsrun::cpu::testing
