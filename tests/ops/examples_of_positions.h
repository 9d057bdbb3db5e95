#pragma once

#include "tests/support/evaluate.h"

// Part of examples.h, which defines the constants.

namespace tsrun {

inline const std::vector<Example> position_examples = {
    {"tensor_scatter_nd_update(m, [[0, 1], [1, 2], [0, 1]], [7, 8, 9])", "float32",
     "[[1, 9, 3], [4, 5, 8]]"},
    {"tensor_scatter_nd_add(m, [[1], [1]], m)", "float32", "[[1, 2, 3], [9, 12, 15]]"},
    {"tensor_scatter_nd_sub([5, 5], [[1], [1]], [1, 2])", "int32", "[5, 2]"},
    {"tensor_scatter_nd_max([5, 5], [[0], [1], [1]], [1, 9, 7])", "int32", "[5, 9]"},
    {"tensor_scatter_nd_mul([5, 5], [[0], [1], [1]], [1, 2, 3])", "int32", "[5, 30]"},
    {"tensor_scatter_nd_min([5, 5], [[0], [1], [1]], [1, 9, 7])", "int32", "[1, 5]"},
    {"unsorted_segment_sum(m, [[2, 0, -1], [2, 2, 0]], 3)", "float32", "[8, 0, 10]"},
    {"unsorted_segment_max([-1.0, -2, 9], [0, 0, -1], 2)", "float32", "[-1, -3.4028235e38]"},
    {"unsorted_segment_min([1, 2], [1, 1], 2)", "int32", "[2147483647, 1]"},
    {"unsorted_segment_mean(m, [1, 1], 2)", "float32", "[[0, 0, 0], [2.5, 3.5, 4.5]]"},
    {"nonzero(m % 3 == 0)", "int64", "[[0, 2], [1, 2]]"},
    {"boolean_mask(m, [true, false, true], axis=1)", "float32", "[[1, 3], [4, 6]]"},
    {"concat(dynamic_partition([1, 2, 3], [2, 0, 2], 3))", "int32", "[2, 1, 3]"},
    {"dynamic_stitch([[3, 0], 0], [[1, 2], 5])", "int32", "[5, 0, 0, 1]"},
    {R"(setdiff1d(["a", "b", "a"], ["b"])[0])", "string", R"(["a", "a"])"},
    {"cumsum(m, axis=1, exclusive=true, reverse=true)", "float32", "[[5, 3, 0], [11, 6, 0]]"},
    {"cumprod(m)", "float32", "[[1, 2, 3], [4, 10, 18]]"},
    {"cummax([1, 0, 2, nan, 3])", "float32", R"([1, 1, 2, "nan", "nan"])"},
    {"stack(top_k([1, 3, 2, 3], 3))", "int32", "[[3, 3, 2], [1, 3, 2]]"},
    {"sort([nan, 1, -inf, inf])", "float32", R"(["-inf", 1, "inf", "nan"])"},
    {R"(argsort([[0.0], [-0.0], [1]], axis=0, direction="DESCENDING"))", "int32",
     "[[2], [0], [1]]"},
    {"in_top_k([0, 0], [[1.0, 1, 2], [1, 2, 2]], 2)", "bool", "[true, false]"},
};

}  // namespace tsrun
