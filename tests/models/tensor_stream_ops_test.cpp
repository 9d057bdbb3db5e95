// The gem's ops, above all those that it computes wrongly. The values are TensorFlow's.

#include <doctest/doctest.h>

#include "tests/support/files.h"
#include "tests/support/gem.h"

using namespace tsrun;

namespace {

constexpr std::string_view all_ops =
    "const placeholder variable_v2 assign assign_add assign_sub identity stop_gradient no_op "
    "flow_group print check_numerics assert_equal index case where select cast abs negate neg sign "
    "square sqrt rsqrt reciprocal exp log log1p sin cos tan asin acos atan tanh sigmoid relu6 "
    "floor ceil round add sub mul pow squared_difference div real_div floor_div mod floor_mod max "
    "maximum min minimum equal not_equal less less_equal greater greater_equal logical_and add_n "
    "bias_add mat_mul sum mean prod argmax arg_max argmin arg_min cumprod top_k shape size rank "
    "shape_n zeros ones zeros_like ones_like fill eye range reshape expand_dims squeeze transpose "
    "tile pad concat concat_v2 stack unstack split slice strided_slice gather dynamic_partition "
    "flow_dynamic_stitch dynamic_stitch setdiff1d invert_permutation softmax log_softmax "
    "softmax_cross_entropy_with_logits_v2 softmax_cross_entropy_with_logits "
    "sparse_softmax_cross_entropy_with_logits conv2d random_uniform random_standard_normal "
    "truncated_normal glorot_uniform decode_png decode_jpg encode_png save_ts restore_ts "
    "broadcast_gradient_args tanh_grad sigmoid_grad softmax_grad rsqrt_grad bias_add_grad "
    "case_grad gather_grad strided_slice_grad conv2d_backprop_input conv2d_backprop_filter "
    "truncate broadcast_transform apply_gradient_descent apply_momentum apply_adagrad "
    "apply_adadelta apply_adam apply_rms_prop apply_centered_rms_prop";

/// The constants that the cases below pick their inputs from.
GemFile with_constants() {
  GemFile file;
  for (const char* number : {"-2", "0", "1", "2"}) file.constant(number, number, "int32");
  for (const char* list : {"[0]", "[3]", "[-1]", "[-2]", "[4]", "[0, 1]", "[0, 2]", "[1, 1]",
                           "[2, 3]", "[1, 3, 3, 2]", "[[0, 0], [1, 2]]", "[[1, 2], [2, 2]]"})
    file.constant(list, list, "int32");
  for (const char* list : {"[]", "[0.5]", "[0.5, 1.5, 2.5]", "[-7.5, 7.5]", "[[0, 1], [0, 1]]"})
    file.constant(list, list, "float32");
  file.constant("m", "[[1, 2, 3], [4, 5, 6]]", "int32").constant("false", "[false]", "boolean");
  file.constant("image", "[[[[0], [1], [2]], [[3], [4], [5]], [[6], [7], [8]]]]", "float32");
  file.constant("filter", "[[[[1]], [[1]]], [[[1]], [[1]]]]", "int32");
  return file;
}

std::string result_of(std::string_view op, const std::vector<std::string>& inputs,
                      std::string_view attributes = "", std::string_view dtype = "") {
  return Loaded(with_constants().node(op, "y", inputs, attributes, dtype).text()).fetch("y");
}

/// One result of an op that has several, by way of an identity node.
std::string member_of(const std::string& index, std::string_view op,
                      const std::vector<std::string>& inputs, std::string_view attributes = "") {
  GemFile file = with_constants();
  file.node(op, "all", inputs, attributes).node("no_op", "first", {"0"});
  file.node("identity", "same", {"all", "first"}).node("index", "one", {"same", index});
  // This fails unless the reader knows the member's dtype.
  return Loaded(file.node("mul", "y", {"one", "1"}).text()).fetch("y");
}

}  // namespace

TEST_CASE("tensor_stream: all 139 ops are known, and so is sec") {
  std::vector<std::string> ops = split(all_ops, ' ');
  REQUIRE(ops.size() == 139);
  ops.emplace_back("sec");
  GemFile file;
  for (const std::string& op : ops) file.node(op, op, {});
  file.node("launch_rockets", "launch_rockets", {});
  const Graph graph = graph_from(file.text());
  std::vector<std::string> unsupported;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto* invalid = graph[id].as<Node::Invalid>();
    if (invalid != nullptr && invalid->error &&
        invalid->error->message().find("unsupported op") != std::string::npos)
      unsupported.push_back(graph[id].name);
  }
  CHECK(join(unsupported) == "launch_rockets");
}

TEST_CASE("tensor_stream: the gem's faults are not copied") {
  CHECK(result_of("round", {"[0.5, 1.5, 2.5]"}) == "float32[3] [0.0, 2.0, 2.0]");
  CHECK(result_of("floor_div", {"[-7.5, 7.5]", "2"}) == "float32[2] [-4.0, 3.0]");
  CHECK(result_of("mean", {"[[1, 2], [2, 2]]", "[0, 1]"}) == "int32[] 1");
  CHECK(result_of("cast", {"[0, 2]"}, "", "boolean") == "bool[2] [false, true]");
  CHECK(member_of("1", "top_k", {"[1, 3, 3, 2]", "2"}) == "int32[2] [1, 2]");
  CHECK(result_of("expand_dims", {"[0, 1]", "1"}) == "int32[2, 1] [[0], [1]]");
  CHECK(result_of("cumprod", {"m"}, ":axis: 1") == "int32[2, 3] [[1, 2, 6], [4, 20, 120]]");
  CHECK(result_of("softmax", {"[[0, 1], [0, 1]]"}, ":axis: 0") ==
        "float32[2, 2] [[0.5, 0.5], [0.5, 0.5]]");
  CHECK(result_of("pad", {"m", "[[0, 0], [1, 2]]"}, ":mode: REFLECT") ==
        "int32[2, 6] [[2, 1, 2, 3, 2, 1], [5, 4, 5, 6, 5, 4]]");
  CHECK(result_of("tile", {"m", "[0, 2]"}) == "int32[0, 6] []");
  CHECK(result_of("strided_slice", {"[1, 3, 3, 2]", "[3]", "[0]", "[-1]"}) == "int32[3] [2, 3, 3]");
  CHECK(result_of("conv2d", {"image", "filter"}, ":strides: [1, 2, 2, 1], :padding: SAME") ==
        "float32[1, 2, 2, 1] [[[[8.0], [7.0]], [[13.0], [8.0]]]]");
  CHECK(result_of("rsqrt_grad", {"[0.5]", "2"}) == "float32[1] [-0.125]");
  CHECK(result_of("gather_grad", {"m", "[1, 1]", "[2, 3]"}) ==
        "int32[2, 3] [[0, 0, 0], [5, 7, 9]]");
  CHECK(result_of("strided_slice_grad", {"[4]", "[3]", "[0]", "[-2]", "[2, 3]"}) ==
        "int32[4] [0, 3, 0, 2]");
  check_says(error_of([] { result_of("add", {"[1, 3, 3, 2]", "[0, 1]"}); }), "cannot broadcast");
}

TEST_CASE("tensor_stream: the names of imported graphs") {
  CHECK(result_of("neg", {"2"}) == "int32[] -2");
  CHECK(result_of("real_div", {"[-1]", "2"}) == "int32[1] [-1]");
  CHECK(result_of("floor_mod", {"[-7.5, 7.5]", "2"}) == "float32[2] [0.5, 1.5]");
  CHECK(result_of("maximum", {"[0, 2]", "1"}) == "int32[2] [1, 2]");
  CHECK(result_of("minimum", {"[0, 2]", "1"}) == "int32[2] [0, 1]");
  CHECK(result_of("arg_max", {"m", "1"}) == "int32[2] [2, 2]");
  CHECK(result_of("arg_min", {"m"}) == "int32[3] [0, 0, 0]");
  CHECK(result_of("select", {"false", "[0.5]", "[3]"}) == "float32[1] [3.0]");
  CHECK(result_of("concat_v2", {"0", "[3]", "[0.5]"}) == "float32[2] [3.0, 0.5]");
  CHECK(result_of("dynamic_stitch", {"1", "[0]", "2", "[3]"}, ":n: 2") == "int32[2] [3, 2]");
  CHECK(member_of("1", "softmax_cross_entropy_with_logits", {"[1, 1]", "[0, 1]"}) ==
        "float32[2] [0.5, -0.5]");
}

TEST_CASE("tensor_stream: dtypes are inferred") {
  CHECK(result_of("concat", {"0", "[]", "[0, 1]"}) == "int32[2] [0, 1]");
  CHECK(member_of("0", "setdiff1d", {"[0, 1]", "[]"}) == "int32[2] [0, 1]");
  CHECK(member_of("-2", "top_k", {"[0.5, 1.5, 2.5]", "1"}) == "float32[1] [2.5]");
  CHECK(member_of("1", "top_k", {"[0.5, 1.5, 2.5]", "1"}) == "int32[1] [2]");
  CHECK(member_of("0", "broadcast_transform", {"2", "[0.5]"}) == "float32[1] [2.0]");
}

TEST_CASE("tensor_stream: images") {
  GemFile file;
  file.constant("pixels", "[[[1], [255]]]", "int32");
  file.node("encode_png", "png", {"pixels"});
  file.node("encode_png", "wide", {"pixels"},
            ":new_shape: [1, 3], :resample_method: nearest_neighbor");
  file.node("decode_png", "rgba", {"png"}, ":channels: 0", "uint8");
  file.node("decode_png", "grey", {"wide"}, ":channels: 1", "float32");
  file.node("decode_png", "mean", {"png"}, ":channels: 1, :new_shape: [1, 1]", "uint8");
  // One grey pixel of 128.
  file.constant("jpeg",
                "!binary "
                "/9j/4AAQSkZJRgABAQAAAQABAAD/"
                "2wBDAAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQ"
                "EBAQEBAQH/wAALCAABAAEBAREA/8QAFAABAAAAAAAAAAAAAAAAAAAAAP/"
                "EABQQAQAAAAAAAAAAAAAAAAAAAAD/2gAIAQEAAD8AP//Z",
                "string");
  file.node("decode_jpg", "rgb", {"jpeg"}, ":channels: 0", "uint8");

  Loaded model(file.text());
  CHECK(model.fetch("rgba") == "uint8[1, 2, 4] [[[1, 1, 1, 255], [255, 255, 255, 255]]]");
  CHECK(model.fetch("grey") == "float32[1, 3, 1] [[[1.0], [255.0], [255.0]]]");
  CHECK(model.fetch("mean") == "uint8[1, 1, 1] [[[128]]]");
  CHECK(model.fetch("rgb") == "uint8[1, 1, 3] [[[128, 128, 128]]]");
}

TEST_CASE("tensor_stream: an input may stand after its user, as add_check_numerics_ops leaves it") {
  GemFile file;
  file.node("placeholder", "x", {}, "", "float32").node("negate", "y", {"check/y/x"});
  file.node("check_numerics", "check/y/x", {"x"}, ":message: y/x");
  file.node("negate", "a", {"b"}).node("negate", "b", {"a"});

  Loaded model(file.text());
  CHECK(model.fetch("y", "x: 2") == "float32[] -2.0");
  check_says(error_of([&] { model.fetch("y", "x: .inf"); }), "y/x");
  check_says(error_of([&] { model.fetch("a"); }), "depends on it in turn");
}
