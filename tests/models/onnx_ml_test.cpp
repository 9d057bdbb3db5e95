// The ops of ai.onnx.ml and those for text, through `batch`, and again after each conversion.

#include <cmath>

#include "tests/support/command.h"
#include "tests/support/files.h"
#include "tests/support/onnx_bytes.h"

namespace tsrun::onnx {
namespace {

std::string ml_node(const std::string& op, const std::string& attributes,
                    const std::string& from = "x", const std::string& to = "y") {
  return node(op, {from}, to, attributes + field(NodeProto::domain, "ai.onnx.ml"));
}

/// From x to y. With a classifier's second result z, if the nodes make it.
struct MlCase {
  std::string nodes;
  std::string rows;
  std::string lines;
  std::string x = input("x", {"N", "2"});
  bool exports = true;
};

std::string with_scores(const std::string& attributes) {
  return attributes + field(NodeProto::output, "z");
}

void check_ml_cases(const std::vector<MlCase>& cases) {
  for (const MlCase& one : cases) {
    INFO(one.lines);
    const TempDir folder;
    const bool has_scores = one.lines.find("\"z\"") != std::string::npos;
    const std::string path = folder.write(
        "model.onnx", model(20, one.nodes + one.x + output("y") + (has_scores ? output("z") : "")));
    const std::string rows = folder.write("rows.jsonl", one.rows);
    const auto check = [&](const std::string& file) {
      const Outcome outcome = tsrun_with({"batch", file, rows, "-d", "cpu"});
      CHECK_MESSAGE(outcome.out == one.lines + "\n", file, outcome.err);
    };
    check(path);
    CHECK(tsrun_with({"check", path}).code == 0);
    for (const char* name : {"copy.yaml", "copy.onnx"}) {
      const Outcome outcome = tsrun_with({"convert", path, folder.path(name)});
      CHECK_MESSAGE((outcome.code == 0) == (one.exports || name == std::string("copy.yaml")),
                    outcome.err);
      if (outcome.code == 0) check(folder.path(name));
    }
  }
}

const std::string texts_input = input("x", {"N"}, string_code);

/// Two stumps, whose nodes are neither in order nor numbered without gaps.
std::string stumps(const std::string& prefix, const Ints& columns,
                   const std::vector<float>& weights, const Ints& leaves = {1, 2, 20, 30}) {
  return wholes("nodes_treeids", {0, 0, 0, 7, 7, 7}) +
         wholes("nodes_nodeids", {0, 2, 1, 10, 30, 20}) +
         words("nodes_modes", {"BRANCH_LEQ", "LEAF", "LEAF", "BRANCH_GT", "LEAF", "LEAF"}) +
         wholes("nodes_featureids", {0, 0, 0, 1, 0, 0}) +
         reals("nodes_values", {1, 0, 0, 5, 0, 0}) +
         wholes("nodes_truenodeids", {1, 0, 0, 20, 0, 0}) +
         wholes("nodes_falsenodeids", {2, 0, 0, 30, 0, 0}) +
         wholes("nodes_missing_value_tracks_true", {1, 0, 0, 0, 0, 0}) +
         wholes(prefix + "treeids", {0, 0, 7, 7}) + wholes(prefix + "nodeids", leaves) +
         wholes(prefix + "ids", columns) + reals(prefix + "weights", weights);
}

TEST_CASE("ai.onnx.ml: trees") {
  const std::string rows = "[1, 6]\n[null, null]\n[2, 5]";
  const std::string two = words("classlabels_strings", {"no", "yes"});
  check_ml_cases(
      {{ml_node("TreeEnsembleRegressor",
                stumps("target_", {0, 1, 0, 1}, {1, 2, 4, 8}) + whole("n_targets", 2) +
                    reals("base_values", {100, 200}) + word("aggregate_function", "AVERAGE")),
        rows, R"({"y": [102.5, 200.0]}
{"y": [100.5, 204.0]}
{"y": [100.0, 205.0]})"},
       {ml_node("TreeEnsembleClassifier",
                with_scores(stumps("class_", {0, 0, 0, 0}, {0.5, 0, 0.25, 0}) + two)),
        rows,
        R"({"y": "yes", "z": [0.25, 0.75]}
{"y": "no", "z": [0.5, 0.5]}
{"y": "no", "z": [1.0, 0.0]})"},
       {ml_node("TreeEnsembleRegressor",
                stumps("target_", {0, 0, 0, 0}, {3, 3, 10, 20}, {1, 1, 20, 30})),
        "[1, 6]", R"({"y": [13.0]})"},
       // Weights that are all positive are still a margin under a logistic.
       {ml_node("TreeEnsembleClassifier",
                with_scores(stumps("class_", {0, 0, 0, 0}, {200, 0, 0, 0}) + two +
                            reals("base_values", {0}) + word("post_transform", "LOGISTIC"))),
        "[1, 6]\n[2, 5]", R"({"y": "yes", "z": [0.0, 1.0]}
{"y": "no", "z": [0.5, 0.5]})"},
       {ml_node("TreeEnsembleClassifier", stumps("class_", {0, 1, 2, 1}, {1, 2, 3, 4}) +
                                              wholes("classlabels_int64s", {-1, 10, 7}) +
                                              field(NodeProto::output, "s")) +
            ml_node("ZipMap", wholes("classlabels_int64s", {-1, 10, 7}), "s", "m") +
            node("Identity", {"m"}, "z"),
        "[1, 6]", R"({"y": 7, "z": {"-1": 1.0, "10": 0.0, "7": 3.0}})"}});
}

TEST_CASE("ai.onnx.ml: linear models and support vectors") {
  const std::string three = words("classlabels_strings", {"a", "b", "c"});
  const std::string vectors =
      reals("support_vectors", {1, 0, 0, 1, 1, 1}) + reals("kernel_params", {1, 0, 3});
  check_ml_cases(
      {{ml_node("LinearRegressor", reals("coefficients", {1, 2, 3, 4}) +
                                       reals("intercepts", {10, 20}) + whole("targets", 2)),
        "[1, 1]", R"({"y": [13.0, 27.0]})"},
       {ml_node("LinearClassifier", with_scores(reals("coefficients", {1, 0, 0, 0, 0, 1}) +
                                                reals("intercepts", {0, 0, 0}) + three +
                                                word("post_transform", "SOFTMAX_ZERO"))),
        "[3, 3]", R"({"y": "a", "z": [0.5, 0.0, 0.5]})"},
       {ml_node("SVMRegressor", vectors + reals("coefficients", {1, 2, 4}) +
                                    whole("n_supports", 3) + reals("rho", {0.5})),
        "[1, 2]", R"({"y": [17.5]})"},
       {ml_node("SVMRegressor",
                reals("coefficients", {1, -1}) + reals("rho", {0}) + whole("one_class", 1)),
        "[1, 2]\n[2, 1]", "{\"y\": [-1.0]}\n{\"y\": [1.0]}"},
       {ml_node("SVMClassifier",
                with_scores(vectors + reals("coefficients", {1, -1, -1, 1, 1, -1}) + three +
                            wholes("vectors_per_class", {1, 1, 1}) + reals("rho", {0, 0.5, 4}))),
        "[1, 2]", R"({"y": "b", "z": [-1.0, -1.5, 3.0]})"},
       {ml_node(
            "SVMClassifier",
            with_scores(vectors + reals("coefficients", {1, 1, -1}) +
                        wholes("classlabels_ints", {4, 5}) + wholes("vectors_per_class", {2, 1}) +
                        reals("rho", {0}) + reals("prob_a", {-2}) + reals("prob_b", {0}))),
        "[1, 2]", R"({"y": 5, "z": [0.5, 0.5]})"}});
}

TEST_CASE("ai.onnx.ml: scalers, imputers and encoders") {
  const std::string numbers = input("x", {"N"}, int64_code);
  const std::string categories = words("cats_strings", {"a", "b"}) + wholes("cats_int64s", {5, 9});
  check_ml_cases(
      {{ml_node("Scaler", reals("offset", {1, 2}) + reals("scale", {0.5})), "[3, 3]",
        R"({"y": [1.0, 0.5]})"},
       {ml_node("Imputer",
                reals("imputed_value_floats", {7, 8}) + real("replaced_value_float", NAN)),
        "[0, null]", R"({"y": [0.0, 8.0]})"},
       {ml_node("Imputer", wholes("imputed_value_int64s", {7}) + whole("replaced_value_int64", -1)),
        "-1", R"({"y": 7})", numbers},
       {ml_node("Normalizer", word("norm", "L1")), "[1, -3]\n[0, 0]",
        "{\"y\": [0.25, -0.75]}\n{\"y\": [0.0, 0.0]}"},
       {ml_node("Binarizer", real("threshold", 1)), "[1, 1.5]", R"({"y": [0.0, 1.0]})"},
       {ml_node("OneHotEncoder", wholes("cats_int64s", {0, 3})), "[3.5, null]",
        R"({"y": [[0.0, 1.0], [0.0, 0.0]]})"},
       {ml_node("OneHotEncoder", words("cats_strings", {"a", "b"})), "\"b\"",
        R"({"y": [0.0, 1.0]})", texts_input},
       {ml_node("CategoryMapper", categories), "\"b\"\n\"c\"", "{\"y\": 9}\n{\"y\": -1}",
        texts_input},
       {ml_node("CategoryMapper", categories), "5\n6", "{\"y\": \"a\"}\n{\"y\": \"_Unused\"}",
        numbers},
       {ml_node("LabelEncoder", words("classes_strings", {"a", "b"})), "1", R"({"y": "b"})",
        numbers},
       {ml_node("LabelEncoder",
                reals("keys_floats", {0.1F, NAN}) + wholes("values_int64s", {1, 2})),
        "[null, 0.1]", R"({"y": [2, 1]})"},
       {node("FeatureVectorizer", {"x", "x"}, "y",
             wholes("inputdimensions", {1, 3}) + field(NodeProto::domain, "ai.onnx.ml")),
        "[1, 2]", R"({"y": [1.0, 1.0, 2.0, 0.0]})"}});
}

TEST_CASE("ai.onnx.ml: a map is a JSON object") {
  const auto map_of = [](int keys) {
    const std::string values =
        field(TypeProto::tensor_type, field(TensorTypeProto::elem_type, float_code));
    const std::string map =
        field(MapTypeProto::key_type, keys) + field(MapTypeProto::value_type, values);
    return field(GraphProto::input,
                 field(ValueInfoProto::name, "x") +
                     field(ValueInfoProto::type, field(TypeProto::map_type, map)));
  };
  const std::string numbered = R"({"x": {"2": 5.5, "0": 1}})";
  check_ml_cases({{ml_node("DictVectorizer", words("string_vocabulary", {"a", "data", "c"})),
                   R"({"x": {"c": 8, "data": 4, "z": 1}})", R"({"y": [0.0, 4.0, 8.0]})",
                   map_of(string_code), false},
                  {ml_node("CastMap", word("map_form", "SPARSE") + whole("max_map", 3)), numbered,
                   R"({"y": [1.0, 0.0, 5.5]})", map_of(int64_code), false},
                  {ml_node("CastMap", word("cast_to", "TO_INT64")), numbered, R"({"y": [1, 5]})",
                   map_of(int64_code), false}});
}

TEST_CASE("text is lowered, cut into tokens and counted") {
  const std::string tokenizer =
      whole("mincharnum", 2) + word("pad_value", "#") + field(NodeProto::domain, "com.microsoft");
  const std::string pool = words("pool_strings", {"ab", "cd", "ab", "cd"}) +
                           wholes("ngram_counts", {0, 2}) + wholes("ngram_indexes", {2, 1, 0}) +
                           whole("max_gram_length", 2) + whole("max_skip_count", 0) +
                           reals("weights", {0.5, 2, 4});
  const std::string tokens =
      node("StringNormalizer", {"x"}, "l", word("case_change_action", "LOWER")) +
      node("Tokenizer", {"l"}, "t", tokenizer + whole("mark", 0) + word("tokenexp", "\\w+"));
  const std::string rows = "\"AB x cd, ab\"\n\"\"";
  check_ml_cases(
      {{tokens + node("TfIdfVectorizer", {"t"}, "y",
                      pool + whole("min_gram_length", 1) + word("mode", "TFIDF")),
        rows, "{\"y\": [0.5, 2.0, 8.0]}\n{\"y\": [0.0, 0.0, 0.0]}", texts_input},
       {tokens + node("TfIdfVectorizer", {"t"}, "y",
                      pool + whole("min_gram_length", 2) + word("mode", "TF")),
        rows, "{\"y\": [1.0, 0.0, 0.0]}\n{\"y\": [0.0, 0.0, 0.0]}", texts_input},
       {node("Tokenizer", {"x"}, "y", tokenizer + whole("mark", 1) + words("separators", {";"})),
        "\"ab;c;dé\"", R"({"y": ["\u0002", "ab", "dé", "\u0003"]})", texts_input},
       {node("StringSplit", {"x"}, "y", with_scores(word("delimiter", "."))), "\"a.b\"\n\"c\"",
        "{\"y\": [\"a\", \"b\"], \"z\": 2}\n{\"y\": [\"c\"], \"z\": 1}", texts_input},
       {node("RegexFullMatch", {"x"}, "y", word("pattern", "a+")), "\"aa\"\n\"ab\"",
        "{\"y\": true}\n{\"y\": false}", texts_input}});
}

TEST_CASE("a wrong model or value of ai.onnx.ml is named") {
  const TempDir folder;
  const auto refusal = [&](const std::string& nodes, const std::string& x, const std::string& row) {
    const std::string path = folder.write("model.onnx", model(20, nodes + x + output("y")));
    const Outcome outcome = tsrun_with({"batch", path, folder.write("rows.jsonl", row)});
    CHECK(outcome.code >= 2);
    return outcome.err;
  };
  const std::string pairs = input("x", {"N", "2"});
  check_contains(refusal(ml_node("OneHotEncoder", words("cats_strings", {"a"}) + whole("zeros", 0)),
                         texts_input, "\"Oslo\""),
                 "rows.jsonl:1: error: node 'y': the value 'Oslo' is none of those it knows");
  check_contains(
      refusal(ml_node("TreeEnsembleRegressor",
                      stumps("target_", {0, 1, 0, 5}, {1, 2, 4, 8}) + whole("n_targets", 2)),
              pairs, "[1, 2]"),
      "'target_ids' has 5, but there are 2 results");
  check_contains(refusal(ml_node("TreeEnsembleRegressor", stumps("target_", {0, 0, 0}, {1, 2, 4})),
                         pairs, "[1, 2]"),
                 "'target_treeids' has 4 items, not 3");
  check_contains(
      refusal(node("RegexFullMatch", {"x"}, "y", word("pattern", "(?=a)")), texts_input, "\"a\""),
      "the pattern '(?=a)' is wrong");
}

}  // namespace
}  // namespace tsrun::onnx
