// What the specification says of ONNX's ops in corners that its own tests leave out.

#include <doctest/doctest.h>

#include "tests/support/graphdef.h"
#include "tests/support/onnx_bytes.h"

namespace tsrun::onnx {
namespace {

using pbtxt::check_cases;

constexpr int uint8_code = 2;
constexpr int half_code = 10;

std::string of_any_shape(const std::vector<std::string>& names, int code = float_code) {
  std::string inputs;
  for (const std::string& name : names) {
    inputs +=
        field(GraphProto::input,
              field(ValueInfoProto::name, name) +
                  field(ValueInfoProto::type,
                        field(TypeProto::tensor_type, field(TensorTypeProto::elem_type, code))));
  }
  return inputs;
}

/// Floats x, y, z and w, and integers i, j and k.
const std::string free_inputs =
    of_any_shape({"x", "y", "z", "w"}) + of_any_shape({"i", "j", "k"}, int64_code);

std::string body(const std::string& graph) {
  return attribute("body", field(AttributeProto::g, graph));
}

std::string also(const std::string& result) { return field(NodeProto::output, result); }

void check_refusal(const std::string& bytes, std::string_view cause) {
  const TempDir folder;
  const Outcome outcome = tsrun_with({folder.write("model.onnx", bytes), "-ix=[[[1, 2]]]", "-fa"});
  CHECK(outcome.code == 2);
  check_contains(outcome.err, cause);
}

TEST_CASE("ONNX: what a node's opset does not define is refused") {
  const auto one = [](int opset, const std::string& op, const std::string& more,
                      const std::vector<std::string>& inputs = {"x"}) {
    return model(opset, of_any_shape({"x"}) + node(op, inputs, "a", more) + output("a"));
  };
  check_refusal(one(13, "Elu", real("alfa", 2)), "Elu has no attribute 'alfa'");
  check_refusal(one(13, "Relu", real("alpha", 2)), "Relu has no attribute 'alpha'");
  check_refusal(one(11, "ArgMax", whole("select_last_index", 1)), "only from opset 12");
  check_refusal(one(18, "ReduceMax", wholes("axes", {0})), "only up to opset 17");
  check_refusal(one(11, "Squeeze", "", {"x", "x"}), "at opset 11 Squeeze takes at most 1");
  check_refusal(one(19, "Gelu", ""), "Gelu exists only from opset 20");
  check_refusal(one(20, "Gelu", word("approximate", "erf")), "'approximate' cannot be 'erf'");
  const std::string as_integer = field(AttributeProto::i, 2) + field(AttributeProto::type, 2);
  check_refusal(one(13, "Elu", attribute("alpha", as_integer)), "'alpha' must be a float");
  check_refusal(one(30, "Relu", ""), "it imports opset 30");
}

TEST_CASE("ONNX: the highest import of the default domain counts") {
  const auto import = [](int opset) {
    return field(ModelProto::opset_import, field(OperatorSetId::version, opset));
  };
  check_cases(model(12, free_inputs + node("Gelu", {"x"}, "a")) + import(20) + import(13),
              "- {feeds: {x: 10}, expect: {a: 10}}");
}

TEST_CASE("ONNX: axes of one name may differ in size") {
  check_cases(model(13, input("x", {"n"}) + input("y", {"n"}) + node("Add", {"x", "y"}, "a")),
              "- {feeds: {x: [1], y: [1, 2]}, expect: {a: [2, 3]}}");
}

// With keys of zero, a query gives the mean of the values that it sees.
TEST_CASE("ONNX: Attention gives no weight to a key that is masked") {
  const std::string causal = whole("is_causal", 1);
  check_cases(model(25, free_inputs +
                            node("Attention", {"x", "y", "z", "w"}, "capped", real("softcap", 2)) +
                            node("Attention", {"x", "y", "z", "", "", "", "i"}, "cached", causal) +
                            node("Attention", {"x", "y", "z", "", "y", "z"}, "recent",
                                 causal + whole("left_window_size", 1)) +
                            node("Attention", {"x", "y", "z"}, "near",
                                 whole("left_window_size", 0) + whole("right_window_size", 1))),
              R"(
- feeds: {x: [[[[1], [1]]]], y: [[[[0], [0], [0]]]], z: [[[[2], [4], [12]]]], i: [3],
          w: [[-.inf, -.inf, -.inf], [0, -.inf, 0]]}
  expect: {capped: [[[[0], [7]]]], cached: [[[[3], [6]]]], recent: [[[[7], [3]]]],
           near: [[[[3], [8]]]]}
- feeds: {x: [[[[1], [1]]]], y: [[[[0], [.nan]]]], z: [[[[2], [4]]]], i: [1]}
  expect: {cached: [[[[0], [2]]]]}
)");
}

TEST_CASE("ONNX: an op computes 16-bit floats in float32, and rounds once") {
  const std::string nodes =
      node("Sum", {"a", "a", "b"}, "sum") + node("GlobalLpPool", {"a"}, "norm") +
      node("Gemm", {"a", "b"}, "product", real("alpha", 1e-6F) + whole("transB", 1)) +
      node("Add", {"a", "a"}, "twice") + node("Add", {"twice", "b"}, "apart");
  const std::string cases = R"(
- {feeds: {x: [50000], y: [-60000]}, expect: {sum: [40000], apart: [.inf]}}
- {feeds: {x: [[[600, 800]]]}, expect: {norm: [[[1000]]]}}
- {feeds: {x: [[2000]], y: [[3000]]}, expect: {product: [[6]]}}
)";
  check_cases(model(22, of_any_shape({"x", "y"}, half_code) + node("Identity", {"x"}, "a") +
                            node("Identity", {"y"}, "b") + nodes),
              cases);
  check_cases(model(22, free_inputs + node("Cast", {"x"}, "a", whole("to", half_code)) +
                            node("CastLike", {"y", "a"}, "b") + nodes),
              cases);
}

TEST_CASE("ONNX: each output of an op over 16-bit floats has its own dtype") {
  check_cases(model(17, of_any_shape({"a", "b"}, half_code) + free_inputs +
                            node("LayerNormalization", {"a", "b"}, "normal", also("mean")) +
                            node("BatchNormalization", {"a", "b", "b", "x", "x"}, "batch",
                                 also("running") + whole("training_mode", 1))),
              R"(
- feeds: {a: [[4], [8]], b: [1], x: [100000]}
  expect: {normal: {dtype: float16, data: [[0], [0]]}, mean: {dtype: float32, data: [[4], [8]]},
           batch: {dtype: float16, data: [[0], [2]]}, running: {dtype: float32, data: [90000.6]}}
)");
}

TEST_CASE("ONNX: bounds and signs that NumPy's ops would take otherwise") {
  check_cases(
      model(28, free_inputs + node("Slice", {"x", "i", "j", "", "k"}, "slice") +
                    node("Celu", {"x"}, "celu", real("alpha", -1)) +
                    node("Pad", {"x", "i"}, "pad") + node("Pow", {"i", "x"}, "root") +
                    node("BitShift", {"i", "j"}, "shift", word("direction", "RIGHT")) +
                    node("DFT", {"x", "i"}, "signal", whole("inverse", 1) + whole("onesided", 1))),
      R"(
- {feeds: {x: [5, 6], i: [-7], j: [-8], k: [-2]}, expect: {slice: [5], shift: [-1]}}
- {feeds: {x: [-1, 3], i: [4, -3]}, expect: {celu: [-1.718282, 3], pad: [0, 0, 0]}}
- {feeds: {x: [0.5], i: [49, 50]}, expect: {root: [7, 7]}}
- {feeds: {x: [[[6, 0], [3, 0]]], i: 3}, expect: {signal: [[[4], [1], [1]]]}}
)");
  check_cases(model(10, free_inputs + node("Clip", {"x"}, "clip", real("max", 1)) +
                            node("Resize", {"x", "y"}, "resized")),
              R"(
- {feeds: {x: [-.inf, 2]}, expect: {clip: [-3.4028235e38, 1]}}
- {feeds: {x: [[1, 2, 3, 4, 5]], y: [2.5, 0.7]}, expect: {resized: [[1, 3, 4], [1, 3, 4]]}}
)");
}

TEST_CASE(
    "ONNX: QuantizeLinear saturates at the limits of a small type, and divides in its precision") {
  const std::string int2_zero = field(TensorProto::data_type, 26) +
                                field(TensorProto::name, "zero") +
                                field(TensorProto::raw_data, std::string(1, '\3'));
  check_cases(
      model(25, free_inputs + of_any_shape({"a"}, half_code) +
                    field(GraphProto::initializer, int2_zero) + node("Identity", {"zero"}, "same") +
                    node("QuantizeLinear", {"x", "y", "same"}, "two") +
                    node("QuantizeLinear", {"x", "y"}, "four", whole("output_dtype", 21)) +
                    node("QuantizeLinear", {"x", "a"}, "exact",
                         whole("output_dtype", 5) + whole("precision", float_code))),
      R"(
- feeds: {x: [-9, 1, 4097], y: 1, a: 1}
  expect: {two: [-2, 0, 1], four: [0, 1, 15], exact: [-9, 1, 4097]}
)");
}

TEST_CASE("ONNX: a batch may be empty") {
  check_cases(
      model(23, free_inputs + node("LRN", {"x"}, "lrn", whole("size", 3)) +
                    node("GroupNormalization", {"x", "y", "y"}, "group", whole("num_groups", 2)) +
                    node("MaxPool", {"x"}, "pool", also("at") + wholes("kernel_shape", {1})) +
                    node("Attention", {"x", "x", "x"}, "attended",
                         whole("q_num_heads", 2) + whole("kv_num_heads", 2))),
      R"(
- feeds: {x: {shape: [0, 2, 4], data: []}, y: [1, 1]}
  assert: ['shape(lrn) == [0, 2, 4]', 'shape(group) == [0, 2, 4]', 'shape(at) == [0, 2, 4]',
           'shape(attended) == [0, 2, 4]']
)");
}

TEST_CASE("ONNX: a Loop carries sequences, and its body need not suit a loop of no trips") {
  const std::string trip = of_any_shape({"trip", "on", "list"}) +
                           node("Gather", {"x", "trip"}, "row") +
                           node("SequenceInsert", {"list", "row"}, "longer") + output("on") +
                           output("longer") + output("row", {"2"});
  const std::string negated = of_any_shape({"item", "by"}) + node("Mul", {"item", "by"}, "scaled") +
                              node("Neg", {"item"}, "negative") + output("scaled") +
                              output("negative");
  check_cases(
      model(17, free_inputs + node("SequenceEmpty", {}, "none") +
                    node("Loop", {"i", "", "none"}, "all", also("rows") + body(trip)) +
                    node("SequenceLength", {"all"}, "length") +
                    node("SequenceMap", {"all", "y"}, "first", also("second") + body(negated)) +
                    node("ConcatFromSequence", {"first"}, "a", whole("axis", 0)) +
                    node("ConcatFromSequence", {"second"}, "b", whole("axis", 0))),
      R"(
- feeds: {x: [[1, 2], [3, 4], [5, 6]], i: 2, y: 10}
  expect: {rows: [[1, 2], [3, 4]], length: 2, a: [10, 20, 30, 40], b: [-1, -2, -3, -4]}
- feeds: {x: {shape: [0, 2], data: []}, i: 0}
  expect: {rows: {shape: [0, 2], data: []}, length: 0}
)");
}

TEST_CASE("ONNX: regions, deformed windows and columns") {
  check_cases(
      model(22, free_inputs +
                    node("MaxRoiPool", {"x", "y"}, "pooled", wholes("pooled_shape", {1, 2})) +
                    node("DeformConv", {"x", "w", "z", "y"}, "deformed") +
                    node("Col2Im", {"x", "i", "j"}, "image")),
      R"(
- feeds: {x: [[[[-1, -7, -3], [-4, -5, -2]]]], y: [[0, 0, 0, 2, 1], [0, 1.5, 0, 5, 0]]}
  expect: {pooled: [[[[-1, -2]]], [[[-3, 0]]]]}
- feeds: {x: [[[[2, 4, 8]]]], w: [[[[1, 10]]]], y: [100],
          z: [[[[0, 0]], [[0.5, -2]], [[0, 0.5]], [[0, 0]]]]}
  expect: {deformed: [[[[143, 140]]]]}
- {feeds: {x: [[[.inf, 2], [3, 4]]], i: [1, 3], j: [1, 2]}, expect: {image: [[[[.inf, 5, 4]]]]}}
)");
}

TEST_CASE("ONNX: the attributes of a convolution must agree with its weights") {
  check_cases(
      model(22, free_inputs + node("Conv", {"x", "w"}, "grouped", whole("group", 2)) +
                    node("Conv", {"x", "w"}, "plain") +
                    node("Conv", {"x", "w"}, "wide", wholes("kernel_shape", {2})) +
                    node("ConvTranspose", {"x", "w"}, "spread", wholes("kernel_shape", {2})) +
                    node("ConvTranspose", {"x", "w"}, "parted", whole("group", 2))),
      R"(
- {feeds: {x: [[[1], [2]]], w: [[[3]], [[4]]]},
   expect: {grouped: [[[3], [8]]], parted: [[[3], [8]]]}}
- {feeds: {x: [[[1], [2]]], w: [[[3]], [[4]]]},
   fetch: [plain], expect_error: sizes 1 and 2 differ}
- {feeds: {x: [[[1], [2]]], w: [[[3], [4]]]},
   fetch: [grouped], expect_error: sizes 4 and 2 differ}
- {feeds: {x: [[[1, 2]]], w: [[[3]]]},
   fetch: [wide], expect_error: sizes 2 and 1 differ}
- {feeds: {x: [[[1, 2]]], w: [[[3]]]},
   fetch: [spread], expect_error: sizes 2 and 1 differ}
- {feeds: {x: [[[1], [2], [3]]], w: [[[3]], [[4]], [[5]]]},
   fetch: [parted], expect_error: channels}
)");
}

TEST_CASE("ONNX: an odd exponent keeps the sign, however large it is") {
  check_cases(model(22, free_inputs + node("Pow", {"x", "i"}, "power")), R"(
- feeds: {x: [-1, -1, -1, 1, -2], i: [16777217, 16777218, -9007199254740993, 16777217, 3]}
  expect: {power: [-1, 1, -1, 1, -8]}
)");
}

TEST_CASE("ONNX: the ops of recurrent and sparse language models") {
  const std::string heads = whole("q_num_heads", 1) + whole("kv_num_heads", 1);
  check_cases(
      model(29, free_inputs +
                    node("LinearAttention", {"x", "x", "y", "", "", "z"}, "read",
                         also("state") + heads + word("update_rule", "delta")) +
                    node("CausalConvWithState", {"x", "w"}, "filtered",
                         also("past") + whole("dilation", 2)) +
                    node("GroupedMatMul", {"x", "w", "i"}, "experts") +
                    node("SwiGLU", {"x", "y"}, "gated") + node("CumProd", {"x", "j"}, "products")),
      R"(
- feeds: {x: [[[1], [2]]], y: [[[4], [10]]], z: [[[0.5], [0.25]]]}
  expect: {read: [[[2], [10]]], state: [[[[5]]]]}
- {feeds: {x: [[[1, 2, 3]]], w: [[[10, 1]]]}, expect: {filtered: [[[1, 2, 13]]], past: [[[2, 3]]]}}
- {feeds: {x: [[1, 2]], w: [[[1], [1]], [[10], [20]]], i: [[1]]}, expect: {experts: [[[50]]]}}
- {feeds: {x: [[1, 2]], w: [[[1], [1]], [[10], [20]]], i: [[1, 0]]}, expect: {experts: [[[50], [3]]]}}
- {feeds: {x: [20, 3], y: [2, 0], j: 0}, expect: {gated: [40, 0], products: [20, 60]}}
- {feeds: {x: [20, 3], y: [2]}, fetch: [gated], expect_error: sizes 2 and 1 differ}
)");
}

TEST_CASE("ONNX: packed codes") {
  const std::string digits = whole("radix", 10) + whole("group_size", 3);
  check_cases(model(29, free_inputs + of_any_shape({"a"}, uint8_code) +
                            node("Pack", {"a"}, "packed", digits) +
                            node("Unpack", {"packed", "i"}, "back", digits) +
                            node("DequantizePacked", {"a"}, "block",
                                 word("format", "gguf:q4_0") + wholes("shape", {32})) +
                            node("Gather", {"block", "j"}, "some")),
              R"(
- {feeds: {a: [1, 2, 3, 4], i: 4}, expect: {packed: [65, 17, 0], back: [1, 2, 3, 4]}}
- feeds: {a: [0, 64, 0xf9, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0], j: [0, 1, 16]}
  expect: {some: [2, -16, 14]}
)");
}

}  // namespace
}  // namespace tsrun::onnx
