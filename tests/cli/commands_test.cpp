#include <doctest/doctest.h>

#include "io/document/document.h"
#include "ops/registry.h"
#include "tests/support/command.h"
#include "tests/support/files.h"

using namespace tsrun;

namespace {

Doc json_of(const std::string& text) { return parse_document(make_source("out.json", text)); }

const std::string mlp = example_model("mlp.yaml");

}  // namespace

TEST_CASE("the smallest model, from standard input, in each format") {
  const std::string command =
      R"(echo '{"nodes": {"a": "[[1.0,2,3],[4,5,6]]", "b": "[[1.0,2],[3,4],[5,6]]", "c": "a @ b"}}' | tsrun )";
  CHECK(shell(command + "-").out == "c: float32[2, 2] =\n[[22.0, 28.0],\n [49.0, 64.0]]\n");
  CHECK(shell(command + "run - --format json").out ==
        R"({"c": {"dtype": "float32", "shape": [2, 2], "data": [[22.0, 28.0], [49.0, 64.0]]}})"
        "\n");
  CHECK(shell(command + "--format csv -f c -").out == "c[0],c[1]\n22.0,28.0\n49.0,64.0\n");
}

TEST_CASE("results feed back from each file format") {
  const TempDir folder;
  const std::string direct = tsrun_with({mlp, "--random-feeds", "--dim", "N=3", "-f", "probs"}).out;
  check_contains(direct, "probs: float32[3, 2]");
  for (const char* name : {"hidden.json", "hidden.npz", "hidden.safetensors", "hidden.npy"}) {
    const std::string file = folder.path(name);
    CHECK(tsrun_with({"--random-feeds", "--dim", "N=3", "-f", "hidden", mlp, "-o", file})
              .out.empty());
    CHECK(tsrun_with({mlp, "--feeds", file, "-f", "probs"}).out == direct);
    CHECK(tsrun_with({mlp, "-i", "hidden=@" + file, "-f", "probs"}).out == direct);
  }
  CHECK(tsrun_with({mlp, "--random-feeds", "--dim", "N=3", "-f", "probs", "--seed", "1"}).out !=
        direct);
}

TEST_CASE("eval takes feeds as names, and expressions that start with a minus") {
  CHECK(tsrun_with({"eval", "-x + result", "-i", "x=[1, 2]", "-i", "result=1"}).out == "[0, -1]\n");
  CHECK(tsrun_with({"eval", "-1"}).out == "-1\n");
  CHECK(tsrun_with({"eval", "split(range(2), 2)"}).out ==
        "result:0: int32[1] = [0]\nresult:1: int32[1] = [1]\n");
}

TEST_CASE("text that is fed stays as it was typed") {
  const TempDir folder;
  const std::string model = folder.write("m.yaml", "inputs: {s: string}\nnodes: {y: s}");
  for (const std::string text : {"007", "part #12: open", "true"}) {
    CHECK(tsrun_with({model, "-i", "s=" + text}).out == cat("y: string[] = \"", text, "\"\n"));
  }
}

TEST_CASE("exit codes") {
  CHECK(tsrun_with({}).code == 2);
  CHECK(tsrun_with({"run"}).code == 2);
  CHECK(tsrun_with({"missing.json"}).code == 2);
  CHECK(tsrun_with({"eval", "1", "-d", "gpu:99"}).code == 2);
  CHECK(tsrun_with({"eval", "1", "-o", "x.doc"}).code == 2);
  CHECK(tsrun_with({"eval", "[1] // 0"}).code == 3);
  CHECK(tsrun_with({"eval", "ones([2 ** 50])"}).code == 3);
  CHECK(shell("tsrun eval 1 >/dev/full").code == 3);
  CHECK(shell("TSRUN_DEVICE=gpu:99 tsrun eval 1").code == 2);
  CHECK(shell("TSRUN_DEVICE=gpu:99 tsrun eval 1 -d cpu").code == 0);
  check_contains(tsrun_with({"chekc"}).err, "did you mean 'check'?");
  check_contains(tsrun_with({"eval", "1", "--profil"}).err, "did you mean '--profile'?");
}

TEST_CASE("an absent device in a model gives one warning") {
  const TempDir folder;
  const std::string model =
      folder.write("m.yaml", "nodes: {s: {device: '/gpu:99', nodes: {a: 1, b: a + 1}}}");
  const Outcome outcome = tsrun_with({model});
  CHECK(outcome.out == "s/b: int32[] = 2\n");
  CHECK(std::ranges::count(outcome.err, '\n') == 1);
  check_contains(outcome.err, "warning: there is no device '/gpu:99'");
}

TEST_CASE("reports in JSON have the promised keys") {
  const Doc bench =
      json_of(tsrun_with({"bench", mlp, "--random-feeds", "--runs", "7", "--format", "json"}).out);
  CHECK(bench.find("runs")->as_integer("") == 7);
  CHECK(bench.find("device")->as_string("") == "cpu");
  CHECK(bench.find("median_ms")->as_number("") >= bench.find("min_ms")->as_number(""));

  const Doc devices = json_of(tsrun_with({"devices", "--format", "json"}).out);
  CHECK(devices.as_list("").size() >= 2);
  for (const Doc& device : devices.as_list("")) {
    CHECK(!device.find("name")->as_string("").empty());
    check_contains("cpu gpu", device.find("type")->as_string(""));
    CHECK(tsrun_with({"eval", "1", "-d", device.find("spec")->as_string("")}).code == 0);
  }

  const TempDir folder;
  const Outcome run = tsrun_with({example_model("fusion.yaml"), "--random-feeds", "-f", "gate",
                                  "--profile", "--profile-out", folder.path("p.json")});
  check_contains(run.err, "profile: 1 kernel in");
  const Doc profile = json_of(folder.read("p.json"));
  REQUIRE(profile.find("kernels")->as_list("").size() == 1);
  for (const char* key : {"name", "nodes", "device", "time_ms"})
    CHECK(profile.find("kernels")->as_list("")[0].find(key) != nullptr);

  CHECK(json_of(tsrun_with({"ops", "--format", "json"}).out).as_list("").size() ==
        registry().all().size());
  check_contains(tsrun_with({"ops", "mat_mul"}).out,
                 "matmul(a, b, transpose_a=false, transpose_b=false, *, accuracy_level=0)");
}

TEST_CASE("an op's entry ends with its example") {
  CHECK(tsrun_with({"ops", "roll"})
            .out.ends_with("\n\nExample:\n  roll([1, 2, 3], 1)\n  gives [3, 1, 2]\n"));
  check_contains(tsrun_with({"ops", "chain"}).out,
                 "with this model:\n  functions:\n    append(x, i): 10 * x + i\n\n  chain(");
  check_contains(tsrun_with({"ops", "save_variables"}).out, "gives no value\n");
  check_contains(
      tsrun_with({"ops", "roll", "--format", "json"}).out,
      R"json("example": {"expression": "roll([1, 2, 3], 1)", "result": "[3, 1, 2]", "model": ""})json");
}
