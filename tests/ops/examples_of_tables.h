#pragma once

#include "tests/support/evaluate.h"

// Examples of the ops for tabular and text models.

namespace tsrun {

inline const std::vector<Example> table_examples = {
    {"tree_ensemble(m, [0, -4], [0, 2], [1, 6], [-1, -2], [1, -3], [10, 20, 30, 0.5], tests='<')",
     "float32", "[[20.5], [30.5]]"},
    {"tree_ensemble(m, [0], [1], [0], [-1], [-2], [[1, 2], [3, 4]], tests='in', members=[5, 7])",
     "float32", "[[3, 4], [1, 2]]"},
    {"tree_ensemble(m[0], [0, 1], [0, 1], [1, 1], [-1, -3], [-2, -4], [1, 2, 3, -4], "
     "targets=[0, 0, 2, 2], aggregate='max')",
     "float32", "[1, 0, -4]"},
    {"tree_ensemble(log(m - 2)[:, :1], [0, -1], [0], [9], [-1], [-2], [1, 2], aggregate='mean')",
     "float32", "[[1.5], [1]]"},
    {"svm_kernel(m, [[1, 2, 5]], gamma=0.25)[:1]", "float32", "[[0.36787945]]"},
    {"svm_kernel(m, [[1, 0, 0]], 'poly', gamma=2, coef0=1, degree=2)", "float32", "[[9], [81]]"},
    {"svm_decisions(m, [[1, 10, 100], [2, 20, 200]], [1, 1, 1])", "float32",
     "[[21, 302, 640], [54, 608, 1300]]"},
    {"svm_votes(m - [0, 3, 3])", "int32", "[[1, 0, 2], [2, 1, 0]]"},
    {"round(svm_probabilities(m[:, :1], [-1], [1]) * 100)", "float32", "[[50, 50], [95, 5]]"},
    {"lookup(['b', 'z', 'a'], ['a', 'b', 'a'], default=-1)", "int64", "[1, -1, 2]"},
    {"lookup(cube[0, 0] * 7 - 7, [0, 7], ['zero', 'seven'], '?')", "string",
     R"(["?", "zero", "seven"])"},
    {"lookup(sqrt(m[0] - 2), [1, -0.0, nan], [[1, 2], [3, 4], [5, 6]])", "int32",
     "[[5, 6], [3, 4], [1, 2]]"},
    {"impute(sqrt(m[0] - 2), 9)", "float32", "[9, 0, 1]"},
    {"impute(m, [7, 8, 9], missing=5)", "float32", "[[1, 2, 3], [4, 8, 6]]"},
    {"normalize(m[:, :2] * [[0], [1]] + [[0, 0], [-1, -1]])", "float32", "[[0, 0], [0.6, 0.8]]"},
    {"[normalize(m[0] - [0, 3, 1], 'l1'), normalize(m[0] - [0, 7, 1], 'max')]", "float32",
     "[[0.25, -0.25, 0.5], [0.5, -2.5, 1]]"},
    {"ngram_counts(['a', 'b', 'x', 'b', 'a'], ['a', 'b', 'b', 'x'], lengths=[1, 2, 1], max_skip=1)",
     "float32", "[2, 1, 1]"},
    {"ngram_counts(regex_tokens(['a b, a', ''], '[a-z]'), ['b', 'a', 'a'], lengths=[2, 1], "
     "columns=[2, 0])",
     "float32", "[[2, 0, 1], [0, 0, 0]]"},
    {R"(dict_vectorizer(['{"b": 2, "z": 1}', '{"a": true}'], ['a', 'b']))", "float32",
     "[[0, 2], [1, 0]]"},
    {R"(map_keys('{"10": 1, "-2": 0}'))", "int64", "[-2, 10]"},
    {"zip_map(m[0], ['a', 'b', 'c'])", "float32", "[1, 2, 3]"},
    {"string_split([' a  b c ', 'd'], maxsplit=1)[0]", "string", R"([["a", "b c"], ["d", ""]])"},
    {"string_split(['a--b--', ''], '--')[1]", "int64", "[3, 1]"},
    {"regex_full_match(['ab1', 'é', 'a'], '\\\\pL+\\\\d?|a')", "bool", "[true, true, true]"},
    {"regex_full_match(['xab', 'ab'], 'ab')", "bool", "[false, true]"},
    {"regex_tokens(['ab,c déf', 'g'], separators=[',', ' '], min_length=2, padding='#')", "string",
     R"([["ab", "déf"], ["#", "#"]])"},
};

}  // namespace tsrun
