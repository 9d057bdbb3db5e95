#include <doctest/doctest.h>

#include "io/tensors/binary.h"
#include "io/tensors/formats.h"
#include "io/tensors/zip.h"
#include "tests/support/command.h"
#include "tests/support/files.h"

using namespace tsrun;

namespace {

/// A folder with a few models, in which commands run.
class TableDesk {
 public:
  TableDesk() {
    folder.write("order.yaml", R"(
inputs: {price: 'float32[N]', qty: 'float32[N]'}
nodes: {cost: price * qty}
)");
    folder.write("fit.yaml", R"(
inputs: {x: 'float32[N, F]', y: 'float32[N]'}
variables: {w: 'cast(range(F), float32)'}
nodes:
  features: identity(x)
  loss: mean(square(x @ w - y))
  step: minimize(loss, learning_rate=0)
outputs: [features]
)");
  }

  /// `command` finds `table` in t.csv.
  Outcome run(const std::string& command, std::string_view table = "") const {
    folder.write("t.csv", table);
    return shell(cat("cd ", folder.path(), "; tsrun ", command));
  }

  void check_prints(const std::string& command, std::string_view table,
                    std::string_view text) const {
    const Outcome outcome = run(command, table);
    CAPTURE(cat(command, " on ", printable(table), ": ", outcome.err));
    CHECK(outcome.code == 0);
    check_contains(outcome.out, text);
  }

  void check_refuses(const std::string& command, std::string_view table,
                     std::string_view text) const {
    const Outcome outcome = run(command, table);
    CAPTURE(cat(command, " on ", printable(table)));
    CHECK(outcome.code == 2);
    check_contains(outcome.err, text);
  }

  /// Both as a feed and as a stream, the table gives x these rows.
  void check_features(std::string_view table, const std::vector<std::string>& rows,
                      const std::string& options = "") const {
    check_prints("fit.yaml -i x=@t.csv --format json " + options, table,
                 cat("\"data\": [", join(rows), "]"));
    std::string lines;
    for (const std::string& row : rows) lines += cat("{\"features\": ", row, "}\n");
    CHECK(run("batch fit.yaml t.csv " + options, table).out == lines);
  }

  void check_no_features(std::string_view table, std::string_view text) const {
    check_refuses("fit.yaml -i x=@t.csv", table, text);
    check_refuses("batch fit.yaml t.csv", table, text);
  }

  TempDir folder;
};

const std::vector<std::string> three_samples = {"[1.5, 2.0]", "[3.0, 40.0]", "[5.25, 7.0]"};

}  // namespace

TEST_CASE("a checkpoint keeps the names of the features, for every table that comes after it") {
  const TableDesk desk;
  for (const std::string file : {"c.safetensors", "c.json", "c.ckpt"}) {
    const std::string data = " --data x=@t.csv --data y=@t.csv";
    REQUIRE(desk.run(cat("train fit.yaml", data, " --save first.npz"), "a,b,y\n1,2,3\n").code == 0);
    REQUIRE(desk.run("fit.yaml -i 'x=[[0, 0]]' --restore first.npz --save " + file).code == 0);
    const std::string model = "fit.yaml --restore " + file;
    const std::string reordered = "note,b,a\nhello,2,1\n";
    desk.check_prints(model + " -i x=@t.csv", reordered, "[[1.0, 2.0]]");
    desk.check_prints(cat("batch ", model, " t.csv"), reordered, "[1.0, 2.0]");
    desk.check_prints(cat("batch ", model, " t.csv --columns 'x=!note'"), reordered, "[1.0, 2.0]");
    desk.check_prints(cat("batch ", model, " t.csv --columns x=b,a"), reordered, "[2.0, 1.0]");
    desk.check_prints(cat("batch ", model, " t.csv"), "7,8\n", "[7.0, 8.0]");
    const Outcome other = desk.run(cat("batch ", model, " t.csv"), "b,c\n1,2\n");
    CHECK(other.code == 2);
    check_contains(other.err, "the checkpoint was trained with the columns a, b");
  }
}

TEST_CASE("a misspelt column does not leave an input at its default") {
  const TableDesk desk;
  desk.folder.write("rate.yaml",
                    "inputs: {x: 'float32[]', rate: {type: 'float32[]', default: 1}}\n"
                    "nodes: {y: x * rate}");
  desk.folder.write("rows.jsonl", R"({"x": 2, "ratte": 3})");
  const std::string table = "x,ratte\n2,3\n";
  for (const std::string rows : {"t.csv", "rows.jsonl"}) {
    const Outcome refused = desk.run("batch rate.yaml " + rows, table);
    CHECK(refused.code == 2);
    check_contains(refused.err, "did you mean 'rate'?");
    desk.check_prints(cat("batch rate.yaml ", rows, " --columns rate=ratte"), table, "6.0");
    desk.check_prints(cat("batch rate.yaml ", rows, " --keep ratte"), table, R"("y": 2.0)");
  }
}

TEST_CASE("a column feeds no input of another name") {
  const TableDesk desk;
  for (const char* command : {"order.yaml -i price=@t.csv -i qty=@t.csv", "batch order.yaml t.csv",
                              "batch order.yaml --data price=@t.csv --data qty=@t.csv",
                              "eval 'price * qty' -i price=@t.csv -i qty=@t.csv"}) {
    desk.check_prints(command, "QTY,id,price\n3,7,2.5\n", "7.5");
    for (const char* table : {"id,price\n7,2.5\n", "sku,price\n7,2.5\n", "price\n2.5\n"})
      desk.check_refuses(command, table, "no column for input 'qty'");
  }
  desk.check_refuses("batch order.yaml t.csv", "a,b,price\n1,2,3\n", "no column for input 'qty'");
  desk.check_refuses("order.yaml -i 'price=[2]' -i qty=@t.csv", "price\n3\n", "input 'qty'");
  desk.check_prints("order.yaml -i 'price=[2]' -i qty=@t.csv", "amount\n3\n", "[6.0]");
  desk.check_prints("batch order.yaml t.csv --columns qty=id", "id,price\n3,2.5\n", "7.5");
  const std::string training = "train fit.yaml --data x=@t.csv --data y=@t.csv";
  for (const char* table : {"x\n1\n2\n", "a,b\n1,2\n", "1\n2\n"})
    desk.check_refuses(training, table, "no column for input 'y'");
}

TEST_CASE("neither another input's column nor a row index is a feature") {
  const TableDesk desk;
  for (const char* table :
       {"a,y,b\n1.5,9,2\n3,8,40\n5.25,6,7\n", ",a,b\n5,1.5,2\n3,3,40\n9,5.25,7\n",
        "Unnamed: 0,a,,b\n0,1.5,,2\n1,3,,40\n2,5.25,,7\n", "index,a,b\n0,1.5,2\n1,3,40\n2,5.25,7\n",
        "\"a\" \"b\"\n\"u\" 1.5 2\n\"v\" 3 40\n\"w\" 5.25 7\n",
        "a\tb\n1\t1.5\t2\n2\t3\t40\n3\t5.25\t7\n", " a b\n0 1.5 2\n1 3 40\n2 5.25 7\n",
        "      a   b\n0  1.50   2\n1  3.00  40\n2  5.25   7\n", " 0 1\n0 1.5 2\n1 3 40\n2 5.25 7\n",
        "x[1],id,x[0]\n2,1,1.5\n40,2,3\n7,3,5.25\n"})
    desk.check_features(table, three_samples);
  for (const char* features : {"x=@t.csv", "'x=@t.csv:!a'", "x=@t.csv:..b"}) {
    desk.check_prints(cat("eval 'max(x)' -i ", features, " -i y=@t.csv:label"),
                      ",a,b,label\n99,1,2,88\n", "2");
  }
  desk.check_prints("eval x -i x=@t.csv:1", ",a\n99,1\n", "99");
  desk.check_no_features("id,a,b\n1,2,3\n", "'id', which looks like a row index");
  for (const char* name : {"customer_id", "Customer ID", "customerId"})
    desk.check_no_features(cat(name, ",a\n1,2\n"), "looks like a row index or an identifier");
  desk.check_features("valid,GRID\n1,2\n", {"[1.0, 2.0]"});
  desk.check_prints("eval 'x[0]' -i x=@t.csv", "index,a\n2,7\n0,8\n1,9\n", "[7]");
  desk.check_refuses("eval x -i x=@t.csv", "index,a\n12,7\n0,8\n5,9\n", "looks like a row index");
  desk.check_no_features("x[0],x[0]\n1,2\n", "both called 'x[0]'");
  desk.check_no_features("x2,x1\n1,2\n", "order of their numbers");

  desk.folder.write("fit.test.yaml", R"(
model: fit.yaml
cases:
  - feeds: {x: {file: t.csv}, y: [0]}
    expect: {features: [[1, 2]]}
)");
  CHECK(desk.run("test fit.test.yaml", ",a,y,b\n0,1,5,2\n").code == 0);
}

TEST_CASE("held-out columns are matched with those of training by name") {
  const TableDesk desk;
  desk.folder.write("train.csv", "a,b,label\n1,2,0\n");
  const auto command = [](std::string_view trained, std::string_view held_out) {
    return cat("train fit.yaml --format json --data 'x=@train.csv", trained,
               "' --data y=@train.csv:label --eval-data 'x=@t.csv", held_out,
               "' --eval-data y=@t.csv:label");
  };
  // The weights stay [0, 1], so the loss is the square of b.
  for (const char* selection : {"", ":!label", ":1..2", ":a..b", ":a,b"}) {
    desk.check_prints(command(selection, selection), "label,B,more,a\n0,3,4,5\n",
                      "\"eval_loss\": 9,");
    desk.check_refuses(command(selection, selection), "a,c,label\n5,3,0\n",
                       "trained on the columns a, b");
  }
  desk.check_prints(command("", ":p,q"), "q,p,label\n3,5,0\n", "\"eval_loss\": 9,");
}

TEST_CASE("a row of totals is no data") {
  const TableDesk desk;
  for (const char* table :
       {",a,b\n0,1.5,2\n1,3,40\n2,5.25,7\nTotal,9.75,49\n",
        ",a,b\nu,1.5,2\nv,3,40\nw,5.25,7\n,,\nGrand Total:,9.8,\n,,\n",
        ";a;b\nu;1,5;2\nv;3;40\nZwischensumme;4,5;42\nw;5,25;7\nSumme;9,75;49\n",
        ",a,b\nTotal,9.75,49\nu,1.5,2\nv,3,40\nw,5.25,7\n"})
    desk.check_features(table, three_samples);
  const std::string unlabelled = "a,b\n1.5,2\n3,40\n5.25,7\n9.75,49\n";
  desk.check_no_features(unlabelled, "t.csv:5: error: the last row holds the sums");
  desk.check_features(unlabelled, three_samples, "--totals yes");
  desk.check_prints("batch fit.yaml t.csv --totals no", unlabelled, "[9.75, 49.0]");
  desk.check_no_features(",a\nShell,4\nBP,5\nTotal,3\n", "has the label of a total");
  desk.check_no_features("a,b\n1,2\n3,4\n\n4,6\n", "holds the sums");
  desk.check_prints("eval x -i x=@t.csv:word", "id,word\n1,good\n2,bad\n3,Total\n", "Total");

  desk.check_features(",a\nShell,4\nTotal,3\nBP,5\n", {"[4.0]", "[3.0]", "[5.0]"});
  desk.check_features("1,10\n2,20\n3,30\n", {"[1.0, 10.0]", "[2.0, 20.0]", "[3.0, 30.0]"});
  desk.check_prints("batch fit.yaml t.csv", unlabelled + "1,1\n", "[9.75, 49.0]");
}

TEST_CASE("a category is data, though it is called average or total") {
  const TableDesk desk;
  const auto check_numbers = [&](std::string_view table, std::string_view numbers) {
    desk.check_prints("eval 'x[:, 0]' -i x=@t.csv:n", cat("kind,n\n", table), numbers);
  };
  check_numbers("bad,1\nok,2\naverage,3\ngreat,5\n", "[1, 2, 3, 5]");
  check_numbers("Average,10\nGood,4\nPoor,6\n", "[10, 4, 6]");
  check_numbers("poor,1\ngood,5\naverage,3\ngood,4\n", "[1, 5, 3, 4]");
  check_numbers("poor,1\naverage,4\ngood,4\naverage,3\n", "[1, 4, 4, 3]");
  check_numbers("none,10\npart,70\ntotal,80\nnone,5\ntotal,7\ntotal,9\n", "[10, 70, 80, 5, 7, 9]");
  check_numbers("fine,4\nbad,1\ntotal disaster,0\n", "[4, 1, 0]");
  check_numbers("Ann,30\nBob,25\nMax,30\n", "[30, 25, 30]");
  desk.check_prints("eval x -i x=@t.csv:text", "id,text\n101,Good\n102,Bad\n103,Total waste\n",
                    "Total waste");
  std::string many;
  for (int i = 0; i < 100; ++i) many += "total,3\naverage,2\npoor,1\n";
  desk.check_prints("eval 'sum(x)' -i x=@t.csv:n", "kind,n\n" + many, "600");
}

TEST_CASE("subtotals, means and other footers are left out on good evidence") {
  const TableDesk desk;
  for (const char* rows :
       {"x,1.5,2\nx,3,40\nx Average,2.25,21\ny,5.25,7\ny Average,5.25,7\n",
        "x,1.5,2\nx Total,1.5,2\ny,3,40\ny,5.25,7\ny Total,8.25,47\nGrand Total,9.75,49\n",
        "u,1.5,2\nv,3,40\nw,5.25,7\nAverage,3.25,16.33\nMax,5.25,40\nMin,1.5,2\n",
        "u,1.5,2\nv,3,40\nw,5.25,7\nTotal for all regions,3.25,49\n"})
    desk.check_features(cat(",a,b\n", rows), three_samples);
}

TEST_CASE("a footer that chance could have given is asked about") {
  const TableDesk desk;
  const std::string command = "eval 'sum(x, axis=0)' -i x=@t.csv:a,b";
  for (const char* footer :
       {"Average,3,6\nMax,4,8\n", "All,3,6\n", "All,3.2,6.4\n", "Total for all regions,3,12\n",
        ",3,12\n", ",6,12\n# note\n", "Total,5,11\n# note\n"}) {
    const std::string table = cat("g,a,b\nu,2,4\nv,4,8\n", footer);
    desk.check_refuses(command, table, "t.csv:4: error:");
    desk.check_prints(command + " --totals yes", table, "[6, 12]");
  }
  desk.check_refuses(command, "g,a,b\nu,2,4\nv,4,8\nTotal,5,11\nSource: me,,\n", "t.csv:4: error:");
  desk.check_no_features(",a,b\nu,1,10\nSubtotal,1,10\nv,2,3\n", "t.csv:3: error: this row has");
}

TEST_CASE("a waiting client is answered, whatever its row may turn out to be") {
  const TableDesk desk;
  const Outcome outcome = shell(cat("cd ", desk.folder.path(), R"(; mkfifo in out
timeout 60 tsrun batch fit.yaml --keep-going <in >out &
exec 3>in 4<out
for row in 'a,b\n1.5,2\n' '3,40\n' '4.5,42\n' ',\n' '1,1\nTotal,85\n'; do
  printf "$row" >&3; read -r answer <&4; echo "$answer"
done
exec 3>&-; cat <&4; wait $!)"));
  const std::vector<std::string> lines = split(outcome.out, '\n');
  REQUIRE(lines.size() == 6);
  CHECK(lines[2] == "{\"features\": [4.5, 42.0]}");
  check_contains(lines[3], "this row of empty cells");
  CHECK(lines[4] == "{\"features\": [1.0, 1.0]}");
}

TEST_CASE("the numbered header of pandas is no data") {
  const TableDesk desk;
  desk.check_features("0,1\n1.5,2.0\n3.0,40.0\n5.25,7.0\n", three_samples);
  desk.check_features(",0,1\n0,1.5,2\n1,3,40\n2,5.25,7\n", three_samples);
  desk.check_features(",0\n0,7\n", {"[7.0]"});
  desk.check_features("0\n7.0\n", {"[7.0]"});
  desk.check_no_features("0,1\n5,7\n", "--header yes or --header no");
  desk.check_features("0,1\n5,7\n", {"[5.0, 7.0]"}, "--header yes");
  desk.check_features("0,1\n5,7\n", {"[0.0, 1.0]", "[5.0, 7.0]"}, "--header no");
  desk.check_features("0\n1\n1\n", {"[0.0]", "[1.0]", "[1.0]"});
  desk.check_features("0,1\n2,3\n4,5\n", {"[0.0, 1.0]", "[2.0, 3.0]", "[4.0, 5.0]"});
}

TEST_CASE("pandas may number the columns from anywhere") {
  const TableDesk desk;
  for (const char* header : {",1,2", ",1,0", ",2020,2021"}) {
    desk.check_prints("eval 'sum(x, axis=0)' -i x=@t.csv", cat(header, "\n0,1.5,2.5\n1,3.5,4.5\n"),
                      "[5.0, 7.0]");
  }
  desk.check_features(",1\n0,5\n1,7\n", {"[5.0]", "[7.0]"});
  desk.check_features(",2020,2021\n7,1.5,2.5\n3,3.5,4.5\n", {"[1.5, 2.5]", "[3.5, 4.5]"});
  for (const char* table : {"2020,2021\n1.5,2.5\n3.5,4.0\n", ",3,8\n7,1,2\n3,3,4\n",
                            "0\n52\n57\n61\n49\n55\n", "0,1\n0.1,1.105170918\n0.25,1.284025417\n"})
    desk.check_no_features(table, "--header yes or --header no");
  desk.check_prints("eval 'x[0]' -i x=@t.csv",
                    "0,1\n0.1,1.105170918\n0.25,1.284025417\n1,2.718281828\n", "[0.0, 1.0]");
  desk.check_prints("eval 'x[:, 0]' -i x=@t.csv", "0\n5\n3\n9\n4\n7\n", "[0, 5, 3, 9, 4, 7]");
  desk.check_features(",2\n1.5,3\n", {R"(["nan", 2.0])", "[1.5, 3.0]"});
}

TEST_CASE("a few typed rows are data, though the first has only whole numbers") {
  const TableDesk desk;
  desk.check_features("1,2\n3.5,4.5\n", {"[1.0, 2.0]", "[3.5, 4.5]"});
  for (const char* table : {"1,2\n3.5,4.0\n", "1,2\n0.105170918,4.5\n", "2020,2021\n3.5,4.5\n",
                            "1,2\n3.5,4.5\n1.5,2.5\n0.5,6.5\n7.5,0.5\n"})
    desk.check_no_features(table, "--header yes or --header no");
}

TEST_CASE("a last row of medians or deviations is not taken for data") {
  const TableDesk desk;
  const std::string rows = "name,x\nu,1.5\nv,2.5\nw,9.5\n";
  for (const char* footer : {"Median,2.5\n", "Std,4.36\n"}) {
    desk.check_no_features(rows + footer, "--totals");
    desk.check_prints("eval 'sum(x)' -i x=@t.csv --totals yes", rows + footer, "13.5");
  }
  desk.check_prints("eval 'sum(x)' -i x=@t.csv", rows + "median,2\nz,1\n", "16.5");
}

TEST_CASE("no row of missing values is lost, wherever it stands") {
  const TableDesk desk;
  const std::string missing = "--empty-rows missing";
  const std::string nans = R"(["nan", "nan"])";
  for (const char* table : {"a\n1\n\n3\n", "1\n\n3\n", ",\n1,2\n", "a b\n1 2\n \n3 4\n"})
    desk.check_no_features(table, "this row of empty cells");
  desk.check_features("a\n1\n\n3\n", {"[1.0]", R"(["nan"])", "[3.0]"}, missing);
  desk.check_features(",\n1,2\n", {nans, "[1.0, 2.0]"}, missing);
  desk.check_features("a b\n1 2\n \n3 4\n", {"[1.0, 2.0]", nans, "[3.0, 4.0]"}, missing);
  for (const char* table : {"a\r\r\n1\r\r\n3\r\r\n", "a\n1\n3\n\n\n"})
    desk.check_features(table, {"[1.0]", "[3.0]"});
  desk.check_refuses("eval x -i x=@t.csv:a", "a b\n1 2\n 5\n3 4\n", "t.csv:3: error: this row has");

  const std::string pets = "cat,,\nrose,2.5,3\ndog,1,2\n";
  desk.check_refuses("eval x -i x=@t.csv:2,3", pets, "could be data with missing values");
  desk.check_prints("eval 'x[:, 0]' -i x=@t.csv:2,3 --header no", pets, "[nan, 2.5, 1.0]");
  desk.check_prints("eval 'x[:, 0]' -i x=@t.csv:2,3 --header yes", pets, "[2.5, 1.0]");
}

TEST_CASE("a missing value is NaN, and never shifts the rows") {
  const TableDesk desk;
  desk.check_features("a,b\n,NA\nN/A,1\n2,null\n",
                      {R"(["nan", "nan"])", R"(["nan", 1.0])", R"([2.0, "nan"])"});
  desk.check_features("a\n1\n\"\"\n2\n", {"[1.0]", R"(["nan"])", "[2.0]"});
  const std::string gap = "a,b\n1,2\n,\n3,4\n";
  desk.check_no_features(gap, "t.csv:3: error: this row of empty cells");
  desk.check_features(gap, {"[1.0, 2.0]", R"(["nan", "nan"])", "[3.0, 4.0]"},
                      "--empty-rows missing");
  desk.check_features(gap, {"[1.0, 2.0]", "[3.0, 4.0]"}, "--empty-rows skip");
  desk.check_features("a,b\n1,2\n\n3,4\n,\n,\n", {"[1.0, 2.0]", "[3.0, 4.0]"});
  desk.check_prints("batch order.yaml --input-format json t.csv", R"({"price": null, "qty": 1})",
                    "nan");
  desk.check_refuses("eval x -i x=@t.csv:b", "a,b\nkg,\n1,2\n3,4\n", "units or a note");
  desk.check_no_features(",a\nu,1\n\nSource: us,\n", "could be a note");

  desk.folder.write("typed.yaml",
                    "inputs: {n: 'int32[N]', s: 'string[N]'}\nnodes: {t: identity(s), m: n + 0}");
  for (const char* command : {"typed.yaml -i n=@t.csv -i s=@t.csv", "batch typed.yaml t.csv"}) {
    desk.check_prints(command, "n,s\n1,\n", "\"\"");
    desk.check_refuses(command, "n,s\n1,a\nNA,b\n",
                       "t.csv:3: error: column 'n': 'NA' is a missing value");
  }
}

TEST_CASE("what numpy.savetxt writes is a table, whatever it is called") {
  const TableDesk desk;
  const std::string rows = "1.5e+00 2.0e+00\n  3.0   40.0\n5.25 7\n";
  for (const std::string& table :
       {rows, cat("# a b\n", rows, "# the end, at last\n"), cat("# made by me: today\n", rows)}) {
    desk.check_features(table, three_samples);
    desk.folder.write("t.txt", table);
    desk.check_prints("eval 'sum(x, axis=0)' -i x=@t.txt", "", "[9.75, 49.0]");
    desk.check_prints("eval 'sum(x, axis=0)' -i x=@- <t.txt", "", "[9.75, 49.0]");
  }
  desk.check_prints("order.yaml -i price=@t.csv -i qty=@t.csv", "# qty, price\n3 2.5\n", "[7.5]");
  desk.check_features("amount\n1 234\n2 345\n", {"[1234.0]", "[2345.0]"});
  desk.check_no_features("1 234\n2 345\n", "spaces between its thousands");
  desk.folder.write("text.yaml", "inputs: {s: 'string[N]'}\nnodes: {t: identity(s)}");
  for (const char* command : {"text.yaml -i s=@t.csv", "batch text.yaml t.csv --header no"})
    desk.check_prints(command, "1 2\n3 4\n", "\"3 4\"");
  desk.check_features("sep= \n1 234\n", {"[1.0, 234.0]"});
}

TEST_CASE("a table has 64 bits, unless its use implies a dtype") {
  const TableDesk desk;
  const std::string large = "a\n2000000000\n2000000001\n";
  desk.check_prints("eval 'sum(x)' -i x=@t.csv", large, "4000000001");
  desk.check_prints("eval 'mean(x)' -i x=@t.csv", large, "2000000000.5");
  desk.check_prints("eval 'x[1, 0] / 2 + x[1, 0] * 0.25' -i x=@t.csv", large, "1500000000.75");
  desk.check_prints("eval 'max(x)' -i x=@t.csv", "1700000001.25\n", "1700000001.25");
  desk.check_prints("convert t.csv t.npy && tsrun eval 'max(x)' -i x=@t.npy", "1700000001.25\n",
                    "1700000001.25");
  desk.check_prints("eval 'sum(x * k)' -i x=@t.csv -i k=2", large, "8000000002");
  for (const char* sum : {"sum(x) + range(2)", "x + range(2)[:, None] + x"})
    desk.check_refuses(cat("eval '", sum, "' -i x=@t.csv"), large, "too large for int32");
  desk.check_refuses("eval 'x * ones([2, 1])' -i x=@t.csv", "1700000001.25\n",
                     "too large for float32");
  desk.check_prints("eval 'max(x * ones([2, 1], float64))' -i x=@t.csv", "1700000001.25\n",
                    "1700000001.25");
  desk.check_prints("eval 'x[0] + ones([2])' -i x=@t.csv --format json", "1,2\n", "\"float32\"");

  desk.folder.write("uses.yaml", R"(
inputs: {x: {type: 'float32[2]', default: [1, 1]}}
constants: {t: {file: t.csv}}
variables: {v: {file: t.csv}}
nodes:
  alone: sum(t)
  beside: sum(t @ x + (x - mean(t, axis=0)) @ transpose(t) + v @ x)
)");
  desk.check_prints("uses.yaml -i 'x=[1, 1]'", "1700000001.25,2\n",
                    "alone: float64[] = 1700000003.25");
  desk.check_prints("convert uses.yaml copy.yaml && tsrun copy.yaml -f alone", "1700000001.25,2\n",
                    "1700000003.25");
  desk.check_prints("uses.yaml", "1.5,2\n", "beside: float32[] = 4.25");
}

TEST_CASE("an archive fails only on a member that is asked for") {
  const TableDesk desk;
  const auto text_file = [](std::string text) {
    Pieces file;
    file.add(std::move(text));
    return file;
  };
  ZipWriter zip;
  zip.add("x.npy", encode_npy(Tensor::of<float>({1, 2}, {3, 4})));
  zip.add("w.npy", encode_npy(Tensor::of<float>({2}, {0, 2})));
  zip.add("meta.npy", text_file("\x93NUMPY\x09?"));
  zip.add("data.pkl", text_file("\x80\4"));
  write_file(desk.folder.path("a.npz"), zip.finish().views());
  desk.folder.write("a.json",
                    R"({"x": [[3.0, 4]], "w": [0, 2], "meta": {"by": null}, "note": "hi"})");
  for (const std::string file : {"a.npz", "a.json"}) {
    desk.folder.write("named.yaml", cat("nodes: {y: {file: ", file, ", key: x}}"));
    for (const std::string& command :
         {"fit.yaml -i x=@" + file, cat("fit.yaml -i x=@", file, ":x"), "fit.yaml --feeds " + file,
          "eval x --feeds " + file, std::string("named.yaml"), "batch fit.yaml --data x=@" + file,
          cat("convert ", file, " x.npy -f x && tsrun eval x -i x=@x.npy")})
      desk.check_prints(command, "", "[3.0, 4.0]");
    desk.check_prints("fit.yaml -f loss -i 'x=[[3, 4]]' -i 'y=[0]' --restore " + file, "", "64.0");
    desk.check_refuses("eval meta --feeds " + file, "", file);
  }
  desk.check_prints("batch fit.yaml a.npz", "", "[3.0, 4.0]");
  desk.check_refuses("fit.yaml -i x=@a.npz:meta", "", "tensor 'meta': .npy version 9");
  desk.folder.write("meta.yaml", "variables: {meta: [1]}\nnodes: {y: meta + 0}");
  desk.check_refuses("meta.yaml --restore a.npz", "", "tensor 'meta': .npy version 9");
}

TEST_CASE("the only tensor of an archive feeds no input if it has the name of another") {
  const TableDesk desk;
  write_tensors(desk.folder.path("y.npz"), {{"y", Tensor::of<float>({1, 1}, {3})}});
  desk.check_refuses("fit.yaml -i x=@y.npz", "", "the name of another input");
  desk.check_refuses("batch fit.yaml y.npz", "", "no tensor for input 'x'");
  desk.check_prints("fit.yaml -i x=@y.npz:y", "", "3.0");
}
