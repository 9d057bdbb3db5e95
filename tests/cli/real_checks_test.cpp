// A check that passes has checked something.

#include "tests/support/evaluate.h"
#include "tests/support/work_folder.h"
#include "tools/test/test_feeds.h"

using namespace tsrun;

namespace {

class Pair : public WorkFolder {
 public:
  Outcome diff(const std::string& inputs, const std::string& first, const std::string& second,
               const std::string& options = "") const {
    write("a.yaml", cat("inputs: {", inputs, "}\nnodes: {y: '", first, "'}"));
    write("b.yaml", cat("inputs: {", inputs, "}\nnodes: {y: '", second, "'}"));
    return tsrun_with({"diff", path("a.yaml"), path("b.yaml"), options.empty() ? "-v" : options});
  }
};

struct Rivals {
  std::string inputs;
  std::string first;
  std::string second;
};

/// The least and the greatest value that any round gives the first input.
Ints drawn_range(const std::string& inputs, const std::string& expression) {
  const Graph graph = graph_from(cat("inputs: {", inputs, "}\nnodes: {y: '", expression, "'}"));
  const TestFeeds feeds({.graph = graph, .context = shared_context(), .fetches = {{"y"}}});
  Ints range = {INT64_MAX, INT64_MIN};
  for (std::int64_t round = 0; round < feeds.rounds(); ++round) {
    const Tensor tensor = convert(feeds.draw(round).at(0).literal.tensor, DType::Int64);
    for (const std::int64_t value : tensor.elements<std::int64_t>())
      range = {std::min(range[0], value), std::max(range[1], value)};
  }
  return range;
}

}  // namespace

TEST_CASE("diff tells apart models that agree on zeros, ones and single rows") {
  const std::string ints = "i: 'int32[N]'";
  const std::string matrix = "x: 'float32[N, M]'";
  const std::vector<Rivals> rivals = {
      {ints, "i * i", "i"},
      {ints, "abs(i)", "i"},
      {ints, "where(i == 731, 0, i)", "i"},
      {"i: 'uint8[N]'", "minimum(i, 254)", "i"},
      {"i: 'int64[]'", "gather(range(500), i)",
       "gather(where(range(500) == 317, 0, range(500)), i)"},
      {"b: 'bool[]'", "cond(b, 1, 2)", "cond(b, 1, 3)"},
      {"b: 'bool[]'", "cond(b, 1, 2)", "cond(b, 3, 2)"},
      {"x: 'float32[]'", "abs(x)", "x"},
      {"x: 'float32[]'", "abs(x)", "-x"},
      {"x: float32", "x - mean(x)", "x * 0"},
      {"s: 'string[N]'", "lower(s)", "s"},
      {matrix, "sum(x, axis=0)", "mean(x, axis=0)"},
      {matrix, "x / N", "x / M"},
      {"x: 'float32[N, 3]'", "x / N", "x / 3"},
      {"x: 'float32[?, ?]'", "sum(x) / size(x, axis=0)", "sum(x) / size(x, axis=1)"},
      {matrix, "x * 1e-7", "x * -1e-7"},
      {matrix, "x * 0", "x * 1e-20"},
      {"x: 'float32[N, 3]'", "x * [1, 1, 1e-7]", "x * [1, 1, -1e-7]"},
      {matrix, "relu(x)", "minimum(relu(x), 6)"},
      {matrix, "sum(squeeze(x, axis=0))", "mean(squeeze(x, axis=0))"},
      {"masked_image: 'float32[N, M]'", "masked_image", "relu(masked_image)"},
      {matrix + ", mask: 'float32[N, M]'", "softmax(x + mask)", "softmax(x + mask * mask)"},
      {ints, "gather(range(5000), abs(i) % 5000)", "gather(range(5000), abs(i) % 2000)"},
      {matrix, "sum(log(x))", "sum(sqrt(x))"},
      {matrix, "sum(log(x - 1))", "sum(log(x - 1.25))"}};
  const Pair pair;
  for (const auto& [inputs, first, second] : rivals) {
    INFO(cat(first, " against ", second));
    check_contains(pair.diff(inputs, first, second).out, "The outputs differ");
    CHECK(pair.diff(inputs, first, first).code == 0);
  }
  CHECK(pair.diff(matrix, "x * 1e-7", "x * -1e-7", "--rtol=1e-3").code == 1);
  CHECK(pair.diff(matrix, "x * 1e-7", "x * -1e-7", "--atol=1e-5").code == 0);
}

TEST_CASE(
    "diff calls models equal that differ only by rounding, or outside what their inputs mean") {
  const std::vector<Rivals> twins = {
      {"x: 'float32[N, M]'", "x * 0", "(x + 1) - 1 - x"},
      {"x: 'float32[N, M]'", "x * 1e-7", "x / 1e7"},
      {"t: 'int64[N, 1]'", "sin(cast(t, float32) * exp(range(16.0) * -log(1e4) / 16))",
       "sin(cast(t, float32) / 1e4 ** (range(16.0) / 16))"},
      {"attention_mask: 'int64[N, T]'", "attention_mask * 3",
       "cast(attention_mask == 1, int64) * 3"},
      {"m: 'int64[N, T]'", "(1 - cast(m, float32)) * -1e4", "where(m == 0, -1e4, 0.0)"},
      {"i: 'int32[N]'", "one_hot(i, 4) @ [1.0, 2, 3, 4]", "gather([1.0, 2, 3, 4], i)"},
      {"a: 'float32[N]', b: 'float32[M]'", "a + b", "b + a"},
      {"x: 'float32[N, 4]'", "reshape(x, [4])", "x[0]"}};
  const Pair pair;
  for (const auto& [inputs, first, second] : twins) {
    const Outcome outcome = pair.diff(inputs, first, second);
    CHECK_MESSAGE(outcome.code == 0, cat(first, "\n", outcome.out, outcome.err));
  }
  pair.write("a.yaml", "inputs: {x: 'float32[N, 2]'}\nnodes: {y: x + 1}");
  pair.write("b.yaml", "inputs: {x: 'float32[1, 2]'}\nnodes: {y: 1 + x}");
  pair.succeeds("diff a.yaml b.yaml");
}

TEST_CASE("random feeds do not send a loop on without end") {
  const WorkFolder folder;
  const std::string start =
      "inputs: {n: 'int32[N]'}\nnodes: {'z, digits': 'while(more, cut, [n, n * 0])'}\n"
      "functions: {'more(n, k)': any(n != 0), 'cut(n, k)': '[n // 10, ";
  folder.write("a.yaml", start + "k + cast(n != 0, int32)]'}");
  folder.write("b.yaml", start + "maximum(k, cast(n != 0, int32))]'}");
  folder.succeeds("diff a.yaml a.yaml");
  folder.fails("diff a.yaml b.yaml", 1, "The outputs differ");
}

TEST_CASE("a pointer of Git LFS fails a test wherever it stands") {
  const WorkFolder folder;
  folder.write("w.safetensors", "version https://git-lfs.github.com/spec/v1\n");
  folder.write("good.yaml", "variables: {w: 1}\nnodes: {y: w + 1}\ntests: [{expect: {y: 2}}]");
  folder.write("graph.json", R"({"nodes": [1, 2], "edges": [[1, 2]]})");
  folder.succeeds("test .");
  folder.write("untested.yaml", "nodes: {y: {file: w.safetensors}}");
  folder.fails("test .", 1, "Git LFS pointer");
  folder.write("a.test.yaml",
               "model: good.yaml\ncases: [{restore: w.safetensors, expect_error: true}]");
  folder.fails("test a.test.yaml", 1, "Git LFS pointer");
}

TEST_CASE("random integers cover the range that their uses allow") {
  const std::string ints = "i: 'int32[N]'";
  CHECK(drawn_range(ints, "gather(zeros([77]), i)") == Ints{0, 76});
  CHECK(drawn_range(ints, "gather(zeros([77]), i * 2 + 3) + gather(zeros([50]), i)") ==
        Ints{0, 36});
  CHECK(drawn_range(ints, "gather(zeros([10]), i - 1)") == Ints{1, 10});
  CHECK(drawn_range(ints, "gather(zeros([9]), where(i == 1, i - i, i))") == Ints{0, 8});
  CHECK(drawn_range(ints, "gather(zeros([1]), i)") == Ints{0, 0});
  CHECK(drawn_range(ints, "one_hot(i, 12)") == Ints{0, 11});
  CHECK(drawn_range(ints,
                    "sparse_softmax_cross_entropy_with_logits(labels=i, logits=zeros([N, 9]))") ==
        Ints{0, 8});
  CHECK(drawn_range(ints, "1000 // i") == Ints{1, 1000});
  CHECK(drawn_range(ints, "i + 1") == Ints{-1000, 1000});
  CHECK(drawn_range("i: 'int8[N]'", "i") == Ints{-128, 127});
  CHECK(drawn_range("n: 'int32[]'", "sum(range(n))") == Ints{1, 6});
  CHECK(drawn_range("pad_mask: 'float32[N, T]'", "pad_mask") == Ints{0, 1});
}

TEST_CASE("results that are all NaN, all infinite or empty do not agree") {
  const Pair pair;
  for (const auto& [first, second, blank] : {Rivals{"x * nan", "x + nan", "all NaN"},
                                             Rivals{"abs(x) * inf", "abs(x) + inf", "all infinite"},
                                             Rivals{"x[:0]", "-x[:0]", "empty"}}) {
    const Outcome outcome = pair.diff("x: 'float32[N]'", first, second);
    CHECK(outcome.code == 1);
    check_contains(outcome.out, cat(blank, " on both sides, which shows nothing"));
  }
}

TEST_CASE("a case that checks nothing fails") {
  const WorkFolder folder;
  folder.write("m.yaml",
               "nodes: {y: 1 + 1, none: 'zeros([0])', guard: 'assert(y == 2)'}\noutputs: [y]");
  folder.write("empty.json", "{}");
  const auto write_case = [&](std::string_view text) {
    folder.write("m.test.yaml", cat("model: m.yaml\ncases: [", text, "]"));
  };
  for (const char* text :
       {"{expect: {}}", "{expect: null}", "{name: a}", "{assert: []}", "{fetch: y}",
        "{expect: empty.json}", "{expect_error: false}", "{assert: none > 5}"}) {
    write_case(text);
    folder.fails("test m.test.yaml", 1, "checks nothing");
  }
  write_case("{expect: {y: 9}, atol: .inf}");
  folder.fails("test m.test.yaml", 1, "must be finite");
  write_case("");
  folder.fails("test m.test.yaml", 2, "no case was found");
  folder.write("good.yaml", "nodes: {y: 1 + 1}\ntests: [{expect: {y: 2}}]");
  folder.fails("test .", 1, "this test file has no case");
  write_case("{run: guard}");
  folder.succeeds("test m.test.yaml");
  write_case("{expect: {}}");
  folder.succeeds("test m.test.yaml --update");
  check_contains(folder.read("m.test.yaml"), R"("data": 2)");
}

TEST_CASE("reading a variable that is still unset is an error that a case may expect") {
  const WorkFolder folder;
  folder.write("m.yaml",
               "variables: {w: {unset: true, init: 0.0}}\nnodes: {y: w + 1}\n"
               "tests: [{fetch: y, expect_error: true}]");
  folder.succeeds("test m.yaml");
}

TEST_CASE("--update records no result that would check nothing") {
  const WorkFolder folder;
  const std::string cases = "model: m.yaml\ncases: [{feeds: {x: [-1.0]}, expect: {y: [1.0]}}]";
  folder.write("m.yaml", "inputs: {x: 'float32[N]'}\nnodes: {y: sqrt(x)}");
  folder.write("m.test.yaml", cases);
  folder.fails("test m.test.yaml --update", 1, "'y' is all NaN, so it is not recorded");
  CHECK(folder.read("m.test.yaml") == cases);

  folder.write("n.yaml", "inputs: {x: 'float32[N]'}\nnodes: {y: x * nan}");
  folder.fails("test n.yaml --update", 1, "'y' is all NaN");
  CHECK(!folder.has("n.test.yaml"));

  // A first case must fail for a model that differs.
  const std::vector<std::pair<std::string, std::string>> changes = {
      {"i * i", "i"}, {"sum(x)", "mean(x)"}, {"x * 1e-7", "x * -1e-7"}};
  for (const auto& [before, after] : changes) {
    std::filesystem::remove(folder.path("n.test.yaml"));
    const std::string start = "inputs: {x: 'float32[N]', i: 'int32[N]'}\nnodes:\n  y: ";
    folder.write("n.yaml", start + before);
    folder.succeeds("test n.yaml --update");
    folder.succeeds("test n.yaml");
    folder.write("n.yaml", start + after);
    folder.fails("test n.yaml", 1, "1 failed");
  }
}
