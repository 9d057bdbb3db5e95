// What a new size costs, by counting.

#include <doctest/doctest.h>

#include "core/memory.h"
#include "tests/support/command.h"
#include "tests/support/evaluate.h"
#include "tests/support/files.h"
#include "tests/support/tensors.h"

using namespace tsrun;

namespace {

Feed ids_up_to(std::int64_t count) {
  Ints ids(count);
  for (std::int64_t i = 0; i < count; ++i) ids[i] = i * 7 % 50;
  return {"ids", {Tensor::of({count}, ids)}};
}

const std::string two_weights = R"(
constants:
  table: {dtype: float32, shape: [50, 1], data: [)" +
                                repeated("0.5, 1, ", 24) + R"(2, 3]}
functions:
  embed(ids): sin(gather(table, ids) * range(64.0))
  mix(x): x @ cos(range(64.0)[:, None] * range(96.0)) @ sin(range(96.0)[:, None] + range(64.0))
)";

/// A cache [2, tokens, 32] that each trip attends to and appends to.
const std::string decoder = two_weights + R"(
  more(cache, x): shape(cache)[1] < count
  step(cache, x):
    nodes:
      fresh: reshape(tanh(mix(x)), [2, 1, 32])
      grown: concat([cache, fresh], axis=1)
    returns: [grown, 'reshape(softmax(fresh @ matrix_transpose(grown)) @ grown, [1, 64])']
inputs: {count: 'int32[]'}
nodes:
  cache, last: while(more, step, [zeros([2, 0, 32]), embed([3])])
outputs: [cache, last]
)";

const std::string table_of_rows = R"(
inputs: {at: 'int32[2, 1]', value: 'float32[]'}
variables: {rows: 'zeros([1000, 500])'}
nodes:
  update: assign(rows, tensor_scatter_nd_add(rows, at, fill([2, 500], value)))
  total: {expr: 'sum(rows[:3, 0])', after: update}
  checked: {expr: total, after: 'assert(total < 100)'}
  first: rows[:3, 0]
)";

}  // namespace

TEST_CASE("100 lengths take a few lowerings, and one copy of the weights") {
  const std::string text = two_weights + R"(
inputs: {ids: 'int64[N]'}
nodes:
  x: mix(embed(ids))
  y: mean(softmax(x @ transpose(x) / 1000) @ x, axis=0)
)";
  Context context;
  Loaded model(text, context, {.placement = {"cpu"}});
  model.run({ids_up_to(2)});
  const std::size_t copies = context.weights.copies();
  CHECK(copies >= 2);
  for (std::int64_t length = 1; length <= 100; ++length) {
    const Tensor got = model.run({ids_up_to(length)})[0].tensor;
    if (length % 33 == 1) CHECK(identical(got, Loaded(text).run({ids_up_to(length)})[0].tensor));
  }
  CHECK(model.session().lowerings() <= 3);
  CHECK(context.weights.copies() == copies);
}

TEST_CASE("500 tokens take one lowering, and append to their cache in place") {
  Context context;
  Loaded model(decoder, context, {.placement = {"cpu"}});
  const std::vector<NamedTensor> few = model.run(feeds_from("count: 9"));
  const std::size_t copies = context.weights.copies();
  CHECK(model.run(feeds_from("count: 500"))[0].tensor.shape() == Shape{2, 500, 32});
  CHECK(model.session().lowerings() == 1);
  CHECK(context.weights.copies() == copies);
  const Plan& body = *model.session().current().plan->bodies().at(0);
  CHECK(std::ranges::count_if(body.schedule().steps,
                              [](const auto& step) { return step.reuses.has_value(); }) == 1);

  Loaded unrolled(decoder, context, {.placement = {"cpu"}, .open_sizes = OpenSizes::None});
  const std::vector<NamedTensor> want = unrolled.run(feeds_from("count: 9"));
  for (std::size_t i = 0; i < want.size(); ++i) CHECK(identical(few[i].tensor, want[i].tensor));
}

TEST_CASE("sizes that depend on data take one lowering, and memory that does not pile up") {
  Loaded model(R"(
inputs: {limit: 'float32[]'}
nodes:
  x: sin(range(200000.0))
  kept: boolean_mask(x, x > limit)
  best: boolean_mask(kept, cumsum(kept) > 10)
  y: cond(size(best) > 0, sum(sort(best) * best), 0.0)
outputs: [y]
)");
  const auto run_all = [&](int first) {
    for (int i = first; i < 60; i += 2)
      model.run(feeds_from(cat("limit: ", (i * 37 % 60) / 30.0 - 1)));
    return allocated_bytes();
  };
  const std::size_t before = allocated_bytes();
  const std::size_t held = run_all(0) - before;
  CHECK(run_all(1) - before < held * 3 / 2);
  CHECK(model.session().lowerings() == 1);
}

TEST_CASE("a size from data is checked even where only a number is left of it") {
  Loaded model(R"(
inputs: {x: 'int32[2]', n: 'int32[]'}
nodes:
  y: broadcast_to(reshape(x, [n * 1, -1]), [2, 2])
  z: broadcast_to(reshape(x, [n * 1, 3 - n]), [2, 1])
)");
  CHECK(model.fetch("y", "{x: [1, 2], n: 1}") == "int32[2, 2] [[1, 2], [1, 2]]");
  CHECK(model.fetch("y", "{x: [1, 2], n: 2}") == "int32[2, 2] [[1, 1], [2, 2]]");
  CHECK(model.fetch("z", "{x: [1, 2], n: 2}") == "int32[2, 1] [[1], [2]]");
  check_says(error_of([&] { model.fetch("z", "{x: [1, 2], n: 1}"); }), "cannot broadcast [1, 2]");
}

TEST_CASE("a check that fails in a loop's body, or in what lowering reads, leads to numbers") {
  Loaded model(R"(
inputs: {x: 'int32[3]'}
functions:
  # Lowering expects that a size from data is not -1.
  column(limit): reshape(x, [sum(cast(x > limit, int32)) - 4, 1])
  step(total, limit): total + sum(column(limit))
nodes:
  looped: scan(step, init=0, over=[1, 1])[0]
  read: sum(x, axis=sum(column(1)) - 9)
)");
  CHECK(model.fetch("read", "x: [2, 3, 4]") == "int32[] 9");
  CHECK(model.session().lowerings() == 2);
  CHECK(model.fetch("looped", "x: [2, 3, 4]") == "int32[] 18");
  CHECK(model.session().lowerings() == 4);
  check_says(error_of([&] { model.fetch("looped", "x: [2, 3, 0]"); }), "node 'looped'");
}

TEST_CASE("sizes that double in length with each node give way to numbers") {
  std::string text = "inputs: {x0: 'int32[N]'}\nnodes:\n";
  for (int i = 0; i < 60; ++i)
    text += cat("  x", i + 1, ": concat([x", i, "[1::2], x", i, "[::2]], axis=0)\n");
  Loaded model(text + "  y: sum(x60)", shared_context(),
               {.placement = {"cpu"}, .open_sizes = OpenSizes::All});
  CHECK(model.fetch("y", "x0: [1, 2, 3, 4, 5]") == "int32[] 15");
  CHECK(model.session().lowerings() == 2);
}

TEST_CASE("a variable is updated in place, and a run that fails assigns nothing") {
  for (const std::string& device : back_ends) {
    Loaded model(table_of_rows, device);
    Session& session = model.session();
    const auto memory = [&] { return session.current().plan->kept(0).memory.get(); };
    CHECK(model.fetch("checked", "{at: [[0], [1]], value: 1}") == "float32[] 2.0");
    const std::byte* first = memory();
    CHECK(model.fetch("checked", "{at: [[1], [1]], value: 2}") == "float32[] 6.0");
    CHECK(memory() == first);

    check_says(error_of([&] { model.fetch("checked", "{at: [[2], [2]], value: 50}"); }), "assert");
    check_says(error_of([&] { model.fetch("checked", "{at: [[0], [1000]], value: 7}"); }), "1000");
    session.evaluate(feeds_from("{at: [[0], [2]], value: 3}"), {{"checked"}});
    CHECK(model.fetch("first") == "float32[3] [1.0, 5.0, 0.0]");
  }
}

TEST_CASE("an update in place leaves alone what was fetched or saved of the variable") {
  Loaded model(table_of_rows);
  const auto update = [&] { model.fetch("total", "{at: [[0], [1]], value: 1}"); };
  update();
  const Tensor fetched = model.session().run({}, {{"rows"}})[0].tensor;
  update();
  const Tensor saved = model.session().variables()[0].tensor;
  update();
  const Tensor assigned =
      model.session().run(feeds_from("{at: [[0], [1]], value: 1}"), {{"update"}})[0].tensor;
  update();
  CHECK(fetched.elements<float>()[0] == 1);
  CHECK(saved.elements<float>()[0] == 2);
  CHECK(assigned.elements<float>()[0] == 4);
  CHECK(model.fetch("first") == "float32[3] [5.0, 5.0, 0.0]");
}

TEST_CASE("a gradient passes through a while inside a loop") {
  for (const std::string& device : back_ends) {
    // Each row is multiplied by w until it reaches 10: w^4 + 3 w^2 + 20.
    Loaded model(R"(
inputs: {w: 'float32[]', rows: 'float32[N]'}
functions:
  is_small(v): v < 10
  scale(v): v * w
  add_row(total, row): total + while(is_small, scale, [row])
nodes:
  y: scan(add_row, over=rows, init=0.0)[0]
  dw: gradients(y, w)
)",
                 device);
    CHECK(model.fetch("y", "{w: 2, rows: [1, 3, 20]}") == "float32[] 48.0");
    CHECK(model.fetch("dw", "{w: 2, rows: [1, 3, 20]}") == "float32[] 44.0");
  }
}
