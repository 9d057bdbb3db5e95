// What the fuzzers found, each cut down to a small input. Without sanitizers several of these
// faults did not show, so each row also says how tsrun answers now.

#include <cmath>

#include "tests/fuzz/targets.h"
#include "tests/support/graphdef.h"
#include "tests/support/onnx_bytes.h"

namespace tsrun::fuzz {
namespace {

struct Finding {
  std::string input;
  std::string_view refusal;  ///< A part of it; or empty, if the input runs.
};

void replay(std::string_view target_name, const std::vector<Finding>& findings) {
  const auto target = std::ranges::find(all_targets(), target_name, &Target::name);
  REQUIRE(target != all_targets().end());
  const TempDir folder;
  for (const auto& [input, refusal] : findings) {
    INFO(printable(input));
    const std::string report = try_input(*target, input, folder.path());
    if (refusal.empty()) {
      CHECK(report == "");
    } else {
      check_contains(report, refusal);
    }
  }
}

TEST_CASE("fuzz findings: expressions") {
  replay("expression",
         {
             {"avg_pool2d(image, [2, 7], 3, padding=1048576)", "the run needs 35.6 TiB"},
             {"interpolate(cube[0, 0], sizes=[0], method=linear, antialias=true)", ""},
             {"interpolate(zeros([1e9]), sizes=[1], method=linear, antialias=true)",
              "the limit is a factor of 16384"},
             {"interpolate(cube[0, 0], sizes=[2147483647])", "out of memory"},
             {"resize(image, [16777216, 1])", "too much work"},
             {"cast(zeros([1000000], int8), string)", "out of memory"},
             {"top_k(zeros([4000000], int8), 2)", "out of memory"},
         });
}

TEST_CASE("fuzz findings: models") {
  const std::string lone_variable = R"(
- :op: variable_v2
  :name: v
  :data_type: :int32
  :inputs: []
  :attrs:
    :var_name: w
)";
  replay("model", {{lone_variable, "the variable 'w' has no value"}});
}

TEST_CASE("fuzz findings: protobuf text") {
  const auto filled = [](std::string_view values) {
    return pbtxt::constant("c", cat("tensor_shape { dim { size: 4294967296 } } ", values));
  };
  replay("protobuf_text", {
                              {filled("dtype: DT_FLOAT float_val: 1"), "out of memory"},
                              {filled("dtype: DT_STRING string_val: 'a'"), "out of memory"},
                          });
}

TEST_CASE("fuzz findings: ONNX") {
  using namespace onnx;
  const auto applying = [](const std::string& op, const std::string& setting) {
    return model(13, input("x", {"1", "2", "2"}) + node(op, {"x"}, "y", setting) + output("y"));
  };
  std::string nan;
  protozero::pbf_writer(nan).add_float(AttributeProto::f, NAN);
  replay("onnx", {
                     {applying("LRN", attribute("size", field(AttributeProto::i, INT64_MIN))),
                      "its size must be positive"},
                     {applying("RandomUniformLike", attribute("seed", nan)), "its seed is NaN"},
                 });
}

TEST_CASE("the fuzz target for rows reaches both readers") {
  replay("rows", {
                     {R"({"id": 1, "x": [1, 2], "name": "two"})", ""},
                     {R"({"a": 300})", "int8"},
                     {"a,b\n1,true\n", ""},
                     {"a,b\n300,true\n", "int8"},
                 });
}

TEST_CASE("fuzz findings: tensor files") {
  using namespace std::string_literals;
  // The start, the frame and the first scan of a progressive JPEG of 60000 x 60000 grey pixels.
  const std::string jpeg =
      "\xff\xd8"
      "\xff\xc2\0\x0b\x08\xea\x60\xea\x60\1\1\x11\0"
      "\xff\xda\0\x08\1\1\0\0\0\0"s;
  replay("tensor_file", {{jpeg, "the file is truncated"}});
}

}  // namespace
}  // namespace tsrun::fuzz
