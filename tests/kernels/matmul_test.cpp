#include "kernels/cpu/matmul.h"

#include <algorithm>
#include <limits>
#include <mutex>
#include <numeric>
#include <random>

#include "core/error.h"
#include "tests/kernels/support.h"

namespace tsrun::cpu::testing {
namespace {

enum class Order { RowMajor, Transposed, Reversed, Spaced, RepeatedRow, SharedByBatch };

constexpr Order all_orders[] = {Order::RowMajor, Order::Transposed,  Order::Reversed,
                                Order::Spaced,   Order::RepeatedRow, Order::SharedByBatch};

Ints strides_for(const Shape& shape, Order order) {
  Ints strides = row_major_strides(shape);
  const std::size_t rows = shape.size() - 2;
  if (order == Order::Transposed) {
    strides[rows] = 1;
    strides[rows + 1] = shape[rows];
  }
  if (order == Order::RepeatedRow) strides[rows] = 0;
  if (order == Order::SharedByBatch) std::fill_n(strides.begin(), rows, 0);
  for (std::int64_t& stride : strides)
    stride *= order == Order::Reversed ? -1 : order == Order::Spaced ? 2 : 1;
  return strides;
}

/// Random matrices in a buffer that is no larger than their strides need.
template <class T>
struct Operand {
  Operand(Shape batch, std::int64_t rows, std::int64_t columns, Order order)
      : shape(std::move(batch)) {
    shape.insert(shape.end(), {rows, columns});
    strides = strides_for(shape, order);
    std::int64_t size = 1;
    for (std::size_t i = 0; i < shape.size(); ++i) size += (shape[i] - 1) * std::abs(strides[i]);
    std::minstd_rand random(size);
    buffer.resize(size);
    for (T& x : buffer) x = static_cast<T>(static_cast<int>(random() % 2001) - 1000) / 7;
    origin = order == Order::Reversed ? size - 1 : 0;
  }

  const T* matrix(std::int64_t index = 0) const {
    const Ints position = unravel(index * shape.end()[-2] * shape.back(), shape);
    return &buffer[std::inner_product(position.begin(), position.end(), strides.begin(), origin)];
  }

  Shape shape;
  Ints strides;
  std::vector<T> buffer;
  std::int64_t origin;
};

struct Size {
  Ints batch;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
};

template <class T>
struct Product {
  explicit Product(const Size& size, Order left_order = Order::RowMajor,
                   Order right_order = Order::RowMajor)
      : left(size.batch, size.m, size.k, left_order),
        right(size.batch, size.k, size.n, right_order),
        shape{dtype_of<T>, size.batch, size.m, size.n, size.k, left.strides, right.strides} {}

  std::vector<T> run(int threads = 1, bool keeps_right = false) const {
    ThreadPool pool(threads);
    const auto matmul = prepare_matmul(shape, pool);
    const auto packed = keeps_right && shape.n > 1 ? matmul->pack_right(right.matrix()) : nullptr;
    if (packed) matmul->use_packed_right(packed.get());
    std::vector<T> result(element_count(shape.batch) * shape.m * shape.n, T{99});
    matmul->run(left.matrix(), right.matrix(), result.data(), {});
    return result;
  }

  /// How many elements are further from a plain sum in double than rounding can explain.
  std::int64_t mistakes(const std::vector<T>& result) const {
    const std::int64_t left_step = left.strides.back();
    const std::int64_t right_step = right.strides.end()[-2];
    const double tolerance = std::numeric_limits<T>::epsilon() * 2e4 * static_cast<double>(shape.k);
    std::int64_t count = 0;
    for (std::int64_t row = 0; row < element_count(shape.batch) * shape.m; ++row) {
      const T* a = left.matrix(row / shape.m) + row % shape.m * left.strides.end()[-2];
      const T* matrix = right.matrix(row / shape.m);
      for (std::int64_t column = 0; column < shape.n; ++column) {
        const T* b = matrix + column * right.strides.back();
        double sum = 0;
        for (std::int64_t d = 0; d < shape.k; ++d)
          sum += static_cast<double>(a[d * left_step]) * b[d * right_step];
        count += std::abs(result[row * shape.n + column] - sum) <= tolerance ? 0 : 1;
      }
    }
    return count;
  }

  Operand<T> left;
  Operand<T> right;
  MatMulShape shape;
};

template <class T>
void check_product(const Size& size, Order left = Order::RowMajor, Order right = Order::RowMajor) {
  INFO(cat(size.batch, " m ", size.m, " n ", size.n, " k ", size.k), " orders ", left, " ", right);
  const Product<T> product(size, left, right);
  const std::vector<T> result = product.run();
  CHECK(product.mistakes(result) == 0);
  CHECK(same_bits(product.run(1, true), result));
}

template <class Test>
void for_matmul_types(const Test& test) {
  for_types<float, double, std::int32_t, std::int64_t>(test);
}

TEST_CASE("matmul is right at every edge of a tile") {
  for_matmul_types([]<class T>(T) {
    for (std::int64_t m = 1; m <= 7; ++m) {
      for (const std::int64_t n : {1, 2, 3, 5, 8, 15, 16, 17, 31, 32, 40, 48, 61, 64, 79, 203}) {
        check_product<T>({{}, m, n, 5});
      }
    }
  });
}

TEST_CASE("matmul takes any strides") {
  const Size sizes[] = {
      {{}, 1, 1, 1}, {{2, 1, 3}, 2, 5, 3}, {{3}, 1, 19, 9}, {{2}, 19, 1, 9}, {{2}, 7, 18, 6}};
  for_matmul_types([&]<class T>(T) {
    for (const Size& size : sizes) {
      for (const Order left : all_orders) {
        for (const Order right : all_orders) check_product<T>(size, left, right);
      }
    }
  });
}

TEST_CASE("matmul is right across blocks of depth, rows and columns") {
  const Size sizes[] = {{{}, 53, 19, 401}, {{}, 7, 421, 390}, {{}, 1543, 3, 7}, {{}, 2, 1100, 9},
                        {{2}, 1, 70, 801}, {{2}, 70, 1, 801}, {{}, 1, 1, 2000}};
  for_matmul_types([&]<class T>(T) {
    for (const Size& size : sizes) {
      check_product<T>(size, Order::RowMajor, Order::RowMajor);
      check_product<T>(size, Order::Transposed, Order::Transposed);
    }
  });
}

TEST_CASE("matmul stays within its operands and result") {
  const FencedMemory left(4096);
  const FencedMemory right(4096);
  const FencedMemory result(4096);
  ThreadPool pool(1);
  for_matmul_types([&]<class T>(T) {
    for (const Size& size : {Size{{}, 1, 19, 7}, Size{{}, 19, 1, 7}, Size{{}, 7, 19, 5}}) {
      for (const Order order : {Order::RowMajor, Order::Transposed}) {
        const Product<T> product(size, order, order);
        T* out = result.last<T>(size.m * size.n);
        prepare_matmul(product.shape, pool)
            ->run(left.holding(product.left.buffer), right.holding(product.right.buffer), out, {});
        CHECK(product.mistakes({out, out + size.m * size.n}) == 0);
      }
    }
  });
}

TEST_CASE("integer matmul wraps") {
  for_types<std::int32_t, std::int64_t>([]<class T>(T) {
    Product<T> product({{}, 1, 1, 2});
    product.left.buffer = {std::numeric_limits<T>::max(), 1};
    product.right.buffer = {2, 5};
    CHECK(product.run() == std::vector<T>{3});
  });
}

TEST_CASE("matmul gives the same bits on any number of threads") {
  const Size sizes[] = {
      {{}, 130, 150, 400}, {{37}, 20, 33, 70}, {{}, 1, 700, 500}, {{}, 700, 1, 500}};
  for_types<float, double>([&]<class T>(T) {
    for (const Size& size : sizes) {
      const Product<T> product(size);
      const std::vector<T> expected = product.run(1);
      for (const int threads : {2, 3, 16}) {
        CHECK(same_bits(product.run(threads), expected));
        CHECK(same_bits(product.run(threads, true), expected));
      }
    }
  });
}

TEST_CASE("matmul gives an element the same bits at any m and n") {
  const Size whole_size = {{}, 20, 150, 790};
  for_types<float, double>([&]<class T>(T) {
    for (const Order order : {Order::RowMajor, Order::Transposed}) {
      Product<T> product(whole_size, order, order);
      const std::vector<T> whole = product.run();
      for (const std::int64_t m : {1, 2, 3, 7, 20}) {
        for (const std::int64_t n : {1, 3, 150}) {
          product.shape.m = m;
          product.shape.n = n;
          std::vector<T> corner;
          for (std::int64_t r = 0; r < m; ++r)
            std::copy_n(&whole[r * whole_size.n], n, std::back_inserter(corner));
          CHECK_MESSAGE(same_bits(product.run(), corner), "m ", m, " n ", n);
        }
      }
    }
  });
}

TEST_CASE("matmul reports each element once, when it is final") {
  const Size sizes[] = {
      {{2}, 110, 300, 400}, {{1500}, 3, 2, 4}, {{3}, 5000, 1, 30}, {{900}, 7, 1, 3}};
  ThreadPool pool(3);
  for (const Size& size : sizes) {
    const Product<float> product(size);
    const std::vector<float> expected = product.run();
    std::vector<float> result(expected.size());
    std::vector<float> reported(expected.size());
    std::mutex mutex;

    const auto add_to_reported = [&](const ResultBlock& block) {
      const std::lock_guard lock(mutex);

      for (std::int64_t r = 0; r < block.rows; ++r) {
        const std::int64_t first = (block.first_row + r) * size.n + block.first_column;
        for (std::int64_t i = first; i < first + block.columns; ++i) reported.at(i) += result.at(i);
      }
    };
    prepare_matmul(product.shape, pool)
        ->run(product.left.matrix(), product.right.matrix(), result.data(), add_to_reported);
    CHECK((reported == expected));
  }
}

TEST_CASE("matmul refuses other dtypes") {
  ThreadPool pool(1);
  const MatMulShape shape = {.dtype = DType::Int8, .left_strides = {1, 1}, .right_strides = {1, 1}};
  CHECK_THROWS_WITH_AS(prepare_matmul(shape, pool), "cannot multiply matrices of int8", Error);
}

}  // namespace
}  // namespace tsrun::cpu::testing
