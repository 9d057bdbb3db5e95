#include "formats/onnx/ml/scores.h"

#include <numbers>

namespace tsrun::onnx {
namespace {

/// Winitzki's approximation, which ONNX's own reference and ONNX Runtime both use.
Expr probit(N n, const Expr& p) {
  constexpr double a = 0.147;
  const Expr x = p * 2 - 1;
  const Expr logarithm = n.op("log", {(1 - x) * (1 + x)});
  const Expr middle = logarithm / 2 + 2 / (std::numbers::pi * a);
  const Expr root = n.op("sqrt", {middle * middle - logarithm / a});
  return n.op("sign", {x}) * n.op("sqrt", {(root - middle) * 2});
}

Expr softmax_without_zeros(N n, const Expr& scores) {
  const Expr counts = n.op("abs", {scores}) > 1e-7;
  const double lowest = -std::numeric_limits<double>::infinity();
  return n.where(counts, n.op("softmax", {n.where(counts, scores, lowest)}), 0);
}

}  // namespace

PostTransform post_transform_of(N n) {
  static const std::vector<std::string> names = {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO",
                                                 "PROBIT"};
  return static_cast<PostTransform>(std::ranges::find(names, n.choice("post_transform", names)) -
                                    names.begin());
}

Expr transformed(N n, const Expr& scores, PostTransform transform) {
  switch (transform) {
    case PostTransform::Softmax: return n.op("softmax", {scores});
    case PostTransform::Logistic: return n.op("sigmoid", {scores});
    case PostTransform::SoftmaxZero: return softmax_without_zeros(n, scores);
    case PostTransform::Probit: return probit(n, scores);
    case PostTransform::None: break;
  }
  return scores;
}

Expr transformed(N n, const Expr& scores, PostTransform transform, std::int64_t targets) {
  const bool is_softmax =
      transform == PostTransform::Softmax || transform == PostTransform::SoftmaxZero;
  return is_softmax && targets == 1 ? scores : transformed(n, scores, transform);
}

Expr for_both_classes(N n, const Expr& score, bool is_probability) {
  const PostTransform transform = post_transform_of(n);
  const bool sums_to_one =
      transform == PostTransform::Probit || (transform == PostTransform::None && is_probability);
  return transformed(n, n.concat({sums_to_one ? 1 - score : -score, score}, 1), transform);
}

Expr as_rows(N n, const Expr& x) {
  const Expr rows = n.op("prod", {n.shape(x)[Expr::slice({}, -1)]});
  return n.reshape(x, Expr::list({rows, n.size(x, -1)}));
}

std::optional<Tensor> optional_list(N n, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (!n.has(name)) continue;
    const auto is_of = [&](const auto&... ends) { return (name.ends_with(ends) || ...); };
    const Tensor list = is_of("tensor")                               ? n.tensor(name)
                        : is_of("strings", "string_vocabulary")       ? as_tensor(n.texts(name))
                        : is_of("int64s", "ints", "int64_vocabulary") ? as_tensor(*n.integers(name))
                                                                      : as_tensor(n.numbers(name));
    if (list.count() > 0) return list.reshaped({list.count()});
  }
  return std::nullopt;
}

Tensor required_list(N n, const std::vector<std::string>& names) {
  if (std::optional<Tensor> list = optional_list(n, names)) return *list;
  throw Error("its attribute '", join(names, "' or '"), "' is missing");
}

}  // namespace tsrun::onnx
