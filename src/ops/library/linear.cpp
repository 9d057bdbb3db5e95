#include "ops/call.h"
#include "ops/registry.h"

namespace tsrun {
namespace {

using namespace params;

Datum lower_matmul(Call& call) {
  const Value a = call.tensor("a");
  const Value b = call.tensor("b");
  if (a.rank() == 0 || b.rank() == 0) {
    throw Error("cannot multiply ", a.shape(), " by ", b.shape(), " as matrices: one is a scalar")
        .hint("to scale a tensor, write *");
  }
  if (a.rank() == 1 && b.rank() == 1 && require_equal(call.builder(), a.shape(), b.shape())) {
    // A reduction splits a long sum among threads, which a product never does.
    return cast(reduce(Reduction::Sum, widen(a) * widen(b), {0}), a.dtype());
  }
  // As in NumPy, a vector stands for one row on the left and one column on the right.
  const auto as_matrix = [&](Value x, std::int64_t new_axis, std::string_view transposed) {
    if (x.rank() == 1) return expand_dims(x, new_axis);
    return call.flag(transposed) ? swap_last_axes(x) : x;
  };
  const Value left = as_matrix(a, 0, "transpose_a");
  const Value right = as_matrix(b, 1, "transpose_b");
  try {
    const Value product = matmul(left, right, call.integer("accuracy_level") == 4);
    Dims shape = product.shape();
    if (a.rank() == 1) shape.erase(shape.end() - 2);
    if (b.rank() == 1) shape.pop_back();
    return reshape(product, shape);
  } catch (Error& error) {
    if (left.id() != a.id() || right.id() != b.id()) {
      error.note(cat("the operands were given as ", a.shape(), " and ", b.shape()), {});
    }
    throw;
  }
}

/// Gaussian elimination, with the largest pivot of each column.
Datum determinant(Call& call) {
  const Value input = call.tensor("input");
  if (input.rank() < 2 || !call.builder().require(equals(input.size(-1), input.size(-2))))
    throw call.error("input", "must hold square matrices, not ", input.shape());
  const Dims batch = part_of(input.shape(), 0, input.rank() - 2);
  const std::int64_t order = call.builder().fix(input.size(-1));
  Value rest = reinterpret(widen(input), {element_count(batch), order, order});
  Value product = broadcast_to(scalar_like(rest, 1), {rest.size(0), 1, 1});
  for (std::int64_t size = order; size > 0; --size) {
    const Value best = reduce(Reduction::ArgMax, abs(slice_axis(rest, 2, 0, 1)), {1});
    const Value row = gather(rest, best, 1, 1);
    const Value pivot = slice_axis(row, 2, 0, 1);
    // The first row takes the place of the pivot's, and a swap changes the sign.
    const Value others = iota(call.builder(), size - 1) + 1;
    const Value below = gather(rest, masked(!equal(others, best), others), 1, 1);
    product = product * select(expand_dims(equal(best, 0), 2), pivot, -pivot);
    const Value factors =
        slice_axis(below, 2, 0, 1) / select(equal(pivot, 0), scalar_like(pivot, 1), pivot);
    rest = slice_axis(below - factors * row, 2, 1, size - 1);
  }
  return cast(reshape(product, batch), input.dtype());
}

Datum dot(Call& call) {
  const Value a = call.tensor("a");
  const Value given = call.tensor("b");
  if (a.rank() == 0 || given.rank() == 0) return a * given;
  const Value b = move_axis(given, std::max<std::int64_t>(given.rank() - 2, 0), 0);
  if (!call.builder().require(equals(a.size(-1), b.size(0))))
    throw Error("cannot take the dot of ", a.shape(), " and ", given.shape(), ": ",
                difference({a.size(-1)}, {b.size(0)}))
        .as_misfit();
  const Dims rows = part_of(a.shape(), 0, a.rank() - 1);
  const Dims columns = part_of(b.shape(), 1, b.rank());
  return reshape(matmul(reshape(a, {element_count(rows), a.size(-1)}),
                        reshape(b, {b.size(0), element_count(columns)})),
                 joined(rows, columns));
}

/// Of the last two axes. `offset` counts upwards.
Value diagonal_of(Value x, std::int64_t offset) {
  const Dim first_row = std::max<std::int64_t>(-offset, 0);
  const Dim first_column = std::max<std::int64_t>(offset, 0);
  const Dim length = max(min(x.size(-2) - first_row, x.size(-1) - first_column), 0);
  const Value places =
      iota(x.builder(), length) * (x.size(-1) + 1) + (first_row * x.size(-1) + first_column);
  const Dims flat = joined(part_of(x.shape(), 0, x.rank() - 2), {x.size(-2) * x.size(-1)});
  return gather(reshape(x, flat), places, x.rank() - 2);
}

std::int64_t read_diagonal(Call& call, std::string_view name) {
  constexpr std::int64_t farthest = 1 << 28;
  const std::int64_t offset = call.integer(name);
  if (offset < -farthest || offset > farthest)
    throw call.error(name, "must be within ", farthest, " of 0, not ", offset);
  return offset;
}

Datum diag(Call& call) {
  const Value v = call.tensor("v");
  const std::int64_t offset = read_diagonal(call, "k");
  if (v.rank() == 2) return diagonal_of(v, offset);
  if (v.rank() != 1) throw call.error("v", "must be a vector or a matrix, not ", v.shape());
  const Dim n = v.size(0);
  const Value square =
      masked(equal(iota_along(call.builder(), {n, n}, 0), iota(call.builder(), n)), v);
  Window window = Window::whole({n, n});
  window.start[offset > 0 ? 1 : 0] = std::abs(offset);
  return embed(square, window, {n + std::abs(offset), n + std::abs(offset)}, scalar_like(v, 0));
}

Datum trace(Call& call) {
  const Value x = call.tensor("x");
  if (x.rank() < 2) throw call.error("x", "must hold matrices, not ", x.shape());
  return sum(diagonal_of(x, read_diagonal(call, "offset")), {x.rank() - 2});
}

}  // namespace

void add_linear_ops(Registry& ops) {
  ops.add(
      {.name = "matmul",
       .aliases = {"mat_mul"},
       .doc = "a @ b: the product of the matrices in the last two axes. Leading axes broadcast, "
              "and a vector is one row on the left or one column on the right. If b comes from "
              "dequantize, an accuracy_level of 4 lets the CPU round a to 8 bits, in groups of 32.",
       .params = {tensor("a", dtypes::numbers), tensor("b", dtypes::numbers), flag("transpose_a"),
                  flag("transpose_b"), integer("accuracy_level").keyword().otherwise(0)},
       .lower = lower_matmul},
      {"matmul([[1, 2], [3, 4]], [[1], [10]])", "[[21], [43]]"});
  ops.add({.name = "dot",
           .doc = "NumPy's dot. It sums products over the last axis of a and the second to last "
                  "axis of b, or the only axis if b is a vector.",
           .params = {tensor("a", dtypes::numbers), tensor("b", dtypes::numbers)},
           .lower = dot},
          {"dot([1, 2, 3], [4, 5, 6])", "32"});
  ops.add({.name = "outer",
           .doc = "The matrix of the products of each element of a with each of b.",
           .params = {tensor("a", dtypes::numbers), tensor("b", dtypes::numbers)},
           .lower =
               [](Call& call) {
                 const Value a = call.tensor("a");
                 const Value b = call.tensor("b");
                 return reshape(a, {a.count(), 1}) * reshape(b, {1, b.count()});
               }},
          {"outer([1, 2], [10, 20])", "[[10, 20], [20, 40]]"});
  ops.add({.name = "diag",
           .doc = "Makes a matrix with the vector v on its diagonal, or takes the diagonal of the "
                  "matrix v. A positive k picks a diagonal above the main one.",
           .params = {tensor("v", dtypes::ordered), integer("k").otherwise(0)},
           .lower = diag},
          {"diag([1, 2])", "[[1, 0], [0, 2]]"});
  ops.add({.name = "trace",
           .doc = "The sum of the diagonal of each matrix in the last two axes.",
           .params = {tensor("x", dtypes::numbers), integer("offset").otherwise(0)},
           .lower = trace},
          {"trace([[1, 2], [3, 4]])", "5"});
  ops.add({.name = "det",
           .doc = "The determinant of each matrix.",
           .params = {tensor("input", dtypes::floats)},
           .lower = determinant},
          {"det([[1.0, 2], [3, 4]])", "-2.0"});
  ops.add({.name = "bias_add",
           .doc = "Adds a vector along the last axis.",
           .params = {tensor("value", dtypes::numbers), tensor("bias", dtypes::numbers)},
           .lower =
               [](Call& call) {
                 const Value value = call.tensor("value");
                 const Value bias = call.tensor("bias");
                 if (bias.rank() != 1)
                   throw call.error("bias", "must be a vector, not ", bias.shape());
                 return value + broadcast_to(bias, value.shape());
               }},
          {"bias_add([[1, 2], [3, 4]], [10, 20])", "[[11, 22], [13, 24]]"});
}

}  // namespace tsrun
