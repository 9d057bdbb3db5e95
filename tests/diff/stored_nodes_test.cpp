#include "tools/diff/stored_nodes.h"

#include <doctest/doctest.h>

#include "tests/support/evaluate.h"

using namespace tsrun;

TEST_CASE("a layer is seen as the model wrote it, although the plan keeps its channels last") {
  const std::string text = R"(
inputs: {x: 'float32[2, 3, 6, 5]', w: 'float32[2, 2, 3, 3]'}
nodes:
  hidden: relu(convolution(x, w, data_format='NCHW'))
  y: convolution(hidden, w, data_format='NCHW')
)";
  Loaded model(text);
  const std::vector<Feed> feeds = random_feeds(model.graph(), {}, {}, 1);
  const Tensor want = model.session().run(feeds, {{"hidden"}}).at(0).tensor;
  Plan& plan = *model.session().prepare(feeds, {{"y"}}).plan;
  auto nodes = find_stored_nodes(plan.program());
  std::erase_if(nodes, [](const auto& entry) { return entry.second.name != "hidden"; });
  int seen = 0;
  plan.set_probe({[&](ValueId value) { return nodes.contains(value); },
                  [&](ValueId value, const Tensor& stored) {
                    const StoredNode& node = nodes.find(value)->second;
                    CHECK(node.order == Ints{0, 3, 1, 2});
                    CHECK(identical(node.from_stored(stored), want));
                    CHECK(identical(node.to_stored(want), stored.reshaped(node.shape)));
                    ++seen;
                    return std::nullopt;
                  }});
  REQUIRE(plan.compute());
  CHECK(seen == 1);
}
