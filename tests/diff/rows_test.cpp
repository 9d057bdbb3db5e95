// diff --rows, and leaving the nodes that it blames unquantised.

#include <doctest/doctest.h>

#include "tests/support/work_folder.h"

namespace tsrun {
namespace {

/// b.yaml doubles the second column in `middle`.
class TwoModels : public WorkFolder {
 public:
  TwoModels() {
    for (const auto& [name, factor] : {std::pair("a.yaml", 1), {"b.yaml", 2}})
      write(name,
            cat("inputs: {x: 'float32[N, 2]'}\nnodes:\n  first: x * 2\n  middle: first * [1, ",
                factor, "]\n  y: middle / 2\n"));
    // The cosines are 1, 11 / sqrt(130) and 8 / sqrt(65), and the last row changes its class.
    write("rows.csv", "p,q\n1,0\n3,1\n3,2\n");
  }

  std::string compared(const std::string& options, int code, std::string_view cause) const {
    return fails("diff a.yaml b.yaml --rows rows.csv " + options, code, cause);
  }
};

TEST_CASE("diff --rows gives the cosines, the agreement and the worst rows") {
  const std::string text = TwoModels().compared(
      "", 1, "3 rows, cosine 0.969251 on average and 0.94299 at least, agreement 0.666667");
  check_contains(text, "the worst rows by cosine: rows.csv:4 (0.94299), rows.csv:3 (0.964764)\n");
  check_contains(text, "Nodes and weights: 1 changed, 0 added, 0 removed, which --verbose lists\n");
}

TEST_CASE("diff --rows blames the node that adds the error, and not those that inherit it") {
  const TwoModels folder;
  // The mean of 0, 1 / sqrt(10) and twice 2 / sqrt(13): the first three rows, and the worst.
  folder.compared("", 1, "reference's inputs\n      35.6%  middle\n\n");
  const std::string json = folder.compared("--format json", 1, R"("added_errors": [)");
  for (const char* piece : {R"("rows": 3, "cosine_mean": 0.96925)", R"("cosine_min": 0.94299)",
                            R"({"line": 4, "place": "rows.csv:4", "cosine": 0.94299)",
                            R"("node": "middle", "added": 0.356)"})
    check_contains(json, piece);
  CHECK(json.find(R"("node": "y")") == std::string::npos);
}

TEST_CASE("diff --rows looks inside functions") {
  const TwoModels folder;
  for (const auto& [name, factor] : {std::pair("a.yaml", 1), {"b.yaml", 2}})
    folder.write(name, cat(R"(
inputs: {x: 'float32[N, 2]'}
functions:
  inner(v, by=2): {nodes: {wide: v * by, bent: 'wide * [1, )",
                           factor, R"(]'}, returns: bent / by}
  outer(v): {nodes: {kept: v + 0}, returns: inner(kept)}
nodes: {y: outer(x)}
)"));
  folder.compared("", 1, "reference's inputs\n      35.6%  y/bent\n\n");
}

TEST_CASE("bounds on the cosine and the agreement decide in place of the tolerance") {
  const TwoModels folder;
  folder.compared("--min-cosine 0.94", 0, "agreement");
  folder.compared("--min-agreement 0.6", 0, "agreement");
  folder.compared("--min-cosine 0.95", 1, "its least cosine is below 0.95");
  folder.compared("--min-cosine 0.94 --min-agreement 0.7", 1, "its agreement is below 0.7");
  folder.fails("diff a.yaml b.yaml --min-cosine 0.9", 2, "--rows");
}

/// Both take rows of two floats as `x`.
class Pair : public TwoModels {
 public:
  Pair(std::string_view reference, std::string_view candidate) {
    for (const auto& [name, nodes] : {std::pair("a.yaml", reference), {"b.yaml", candidate}})
      write(name, cat("inputs: {x: 'float32[N, 2]'}\nnodes: {", nodes, "}"));
  }
};

TEST_CASE("an output that no bound applies to is held to the tolerance") {
  const Pair scaled("p: x + 0, s: 'sum(x, axis=1)'", "p: x + 0, s: '2 * sum(x, axis=1)'");
  for (const std::string bound : {"--min-cosine 0.9", "--min-agreement 0.9"}) {
    scaled.compared(bound, 1, "give --atol or --rtol");
    scaled.compared(bound + " --atol 6", 0, "The outputs agree");
  }
  Pair("p: x + 0, s: 'x[:, 0] * 1e-6'", "p: x + 0, s: 'x[:, 0] * -1e-6'")
      .compared("--min-cosine 0.9 --atol 1e-4", 0, "The outputs agree");
}

TEST_CASE("under --min-cosine, labels may change only as often as the scores pick another") {
  const std::string_view sound = "p: x + 0, label: 'argmax(x, axis=1)'";
  Pair(sound, "p: 'x * [1, 2]', label: 'argmax(x * [1, 2], axis=1)'")
      .compared("--min-cosine 0.9", 0, "agreement 0.666667");
  Pair(sound, "p: x + 0, label: 'argmin(x, axis=1)'")
      .compared("--min-cosine 0.9", 1, "give --min-agreement");
}

TEST_CASE("masks, spare axes and extreme values hide no difference") {
  Pair("y: 'concat([x, x * 0 - 1e9], axis=1)'", "y: 'concat([-x, x * 0 - 1e9], axis=1)'")
      .compared("--min-cosine 0.9", 1, "-1 at least");
  Pair("y: 'x[..., None]'", "y: '-x[..., None]'").compared("--min-agreement 0.9", 1, "agreement 0");
  Pair("y: 'cast(x, float64) * 1e-200'", "y: 'cast(x * [1, 2], float64) * 1e-200'")
      .compared("--min-cosine 0.99", 1, "0.94299 at least");
  Pair("y: 'cast(x, int64) + 1000000000000000000'", "y: 'cast(x, int64) + 1000000000000000007'")
      .compared("--min-agreement 0.9", 1, "agreement 0");
  Pair("y: log(x * 0)", "y: log(x * 0)").compared("", 1, "which shows nothing");
}

TEST_CASE("the same scores under other labels differ") {
  const Pair folder(R"(y: 'zip_map(x, ["cat", "dog"])')", R"(y: 'zip_map(x, ["dog", "cat"])')");
  folder.compared("--min-agreement 0.9", 1, "its label 0 is 'dog', but was 'cat'");
  folder.fails("diff a.yaml b.yaml", 1, "its label 0 is 'dog', but was 'cat'");
}

TEST_CASE("the nodes are ranked on a row that differs, whichever output shows it") {
  const Pair folder("label: 'argmax(x, axis=1)', p: x + 0",
                    "label: 'argmax(x, axis=1)', p: 'minimum(x, 5)'");
  folder.write("rows.csv", "p,q\n1,0\n1,0\n1,0\n1,0\n10,0\n");
  folder.compared("", 1, "12.5%  p\n");
}

TEST_CASE("a comparison over rows that could not fail is refused") {
  const TwoModels folder;
  folder.write("none.csv", "p,q\n");
  folder.fails("diff a.yaml b.yaml --rows none.csv", 2, "there are no rows");
  folder.write("sum.yaml", "inputs: {x: 'float32[N, 2]'}\nnodes: {y: 'sum(x, axis=1)'}");
  for (const char* bound : {"--min-cosine", "--min-agreement"})
    folder.fails(cat("diff sum.yaml sum.yaml --rows rows.csv ", bound, " 0.9"), 2,
                 cat(bound, " would check nothing"));
  folder.write("nan.yaml", "inputs: {x: 'float32[N, 2]'}\nnodes: {y: 'sqrt(-1 - x)'}");
  folder.fails("diff a.yaml nan.yaml --rows rows.csv --min-cosine 0", 1, "is below 0");
}

TEST_CASE("a bad row stops a comparison at its line") {
  const TwoModels folder;
  folder.write("rows.csv", "p,q\n1,0\n3,many\n");
  folder.compared("", 2, "rows.csv:3");
}

TEST_CASE("the nodes that diff --rows blames can be left unquantised") {
  const WorkFolder folder;
  folder.write("m.yaml", R"(
inputs: {id: 'int32[N]'}
constants: {table: {file: table.npy}, w: {file: w.npy}}
nodes:
  embedded: gather(table, id)
  hidden: embedded @ w
  y: tanh(hidden / 8)
)");
  folder.succeeds("eval 'random_normal([32, 64])' -o table.npy");
  folder.succeeds("eval 'random_normal([64, 64])' --seed 1 -o w.npy");
  folder.succeeds("convert m.yaml m.onnx");
  folder.write("outer.yaml",
               "inputs: {id: 'int32[N]'}\nimports: {net: m.onnx}\nnodes: {out: -net(id)}");
  folder.write("rows.csv", "id\n3\n17\n30\n");
  std::string model;
  std::string scope;
  const auto blamed = [&](const std::string& file, const std::string& options) {
    folder.succeeds(cat("convert ", model, " ", file, " --quantize int8 ", options));
    const std::string json = folder.succeeds(
        cat("diff ", model, " ", file, " --rows rows.csv --min-cosine 0.99 --format json"));
    std::vector<std::string> nodes;
    for (const char* node : {"embedded", "hidden"}) {
      if (json.find(cat(R"("node": ")", scope, node)) != std::string::npos)
        nodes.emplace_back(node);
    }
    return join(nodes);
  };
  for (const auto& [source, file] : {std::pair("m.yaml", "q.onnx"),
                                     {"m.yaml", "q.yaml"},
                                     {"m.onnx", "q.onnx"},
                                     {"outer.yaml", "q.yaml"},
                                     {"outer.yaml", "q.onnx"}}) {
    model = source;
    scope = model == "outer.yaml" ? "out/" : "";
    const std::string both = cat(source, " to ", file);
    INFO(both);
    CHECK(blamed(file, "") == "embedded, hidden");
    CHECK(blamed(file, cat("--exclude ", scope, "hidden")) == "embedded");
    CHECK(blamed(file, "--exclude '*emb*'") == "hidden");
  }
  folder.fails("convert m.yaml q.onnx --quantize int8 --exclude hiden", 2, "did you mean 'hidden'");
}

TEST_CASE("a node inside a function is excluded by the name under which it is ranked") {
  const WorkFolder folder;
  folder.write("m.yaml", R"(
inputs: {x: 'float32[N, 32]'}
constants: {v: {file: v.npy}, w: {file: w.npy}}
functions:
  dense(x, weights): x @ weights
  block(x): {nodes: {p: 'dense(x, v)', q: relu(p) @ w + 1}, returns: q}
nodes: {y: block(x)})");
  folder.succeeds("eval 'random_normal([32, 32])' -o v.npy");
  folder.succeeds("eval 'random_normal([32, 32])' --seed 1 -o w.npy");
  folder.succeeds("eval 'random_normal([4, 32])' --seed 2 -o rows.npy");
  for (const auto& [kept, quantised] : {std::pair("y/p", "y/q"), {"y/q", "y/p"}}) {
    folder.succeeds(cat("convert m.yaml q.yaml --quantize int8 --exclude ", kept));
    CHECK(folder.fails("diff m.yaml q.yaml --rows rows.npy", 1, cat("%  ", quantised))
              .find(cat("%  ", kept)) == std::string::npos);
  }
}

TEST_CASE("to exclude a large weight takes no bits from a small one") {
  const WorkFolder folder;
  folder.write("m.yaml", R"(
inputs: {x: 'float32[N, 32]'}
constants: {few: {file: few.npy}, many: {file: many.npy}}
nodes: {small: x @ few, large: x @ many})");
  folder.succeeds("eval 'random_normal([32, 32])' -o few.npy");
  folder.succeeds("eval 'random_normal([32, 512])' -o many.npy");
  folder.succeeds("convert m.yaml all.yaml --quantize int4");
  folder.succeeds("convert m.yaml some.yaml --quantize int4 --exclude large");
  folder.succeeds("diff all.yaml some.yaml -f small --atol 0 --rtol 0");
  folder.succeeds("diff m.yaml some.yaml -f large --atol 0 --rtol 0");
}

}  // namespace
}  // namespace tsrun
