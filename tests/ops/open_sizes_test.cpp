// A program that was lowered with symbols must give, at any sizes that pass its guards, what one
// gives that was lowered for those very sizes.

#include <doctest/doctest.h>

#include <random>
#include <regex>

#include "core/current_error.h"
#include "tests/ops/examples.h"
#include "tests/support/sanitizers.h"
#include "tools/test/compare.h"

using namespace tsrun;

namespace {

struct OpenInput {
  std::string name;
  DType dtype;
  Shape usual;
};

/// The constants of the examples.
const std::vector<OpenInput> open_inputs = {{"m", DType::Float32, {2, 3}},
                                            {"cube", DType::Int32, {2, 2, 3}},
                                            {"line", DType::Float32, {1, 5, 1}},
                                            {"image", DType::Float32, {1, 3, 3, 1}}};

/// The inputs' sizes are those of the feeds, or else only a run can tell them.
std::string model_with_open_sizes(const std::string& expression, bool are_from_data) {
  std::string inputs = "inputs:\n";
  std::string nodes = cat("nodes:\n  y: ", json_string(expression), "\n");
  for (const auto& [name, dtype, usual] : open_inputs) {
    inputs += cat("  fed_", name, ": ", dtype, "\n");
    std::string value = cat("fed_", name);
    for (std::size_t axis = 0; are_from_data && axis < usual.size(); ++axis) {
      const std::string count =
          cat("sum(range(shape(fed_", name, ")[", axis, "]) > max(fed_cube) * 0 - 1)");
      value = cat("gather(", value, ", range(", count, "), axis=", axis, ")");
    }
    nodes += cat("  ", name, ": ", json_string(value), "\n");
  }
  return cat(example_constants.substr(example_constants.find("variables:")), "\n", inputs, nodes);
}

std::vector<Feed> feeds_of_some_sizes(std::mt19937& random, bool are_usual) {
  std::vector<Feed> feeds;
  for (auto [name, dtype, shape] : open_inputs) {
    for (std::int64_t& size : shape) {
      if (!are_usual && random() % 3 == 0) size = static_cast<std::int64_t>(random() % 7);
    }
    Ints numbers(element_count(shape));
    for (std::int64_t& number : numbers) number = static_cast<std::int64_t>(random() % 6);
    feeds.push_back({"fed_" + name, {convert(Tensor::of(shape, numbers), dtype)}});
  }
  return feeds;
}

struct Answer {
  std::vector<NamedTensor> results;
  std::string error;
};

Answer answer_of(Loaded& model, const std::vector<Feed>& feeds) {
  try {
    model.session().set_step(0);
    return {model.session().evaluate(feeds, {{"y"}})};
  } catch (const std::exception&) {
    return {.error = current_error().all()[0].message()};
  }
}

/// Gives how many of the runs needed no lowering.
int check_at_some_sizes(const std::string& expression, bool are_from_data, unsigned rounds) {
  const std::string text = model_with_open_sizes(expression, are_from_data);
  Loaded open(text, shared_context(), {.placement = {"cpu"}, .open_sizes = OpenSizes::All});
  Loaded fixed(text, shared_context(), {.placement = {"cpu"}, .open_sizes = OpenSizes::None});
  std::mt19937 random(std::hash<std::string>()(expression));
  int reuses = 0;
  for (unsigned round = 0; round < rounds; ++round) {
    const std::vector<Feed> feeds = feeds_of_some_sizes(random, round == 0);
    std::string shapes;
    for (const Feed& feed : feeds) shapes += cat(" ", feed.literal.tensor.shape());
    INFO(expression, " on", shapes, ", from data: ", are_from_data);
    const std::size_t lowerings = open.session().lowerings();
    const Answer got = answer_of(open, feeds);
    const Answer want = answer_of(fixed, feeds);
    reuses += open.session().lowerings() == lowerings ? 1 : 0;
    CHECK_MESSAGE(got.error.empty() == want.error.empty(), cat(got.error, want.error));
    for (std::size_t i = 0; i < std::min(got.results.size(), want.results.size()); ++i)
      CHECK(compare(got.results[i].tensor, {want.results[i].tensor}, {1e-5, 1e-5}).value_or("") ==
            "");
  }
  return reuses;
}

}  // namespace

TEST_CASE("every op and its gradient hold at sizes that they were not lowered for") {
  const std::regex uses_input(R"(\b(m|cube|line|image)\b)");
  const unsigned rounds = seeds(10);
  int runs = 0;
  int reuses = 0;
  for (const auto* examples : all_examples) {
    for (const Example& example : *examples) {
      std::smatch input;
      if (!std::regex_search(example.expression, input, uses_input)) continue;
      std::vector<std::string> expressions = {example.expression};
      if (example.dtype == "float32" && input[0] != "cube")
        expressions.push_back(
            cat("gradients(sum(sin(", example.expression, ")), ", input.str(), ")"));
      for (const std::string& expression : expressions) {
        for (const bool are_from_data : {false, true})
          reuses += check_at_some_sizes(expression, are_from_data, rounds);
        runs += 2 * static_cast<int>(rounds - 1);
      }
    }
  }
  // Lowering for numbers each time would be right too.

  CHECK(reuses > runs / 2);
}
