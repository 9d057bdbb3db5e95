#include "ir/composites.h"

#include <doctest/doctest.h>

#include "tests/support/evaluate.h"

namespace tsrun {
namespace {

Loaded model_with(const std::string& expression) {
  return Loaded(cat(R"(
inputs: {q: "float32[2, 5, 8]", k: "float32[2, 7, 8]", b: "float32[7]", w: "float32[8]"}
functions:
  over_rows(x): max(x, axis=-1, keepdims=true)
  row_sum(x): sum(x, axis=-1, keepdims=true)
  row_mean(x): mean(x, axis=-1, keepdims=true)
  powers(x): exp(x - over_rows(x))
  centred(x): x - row_mean(x)
  cleared(x): where(is_nan(x), 0.0, x)
  scores(x): x @ matrix_transpose(k)
nodes:
  y: )",
                    json_string(expression), "\n"));
}

/// What the scheduler is told of the result: its attributes, and the shapes of its operands.
template <class C>
std::optional<std::pair<C, std::string>> result_as(const std::string& expression) {
  Loaded model = model_with(expression);
  const Program& program = model.plan().program();
  const Composite* found = composite_at<C>(program, program.outputs[0]);
  if (found == nullptr) return std::nullopt;
  std::vector<std::string> shapes;
  for (const std::optional<Composite::Operand>& operand : found->operands)
    shapes.push_back(operand ? cat(program[program.source_of(operand->storage)].type.shape) : "-");
  return std::pair(*found->op->template as<C>(), join(shapes, " "));
}

bool has_softmax_term(const std::string& expression) {
  Loaded model = model_with(expression);
  return std::ranges::any_of(model.plan().schedule().kernels, [](const Kernel& kernel) {
    const auto* map = std::get_if<MapKernel>(&*kernel.work);
    return map != nullptr &&
           std::ranges::any_of(map->body.terms, [](const Term& t) { return t.softmax_of >= 0; });
  });
}

TEST_CASE("a softmax that is spelled out is found") {
  using composite::Softmax;
  const auto plain = result_as<Softmax>("powers(q) / row_sum(powers(q))");
  REQUIRE(plain);
  CHECK(plain->first.axis == 2);
  CHECK(!plain->first.is_log);
  const auto logarithm = result_as<Softmax>("q - over_rows(q) - log(row_sum(powers(q)))");
  CHECK((logarithm && logarithm->first.is_log));

  CHECK(!result_as<Softmax>("exp(q) / row_sum(exp(q))"));
  CHECK(!result_as<Softmax>("powers(q) / sum(powers(q), axis=1, keepdims=true)"));
  CHECK(!result_as<Softmax>("powers(q) / row_sum(powers(q * 2))"));
  // The sums of a square matrix's rows, spread along its columns.
  CHECK(!result_as<Softmax>("powers(q[0, :, :5]) / sum(powers(q[0, :, :5]), axis=1)"));
}

TEST_CASE("a region knows a softmax only if it has the whole of it") {
  CHECK(has_softmax_term("softmax(q * 2) + 1"));
  CHECK(has_softmax_term("powers(q) / row_sum(powers(q))"));
  CHECK(!has_softmax_term("powers(q) / row_sum(powers(q)) + powers(q)"));
  CHECK(!has_softmax_term("softmax(q, axis=1)"));
  CHECK(!has_softmax_term("softmax(q[:, :1], axis=1)"));
}

TEST_CASE("a norm that is spelled out is found, with its scale and offset") {
  using composite::Norm;
  const auto layer =
      result_as<Norm>("w * (centred(q) / sqrt(row_mean(centred(q) ** 2) + 0.25)) + w");
  REQUIRE(layer);
  CHECK(layer->first.centres);
  CHECK(layer->first.epsilon == 0.25);
  CHECK(layer->second == "[2, 5, 8] [8] [8]");
  const auto rms = result_as<Norm>("q * rsqrt(row_mean(square(q)) + 1e-6)");
  CHECK((rms && !rms->first.centres));

  CHECK(!result_as<Norm>("q / sqrt(row_mean(square(centred(q))) + 1e-6)"));
  CHECK(!result_as<Norm>("q / sqrt(row_sum(square(q)) + 1e-6)"));
}

TEST_CASE("attention reaches the scheduler with its operands, however it is written") {
  using composite::Attention;
  const auto op = result_as<Attention>("attention(q, k, k, bias=b, is_causal=true)");
  REQUIRE(op);
  CHECK(op->first.is_causal);
  CHECK(op->second == "[2, 5, 8] [2, 7, 8] [2, 7, 8] [] [7] - -");
  const auto eager = result_as<Attention>("softmax(b + scores(q) / 3) @ k");
  REQUIRE(eager);
  CHECK((eager->first.divides && !eager->first.zeroes_blind_queries));
  CHECK(eager->second == op->second);
  const auto guarded = result_as<Attention>("cleared(softmax(where(b > 0, scores(q), -inf))) @ k");
  REQUIRE(guarded);
  CHECK(guarded->first.zeroes_nan_weights);
  CHECK(guarded->second == "[2, 5, 8] [2, 7, 8] [2, 7, 8] - - [7] -");

  CHECK(!result_as<Attention>("softmax(scores(q), axis=1) @ k"));
  CHECK(!result_as<Attention>("softmax((scores(q) + b) * 2) @ k"));
}

}  // namespace
}  // namespace tsrun
