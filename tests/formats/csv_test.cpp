#include <unistd.h>

#include "io/csv/reader.h"
#include "io/document/base64.h"
#include "io/tensors/data_file.h"
#include "io/tensors/tensor_doc.h"
#include "io/tensors/tensor_files.h"
#include "tests/support/files.h"
#include "tests/support/tensors.h"

namespace tsrun {
namespace {

using WantedDType = std::optional<DType>;

/// "a,b\n1,2\n3" and ",4\n", gzipped apart and then joined.
constexpr std::string_view gzipped =
    "H4sIAAAAAAACA0vUSeIy1DHiMgYAKLEPqgkAAAAfiwgAAAAAAAID0zHhAgB/fOmVAwAAAA==";

std::string read(std::string_view text, const std::string& selection = "", WantedDType dtype = {},
                 const std::string& default_name = "") {
  const TempDir dir;
  const DataFile file(dir.write("t.csv", text));
  return summary(file.columns({{default_name, selection, dtype}})[0].literal.tensor);
}

Error csv_refusal(std::string_view text, const std::string& selection = "",
                  WantedDType dtype = {}) {
  return error_of([&] { read(text, selection, dtype); });
}

std::string utf16(std::u16string_view text, bool big_endian = false) {
  std::string bytes(reinterpret_cast<const char*>(text.data()), text.size() * 2);
  for (std::size_t i = 0; big_endian && i < bytes.size(); i += 2) std::swap(bytes[i], bytes[i + 1]);
  return bytes;
}

TEST_CASE("a table reads alike however it was saved") {
  const std::vector<std::string> files = {
      "é,b\n1.5,-2\n1234,0.25\n",
      "\xef\xbb\xbfé,b\r\n1.5,-2\r\n1234,0.25",
      "\xe9,b\r1.5,-2\r1234,0.25\r",
      utf16(u"\ufeffé\tb\r\n1.5\t-2\r\n1234\t0.25\r\n"),
      utf16(u"\ufeffé,b\n1.5,-2\n1234,0.25\n", true),
      "é;b\n1,5;-2\n1.234;0,25\n",
      "é;b\n1,5;\u22122\n1\u00a0234,0;2,5E-01\n",
      "é,b\n\"1,5\",-2\n1234,\"0,25\"\n",
      "\"é\", \"b\"\n +1.5 ,\"-2\"\n\"1,234\",\t.25\n",
      "\n,,\né,b,\n1.5,-2,\n  \n1234,0.25,\n,,\n\n",
      "Report, May, 2024\né;b\n1,5;-2\n1234;0,25\n",
      "Report,,\nMade by,Jo\n,,\né,b\n1.5,-2\n1234,0.25\n",
      "# one, two\n# é,b\n1.5,-2\n1234,0.25\n",
      "sep=:\né:b\n1.5:-2\n1234:0.25\n",
      "B,note,é\n-2,\"x,\"\"\ny\",1.5\n0.25,5\" disk,1234\n",
  };
  for (const std::string& file : files) {
    CAPTURE(printable(file));
    CHECK(read(file, "é,b") == "float64[2, 2] [[1.5, -2.0], [1234.0, 0.25]]");
  }
  CHECK(read("Report\n\"\"\nx\n1\n") == "int64[1, 1] [[1]]");
  const TempDir dir;
  CHECK(summary(read_tensor(dir.write("T.CSV.gz", *from_base64(gzipped)), "b").tensor) ==
        "int64[2, 1] [[2], [4]]");
  check_says(
      error_of([&] { read_tensor(dir.write("t.csv.gz", from_base64(gzipped)->substr(0, 20))); }),
      "truncated");
}

TEST_CASE("a first row of values is data, unless they are labels") {
  CHECK(read("1,2\n3,4\n") == "int64[2, 2] [[1, 2], [3, 4]]");
  CHECK(read("1,5;2\n3;4\n") == "float64[2, 2] [[1.5, 2.0], [3.0, 4.0]]");
  CHECK(read("0,1,cat\n1,0,dog\n", "..2") == "int64[2, 2] [[0, 1], [1, 0]]");
  CHECK(read(",0,1\n0,7,8\n", "0,1") == "int64[1, 2] [[7, 8]]");
  CHECK(read("land,2019,2020\nPeru,7,8\n", "2020") == "int64[1, 1] [[8]]");
  CHECK(read("a,b\n") == "float64[0, 2] []");
  // A bad first row must not pass for a header.
  check_says(csv_refusal("1,2,x\n3,4,5\n"), "t.csv:1: error: column 3: 'x' is not a number");
  check_says(csv_refusal("a,b\nx,y\n3,4\n5,6\n"),
             "t.csv:2: error: column 'a': 'x' is not a number");
}

TEST_CASE("columns are picked by name, number and range") {
  const std::string file = "id,A,a,p[0],p[1],\"x,y\"\n1,2,3,4,5,6\n";
  CHECK(read(file, "a, A,ID") == "int64[1, 3] [[3, 2, 1]]");
  CHECK(read(file, "p") == "int64[1, 2] [[4, 5]]");
  CHECK(read(file, "a..p,1") == "int64[1, 4] [[3, 4, 5, 1]]");
  CHECK(read(file, "!..2,5..") == "int64[1, 2] [[3, 4]]");
  CHECK(read(file, "x,y") == "int64[1, 1] [[6]]");
  CHECK(read(file, "", {}, "p") == "int64[1, 2] [[4, 5]]");
  CHECK(read(file, "", {}, "q") == "int64[1, 6] [[1, 2, 3, 4, 5, 6]]");
  check_says(csv_refusal("width,height\n1,2\n", "hieght"), "did you mean 'height'?");
  check_says(csv_refusal(file, "7"), "numbered from 1 to 6");
  check_says(csv_refusal(file, "3..2"), "runs backwards");
  check_says(csv_refusal(file, "!.."), "leaves no column");
  check_says(csv_refusal("a,a\n1,2\n", "a"), "columns 1 and 2 are both called 'a'");
  check_says(csv_refusal("1,2\n", "a"), "the file has no header");
}

TEST_CASE("letter case does not matter in any script") {
  const std::string table = "Größe,ΎΨΟΣ,Вес,Maße,Masse\n1,2,3,4,5\n";
  CHECK(read(table, "GRÖßE,ύψος,вЕС,masse") == read("1,2,3,5\n"));
  CHECK(lower_case("À\xff\xc3Z") == "à\xff\xc3z");
}

TEST_CASE("wide text needs no byte-order mark") {
  const std::u32string_view wide = U"é,b\n1,2\n";
  const std::string utf32(reinterpret_cast<const char*>(wide.data()), wide.size() * 4);
  for (const std::string& file : {utf32, utf16(u"é,b\n1,2\n"), utf16(u"é,b\n1,2\n", true)})
    CHECK(read(file, "b,é") == read("2,1\n"));
}

TEST_CASE("cells take the dtype that is asked for, or the widest of their kind") {
  CHECK(read("a\n007\n\"\"\n\" x\"\"\r\ny\"\n", "", DType::String) ==
        R"(string[3, 1] [["007"], [""], [" x\"\ny"]])");
  CHECK(read("TRUE,0\nfalse,1\n", "", DType::Bool) == "bool[2, 2] [[true, false], [false, true]]");
  CHECK(read("2.0,1e2,true\n", "", DType::UInt8) == "uint8[1, 3] [[2, 100, 1]]");
  CHECK(read("1e-400,NaN,-inf\n", "", DType::Float32) == R"(float32[1, 3] [[0.0, "nan", "-inf"]])");
  CHECK(read("0.5\n", "", DType::Float16) == "float16[1, 1] [[0.5]]");
  CHECK(read("1\n18446744073709551615\n") == "uint64[2, 1] [[1], [18446744073709551615]]");
  CHECK(read("-9007199254740993\n") == "int64[1, 1] [[-9007199254740993]]");
  CHECK(read("-1\n2.5\n") == "float64[2, 1] [[-1.0], [2.5]]");
  CHECK(read("a\n\xff\xfe!\n") == R"(string[1, 1] [["ÿþ!"]])");
  CHECK(read("ok\nTrue\n") == "bool[1, 1] [[true]]");
  CHECK(read("name\nJo\n42\nAl\n") == R"(string[3, 1] [["Jo"], ["42"], ["Al"]])");
  check_says(csv_refusal("256\n", "", DType::UInt8), "'256' does not fit uint8");
  check_says(csv_refusal("1.5\n", "", DType::Int32), "'1.5' does not fit int32");
  check_says(csv_refusal("1e39\n", "", DType::Float32), "does not fit float32");

  const TempDir dir;
  dir.write("t.csv", "zip,n\n01234,1\n");
  const Doc doc =
      parse_document(make_source(dir.path("m.yaml"), "{file: t.csv, key: zip, dtype: string}"));
  CHECK(summary(read_literal(doc).tensor) == R"(string[1, 1] [["01234"]])");
}

TEST_CASE("a separator of thousands is never guessed") {
  CHECK(read("a,b\n1.234,1\n") == "float64[1, 2] [[1.234, 1.0]]");
  CHECK(read("a;b\n1,234;1\n") == "float64[1, 2] [[1.234, 1.0]]");
  CHECK(read("a;b\n1.234;0.5\n") == "float64[1, 2] [[1.234, 0.5]]");
  CHECK(read("a\n\"1,234\"\n\"1,234,567\"\n") == "int64[2, 1] [[1234], [1234567]]");
  CHECK(read("a\n1,5\n2\n") == "float64[2, 1] [[1.5], [2.0]]");
  CHECK(read("sep=;\na\n1,5\n") == "float64[1, 1] [[1.5]]");
  check_says(csv_refusal("a,b\n1,\"1,234\"\n"),
             "t.csv:2: error: column 'b': '1,234' could be 1.234 or 1234");
  check_says(csv_refusal("a;b\n1.234;1\n", "", DType::Float32), "could be 1.234 or 1234");
  check_says(csv_refusal("a\n1,234\n999\n"), "could be 1.234 or 1234");
  check_says(csv_refusal("a\n1,5\n2,5\n"), "'sep=;' for one column");

  std::string late = "a\tb\n";
  for (int i = 0; i < 500; ++i) late += "1.234\t1\n";
  check_says(csv_refusal(late + "2,5\t1\n", "", DType::Float32),
             "t.csv:502: error: column 'a': '2,5' goes with a decimal comma");
}

TEST_CASE("a bad row is named by its line") {
  check_says(csv_refusal("a,b\n\"x\ny\",1\n\nz,\n", "b", DType::Int32),
             "t.csv:5: error: column 'b' is empty");
  check_says(csv_refusal("a,b\n1,2\n3\n4,5\n"), "t.csv:3: error: column 'b' is missing");
  check_says(csv_refusal("a,b\n1,2\n3,4,5\n6,7\n"), "t.csv:3: error: this row has 3 cells");
  check_says(csv_refusal("a,b\n1,2\n\"3,4\n"), "t.csv:3: error: a quote opens");
  check_says(csv_refusal("name,b\nJo,2\n"), "pick the columns '!name'");
  check_says(csv_refusal("\n"), "the file is empty");
  check_says(csv_refusal("PK\3\4 and so on"), "a workbook");
  CHECK(error_of([] { read_tensor("/no/such.csv"); }).kind() == Error::Kind::Missing);
}

TEST_CASE("records, line ends and characters may straddle blocks") {
  std::u16string text = u"\ufeffn,text\r\n";
  constexpr int rows = 40000;
  for (int i = 0; i < rows; ++i) text += u"7,\"\U0001f600\r\nab\"\r\n";
  const TempDir dir;
  csv::Reader reader(dir.write("t.csv", utf16(text)));
  int good = 0;
  while (reader.next() && reader.line() == 2 + 2 * good && reader.cells()[1] == "\U0001f600\nab")
    ++good;
  CHECK(good == rows);
}

TEST_CASE("a pipe's rows are handed over as they arrive") {
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  const auto send = [&](std::string_view text) {
    REQUIRE(write(ends[1], text.data(), text.size()) == std::ssize(text));
  };
  send("a,b\r\n1,2\r");
  csv::Reader reader(cat("/dev/fd/", ends[0]));
  CHECK(reader.header() == std::vector<std::string>{"a", "b"});
  REQUIRE(reader.next());
  CHECK(reader.cells()[1] == "2");
  send("\n\r\n3,4,");
  CHECK_FALSE(reader.is_ready());
  send("5\r\n6,7\r\n");
  CHECK(reader.is_ready());
  check_says(error_of([&] { reader.next(); }), ":4: error: this row has 3 cells");
  REQUIRE(reader.next());
  CHECK(reader.line() == 5);
  close(ends[1]);
  CHECK_FALSE(reader.next());
  close(ends[0]);
}

}  // namespace
}  // namespace tsrun
