#include "io/document/document.h"

#include <cmath>

#include "tests/support/files.h"

namespace tsrun {
namespace {

using Kind = Doc::Kind;

Doc parse(const std::string& text, const std::string& name = "t") {
  return parse_document(make_source(name, text));
}

Error parse_error(const std::string& text, const std::string& name = "t") {
  return error_of([&] { parse(text, name); });
}

std::string written(const Doc& doc) { return std::string(doc.span().text()); }

TEST_CASE("JSON values know exactly where they stand") {
  const Doc doc = parse(R"(/* é */ {"é": [1, -2.5e1,true , null,], // ]
                                    "s" : "a\"//", "n":18446744073709551615,})");
  CHECK(written(doc.as_map("it")[0].key) == R"("é")");
  CHECK(written(*doc.find("é")) == "[1, -2.5e1,true , null,]");
  const auto items = doc.find("é")->as_list("it");
  REQUIRE(items.size() == 4);
  CHECK(written(items[1]) == "-2.5e1");
  CHECK(written(items[2]) == "true");
  CHECK(doc.find("s")->as_string("it") == R"(a"//)");
  CHECK(doc.find("n")->large_integer() == UINT64_MAX);
  CHECK(written(parse("12")) == "12");
  CHECK(written(parse(" 12\n")) == "12");
}

TEST_CASE("JSON may hold Python's NaN and Infinity") {
  const Doc doc = parse(R"([NaN, -Infinity, "NaN"])", "t.json");
  CHECK(std::isnan(doc.as_list("it")[0].as_number("it")));
  CHECK(doc.as_list("it")[1].as_number("it") == -INFINITY);
  CHECK(doc.as_list("it")[2].as_string("it") == "NaN");
}

TEST_CASE("broken JSON is reported as JSON, at the right place") {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"({"a": 1 "b": 2})", "t:1:9: error: invalid JSON: expected ',' or '}'"},
      {R"({"a" 1})", "t:1:6: error: invalid JSON: expected ':'"},
      {R"({"a": True})", "JSON spells these true, false and null"},
      {R"({"a": 1NaN})", "t:1:7: error: invalid JSON: expected a value"},
      {R"({"a": [1,,]})", "remove the extra comma"},
      {R"({"a": [,]})", "t:1:8: error: invalid JSON: expected a value"},
      {R"({"a": 1, b: 2})", "put the key in double quotes"},
      {R"({"a": [1, 2})", "t:1:7: note: this is still open"},
      {R"({"a": [1, 2)", "t:1:7: error: invalid JSON: the text ends before this '['"},
      {R"({"a": "C:\data"})", "t:1:10: error: invalid JSON: invalid escape"},
      {"{\"a\": \"x\n}", "t:1:7: error: invalid JSON: this string is not closed"},
      {R"({"a": 1}})", "after the end of the JSON value"},
      {R"({"a": 1e999})", "too large for float64"},
      {R"({"a": 1 /* b)", "this comment is never closed"},
      {std::string("{\"a\": 1}\0x", 10), "t:1:9: error: invalid JSON"}};
  for (const auto& [text, report] : cases) check_says(parse_error(text), report);
  check_says(parse_error("[1 2]", "t.JSON"), "is a comma missing");
}

TEST_CASE("flow-style YAML is still YAML") {
  CHECK(parse("{a: x + 1}").find("a")->as_string("it") == "x + 1");
  CHECK(parse(R"({"a": x})", "t.yaml").find("a")->is_plain());
}

TEST_CASE("YAML scalars follow the 1.2 core schema") {
  const std::vector<std::pair<Kind, std::vector<std::string>>> cases = {
      {Kind::Null, {"", "~", "null"}},
      {Kind::Bool, {"true", "FALSE"}},
      {Kind::Integer, {"-7", "+7", "007", "0x1F", "0o17", "!!int '3'"}},
      {Kind::Float, {"1e-3", ".5", "1.", "-.inf", ".nan", "1e-999", "!!float 3"}},
      {Kind::String, {"y", "no", "on", ":op", "nan", "1_000", "1e", ".", "+-1", "'1'", "!!str 1"}}};
  for (const auto& [kind, texts] : cases) {
    for (const std::string& text : texts)
      CHECK_MESSAGE(parse("a: " + text).find("a")->is(kind), text);
  }
  CHECK(parse("0x1F").as_integer("it") == 31);
  CHECK(parse("1: a\ntrue: b").find("true") != nullptr);
  CHECK(parse(":op").is_plain());
  CHECK_FALSE(parse("':op'").is_plain());
  CHECK(parse("!binary |-\n  AP8A\n  YQ==\n").as_string("it") == std::string("\0\xff\0a", 4));
  CHECK(parse("# nothing\n").is(Kind::Null));
}

TEST_CASE("YAML spans count bytes, also after non-ASCII text and CRLF") {
  const Doc doc = parse("é: 😀\r\nb:\r\n  - &1 ü\r\n  - [1, 2]\r\n# c\r\nd: 'x'\r\n");
  CHECK(written(*doc.find("é")) == "😀");
  CHECK(written(*doc.find("b")) == "- &1 ü\r\n  - [1, 2]");
  CHECK(written(doc.find("b")->as_list("it")[0]) == "ü");
  CHECK(written(*doc.find("d")) == "'x'");
}

TEST_CASE("span_within sees through quotes, escapes and folding") {
  for (const char* text :
       {"a: x + word", "a: x +\n   word", "a: 'it''s word'", "a: \"\\t\\u00e9\\x41 \\\n  word\"",
        R"({"a": "\ud83d\ude00\"\\ word"})", "a: |\r\n  x\r\n    word\r\n", "a: &k !!str word",
        "a: >- # word\n  x\n\n  y\n  word\n"}) {
    CAPTURE(std::string(text));
    const Doc value = *parse(text).find("a");
    const std::size_t at = value.as_string("it").find("word");
    const Span span = value.span_within(at, at + 4);
    CHECK(span.begin == std::string_view(text).rfind("word"));
    CHECK(span.end == span.begin + 4);
  }
}

TEST_CASE("aliases share their values, and merge keys yield to written ones") {
  const Doc doc = parse("a: &1 [1]\nb: *1\nm: &m {x: 1, y: 2}\nn: {<<: [*m, {z: 3, x: 9}], y: 5}");
  CHECK(doc.find("a")->as_list("it").data() == doc.find("b")->as_list("it").data());
  const Doc& merged = *doc.find("n");
  CHECK(merged.as_map("it").size() == 3);
  CHECK(merged.find("x")->as_integer("it") == 1);
  CHECK(merged.find("y")->as_integer("it") == 5);
  check_says(parse_error("a: &a [*a]"), "inside the value that it names");
}

TEST_CASE("nesting and alias expansion are limited") {
  check_says(parse_error(std::string(100'000, '[')), "the limit is 256 levels");
  check_says(parse_error("a: " + std::string(100'000, '[')), "the limit is 256 levels");
  std::string deep = "- &0 x\n";
  std::string wide = deep;
  for (int i = 0; i < 300; ++i) {
    deep += cat("- &", i + 1, " [*", i, "]\n");
    wide += cat("- &", i + 1, " [*", i, ", *", i, "]\n");
  }
  check_says(parse_error(deep), "the limit is 256 levels");
  check_says(parse_error(wide), "aliases expand to too many values");
}

TEST_CASE("expressions that YAML rejects get the hint to quote them") {
  for (const char* text : {"c: [1, 2] @ w", "c: [1] * w", "c: [1] - w", "c: [1][0]", "c: x[1: 3]",
                           "c: `a/b` + 1", "c: - x", "{expr: x[0]}", "c: 'a' == s", "c: !x"}) {
    check_says(parse_error(text), "quote the expression");
  }
  CHECK(parse_error("c: [1, 2] @ w # product").render() ==
        "t:1:11: error: invalid YAML: unexpected '@'\n"
        "    1 | c: [1, 2] @ w # product\n"
        "      |           ^\n"
        "  hint: YAML reads this as its own syntax; quote the expression: \"[1, 2] @ w\"\n");
}

TEST_CASE("other YAML mistakes are named") {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"a:\n\tb: 1", "t:2:1: error: invalid YAML: a tab cannot indent"},
      {"a:\n    b: 1\n  c: 2", "t:3:3: error: invalid YAML: this line does not line up"},
      {"a: 1\n  b: 2", "continues the value on the line above"},
      {"a: 1\nb\nc: 2", "t:2:1: error: invalid YAML: expected 'key: value'"},
      {"a: [1, 2\nb: 3", "t:1:4: note: this is still open"},
      {"a: 'x\nb: 1", "t:1:4: error: invalid YAML: this string is never closed"},
      {"a: 1\n---\nb: 2", "a second YAML document"},
      {"é: \x1b", "t:1:4: error: invalid YAML: the control character"},
      {"```yaml\na: 1\n```", "Markdown code fence"},
      {"a:\u00a0x\nb: 2", "t:1:3: error: invalid YAML: this is a no-break space"}};
  for (const auto& [text, report] : cases) check_says(parse_error(text), report);
}

TEST_CASE("a duplicate key is collected or thrown, and the first is kept") {
  for (const char* text : {"{a: 1, a: 2}", R"({"a": 1, "a": 2})"}) {
    std::vector<Error> problems;
    CHECK(parse_document(make_source("t", text), &problems).find("a")->as_integer("it") == 1);
    CHECK(problems.size() == 1);
    check_says(parse_error(text), "duplicate key 'a'");
  }
}

TEST_CASE("unknown keys get a suggestion, or the hint to quote") {
  const std::vector<std::string> known = {"expr", "after"};
  check_says(parse("exrp: x").unknown_keys(known, "a node").at(0), "did you mean 'expr'?");
  for (const char* text : {"{expr: sum(x, axis=1)}", "{expr: f(a, b, c)}", "x[1: 3]"}) {
    check_says(parse(text).unknown_keys(known, "a node").at(0), "quote the expression");
  }
}

TEST_CASE("a value of the wrong kind is named and located") {
  const Doc doc = parse("seed: x\nwhole: 2.0\npart: 2.5");
  check_says(error_of([&] { doc.find("seed")->as_integer("'seed'"); }),
             "t:1:7: error: 'seed' must be an integer, not a string");
  CHECK(doc.find("whole")->as_integer("it") == 2);
  CHECK_THROWS_AS(doc.find("part")->as_integer("it"), Error);
}

TEST_CASE("every damaged document parses or gets an error inside the text") {
  for (const std::string whole :
       {R"({"é": [1.5e3, NaN, "\u00e9\n"], /* c */ "b": {"c": null},})",
        "é: &a [1, 'x''y']\r\nb: !!str |\n  t\nc:\n- *a\n- {<<: {d: \"\\n\"}}"}) {
    for (std::size_t at = 0; at < whole.size(); ++at) {
      std::vector<std::string> damaged = {whole.substr(0, at)};
      for (const char c : std::string_view("\"'\\[}:,\n\xff\0", 10)) {
        damaged.push_back(whole);
        damaged.back()[at] = c;
      }
      for (const std::string& text : damaged) {
        Span span;
        try {
          span = parse(text).span();
        } catch (const Error& error) {
          span = error.span();
        }
        CHECK_MESSAGE((span && span.begin <= span.end && span.end <= text.size()), text);
      }
    }
  }
}

}  // namespace
}  // namespace tsrun
