#pragma once

#include "tests/ops/examples_for_imports.h"
#include "tests/ops/examples_of_layers.h"
#include "tests/ops/examples_of_media.h"
#include "tests/ops/examples_of_numpy.h"
#include "tests/ops/examples_of_positions.h"
#include "tests/ops/examples_of_tables.h"
#include "tests/ops/state_examples.h"
#include "tests/support/evaluate.h"

// Cases beyond the example in each op's declaration: edge values, other arguments, dtypes and full
// precision. The results are worked out by hand or with NumPy. Those that use m, cube, line or
// image are also run at other sizes, and differentiated.

namespace tsrun {

inline const std::string example_constants = R"(
constants:
  m: {dtype: float32, data: [[1, 2, 3], [4, 5, 6]]}
  cube: {dtype: int32, shape: [2, 2, 3], data: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]}
  lowest: {dtype: int32, data: [-2147483648]}
  line: {dtype: float32, shape: [1, 5, 1], data: [1, 2, 3, 4, 5]}
  image: {dtype: float32, shape: [1, 3, 3, 1], data: [1, 2, 3, 4, 5, 6, 7, 8, 9]}
variables:
  moving_mean: [1.0, 2, 3]
  moving_variance: [3.0, 3, 3]
)" + state_definitions;

inline const std::vector<Example> arithmetic_examples = {
    {"add(m, [10, 20, 30])", "float32", "[[11, 22, 33], [14, 25, 36]]"},
    {"multiply(m, 0.5)[0]", "float32", "[0.5, 1, 1.5]"},
    {"divide([7, -7, 1], [2, 2, 0])", "float32", R"([3.5, -3.5, "inf"])"},
    {"floordiv([7, -7, 7, -7], [2, 2, -2, -2])", "int32", "[3, -4, -4, 3]"},
    {"[7.5, -7.5] // 2", "float32", "[3, -4]"},
    {"floormod([7, -7, 7, -7], [3, 3, -3, -3])", "int32", "[1, 2, -2, -1]"},
    {"[5.5, -5.5, 5.5] % [2, 2, -2]", "float32", "[1.5, 0.5, -0.5]"},
    {"div([-7], 2)", "int32", "[-4]"},
    {"div([-7.0], 2)", "float32", "[-3.5]"},
    {"truncatediv([7.0, -7], 2)", "float32", "[3, -3]"},
    {"concat([lowest // [-1], lowest % [-1], -lowest, abs(lowest), lowest - 1])", "int32",
     "[-2147483648, 0, -2147483648, -2147483648, 2147483647]"},
    {"pow([2, -3, 0], [10, 3, 0])", "int32", "[1024, -27, 1]"},
    {"[2.0, -2, 4, -1] ** [-1, 3, 0.5, 0.5]", "float32", R"([0.5, -8, 2, "nan"])"},
    {"maximum([1.0, nan, 3], [2, 0, nan])", "float32", R"([2, "nan", "nan"])"},
    {"minimum([1.0, nan, 3], [2, 0, nan])", "float32", R"([1, "nan", "nan"])"},
    {"xlogy([0.0, 2], [0, 2])", "float32", "[0, 1.3862944]"},
    {"xlog1py([0.0, 2], [-1, 1])", "float32", "[0, 1.3862944]"},
    {"sign([-2.0, 0, 3, nan])", "float32", "[-1, 0, 1, 0]"},
    {"reciprocal([4, -0.0])", "float32", R"([0.25, "-inf"])"},
    {"add_n([m, m, m])[1]", "float32", "[12, 15, 18]"},
    {"clip_by_value(m, 2, 5)", "float32", "[[2, 2, 3], [4, 5, 5]]"},
    {"cast([9007199254740993], int64) + 2", "int64", "[9007199254740995]"},
    {"cast([18446744073709551615], uint64) // [2]", "uint64", "[9223372036854775807]"},
    {"cast([1], float64) * (1 / 3)", "float64", "[0.3333333333333333]"},
};

inline const std::vector<Example> math_examples = {
    {"round([0.5, 1.5, 2.5, -2.5, 2.6])", "float32", "[0, 2, 2, -2, 3]"},
    {"[sqrt(2), rsqrt(4), sqrt(-1)]", "float32", R"([1.4142135, 0.5, "nan"])"},
    {"[exp(1), expm1(1e-10), log(2), log1p(1e-10)]", "float32",
     "[2.7182817, 1e-10, 0.6931472, 1e-10]"},
    {"[sin(1), cos(1), tan(1), sec(1)]", "float32",
     "[0.84147098, 0.5403023, 1.5574077, 1.8508157]"},
    {"[asin(0.5), acos(0.5), atan(2), atan2(1, -1)]", "float32",
     "[0.5235988, 1.0471976, 1.1071487, 2.3561945]"},
    {"[sinh(1), cosh(1), tanh(1)]", "float32", "[1.1752012, 1.5430806, 0.7615942]"},
    {"[asinh(1), acosh(2), atanh(0.5)]", "float32", "[0.8813736, 1.3169579, 0.54930614]"},
    {"[erf(1), erfc(4)]", "float32", "[0.8427008, 1.5417258e-8]"},
    {"exp(cast([1], float64))", "float64", "[2.718281828459045]"},
    {"[relu([-1.0, 7]), relu6([-1.0, 7]), leaky_relu([-1.0, 7])]", "float32",
     "[[0, 7], [0, 6], [-0.2, 7]]"},
    {"[elu(-1), selu(-1), selu(1)]", "float32", "[-0.63212056, -1.1113307, 1.050701]"},
    {"[gelu(1), gelu(1, approximate=true)]", "float32", "[0.8413447, 0.841192]"},
    {"[sigmoid(1), log_sigmoid(-200), silu(1), softsign(3)]", "float32",
     "[0.7310586, -200, 0.7310586, 0.75]"},
    {"softplus([0.0, -20, inf])", "float32", R"([0.6931472, 2.0611537e-9, "inf"])"},
    {"softmax([[1000.0, 1000], [0, -inf]])", "float32", "[[0.5, 0.5], [1, 0]]"},
    {"log_softmax(m, axis=0)[0]", "float32", "[-3.0485873, -3.0485873, -3.0485873]"},
};

inline const std::vector<Example> logic_examples = {
    {"[equal([1.0, nan], [1, nan]), not_equal([1.0, nan], [1, nan])]", "bool",
     "[[true, false], [false, true]]"},
    {"[is_nan([nan, inf]), is_inf([nan, -inf]), is_finite([1, inf])]", "bool",
     "[[true, false], [false, true], [true, false]]"},
    {"[logical_and(true, false), logical_or(true, false), logical_xor(true, true)]", "bool",
     "[false, true, false]"},
    {"logical_not([true, false]) | ~[true, true]", "bool", "[false, true]"},
    {"[bitwise_and(12, 10), bitwise_or(12, 10), bitwise_xor(12, 10), invert(0)]", "int32",
     "[8, 14, 6, -1]"},
    {"[left_shift([1, 1], [4, 99]), right_shift([-16, 16], [2, -1])]", "int32",
     "[[16, -2147483648], [-4, 16]]"},
    {"where((m > 1) & (m < 5), m, 0)", "float32", "[[0, 2, 3], [4, 0, 0]]"},
    {"cast(identity([1.9, -1.9, nan, 1e20, -1e20]), int32)", "int32",
     "[1, -1, 0, 2147483647, -2147483648]"},
    {"cast(identity([-1, 256, 257]), uint8)", "uint8", "[255, 0, 1]"},
    {"cast(identity([0.0, -0.0, 0.5, nan]), bool)", "bool", "[false, false, true, true]"},
    {"cast(identity([2049.0, 2051, 70000, 6e-8]), float16)", "float16",
     R"([2048, 2052, "inf", 6e-8])"},
    {"cast(identity([257.0, 259, nan]), bfloat16)", "bfloat16", R"([256, 260, "nan"])"},
    {"cast(0.1, float64)", "float64", "0.1"},
    {R"(where(["a", "b"] == "b", "yes", ["no", "-"]))", "string", R"(["no", "yes"])"},
};

inline const std::vector<Example> reduction_examples = {
    {"[reduce_sum(m), reduce_prod(m), reduce_mean(m), reduce_max(m), reduce_min(m)]", "float32",
     "[21, 720, 3.5, 6, 1]"},
    {"sum(cube, axis=[0, -1])", "int32", "[24, 42]"},
    {"max(cube, axis=1, keepdims=true)", "int32", "[[[3, 4, 5]], [[9, 10, 11]]]"},
    {"sum(m, axis=[])", "float32", "[[1, 2, 3], [4, 5, 6]]"},
    {"mean([1, 2])", "float32", "1.5"},
    {"sum(m > 2)", "int32", "4"},
    {"[reduce_all(m > 2, axis=1), reduce_any(m > 2, axis=1)]", "bool",
     "[[false, true], [true, true]]"},
    {"reduce_logsumexp([[1000.0, 1000], [-inf, -inf]], axis=1)", "float32",
     R"([1000.6932, "-inf"])"},
    {"[sum([]), prod([]), max([]), min([]), mean([])]", "float32",
     R"([0, 1, "-inf", "inf", "nan"])"},
    {"argmax([[1, 9, 9], [7, 0, 9]])", "int64", "[1, 0, 0]"},
    {"argmin([[3.0, 1, 1], [5, nan, 0], [inf, inf, inf]], axis=1, output_type=int32)", "int32",
     "[1, 1, 0]"},
    {"argmax(cube % 7, axis=[0, 2])", "int64", "[3, 2]"},
    {"matmul(m, m, transpose_b=true)", "float32", "[[14, 32], [32, 77]]"},
    {"matmul(m, m, transpose_a=true)[0]", "float32", "[17, 22, 27]"},
    {"cube @ [1, 0, -1]", "int32", "[[-2, -2], [-2, -2]]"},
    {"[1, -1] @ cube", "int32", "[[-3, -3, -3], [-3, -3, -3]]"},
    {"m[0] @ m[1]", "float32", "32"},
    {"zeros([2, 0]) @ zeros([0, 1])", "float32", "[[0], [0]]"},
    {"bias_add(m, [1, 0, -1])", "float32", "[[2, 2, 2], [5, 5, 5]]"},
};

inline const std::vector<Example> array_examples = {
    {"constant([1, 2, 3, 4], uint8, [2, 2])", "uint8", "[[1, 2], [3, 4]]"},
    {"[zeros([2]), ones([2]), zeros_like([1.0, 2]), ones_like([1.0, 2]), fill([2], 7.0)]",
     "float32", "[[0, 0], [1, 1], [0, 0], [1, 1], [7, 7]]"},
    {"range(5, -2, -3)", "int32", "[5, 2, -1]"},
    {"range(0, 0.3, 0.1)", "float32", "[0, 0.1, 0.2]"},
    {"range(3, 1)", "int32", "[]"},
    {"eye(2, 3, dtype=int32)", "int32", "[[1, 0, 0], [0, 1, 0]]"},
    {"concat([shape(cube), [size(cube), rank(cube)]])", "int32", "[2, 2, 3, 12, 3]"},
    {"tuple([m, cube])[1][0, 0]", "int32", "[0, 1, 2]"},
    {"reshape(transpose(m), (2, -1))", "float32", "[[1, 4, 2], [5, 3, 6]]"},
    {"transpose(cube, [1, 2, 0])[1]", "int32", "[[3, 9], [4, 10], [5, 11]]"},
    {"matrix_transpose(cube)[1]", "int32", "[[6, 9], [7, 10], [8, 11]]"},
    {"squeeze(expand_dims([[1, 2]], axis=-1), axis=0)", "int32", "[[1], [2]]"},
    {"reverse(m, axis=[0, 1])", "float32", "[[6, 5, 4], [3, 2, 1]]"},
    {"concat([m, zeros([2, 0]), -m[:, :1]], axis=1)", "float32", "[[1, 2, 3, -1], [4, 5, 6, -4]]"},
    {"stack([[1, 2], [3, 4]], axis=1)", "int32", "[[1, 3], [2, 4]]"},
    {"split(m, [1, -1], axis=1)[1]", "float32", "[[2, 3], [5, 6]]"},
    {"add_n(unstack(m, axis=1))", "float32", "[6, 15]"},
    {"tile([[1], [2]], [2, 2])", "int32", "[[1, 1], [2, 2], [1, 1], [2, 2]]"},
    {"pad([[1]], [[1, 0], [0, 2]], constant_values=9)", "int32", "[[9, 9, 9], [1, 9, 9]]"},
    {R"(pad([1, 2, 3], [[2, 1]], "REFLECT"))", "int32", "[3, 2, 1, 2, 3, 2]"},
    {"pad([1, 2, 3], [[2, 1]], mode=SYMMETRIC)", "int32", "[2, 1, 1, 2, 3, 3]"},
    {R"(pad(["a"], [[1, 0]]))", "string", R"(["", "a"])"},
    {"index(m, [1, -1])", "float32", "6"},
    {"cube[1, ..., ::-2, None]", "int32", "[[[8], [6]], [[11], [9]]]"},
    {"range(9)[1:-1:3]", "int32", "[1, 4, 7]"},
    {"range(9)[99:-99:-4]", "int32", "[8, 4, 0]"},
    {"m[:, [-1, 0]]", "float32", "[[3, 1], [6, 4]]"},
    {"cube[[0, 1], :, [2, 0]]", "int32", "[[2, 5], [6, 9]]"},
    {"slice(m, [1, 1], [1, -1])", "float32", "[[5, 6]]"},
    {"strided_slice(m, [1, 0], [0, 0], [1, -1], begin_mask=2, end_mask=2, shrink_axis_mask=1)",
     "float32", "[6, 5, 4]"},
    {"gather(m, [[2, 0]], axis=1)", "float32", "[[[3, 1]], [[6, 4]]]"},
    {"gather(m, [2, 0], batch_dims=1)", "float32", "[3, 4]"},
    {"gather_nd(cube, [[1, 0], [0, 1]])", "int32", "[[6, 7, 8], [3, 4, 5]]"},
};

inline const std::vector<const std::vector<Example>*> all_examples = {
    &arithmetic_examples, &math_examples,        &logic_examples,  &reduction_examples,
    &array_examples,      &convolution_examples, &layer_examples,  &position_examples,
    &table_examples,      &state_examples,       &import_examples, &media_examples,
    &numpy_examples};

}  // namespace tsrun
