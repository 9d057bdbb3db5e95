#include <doctest/doctest.h>

#include "tests/support/evaluate.h"
#include "tests/support/files.h"
#include "tests/support/pretend_gpu.h"
#include "tools/diff/comparison.h"
#include "tools/test/runner.h"

using namespace tsrun;

namespace {

bool applies(const Region& region, Scalar function) {
  return std::ranges::any_of(region.terms, [&](const Term& term) {
    return term.kind == Term::Kind::Apply && term.function == function;
  });
}

/// Takes cos for sin, in the elementwise kernels that also apply `beside`.
template <Scalar beside>
class FaultyGpu : public PretendGpu {
 public:
  std::vector<std::unique_ptr<Launch>> compile(std::span<const Kernel* const> kernels) override {
    std::vector<const Kernel*> spoilt;
    for (const Kernel* kernel : kernels) {
      Kernel& copy = copies_.emplace_back(*kernel);
      spoilt.push_back(&copy);
      auto* map = std::get_if<MapKernel>(&*copy.work);
      if (map == nullptr || !applies(map->body, beside)) continue;
      for (Term& term : map->body.terms) {
        if (term.function == Scalar::Sin) term.function = Scalar::Cos;
      }
    }
    return PretendGpu::compile(spoilt);
  }

  static std::vector<std::unique_ptr<Device>> find(const DeviceOptions& /*options*/) {
    std::vector<std::unique_ptr<Device>> found;
    found.push_back(std::make_unique<FaultyGpu>());
    return found;
  }

 private:
  std::list<Kernel> copies_;
};

const std::string model = R"(
inputs:
  x: float32[N, 8]
constants:
  w: random_normal([8, 8])
nodes:
  first: tanh(x @ w)
  total: cumsum(first, axis=1)
  wave: sin(total / N)
  damped: wave * exp(-abs(total))
  second: damped @ w
  probs: softmax(second)
)";

/// Gives the divergence, after checking that its reproduction fails on the device and only there.
Divergence trace_on(DeviceCatalog::Finder find_gpu) {
  Context context({}, find_gpu);
  const Graph graph = graph_from(model);
  const std::vector<Feed> feeds = random_feeds(graph, {}, {{"N", 20}}, 1);
  const Side reference{"cpu", graph, context, {{"cpu"}}, feeds, {}, default_fetches(graph)};
  Side candidate{"gpu", graph, context, {{"gpu"}}, feeds};
  const Comparison comparison = compare_sides(reference, candidate, {});
  REQUIRE(comparison.divergence);

  const TempDir folder;
  const Repro repro = write_repro(candidate, *comparison.divergence, folder.path());
  CHECK(repro.fails);
  const TestSuite suite = read_suite(repro.test_file);
  const std::vector<Error> failures = SuiteRunner(suite, context, {}).run(0).failures;
  REQUIRE(failures.size() == 1);
  check_says(failures[0], "are off");
  Context without_gpu({},
                      [](const DeviceOptions&) { return std::vector<std::unique_ptr<Device>>(); });
  CHECK(SuiteRunner(suite, without_gpu, {}).run(0).failures.empty());
  CHECK(read_model(suite.model_path).graph.names().size() <= 3);
  return *comparison.divergence;
}

}  // namespace

TEST_CASE("a kernel that is wrong only when it is fused is traced and reproduced") {
  const Divergence found = trace_on(FaultyGpu<Scalar::Exp>::find);
  CHECK(found.node == "damped");
  CHECK(found.fused_with == std::vector<std::string>{"wave"});
  CHECK(found.others == 0);
}

TEST_CASE("a function that is always wrong is traced to its node within a fused kernel") {
  const Divergence found = trace_on(FaultyGpu<Scalar::Sin>::find);
  CHECK(found.node == "wave");
  CHECK(found.fused_with.empty());
}
