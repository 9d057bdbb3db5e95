// tsrun-mpi with real ranks, against tsrun.

#include <doctest/doctest.h>

#include <regex>

#include "io/checkpoints/checkpoint.h"
#include "tests/support/command.h"
#include "tests/support/files.h"
#include "tests/support/gem.h"
#include "tests/support/json.h"
#include "tools/test/compare.h"

using namespace tsrun;

namespace {

/// A folder in which to run tsrun, and `ranks N ARGUMENTS`.
class JobFolder : public TempDir {
 public:
  /// `await CONDITION` waits until that shell command succeeds. `apart ARGUMENTS` runs two
  /// ranks, of which the second is in the folder `other`.
  Outcome run(const std::string& script) const {
    // mpirun refuses root, and more ranks than cores. It would also probe for networks, and pause
    // after a failure. Open MPI leaks, in modules that are unloaded before they could be named.
    Outcome outcome = shell(cat("cd ", path(), R"sh( || exit
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_odls_base_sigkill_timeout=0
export OMPI_MCA_orte_execute_quiet=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
export ASAN_OPTIONS=detect_leaks=0
launch() { timeout 120 mpirun "$@"; }
ranks() { n=$1; shift; launch -n "$n" tsrun-mpi "$@"; }
apart() { launch -n 2 sh -c '[ $OMPI_COMM_WORLD_RANK = 0 ] || cd other; exec tsrun-mpi "$@"' sh "$@"; }
await() { timeout 120 sh -c "until $1; do sleep 0.02; done"; }
)sh",
                                script));
    // Open MPI 5 has no way to leave out its notice of a failed rank.
    outcome.err = std::regex_replace(outcome.err, std::regex("-{70,}\\n[^]*?\\n-{70,}\\n"), "");
    return outcome;
  }

  /// Checks that the ranks print what one process does, and end with its exit code. `before` may be
  /// the start of a pipeline.
  Outcome check_same(int count, const std::string& arguments,
                     const std::string& before = "") const {
    INFO(arguments);
    const Outcome alone = run(cat(before, " tsrun ", arguments));
    Outcome shared = run(cat(before, " ranks ", count, " ", arguments));
    CHECK(untimed(shared.out) == untimed(alone.out));
    CHECK(shared.err == alone.err);
    CHECK(shared.code == alone.code);
    return shared;
  }

  void check_same_checkpoints(const std::string& got, const std::string& wanted) const {
    const Checkpoint ours = read_checkpoint(path(got));
    const Checkpoint theirs = read_checkpoint(path(wanted));
    CHECK(ours.counters == theirs.counters);
    REQUIRE(!theirs.entries.empty());
    for (const auto& [name, entry] : theirs.entries) {
      INFO(name);
      const Tensor value = ours.entries.at(name).load(DType::Float64);
      CHECK(compare(value, {entry.load(DType::Float64)}, {1e-4, 1e-6}).value_or("") == "");
    }
  }

  static std::string untimed(const std::string& text) {
    return std::regex_replace(text, std::regex(R"("time_ms": [^,]+)"), "");
  }
};

std::ptrdiff_t occurrences(const std::string& text, const std::string& pattern) {
  const std::regex wanted(pattern);
  return std::distance(std::sregex_iterator(text.begin(), text.end(), wanted), {});
}

const char* const job_network = R"yaml(
inputs:
  x: float32[N, 2]
  label: int32[N]
  rate: {type: 'float32[]', default: 0.25}
variables:
  w1: glorot_uniform([2, 16])
  w2: glorot_uniform([16, 3])
nodes:
  logits: dropout(tanh(x @ w1), rate=rate) @ w2
  losses: sparse_softmax_cross_entropy(labels=label, logits=logits)
  loss: mean(losses) + l2_loss(w2) / 100
  accuracy: mean(argmax(logits, axis=1, output_type=int32) == label)
  step: minimize(loss, optimizer="adam", learning_rate=0.01, clip_norm=1)
outputs: [losses, accuracy]
)yaml";

/// The label is out of range in the rows that `is_bad`.
std::string job_rows(int count, bool (*is_bad)(int) = nullptr) {
  std::string text = "id,x[0],x[1],label\n";
  for (int row = 0; row < count; ++row) {
    text += cat("r", row, ",", row % 7 * 0.25, ",", row % 11 * -0.125, ",",
                is_bad != nullptr && is_bad(row) ? 9 : row % 3, "\n");
  }
  return text;
}

const std::string job_training = "train net.yaml --data 'x=@rows.csv:2..3' --data label=@rows.csv ";

/// Sends a signal to the last rank only, once `condition` holds.
std::string signalled_job(const std::string& arguments, const std::string& condition,
                          const std::string& signal) {
  return cat("launch -n 2 sh -c 'echo $$ > pid$OMPI_COMM_WORLD_RANK; exec \"$@\"' sh tsrun-mpi ",
             arguments, " &\njob=$!\nawait '", condition, "'\nkill -", signal,
             " $(cat pid1)\nwait $job");
}

}  // namespace

TEST_CASE("ranks write the Parquet file that one process does") {
  const JobFolder folder;
  const std::string job = cat("batch ", example_model("churn.onnx"), " ",
                              example_model("customers.parquet"), " --keep '*' --shard 2/2");
  check_contains(folder.check_same(3, job + " --format csv").out, "output_probability[leaves]");
  const Outcome outcome = folder.run(cat("tsrun ", job, " -o one.parquet && ranks 3 ", job,
                                         " -o all.parquet && cmp one.parquet all.parquet"));
  CHECK_MESSAGE(outcome.code == 0, outcome.out, outcome.err);
}

TEST_CASE("mpi: batch on three ranks writes the bytes of one process") {
  const JobFolder folder;
  folder.write("net.yaml", job_network);
  folder.write("rows.csv", job_rows(120'000));
  const Outcome outcome = folder.run(R"(set -e
    tsrun batch net.yaml rows.csv --keep id -o one.jsonl
    ranks 3 batch net.yaml rows.csv --keep id -o three.jsonl
    cmp one.jsonl three.jsonl
    tsrun batch net.yaml rows.csv --shard 2/5 -o one.tsv
    mkfifo pipe
    gzip -1 < rows.csv > pipe &
    ranks 3 batch net.yaml pipe --shard 2/5 -o three.tsv
    cmp one.tsv three.tsv
    wc -l < three.jsonl)");
  CHECK(outcome.err == "");
  CHECK(outcome.out == "120000\n");
}

TEST_CASE("mpi: batch takes standard input, and answers a row before the next comes") {
  const JobFolder folder;
  folder.write("m.yaml", "inputs: {x: 'int32[N]'}\nnodes: {y: x * 2}");
  const Outcome dialogue = folder.run(R"(
    for i in 1 2 3 4; do echo "{\"x\": $i}"; await "grep -q $((i * 2)) out" || exit; done |
      ranks 3 batch m.yaml > out
    cat out)");
  CHECK(dialogue.out == "{\"y\": 2}\n{\"y\": 4}\n{\"y\": 6}\n{\"y\": 8}\n");

  folder.write("rows.json", "[1, 2]");
  CHECK(folder.check_same(3, "batch - --data x=@rows.json", "cat m.yaml |").out ==
        "{\"y\": 2}\n{\"y\": 4}\n");
}

TEST_CASE("mpi: batch reports bad rows as one process does") {
  const JobFolder folder;
  folder.write("net.yaml", job_network);
  folder.write("rows.csv",
               job_rows(60, [](int row) { return row < 2 || row % 4 == 0; }) + "short\n");
  const Outcome skipped =
      folder.check_same(3, "batch net.yaml --keep id --keep-going --format csv", "cat rows.csv |");
  CHECK(skipped.code == 1);
  check_contains(skipped.err, "skipped 17 of 61 rows");

  folder.write("rows.csv", job_rows(60, [](int row) { return row == 7 || row == 8; }));
  const Outcome stopped = folder.check_same(3, "batch net.yaml rows.csv");
  CHECK(stopped.code == 3);
  check_contains(stopped.err, "rows.csv:9: error: node 'losses': index 9 is out of range");
  CHECK(occurrences(stopped.out, "\n") == 7);
}

TEST_CASE("mpi: what an earlier row decides holds on every rank") {
  const JobFolder folder;
  folder.write("m.yaml", "inputs: {x: 'float32[N, ?]'}\nnodes: {y: x * 2}");
  folder.write("shapes.jsonl", "null\n[1, 2]\n[3]\n[4]\n[5]\n[6, 7]\n");
  check_contains(folder.check_same(3, "batch m.yaml shapes.jsonl --keep-going --format csv").err,
                 "skipped 4 of 6 rows");

  std::string marks = "a;b\n";
  for (int row = 0; row < 3000; ++row) marks += "1;2\n";
  folder.write("marks.csv", marks + "1.5;2\n1.250;2\n2,5;2\n");
  check_contains(folder.check_same(3, "batch m.yaml marks.csv").err, "marks.csv:3004: error");
}

TEST_CASE("mpi: test writes one report, as one process does") {
  const JobFolder folder;
  std::string cases;
  for (int i = 0; i < 7; ++i)
    cases += cat("  - {name: case", i, ", feeds: {x: ", i, "}, expect: {y: ", i % 5 * 2, "}}\n");
  folder.write("suite/a.yaml", "inputs: {x: 'int32[]'}\nnodes: {y: x * 2}\ntests:\n" + cases);
  folder.write("suite/broken.test.yaml", "model: missing.yaml\ncases: [{name: lost}]");
  folder.write("known", "suite/a.yaml: case5\n");
  const Outcome outcome =
      folder.check_same(3, "test suite -j 1 --known-failures known --format json");
  CHECK(outcome.code == 1);
  CHECK(occurrences(outcome.out, R"("name": "case\d")") == 7);

  const Outcome updated = folder.run(R"(set -e
    rm suite/broken.test.yaml
    cp suite/a.yaml suite/b.yaml
    cp -r suite copy
    tsrun test copy --update > /dev/null
    ranks 3 test suite --update --junit report.xml
    diff -r suite copy)");
  CHECK_MESSAGE(updated.code == 0, cat(updated.out, updated.err));
  check_contains(updated.out, "4 updated");
  CHECK(occurrences(folder.read("report.xml"), "<testcase ") == 14);
}

TEST_CASE("mpi: a gate gives the same metrics and the same report") {
  const JobFolder folder;
  folder.write("rows.csv", "x,label\n1,1\n-1,0\n2,0\n-3,0\n");
  folder.write("m.yaml", R"(
inputs: {x: 'float32[N]'}
nodes: {y: 'cast(x > 0, "int32")'}
tests:
  - {name: holds, rows: rows.csv, metrics: {hits: y == label}, assert: hits == 0.75}
  - {name: fails, rows: rows.csv, metrics: {hits: y == label}, assert: hits > 0.9}
)");
  const Outcome outcome = folder.check_same(2, "test m.yaml -v -j 1 --report shared.html");
  check_contains(outcome.out, "1 passed, 1 failed");
  check_contains(outcome.out, "'hits' is lowest at rows.csv:4 (0)");
  folder.run("tsrun test m.yaml --report alone.html");
  check_contains(folder.read("shared.html"), "0 as 1: 1");
  CHECK(folder.read("shared.html") == folder.read("alone.html"));
}

TEST_CASE("mpi: other ranks run cases, and stop those that hang") {
  const JobFolder folder;
  folder.write("m.yaml", R"(
inputs: {step: 'int32[]'}
functions: {goes_on(n): n < 5, next(n): n + step}
nodes: {y: 'while(goes_on, next, 0)'}
tests:
  - {name: here, feeds: {step: 1}, expect: {y: 5}}
  - {name: there, feeds: {step: 1}, expect: {y: 5}}
)");
  // Only the second rank sees the case that never ends.
  const Outcome outcome = folder.run(R"(
    mkdir other
    sed 's/there, feeds: {step: 1/there, feeds: {step: 0/' m.yaml > other/m.yaml
    apart test m.yaml -j 1 --timeout 2)");
  check_contains(outcome.out,
                 "FAIL m.yaml: there\nm.yaml: error: it ran past the time limit of 2 s");
  check_contains(outcome.out, "1 passed");
  CHECK(outcome.code == 1);
}

TEST_CASE("mpi: train matches one process, and resumes with another number of ranks") {
  const JobFolder folder;
  folder.write("net.yaml", job_network);
  folder.write("rows.csv", job_rows(47));  // The last batch has two rows.
  const std::string train = job_training +
                            "--batch-size 15 --epochs 4 --eval-data 'x=@rows.csv:2..3' --eval-data "
                            "label=@rows.csv --eval-feed rate=0 ";
  const Outcome outcome =
      folder.run(cat("set -e\ntsrun ", train, "--save one --metrics one.jsonl > /dev/null\n",
                     "ranks 2 ", train, "--save two --metrics two.jsonl\n", "tsrun-mpi ", train,
                     "--save resumed --max-steps 6 > /dev/null\n", "ranks 3 ", train,
                     "--save resumed --restore resumed > /dev/null"));
  CHECK(outcome.err == "");
  CHECK(occurrences(outcome.out, "epoch") == 4);
  folder.check_same_checkpoints("two", "one");
  folder.check_same_checkpoints("resumed", "one");

  const std::vector<std::string> wanted = split(folder.read("one.jsonl"), '\n');
  const std::vector<std::string> got = split(folder.read("two.jsonl"), '\n');
  REQUIRE(got.size() == wanted.size());
  for (const char* metric : {"loss", "accuracy", "eval_loss", "eval_accuracy"})
    CHECK(Json(got[3])[metric].number() == doctest::Approx(Json(wanted[3])[metric].number()));
}

TEST_CASE("mpi: the ranks share a whole table, stop early together, and keep the best") {
  const JobFolder folder;
  folder.write("net.yaml", R"(
inputs: {x: 'float32[N]', y: 'float32[N]'}
variables: {w: 0.0}
nodes:
  loss: mean(square(w * x - y))
  step: minimize(loss, learning_rate=0.125)
)");
  folder.write("rows.csv", "x,y\n1,8\n-1,-8\n1,8\n-1,-8\n");
  folder.write("held.csv", "x,y\n1,4.5\n-1,-4.5\n");
  const std::string train =
      "train net.yaml --data - --eval-data held.csv --epochs 50 --patience 2 ";
  const Outcome outcome = folder.run(
      cat("set -e\ntsrun ", train, "--save one --save-best best_one < rows.csv > /dev/null 2>&1\n",
          "ranks 2 ", train, "--save two --save-best best_two < rows.csv"));
  check_contains(outcome.err, "stopped early after epoch 5");
  CHECK(occurrences(outcome.err, "the best eval_loss is 0.01562, in epoch 3") == 1);
  folder.check_same_checkpoints("two", "one");
  folder.check_same_checkpoints("best_two", "best_one");
}

TEST_CASE("mpi: train takes a graph that brings its own gradients") {
  const JobFolder folder;
  GemFile file;
  file.node("variable_v2", "w", {}, ":var_name: w", "float32").constant("start", "0.5", "float32");
  file.node("assign", "init", {"start"}, ":var_name: w", "float32")
      .constant("rate", "0.01", "float32");
  file.node("placeholder", "x", {}, "", "float32").node("placeholder", "y", {}, "", "float32");
  file.node("mul", "guess", {"w", "x"}).node("sub", "error", {"guess", "y"});
  file.node("mul", "slopes", {"error", "x"}).node("sum", "slope", {"slopes"});
  folder.write("line.yaml",
               file.node("apply_gradient_descent", "step", {"w", "rate", "slope"}).text());
  const std::string data = example_model("line.csv");
  const std::string train =
      cat("train line.yaml --run init --epochs 3 --data x=@", data, " --data y=@", data);
  CHECK(folder.run(cat("tsrun ", train, " --save one && ranks 2 ", train, " --save two")).code ==
        0);
  folder.check_same_checkpoints("two", "one");
}

TEST_CASE("mpi: a rank that fails ends the job with its message, and training resumes") {
  const JobFolder folder;
  folder.write("net.yaml", job_network);
  folder.write("rows.csv", job_rows(40, [](int row) { return row == 29; }));
  const std::string train = job_training + "--batch-size 10 --no-shuffle --save-every 1 ";
  const Outcome failed = folder.run(cat("ranks 2 ", train, "--save two"));
  CHECK(failed.code == 3);
  CHECK(occurrences(failed.err, "error:") == 1);
  check_contains(failed.err, "node 'losses': index 9 is out of range");
  check_contains(failed.err, "add --restore two\ntsrun: rank 1 of 2 failed");
  CHECK(read_checkpoint(folder.path("two")).counters.at("steps") == 2);

  folder.write("rows.csv", job_rows(40));
  CHECK(
      folder.run(cat("tsrun ", train, "--save one && ranks 2 ", train, "--save two --restore two"))
          .code == 0);
  folder.check_same_checkpoints("two", "one");
}

TEST_CASE("mpi: a signal to one rank stops the training after a step, and saves") {
  const JobFolder folder;
  folder.write("net.yaml", job_network);
  folder.write("rows.csv", job_rows(40));
  const std::string endless = job_training + "--epochs 100000000 ";
  const Outcome stopped =
      folder.run(signalled_job(endless + "--save stopped > /dev/null", "test -f stopped", "TERM"));
  CHECK(stopped.code == 143);
  const std::int64_t steps = read_checkpoint(folder.path("stopped")).counters.at("steps");
  CHECK(stopped.err ==
        cat("tsrun: interrupted after step ", steps, "; to go on, add --restore stopped\n"));

  const Outcome killed =
      folder.run(signalled_job(endless + "--save killed > /dev/null", "test -f killed", "KILL"));
  CHECK(killed.code == 137);
  CHECK(read_checkpoint(folder.path("killed")).counters.at("steps") > 0);
}

TEST_CASE("mpi: ranks with other data are refused") {
  const JobFolder folder;
  for (const std::string place : {"", "other/"}) {
    folder.write(place + "net.yaml", job_network);
    folder.write(place + "rows.csv", job_rows(place.empty() ? 40 : 50));
  }
  const Outcome outcome = folder.run("apart " + job_training);
  CHECK(outcome.code == 2);
  CHECK(occurrences(outcome.err, "rank 0 starts on 40 rows .*, but rank 1 on 50 rows") == 1);
}

TEST_CASE("mpi: other commands, and errors that all ranks meet, come once") {
  const JobFolder folder;
  CHECK(folder.check_same(3, "eval '1 + 2'").out == "3\n");
  check_contains(folder.check_same(2, "train --help").out, "--epochs");
  CHECK(folder.check_same(3, "batch missing.yaml").code == 2);
}

TEST_CASE("mpi: the ranks of a host take different devices") {
  const JobFolder folder;
  folder.write("m.yaml", "inputs: {x: 'int32[N]'}\nnodes: {y: x * 2}");
  folder.write("rows.csv", "x\n1\n2\n3\n");
  const Outcome outcome = folder.run(
      "export POCL_DEVICES='pthread basic'\nranks 3 batch m.yaml rows.csv -d opencl:pocl "
      "--log-device-placement");
  CHECK(outcome.out == "{\"y\": 2}\n{\"y\": 4}\n{\"y\": 6}\n");
  const auto device_of = [&](int rank) {
    std::smatch found;
    REQUIRE(
        std::regex_search(outcome.err, found, std::regex(cat("rank ", rank, R"(: y *: (\S+))"))));
    return found[1].str();
  };
  CHECK(device_of(0) != device_of(1));
  CHECK(device_of(0) == device_of(2));
}

TEST_CASE("mpi: tasks that srun has left unconnected are refused") {
  const Outcome outcome = JobFolder().run("SLURM_STEP_NUM_TASKS=2 tsrun-mpi eval 1");
  CHECK(outcome.code == 2);
  check_contains(outcome.err, "add --mpi=pmix");
}

TEST_CASE("mpi: processes that the launcher of another MPI has started are refused") {
  for (const char* launcher : {"PMI_RANK=0 PMI_SIZE=2", "PMI_RANK=1 PMI_SIZE=2", "PMI_RANK=0"}) {
    const Outcome outcome = JobFolder().run(cat(launcher, " tsrun-mpi eval 1"));
    CHECK(outcome.code == 2);
    check_contains(outcome.err, "the launcher belongs to another MPI");
  }
  CHECK(JobFolder().run("PMI_RANK=0 PMI_SIZE=1 tsrun-mpi eval 1").out == "1\n");
}

TEST_CASE("mpi: tsrun itself loads no MPI library") {
  CHECK(shell("ldd \"$(command -v tsrun)\" | grep libmpi").code == 1);
  CHECK(shell("ldd \"$(command -v tsrun-mpi)\" | grep libmpi").code == 0);
}
