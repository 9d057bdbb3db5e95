#include "frontend/other_spellings.h"
#include "tests/support/command.h"

namespace tsrun {
namespace {

Outcome on_matrices(std::string_view expression) {
  return tsrun_with({"eval", std::string(expression), "-d", "cpu", "-i", "x=[[1.0, 2], [2, 4]]",
                     "-i", "a=[[2.0, 0], [0, 1]]", "-i", "b=[[1.0, 0], [3, 1]]"});
}

TEST_CASE("the hint for a name of NumPy or PyTorch is an expression that runs") {
  for (const auto& [other, own] : other_spellings_of_ops()) {
    const bool is_hinted = on_matrices(cat(other, "(x)")).err.find(own) != std::string::npos;
    CHECK_MESSAGE(is_hinted, std::string(other));
    CHECK_MESSAGE(on_matrices(own).code == 0, std::string(own));
  }
  check_contains(on_matrices("sum(x, dim=0)").err, "tsrun calls it 'axis'");
}

TEST_CASE("linear algebra says what is wrong with a matrix") {
  check_contains(on_matrices("inv([a, x])").err, "at [1]: the matrix is singular");
  check_contains(on_matrices("cholesky(-a)").err, "not positive definite");
  check_contains(on_matrices("svd(a / 0)").err, "holds NaN or an infinity");
  check_contains(on_matrices("solve(a, [1, 2, 3])").err, "must be [2] or [..., 2, columns]");
  check_contains(on_matrices("gradient(sum(svd(a)[1]), a)").err, "have no gradient");
  check_contains(on_matrices("quantile(a, 50)").err, "must be from 0 to 1");
  check_contains(on_matrices("bincount([2, -1])").err, "out of range");
  check_contains(on_matrices("repeat(a[0], [1, -1])").err, "-1 times");
}

}  // namespace
}  // namespace tsrun
