#include "tests/ops/examples.h"

#include <doctest/doctest.h>

#include <regex>
#include <set>

#include "tests/ops/declared_examples.h"
#include "tests/support/command.h"
#include "tests/support/files.h"
#include "tests/support/json.h"

using namespace tsrun;

namespace {

std::set<const Op*> ops_called_in(const std::string& text) {
  static const std::regex call(R"((\w+)\()");
  std::set<const Op*> ops;
  for (std::sregex_iterator match(text.begin(), text.end(), call); match != std::sregex_iterator();
       ++match)
    ops.insert(registry().find(match->str(1)));
  return ops;
}

std::string shown_float(const Json& element) {
  if (element.spelling().find_first_of("0123456789") == std::string::npos)
    return element.text();                                            // nan or inf
  const std::string digits = significant(element.number() + 0.0, 4);  // The sum turns -0 into 0.
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

/// The data of a tensor as an OpExample writes it.
std::string shown_data(const Json& data, std::size_t rank, const std::string& dtype) {
  if (rank == 0) {
    if (dtype == "string") return json_string(data.text());
    return dtype.find("float") == std::string::npos ? data.spelling() : shown_float(data);
  }
  std::vector<std::string> items;
  for (const Json& item : data.items()) items.push_back(shown_data(item, rank - 1, dtype));
  return cat("[", join(items), "]");
}

/// The results of one node, or the first line of its error.
std::string shown_result(const Outcome& outcome, std::string_view node) {
  if (outcome.code != 0)
    return std::regex_replace(split(outcome.err, '\n')[0],
                              std::regex(R"(.*?error: (node '\w+': )?)"), "error: ");
  if (outcome.out.empty()) return "";
  const Json report(outcome.out);
  std::vector<std::string> results;
  const auto add = [&](const std::string& key) {
    if (!report.has(key)) return false;
    const Json tensor = report[key.c_str()];
    results.push_back(
        shown_data(tensor["data"], tensor["shape"].items().size(), tensor["dtype"].text()));
    return true;
  };
  add(cat(node));
  while (add(cat(node, ":", results.size()))) {
  }
  return join(results);
}

void check_declared(const std::vector<const Op*>& ops, const std::string& device,
                    const TempDir& folder) {
  const std::string model = model_of_examples(ops);
  std::vector<std::string> arguments = {folder.write("model.yaml", model), "-d", device, "--format",
                                        "json"};
  if (model.starts_with("inputs: {path"))
    arguments.insert(arguments.end(), {"-i", "path=" + json_string(folder.path("w.safetensors"))});
  const Outcome outcome = tsrun_with(arguments);
  for (const Op* op : ops) {
    INFO(cat(device, ": ", op->name, ": ", op->example.expression));
    CHECK(shown_result(outcome, op->name) == std::string(op->example.result));
  }
}

}  // namespace

TEST_CASE("the further cases give their known results on both back ends") {
  for (const std::string& device : back_ends) {
    for (const auto* examples : all_examples) check_examples(*examples, device, example_constants);
  }
}

TEST_CASE("every op declares an example that calls it") {
  for (const Op& op : registry().all()) {
    CHECK_MESSAGE(ops_called_in(cat(op.example.expression, " ", op.example.model)).contains(&op),
                  std::string(op.name));
  }
}

TEST_CASE("each declared example gives the result that it shows") {
  // They share the folder, because one example restores what the one before has saved.
  const TempDir folder;
  for (const Op& op : registry().all()) check_declared({&op}, "cpu", folder);
}

TEST_CASE("ops that have no other case run their declared example on OpenCL") {
  std::set<const Op*> covered;
  for (const auto* examples : all_examples) {
    for (const Example& example : *examples) covered.merge(ops_called_in(example.expression));
  }
  // An OpenCL program is slow to compile, so one model holds as many as it can.
  std::vector<const Op*> together = ops_with_plain_examples();
  std::erase_if(together, [&](const Op* op) { return covered.contains(op); });
  const TempDir folder;
  check_declared(together, "opencl", folder);
  covered.insert(together.begin(), together.end());
  for (const Op& op : registry().all()) {
    if (!covered.contains(&op)) check_declared({&op}, "opencl", folder);
  }
}

TEST_CASE("arithmetic, reductions, products and movement work in every number dtype") {
  std::vector<Example> examples;
  for (const DType dtype : all_dtypes) {
    if (!is_number(dtype)) continue;
    const std::string x = cat("cast([[1, 2, 3], [4, 5, 6], [3, 2, 1]], ", dtype, ")");
    examples.push_back({cat("max((", x, " @ transpose(", x, ") + 7) // 2 % 11, axis=0)[[2, 1]]"),
                        cat(dtype), "[10, 9]"});
  }
  for (const std::string& device : back_ends) check_examples(examples, device);
}

TEST_CASE("operators bind as in Python") {
  check_examples({{"-2 ** 2", "int32", "-4"},
                  {"2 ** 3 ** 2", "int32", "512"},
                  {"(2.0 ** -1) * 4", "float32", "2"},
                  {"10 - 4 - 3", "int32", "3"},
                  {"2 + 3 * 4 % 5", "int32", "4"},
                  {"(2 + 3) * 4", "int32", "20"},
                  {"8 | 6 & 3", "int32", "10"},
                  {"2 **\xc2\xa0"
                   "40",
                   "int64", "1099511627776"},
                  {"cast([64], uint8) / 256", "float32", "[0.25]"},
                  {"1 + 1 == 2", "bool", "true"},
                  {"-9223372036854775808", "int64", "-9223372036854775808"},
                  {"[.5, 1., 1e2,]", "float32", "[0.5, 1, 100]"},
                  {R"('it\'s\x41\n')", "string", R"("it'sA\n")"}},
                 "cpu");
}
