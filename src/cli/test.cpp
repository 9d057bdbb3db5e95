#include <CLI/CLI.hpp>
#include <filesystem>
#include <set>

#include "cli/command.h"
#include "cli/first_test.h"
#include "cli/interruption.h"
#include "cli/outputs.h"
#include "cli/progress.h"
#include "cli/rank_setup.h"
#include "cli/setup.h"
#include "cli/shared_options.h"
#include "cli/shell_words.h"
#include "core/current_error.h"
#include "io/confinement.h"
#include "io/file.h"
#include "tools/ranks/packing.h"
#include "tools/ranks/ranks.h"
#include "tools/report/page.h"
#include "tools/test/campaign.h"
#include "tools/test/cases.h"
#include "tools/test/discovery.h"
#include "tools/test/known_failures.h"
#include "tools/test/reports.h"

namespace tsrun::cli {
namespace {

struct TestArguments : Options {
  std::vector<std::string> devices;
  std::vector<std::string> filters;
  std::string only_case;
  std::string shard;
  int jobs = 0;
  double timeout = 600;  ///< For each case.
  bool update = false;
  std::string junit;
  std::string report;
  bool require_tests = false;
  std::string known_failures;
  bool verbose = false;
};

using Status = CaseResult::Status;

Campaign campaign_for(const TestArguments& options, const FoundFiles& files, Ranks* ranks) {
  const Shard shard = read_shard(options.shard);
  return {.suites = files.suites,
          .devices = options.devices.empty() ? std::vector<std::string>{"auto"} : options.devices,
          .filters = options.filters,
          .only_case = options.only_case,
          .shard = shard.index,
          .shards = shard.count,
          .jobs = options.jobs,
          .threads = options.threads,
          .tensor_cores = options.tensor_cores,
          .timeout = options.timeout,
          .is_interrupted = [] { return Interruption::received() != 0; },
          .ranks = ranks,
          .on_other_rank_interrupted = [] { Interruption::note(SIGTERM); },
          .session_options =
              [&options](const std::function<void(std::string_view)>& log) {
                return session_options(options, Console{.err = log});
              }};
}

/// The model that a file has cases for, or "".
std::string model_tested_by(const std::string& path) {
  try {
    const TestSuite suite = read_suite(path);
    return suite.size() > 0 ? real_path(suite.model_path) : "";
  } catch (const Error&) {
    return "";
  }
}

/// Its other faults are for `tsrun check`, and it may be some other document with `nodes`.
void require_its_files(const std::string& model) {
  try {
    require_valid(read_model(model));
  } catch (const Error& error) {
    if (std::ranges::count(errors_in(error), Error::Kind::Missing, &Error::kind) > 0) throw;
  }
}

bool is_empty_suite(const std::string& path) {
  try {
    return read_suite(path).size() == 0;
  } catch (const Error&) {
    return false;  // Another shard reports that.
  }
}

bool has_untested_model(const FoundFiles& files) {
  std::set<std::string> tested;
  for (const std::string& path : files.suites) tested.insert(model_tested_by(path));
  return std::ranges::any_of(
      files.models, [&](const std::string& path) { return !tested.contains(real_path(path)); });
}

bool takes_all_cases(const TestArguments& options) {
  return options.filters.empty() && options.only_case.empty();
}

void check_test_usage(const TestArguments& options, const FoundFiles& files) {
  if (options.update && options.devices.size() > 1)
    throw Error("--update records the results of one device, not of ", options.devices.size());
  const bool describes_case = !options.feeds.empty() || !options.feed_files.empty() ||
                              !options.dimensions.empty() || !options.fetches.empty() ||
                              !options.run_first.empty() || !options.restore.empty() ||
                              options.seed;
  if (describes_case &&
      (!options.update || !takes_all_cases(options) || !has_untested_model(files))) {
    throw Error("feeds, fetches, seeds and checkpoints belong in the cases")
        .hint("with --update, these options describe the first case of a model that has none");
  }
}

class TestRun {
 public:
  TestRun(const TestArguments& options, const Console& console, const FoundFiles& files)
      : options_(options),
        console_(console),
        files_(files),
        campaign_(campaign_for(options, files, console.ranks)),
        progress_(console) {
    if (!options.known_failures.empty())
      known_ = KnownFailures(read_source(options.known_failures));
    if (options.update)
      campaign_.updates = [this](const CaseName& name) { return known_.find(name) == nullptr; };
  }

  int run() {
    const CampaignOutcome outcome = run_cases();
    if (follows(console_)) return exit_code::success;
    if (const int signal = Interruption::received(); signal != 0) {
      console_.err("tsrun: interrupted; the report lacks the cases that had not run\n");
      finish();
      return exit_code::after_signal + signal;
    }
    if (takes_all_cases(options_) && campaign_.shard == 0) {
      for (const auto& [path, error] : files_.refused)
        record(failed({.id = {path, "", campaign_.devices[0]}}, error));
      for (const std::string& path : files_.models) {
        if (!outcome.tested_models.contains(real_path(path))) attend_to_untested(path);
      }
    }
    // A shard may well be empty.
    if (results_.empty() && outcome.matched == 0 &&
        (campaign_.shards == 1 || files_.suites.empty() || !outcome.tested_models.empty()))
      throw no_case(!outcome.tested_models.empty());
    if (takes_all_cases(options_) && campaign_.shard == 0) fail_empty_test_files();
    if (takes_all_cases(options_) && campaign_.shards == 1) warn_of_idle_entries();
    return finish();
  }

 private:
  CampaignOutcome run_cases() {
    const Interruption interruption;
    std::size_t finished = 0;
    CampaignOutcome outcome = run_campaign(campaign_, [&](std::vector<CaseResult> results) {
      for (CaseResult& result : results) {
        result.command = command_for(result);
        record(std::move(result));
      }
      ++finished;
      if (progress_.is_due()) {
        progress_.draw("testing",
                       static_cast<double>(finished) / static_cast<double>(files_.suites.size()),
                       summary_of(results_));
      }
    });
    progress_.clear();
    return outcome;
  }

  void warn(const Error& error) const {
    constexpr std::string_view label = "error: ";
    std::string text = error.render();
    console_.err(text.replace(text.find(label), label.size(), "warning: "));
  }

  void warn_of_idle_entries() const {
    constexpr std::size_t most = 5;
    const std::vector<const KnownFailures::Entry*> idle = known_.unmatched(results_);
    for (std::size_t i = 0; i < std::min(idle.size(), most); ++i)
      warn(Error("this known failure matches no case").at(idle[i]->span));
    if (idle.size() > most) warn(Error("nor do ", idle.size() - most, " more"));
  }

  static CaseResult failed(CaseResult result, const Error& cause) {
    result.status = Status::Failed;
    for (const Error& error : errors_in(cause)) result.failures.push_back(failure_from(error));
    return result;
  }

  void fail_empty_test_files() {
    std::set<std::string> reported;
    for (const CaseResult& result : results_) reported.insert(result.id.path);
    for (const std::string& path : files_.suites) {
      if (!is_test_file(path) || reported.contains(path) || !is_empty_suite(path)) continue;
      record(failed({.id = {path, "", campaign_.devices[0]}},
                    Error("this test file has no case").in_file(path)));
    }
  }

  /// One that cannot be read always fails, since it may well hold cases.
  void attend_to_untested(const std::string& path) {
    const auto is_about_it = [&](const CaseResult& result) { return result.id.path == path; };
    if (std::ranges::any_of(results_, is_about_it)) return;  // It has failed as a whole.
    CaseResult result{.id = {path, "", campaign_.devices[0]}, .status = Status::Updated};
    try {
      if (!options_.update || !campaign_.updates(result.id)) {
        if (files_.doubtful.contains(path)) require_valid(read_model(path));
        require_its_files(path);
        if (!options_.update && !options_.require_tests) return;
        throw Error("the model has no case")
            .in_file(path)
            .hint("write one with: ", shell_command({console_.program, "test", "--update", path}));
      }
      TestArguments settings = options_;
      settings.device = campaign_.devices[0];
      result.id.path = write_first_test(path, settings, console_);
      result.is_rewritten = true;
    } catch (const std::exception&) {
      return record(failed(std::move(result), current_error()));
    }
    record(std::move(result));
  }

  Error no_case(bool is_filtered) const {
    if (is_filtered)
      return Error("no case in ", join_some(options_.arguments),
                   " is chosen by --filter or --case");
    return Error("no case was found in ", join_some(options_.arguments))
        .hint(
            "cases stand under `tests` in a model, or in a file named NAME.test.json or "
            "NAME.test.yaml")
        .hint("--update writes a first one for each model");
  }

  std::string command_for(const CaseResult& result) const {
    const std::string& path = result.id.path;
    std::vector<std::string> words = {console_.program, "test",
                                      path.starts_with('-') ? "./" + path : path};
    if (!result.selector.empty()) words.insert(words.end(), {"--case", result.selector});
    words.insert(words.end(), {"--device", result.id.device});
    if (options_.no_optimize) words.emplace_back("--no-optimize");
    if (options_.tensor_cores != TensorCores::Split)
      words.emplace_back(options_.tensor_cores == TensorCores::Off ? "--tensor-cores=off"
                                                                   : "--tensor-cores=tf32");
    if (options_.strict_placement) words.emplace_back("--strict-placement");
    if (options_.timeout != TestArguments().timeout)
      words.insert(words.end(), {"--timeout", cat(options_.timeout)});
    if (!options_.confine.empty()) words.insert(words.end(), {"--confine", options_.confine});
    for (const std::string& folder : options_.allowed)
      words.insert(words.end(), {"--allow", folder});
    if (const std::string folder = folder_to_allow_for(path); !folder.empty())
      words.insert(words.end(), {"--allow", folder});
    if (!options_.memory_limit.empty())
      words.insert(words.end(), {"--memory-limit", options_.memory_limit});
    return shell_command(words);
  }

  void record(CaseResult result) {
    if (const KnownFailures::Entry* entry = known_.find(result.id)) {
      result.reason = entry->reason;
      result.status = result.failures.empty() ? Status::Failed : Status::KnownToFail;
      if (result.failures.empty()) {
        result.command.clear();
        result.failures = {failure_from(Error("this case passes, but is listed as a known failure")
                                            .at(entry->span)
                                            .hint("take it off the list"))};
      }
    }
    const bool is_shown = options_.format == "text" &&
                          (options_.verbose || result.measures.rows > 0 ||
                           result.status == Status::Failed || result.status == Status::Updated);
    if (is_shown || !result.log.empty()) progress_.clear();
    print_log(result.log);
    if (is_shown) console_.out(to_text(result, campaign_.devices.size() > 1, console_.colours_out));
    if (const std::string lines = annotations_for(result); !lines.empty()) console_.err(lines);
    results_.push_back(std::move(result));
  }

  /// Each worker warns once of an absent device, and so should the whole run.
  void print_log(const std::string& log) {
    constexpr std::string_view warning = ": warning: there is no device";
    std::vector<std::string> lines = split(log, '\n');
    std::erase_if(lines, [&](const std::string& line) {
      const std::size_t at = line.find(warning);
      return at != std::string::npos && !warned_.insert(line.substr(at)).second;
    });
    if (!log.empty()) console_.err(join(lines, "\n"));
  }

  int finish() const {
    console_.out(options_.format == "json" ? to_json(results_) : summary_of(results_) + "\n");
    if (!options_.junit.empty()) write_file(options_.junit, {to_junit(results_)});
    if (!options_.report.empty()) write_report(results_, options_.report);
    const bool has_failed = std::ranges::count(results_, Status::Failed, &CaseResult::status) > 0;
    return has_failed ? exit_code::test_failed : exit_code::success;
  }

  const TestArguments& options_;
  const Console& console_;
  const FoundFiles& files_;
  Campaign campaign_;
  KnownFailures known_;
  ProgressLine progress_;
  std::set<std::string> warned_;
  std::vector<CaseResult> results_;
};

int test(const TestArguments& options, const Console& console) {
  FoundFiles files;
  if (!follows(console)) {
    reserve_file("--junit", options.junit);
    require_extension(options.junit, "--junit writes XML", {".xml"});
    reserve_file("--report", options.report);
    Page::check_name(options.report);
    for (const std::string& path : options.arguments) find_test_files(path, files);
    check_test_usage(options, files);
  }
  // Jobs name files by their place in this list.
  if (console.ranks != nullptr) files.suites = unpack(console.ranks->gather(pack(files.suites))[0]);
  return TestRun(options, console, files).run();
}

void add_test_options(CLI::App& app, TestArguments& o) {
  app.add_option("--junit", o.junit, "Also write a JUnit XML report")->type_name("FILE");
  app.add_option("--report", o.report, "Also write a summary as .md or .html")->type_name("FILE");
  app.add_flag("-v,--verbose", o.verbose, "Also list the cases that pass");
  add_repeatable(app, "--filter", o.filters, "TEXT",
                 "Only cases with this in 'PATH: NAME'; * is any text");
  app.add_option("--case", o.only_case, "Only the case of that name or number")->type_name("NAME");
  app.add_option("--shard", o.shard, "Only the Ith of N equal parts, from 1")->type_name("I/N");
  app.add_option("-j,--jobs", o.jobs, "Cases to run at once (default: one for each core)")
      ->type_name("N")
      ->check(CLI::Range(1, 1024).description(""));
  app.add_option("--timeout", o.timeout, "The time limit for each case (default: 600); 0 is none")
      ->type_name("SECONDS")
      ->check(CLI::Range(0.0, 1e9).description(""));
  app.add_option("--known-failures", o.known_failures, "A list of cases that must fail")
      ->type_name("FILE");
  app.add_flag("--require-tests", o.require_tests, "Fail for a model without a case");
  app.add_flag("--update", o.update,
               "Record the results as expected, or write a model's first case");
  add_device_options(app, o, &o.devices);
  const std::string group = "A first case";
  add_feed_options(app, o, group);
  add_run_options(app, o, group);
  app.add_option("--restore", o.restore, "Take the variables from a checkpoint")
      ->type_name("FILE")
      ->group(group);
  add_implied_random_feeds(app, o, group);
}

void declare_test(CLI::App& app, TestArguments& o) {
  app.add_option("PATH", o.arguments, "Models, test files, and folders to search")->type_name("");
  add_format(app, o, {"text", "json"});
  add_test_options(app, o);
}

}  // namespace

constinit const Command test_command = {
    "test", "Run the cases in models and test files", "a file or a folder",
    "  tsrun test models\n"
    "  tsrun test models/mlp.yaml -d cpu -d opencl --filter sample --verbose\n"
    "  tsrun test models --shard 1/2 --require-tests --junit report.xml",
    [](CLI::App& app) { return invocation<TestArguments>(app, declare_test, test); }};

}  // namespace tsrun::cli
