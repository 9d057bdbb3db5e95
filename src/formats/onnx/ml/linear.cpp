// Linear models and support vector machines.

#include "formats/onnx/ml/scores.h"

namespace tsrun::onnx {
namespace {

Expr float_rows(N n) { return n.cast(as_rows(n, n.input(0)), DType::Float32); }

Tensor matrix_attribute(N n, const std::string& name, std::int64_t rows) {
  const Tensor all = required_list(n, {name});
  if (rows < 1 || all.count() % rows != 0)
    throw Error("its '", name, "' has ", all.count(), " numbers, which do not make ", rows,
                " rows");
  return all.reshaped({rows, all.count() / rows});
}

Expr linear_scores(N n, std::int64_t count, const std::string& bias_name) {
  const Expr scores = n.op("matmul", {float_rows(n), matrix_attribute(n, "coefficients", count)},
                           {{"transpose_b", true}});
  const std::optional<Tensor> bias = optional_list(n, {bias_name});
  return bias ? scores + *bias : scores;
}

Exprs classify_linearly(N n) {
  const Tensor labels = class_labels(n);
  const std::int64_t count = optional_list(n, {"intercepts"}).value_or(labels).count();
  const Expr scores = linear_scores(n, count, "intercepts");
  if (count > 1)
    return {best_label(n, labels, scores), transformed(n, scores, post_transform_of(n))};
  const Expr side = n.cast(scores.at({Expr::slice(), 0}) > 0, DType::Int64);
  if (labels.count() == 2)
    return {n.op("gather", {labels, side}), for_both_classes(n, scores, true)};
  return {n.cast(side, labels.dtype()), transformed(n, scores, post_transform_of(n), 1)};
}

Expr kernels_of(N n, std::int64_t vectors) {
  std::vector<float> parameters = n.numbers("kernel_params");
  parameters.resize(3);
  return n.op("svm_kernel",
              {float_rows(n), matrix_attribute(n, "support_vectors", vectors),
               n.choice("kernel_type", {"linear", "poly", "rbf", "sigmoid"})},
              {{"gamma", Tensor::scalar(parameters[0])},
               {"coef0", Tensor::scalar(parameters[1])},
               {"degree", Tensor::scalar(parameters[2])}});
}

Exprs classify_by_vectors(N n) {
  const Tensor labels = class_labels(n);
  const PostTransform transform = post_transform_of(n);
  const Ints counts = n.integers("vectors_per_class").value_or(Ints());
  const Tensor rho = required_list(n, {"rho"});
  if (std::ranges::all_of(counts, [](std::int64_t count) { return count == 0; })) {
    const Expr scores = linear_scores(n, labels.count(), "") + row_of(rho, 0);
    return {best_label(n, labels, scores), transformed(n, scores, transform)};
  }
  if (std::ssize(counts) != labels.count())
    throw Error("it has ", labels.count(), " labels, but vectors for ", counts.size(), " classes");
  const Tensor coefficients = matrix_attribute(n, "coefficients", labels.count() - 1);
  const Expr decisions =
      n.op("svm_decisions", {kernels_of(n, coefficients.shape()[1]), coefficients, counts}) + rho;
  const Expr label = best_label(n, labels, n.op("svm_votes", {decisions}));
  if (const std::optional<Tensor> slopes = optional_list(n, {"prob_a"})) {
    const Expr chances =
        n.op("svm_probabilities", {decisions, *slopes, required_list(n, {"prob_b"})});
    return {label, transformed(n, chances, transform)};
  }
  return {label, labels.count() == 2 ? for_both_classes(n, decisions, false)
                                     : transformed(n, decisions, transform)};
}

Expr regress_by_vectors(N n) {
  const std::int64_t vectors = n.integer("n_supports", 0);
  const Expr sums =
      vectors == 0
          ? linear_scores(n, 1, "")
          : n.op("reduce_sum", {kernels_of(n, vectors) * required_list(n, {"coefficients"})},
                 {{"axis", 1}, {"keepdims", true}});
  const Expr score = sums + row_of(required_list(n, {"rho"}), 0);
  return n.flag("one_class") ? n.cast(score > 0, DType::Float32) * 2 - 1
                             : transformed(n, score, post_transform_of(n), 1);
}

}  // namespace

void add_ml_linear(Translations& table) {
  table.add_exact("LinearClassifier", classify_linearly);
  table.add_exact("LinearRegressor", [](N n) {
    const std::int64_t targets = n.integer("targets", 1);
    return transformed(n, linear_scores(n, targets, "intercepts"), post_transform_of(n), targets);
  });
  table.add_exact("SVMClassifier", classify_by_vectors);
  table.add_exact("SVMRegressor", regress_by_vectors);
}

}  // namespace tsrun::onnx
