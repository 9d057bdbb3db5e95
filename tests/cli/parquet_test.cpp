// The files in parquet/ come from pyarrow, pandas and DuckDB: see make_files.py there.

#include "io/parquet/reader.h"
#include "tests/support/command.h"
#include "tests/support/files.h"

namespace tsrun {
namespace {

std::string parquet_file(std::string_view name) {
  return cat(TSRUN_SOURCE_DIR "/tests/cli/parquet/", name, ".parquet");
}

class ParquetFolder : public TempDir {
 public:
  /// With a model that gives its input x as y.
  Outcome batch(std::string_view type, const std::string& rows,
                std::vector<std::string> options = {}) const {
    const std::string model =
        write("model.yaml", cat("inputs:\n  x: ", type, "\nnodes:\n  y: identity(x)\n"));
    options.insert(options.begin(), {"batch", model, rows, "-d", "cpu"});
    return tsrun_with(options);
  }

  /// All that a file holds, as JSON Lines.
  std::string contents(const std::string& file) const {
    const std::string model = write("nothing.yaml", "nodes:\n  _: 0\n");
    const Outcome outcome =
        tsrun_with({"batch", model, file, "--keep", "*", "--input-format", "parquet"});
    CHECK_MESSAGE(outcome.code == 0, outcome.err);
    std::string text = outcome.out;
    for (std::size_t at = 0; (at = text.find(", \"_\": 0")) != std::string::npos;)
      text.erase(at, 8);
    return text;
  }
};

std::vector<std::string> column_types(const std::string& file) {
  const parquet::Reader reader(read_file(file), file);
  std::vector<std::string> types;
  for (std::size_t i = 0; i < reader.header().width(); ++i)
    types.push_back(cat(reader.info(i).name, ": ", reader.info(i).type));
  return types;
}

std::string evaluated(const std::string& feed) {
  const Outcome outcome = tsrun_with({"eval", "x", "-i", "x=@" + feed, "--format", "json"});
  return outcome.out + outcome.err;
}

TEST_CASE("Parquet is read in each codec, across row groups, and null is NaN") {
  CHECK(ParquetFolder().batch("float32[N, 6]", parquet_file("codecs")).out ==
        R"({"y": [0.5, 1.5, 2.5, 3.5, 4.5, 5.5]}
{"y": ["nan", "nan", "nan", "nan", "nan", "nan"]}
{"y": [0.0, 10.0, 20.0, 30.0, 40.0, 50.0]}
)");
}

TEST_CASE("a Parquet cell takes its input's dtype, or is an error of its row") {
  const ParquetFolder folder;
  const auto column = [&](std::string_view dtype, const std::string& name) {
    return folder
        .batch(cat(dtype, "[N]"), parquet_file("kinds"),
               {"--columns", "x=" + name, "--keep-going", "--format", "csv"})
        .out;
  };
  CHECK(column("int64", "count") ==
        "y,error,line\n7,,\n,\"column 'count' has no value, which int64 cannot "
        "hold\",2\n1152921504606846977,,\n");
  check_contains(column("int32", "count"), "has 1152921504606846977, which does not fit int32\",3");
  CHECK(column("string", "plan") == "y,error,line\npro,,\n\"\",,\n東京,,\n");
  CHECK(column("float64", "price") == "y,error,line\n1.1,,\n-2.5,,\nnan,,\n");
  CHECK(column("float16", "paid") == "y,error,line\n1.0,,\n0.0,,\n1.0,,\n");
  CHECK(column("string", "day") == "y,error,line\n2020-02-29,,\n\"\",,\n1999-01-01,,\n");
  check_contains(column("float32", "typed"),
                 "1.5,,\nnan,,\n,\"column 'typed' has the text 'soon', which is no float32\",3");
  check_contains(column("float32", "huge"),
                 "has 1e+300, which does not fit float32\",1\ninf,,\n1.0,,");
  check_contains(folder.batch("float32[N]", parquet_file("kinds"), {"--columns", "x=day"}).err,
                 "column 'day' is date32[day], which cannot be read as float32");
}

TEST_CASE("the index that pandas stores feeds only an input that names it") {
  CHECK(ParquetFolder().batch("int32[N, M]", parquet_file("shuffled")).out ==
        "{\"y\": [1, 4]}\n{\"y\": [2, 5]}\n{\"y\": [3, 6]}\n");
  check_contains(evaluated(parquet_file("kinds") + ":huge.."), R"("shape": [3, 1])");
  check_contains(evaluated(parquet_file("kinds") + ":customer"),
                 R"("int64", "shape": [3, 1], "data": [[30], [10], [25]])");
}

TEST_CASE("a named index that pandas stores as a range is a column too") {
  const ParquetFolder folder;
  check_contains(
      folder.batch("string[N]", parquet_file("ranged"), {"--keep", "id", "--shard", "5/200"}).out,
      "{\"id\": 92, \"y\": \"4\"}\n");
}

TEST_CASE("categories that differ between row groups do not outgrow their indices") {
  const ParquetFolder folder;
  const std::string out = folder.path("out.parquet");
  REQUIRE(folder.batch("int32[N]", parquet_file("ranged"), {"--keep", "*", "-o", out}).code == 0);
  CHECK(column_types(out)[0] == column_types(parquet_file("ranged"))[0]);
  CHECK(split(folder.contents(out), '\n')[139] == R"({"kind": "139", "id": -178, "y": 139})");
}

TEST_CASE("lists in Parquet are tensors") {
  const ParquetFolder folder;
  const auto column = [&](std::string_view type, const std::string& name) {
    return folder.batch(type, parquet_file("nested"), {"--columns", "x=" + name, "--keep-going"})
        .out;
  };
  CHECK(column("float32[N, L]", "flat") == R"({"y": [1.0, 2.0, 3.0, 4.0]}
{"y": [5.0, "nan"]}
{"error": "column 'flat' has a null in place of a list", "line": 3}
)");
  check_contains(column("int8[N, 2, 2]", "flat"),
                 "{\"y\": [[1, 2], [3, 4]]}\n{\"error\": \"column 'flat' has no value");
  check_contains(column("int8[N, A, B]", "grid"),
                 "[[1, 2], [3, 4]]}\n{\"error\": \"column 'grid' has lists of 1 and of 2");
  check_contains(column("int8[N, 8]", "grid,flat"), "{\"y\": [1, 2, 3, 4, 1, 2, 3, 4]}");
  check_contains(column("string[N]", "counts"), R"({"y": "{\"j\": 1, \"k\": 3}"})");
  check_contains(column("string[N]", "parts"), R"({"y": "{\"a\": \"nan\"}"})");
  check_contains(evaluated(parquet_file("nested") + ":flat"),
                 "nested.parquet:2: error: this row has the shape [2], but the first has [4]");
}

TEST_CASE("a whole Parquet file is a feed, as a table of CSV is") {
  check_contains(evaluated(parquet_file("shuffled")),
                 R"("float64", "shape": [3, 2], "data": [[1.0, 4.0], [2.0, 5.0], [3.0, 6.0]])");
  check_contains(evaluated(parquet_file("kinds") + ":count"), R"("data": [[7.0], ["nan"], )");
  check_contains(evaluated(parquet_file("kinds") + ":plan"),
                 R"("data": [["pro"], [""], ["東京"]])");
  const TempDir folder;
  check_contains(
      evaluated(folder.write("no_extension", read_file(parquet_file("shuffled")).view())),
      R"("shape": [3, 2])");
}

TEST_CASE("kept Parquet columns keep their values as text, and their types as Parquet") {
  const ParquetFolder folder;
  CHECK(
      split(folder.contents(parquet_file("kinds")), '\n')[1] ==
      R"({"count": null, "plan": null, "price": -2.50, "day": null, "paid": false, "typed": " NA", "huge": "inf", "customer": 10})");
  CHECK(
      folder.contents(parquet_file("nested")) ==
      R"({"flat": [1, 2, 3, 4], "grid": [[1, 2], [3, 4]], "parts": {"a": 1.5, "b": "x\""}, "counts": {"k": 2}}
{"flat": [5, null], "grid": [[1], [2, 3]], "parts": null, "counts": {"j": 1, "k": 3}}
{"flat": null, "grid": [], "parts": {"a": "nan", "b": null}, "counts": null}
)");
  const std::string model = folder.write("constant.yaml", "nodes:\n  y: 5\n");
  const std::string out = folder.path("out.parquet");
  for (const char* name : {"kinds", "nested"}) {
    REQUIRE(tsrun_with({"batch", model, parquet_file(name), "--keep", "*", "-o", out}).code == 0);
    std::vector<std::string> types = column_types(parquet_file(name));
    types.emplace_back("y: int32");
    CHECK(column_types(out) == types);
    std::string last = split(folder.contents(parquet_file(name)), '\n')[2];
    CHECK(split(folder.contents(out), '\n')[2] == last.insert(last.size() - 1, ", \"y\": 5"));
  }
}

TEST_CASE("results become scalars, lists and structs, and a bad row becomes nulls") {
  const ParquetFolder folder;
  const std::string model = folder.write("model.yaml", R"(
inputs:
  x: int32[N, L]
nodes:
  all: cast(x, bfloat16)
  big: max(x, axis=1) > 2
  grid: cast(x[:, :, None], string)
  ends: zip_map(stack([x[:, 0], x[:, -1]], axis=1), ['first', 'last'])
)");
  const std::string rows = folder.write("rows.jsonl", R"({"id": "007", "x": "bad"}
{"id": null, "x": [1, 2]}
{"id": "=1", "x": [3]}
)");
  const std::string out = folder.path("out.parquet");
  CHECK(tsrun_with({"batch", model, rows, "--keep", "id", "--keep-going", "-o", out}).code == 1);
  const std::vector<std::string> lines = split(folder.contents(out), '\n');
  check_contains(
      lines[0],
      R"({"id": "007", "all": null, "big": null, "grid": null, "ends": null, "error": "input 'x')");
  CHECK(
      lines[1] ==
      R"({"id": null, "all": [1.0, 2.0], "big": false, "grid": [["1"], ["2"]], "ends": {"first": 1, "last": 2}, "error": null, "line": null})");
  check_contains(lines[2], R"({"id": "=1", "all": [3.0], "big": true, "grid": [["3"]], )");
  check_contains(
      tsrun_with({"batch", model, rows, "--keep-going", "-f", "ends", "--format", "csv"}).out,
      "ends[first],ends[last],error,line\n");
}

TEST_CASE("many rows pass from Parquet to Parquet in order, in any shard, up to a bad one") {
  const ParquetFolder folder;
  constexpr int count = 70'000;
  constexpr int bad = 69'000;
  std::string table = "x\n";
  for (int i = 0; i < count; ++i) table += cat(i == bad ? 0.5 : i, "\n");
  const std::string all = folder.path("all.parquet");
  const std::string out = folder.path("out.parquet");
  REQUIRE(folder.batch("float64[N]", folder.write("rows.csv", table), {"-o", all}).code == 0);
  const std::string model =
      folder.write("twice.yaml", "inputs:\n  y: int64[N]\nnodes:\n  z: y * 2\n");
  const auto check_rows = [&](const std::string& file, std::int64_t first, std::int64_t step,
                              std::int64_t rows) {
    const std::string wanted = cat(first, " + range(", rows, ") * ", step);
    const Outcome outcome =
        tsrun_with({"eval", cat("all(z == y * 2) & all(cast(y[:, 0], int32) == ", wanted, ")"),
                    "-i", cat("y=@", file), "-i", cat("z=@", file)});
    CHECK_MESSAGE(outcome.out == "true\n", outcome.err);
  };
  REQUIRE(tsrun_with({"batch", model, all, "--keep", "y", "--shard", "2/3", "-o", out}).code == 0);
  check_rows(out, 1, 3, count / 3);
  const Outcome stopped = tsrun_with({"batch", model, all, "--keep", "y", "-o", out});
  check_contains(stopped.err, cat("all.parquet:", bad + 1,
                                  ": error: column 'y' has 0.5, which does not fit int64"));
  check_rows(out + ".partial", 0, 1, bad);
  check_rows(out, 1, 3, count / 3);
}

TEST_CASE("without rows, the Parquet file still has its columns") {
  const ParquetFolder folder;
  const std::string out = folder.path("out.parquet");
  REQUIRE(
      folder.batch("float32[N, 1]", folder.write("rows.csv", "id,x\n"), {"--keep", "id", "-o", out})
          .code == 0);
  CHECK(column_types(out) == std::vector<std::string>{"id: string", "y: list<element: float>"});
}

TEST_CASE("--keep '*' keeps all of any source, and it still feeds") {
  const ParquetFolder folder;
  const std::string table = folder.write("rows.csv", "id,a,y\n007,1,2\n");
  check_contains(folder.batch("int8[N, 2]", table, {"--keep", "*", "--keep", "id"}).err,
                 "keep all but that column with --keep '!y'");
  CHECK(folder.batch("int8[N, 2]", table, {"--keep", "!y", "--keep", "id"}).out ==
        "{\"id\": \"007\", \"a\": \"1\", \"y\": [1, 2]}\n");
  CHECK(folder.batch("int8[N]", folder.write("named.csv", "x,b\n1,2\n"), {"--keep", "x"}).out ==
        "{\"x\": \"1\", \"y\": 1}\n");
  const Outcome lines = folder.batch(
      "int8[N]",
      folder.write("rows.jsonl", "{\"x\": 1, \"n\": [2]}\n{\"x\": 3}\n{\"x\": 4, \"new\": 0}\n"),
      {"--keep", "*"});
  CHECK(lines.out == "{\"x\": 1, \"n\": [2], \"y\": 1}\n{\"x\": 3, \"n\": null, \"y\": 3}\n");
  check_contains(lines.err,
                 "rows.jsonl:3: error: this row has the key 'new', and the first has not");
}

TEST_CASE("a damaged Parquet file and a workbook are named as such") {
  const ParquetFolder folder;
  const std::string whole(read_file(parquet_file("codecs")).view());
  const auto refusal = [&](std::string_view name, const std::string& bytes) {
    const Outcome outcome = folder.batch("float32[N, 6]", folder.write(name, bytes));
    CHECK(outcome.code == 2);
    return outcome.err;
  };
  check_contains(refusal("a.parquet", whole.substr(0, 900)),
                 "a.parquet: error: the Parquet file is truncated");
  check_contains(refusal("a.parquet", "a,b\n1,2\n"), "this is not a Parquet file");
  check_contains(refusal("a.csv", whole), "this is Parquet, not CSV");
  check_contains(
      refusal("a.parquet", std::string(whole).replace(whole.size() - 8, 4, "\xff\xff\xff\x7f")),
      "cannot read its footer");
  const std::string half("\0\0\0\0\0\0\xe0\x3f", 8);
  check_contains(refusal("a.parquet", std::string(whole).replace(whole.find(half), 1, "\x01")),
                 "cannot read the rows from 1 on: column 'none'");
  const std::string workbook =
      cat("PK\x03\x04", std::string(26, '\x01'), "[Content_Types].xml and more");
  check_contains(refusal("a.xlsx", workbook), "Save As > CSV");
  check_contains(evaluated(folder.path("a.xlsx")), "Save As > CSV");
}

}  // namespace
}  // namespace tsrun
