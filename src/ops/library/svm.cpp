// Support vector machines, in the terms of libsvm. The pairs of classes come in the order (0, 1),
// (0, 2), ..., (1, 2), ...

#include <cmath>

#include "core/memory.h"
#include "ir/composites.h"
#include "ops/call.h"
#include "ops/library/elementwise.h"
#include "ops/registry.h"

namespace tsrun {
namespace {

using namespace params;

Value matrix_argument(const Call& call, std::string_view name) {
  const Value x = call.tensor(name);
  if (x.rank() != 2) throw call.error(name, "must be a matrix, not ", x.shape());
  return widen(x);
}

Value svm_kernel(Call& call) {
  const Value x = matrix_argument(call, "x");
  const Value vectors = matrix_argument(call, "vectors");
  if (!call.builder().require(equals(x.size(1), vectors.size(1))))
    throw Error("the support vectors have ", vectors.size(1), " features, but x has ", x.size(1));
  const std::size_t kind = call.choice("kernel", {"linear", "poly", "sigmoid", "rbf"});
  const double gamma = call.number("gamma");
  if (kind == 3) {
    // As a product, the distance would cancel for features that are not scaled.
    const Value gaps = expand_dims(x, 2) - swap_last_axes(vectors);
    return exp(sum(gaps * gaps, {1}) * -gamma);
  }
  const Value products = matmul(x, swap_last_axes(vectors));
  if (kind == 0) return products;
  const Value scaled = products * gamma + call.number("coef0");
  return kind == 1 ? map(Scalar::Power, {scaled, scalar_like(scaled, call.number("degree"))})
                   : map(Scalar::Tanh, {scaled});
}

Value columns_at(Value x, const Ints& columns, const Shape& shape) {
  return gather(x, x.builder().constant(Tensor::of(shape, columns)), 1);
}

Value svm_decisions(Call& call) {
  const Value kernels = matrix_argument(call, "kernels");
  const Value coefficients = matrix_argument(call, "coefficients");
  const Ints counts = call.builder().fix(call.shape("vectors_per_class"));
  const std::int64_t classes = std::ssize(counts);
  Dim total = 0;
  for (const std::int64_t count : counts) total = total + count;
  if (classes < 2 || !require_equal(call.builder(), coefficients.shape(), {classes - 1, total}) ||
      !call.builder().require(equals(kernels.size(1), total))) {
    throw Error("the kernels ", kernels.shape(), " and the coefficients ", coefficients.shape(),
                " do not fit ", total, " vectors in ", classes, " classes");
  }
  // Each class has a sum over its own vectors for each of the others. The terms nearly cancel,
  // and a reduction keeps more digits than a product does.
  std::vector<Value> sums;
  for (std::int64_t first = 0; const std::int64_t count : counts) {
    const Value own = expand_dims(slice_axis(kernels, 1, first, count), 1);
    sums.push_back(sum(own * slice_axis(coefficients, 1, first, count), {2}));
    first += count;
  }
  std::array<Ints, 2> sides;
  for (std::int64_t i = 0; i < classes; ++i) {
    for (std::int64_t j = i + 1; j < classes; ++j) {
      sides[0].push_back(i * (classes - 1) + j - 1);
      sides[1].push_back(j * (classes - 1) + i);
    }
  }
  const Value all = concat(sums, 1);
  const Shape pairs = {std::ssize(sides[0])};
  return columns_at(all, sides[0], pairs) + columns_at(all, sides[1], pairs);
}

std::int64_t classes_for(const Call& call, Value decisions) {
  const std::int64_t pairs = call.builder().fix(decisions.size(1));
  const std::int64_t classes = std::llround(std::sqrt(2 * static_cast<double>(pairs)) + 0.5);
  if (pairs == 0 || classes * (classes - 1) / 2 != pairs)
    throw call.error("decisions", "has ", pairs, " columns, and not one for each pair of classes");
  check_room_for(2 * pairs * sizeof(std::int64_t));
  return classes;
}

Datum svm_votes(Call& call) {
  const Value decisions = matrix_argument(call, "decisions");
  const std::int64_t classes = classes_for(call, decisions);
  const std::int64_t pairs = classes * (classes - 1) / 2;
  Ints places(2 * pairs);
  for (std::int64_t i = 0, pair = 0; i < classes; ++i) {
    for (std::int64_t j = i + 1; j < classes; ++j, ++pair) {
      places[i * (classes - 1) + j - 1] = pair;
      places[j * (classes - 1) + i] = pairs + pair;
    }
  }
  const Value wins = cast(decisions > 0, DType::Int32);
  return sum(columns_at(concat({wins, 1 - wins}, 1), places, {classes, classes - 1}), {2});
}

Datum svm_probabilities(Call& call) {
  const Value decisions = cast(matrix_argument(call, "decisions"), DType::Float32);
  const std::int64_t classes = classes_for(call, decisions);
  const auto for_each_pair = [&](std::string_view name) {
    const Tensor given = convert(call.table(name), DType::Float32);
    if (given.count() != classes * (classes - 1) / 2)
      throw call.error(name, "has ", given.count(), " numbers, and not one for each pair");
    return std::vector(given.elements<float>().begin(), given.elements<float>().end());
  };
  const composite::PairwiseCoupling coupling{classes, for_each_pair("a"), for_each_pair("b")};
  return cast(emit_composite({coupling}, {decisions})[0], call.tensor("decisions").dtype());
}

}  // namespace

void add_svm_ops(Registry& ops) {
  using dtypes::floats;
  ops.add(
      {.name = "svm_kernel",
       .doc = "The kernel of each row of x with each of the vectors, as [rows, vectors]: linear, "
              "poly, sigmoid or rbf, as libsvm defines them.",
       .params = {tensor("x", floats), tensor("vectors", floats), text("kernel").otherwise("rbf"),
                  number("gamma").keyword().otherwise(1), number("coef0").keyword().otherwise(0),
                  number("degree").keyword().otherwise(3)},
       .lower = [](Call& call) { return narrow_like(svm_kernel(call), call.tensor("x")); }},
      {"svm_kernel([[0.0, 0]], [[0, 0], [0, 1]])", "[[1.0, 0.3679]]"});
  ops.add({.name = "svm_decisions",
           .doc = "Computes a decision value for each pair of classes, in the order (0, 1), (0, "
                  "2), ..., (1, 2), and so on. It takes kernels [rows, vectors] and libsvm's "
                  "coefficients [classes - 1, vectors].",
           .params = {tensor("kernels", floats), tensor("coefficients", floats),
                      integers("vectors_per_class")},
           .lower =
               [](Call& call) { return narrow_like(svm_decisions(call), call.tensor("kernels")); }},
          {"svm_decisions([[3.0, 1]], [[1, -1]], [1, 1])", "[[2.0]]"});
  ops.add({.name = "svm_votes",
           .doc = "Counts how many pairs of classes each class wins. A positive decision is a vote "
                  "for the first class of its pair.",
           .params = {tensor("decisions", floats)},
           .lower = svm_votes},
          {"svm_votes([[1.0, 1, -1]])", "[[2, 0, 1]]"});
  ops.add({.name = "svm_probabilities",
           .doc = "The probability of each class, by libsvm's coupling of 1 / (1 + exp(a * "
                  "decision + b)) for each pair. There is no gradient.",
           .params = {tensor("decisions", floats), table("a", floats), table("b", floats)},
           .lower = svm_probabilities},
          {"round(100 * svm_probabilities([[2.0]], [-1], [0]))", "[[88.0, 12.0]]"});
}

}  // namespace tsrun
