// The rewriting of a program for several ranks, against the program itself.

#include "tools/train/data_parallel.h"

#include <doctest/doctest.h>

#include <cmath>

#include "core/abort.h"
#include "io/text/json_writer.h"
#include "tests/mpi/thread_ranks.h"
#include "tests/ops/gradient_rows.h"
#include "tests/support/evaluate.h"
#include "tests/support/pretend_gpu.h"
#include "tools/test/compare.h"

using namespace tsrun;

namespace {

/// A model, whose feeds all hold the rows of a batch.
struct SharedTrial {
  Graph graph;
  std::vector<Feed> feeds;
  std::vector<Fetch> fetches;
  int steps = 1;
};

struct RankOutcome {
  std::vector<NamedTensor> values;  ///< The last results, and the variables.
  std::set<std::string> mixing_nodes;
  std::int64_t multiplications = 0;  ///< In the products outside loops.
  int sums = 0;
  int gathers = 0;
};

Feed rows_for(const std::string& name, const Shape& shape) {
  std::vector<double> elements(element_count(shape));
  for (double i = name[0]; double& element : elements) {
    ++i;
    element = 0.1 + 0.8 * std::fmod(i * i * std::sqrt(3.0), 1.0);
  }
  return {name, {Tensor::of(shape, elements)}};
}

std::int64_t multiplications_in(const Program& program) {
  std::int64_t count = 0;
  const std::vector<int> uses = count_uses(program);
  for (ValueId id = 0; id < program.size(); ++id) {
    if (uses[id] > 0 && program[id].as<prim::MatMul>() != nullptr)
      count +=
          program.usual_type(id).count() * program.usual_type(program[id].inputs[0]).shape.back();
  }
  return count;
}

RankOutcome run_as_rank(const SharedTrial& trial, ThreadRanks& ranks) {
  RankOutcome outcome;
  std::set<Port> columns;
  for (const Feed& feed : trial.feeds) columns.insert(*trial.graph.find(feed.name));
  SessionOptions options{.placement = {"cpu"}};
  if (ranks.count() > 1)
    share_rows(options, columns, ranks,
               [&](const Origin& origin) { outcome.mixing_nodes.insert(origin.node); });
  options.rewrite = [&, share = options.rewrite](const Program& whole,
                                                 const std::vector<FeedType>& feeds) {
    Program own = share ? share(whole, feeds) : whole;
    outcome.multiplications = multiplications_in(own);
    return own;
  };
  Context context({.threads = 1});
  Session session(trial.graph, context, options);
  for (int step = 0; step < trial.steps; ++step)
    outcome.values = session.run(trial.feeds, trial.fetches);
  std::ranges::move(session.variables(trial.feeds), std::back_inserter(outcome.values));
  outcome.sums = ranks.sums / trial.steps;
  outcome.gathers = ranks.gathers / trial.steps;
  return outcome;
}

/// Checks that every rank ends as one process does, and that they have shared the products if
/// `divides_work`. Gives the outcome of rank 0.
RankOutcome check_shared(const SharedTrial& trial, int count, bool divides_work = false) {
  const auto work = [&](ThreadRanks& ranks) { return run_as_rank(trial, ranks); };
  const RankOutcome alone = ThreadRanks::run(1, work)[0];
  const std::vector<RankOutcome> all = ThreadRanks::run(count, work);
  std::int64_t multiplications = 0;
  for (const RankOutcome& rank : all) {
    REQUIRE(rank.values.size() == alone.values.size());
    for (std::size_t i = 0; const auto& [name, tensor] : rank.values) {
      INFO(name);
      CHECK(compare(tensor, {alone.values[i].tensor}, {1e-9, 1e-11}).value_or("") == "");
      CHECK(identical(tensor, all[0].values[i++].tensor));
    }
    multiplications += rank.multiplications;
  }
  if (divides_work) CHECK(multiplications == alone.multiplications);
  return all[0];
}

const std::string shared_network = R"yaml(
inputs:
  x: float64[N, 16]
  y: float64[N, 3]
constants:
  answers: ["no", "yes"]
variables:
  w: normal([16, 3], dtype=float64)
  b: normal([3], dtype=float64)
  cell_weights: normal([4, 4], stddev=0.5, dtype=float64)
  filters: normal([3, 3, 1, 4], dtype=float64)
  table: normal([10, 3], dtype=float64)
  running: {init: 'zeros([3], float64)', trainable: false}
functions:
  cell(state, row): '[tanh((state + row) @ cell_weights), state]'
  grow(v): sigmoid(v @ cell_weights) + v + 0.5
  is_small(v): sum(v) < 400
  squares(): mean(square(h - y))
  distances(): sum(abs(h - y))
nodes:
  h: x @ w + b
  ids: cast(x * 10, int32)
  features: conv2d(reshape(x, [N, 4, 4, 1]), filters, padding="SAME")
  pieces: reshape(x, [N, 4, 4])
  by_time: transpose(pieces, [1, 0, 2])
)yaml";

SharedTrial network_trial(const std::string& loss, std::int64_t rows,
                          const std::string& step = "minimize(loss, learning_rate=0.1)") {
  return {graph_from(cat(shared_network, "  loss: ", json_string(loss),
                         "\n  step: ", json_string(step), "\n")),
          {rows_for("x", {rows, 16}), rows_for("y", {rows, 3})},
          {{"loss"}, {"step"}},
          3};
}

/// For each op, its value and its gradient, when `definitions` replace those of the same names.
SharedTrial trial_of_all_ops(const std::vector<Feed>& feeds,
                             const std::vector<std::string>& definitions) {
  std::string model = gradient_definitions;
  const auto replace = [&](std::string_view start, const std::string& lines) {
    const std::size_t at = model.find(start);
    REQUIRE(at != std::string::npos);
    model.replace(at, model.find('\n', at + 1) - at, lines);
  };
  replace("\n  p: ", "\n  u: float64[N, ?]\n  v: float64[N, ?]");
  replace("\nvariables:", "\nvariables:\n  p: uniform([72], 0.1, 0.9, dtype=float64)");
  for (const std::string& line : definitions)
    replace(cat("\n  ", split(line, ' ')[0]), "\n  " + line);
  std::vector<Fetch> fetches;
  for (std::size_t i = 0; const std::string& row : gradient_rows) {
    const std::string value = cat("`", i, " ", row, "`");
    model += cat("  ", json_string(cat(i, " ", row)), ": ", json_string(row), "\n");
    const std::string gradient = cat("gradient of ", i, " ", row);
    model += cat("  ", json_string(gradient), ": ",
                 json_string(cat("gradient(sum(sin(", value, ")), p)")), "\n");
    fetches.insert(fetches.end(), {{cat(i++, " ", row)}, {gradient}});
  }
  return {graph_from(model), feeds, fetches};
}

}  // namespace

TEST_CASE("ranks divide the work of a step, and need only sums") {
  for (const char* loss : {
           "mean(square(h - y))",
           "sum(square(h - y)) / 50 + l2_loss(w)",
           "sum(square(h - y) * cast(y > 0.5, float64)) / sum(cast(y > 0.5, float64))",
           "mean(square(dropout(h, rate=0.5) + normal([N, 3], dtype=float64) - y))",
           "mean(square((h - mean(h, axis=0)) / sqrt(mean(square(h), axis=0)) - y))",
           "mean(sparse_softmax_cross_entropy(labels=ids[:, 0] % 3, logits=h))",
           "mean(square(sum(embedding_lookup(table, ids), axis=1) - y))",
           "mean(square(tanh(x @ w) * cast(answers[ids[:, :1] % 2] == 'yes', float64) - y))",
           "mean(square(reshape(max_pool2d(features, 2), [N, -1]) @ w))",
           "mean(square(softmax(pieces @ cell_weights @ transpose(pieces, [0, 2, 1])) @ pieces))",
           "mean(tanh(reshape(by_time, [-1, 4]) @ cell_weights))",
           "mean(square(scan(cell, init=zeros([N, 4], float64), over=by_time)[1]))",
           "cond(mean(h) > 0, squares, distances)",
       }) {
    for (const auto& [rows, ranks] : {std::pair(8, 2), {7, 3}, {4, 4}}) {
      INFO(cat(loss, " with ", rows, " rows on ", ranks, " ranks"));
      const RankOutcome outcome = check_shared(network_trial(loss, rows), ranks, true);
      CHECK(outcome.mixing_nodes.empty());
      CHECK(outcome.sums > 0);
      if (std::string_view(loss).find("answers") == std::string_view::npos)
        CHECK(outcome.gathers == 0);
    }
  }
}

TEST_CASE("each gradient is added up once, also that of a loop") {
  CHECK(check_shared(network_trial("mean(square(h + tanh(x @ w)))", 6), 2).sums == 3);
  const std::string recurrent = "mean(scan(cell, init=zeros([N, 4], float64), over=by_time)[0])";
  CHECK(check_shared(network_trial(recurrent, 6), 2).sums == 2);
}

TEST_CASE("ranks take the steps of every optimizer, and of rules written by hand") {
  for (const char* step : {
           "minimize(loss, optimizer='nesterov')",
           "minimize(loss, optimizer='adam', clip_norm=0.01)",
           "minimize(loss, optimizer='adadelta')",
           "minimize(loss, optimizer='adagrad')",
           "minimize(loss, optimizer='rmsprop', centered=true)",
           "minimize(square(h - y))",
           "apply_gradient_descent(w, 0.1, clip_by_norm(gradient(loss, w), 0.5))",
           "assign_sub(w, transpose(x) @ (h - y) / 100)",
           "assign(running, running * 0.9 + max(h, axis=0) - prod(h, axis=0))",
       }) {
    INFO(std::string(step));
    CHECK(
        check_shared(network_trial("mean(square(h - y))", 5, step), 2, true).mixing_nodes.empty());
  }
}

TEST_CASE("a node that mixes the rows is named, and still right") {
  for (const char* loss : {
           "mean(square(cumsum(h, axis=0) - y))",
           "mean(square(h[::2]))",
           "mean(square(shuffle(h) - y))",
           "mean(square(concat([h, y * b], axis=0)))",
           "sum(top_k(sum(square(h - y), axis=1), k=2)[0])",
           "mean(scan(cell, init=zeros([4, 4], float64), over=pieces)[1])",
       }) {
    INFO(std::string(loss));
    CHECK(check_shared(network_trial(loss, 7), 3).mixing_nodes.contains("loss"));
  }
}

TEST_CASE("ranks agree where rows meet in pairs, or decide a shape or the end of a loop") {
  for (const char* loss : {
           "mean(log_softmax(h @ transpose(y + b)))",
           "mean(square(h[:, None] - y[None]))",
           "mean(square(boolean_mask(h, y[:, 0] > 0.4)))",
           "mean(while(is_small, grow, pieces)) / 100",
       }) {
    INFO(std::string(loss));
    CHECK(check_shared(network_trial(loss, 7), 3).sums > 0);
  }
}

TEST_CASE("with fewer rows than ranks, each takes the step alone") {
  const RankOutcome outcome = check_shared(network_trial("mean(square(h - y))", 2), 3);
  CHECK(outcome.sums + outcome.gathers == 0);
}

TEST_CASE("every op and its gradient hold with the rows along any axis") {
  SUBCASE("the first") {
    const SharedTrial trial = trial_of_all_ops({rows_for("u", {2, 3}), rows_for("v", {2, 24})},
                                               {"x: u * p[:3]**0.1", "y: v[:, :3] * p[6:9]**0.1",
                                                "line: reshape(v * p[24:48], [2, 6, 4])"});
    CHECK(check_shared(trial, 2).sums > 100);
  }
  SUBCASE("a later one, unevenly") {
    const SharedTrial trial =
        trial_of_all_ops({rows_for("u", {3, 2}), rows_for("v", {3, 16})},
                         {"x: transpose(u * p[:2]**0.1)",
                          "image: transpose(reshape(v * p[24:40], [1, 6, 4, 2]), [0, 2, 1, 3])",
                          "line: transpose(reshape(v * p[40:56], [6, 2, 4]), [1, 0, 2])"});
    CHECK(check_shared(trial, 2).sums > 100);
  }
}

TEST_CASE("the ranks of a host take the GPUs in turn") {
  const auto find = [](int turn, const char* spec) {
    Context context({}, [](const DeviceOptions&) {
      std::vector<std::unique_ptr<Device>> found(3);
      std::ranges::generate(found, [] { return std::make_unique<PretendGpu>(); });
      found.push_back(make_cpu_device({}));  // It stands for a driver that runs on the CPU.
      return found;
    });
    context.devices.set_turn(turn);
    return context.devices.find(parse_device_spec(spec)).value_or(-1);
  };
  for (const char* spec : {"gpu", "opencl", "opencl:apple", "/device:GPU:0"}) {
    for (int turn = 0; turn < 5; ++turn) CHECK(find(turn, spec) == 1 + turn % 3);
  }
  CHECK(find(2, "/device:GPU:1") == 1);
  CHECK(find(1, "gpu:0") == 1);
  CHECK(find(1, "opencl:3") == 4);
  CHECK(find(1, "gpu:3") == -1);
  CHECK(find(1, "cpu") == 0);
}

TEST_CASE(
    "a rank whose GPU fails within the first step goes on, and asks the others nothing twice") {
  static thread_local const ThreadRanks* own_ranks = nullptr;
  // It fails when the first sum has come back from the ranks.
  class FailingGpu : public PretendGpu {
   public:
    void download(std::byte* from, std::span<std::byte> to) override {
      if (own_ranks->sums > 0) throw Abort(Abort::Cause::Device, Error("the GPU has failed"));
      PretendGpu::download(from, to);
    }
  };
  const Graph graph = graph_from("inputs: {x: 'float32[N]'}\nnodes: {y: sum(square(x - sum(x)))}");
  const std::vector<Feed> feeds = feeds_from("{x: [1.0, 2.0, 3.0, 4.0]}");
  const auto work = [&](ThreadRanks& ranks) {
    own_ranks = &ranks;
    Context context({.threads = 1}, [](const DeviceOptions&) {
      std::vector<std::unique_ptr<Device>> found;
      found.push_back(std::make_unique<FailingGpu>());
      return found;
    });
    int failures = 0;
    SessionOptions options{.on_failed_device = [&](const Error&) { ++failures; }};
    options.placement.settled =
        ranks.rank() == 1 ? *context.devices.find(parse_device_spec("gpu")) : host_device;
    share_rows(options, {*graph.find("x")}, ranks, [](const Origin&) {});
    Session session(graph, context, options);
    const double first = session.run(feeds, {{"y"}}).at(0).tensor.number_at(0);
    const double second = session.run(feeds, {{"y"}}).at(0).tensor.number_at(0);
    return cat(first, " ", second, ", ", ranks.sums, " sums, ", failures, " failed");
  };
  CHECK(ThreadRanks::run(2, work) ==
        std::vector<std::string>{"230 230, 4 sums, 0 failed", "230 230, 4 sums, 1 failed"});
}
