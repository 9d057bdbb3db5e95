#pragma once

#include "formats/onnx/translations.h"

// What the models of ai.onnx.ml share. Where the standard is silent, they do as ONNX Runtime does.

namespace tsrun::onnx {

/// In the order of their codes.
enum class PostTransform : std::uint8_t { None, Softmax, Logistic, SoftmaxZero, Probit };

PostTransform post_transform_of(N n);
Expr transformed(N n, const Expr& scores, PostTransform transform);
/// The same for that many targets. A single one has no softmax.
Expr transformed(N n, const Expr& scores, PostTransform transform, std::int64_t targets);

/// From one score [rows, 1], which speaks for the second of two classes, to a score for each. It is
/// a probability or else a margin.
Expr for_both_classes(N n, const Expr& score, bool is_probability);

/// An input as [rows, features], where a vector is one row.
Expr as_rows(N n, const Expr& x);

/// The first of these attributes that the node has, as a vector. The end of each name says how it
/// is stored.
std::optional<Tensor> optional_list(N n, const std::vector<std::string>& names);
/// The same, which throws if there is none.
Tensor required_list(N n, const std::vector<std::string>& names);

inline Tensor class_labels(N n) {
  return required_list(n, {"classlabels_strings", "classlabels_int64s", "classlabels_ints"});
}

/// The label of each row's highest score.
inline Expr best_label(N n, const Tensor& labels, const Expr& scores) {
  return n.op("gather", {labels, n.op("argmax", {scores}, {{"axis", 1}})});
}

}  // namespace tsrun::onnx
