#include "tools/test/campaign.h"

#include <utility>

#include "core/stopwatch.h"
#include "io/file.h"
#include "kernels/cpu/thread_pool.h"
#include "tools/test/portion.h"
#include "tools/test/rank_workers.h"

namespace tsrun {
namespace {

using Message = Workers::Message;
using Status = CaseResult::Status;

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
      outcome_.tested_models.insert(real_path(message[1]));
      if (running.portion.leads()) outcome_.matched += std::stoll(message[2]);
    } else if (message[0] == "start") {
      result.index = std::stoll(message[1]);
      result.id.name = message[2];
      result.selector = message[3];
      result.is_rewritten = !message[4].empty();
      running.is_in_case = true;
      running.time = {};
    } else if (message[0] == "measures") {
      result.measures = Measures::unpack(std::span(message).subspan(1));
    } else if (message[0] == "later") {
      result = whole_file(running.portion);
      running.is_in_case = false;
    } else {
      const Status success = result.is_rewritten ? Status::Updated : Status::Passed;
      result.status = message.size() > 2 ? Status::Failed : success;
      result.log = message[1];
      for (std::size_t i = 2; i < message.size(); i += 4)
        result.failures.push_back({message[i], message[i + 1], message[i + 2], message[i + 3]});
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
  return {error.message(), error.render(false), error.render(true),
          error.span() ? place_of(error.span()) : ""};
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

  Workers workers(jobs, campaign.timeout, portion_server(campaign, threads));
  if (campaign.ranks != nullptr) return run_on_ranks(campaign, workers, jobs, report);
  Coordinator coordinator(campaign, jobs, std::bind_front(&Workers::add, &workers), report);
  workers.run(campaign.is_interrupted);
  return coordinator.finish();
}

}  // namespace tsrun
