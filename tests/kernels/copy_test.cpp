#include <numeric>
#include <random>

#include "core/text.h"
#include "tests/kernels/support.h"

namespace tsrun::cpu::testing {
namespace {

/// Where the elements of a box lie in a buffer that just holds them.
struct Placement {
  Placement(const Shape& extents, Ints steps) : strides(std::move(steps)) {
    for (std::size_t i = 0; i < extents.size(); ++i) {
      const std::int64_t reach = (extents[i] - 1) * strides[i];
      size += std::abs(reach);
      origin -= std::min<std::int64_t>(reach, 0);
    }
  }

  std::int64_t offset(const Ints& position) const {
    return std::inner_product(position.begin(), position.end(), strides.begin(), origin);
  }

  Ints strides;
  std::int64_t size = 1;
  std::int64_t origin = 0;
};

void check_copy(const Shape& extents, const Ints& to_strides, const Ints& from_strides) {
  INFO(cat("extents ", extents, " to ", to_strides, " from ", from_strides));
  const Placement to(extents, to_strides);
  const Placement from(extents, from_strides);
  for (const std::size_t bytes : {1, 2, 4, 8}) {
    std::vector<std::uint8_t> source(from.size * bytes);
    std::generate(source.begin(), source.end(), std::minstd_rand(1));
    const std::vector<std::uint8_t> blank(to.size * bytes, 0xee);
    std::vector<std::uint8_t> expected = blank;
    for (std::int64_t i = 0, count = element_count(extents); i < count; ++i) {
      const Ints position = unravel(i, extents);
      std::memcpy(&expected[to.offset(position) * bytes], &source[from.offset(position) * bytes],
                  bytes);
    }
    const FencedMemory in(source.size());
    const FencedMemory out(blank.size());
    on_every_isa([&] {
      std::uint8_t* target = out.holding(blank);
      copy_box(target + to.origin * bytes, to_strides.data(),
               in.holding(source) + from.origin * bytes, from_strides.data(), extents, bytes);
      CHECK_MESSAGE(std::equal(expected.begin(), expected.end(), target), bytes, "-byte elements");
    });
  }
}

TEST_CASE("copy_box copies runs and splats of every length") {
  for (std::int64_t length = 1; length <= 131; length += length < 20 ? 1 : 37) {
    check_copy({length}, {1}, {1});
    check_copy({length}, {1}, {0});
    check_copy({3, length}, {length + 1, 1}, {length + 2, 1});
    check_copy({3, length}, {length + 1, 1}, {1, 0});
    check_copy({3, length}, {length, 1}, {0, 1});
  }
}

TEST_CASE("copy_box transposes") {
  for (const std::int64_t rows : {2, 4, 17, 67}) {
    for (const std::int64_t columns : {3, 8, 16, 35, 70}) {
      check_copy({rows, columns}, {columns + 1, 1}, {1, rows});
      check_copy({rows, columns}, {1, rows}, {-columns, 1});
    }
  }
  check_copy({600, 3}, {3, 1}, {1, 600});
  check_copy({17, 3, 18}, {54, 18, 1}, {1, 17, 51});
}

TEST_CASE("copy_box takes no axes, or very many") {
  check_copy({}, {}, {});
  Shape extents(100, 1);
  extents[3] = extents[50] = extents[98] = 3;
  check_copy(extents, row_major_strides(extents), Ints(100, 2));
}

/// Strides that put the axes in any order, with gaps, reversals and perhaps repeats.
Ints random_strides(const Shape& extents, bool may_repeat, std::mt19937& random) {
  std::vector<std::size_t> order(extents.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (random() % 2 == 0) std::shuffle(order.begin(), order.end(), random);
  Ints strides(extents.size());
  std::int64_t step = 1;
  for (const std::size_t axis : order) {
    if (may_repeat && random() % 5 == 0) continue;
    if (random() % 5 == 0) ++step;
    strides[axis] = random() % 5 == 0 ? -step : step;
    step *= extents[axis];
  }
  return strides;
}

TEST_CASE("copy_box agrees with a plain loop on random boxes") {
  std::mt19937 random(4);
  for (int trial = 0; trial < 200; ++trial) {
    Shape extents(1 + trial % 5);
    for (std::int64_t& extent : extents) extent = 1 + random() % (extents.size() < 3 ? 20 : 5);
    const Ints to_strides = random_strides(extents, false, random);
    check_copy(extents, to_strides, random_strides(extents, true, random));
  }
}

}  // namespace
}  // namespace tsrun::cpu::testing
