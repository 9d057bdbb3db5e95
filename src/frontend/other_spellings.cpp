#include "frontend/other_spellings.h"

#include <algorithm>
#include <array>

namespace tsrun {
namespace {

std::string_view own_among(std::span<const OtherSpelling> spellings, std::string_view name) {
  const auto found = std::ranges::find(spellings, name, &OtherSpelling::other);
  return found != spellings.end() ? found->own : "";
}

}  // namespace

std::span<const OtherSpelling> other_spellings_of_ops() {
  static constexpr auto all =
      std::to_array<OtherSpelling>({{"BatchNorm1d", "BatchNorm(x)"},
                                    {"BatchNorm2d", "BatchNorm(x)"},
                                    {"BatchNormalization", "BatchNorm(x)"},
                                    {"Conv1D", "Conv(x[None], 8, 3)"},
                                    {"Conv1d", "Conv(x[None], 8, 3)"},
                                    {"Conv2D", "Conv(x[None, ..., None], 8, 3)"},
                                    {"Conv2d", "Conv(x[None, ..., None], 8, 3)"},
                                    {"Linear", "Dense(x, 8)"},
                                    {"absolute", "abs(x)"},
                                    {"allclose", "reduce_all(isclose(a, b))"},
                                    {"amax", "max(x, axis=0)"},
                                    {"amin", "min(x, axis=0)"},
                                    {"arccos", "acos(x)"},
                                    {"arcsin", "asin(x)"},
                                    {"arctan", "atan(x)"},
                                    {"arctan2", "atan2(a, b)"},
                                    {"array", "constant([1, 2], float32)"},
                                    {"astype", "cast(x, float32)"},
                                    {"average", "mean(x)"},
                                    {"bmm", "a @ b"},
                                    {"cat", "concat([a, b], axis=0)"},
                                    {"chunk", "split(x, 2, axis=0)"},
                                    {"clamp", "clip_by_value(x, 0, 1)"},
                                    {"count_nonzero", "sum(cast(x != 0, int64))"},
                                    {"dense", "Dense(x, 8)"},
                                    {"diagonal", "diag(x)"},
                                    {"diff", "x[..., 1:] - x[..., :-1]"},
                                    {"fillna", "impute(x, 0)"},
                                    {"flatten", "reshape(x, [-1])"},
                                    {"flip", "reverse(x, axis=0)"},
                                    {"full", "fill([2, 3], 0.5)"},
                                    {"full_like", "fill(shape(x), 0.5)"},
                                    {"hstack", "concat([a, b], axis=-1)"},
                                    {"hypot", "sqrt(a * a + b * b)"},
                                    {"index_select", "gather(x, [1, 0], axis=0)"},
                                    {"inverse", "inv(a)"},
                                    {"isfinite", "is_finite(x)"},
                                    {"isinf", "is_inf(x)"},
                                    {"isnan", "is_nan(x)"},
                                    {"len", "shape(x)[0]"},
                                    {"log10", "log(x) / log(10.0)"},
                                    {"log2", "log(x) / log(2.0)"},
                                    {"masked_fill", "where(x < 0, 0, x)"},
                                    {"mm", "a @ b"},
                                    {"nan_to_num", "where(is_nan(x), 0, x)"},
                                    {"numel", "size(x)"},
                                    {"percentile", "quantile(x, 0.25)"},
                                    {"permute", "transpose(x, [1, 0])"},
                                    {"power", "a ** b"},
                                    {"rand", "uniform([2, 3])"},
                                    {"randn", "normal([2, 3])"},
                                    {"ravel", "reshape(x, [-1])"},
                                    {"repeat_interleave", "repeat(x, 2, axis=0)"},
                                    {"std", "reduce_std(x)"},
                                    {"swapaxes", "transpose(x, [1, 0])"},
                                    {"take", "gather(x, [1, 0], axis=0)"},
                                    {"tensor", "constant([1, 2], float32)"},
                                    {"tensordot", "einsum(\"ij,jk->ik\", [a, b])"},
                                    {"topk", "top_k(x, 2)"},
                                    {"unsqueeze", "expand_dims(x, axis=0)"},
                                    {"var", "reduce_variance(x)"},
                                    {"view", "reshape(x, [-1])"},
                                    {"vstack", "concat([a, b], axis=0)"}});
  return all;
}

std::string_view own_spelling_of_op(std::string_view name) {
  return own_among(other_spellings_of_ops(), name);
}

std::string_view own_spelling_of_keyword(std::string_view name) {
  static constexpr auto all = std::to_array<OtherSpelling>({{"axes", "axis"},
                                                            {"dim", "axis"},
                                                            {"dims", "axis"},
                                                            {"eps", "epsilon"},
                                                            {"keepdim", "keepdims"},
                                                            {"p", "rate"},
                                                            {"stride", "strides"}});
  return own_among(all, name);
}

}  // namespace tsrun
