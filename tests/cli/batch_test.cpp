#include <doctest/doctest.h>

#include "io/tensors/tensor_files.h"
#include "tests/support/command.h"
#include "tests/support/evaluate.h"
#include "tests/support/files.h"
#include "tests/support/onnx_bytes.h"

using namespace tsrun;

namespace {

using Arguments = std::vector<std::string>;

const std::string sums = R"(
inputs:
  x: float32[N, 2]
  gain: {type: "float32[]", default: 1.0}
nodes:
  y: sum(x, axis=1) * gain
)";
const std::string lookup = R"(
inputs:
  i: int32[N]
nodes:
  y: gather([10, 20, 30], i)
)";
const std::string ragged = "inputs:\n  x: int32[N, T]\nnodes:\n  y: x * 2";
const std::string two_sums = "{\"y\": 3.5}\n{\"y\": 7.0}\n";

/// The rows are in a file without an extension, so their content tells their format.
Outcome batch_of(const std::string& model, std::string_view rows, const Arguments& more = {}) {
  const TempDir folder;
  Arguments arguments = {"batch", folder.write("m.yaml", model), folder.write("rows", rows)};
  arguments.insert(arguments.end(), more.begin(), more.end());
  return tsrun_with(arguments);
}

void check_gives(const Outcome& outcome, const std::string& out) {
  CHECK(outcome.err == "");
  CHECK(outcome.code == 0);
  CHECK(outcome.out == out);
}

void check_stops(const Outcome& outcome, int code, std::string_view message,
                 const std::string& out = "") {
  CHECK(outcome.code == code);
  check_contains(outcome.err, message);
  CHECK(outcome.out == out);
}

}  // namespace

TEST_CASE("rows give the same results however they are saved") {
  using namespace std::string_literals;
  for (const std::string& rows : {
           "a,b\n1.5,2\n3,4\n"s,
           "1.5,2\n3,4"s,
           "\ufeffReport\r\n\r\na;b\r\n1,5;2\r\n;\r\n3;4\r\n"s,
           "X[0]\tnote\tX[1]\n1.5\thello\t2\n3\t\t\"4\"\n"s,
           ",a,b\n0,1.5,2\n1,3,4\n"s,
           "{\"x\": [1.5, 2]}\n{\"x\": [3, 4], \"note\": null}\n"s,
           "\ufeff{\"X\": [1.5, 2,],},\r\n\r\n  [3, 4]"s,
           "\xff\xfe[\0001\0.\0005\0,\0002\0]\0\n\0[\0003\0,\0004\0]\0"s,
       })
    check_gives(batch_of(sums, rows), two_sums);
}

TEST_CASE("a line of JSON means the same first in a file and after one like it") {
  const std::string first = R"({"id": 1, "x": 1})";
  for (const char* dtype : {"float64", "int64"}) {
    const std::string model = cat("inputs:\n  x: ", dtype, "\nnodes:\n  y: identity(x)");
    const auto last_line = [&](const std::string& rows) {
      const std::string out = batch_of(model, rows, {"--keep=id", "--keep-going"}).out;
      return *(split(out, '\n').end() - 2);
    };
    for (const char* value : {"[[1,2], [3.5,-4e2]]",
                              "[[1], [2, 3]]",
                              "[[1], 2]",
                              "[1, [2]]",
                              "[]",
                              "[[]]",
                              "[1,]",
                              "-0",
                              "-0.0",
                              "01",
                              "1.",
                              ".5",
                              "1.e3",
                              "1e",
                              "inf",
                              "1e999",
                              "1e-999",
                              "0.1234567890123456789012345",
                              "123456789012345678901234567890.5",
                              "1 2",
                              "\"a\\n\"",
                              "\"é\"",
                              "\"a",
                              "9007199254740993",
                              "[9007199254740993, 0.5]",
                              "1}",
                              "[1",
                              "true"}) {
      for (const std::string& row :
           {cat(R"({"id": 2, "x": )", value, "}"), cat(R"({"id": )", value, R"(, "x": 2})")})
        CHECK(last_line(cat(first, "\n", row)) == last_line(cat("\n", row)));
    }
  }
}

TEST_CASE("a row's rank says whether it is a sample") {
  check_gives(batch_of(sums, "[1, 2]\n[[1, 2]]\n[[1, 2], [3, 4]]\n"),
              "{\"y\": 3.0}\n{\"y\": [3.0]}\n{\"y\": [3.0, 7.0]}\n");
  for (const char* type : {"[1, 2]", "[64, 2]", "[2]"}) {
    const std::string model = cat("inputs:\n  x: float32", type, "\nnodes:\n  y: sum(x, axis=-1)");
    check_gives(batch_of(model, "1.5,2\n3,4\n"), two_sums);
  }
  check_gives(batch_of("inputs:\n  x: int32[N, 2, W]\nnodes:\n  y: x + 0", "1,2,3,4\n"),
              "{\"y\": [[1, 2], [3, 4]]}\n");
}

TEST_CASE("columns are picked, kept, and never guessed") {
  const std::string rows = "id,a,b,gain\n007,1,2,10\n";
  check_gives(batch_of(sums, rows, {"--keep", "id"}), "{\"id\": \"007\", \"y\": 30.0}\n");
  check_gives(batch_of(sums, rows, {"--columns", "x=id,b"}), "{\"y\": 90.0}\n");
  check_gives(batch_of(sums, rows, {"--columns", "2..3", "--keep", "gain"}),
              "{\"gain\": \"10\", \"y\": 3.0}\n");
  check_stops(batch_of(sums, rows), 2, "which 3 columns cannot fill: id, a, b");
  check_stops(batch_of(sums, rows, {"--keep", "name"}), 2, "there is no column 'name'");
  check_gives(batch_of(ragged, "x[10],x[2],x[1]\n3,2,1\n"), "{\"y\": [2, 4, 6]}\n");
  check_gives(batch_of(sums, "x,y\n1.5,2\n3,4\n"), two_sums);
  check_gives(batch_of(sums, "0,1\n1.5,2\n3,4\n", {"--header", "yes"}), two_sums);
  check_gives(batch_of(sums, R"({"b": 2, "a": 1, "id": [7, 1.50,]})",
                       {"--columns", "x=a,b", "--keep", "id"}),
              "{\"id\": [7, 1.50], \"y\": 3.0}\n");

  const std::string echo = "inputs:\n  text: string[N]\nnodes:\n  y: identity(text)";
  check_stops(batch_of(echo, "one\ntwo\n"), 2, "--header yes or --header no");
  check_gives(batch_of(echo, "one\ntwo\n", {"--header", "no"}),
              "{\"y\": \"one\"}\n{\"y\": \"two\"}\n");
}

TEST_CASE("an input takes the row's value, or else its feed, or else its default") {
  const std::string rows = "{\"x\": [1, 2], \"gain\": 2}\n{\"x\": [1, 2]}\n";
  check_gives(batch_of(sums, rows), "{\"y\": 6.0}\n{\"y\": 3.0}\n");
  check_gives(batch_of(sums, rows, {"-i", "gain=5"}), "{\"y\": 6.0}\n{\"y\": 15.0}\n");
  check_contains(batch_of(sums, R"({"x": [1, 2], "gian": 2})").err, "did you mean 'gain'?");
  check_stops(batch_of(sums, R"({"gain": 2})"), 2, "rows:1: error: there is no key for input 'x'");
}

TEST_CASE("rows of differing shapes come out in their order") {
  check_gives(batch_of(ragged, repeated("[1]\n[2, 3]\n[4]\n[]\n", 700)),
              repeated("{\"y\": [2]}\n{\"y\": [4, 6]}\n{\"y\": [8]}\n{\"y\": []}\n", 700));
  check_stops(batch_of(ragged, "[1]\n[2, 3]\n", {"--format", "csv"}), 2,
              "rows:2: error: 'y' has the shape [2] here", "y[0]\n2\n");
  check_gives(
      batch_of("inputs:\n  n: int32[]\nnodes:\n  y: range(n)", "1\n2\n1\n", {"--batch-size", "3"}),
      "{\"y\": [0]}\n{\"y\": [0, 1]}\n{\"y\": [0]}\n");
}

TEST_CASE("a row's bytes do not depend on the batch size or the shard") {
  const TempDir folder;
  std::string rows;
  for (int i = 0; i < 1500; ++i) rows += cat(i % 7, ".5,", i % 11, ",-", i % 5, ".25,0.", i, "\n");
  const auto lines = [&](const std::string& option) {
    const std::string path = folder.write("rows.csv", rows);
    return split(tsrun_with({"batch", example_model("mlp.yaml"), path, "-d", "cpu", option}).out,
                 '\n');
  };
  const std::vector<std::string> alone = lines("--batch-size=1");
  REQUIRE(alone.size() == 1501);
  for (const char* option : {"--batch-size=7", "--batch-size=5000", "--threads=1"})
    CHECK(lines(option) == alone);
  std::vector<std::string> second_third;
  for (std::size_t i = 1; i < 1500; i += 3) second_third.push_back(alone[i]);
  second_third.emplace_back();
  CHECK(lines("--shard=2/3") == second_third);
}

TEST_CASE("rows are computed together, with one plan") {
  const Outcome outcome =
      batch_of(sums, repeated("1,2\n", 2100), {"--profile", "--log-device-placement"});
  check_contains(outcome.err, "float32[1024, 1]");
  // The plan also takes the last, partial batch.
  const auto lines = split(outcome.err, '\n');
  CHECK(std::ranges::count_if(lines, [](auto& line) { return line.starts_with("y : "); }) == 1);
  CHECK(outcome.out == repeated("{\"y\": 3.0}\n", 2100));
}

TEST_CASE("rows see the variables as --restore and --run left them") {
  const std::string model = R"(
inputs: {x: "int32[N]"}
variables: {total: 0}
nodes:
  start: assign_add(total, 100)
  y: assign_add(total, sum(x))
outputs: [y]
)";
  const TempDir folder;
  const std::string saved = folder.path("saved.safetensors");
  REQUIRE(tsrun_with({folder.write("m.yaml", model), "-i", "x=[5]", "--save", saved}).code == 0);
  for (const char* size : {"--batch-size=1", "--batch-size=2"}) {
    check_gives(batch_of(model, "1\n2\n", {"--restore", saved, "--run", "start", size}),
                "{\"y\": 106}\n{\"y\": 107}\n");
  }
}

TEST_CASE("a bad row is named by its line, after the rows before it") {
  const std::string first = "{\"y\": 3.0}\n";
  check_stops(batch_of(sums, "a,b\n1,2\n\n3,-\n5,6\n"), 2, "rows:4: error: column 'b': '-' is not",
              first);
  check_stops(batch_of(sums, "[1, 2]\r\n\r\n[1 2]\r\n"), 2, "rows:3: error: invalid JSON", first);
  check_stops(batch_of(sums, "[1, 2]\n[1, 2, 3]\n"), 2,
              "rows:2: error: input 'x' is float32[N, 2], but this row has the shape [3]", first);
  check_stops(batch_of(sums, "oops\n{\"x\": [1, 2]}\n"), 2, "rows:1: error: invalid JSON");
  check_stops(batch_of(sums, R"([{"x": [1, 2]}])"), 2, "a list of rows");
  check_stops(batch_of(sums, "a,b\n1,2\n\"3,4\n", {"--keep-going"}), 2, "a quote opens", first);
}

TEST_CASE("a row that fails inside a batch is pinned to its line") {
  const std::string rows = cat(repeated("1\n", 700), "5\n", repeated("2\n", 300));
  for (const std::string& device : back_ends) {
    check_stops(batch_of(lookup, rows, {"-d", device}), 3, "rows:701: error: node 'y': index 5",
                repeated("{\"y\": 20}\n", 700));
  }
  const std::string asserts = R"(
inputs: {i: "int32[N]"}
nodes:
  small: assert_less(i, 5, message="too large")
  y: {expr: i + 1, after: [small]}
)";
  const Outcome outcome = batch_of(asserts, rows, {"--keep-going"});
  check_stops(
      outcome, 1, "skipped 1 of 1001 rows",
      cat(repeated("{\"y\": 2}\n", 700),
          R"json({"error": "node 'small': too large: the assertion 5 < 5 is false at [0] )json",
          R"json((1 of 1 elements fail)", "line": 701})json", "\n", repeated("{\"y\": 3}\n", 300)));
}

TEST_CASE("rows that are read ahead on another thread keep their order and their lines") {
  std::string rows;
  std::string want;
  for (int i = 0; i < 70'000; ++i) {
    rows += cat(i, "\n");
    want += cat("{\"y\": [", 2 * i, "]}\n");
  }
  const Outcome outcome = batch_of(ragged, cat(rows, "oops\n", rows), {"--threads=2"});
  check_contains(outcome.err, "rows:70001: error: column 1: 'oops' is not a number");
  CHECK((outcome.out == want));
}

TEST_CASE("a table has columns for errors, and its text stays text") {
  const std::string rows = "=id,a,b\n=1+1,@x,2\n-5,-1,-2\n\"a,b\",1,2,3\n-5+A1,1,1\n";
  Arguments options = {"--keep", "=id", "--format", "csv", "--keep-going"};
  check_stops(batch_of(sums, rows, options), 1, "skipped 2 of 4 rows",
              "'=id,y,error,line\n"
              "'=1+1,,column 'a': '@x' is not a number,2\n"
              "-5,-3.0,,\n"
              ",,\"this row has 4 cells, but the header has 3\",4\n"
              "'-5+A1,2.0,,\n");
  options.emplace_back("--no-escape");
  CHECK(batch_of(sums, rows, options).out.starts_with("=id,y,error,line\n=1+1,"));
}

TEST_CASE("the rows of tensor files") {
  const TempDir folder;
  const std::string model = folder.write("m.yaml", sums);
  const Tensor x = Tensor::of<double>({2, 2}, {1.5, 2, 3, 4});
  write_tensors(folder.path("rows.npy"), {{"x", x}});
  write_tensors(folder.path("rows.npz"), {{"id", Tensor::of<std::int32_t>({2}, {8, 9})}, {"x", x}});
  check_gives(tsrun_with({"batch", model, folder.path("rows.npy")}), two_sums);
  check_gives(tsrun_with({"batch", model, folder.path("rows.npz"), "--keep=id", "--format=csv"}),
              "id,y\n8,3.5\n9,7.0\n");
  const std::string data = "--data=x=@" + folder.path("rows.npy");
  check_gives(tsrun_with({"batch", model, data, "--data=gain=[2, 0]", "--keep=gain"}),
              "{\"gain\": 2, \"y\": 7.0}\n{\"gain\": 0, \"y\": 0.0}\n");
  check_stops(tsrun_with({"batch", model, data, "--data=gain=[2]"}), 2, "'gain' has 1 row");
}

TEST_CASE("a tensor file that is given back to the system as it is read keeps its values") {
  const TempDir folder;
  Tensor x({DType::Int32, {1000, 1001}});
  std::string want;
  for (int row = 0; row < 1000; ++row) {
    std::ranges::fill(x.elements<std::int32_t>().subspan(row * 1001UL, 1001), row);
    want += cat("{\"y\": ", row, "}\n");
  }
  const std::string model =
      folder.write("m.yaml", "inputs:\n  x: int32[N, T]\nnodes:\n  y: min(x)");
  for (const char* name : {"x.npy", "x.npz"}) {
    write_tensors(folder.path(name), {{"x", x}});
    check_gives(tsrun_with({"batch", model, folder.path(name)}), want);
  }
}

TEST_CASE("a mistake in a binary model is no fault of a row, though its sizes read differently") {
  const TempDir folder;
  const std::string model =
      folder.write("m.onnx", onnx::model(18, onnx::input("x", {"N", "2"}) + onnx::output("y") +
                                                 onnx::node("MatMul", {"x", "w"}, "y") +
                                                 onnx::field(onnx::GraphProto::initializer,
                                                             onnx::tensor("w", {1, 2, 3}))));
  check_stops(
      tsrun_with({"batch", model, folder.write("rows.csv", "1.5,2\n3,4\n"), "--keep-going"}), 2,
      "cannot multiply");
}

TEST_CASE("-o spares its input, and an old file if the command or the model is wrong") {
  const TempDir folder;
  const std::string model = folder.write("m.yaml", sums);
  const std::string rows = folder.write("rows.csv", "1.5,2\n3,4\n");
  const std::string old = folder.write("old.tsv", "old");
  check_stops(tsrun_with({"batch", model, rows, "-o", folder.path("./rows.csv")}), 2, "an input");
  check_stops(shell(cat("tsrun batch ", model, " -o ", rows, " <", rows)), 2, "an input");
  CHECK(folder.read("rows.csv") == "1.5,2\n3,4\n");

  const std::string misfit =
      folder.write("misfit.yaml", "inputs:\n  x: float32[N, 2]\nnodes:\n  y: x @ zeros([3, 3])");
  check_stops(tsrun_with({"batch", misfit, rows, "-o", old, "--keep-going"}), 2, "misfit.yaml:4");
  for (const char* option : {"--fetch=z", "--keep=id", "--shard=3/2", "--feed=gain=[1, 2]"})
    CHECK(tsrun_with({"batch", model, rows, "-o", old, "--keep-going", option}).code == 2);
  CHECK(folder.read("old.tsv") == "old");

  check_gives(tsrun_with({"batch", model, rows, "-o", old, "--keep", "1", "--columns", "1,2"}), "");
  CHECK(folder.read("old.tsv") == "1\ty\n1.5\t3.5\n3\t7.0\n");
  check_stops(tsrun_with({"batch", model, rows, "-o", "/dev/full"}), 3, "no space left");
}

TEST_CASE("a bad row leaves the old output whole, and the rows before it beside that") {
  const TempDir folder;
  const std::string model = folder.write("m.yaml", sums);
  const std::string out = folder.write("out.csv", "old");
  const Outcome stopped =
      tsrun_with({"batch", model, folder.write("bad.csv", "a,b\n1.5,2\n3,x\n"), "-o", out});
  check_stops(stopped, 2, "bad.csv:3");
  check_contains(stopped.err, "out.csv.partial'");
  CHECK(folder.read("out.csv") == "old");
  CHECK(folder.read("out.csv.partial") == "y\n3.5\n");
  check_stops(tsrun_with({"batch", model, out + ".partial", "-o", out}), 2, "also an input");

  check_gives(tsrun_with({"batch", model, folder.write("good.csv", "a,b\n3,4\n"), "-o", out}), "");
  CHECK(folder.read("out.csv") == "y\n7.0\n");
  CHECK_FALSE(std::filesystem::exists(out + ".partial"));
}

TEST_CASE("each answer comes before the next row is sent") {
  const TempDir folder;
  folder.write("m.yaml", sums);
  for (const char* rows : {"'a,b\\n1.5,2\\n' '3,4\\n'", "'[1.5, 2]\\n\\n' '[3, 4]\\n'"}) {
    check_gives(shell(cat("cd ", folder.path(), R"(; rm -f in out; mkfifo in out
timeout 60 tsrun batch m.yaml <in >out &
exec 3>in 4<out
for row in )",
                          rows, R"(; do printf "$row" >&3; read -r answer <&4; echo "$answer"; done
exec 3>&-; wait $!)")),
                two_sums);
  }
}

TEST_CASE("a closed pipe ends it quietly") {
  const Outcome outcome = shell(
      "trap '' PIPE; yes 1,2,3,4 2>/dev/null | tsrun batch models/mlp.yaml -f best/label | head "
      "-1");
  check_gives(outcome, "{\"best/label\": 1}\n");
}

TEST_CASE("progress is drawn on a terminal, and cleared") {
  const TempDir folder;
  std::string err;
  const cli::Console terminal{.err = [&](std::string_view text) { err += text; },
                              .err_columns = 80};
  CHECK(cli::run_command_line({"batch", folder.write("m.yaml", sums),
                               folder.write("rows.csv", "1,2\n"), "-o", folder.path("out.jsonl")},
                              terminal) == 0);
  check_contains(err, " rows/s");
  CHECK(err.ends_with("\r\x1b[K"));
}

TEST_CASE("a text cell may be empty, but not cut off") {
  const std::string model = "inputs: {n: 'int32[N]', s: 'string[N]'}\nnodes: {t: identity(s)}";
  check_stops(batch_of(model, "n,s\n1,a\n2,\n3\n"), 2, "rows:4: error: column 's' is missing",
              "{\"t\": \"a\"}\n{\"t\": \"\"}\n");
}

TEST_CASE("a file without rows gets a warning") {
  for (const char* rows : {"", "a,b\n"})
    check_stops(batch_of(sums, rows), 0, "rows: warning: there are no rows");
}

TEST_CASE("good rows cannot be taken for skipped ones") {
  check_stops(batch_of(sums, "error,a,b\nq,1,2\n", {"--keep=error", "--keep-going"}), 2,
              "marks bad rows with 'error'");
  const std::string rows = "line,a,b\nq,1,2\n";
  check_stops(batch_of(sums, rows, {"--keep=line", "--keep-going", "--format=csv"}), 2, "'line'");
  check_gives(batch_of(sums, rows, {"--keep=line", "--keep-going"}),
              "{\"line\": \"q\", \"y\": 3.0}\n");
}
