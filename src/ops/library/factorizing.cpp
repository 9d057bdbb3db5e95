// Linear systems and factorizations. They run on the host, in float64.

#include "core/convert.h"
#include "core/factorizations.h"
#include "ops/library/elementwise.h"

namespace tsrun {
namespace {

using namespace params;

template <class List>
List batch_of(const List& shape) {
  return part_of(shape, 0, std::ssize(shape) - 2);
}

MatrixView matrix_at(const Tensor& doubles, std::int64_t index) {
  const std::int64_t rows = doubles.shape()[doubles.rank() - 2];
  const std::int64_t columns = doubles.shape().back();
  return {doubles.elements<double>().data() + index * rows * columns, rows, columns};
}

/// A tensor whose part for each matrix of `like` has that shape, and is filled by fill(index, out).
Tensor for_each_matrix(const Tensor& like, const Shape& shape,
                       const std::function<void(std::int64_t, double*)>& fill) {
  const Shape batch = batch_of(like.shape());
  Tensor result({DType::Float64, joined(batch, shape)});
  for (std::int64_t i = 0; result.count() > 0 && i < element_count(batch); ++i) {
    try {
      fill(i, &result.elements<double>()[i * element_count(shape)]);
    } catch (Error& error) {
      if (element_count(batch) > 1) error.within(cat("at ", unravel(i, batch)));
      throw;
    }
  }
  return convert(result, like.dtype());
}

/// Integers give float32, as they do in a division.
Value read_matrices(Call& call, bool must_be_square) {
  const Value a = call.tensor("a");
  if (a.rank() < 2 || (must_be_square && !call.builder().require(equals(a.size(-1), a.size(-2)))))
    throw call.error("a", "must hold ", must_be_square ? "square " : "", "matrices, not ",
                     a.shape());
  const Value floats = is_float(a.dtype()) ? a : cast(a, DType::Float32);
  return must_be_square ? reinterpret(floats, joined(batch_of(a.shape()), {a.size(-1), a.size(-1)}))
                        : floats;
}

Value solved(Value a, Value b);

Gradient derive_solved(const Backward& at) {
  const Value for_b = solved(swap_last_axes(at.inputs[0]), at.gradient);
  return at.input == 1 ? for_b : -matmul(for_b, swap_last_axes(at.result));
}

/// They have the same leading axes.
Value solved(Value a, Value b) {
  const auto solve_all = [](const std::vector<Tensor>& given) {
    const Tensor left = convert(given[0], DType::Float64);
    const Tensor right = convert(given[1], DType::Float64);
    return for_each_matrix(given[1], part_of(right.shape(), right.rank() - 2, right.rank()),
                           [&](std::int64_t i, double* out) {
                             solve_system(matrix_at(left, i), matrix_at(right, i), out);
                           });
  };
  return host_call_on_rows("solve", {a, b}, b.type(), solve_all, derive_solved);
}

Datum solve(Call& call) {
  const Value a = read_matrices(call, true);
  const Value given = cast(call.tensor_with_axis("b"), a.dtype());
  const Value b = given.rank() == 1 ? expand_dims(given, 1) : given;
  if (!call.builder().require(equals(b.size(-2), a.size(-1))))
    throw call.error("b", "must be [", a.size(-1), "] or [..., ", a.size(-1), ", columns], not ",
                     given.shape());
  const Dims batch = broadcast_shapes(call.builder(), batch_of(a.shape()), batch_of(b.shape()));
  const Value x = solved(broadcast_to(a, joined(batch, {a.size(-1), a.size(-1)})),
                         broadcast_to(b, joined(batch, {a.size(-1), b.size(-1)})));
  return given.rank() == 1 ? reshape(x, joined(batch, {a.size(-1)})) : x;
}

/// How far each place of square matrices lies below the diagonal.
Value depth_below_diagonal(Value a) {
  return iota_along(a.builder(), a.shape(), a.rank() - 2) -
         iota_along(a.builder(), a.shape(), a.rank() - 1);
}

Datum inverse(Call& call) {
  const Value a = read_matrices(call, true);
  return solved(a, broadcast_to(cast(equal(depth_below_diagonal(a), 0), a.dtype()), a.shape()));
}

/// That for a symmetric change, as in PyTorch and TensorFlow.
Gradient derive_cholesky(const Backward& at) {
  const Value upper = swap_last_axes(at.result);
  const Value depth = depth_below_diagonal(upper);
  const Value product = matmul(upper, at.gradient);
  const Value lower = masked(depth > 0, product) + masked(equal(depth, 0), product / 2);
  const Value whole = solved(upper, swap_last_axes(solved(upper, lower)));
  return (whole + swap_last_axes(whole)) / 2;
}

Datum cholesky(Call& call) {
  const Value a = read_matrices(call, true);
  const auto factor_all = [](const std::vector<Tensor>& given) {
    const Tensor doubles = convert(given[0], DType::Float64);
    return for_each_matrix(
        given[0], Shape(2, doubles.shape().back()),
        [&](std::int64_t i, double* out) { factor_cholesky(matrix_at(doubles, i), out); });
  };
  return host_call_on_rows("cholesky", {a}, a.type(), factor_all, derive_cholesky);
}

/// A way to split a matrix into several results.
struct Factorization {
  const char* name;
  bool needs_square;
  void (*factor)(MatrixView, double*);
  std::vector<Dims> (*shapes)(Dim rows, Dim columns, Dim least);

  Dim count(Dim rows, Dim columns) const {
    Dim total = 0;
    for (const Dims& shape : shapes(rows, columns, min(rows, columns)))
      total += element_count(shape);
    return total;
  }
};

Gradient refuse_gradient(const Backward&) {
  throw Error("qr, svd and eigh have no gradient")
      .hint("if none is wanted there, use stop_gradient");
}

Datum factorize(const Factorization& way, Call& call) {
  const Value a = read_matrices(call, way.needs_square);
  const Dims batch = batch_of(a.shape());
  const auto factor_all = [way](const std::vector<Tensor>& given) {
    const Tensor doubles = convert(given[0], DType::Float64);
    const MatrixView first = matrix_at(doubles, 0);
    return for_each_matrix(
        given[0], {way.count(first.rows, first.columns).fixed()},
        [&](std::int64_t i, double* out) { way.factor(matrix_at(doubles, i), out); });
  };
  const Value all = host_call_on_rows(
      way.name, {a}, {a.dtype(), joined(batch, {way.count(a.size(-2), a.size(-1))})}, factor_all,
      refuse_gradient);
  std::vector<Value> results;
  Dim start = 0;
  for (const Dims& shape : way.shapes(a.size(-2), a.size(-1), min(a.size(-2), a.size(-1)))) {
    results.push_back(reshape(slice_axis(all, all.rank() - 1, start, element_count(shape)),
                              joined(batch, shape)));
    start += element_count(shape);
  }
  return results;
}

}  // namespace

void add_factorizing_ops(Registry& ops) {
  const Param a = tensor("a", dtypes::numbers);
  const auto add = [&](const Factorization& way, std::string_view doc, const OpExample& example) {
    ops.add({way.name, {}, doc, {a}, std::bind_front(factorize, way)}, example);
  };
  ops.add({"solve",
           {},
           "Solves a @ x = b for x. b is a vector, a matrix or a batch of matrices, and leading "
           "axes broadcast. A singular matrix is an error. solve, inv, cholesky, qr, svd and eigh "
           "run on the host, in float64.",
           {a, tensor("b", dtypes::numbers)},
           solve},
          {"solve([[1, 1], [1, -1]], [5, 1])", "[3.0, 2.0]"});
  ops.add({"inv", {}, "The inverse of each matrix.", {a}, inverse},
          {"inv([[1, 2], [3, 4]])", "[[-2.0, 1.0], [1.5, -0.5]]"});
  ops.add({"cholesky",
           {},
           "The lower triangular L whose product with its transpose is the positive definite a. "
           "Only the lower triangle of a is read.",
           {a},
           cholesky},
          {"cholesky([[4, 2], [2, 10]])", "[[2.0, 0.0], [1.0, 3.0]]"});
  add({"qr", false, factor_qr,
       [](Dim m, Dim n, Dim k) {
         return std::vector<Dims>{{m, k}, {k, n}};
       }},
      "Two results q and r with a = q @ r. q has orthonormal columns, and r is upper triangular. "
      "They are NumPy's reduced forms, and have no gradient.",
      {"qr([[3], [4]])", "[[-0.6], [-0.8]], [[-5.0]]"});
  add({"svd", false, factor_svd,
       [](Dim m, Dim n, Dim k) {
         return std::vector<Dims>{{m, k}, {k}, {k, n}};
       }},
      "Three results u, s and vh with a = u * s @ vh, where s descends. They are NumPy's reduced "
      "forms, and have no gradient.",
      {"svd([[3, 0], [4, 5]])[1]", "[6.708, 2.236]"});
  add({"eigh", true, factor_symmetric,
       [](Dim, Dim n, Dim) {
         return std::vector<Dims>{{n}, {n, n}};
       }},
      "Two results: the eigenvalues of a symmetric matrix in ascending order, and the eigenvectors "
      "as columns. Only the lower triangle is read. They have no gradient.",
      {"eigh([[2, 1], [1, 2]])[0]", "[1.0, 3.0]"});
}

}  // namespace tsrun
