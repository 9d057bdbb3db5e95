#include <doctest/doctest.h>

#include "kernels/cpu/loops.h"
#include "tests/support/command.h"
#include "tests/support/evaluate.h"
#include "tests/support/tensors.h"
#include "tools/test/compare.h"

using namespace tsrun;

TEST_CASE("the generator gives the known answers of Threefry-2x32-20") {
  const std::array<std::uint64_t, 3> keys = {0, ~std::uint64_t{0}, 0x0370734413198a2e};
  const std::array<std::uint64_t, 3> counters = {0, ~std::uint64_t{0}, 0x85a308d3243f6a88};
  std::array<std::uint64_t, 3> bits{};
  cpu::find_map_loop(Scalar::RandomBits, DType::UInt64, DType::UInt64)(
      bits.data(), keys.data(), counters.data(), nullptr, bits.size());
  CHECK(bits ==
        std::array<std::uint64_t, 3>{0x99ba4efe6b200159, 0xbb002be71cb996fc, 0x483df7a0c4923a9c});
}

TEST_CASE("a seed gives the same stream on every device, fused or not") {
  const std::string text = R"(
functions:
  draw(state): uniform([])
nodes:
  u: uniform([999])
  wide: uniform([99], dtype=float64)
  whole: uniform([99], -5, 1000000, int32)
  looped: scan(draw, init=0.0, length=5)[1]
  n: normal([999])
  t: truncated_normal([999])
)";
  const std::vector<NamedTensor> wanted = Loaded(text).run();
  for (const std::vector<NamedTensor>& got :
       {Loaded(text, "opencl").run(), Loaded(text, "cpu", false).run()}) {
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const bool is_exact = i < 4;  // The others go through a device's own log, cos and erf.
      CHECK(compare(got[i].tensor, {wanted[i].tensor}, {0, is_exact ? 0 : 1e-5}).value_or("") ==
            "");
    }
  }
}

TEST_CASE(
    "values differ with the step, the seeds, the node, the call and the trip, and with nothing "
    "else") {
  const std::string text = R"(
functions:
  noise(): uniform([], dtype=float64)
  draw(state): noise()
  twice(state): scan(draw, init=state, length=2)[1][1]
nodes:
  a: uniform([], dtype=float64)
  b: uniform([], dtype=float64)
  trips: scan(draw, init=a, length=3)[1]
  nested: scan(twice, init=a, length=2)[1]
  all: concat([[a, b, noise(), noise(), uniform([], dtype=float64), uniform([], dtype=float64)], trips, nested])
  distinct: size(unique(all)[0])
  reused: a - a
)";
  Loaded model(text);
  const std::string first = model.fetch("a");
  CHECK(model.fetch("a") != first);
  CHECK(model.fetch("distinct") == "int32[] 11");
  CHECK(model.fetch("reused") == "float64[] 0.0");
  CHECK(Loaded("nodes:\n  other: normal([3])\n  a: uniform([], dtype=float64)").fetch("a") ==
        first);
  Loaded fixed("constants: {c: 'normal([2])'}\nnodes: {y: c}");
  const std::string drawn = fixed.fetch("y");
  CHECK(fixed.fetch("y") == drawn);
  CHECK(Loaded("seed: 1" + text).fetch("a") != first);
  CHECK(Loaded("nodes:\n  a: uniform([], dtype=float64, seed=1)").fetch("a") != first);
}

TEST_CASE("the streams never change, since stored tests and checkpoints depend on them") {
  CHECK(tsrun_with({"eval", "uniform([4], 0, 1000, int32)", "--seed", "7"}).out ==
        "[496, 628, 639, 387]\n");
  CHECK(Loaded("variables:\n  w: glorot_uniform([1, 2])\nnodes: {y: w}").fetch("y") ==
        "float32[1, 2] [[1.2671473, 0.5419451]]");
}

TEST_CASE("the distributions have the right moments and bounds") {
  Loaded model(R"(
functions:
  near(x, want, by): abs(x - want) < by
nodes:
  u: uniform([200000], -1, 3)
  n: normal([200000], 2, 3)
  wide: normal([200000], dtype=float64)
  t: truncated_normal([200000])
  dice: uniform([60000], 1, 7, int32)
  picks: categorical(log([[0.1, 0.6, 0.3]]), 50000)
  uniform_fits: near(mean(u), 1, 0.01) & near(reduce_variance(u), 4 / 3, 0.02) & (min(u) >= -1) & (max(u) < 3)
  unrelated: near(mean((u[1:] - 1) * (u[:-1] - 1)), 0, 0.015)
  normal_fits: near(mean(n), 2, 0.03) & near(reduce_std(n), 3, 0.03) & near(mean(n > 8), 0.02275, 0.002)
  wide_fits: near(mean(wide), 0, 0.01) & near(mean(wide ** 4), 3, 0.1)
  truncated_fits: near(reduce_std(t), 0.8796, 0.005) & near(max(abs(t)), 1.999, 0.0011) & near(mean(t > 1), 0.1424, 0.004)
  dice_fit: all(near(mean(one_hot(dice - 1, 6), axis=0), 1 / 6, 0.007))
  picks_fit: all(near(mean(one_hot(picks[0], 3), axis=0), [0.1, 0.6, 0.3], 0.01))
  halves_stay_below_one: max(uniform([99999], dtype=float16)) < 1
  dropout_keeps_the_mean: near(mean(dropout(ones([99999]), rate=0.3)), 1, 0.01)
)");
  for (const auto& [name, tensor] : model.run())
    CHECK_MESSAGE(summary(tensor) == "bool[] true", name);
}
