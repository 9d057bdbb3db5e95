#pragma once

#include "tests/support/evaluate.h"

// Examples of the ops that need variables or functions. Each has variables of its own.

namespace tsrun {

/// Continues a section of variables.
inline const std::string state_definitions = R"(
  v1: 1.0
  v2: 1.0
  v3: 1.0
  v4: 1.0
  v5: 1.0
  v6: 1.0
  s1: 2.0
  s2: 5.0
  s3: 2.0
  s4: 9.0
  s5: 2.0
  s6: 2.0
  s7: 2.0
  s8: 1.0
  s9: 1.0
  s10: 8.0
  s11: 1.0
functions:
  below_hundred(n): n < 100
  twice(n): n * 2
  add_row(total, row): total + row
)";

inline const std::vector<Example> state_examples = {
    {"apply_momentum(v1, s1, 0.5, 4, 0.5)", "float32", "-1.5"},
    {"apply_adagrad(v2, s2, 1.5, 2)", "float32", "0"},
    {"apply_adadelta(v3, s3, s4, 0.5, 0.5, 0, 4)", "float32", "-1"},
    {"apply_adam(v4, s5, s6, 0.5, 0.75, 1, 0.5, 0.5, 1, 4)", "float32", "0.25"},
    {"apply_rms_prop(v5, s7, s8, 1.5, 0.5, 0.5, 0, 4)", "float32", "-1.5"},
    {"apply_centered_rms_prop(v6, s9, s10, s11, 0.5, 0.5, 0.5, 4.5, 3)", "float32", "0"},
    {"exponential_decay(8, 25, 10, 0.5, staircase=true)", "float32", "2"},
    {"exponential_decay(8, 5, 10, 0.25)", "float32", "4"},
    {"warm_up(8, [0, 1, 4, 9], 4)", "float32", "[0, 2, 8, 8]"},
    {"warm_up(8, 0, 0)", "float32", "8"},
    {"cosine_decay(8, [0, 1, 2, 5, 8, 20], 8, warmup_steps=2, final_rate=2)", "float32",
     "[0, 4, 8, 5, 2, 2]"},
    {"cosine_decay(8, [0, 1], 3)", "float32", "[8, 6]"},
    {"gradient(m * m, m)[1]", "float32", "[8, 10, 12]"},
    {"stop_gradient(m)[0]", "float32", "[1, 2, 3]"},
    {"clip_by_norm([[3.0, 4], [0.3, 0.4]], 1, [1])", "float32", "[[0.6, 0.8], [0.3, 0.4]]"},
    {"cond(sum(m) > 20, twice, 0, args=[4])", "int32", "8"},
    {"case([[m[0, 0] > 1, 10], [m[0, 1] > 1, 20], [true, 30]])", "int32", "20"},
    {"switch_case(7, [1, 2], default=3)", "int32", "3"},
    {"while_loop(below_hundred, twice, 3)", "int32", "192"},
    {"while_loop(below_hundred, twice, 3, maximum_iterations=2)", "int32", "12"},
    {"scan(add_row, init=zeros([3]), over=m)[1]", "float32", "[[1, 2, 3], [5, 7, 9]]"},
    {"chain(twice, 3, times=4)", "int32", "48"},
    {"[is_none(None), is_none(m)]", "bool", "[true, false]"},
    {"format_string(['h.', 2 * 3, '.', ['q', 'k']])", "string", R"(["h.6.q", "h.6.k"])"},
    {"echo('ab', since='ab')", "string", R"("ab")"},
    {"print(m)[1]", "float32", "[4, 5, 6]"},
    {"check_numerics(m)[1]", "float32", "[4, 5, 6]"},
    {"uniform([3], 7, 8, int64)", "int64", "[7, 7, 7]"},
    {"normal([2], 5, 0)", "float32", "[5, 5]"},
    {"max(abs(he_uniform([5, 5, 6, 9]))) <= 0.2", "bool", "true"},
    {"categorical([[-inf, 0, -inf], [99, 0, 0]], 2)", "int64", "[[1, 1], [0, 0]]"},
};

}  // namespace tsrun
