#include "frontend/check.h"

#include <CLI/CLI.hpp>

#include "cli/command.h"
#include "cli/setup.h"
#include "cli/shared_options.h"
#include "formats/native/reader.h"
#include "io/file.h"
#include "tools/test/cases.h"
#include "tools/test/discovery.h"

namespace tsrun::cli {
namespace {

/// Adds what is wrong with the form of each case, and with the names in it.
void check_cases(std::span<const Doc> cases, const Graph& model, std::vector<Error>& errors) {
  for (const Doc& doc : cases) {
    try {
      const TestCase test = read_case(doc);
      if (test.expect_error) continue;
      Graph graph = model;
      for (const Feed& feed : test.feeds) port_of_feed(graph, feed);
      for (const TestCase::Step& step : test.run) port_of_fetch(graph, step.node);
      for (const Fetch& fetch : test.fetch) port_of_fetch(graph, fetch);
      for (const NamedLiteral& want : test.expect) port_of_fetch(graph, {want.name, want.span});
      for (const Doc& assertion : test.assertions) add_expression(graph, assertion);
    } catch (const Error& error) {
      for (Error& each : errors_in(error)) errors.push_back(std::move(each));
    }
  }
}

std::vector<Error> check_file(const std::string& path, const Options& options,
                              const std::vector<Feed>& feeds) {
  const TestSuite suite = is_test_file(path) ? read_suite(path) : TestSuite{path, path};
  const Model model = read_model(suite.model_path);
  Context context;
  const Assumptions known{Session(model.graph, context).types_of(feeds),
                          read_dimensions(options, model.graph)};
  std::vector<Error> errors = check_graph(model.graph, known, host_evaluator(context));
  errors.insert(errors.end(), model.problems.begin(), model.problems.end());
  if (model.tests) check_cases(one_or_many(*model.tests), model.graph, errors);
  for (Error& error : errors) error.in_file(display_name(suite.model_path));
  sort_by_place(errors);
  check_cases(suite.cases, model.graph, errors);
  return errors;
}

int check(const Options& options, const Console& console) {
  const std::vector<Feed> feeds = read_feeds(options);
  int code = exit_code::success;
  for (const std::string& path : options.arguments) {
    std::vector<Error> errors;
    try {
      errors = check_file(path, options, feeds);
    } catch (const Error& error) {
      errors = errors_in(error);
    } catch (const Abort& abort) {
      if (!abort.is_about_model()) throw;
      errors = {abort.error()};
    }
    const std::string name = printable(display_name(path));
    if (errors.empty()) {
      console.out(name + ": ok\n");
      continue;
    }
    console.report(ErrorList(errors), errors.size());
    console.err(cat(name, ": ", counted(std::ssize(errors), "error"), "\n"));
    code = exit_code::bad_input;
  }
  return code;
}

void declare_check(CLI::App& app, Options& o) {
  app.add_option("MODEL", o.arguments, "Model files")->type_name("");
  add_feed_options(app, o);
}

}  // namespace

constinit const Command check_command = {
    "check", "Find all that is wrong in models, without running them", "a model",
    "  tsrun check models/mlp.yaml models/matmul.json\n"
    "  tsrun check models/mlp.yaml --dim N=32",
    [](CLI::App& app) { return invocation<Options>(app, declare_check, check); }};

}  // namespace tsrun::cli
