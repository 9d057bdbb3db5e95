// Scalers, imputers, encoders and vectorizers.

#include <cmath>

#include "formats/onnx/ml/scores.h"

namespace tsrun::onnx {
namespace {

Expr as_floats(N n, const Expr& x) { return n.cast(x, DType::Float32); }

Expr extract_features(N n) {
  const Expr picked = gather_along(n.input(0), n.reshape(n.input(1), -1), -1);
  // A vector gives one row.
  const Expr shape = n.concat({Ints{1}, n.shape(picked)});
  return n.reshape(picked, shape[Expr::slice(-n.op("maximum", {n.rank(picked), 2}))]);
}

Expr join_features(N n) {
  const Ints widths = n.integers("inputdimensions").value_or(Ints());
  if (widths.size() != n.inputs().size())
    throw Error("it has ", n.inputs().size(), " inputs, but ", widths.size(), " 'inputdimensions'");
  Exprs parts;
  for (const std::int64_t width : widths) {
    const Expr x = as_floats(n, as_rows(n, n.input(parts.size())));
    const Expr paddings = Expr::list({Expr::list({0, width - n.size(x, 1)})});
    parts.push_back(n.op("pad", {x, paddings}, {{"axis", 1}, {"crop", true}}));
  }
  return n.concat(parts, 1);
}

Expr impute(N n) {
  const Expr& x = n.input(0);
  const Tensor fill = required_list(n, {"imputed_value_floats", "imputed_value_int64s"});
  const Expr fills = n.cast_like(fill.count() == 1 ? fill.reshaped({}) : fill, x);
  if (fill.dtype() == DType::Int64)
    return n.op("impute", {x, fills, n.integer("replaced_value_int64", 0)});
  const auto missing = static_cast<float>(n.number("replaced_value_float", 0));
  return n.op("impute",
              {x, fills, std::isnan(missing) ? Expr() : n.cast_like(Tensor::scalar(missing), x)});
}

Expr default_for(N n, DType dtype) {
  if (n.has("default_tensor")) return n.reshape(n.tensor("default_tensor"), Ints());
  if (dtype == DType::String) return n.text("default_string", "_Unused");
  return is_float(dtype) ? Expr(n.number("default_float", -0.0))
                         : Expr(n.integer("default_int64", -1));
}

/// Maps either way, by the dtype of the input.
Expr map_categories(N n, const Tensor& texts, const Tensor& numbers) {
  const Expr& x = n.input(0);
  const auto towards = [&](const Tensor& keys, const Tensor& values) {
    return n.op("lookup", {x, keys, values, default_for(n, values.dtype())});
  };
  return n.op("cond", {n.op("has_dtype", {x, DType::String}), towards(texts, numbers),
                       towards(numbers, texts)});
}

Expr encode_labels(N n) {
  if (const std::optional<Tensor> classes = optional_list(n, {"classes_strings"}))
    return map_categories(n, *classes, as_tensor(axis_range(0, classes->count())));
  const Tensor keys =
      required_list(n, {"keys_tensor", "keys_strings", "keys_int64s", "keys_floats"});
  const Tensor values =
      required_list(n, {"values_tensor", "values_strings", "values_int64s", "values_floats"});
  return n.op("lookup", {n.input(0), keys, values, default_for(n, values.dtype())});
}

Expr encode_one_hot(N n) {
  const Tensor categories = required_list(n, {"cats_strings", "cats_int64s"});
  Expr x = n.input(0);
  // A cast would take NaN for 0.
  if (categories.dtype() == DType::Int64)
    x = n.where(equal(x, x), n.cast(x, DType::Int64), INT64_MIN);
  const Expr places =
      n.op("lookup", {x, categories, {}, n.flag("zeros", true) ? Expr(-1) : Expr()});
  return n.op("one_hot", {places, categories.count()}, {{"dtype", DType::Float32}});
}

Expr scale(N n) {
  const auto numbers = [&](const std::string& name) { return required_list(n, {name}); };
  // float64 features are centred before they lose their digits.
  const Expr x = n.op("cond", {n.op("has_dtype", {n.input(0), DType::Float64}), n.input(0),
                               as_floats(n, n.input(0))});
  return as_floats(n, (x - n.cast_like(numbers("offset"), x)) * n.cast_like(numbers("scale"), x));
}

Expr cast_map(N n) {
  const std::string to = n.choice("cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"});
  const Expr& map = n.input(0);
  const Expr keys = n.choice("map_form", {"DENSE", "SPARSE"}) == "DENSE"
                        ? n.op("map_keys", {map})
                        : n.op("range", {n.integer("max_map", 1)});
  const DType dtype = to == "TO_FLOAT"   ? DType::Float32
                      : to == "TO_INT64" ? DType::Int64
                                         : DType::String;
  return n.op("dict_vectorizer", {map, keys, dtype});
}

}  // namespace

void add_ml_features(Translations& table) {
  table.add_exact("ArrayFeatureExtractor", extract_features);
  table.add_exact("Binarizer", [](N n) {
    const Expr& x = n.input(0);
    const Expr wide = n.op("as_float", {x});
    const Tensor threshold = Tensor::scalar(static_cast<float>(n.number("threshold", 0)));
    return n.cast_like(wide > n.cast_like(threshold, wide), x);
  });
  table.add_exact("CastMap", cast_map);
  table.add_exact("CategoryMapper", [](N n) {
    return map_categories(n, required_list(n, {"cats_strings"}), required_list(n, {"cats_int64s"}));
  });
  table.add_exact("DictVectorizer", [](N n) {
    const Tensor keys = required_list(n, {"string_vocabulary", "int64_vocabulary"});
    return n.op("dict_vectorizer", {n.input(0), keys, n.map_dtype()});
  });
  table.add_exact("FeatureVectorizer", join_features);
  table.add_exact("Imputer", impute);
  table.add_exact("LabelEncoder", encode_labels);
  table.add_exact("Normalizer", [](N n) {
    return n.op("normalize", {as_floats(n, n.input(0)), n.choice("norm", {"max", "l1", "l2"})});
  });
  table.add_exact("OneHotEncoder", encode_one_hot);
  table.add_exact("Scaler", scale);
  table.add_exact("ZipMap", [](N n) {
    return n.op("zip_map", {as_rows(n, n.input(0)), class_labels(n)});
  });
}

}  // namespace tsrun::onnx
