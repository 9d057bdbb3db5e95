#include "tests/support/graphdef.h"

#include <doctest/doctest.h>

#include <protozero/pbf_writer.hpp>

#include "formats/graphdef/text.h"
#include "formats/model.h"
#include "tests/support/command.h"
#include "tests/support/files.h"

using namespace tsrun;
using namespace tsrun::pbtxt;
using namespace std::string_view_literals;

namespace {

Error error_in(const std::string& text) {
  return error_of([&] { read_model(make_source("g.pbtxt", text)); });
}

std::string binary(const std::string& text) {
  return std::string(graphdef::encode_text(make_source("g.pbtxt", text)).view());
}

const std::string scaling =
    node("y", "Mul", {"halves:1", "gain:0"}) + placeholder("x") + integer("axis", 0) +
    node("halves", "Split", {"axis", "x"}, attr("num_split", "i: 2")) +
    constant("gain", "dtype: DT_FLOAT tensor_shape { dim { size: 2 } } float_val: 10") +
    node("unused", "LaunchRockets", {"y"});

constexpr std::string_view scaling_cases = R"(
- {feeds: {x: [1, 2, 3, 4]}, expect: {y: [30, 40], halves: [1, 2], 'halves:0': [1, 2]}}
- {feeds: {'halves:1': [5.0, 6]}, expect: {'y:0': [50, 60]}}
- {feeds: {x: [1, 2]}, fetch: [unused], expect_error: "unsupported op 'LaunchRockets'"}
)";

}  // namespace

TEST_CASE("GraphDef: text, binary and MetaGraphDef give the same") {
  check_cases(scaling, scaling_cases);
  check_cases(binary(scaling), scaling_cases);
  check_cases(cat("meta_info_def { tags: 'serve' } graph_def { ", scaling, " }"), scaling_cases);
  std::string meta;
  protozero::pbf_writer writer(meta);
  writer.add_bytes(1, "\x22\x05serve");
  writer.add_bytes(2, binary(scaling));
  check_cases(meta, scaling_cases);
}

TEST_CASE("GraphDef: the liberties of protobuf text") {
  check_cases(R"(# A comment.
    node: < op: "Con" 'st'; name: "\x61", attr [{key: 'value' value { tensor {
      dtype: 1 tensor_shape { dim { size: 0x4 } } float_val: [-.5, 2e1f, -inf] } } }] >
    node { name: 'b' op: 'Const' attr { key: 'value' value { tensor {
      dtype: DT_INT16 tensor_content: "\001\x02" } } } })",
              "- expect: {a: [-0.5, 20, '-inf', '-inf'], b: 513}");
}

TEST_CASE("GraphDef: errors name their place") {
  const std::string x = placeholder("x");
  check_says(error_in(x + "node { nmae: 'y' }"), "g.pbtxt:2:8: error: a node has no field 'nmae'");
  check_says(error_in(x + "node { name 'y' }"), "g.pbtxt:2:13: error: expected ':' or '{'");
  check_says(error_in(x + "node { name: y }"), "2:14: error: 'name' must be a string in quotes");
  check_says(error_in(x + "node { name: '\\q' }"), "2:15: error: unknown escape");
  check_says(error_in(x + "node { name: 'y'"), "the file is truncated");
  check_says(error_in(x + x), "2:22: error: duplicate name 'x'");
  check_says(error_in(x + node("y", "Neg", {"z"})), "2:22: error: node 'y': its input 'z' is not");
  check_says(error_in(x + node("y", "Neg", {"x:1"})), "'x' has 1 output, so there is no :1");
  check_says(error_in(node("a", "Neg", {"b"}) + node("b", "Neg", {"a"})), "there is a cycle");
  check_says(error_in(constant("c", "dtype: DT_FLOAT tensor_content: 'ab'")),
             "needs 4 bytes of tensor_content, but there are 2");
  std::string deep = "node {";
  for (int i = 0; i < 100'000; ++i) deep += "a {";
  check_says(error_in(deep), "nested more than 100 deep");
}

TEST_CASE("GraphDef: channels first") {
  const std::string format = attr("data_format", "s: 'NCHW'");
  const std::string window =
      format + attr("strides", "list { i: [1, 1, 1, 2] }") + attr("padding", "s: 'VALID'");
  check_cases(
      placeholder("x") + placeholder("w") + placeholder("b") +
          node("conv", "Conv2D", {"x", "w"}, window) +
          node("pool", "MaxPool", {"x"}, window + attr("ksize", "list { i: [1, 1, 1, 2] }")) +
          node("shifted", "BiasAdd", {"pool", "b"}, format) +
          node("totals", "BiasAddGrad", {"x"}, format),
      R"(
- feeds: {x: [[[[1, 2, 3, 4]], [[8, 7, 6, 5]]]], w: [[[[1], [10]]]], b: [100, 200]}
  expect: {conv: [[[[81, 63]]]], shifted: [[[[102, 104]], [[208, 206]]]], totals: [10, 26]}
)");
}

TEST_CASE("GraphDef: the edges of TensorFlow's ops") {
  const std::string integers = attr("T", "type: DT_INT32");
  check_cases(placeholder("a", "DT_INT32") + placeholder("b", "DT_INT32") + integer("axis", 0) +
                  node("div", "Div", {"a", "b"}, integers) +
                  node("mean", "Mean", {"a", "axis"}, integers) +
                  node("reshape", "Reshape", {"a", "b"}) + node("sum", "AddN", {"a", "b"}) +
                  node("axes", "BroadcastGradientArgs", {"a", "b"}),
              R"(
- {feeds: {a: [-7, 2], b: [2, 2]}, expect: {div: [-3, 1], mean: -2, sum: [-5, 4]}}
- {feeds: {a: [1, 2], b: [1]}, fetch: [sum], expect_error: sizes 2 and 1 differ}
- {feeds: {a: [2], b: [3, 1, 2]}, expect: {axes: [0, 1], 'axes:1': [1]}}
- feeds: {a: [[], [], []], b: [0, -1]}
  expect: {reshape: {dtype: int32, shape: [0, 3], data: []}}
)");
}

TEST_CASE("GraphDef: a Merge runs only the side that its Switch chooses") {
  check_cases(placeholder("x") + placeholder("p", "DT_BOOL") + placeholder("more") +
                  node("switch", "Switch", {"x", "p"}) + node("no", "Neg", {"switch"}) +
                  node("yes", "AddV2", {"switch:1", "more"}) +
                  node("merge", "Merge", {"no", "yes"}),
              R"(
- {feeds: {x: 3, p: false}, expect: {merge: -3, 'merge:1': 0, switch: 3}}
- {feeds: {x: 3, p: true, more: 2}, expect: {merge: 5, 'merge:1': 1}}
- {feeds: {x: 3, p: true}, fetch: [switch], expect_error: output 0 of the Switch has no value}
)");
}

TEST_CASE("GraphDef: nested frames") {
  // The inner loop counts from 0 to i, and the outer one adds those counts.
  const std::string inner = carried("j", "zero", "j/add", "in") + enter("limit", "i", "in") +
                            node("in/less", "Less", {"j/merge", "limit"}) +
                            node("in/cond", "LoopCond", {"in/less"}) + integer("j/one", 1, {"^j"}) +
                            node("j/add", "AddV2", {"j", "j/one"});
  const std::string outer =
      carried("i", "start", "i/add", "out") + carried("total", "start", "total/add", "out") +
      enter("n/enter", "n", "out") + node("out/less", "Less", {"i/merge", "n/enter"}) +
      node("out/cond", "LoopCond", {"out/less"}) + integer("one", 1, {"^i"}) +
      integer("zero", 0, {"^i"}) + node("i/add", "AddV2", {"i", "one"}) +
      node("total/add", "AddV2", {"total", "j/exit"});
  check_cases(inner + outer + placeholder("n", "DT_INT32") + integer("start", 0), R"(
- {feeds: {n: 5}, expect: {i/exit: 5, total/exit: 10}}
- {feeds: {n: 0}, expect: {total/exit: 0}}
)");
}

TEST_CASE("GraphDef: If and While call the library, with a variable and a list") {
  const std::string type = attr("element_dtype", "type: DT_INT32");
  const std::vector<std::string> state = {"i", "list", "n", "v"};
  const std::string library =
      function("same", {"a"}, {}, {"a"}) +
      function("negated", {"a"}, {node("neg", "Neg", {"a"})}, {"neg:y:0"}) +
      function("below", state, {node("less", "Less", {"i", "n"})}, {"less:z:0"}) +
      function("trip", state,
               {integer("one", 1), node("next", "AddV2", {"i", "one:output:0"}),
                node("set", "TensorListSetItem", {"list", "i", "next:z:0"}),
                node("count", "AssignAddVariableOp", {"v", "i"})},
               {"next:z:0", "set:output_handle:0", "n", "v"},
               "control_ret { key: 'count' value: 'count' }");
  check_cases(library + placeholder("n", "DT_INT32") + placeholder("p", "DT_BOOL") +
                  integer("zero", 0) + integer("unknown", -1) +
                  node("if", "If", {"p", "n"},
                       callee("then_branch", "same") + callee("else_branch", "negated")) +
                  node("call", "PartitionedCall", {"n"}, callee("f", "negated")) +
                  node("v", "VarHandleOp", {}, attr("dtype", "type: DT_INT32")) +
                  node("init", "AssignVariableOp", {"v", "zero"}) +
                  node("empty", "TensorListReserve", {"unknown", "n"}, type) +
                  node("while", "While", {"zero", "empty", "n", "v"},
                       callee("cond", "below") + callee("body", "trip")) +
                  node("stack", "TensorListStack", {"while:1", "unknown"}, type) +
                  node("read", "ReadVariableOp", {"while:3"}),
              R"(
- {feeds: {n: 4, p: true}, expect: {if: 4, call: -4}}
- {feeds: {n: 4, p: false}, expect: {if: -4}}
- {feeds: {n: 4}, run: [init], expect: {while: 4, stack: [1, 2, 3, 4], read: 6}}
)");
}

TEST_CASE("GraphDef: reference variables start unset, and control inputs order their use") {
  check_cases(node("v", "VariableV2", {}, attr("dtype", "type: DT_INT32")) + integer("five", 5) +
                  node("init", "Assign", {"v", "five"}) + node("step", "AssignAdd", {"v", "five"}) +
                  node("later", "Identity", {"v", "^step"}) +
                  node("is_set", "IsVariableInitialized", {"v"}),
              R"(
- {fetch: [v], expect_error: has no value yet}
- {expect: {is_set: false}}
- {run: [is_set, init], expect: {is_set: true}}
- {run: [init, step], expect: {v: 10}}
- {run: [init, step], expect: {later: 15}}
)");
}

TEST_CASE("GraphDef: in the gem's dialect, ops have the gem's meaning") {
  const auto gem_node = [](std::string_view head, std::string_view key, std::string_view value) {
    return cat("node {\n", head, "\nattr {\nkey: \"T\"\nvalue {\ntype: DT_FLOAT\n}\n}\n",
               "attr {\nkey: \"", key, "\"\nvalue {\n", value, "\n}\n}\n}\n");
  };
  check_cases(gem_node("name: \"x\"\nop: \"Placeholder\"", "shape",
                       "s: junk\nshape {\ndim {\nsize: \n}\n}") +
                  gem_node("name: \"c\"\nop: \"Const\"", "value",
                           "tensor {\ndtype: DT_FLOAT\ntensor_shape {\ndim {\nsize: 1\n}\n}\n"
                           "tensor_content: \"\\000\\000\"A\"\n}") +
                  gem_node("name: \"max:0\"\nop: \"Max\"\ninput: \"x\"\ninput: \"c\"", "name", ""),
              "- {feeds: {x: [1, 20]}, expect: {'max:0': [10.125, 20]}}");
}

TEST_CASE("files that are no model are named for what they are") {
  const TempDir dir;
  const auto check = [&](std::string_view bytes, std::string_view says) {
    check_says(error_of([&] { read_model(dir.write("model", bytes)); }), says);
  };
  check("version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "git lfs pull");
  check(binary(scaling).substr(0, 50), "the file is truncated");
  check("\x08\x01\x12\x02\x0a\x00"sv, "SavedModel");
  check("PK\x03\x04 archive/data.pkl", "PyTorch");
  check("\x80\x02}q", "pickle");
  check("PK\x03\x04 model.weights.h5", "Keras");
  check("\x89HDF\r\n\x1a\n", "HDF5");
  check("\x1c\0\0\0TFL3"sv, "TensorFlow Lite");
  check("\x93NUMPY\x01\0"sv, "it holds tensors, not a model");
  dir.write("saved/saved_model.pb", "");
  check_says(error_of([&] { read_model(dir.path("saved")); }), "SavedModel");
}

TEST_CASE("--require-tests counts a GraphDef as a model") {
  const TempDir dir;
  dir.write("tested.pbtxt", scaling);
  dir.write("tested.test.yaml", cat("model: tested.pbtxt\ncases:", scaling_cases));
  CHECK(tsrun_with({"test", dir.path(), "--require-tests", "-d", "cpu"}).code == 0);
  dir.write("untested.pb", binary(scaling));
  const Outcome outcome = tsrun_with({"test", dir.path(), "--require-tests", "-d", "cpu"});
  CHECK(outcome.code != 0);
  check_contains(outcome.out + outcome.err, "untested.pb");
}

TEST_CASE("check names a binary file, which has no lines to point at") {
  const TempDir folder;
  const std::string path = folder.write("g.pb", binary("node { name: 'sum' op: 'AddV2' }"));
  check_contains(tsrun_with({"check", path}).err, "g.pb: error: node 'sum': add needs 'x'");
}
