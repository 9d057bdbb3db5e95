#include <filesystem>
#include <set>

#include "cli/commands.h"
#include "cli/setup.h"
#include "core/file.h"
#include "testing/discovery.h"
#include "testing/known_failures.h"
#include "testing/runner.h"

namespace tsrun::cli {
namespace {

class TestRun {
 public:
  TestRun(const Options& options, const Console& console)
      : options_(options),
        console_(console),
        devices_(device_options(options)),
        session_(session_options(options, console)) {
    require_device(options.device, devices_);
    if (!options.known_failures.empty())
      known_ = KnownFailures(read_source(options.known_failures));
  }

  void run_file(const std::string& path) {
    try {
      const TestSuite suite = read_suite(path);
      if (suite.size() == 0) return;
      tested_models_.insert(std::filesystem::weakly_canonical(suite.model_path));
      SuiteRunner runner(suite, devices_, session_);
      for (std::size_t i = 0; i < suite.size(); ++i)
        record({path, suite.name_of(i), options_.device}, runner.run(i));
    } catch (const Error& error) {
      record({path}, errors_in(error));
    }
  }

  void require_case(const std::string& path) {
    if (is_test_file(path) || tested_models_.contains(std::filesystem::weakly_canonical(path)))
      return;
    record({path}, {Error("the model has no case")
                        .in_file(path)
                        .hint("add `tests` to it, or write a NAME.test.json")});
  }

  int finish() const {
    if (passed_ + failed_ + known_failed_ == 0) {
      throw Error("no case was found in ", join_some(options_.arguments))
          .hint(
              "cases stand under `tests` in a model, or in a file named NAME.test.json or "
              "NAME.test.yaml");
    }
    console_.out(cat(passed_, " passed, ", failed_, " failed",
                     known_failed_ > 0 ? cat(", ", known_failed_, " known to fail") : "", "\n"));
    return failed_ == 0 ? exit_code::success : exit_code::test_failed;
  }

 private:
  void record(const CaseName& case_name, std::vector<Error> failures) {
    const std::string name = case_name.text();
    if (const auto* entry = known_.find(case_name)) {
      if (!failures.empty()) {
        ++known_failed_;
        return;
      }
      failures = {Error("this case passes, so it is no known failure").at(entry->span)};
    }
    ++(failures.empty() ? passed_ : failed_);
    if (failures.empty() && !options_.verbose) return;
    std::string text = cat(failures.empty() ? "ok   " : "FAIL ", printable(name), "\n");
    for (const Error& failure : failures) text += failure.render(console_.colours_out);
    console_.out(failures.empty() ? text : text + "\n");
  }

  const Options& options_;
  const Console& console_;
  DeviceCatalog devices_;
  SessionOptions session_;
  std::set<std::filesystem::path> tested_models_;
  std::int64_t passed_ = 0;
  std::int64_t failed_ = 0;
  std::int64_t known_failed_ = 0;
  KnownFailures known_;
};

}  // namespace

int test(const Options& options, const Console& console) {
  FoundFiles files;
  for (const std::string& path : options.arguments) find_test_files(path, files);
  TestRun run(options, console);
  for (const std::string& path : files.suites) run.run_file(path);
  if (options.require_tests) {
    for (const std::string& path : files.models) run.require_case(path);
  }
  return run.finish();
}

}  // namespace tsrun::cli
