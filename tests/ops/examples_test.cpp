#include "tests/ops/examples.h"

#include <doctest/doctest.h>

#include <regex>
#include <set>

#include "ops/registry.h"

using namespace tsrun;

TEST_CASE("each op gives its known results on both back ends") {
  for (const std::string& device : back_ends) {
    for (const auto* examples : all_examples) check_examples(*examples, device, example_constants);
  }
}

TEST_CASE("every op has an example") {
  const std::regex call(R"((\w+)\()");
  std::set<const Op*> seen;
  for (const auto* examples : all_examples) {
    for (const Example& example : *examples) {
      const std::string& text = example.expression;
      for (std::sregex_iterator match(text.begin(), text.end(), call);
           match != std::sregex_iterator(); ++match) {
        seen.insert(registry().find(match->str(1)));
      }
    }
  }
  for (const std::string& name : ops_without_value) seen.insert(registry().find(name));
  for (const Op& op : registry().all()) CHECK_MESSAGE(seen.contains(&op), std::string(op.name));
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
