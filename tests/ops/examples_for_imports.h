#pragma once

#include "tests/support/evaluate.h"

// Examples of the ops that other programs' models call for.

namespace tsrun {

inline const std::vector<Example> import_examples = {
    {"cast_like([1, 2], m)", "float32", "[1, 2]"},
    {"as_float(cube[0, 0])", "float64", "[0, 1, 2]"},
    {"[has_dtype(m, float32), has_dtype(m, bool)]", "bool", "[true, false]"},
    {"div([-7, 7], 2, truncate=true)", "int32", "[-3, 3]"},
    {"cast(['1.5', '-inf', '+2e3'], float32)", "float32", R"([1.5, "-inf", 2000])"},
    {"cast(m[0] / 10, string)", "string", R"(["0.1", "0.2", "0.3"])"},
    {"string_join(lower('Ab'), upper(['c', 'dé']), separator='-')", "string",
     R"(["ab-C", "ab-Dé"])"},
    {"shape(reshape(cube, [0, -1], copy_zeros=true))", "int32", "[2, 6]"},
    {"shape(expand_dims(m, axis=[-1, 0]))", "int32", "[1, 2, 3, 1]"},
    {"shape(moveaxis(zeros([2, 3, 4, 5]), [0, 1], [-1, -2]))", "int32", "[4, 5, 3, 2]"},
    {"align([10.0, 20], m, axis=0) + m", "float32", "[[11, 12, 13], [24, 25, 26]]"},
    {"broadcast_dynamic_shape([3, 1], [2, 1, 4])", "int64", "[2, 3, 4]"},
    {"slice_axes(m, [99], [-99], [-2], axis=-1)", "float32", "[[3, 1], [6, 4]]"},
    {"take_along_axis(m, [[-1], [0]], axis=1)", "float32", "[[3], [4]]"},
    {"put_along_axis(m, [[0, 0], [2, 1]], 10, axis=1, reduction=mul)", "float32",
     "[[100, 2, 3], [4, 50, 60]]"},
    {"ensure_shape(m, [2, -1])[1]", "float32", "[4, 5, 6]"},
    {"tril(m)", "float32", "[[1, 0, 0], [4, 5, 0]]"},
    {"triu(m, 1)", "float32", "[[0, 2, 3], [0, 0, 6]]"},
    {"pad(m[0], [[2, -1]], 'EDGE', crop=true)", "float32", "[1, 1, 1, 2]"},
    {"pad(m, [[1, 4]], 'WRAP', axis=1)[0]", "float32", "[3, 1, 2, 3, 1, 2, 3, 1]"},
    {"det([[[0.0, 1, 2], [1, 0, 3], [4, -3, 8]], [[1, 2, 3], [2, 4, 6], [0, 0, 1]]])", "float32",
     "[-2, 0]"},
    {"tuple_item(tuple_insert([m], cube, 0), 0)[1, 1]", "int32", "[9, 10, 11]"},
    {"tuple_size(tuple_erase(unstack(cube[0, 0])))", "int64", "2"},
    {"interpolate(m[0], scales=[2], method=linear)", "float32", "[1, 1.25, 1.75, 2.25, 2.75, 3]"},
    {"interpolate(cube[0, 0], sizes=[5], coordinates=align_corners, rounding=floor)", "int32",
     "[0, 0, 1, 1, 2]"},
    {"grid_sample(image, [[[0.0, 0], [0.5, -1], [1.5, 1]]], align_corners=true)", "float32",
     "[[[5], [2.5], [4.5]]]"},
    {"affine_grid([[[2.0, 1]]], [2])", "float32", "[[[0], [2]]]"},
    {"roi_align(image, [[0.0, 0, 2, 2]], [0], [1, 1])", "float32", "[[[[3]]]]"},
    {"non_max_suppression([[0.0, 0, 2, 2], [0, 0, 2, 3], [5, 5, 6, 6]], [0.5, 0.9, 0.1], 3)",
     "int64", "[[1], [2]]"},
    {"tanh([20.0, -50])", "float32", "[1, -1]"},
};

}  // namespace tsrun
