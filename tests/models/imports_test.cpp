#include <doctest/doctest.h>

#include "tests/support/command.h"
#include "tests/support/files.h"

using namespace tsrun;

namespace {

constexpr const char* guest = R"(
inputs:
  x: float32[N]
  shift: {type: 'float32[]', default: 1}
variables:
  w: 3.0
nodes:
  scaled: x * w
  y: scaled + shift
  average: sum(y) / N
outputs: [y]
)";

Outcome run_host(const std::string& host, std::vector<std::string> arguments = {}) {
  const TempDir folder;
  folder.write("parts/guest.yaml", guest);
  arguments.insert(arguments.begin(), {folder.write("host.yaml", host), "--format=csv"});
  return tsrun_with(std::move(arguments));
}

}  // namespace

TEST_CASE("an import is called by position or by name, and keeps its defaults") {
  CHECK(run_host(R"(
imports: {net: parts/guest.yaml}
nodes:
  a: net([1, 2])
  b: net(shift=10, x=[0, 1])
  c: net(net([1, 2]))
)")
            .out == "a,b,c\n4.0,10.0,13.0\n7.0,13.0,22.0\n");
}

TEST_CASE("an import can be cut, and each call binds its dimensions anew") {
  CHECK(run_host(R"(
imports:
  mean_of: {file: parts/guest.yaml, outputs: average}
  tail: {file: parts/guest.yaml, inputs: [scaled], outputs: [y, scaled]}
nodes:
  a: mean_of([1]) + mean_of([1, 2, 3])
  b, c: tail(5.0)
)")
            .out == "a,b,c\n11.0,6.0,5.0\n");
}

TEST_CASE("the variables of an import are shared by its calls, and train") {
  CHECK(run_host(R"(
imports: {net: parts/guest.yaml}
nodes:
  loss: sum(net([1]) + net([2]))
  step: minimize(loss, optimizer="gradient_descent", learning_rate=0.5)
)",
                 {"--run=step", "-fnet/w"})
            .out == "net/w\n1.5\n");
}

TEST_CASE("a bad import is reported at its place") {
  for (const auto& [host, message] : std::vector<std::pair<std::string, std::string>>{
           {"imports: {net: parts/gest.yaml}\nnodes: {a: net(1)}", "gest.yaml"},
           {"imports: {net: host.yaml}\nnodes: {a: net()}", "does a model import itself?"},
           {"imports: {net: {file: parts/guest.yaml, outputs: avrage}}\nnodes: {a: net(1)}",
            "did you mean 'average'?"},
           {"imports: {net: parts/guest.yaml}\nnodes: {a: net(z=1)}", "'z'"}}) {
    const Outcome outcome = run_host(host);
    CHECK(outcome.code == 2);
    check_contains(outcome.err, "host.yaml:");
    check_contains(outcome.err, message);
  }
}
