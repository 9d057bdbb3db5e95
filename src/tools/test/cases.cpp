#include "tools/test/cases.h"

#include <array>
#include <charconv>
#include <cmath>

#include "core/byte_count.h"
#include "io/file.h"
#include "io/tensors/tensor_doc.h"
#include "io/text/encoding.h"
#include "tools/test/discovery.h"
#include "tools/test/onnx_suite.h"

namespace tsrun {
namespace {

void require_known_keys(const Doc& doc, const std::vector<std::string>& known,
                        std::string_view what) {
  doc.as_map(what);
  if (auto errors = doc.unknown_keys(known, what); !errors.empty())
    throw ErrorList(std::move(errors));
}

/// The items under `key`: of a list, or a single one, or none.
std::span<const Doc> items_of(const Doc& doc, std::string_view key) {
  const Doc* value = doc.find(key);
  return value != nullptr ? one_or_many(*value) : std::span<const Doc>();
}

/// A map of tensors, or the name of a file that holds one.
std::vector<NamedLiteral> named_tensors(const Doc& doc, std::string_view key,
                                        std::vector<Fetch>* blanks = nullptr) {
  const Doc* value = doc.find(key);
  if (value == nullptr || value->is(Doc::Kind::Null)) return {};
  if (value->is(Doc::Kind::String))
    return read_tensors(named_at(value->span(), value->as_string(key)));
  if (blanks == nullptr) return read_feed_map(*value, cat("'", key, "'"));
  std::vector<NamedLiteral> tensors;
  for (const Doc::Entry& entry : value->as_map(cat("'", key, "'"))) {
    if (entry.value.is(Doc::Kind::Null)) {
      blanks->push_back({entry.name(), entry.key.span()});
    } else {
      tensors.push_back({entry.name(), read_literal(entry.value), entry.key.span()});
    }
  }
  return tensors;
}

Fetch read_fetch(const Doc& doc) { return {doc.as_string("a node's name"), doc.span()}; }

TestCase::Step read_step(const Doc& doc) {
  if (!doc.is(Doc::Kind::Map)) return {read_fetch(doc)};
  require_known_keys(doc, {"node", "feeds", "times"}, "an entry of 'run'");
  if (doc.find("node") == nullptr) throw Error("an entry of 'run' needs a 'node'").at(doc.span());
  const Doc* times = doc.find("times");
  if (times != nullptr && times->as_integer("'times'") < 0)
    throw Error("'times' must not be negative").at(times->span());
  return {read_fetch(*doc.find("node")), named_tensors(doc, "feeds"),
          times != nullptr ? times->as_integer("'times'") : 1};
}

std::optional<double> read_tolerance(const Doc& doc, std::string_view key) {
  const Doc* value = doc.find(key);
  if (value == nullptr) return std::nullopt;
  const double tolerance = value->as_number(cat("'", key, "'"));
  if (!(tolerance >= 0)) throw Error("'", key, "' must not be negative").at(value->span());
  if (std::isinf(tolerance))
    throw Error("'", key, "' must be finite, or any value would pass").at(value->span());
  return tolerance;
}

std::optional<TestCase::Budget> read_budget(const Doc& doc, std::string_view key) {
  const Doc* value = doc.find(key);
  if (value == nullptr) return std::nullopt;
  try {
    if (key == "max_memory" && value->is(Doc::Kind::String))
      return {{read_byte_count(value->as_string(key)), value->span()}};
    const std::int64_t most = value->as_integer(cat("'", key, "'"));
    if (most < 0) throw Error("'", key, "' must not be negative");
    return {{static_cast<std::size_t>(most), value->span()}};
  } catch (Error& error) {
    error.at(value->span());
    throw;
  }
}

void read_gate(const Doc& doc, TestCase& test) {
  const Doc* rows = doc.find("rows");
  for (const Doc::Entry& entry : doc.as_map("a case")) {
    const std::string& key = entry.name();
    if (rows == nullptr && (key == "metrics" || key == "columns"))
      throw Error("'", key, "' needs 'rows'").at(entry.key.span());
    if (rows != nullptr && (key == "expect" || key == "fetch" || key == "rtol" || key == "atol"))
      throw Error("a case with 'rows' has no '", key, "'")
          .at(entry.key.span())
          .hint("it checks its `metrics` with `assert`");
  }
  if (rows == nullptr) return;
  test.rows = named_at(rows->span(), rows->as_string("'rows'"));
  if (const Doc* columns = doc.find("columns")) {
    for (const Doc::Entry& entry : columns->as_map("'columns'")) {
      std::vector<std::string> parts;
      for (const Doc& part : one_or_many(entry.value))
        parts.push_back(part.is(Doc::Kind::Integer) ? std::string(part.spelling())
                                                    : part.as_string("a column"));
      if (parts.empty())
        throw Error("'", entry.name(), "' has no columns")
            .at(entry.key.span())
            .hint("put several in brackets, as in {x: [width, height]}");
      test.columns.emplace_back(entry.name(), join(parts, ","));
    }
  }
  if (const Doc* metrics = doc.find("metrics")) {
    for (const Doc::Entry& entry : metrics->as_map("'metrics'"))
      test.metrics.push_back(read_metric(entry));
  }
  if (test.metrics.empty())
    throw Error("a case with 'rows' needs 'metrics'")
        .at(doc.span())
        .hint("as in {accuracy: 'argmax(probs, axis=-1) == label'}");
}

}  // namespace

TestCase read_case(const Doc& doc) {
  require_known_keys(
      doc,
      {"name", "feeds", "run", "fetch", "expect", "assert", "expect_error", "rtol", "atol", "seed",
       "restore", "max_kernels", "max_memory", "strict_placement", "rows", "columns", "metrics"},
      "a case");
  TestCase test{.feeds = named_tensors(doc, "feeds"),
                .rtol = read_tolerance(doc, "rtol"),
                .atol = read_tolerance(doc, "atol"),
                .max_kernels = read_budget(doc, "max_kernels"),
                .max_memory = read_budget(doc, "max_memory"),
                .span = doc.span()};
  test.expect = named_tensors(doc, "expect", &test.blanks);
  if (const Doc* strict = doc.find("strict_placement"))
    test.strict_placement = strict->as_bool("'strict_placement'");
  for (const Doc& step : items_of(doc, "run")) test.run.push_back(read_step(step));
  for (const Doc& name : items_of(doc, "fetch")) test.fetch.push_back(read_fetch(name));
  for (const Doc& assertion : items_of(doc, "assert")) test.assertions.push_back(assertion);
  if (const Doc* seed = doc.find("seed")) test.seed = seed->as_integer("'seed'");
  if (const Doc* file = doc.find("restore"))
    test.restore = named_at(file->span(), file->as_string("'restore'"));
  read_gate(doc, test);
  if (const Doc* error = doc.find("expect_error")) {
    if (error->is(Doc::Kind::String)) {
      test.expect_error = error->as_string("'expect_error'");
    } else if (error->as_bool("'expect_error'")) {
      test.expect_error = "";
    }
  }
  return test;
}

void run_steps(const TestCase& test, Session& session) {
  for (const TestCase::Step& step : test.run) {
    std::vector<Feed> feeds = test.feeds;
    feeds.insert(feeds.end(), step.feeds.begin(), step.feeds.end());
    for (std::int64_t i = 0; i < step.times; ++i) session.run(feeds, {step.node});
  }
}

std::string TestSuite::name_of(std::size_t index) const {
  if (!data_sets.empty()) return data_sets[index].substr(data_sets[index].rfind('/') + 1);
  const Doc* name = cases[index].find("name");
  if (name == nullptr) return cat("case ", index + 1);
  return name->is(Doc::Kind::String) ? name->as_string("'name'") : std::string(name->spelling());
}

std::optional<std::size_t> TestSuite::find(const std::string& selector) const {
  for (std::size_t i = 0; i < size(); ++i) {
    if (name_of(i) == selector) return i;
  }
  std::size_t number = 0;
  const char* end = selector.data() + selector.size();
  const bool is_number = std::from_chars(selector.data(), end, number).ptr == end;
  return is_number && number >= 1 && number <= size() ? std::optional(number - 1) : std::nullopt;
}

std::string TestSuite::selector_of(std::size_t index) const {
  std::string selector = name_of(index);
  if (selector.empty() || selector[0] == '-' || printable(selector) != selector ||
      find(selector) != index)
    selector = cat(index + 1);
  // Another case may have that number as its name.
  while (find(selector) != index) selector.insert(0, "0");
  return selector;
}

const Doc::Entry* find_near_key(const Doc& doc, const std::string& key) {
  if (!doc.is(Doc::Kind::Map)) return nullptr;
  const Doc::Entry* near = nullptr;
  for (const Doc::Entry& entry : doc.as_map("")) {
    if (entry.name() == key) return &entry;
    // Otherwise "model" would pass for "nodes".
    if (lower_case(entry.name()).starts_with(key[0]) && closest(entry.name(), {key})) near = &entry;
  }
  return near;
}

bool looks_like_model(const Doc& doc) {
  constexpr std::array keys = {"nodes",     "tsrun",     "inputs",  "constants",
                               "variables", "functions", "outputs", "tests"};
  return find_near_key(doc, "nodes") != nullptr &&
         std::ranges::any_of(keys, [&](const char* key) { return doc.find(key) != nullptr; });
}

TestSuite read_suite(const std::string& path) {
  if (is_onnx_test(path)) return read_onnx_suite(path);
  const Bytes bytes = read_file(path);
  TestSuite suite{path, path};
  if (!is_test_file(path) && !looks_like_text(bytes.view())) return suite;
  // A duplicate key in a model is reported with the model's other problems.
  std::vector<Error> duplicates;
  const Doc& doc = suite.document.emplace(
      parse_document(decode_source(display_name(path), bytes.view()), &duplicates));
  const bool holds_only_cases =
      is_test_file(path) || (doc.find("cases") != nullptr && doc.find("model") != nullptr);
  if (holds_only_cases) {
    if (!duplicates.empty()) throw ErrorList(std::move(duplicates));
    require_known_keys(doc, {"model", "cases", "$schema"}, "a test file");
    const Doc* model = doc.find("model");
    if (model == nullptr) throw Error("a test file needs a 'model'").at(doc.span());
    suite.model_path = named_at(model->span(), model->as_string("'model'"));
    suite.cases = items_of(doc, "cases");
  } else if (const Doc::Entry* tests = find_near_key(doc, "tests");
             tests != nullptr && looks_like_model(doc)) {
    if (tests->name() != "tests") {
      throw Error("unknown key '", tests->name(), "' in the model")
          .at(tests->key.span())
          .hint("did you mean 'tests'?");
    }
    suite.cases = one_or_many(tests->value);
  }
  return suite;
}

}  // namespace tsrun
