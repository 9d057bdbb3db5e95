#include <doctest/doctest.h>

#include "tests/support/graphdef.h"

using namespace tsrun;
using namespace tsrun::pbtxt;

namespace {

/// Floats x, y and z, and integers i and j.
const std::string operands = placeholder("x") + placeholder("y") + placeholder("z") +
                             placeholder("i", "DT_INT32") + placeholder("j", "DT_INT32");

std::string variable(const std::string& name, const std::string& initial) {
  return node(name, "VariableV2", {}, attr("dtype", "type: DT_FLOAT")) +
         node(name + "/init", "Assign", {name, initial});
}

std::string number(std::string_view name, double value) {
  return constant(name, cat("dtype: DT_FLOAT float_val: ", value));
}

/// A frame whose `counter` goes from 0 up to `limit`. Each trip waits for `effect`.
std::string counting(const std::string& counter, const std::string& limit,
                     const std::string& effect) {
  const std::string frame = counter + "/frame";
  return integer(counter + "/zero", 0) +
         carried(counter, counter + "/zero", counter + "/add", frame) +
         enter(counter + "/limit", limit, frame) +
         node(counter + "/less", "Less", {counter + "/merge", counter + "/limit"}) +
         node(frame + "/cond", "LoopCond", {counter + "/less"}) +
         integer(counter + "/one", 1, {"^" + counter}) +
         node(counter + "/add", "AddV2", {counter, counter + "/one", "^" + effect});
}

}  // namespace

TEST_CASE("GraphDef: attributes that change what an op accepts") {
  const std::string across = "list { i: [1, 1, 1, 2] }";
  const std::string valid = attr("padding", "s: 'VALID'");
  check_cases(operands +
                  node("same", "Equal", {"x", "y"}, attr("incompatible_shape_error", "b: false")) +
                  node("spread", "Einsum", {"x"}, attr("equation", "s: 'i->ii'")) +
                  node("maxout", "MaxPool", {"x"},
                       valid + attr("ksize", across) + attr("strides", across)) +
                  node("back", "Conv2DBackpropInput", {"i", "x", "y"},
                       valid + attr("strides", "list { i: [1, 1, 1, 1] }")) +
                  node("loss", "SoftmaxCrossEntropyWithLogits", {"x", "y"}),
              R"(
- {feeds: {x: [1, 2], y: [[2]]}, expect: {same: [[false, true]], spread: [[1, 0], [0, 2]]}}
- {feeds: {x: [1, 2], y: [1, 2, 3]}, expect: {same: false}}
- {feeds: {x: [[[[1, 4, 3, 2]]]]}, expect: {maxout: [[[[4, 3]]]]}}
- {feeds: {i: [1, 2], x: [[[[1]], [[2]]]], y: [[[[10]]]]}, expect: {back: [[[[10], [20]]]]}}
- {feeds: {x: [[0, 0]], y: [[1, 0], [0, 1]]}, expect: {loss: [0.693147, 0.693147]}}
)");
}

TEST_CASE("GraphDef: rearranging and quantising") {
  check_cases(operands + integer("one", 1) + node("roll", "Roll", {"x", "i", "one"}) +
                  node("reversed", "ReverseSequence", {"x", "j"}, attr("seq_dim", "i: 1")) +
                  node("diag", "Diag", {"y"}) + node("part", "DiagPart", {"diag"}) +
                  node("set", "TensorStridedSliceUpdate", {"x", "i", "j", "i", "y"}) +
                  node("levels", "FakeQuantWithMinMaxArgs", {"y"},
                       attr("min", "f: -1.2") + attr("max", "f: 1.8") + attr("num_bits", "i: 2")),
              R"(
- feeds: {x: [[1, 2, 3], [4, 5, 6]], y: [0.6, -7], i: -1, j: [2, 3]}
  expect: {roll: [[2, 3, 1], [5, 6, 4]], reversed: [[2, 1, 3], [6, 5, 4]], levels: [1, -1],
           diag: [[0.6, 0], [0, -7]], part: [0.6, -7]}
- {feeds: {x: [1, 2, 3, 4], i: [1], j: [3], y: [8, 9]}, expect: {set: [1, 8, 9, 4]}}
)");
}

TEST_CASE("GraphDef: segments and counts") {
  check_cases(operands + integer("two", 2) + node("max", "SegmentMax", {"x", "i"}) +
                  node("mean", "SparseSegmentMean", {"x", "j", "i"}) +
                  node("bins", "Bincount", {"i", "two", "x"}) +
                  node("unique", "UniqueWithCounts", {"j"}) +
                  node("dense", "SparseToDense", {"i", "j", "x", "y"}) +
                  node("lower", "LowerBound", {"x", "y"}) + node("upper", "UpperBound", {"x", "y"}),
              R"(
- feeds: {x: [-1, -3, 5], i: [0, 0, 2], j: [2, 1, 2]}
  expect: {max: [-1, 0, 5], mean: [1, 0, 5], bins: [-4, 0], 'unique:2': [2, 1]}
- {feeds: {i: [2], j: [3], x: 7, y: 1}, expect: {dense: [1, 1, 7]}}
- {feeds: {x: [[1, 2, 2, 3]], y: [[2, 9]]}, expect: {lower: [[1, 4]], upper: [[3, 4]]}}
)");
}

TEST_CASE("GraphDef: resizing and cutting images") {
  const std::string ones = "list { i: [1, 1, 1, 1] }";
  check_cases(operands + node("area", "ResizeArea", {"x", "i"}) +
                  node("nearest", "ResizeNearestNeighbor", {"x", "i"}) +
                  node("crop", "CropAndResize", {"x", "y", "j", "i"},
                       attr("extrapolation_value", "f: -1")) +
                  node("patches", "ExtractImagePatches", {"x"},
                       attr("ksizes", "list { i: [1, 1, 2, 1] }") + attr("strides", ones) +
                           attr("rates", ones) + attr("padding", "s: 'SAME'")),
              R"(
- feeds: {x: [[[[3], [6], [9]]]], i: [1, 2], y: [[0, 0.25, 1, 1.5]], j: [0]}
  expect: {area: [[[[4], [8]]]], nearest: [[[[3], [6]]]], crop: [[[[4.5], [-1]]]],
           patches: [[[[3, 6], [6, 9], [9, 0]]]]}
- {feeds: {x: [[[[3]]]], i: [1, 0]}, fetch: [nearest], expect_error: must be positive}
)");
}

TEST_CASE("GraphDef: a sparse step leaves the other rows of the variable and its slots") {
  check_cases(operands + variable("w", "x") + variable("v", "x") + number("half", 0.5) +
                  node("sparse", "SparseApplyMomentum", {"w", "v", "half", "y", "i", "half"}) +
                  node("proximal", "ApplyProximalGradientDescent", {"w", "half", "z", "z", "x"}),
              R"(
- feeds: {x: [2, 4], y: [6], i: [1]}
  run: [w/init, v/init, sparse]
  expect: {w: [2, 0], v: [2, 8]}
- {feeds: {x: [1, -10], z: 2}, run: [w/init, proximal], expect: {w: [0, -2]}}
)");
}

TEST_CASE("GraphDef: an array grows only if it is asked to") {
  const auto array = [](const std::string& name, std::string_view more) {
    return node(name, "TensorArrayV3", {"one"}, cat(attr("dtype", "type: DT_FLOAT"), more)) +
           node(name + "/write", "TensorArrayWriteV3", {name, "i", "x", name + ":1"}) +
           node(name + "/all", "TensorArrayConcatV3", {name, name + "/write"});
  };
  check_cases(operands + integer("one", 1) + array("fixed", "") +
                  array("growing", attr("dynamic_size", "b: true")),
              R"(
- {feeds: {x: [3, 4], i: 1}, expect: {growing/all: [0, 0, 3, 4], 'growing/all:1': [2, 2]}}
- {feeds: {x: [3, 4], i: 0}, expect: {fixed/all: [3, 4]}}
- {feeds: {x: [3, 4], i: 1}, fetch: [fixed/all], expect_error: out of range}
)");
}

TEST_CASE("GraphDef: a stack hands one loop's values to another, last first") {
  const std::string forward = counting("a", "i", "push") + enter("a/stack", "stack", "a/frame") +
                              node("push", "StackPushV2", {"a/stack", "a"});
  const std::string backward =
      counting("b", "a/exit", "pop") + enter("b/stack", "stack", "b/frame") +
      node("pop", "StackPopV2", {"b/stack", "^b"}) +
      carried("digits", "b/zero", "appended", "b/frame") + integer("ten", 10, {"^b"}) +
      node("shifted", "Mul", {"digits", "ten"}) + node("appended", "AddV2", {"shifted", "pop"});
  check_cases(operands + integer("any", -1) +
                  node("stack", "StackV2", {"any"}, attr("elem_type", "type: DT_INT32")) + forward +
                  backward,
              "- {feeds: {i: 4}, run: [a/exit], expect: {digits/exit: 3210}}");
}

TEST_CASE("GraphDef: one message lists the unsupported ops, also those in a loop behind one") {
  const TempDir dir;
  const std::string file = dir.write(
      "graph.pbtxt", operands + node("first", "Foo", {"i"}) + node("second", "Foo", {"first"}) +
                         counting("a", "second", "inner") + node("inner", "Bar", {"a"}) +
                         node("unused", "Baz", {"i"}));
  const Outcome all = tsrun_with({"run", file, "-f", "a/exit", "-i", "i=1"});
  CHECK(all.code == 2);
  check_contains(all.err, "needs 2 ops that tsrun lacks: unsupported op 'Bar' (1 node");
  check_contains(all.err, "unsupported op 'Foo' (2 nodes, first 'first')");
  check_contains(tsrun_with({"run", file, "-f", "a/exit", "-i", "second=1"}).err,
                 "needs 1 op that");
}

TEST_CASE("GraphDef: what optimizers and freezing leave in a loop's graph is no error") {
  const TempDir dir;
  const std::string file = dir.write(
      "graph.pbtxt", integer("three", 3) + counting("a", "three", "a") +
                         placeholder("list", "DT_VARIANT") +
                         node("gated", "Identity", {"a/switch"}) + node("last", "Exit", {"gated"}));
  CHECK(tsrun_with({"check", file}).code == 0);
  check_contains(tsrun_with({"run", file}).out, "last: int32[] = 3");
}

TEST_CASE("GraphDef: bad_indices_policy IGNORE drops the points that are out of range") {
  const std::string ignore = attr("bad_indices_policy", "s: 'IGNORE'");
  check_cases(operands + node("picked", "GatherNd", {"x", "i"}, ignore) +
                  node("strict", "GatherNd", {"x", "i"}) +
                  node("spread", "ScatterNd", {"i", "y", "j"}, ignore) +
                  node("put", "TensorScatterUpdate", {"x", "i", "y"}, ignore) + variable("w", "x") +
                  node("added", "ScatterNdAdd", {"w", "i", "y"}, ignore),
              R"(
- feeds: {x: [[1, 2], [3, 4]], i: [[0, 2], [1, 0], [-1, 1]], y: [7, 8, 9], j: [2, 2]}
  run: [w/init]
  expect: {picked: [0, 3, 0], spread: [[0, 0], [8, 0]], put: [[1, 2], [8, 4]],
           added: [[1, 2], [11, 4]]}
- {feeds: {x: [[1, 2], [3, 4]], i: [[0, 2]]}, fetch: [strict], expect_error: out of range}
)");
}

TEST_CASE("GraphDef: DenseBincount checks its shapes") {
  check_cases(
      operands + integer("three", 3) + node("bins", "DenseBincount", {"i", "three", "x"}) +
          node("seen", "DenseBincount", {"i", "three", "x"}, attr("binary_output", "b: true")),
      R"(
- feeds: {i: [[2, 2, 0]], x: [[0.25, 0.25, -3]]}
  expect: {bins: [[-3, 0, 0.5]], seen: [[1, 0, 1]]}
- {feeds: {i: [[2, 2, 0]], x: [1, 1, 1]}, fetch: [bins], expect_error: rank 2 is needed}
- {feeds: {i: [[[1]]], x: []}, fetch: [bins], expect_error: at most two axes}
)");
}

TEST_CASE("GraphDef: a sparse optimizer takes a step for each time that a row is named") {
  check_cases(operands + number("half", 0.5) + variable("w", "x") + variable("v", "z") +
                  node("step", "SparseApplyMomentum", {"w", "v", "half", "y", "i", "half"}),
              R"(
- feeds: {x: [0, 0, 0], z: [0, 6, 0], y: [8, 2, 4, 0], i: [2, 0, 2, 2]}
  run: [w/init, v/init, step]
  expect: {w: [-1, 0, -10], v: [2, 6, 4]}
)");
}

TEST_CASE("GraphDef: variables are shared only within a container") {
  const auto shared = [](const std::string& name, const std::string& container) {
    return node(name, "VariableV2", {},
                attr("dtype", "type: DT_FLOAT") + attr("shared_name", "s: 'w'") +
                    attr("container", cat("s: '", container, "'")));
  };
  check_cases(operands + shared("a", "") + shared("b", "other") + shared("c", "other") +
                  node("set_a", "Assign", {"a", "x"}) + node("set_b", "Assign", {"b", "y"}),
              "- {feeds: {x: 1, y: 2}, run: [set_a, set_b], expect: {a: 1, b: 2, c: 2}}");
}

TEST_CASE("GraphDef: ResizeBicubic rounds its places as TensorFlow does, and ResizeArea is local") {
  check_cases(operands + node("cubic", "ResizeBicubic", {"x", "i"}) +
                  node("area", "ResizeArea", {"x", "i"}),
              R"(
- feeds: {x: [[[[0], [1024], [0], [0]]]], i: [1, 3]}
  expect: {cubic: [[[[0], [815.769], [-56.805]]]]}
- {feeds: {x: [[[[1], [3], [.nan], [0]]]], i: [1, 2]}, expect: {area: [[[[2], [.nan]]]]}}
)");
}

TEST_CASE("GraphDef: a formula over 16-bit floats rounds once") {
  check_cases(placeholder("x", "DT_HALF") +
                  node("y", "LRN", {"x"}, attr("T", "type: DT_HALF") + attr("bias", "f: 0")),
              "- {feeds: {x: [[[[600, 800]]]]}, expect: {y: [[[[0.6, 0.8]]]]}}");
}

TEST_CASE("GraphDef: a file that asks for a later reader is refused") {
  check_cases(placeholder("x") + "versions { min_consumer: 90000 }",
              "- {feeds: {x: 1}, fetch: [x], expect_error: version 90000 or later}");
}
