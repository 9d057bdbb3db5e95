#pragma once

#include "tests/support/evaluate.h"

// Examples of the ops that have NumPy's names.

namespace tsrun {

inline const std::vector<Example> numpy_examples = {
    {"solve(m[:, :2], [5, 14])", "float32", "[1, 2]"},
    {"solve([[[2, 0], [0, 4]], [[0, 1], [1, 0]]], m)[..., 0]", "float32", "[[0.5, 1], [4, 1]]"},
    {"inv(m[:, :2]) * 3", "float32", "[[-5, 2], [4, -1]]"},
    {"cholesky(m[:, :2] * [[4, 99], [0.5, 2]])", "float32", "[[2, 0], [1, 3]]"},
    {"qr(m[:, :1] + [[2], [0]])[0]", "float32", "[[-0.6], [-0.8]]"},
    {"qr(m)[0] @ qr(m)[1]", "float32", "[[1, 2, 3], [4, 5, 6]]"},
    {"svd(m)[1]", "float32", "[9.508032, 0.77286964]"},
    {"svd(m)[0] * svd(m)[1] @ svd(m)[2]", "float32", "[[1, 2, 3], [4, 5, 6]]"},
    {"eigh(m[:, :2] + [[4, 99], [0, 0]])[0]", "float32", "[1, 9]"},
    {"dot(m, m[0])", "float32", "[14, 32]"},
    {"dot([1, 10], cube)", "int32", "[[30, 41, 52], [96, 107, 118]]"},
    {"outer(m[:, 0], [1, 2])", "float32", "[[1, 2], [4, 8]]"},
    {"diag(m, 1)", "float32", "[2, 6]"},
    {"diag(m[:, 0], -1)", "float32", "[[0, 0, 0], [1, 0, 0], [0, 4, 0]]"},
    {"trace(cube)", "int32", "[4, 16]"},
    {"median(cube[:, ::-1], axis=[0, 2])", "float32", "[7, 4]"},
    {"median(sqrt(m - 2), axis=1)[0]", "float32", R"("nan")"},
    {"quantile(m, [0, 0.75], axis=1, keepdims=true)", "float32", "[[[1], [4]], [[2.5], [5.5]]]"},
    {"searchsorted([1.0, 2, 2, 5, nan], m)", "int64", "[[0, 1, 3], [3, 3, 4]]"},
    {"searchsorted([1.0, 2, 2, 5, nan], m, 'right')", "int64", "[[1, 3, 3], [3, 4, 4]]"},
    {"bincount(cube[0, 1] % 2 * 3)", "int64", "[1, 0, 0, 2]"},
    {"bincount([1, 1, 0], m[0], 3)", "float32", "[3, 3, 0]"},
    {"roll(m, -1)", "float32", "[[2, 3, 4], [5, 6, 1]]"},
    {"roll(m, [1, 4], axis=[0, 1])", "float32", "[[6, 4, 5], [3, 1, 2]]"},
    {"repeat(m[:, :2], 2, axis=1)", "float32", "[[1, 1, 2, 2], [4, 4, 5, 5]]"},
    {"repeat(m[0], [2, 0, 1])", "float32", "[1, 1, 3]"},
    {"isclose([1.000001, 2.1, 3], m[0] * [1, 1, inf])", "bool", "[true, false, false]"},
    {"concatenate([arange(2), arange(1, stop=6, step=4)])", "int32", "[0, 1, 1, 5]"},
};

}  // namespace tsrun
