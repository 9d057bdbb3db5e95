// What ONNX's own tests leave out. tests/CMakeLists.txt runs those.

#include <doctest/doctest.h>

#include "tests/support/command.h"
#include "tests/support/evaluate.h"
#include "tests/support/files.h"
#include "tests/support/onnx_bytes.h"

namespace tsrun::onnx {
namespace {

Outcome run_bytes(const std::string& bytes, std::vector<std::string> arguments = {},
                  const TempDir& folder = TempDir()) {
  arguments.insert(arguments.begin(), {folder.write("model.onnx", bytes), "--format=json"});
  return tsrun_with(std::move(arguments));
}

void check_data(const std::string& bytes, std::vector<std::string> arguments,
                std::string_view data) {
  arguments.emplace_back();
  for (const std::string& device : back_ends) {
    arguments.back() = "--device=" + device;
    const Outcome outcome = run_bytes(bytes, arguments);
    check_contains(outcome.out + outcome.err, cat("\"data\": ", data));
  }
}

std::string with_external_weights(const std::string& location) {
  const std::string weights =
      tensor_head("w", {4}) + field(TensorProto::data_location, 1) +
      field(TensorProto::external_data,
            field(StringEntry::key, "location") + field(StringEntry::value, location));
  return model(17, field(GraphProto::initializer, weights) + node("Neg", {"w"}, "y") + output("y"));
}

TEST_CASE("Softmax has the meaning of its opset") {
  const std::string graph = input("x", {"2", "3", "4"}) + node("Softmax", {"x"}, "p") +
                            node("ReduceMax", {"p"}, "y") + output("y");
  const std::string zeros =
      cat(R"(-ix={"shape": [2, 3, 4], "data": [)", join(std::vector<std::string>(24, "0")), "]}");
  check_data(model(11, graph), {zeros}, "[[[0.083333336]]]");
  check_data(model(13, graph), {zeros}, "[[[0.25]]]");
}

TEST_CASE("sums of exponentials survive infinities and large values") {
  const std::string bytes =
      model(13, input("x", {"2"}) + node("ReduceLogSumExp", {"x"}, "y") + output("y"));
  check_data(bytes, {R"(-ix=["-inf", "-inf"])"}, R"(["-inf"])");
  check_data(bytes, {R"(-ix=["inf", 0])"}, R"(["inf"])");
  check_data(bytes, {"-ix=[1000, 0]"}, "[1000.0]");
}

TEST_CASE("Shape gives the fed sizes as int64") {
  const Outcome outcome = run_bytes(model(13, input("x", {"N", "3"}) + node("Shape", {"x"}, "y") +
                                                  output("y", {"2"}, int64_code)),
                                    {"-ix=[[1, 2, 3], [4, 5, 6]]"});
  CHECK(outcome.out == "{\"y\": {\"dtype\": \"int64\", \"shape\": [2], \"data\": [2, 3]}}\n");
}

TEST_CASE("an initializer that is also an input is its default") {
  const std::string bytes =
      model(9, input("w", {"2"}) + field(GraphProto::initializer, tensor("w", {1, 2})) +
                   node("Neg", {"w"}, "y") + output("y"));
  check_data(bytes, {}, "[-1.0, -2.0]");
  check_data(bytes, {"-iw=[3, 4]"}, "[-3.0, -4.0]");
}

TEST_CASE("an optional input may be omitted before a given one") {
  check_data(model(13, input("x", {"2"}) + input("most", {}) +
                           node("Clip", {"x", "", "most"}, "y") + output("y")),
             {"-ix=[-9, 9]", "-imost=1"}, "[-9.0, 1.0]");
}

TEST_CASE("a local function takes its attributes from each call") {
  const std::string ours = field(NodeProto::domain, "ours");
  const std::string function =
      field(FunctionProto::name, "Spread") + field(FunctionProto::domain, "ours") +
      field(FunctionProto::input, "a") + field(FunctionProto::output, "b") +
      node("Unsqueeze", {"a"}, "b", attribute("axes", field(AttributeProto::ref_attr_name, "at")),
           FunctionProto::node);
  const std::string graph =
      input("x", {"2"}) +
      node("Spread", {"x"}, "row", ours + attribute("at", field(AttributeProto::ints, 0))) +
      node("Spread", {"x"}, "column", ours + attribute("at", field(AttributeProto::ints, 1))) +
      node("Sub", {"row", "column"}, "y") + output("y");
  check_data(model(11, graph) + field(ModelProto::functions, function), {"-ix=[1, 5]"},
             "[[0.0, 4.0], [-4.0, 0.0]]");
}

TEST_CASE("external data is read from the model's folder alone") {
  const TempDir folder;
  folder.write("sub/w.bin", raw({1, 2, 3, 4}));
  check_contains(run_bytes(with_external_weights("sub/w.bin"), {}, folder).out,
                 "[-1.0, -2.0, -3.0, -4.0]");

  const TempDir other;
  const std::string secret = other.write("secret.bin", raw({1, 2, 3, 4}));
  std::filesystem::create_symlink(secret, folder.path("link.bin"));
  for (const std::string& location :
       {secret, std::filesystem::relative(secret, folder.path()).string(), cat("link.bin")}) {
    const Outcome outcome = run_bytes(with_external_weights(location), {}, folder);
    CHECK(outcome.code == 2);
    check_contains(outcome.err, "lies outside the model's folder");
  }
}

TEST_CASE("a short external file is refused with the tensor, the file and both sizes") {
  const TempDir folder;
  folder.write("w.bin", raw({1, 2}));
  const Outcome outcome = run_bytes(with_external_weights("w.bin"), {}, folder);
  CHECK(outcome.code == 2);
  for (const char* piece : {"tensor 'w'", "w.bin", "needs 16 bytes", "holds 8 bytes"})
    check_contains(outcome.err, piece);
}

TEST_CASE("a 16-bit float is found wherever it enters a model") {
  constexpr int half_code = 10;
  const auto widens = [](const std::string& source, const std::string& functions = "") {
    const TempDir folder;
    const std::string graph = input("x", {}) + source + node("ReduceL2", {"h"}, "y") + output("y");
    const std::string path = folder.write("model.onnx", model(17, graph) + functions);
    const Outcome outcome = tsrun_with({"convert", path, folder.path("model.yaml")});
    REQUIRE_MESSAGE(outcome.code == 0, outcome.err);
    return folder.read("model.yaml").find("narrow_like") != std::string::npos;
  };
  const auto integer = [](const char* name, int value) {
    return attribute(name, field(AttributeProto::i, value));
  };
  const std::string half = field(TensorProto::data_type, half_code) +
                           field(TensorProto::name, "h") + field(TensorProto::int32_data, 0x3c00);
  CHECK(widens(input("h", {}, half_code)));
  CHECK(widens(field(GraphProto::initializer, half)));
  CHECK(widens(node("Constant", {}, "h", attribute("value", field(AttributeProto::t, half)))));
  CHECK(widens(node("Cast", {"x"}, "h", integer("to", half_code))));
  CHECK(!widens(node("Cast", {"x"}, "h", integer("to", float_code))));
  CHECK(!widens(node("Softmax", {"x"}, "h", integer("axis", half_code))));

  const std::string branch =
      field(AttributeProto::g, node("Cast", {"x"}, "b", integer("to", half_code)) + output("b"));
  CHECK(widens(
      input("c", {}, bool_code) +
      node("If", {"c"}, "h", attribute("then_branch", branch) + attribute("else_branch", branch))));

  const std::string to = attribute("to", field(AttributeProto::ref_attr_name, "kind"));
  const std::string function = field(
      ModelProto::functions, field(FunctionProto::name, "As") + field(FunctionProto::input, "a") +
                                 field(FunctionProto::output, "b") +
                                 node("Cast", {"a"}, "b", to, FunctionProto::node));
  CHECK(widens(node("As", {"x"}, "h", integer("kind", half_code)), function));
  CHECK(!widens(node("As", {"x"}, "h", integer("kind", float_code)), function));
}

TEST_CASE("an error in a node names the file, since there is no line") {
  for (const std::string op : {"MatMul", "Foo"}) {
    const std::string bytes = model(17, input("x", {}) + node(op, {"x", "x"}, "y") + output("y"));
    check_contains(run_bytes(bytes, {"-ix=1"}).err, "model.onnx: error: ");
  }
}

TEST_CASE("one message lists the ops that tsrun lacks, unless the fetches do without them") {
  const std::string bytes =
      model(17, input("x", {}) + node("Foo", {"x"}, "a") + node("Foo", {"a"}, "b") +
                    node("Bar", {"b"}, "c") + node("Neg", {"x"}, "y") + output("c"));
  const Outcome outcome = run_bytes(bytes, {"-ix=1"});
  CHECK(outcome.code == 2);
  for (const char* piece : {"unsupported op 'Foo' (2 nodes", "'a'", "unsupported op 'Bar' (1 node"})
    check_contains(outcome.err, piece);
  check_data(bytes, {"-ix=1", "-fy"}, "-1.0");
}

TEST_CASE("a file that is cut anywhere is refused as truncated") {
  const std::string bytes = model(17, input("x", {}) + node("Neg", {"x"}, "y") + output("y"));
  for (std::size_t size = 4; size < bytes.size(); ++size) {
    const Outcome outcome = run_bytes(bytes.substr(0, size), {"-ix=1"});
    CHECK(outcome.code == 2);
    check_contains(outcome.err, "truncated");
  }
}

TEST_CASE("a test folder runs as it is, and its tensors are feeds") {
  const TempDir folder;
  const std::string path = folder.write(
      "neg/model.onnx", model(17, input("x", {"N"}) + node("Neg", {"x"}, "y") + output("y")));
  const std::string feed = folder.write("neg/test_data_set_0/input_0.pb", tensor("", {1, 2}));
  folder.write("neg/test_data_set_0/output_0.pb", tensor("", {-1, -2}));
  folder.write("neg/test_data_set_1/input_0.pb", tensor("x", {1}));
  folder.write("neg/test_data_set_1/output_0.pb", tensor("y", {1}));
  const Outcome outcome = tsrun_with({"test", folder.path()});
  CHECK(outcome.code == 1);
  check_contains(outcome.out, "neg: test_data_set_1");
  check_contains(outcome.out, "1 passed, 1 failed");
  check_contains(tsrun_with({path, "-ix=@" + feed}).out, "[-1.0, -2.0]");
}

}  // namespace
}  // namespace tsrun::onnx
