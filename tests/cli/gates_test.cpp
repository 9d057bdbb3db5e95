// Cases with rows and metrics.

#include <doctest/doctest.h>

#include "tests/support/work_folder.h"

namespace tsrun {
namespace {

class Gates : public WorkFolder {
 public:
  Gates() {
    write("m.yaml", R"(
inputs: {x: 'float32[N, 2]', gain: {type: 'float32[]', default: 1}}
nodes:
  probs: gain * x / sum(x, axis=1, keepdims=true)
  label: argmax(probs, axis=1)
  animal: gather(["cat", "dog"], label)
)");
    // The scores of class 1 are 0.25, 0.75, 0.75 and 0.5, and only the third row is misjudged.
    write("rows.csv", "a,b,label\n3,1,0\n1,3,1\n1,3,0\n1,1,0\n");
  }

  void write_case(std::string_view keys) const {
    write("g.test.yaml", cat("model: m.yaml\ncases:\n  - ", keys, "\n"));
  }

  /// As the JSON has them.
  std::string metrics_of(std::string_view keys) const {
    write_case(cat("{", keys, ", assert: rows > 0}"));
    const std::string json = succeeds("test g.test.yaml --format json");
    const std::size_t start = json.find("\"rows\": ");
    return start == std::string::npos ? json
                                      : json.substr(start, json.find('}', start) - start + 1);
  }

  void check_fails(std::string_view keys, std::string_view cause) const {
    write_case(cat("{", keys, "}"));
    fails("test g.test.yaml", 1, cause);
  }
};

constexpr std::string_view accuracy = "metrics: {accuracy: 'argmax(probs, axis=-1) == label'}";

TEST_CASE("metrics are means, extremes, sums and areas under the ROC curve") {
  CHECK(
      Gates().metrics_of(R"(rows: rows.csv, metrics: {
      hits: '`label:0` == label', both: probs, least: {min: probs}, most: {max: 'probs[:, 1] + label'},
      all: {sum: x}, area: {auc: [label, 'probs[..., 1]']}})") ==
      R"("rows": 4, "metrics": {"hits": 0.75, "both": 0.5, "least": 0.25, "most": 1.75, "all": 14, "area": 0.8333333333333334})");
}

TEST_CASE("a reduction that can only mean all rows is refused") {
  const Gates folder;
  const auto with_metric = [](std::string_view metric) {
    return cat("rows: rows.csv, columns: {x: [a, b]}, metrics: {m: ", metric, "}");
  };
  for (const char* metric : {"'sqrt(mean(square(probs[:, 1] - label)))'", "'max(probs[:, 1])'",
                             "{max: 'mean(probs[:, 1])'}", "'median(probs[:, 1], axis=0)'"})
    folder.check_fails(with_metric(metric) + ", assert: m > 0", "would reduce just one number");
  for (const auto& [metric, value] : {std::pair("'100 * mean(probs[:, 1])'", "56.25"),
                                      {"{max: 'max(probs[:, 1])'}", "0.75"},
                                      {"'square(mean(probs))'", "0.25"},
                                      {"'max(probs)'", "0.6875"}})
    CHECK(folder.metrics_of(with_metric(metric)) ==
          cat(R"("rows": 4, "metrics": {"m": )", value, "}"));
}

TEST_CASE("a missing column of labels is not made up for by the model's own") {
  const Gates folder;
  folder.write(
      "m.yaml",
      "inputs: {x: 'float32[N, 2]'}\nnodes: {probs: softmax(x), label: 'argmax(x, axis=1)'}");
  folder.write("bare.csv", "a,b\n3,1\n1,3\n");
  for (const std::string_view metrics :
       {accuracy,
        {"metrics: {m: {auc: [label, 'probs[:, 1]']}}"},
        {"metrics: {m: 'abs(argmax(probs, axis=1) - label) < 1'}"}})
    folder.check_fails(cat("rows: bare.csv, ", metrics, ", assert: rows > 0"),
                       "the rows have no column 'label'");
  CHECK(folder.metrics_of(
            "rows: bare.csv, metrics: {m: label == 1, n: 'argmax(probs, axis=1) == `label:0`'}") ==
        R"("rows": 2, "metrics": {"m": 0.5, "n": 1})");
}

TEST_CASE("a narrow model does not round or wrap the right answers") {
  const Gates folder;
  folder.write("m.yaml", R"(
inputs: {x: 'float32[N]'}
nodes: {half: 'cast(x * 1024, float16)', brain: 'cast(x * 1024, bfloat16)', byte: 'cast(x, uint8)'})");
  folder.write("r.csv", "x,y,k\n16,16391,272\n2,2047,258\n");
  CHECK(folder.metrics_of(R"(rows: r.csv, metrics: {h: abs(half - y), b: abs(brain - y),
      same: byte == k, far: square(byte - k), cast: 'cast(k, int32) - byte'})") ==
        R"("rows": 2, "metrics": {"h": 4, "b": 4, "same": 0, "far": 65536, "cast": 256})");
}

TEST_CASE("a gap among the right answers fails its row, unless a metric allows for it") {
  const Gates folder;
  folder.write("gap.csv", "a,b,y\n3,1,0\n1,3,\n1,3,1\n");
  for (const char* metric : {"{auc: [y == 1, 'probs[:, 1]']}", "'abs(probs[:, 1] - y) > 0.5'"}) {
    folder.check_fails(cat("rows: gap.csv, metrics: {m: ", metric, "}, assert: m >= 0"),
                       "the column 'y' has no value here");
    folder.fails("test g.test.yaml", 1, "gap.csv:3");
  }
  CHECK(folder.metrics_of("rows: gap.csv, metrics: {m: {sum: 'where(is_nan(y), 0, probs[:, 1] - "
                          "y)'}, n: {sum: is_nan(y)}}") ==
        R"("rows": 3, "metrics": {"m": 0, "n": 1})");
}

TEST_CASE("--update writes no bound that could not fail") {
  const Gates folder;
  folder.write("gaps.csv", "a,b,label\n1,1,1\n,1,1\n");
  for (const char* keys :
       {"{rows: gaps.csv, metrics: {m: probs, n: gain + 0 * label}}",
        "{rows: rows.csv, metrics: {m: '`label:0` == label + 5'}}",
        "{rows: rows.csv, metrics: {m: '`label:0` == label + 5'}, assert: m > 0.9}"}) {
    folder.write_case(keys);
    folder.fails("test g.test.yaml --update", 1, "'m' is ");
    check_contains(folder.read("g.test.yaml"), keys);
  }
}

TEST_CASE("a failed gate points at the cause") {
  const Gates folder;
  folder.check_fails(
      "rows: rows.csv, metrics: {mse: 'square(probs[:, 1] - label)'}, assert: sqrt(mse) <= 0.1",
      "'mse' is highest at rows.csv:4 (0.5625)");
  folder.check_fails(cat("rows: rows.csv, columns: {x: a,b}, ", accuracy), "'b' has no columns");
  folder.write("wide.csv", "a,b,c,label\n1,2,3,0\n");
  folder.check_fails(cat("rows: wide.csv, ", accuracy), "a case picks columns with `columns:");
  folder.write("m.yaml", "inputs: {x: 'float32[N, 2]'}\nnodes: {probs: 'Dense(x, 2)'}");
  folder.check_fails(cat("rows: rows.csv, ", accuracy, ", assert: accuracy > 1"),
                     "`restore: FILE` loads trained ones");
}

TEST_CASE("a gate reads each source of rows alike") {
  const Gates folder;
  folder.write("rows.jsonl",
               "{\"x\": [3, 1], \"label\": 0}\n{\"x\": [1, 3], \"label\": 1}\n{\"x\": [1, 3], "
               "\"label\": 0}\n{\"x\": [1, 1], \"label\": 0}\n");
  folder.write("all.json", R"({"x": [[3.0, 1], [1, 3], [1, 3], [1, 1]], "label": [0, 1, 0, 0]})");
  folder.succeeds("convert all.json rows.npz");
  folder.write("other.csv", "id,Outcome,p,q\nk,0,3,1\nl,1,1,3\nm,0,1,3\nn,0,1,1\n");
  for (const char* rows :
       {"rows.csv", "rows.jsonl", "rows.npz", "other.csv, columns: {x: p..q, label: Outcome}"})
    CHECK_MESSAGE(folder.metrics_of(cat("rows: ", rows, ", ", accuracy)) ==
                      R"("rows": 4, "metrics": {"accuracy": 0.75})",
                  rows);

  std::filesystem::create_directories(folder.path("pets/cat"));
  folder.succeeds("eval '[3.0, 1]' -o pets/cat/a.npy");
  folder.succeeds("eval '[1.0, 3]' -o pets/cat/b.npy");
  folder.check_fails(
      R"(rows: pets, metrics: {hits: 'string_split(path, "/")[0][:, 0] == animal'}, assert: hits == 1)",
      "lowest at pets/cat/b.npy (0), pets/cat/a.npy (1)");
}

TEST_CASE("a column takes the type that its use calls for") {
  const Gates folder;
  folder.write("kinds.csv",
               "a,b,name,is_dog,weight,class\n3,1,cat,false,0.5,0\n1,3,cat,true,1.5,1\n");
  CHECK(
      folder.metrics_of(
          R"(rows: kinds.csv, columns: {x: [a, b], pair: a..b}, feeds: {gain: 2}, metrics: {
      named: animal == name, flagged: '(label == 1) == is_dog', weighed: 'weight * probs[:, 0]',
      picked: 'take_along_axis(probs, class[:, None], axis=1)', same: 'reduce_all(pair == x)'})") ==
      R"("rows": 2, "metrics": {"named": 0.5, "flagged": 1, "weighed": 0.75, "picked": 1.5, "same": 1})");
}

TEST_CASE("a failure shows the metric, its bound and the worst rows") {
  const Gates folder;
  folder.check_fails(cat("rows: rows.csv, ", accuracy, ", assert: accuracy >= 0.95"),
                     "the left side is 0.75, and the right side is 0.95");
  folder.fails("test g.test.yaml", 1, "'accuracy' is lowest at rows.csv:4 (0), rows.csv:2 (1)");
  folder.check_fails(
      "rows: rows.csv, metrics: {first: 'probs[:, 0] + 0 * label'}, assert: 0.1 > first",
      "'first' is highest at rows.csv:2 (0.75), rows.csv:5 (0.5)");
  folder.check_fails(
      "rows: rows.csv, metrics: {area: {auc: [label, 'probs[:, 1]']}}, assert: area > 0.9",
      "the negatives with the highest are rows.csv:4 (0.75)");
  folder.write("gaps.csv", "a,b\n1,1\n,1\n1,3\n");
  for (const char* metric : {"probs", "{min: probs}", "{max: probs}"})
    folder.check_fails(cat("rows: gaps.csv, metrics: {m: ", metric, "}, assert: abs(m) < 9"),
                       "'m' is nan");
}

TEST_CASE("a gate that would check nothing, or cannot be read, fails") {
  const Gates folder;
  folder.write("empty.csv", "a,b,label\n");
  folder.write("bad.csv", "a,b,label\n1,2,0\n1,2,0.5\n");
  folder.write("cats.csv", "a,b,label\n1,2,0\n");
  const std::string sound = cat(accuracy, ", assert: accuracy > 0");
  folder.check_fails("rows: empty.csv, " + sound, "there are no rows");
  folder.check_fails("rows: bad.csv, " + sound, "bad.csv:3");
  folder.check_fails("rows: ../outside.csv, " + sound, "is outside");
  folder.check_fails(sound, "'metrics' needs 'rows'");
  folder.check_fails("rows: rows.csv, assert: true", "needs 'metrics'");
  folder.check_fails(cat("rows: rows.csv, ", accuracy), "this case checks nothing");
  folder.check_fails("rows: rows.csv, expect: {}, " + sound, "has no 'expect'");
  folder.check_fails(cat("rows: rows.csv, ", accuracy, ", assert: acuracy > 0"),
                     "did you mean 'accuracy'?");
  const auto refuses = [&](std::string_view rows, std::string_view metric, std::string_view cause) {
    folder.check_fails(
        cat("rows: ", rows, ", columns: {x: a..b}, metrics: {m: ", metric, "}, assert: m > 0"),
        cause);
  };
  refuses("rows.csv", "label == label", "does not use the model");
  refuses("rows.csv", "prob", "did you mean 'probs'?");
  refuses("rows.csv", "animal", "needs numbers or truths");
  refuses("rows.csv", "{auc: [label, probs]}", "has 2 scores for 1 label");
  refuses("rows.csv", "{auc: [label + 1, 'probs[:, 1]']}", "must be 0 or 1, not 2");
  refuses("cats.csv", "{auc: [label, 'probs[:, 1]']}", "needs both labels");
  refuses("rows.csv", "{median: probs}", "unknown key 'median'");
}

TEST_CASE("--update records metrics as bounds with a margin, and moves those that fail") {
  const Gates folder;
  const std::string head =
      "rows: rows.csv  # stays\n    metrics:\n      hits: '`label:0` == label'\n      top: {max: "
      "-probs}\n      p: probs";
  folder.write_case(head);
  folder.succeeds("test g.test.yaml --update");
  check_contains(
      folder.read("g.test.yaml"),
      head + "\n" +
          R"(    assert: ["hits >= 0.742", "top <= -0.247", "p >= 0.495", "p <= 0.505"])");
  folder.write_case(head + "\n    assert: [hits > 0.9, top < 0, hits * 2 > 3]");
  folder.fails("test g.test.yaml --update", 1, "it still fails");
  check_contains(folder.read("g.test.yaml"), R"(["hits >= 0.742", top < 0, hits * 2 > 3])");
}

}  // namespace
}  // namespace tsrun
