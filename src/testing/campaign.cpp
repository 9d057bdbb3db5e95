#include "testing/campaign.h"

#include <filesystem>
#include <utility>

#include "core/current_error.h"
#include "core/pattern.h"
#include "core/stopwatch.h"
#include "kernels/cpu/thread_pool.h"
#include "testing/rank_workers.h"
#include "testing/runner.h"
#include "testing/update.h"
#include "testing/workers.h"

namespace tsrun {
namespace {

using Message = Workers::Message;
using Status = CaseResult::Status;

/// Every `stride`th case of one file on one device, from `first` on.
struct Portion {
  std::int64_t suite;
  std::int64_t device;
  std::int64_t first;
  std::int64_t stride;
  std::set<std::int64_t> done;  ///< By a worker that was then lost.

  /// Whether it speaks for the file as a whole.
  bool leads() const { return first == 0 && done.empty(); }

  Message pack() const {
    Message message = {cat(suite), cat(device), cat(first), cat(stride)};
    for (const std::int64_t index : done) message.push_back(cat(index));
    return message;
  }
  static Portion unpack(const Message& m) {
    Portion portion{std::stoll(m[0]), std::stoll(m[1]), std::stoll(m[2]), std::stoll(m[3])};
    for (std::size_t i = 4; i < m.size(); ++i) portion.done.insert(std::stoll(m[i]));
    return portion;
  }
};

/// A worker's side. The first part of each message that it sends says what the others are:
///     refusal  the error, for a device that is absent
///     suite    the model, and how many cases pass the filters
///     start    the case's index, name and selector, and whether it has been rewritten
///     later    nothing: the case starts again once it is rewritten
///     end      its log, and then three parts for each failure
class Server {
 public:
  Server(const Campaign& campaign, int threads)
      : campaign_(campaign), devices_({.threads = threads, .tensor_cores = campaign.tensor_cores}) {
    options_ = campaign.session_options([this](std::string_view text) {
      constexpr std::size_t longest_log = std::size_t{1} << 20;
      if (log_.size() < longest_log) log_ += text;
    });
    if (campaign.ranks != nullptr) devices_.set_turn(campaign.ranks->seat().on_host);
  }

  void serve(const Portion& portion, const Workers::Send& send) {
    options_.placement.device = campaign_.devices[portion.device];
    try {
      require_device(options_.placement.device, devices_);
    } catch (const Error& error) {
      Message refusal = {"refusal", error.message()};
      refusal.insert(refusal.end(), error.hints().begin(), error.hints().end());
      return send(refusal);
    }
    try {
      run_cases(portion, send);
    } catch (const std::exception&) {
      if (portion.leads() && is_in_shard(portion, 0)) send(ending(errors_in(current_error())));
    }
  }

 private:
  bool is_in_shard(const Portion& portion, std::int64_t index) const {
    return (portion.suite + index) % campaign_.shards == campaign_.shard;
  }

  bool is_wanted(const TestSuite& suite, std::size_t index) const {
    if (!campaign_.only_case.empty() && suite.find(campaign_.only_case) != index) return false;
    const auto matches = [&](const std::string& filter) {
      return matches_pattern(cat("*", filter, "*"),
                             CaseName{suite.path, suite.name_of(index)}.text());
    };
    return campaign_.filters.empty() || std::ranges::any_of(campaign_.filters, matches);
  }

  void run_cases(const Portion& portion, const Workers::Send& send) {
    TestSuite suite = read_suite(campaign_.suites[portion.suite]);
    if (suite.size() == 0) return;
    std::vector<std::int64_t> wanted;
    for (std::size_t i = 0; i < suite.size(); ++i) {
      if (is_wanted(suite, i)) wanted.push_back(static_cast<std::int64_t>(i));
    }
    send({"suite", suite.model_path, cat(wanted.size())});
    SuiteRunner runner(suite, devices_, options_);
    // A file is rewritten once for all its cases, unless their results would fill the memory.
    constexpr std::size_t most_held_bytes = std::size_t{256} << 20;
    Updates updates;
    std::size_t held_bytes = 0;
    for (const std::int64_t i : wanted) {
      if (i % portion.stride != portion.first || portion.done.contains(i) ||
          !is_in_shard(portion, i))
        continue;
      send(start(suite, i, false));
      CaseOutcome outcome = runner.run(i);
      if (outcome.news.empty() || !campaign_.updates ||
          !campaign_.updates({suite.path, suite.name_of(i), options_.placement.device})) {
        send(ending(outcome.failures));
        continue;
      }
      send({"later"});
      log_.clear();
      for (const NamedTensor& result : outcome.news) held_bytes += result.tensor.type().bytes();
      updates[i] = std::move(outcome.news);
      if (held_bytes < most_held_bytes) continue;
      update(suite, std::exchange(updates, {}), runner, send);
      held_bytes = 0;
    }
    if (!updates.empty()) update(suite, updates, runner, send);
  }

  /// Rewrites the cases, and runs them again.
  void update(TestSuite& suite, const Updates& updates, SuiteRunner& runner,
              const Workers::Send& send) {
    std::map<std::size_t, Error> refusals;
    try {
      refusals = record_results(suite, updates);
    } catch (const std::exception&) {
      for (const auto& [index, results] : updates) refusals.emplace(index, current_error());
    }
    for (const auto& [index, results] : updates) {
      send(start(suite, index, !refusals.contains(index)));
      std::vector<Error> failures = runner.run(index).failures;
      if (refusals.contains(index)) failures.push_back(refusals.at(index));
      send(ending(failures));
    }
  }

  static Message start(const TestSuite& suite, std::size_t index, bool is_rewritten) {
    return {"start", cat(index), suite.name_of(index), suite.selector_of(index),
            is_rewritten ? "rewritten" : ""};
  }

  Message ending(const std::vector<Error>& errors) {
    Message message = {"end", std::exchange(log_, {})};
    for (const Error& error : errors) {
      const CaseResult::Failure failure = failure_from(error);
      message.insert(message.end(), {failure.message, failure.report, failure.coloured_report});
    }
    return message;
  }

  const Campaign& campaign_;
  DeviceCatalog devices_;
  SessionOptions options_;
  std::string log_;
};

/// Of a file and a device.
std::int64_t count_pairs(const Campaign& campaign) {
  return std::ssize(campaign.suites) * std::ssize(campaign.devices);
}

/// The parent's side: hands out the portions, and puts the results in order.
class Coordinator {
 public:
  using Report = std::function<void(std::vector<CaseResult>)>;
  using HandOut = std::function<void(Workers::Job)>;

  /// Hands out enough portions for that many workers.
  Coordinator(const Campaign& campaign, int workers, HandOut hand_out, const Report& report)
      : campaign_(campaign),
        hand_out_(std::move(hand_out)),
        report_(report),
        files_(campaign.suites.size()) {
    // A few files are shared out case by case, unless they are being rewritten.
    const bool splits = !campaign.updates && campaign.only_case.empty();
    const std::int64_t stride = splits ? divide_up(workers, count_pairs(campaign)) : 1;
    for (std::int64_t suite = 0; suite < std::ssize(campaign.suites); ++suite) {
      for (std::int64_t device = 0; device < std::ssize(campaign.devices); ++device) {
        for (std::int64_t first = 0; first < stride; ++first) add({suite, device, first, stride});
      }
    }
  }

  /// Reports the files that an interruption left open.
  CampaignOutcome finish() {
    while (reported_ < files_.size()) report_(in_order(std::move(files_[reported_++])));
    return outcome_;
  }

 private:
  struct Running {
    Portion portion;
    CaseResult result;
    bool is_in_case = false;
    Stopwatch time;
  };
  struct File {
    std::vector<std::pair<std::int64_t, CaseResult>> results;  ///< Each with its device's number.
    int open_portions = 0;
  };

  void add(const Portion& portion) {
    ++files_[portion.suite].open_portions;
    const auto running = std::make_shared<Running>(Running{portion, whole_file(portion)});
    hand_out_({portion.pack(), [this, running](const Message& m) { hear(*running, m); },
               [this, running](const std::string& loss) { end(*running, loss); }});
  }

  CaseResult whole_file(const Portion& portion) const {
    return {{campaign_.suites[portion.suite], "", campaign_.devices[portion.device]}};
  }

  void hear(Running& running, const Message& message) {
    CaseResult& result = running.result;
    if (message[0] == "refusal") {
      Error error(message[1]);
      for (std::size_t i = 2; i < message.size(); ++i) error.hint(message[i]);
      throw Error(error);
    }
    if (message[0] == "suite") {
      std::error_code ignored;
      outcome_.tested_models.insert(std::filesystem::weakly_canonical(message[1], ignored));
      if (running.portion.leads()) outcome_.matched += std::stoll(message[2]);
    } else if (message[0] == "start") {
      result.index = std::stoll(message[1]);
      result.id.name = message[2];
      result.selector = message[3];
      result.is_rewritten = !message[4].empty();
      running.is_in_case = true;
      running.time = {};
    } else if (message[0] == "later") {
      result = whole_file(running.portion);
      running.is_in_case = false;
    } else {
      const Status success = result.is_rewritten ? Status::Updated : Status::Passed;
      result.status = message.size() > 2 ? Status::Failed : success;
      result.log = message[1];
      for (std::size_t i = 2; i < message.size(); i += 3)
        result.failures.push_back({message[i], message[i + 1], message[i + 2]});
      keep(running);
    }
  }

  void keep(Running& running) {
    if (running.is_in_case) {
      running.result.seconds = running.time.milliseconds() / 1000;
      running.portion.done.insert(running.result.index);
    }
    files_[running.portion.suite].results.emplace_back(
        running.portion.device, std::exchange(running.result, whole_file(running.portion)));
    running.is_in_case = false;
  }

  void end(Running& running, const std::string& loss) {
    if (!loss.empty()) {
      const bool can_go_on = running.is_in_case;
      running.result.status = Status::Failed;
      running.result.failures = {failure_from(Error(loss).in_file(running.result.id.path))};
      keep(running);
      if (can_go_on) add(running.portion);
    }
    --files_[running.portion.suite].open_portions;
    while (reported_ < files_.size() && files_[reported_].open_portions == 0)
      report_(in_order(std::move(files_[reported_++])));
  }

  static std::vector<CaseResult> in_order(File file) {
    std::ranges::sort(file.results, {},
                      [](const auto& entry) { return std::pair(entry.second.index, entry.first); });
    std::vector<CaseResult> results;
    results.reserve(file.results.size());
    for (auto& [device, result] : file.results) results.push_back(std::move(result));
    return results;
  }

  const Campaign& campaign_;
  HandOut hand_out_;
  const Report& report_;
  std::vector<File> files_;
  std::size_t reported_ = 0;
  CampaignOutcome outcome_;
};

CampaignOutcome run_on_ranks(const Campaign& campaign, Workers& own, int jobs,
                             const Coordinator::Report& report) {
  RankWorkers workers(*campaign.ranks, own, jobs, campaign.is_interrupted);
  if (!campaign.ranks->leads()) {
    workers.follow();
    return {};
  }
  Coordinator coordinator(campaign, workers.count(), std::bind_front(&RankWorkers::add, &workers),
                          report);
  workers.lead(campaign.on_other_rank_interrupted);
  return coordinator.finish();
}

}  // namespace

CaseResult::Failure failure_from(const Error& error) {
  return {error.message(), error.render(false), error.render(true)};
}

CampaignOutcome run_campaign(const Campaign& campaign,
                             const std::function<void(std::vector<CaseResult>)>& report) {
  // Each worker has an OpenCL context of its own, which takes much of a GPU's memory.
  constexpr int most_on_a_gpu = 4;
  const int cores =
      campaign.ranks != nullptr ? campaign.ranks->seat().threads : cpu::available_threads();
  const bool names_gpu = std::ranges::any_of(campaign.devices, [](const std::string& spec) {
    return lower_case(spec).find("gpu") != std::string::npos;
  });
  const int jobs = campaign.jobs > 0 ? campaign.jobs
                   : names_gpu       ? std::min(cores, most_on_a_gpu)
                                     : cores;
  const std::int64_t pairs = count_pairs(campaign);
  if (pairs == 0) return {};
  const int threads =
      campaign.threads > 0
          ? campaign.threads
          : std::max(cores / static_cast<int>(std::min<std::int64_t>(jobs, pairs)), 1);

  Server server(campaign, threads);
  Workers workers(jobs, campaign.timeout, [&](const Message& request, const Workers::Send& send) {
    server.serve(Portion::unpack(request), send);
  });
  if (campaign.ranks != nullptr) return run_on_ranks(campaign, workers, jobs, report);
  Coordinator coordinator(campaign, jobs, std::bind_front(&Workers::add, &workers), report);
  workers.run(campaign.is_interrupted);
  return coordinator.finish();
}

}  // namespace tsrun
