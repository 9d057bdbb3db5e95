#pragma once

#include "runtime/session.h"
#include "tools/test/result.h"

namespace tsrun {

class Ranks;

/// What `tsrun test` is to run, and how.
struct Campaign {
  std::vector<std::string> suites;
  std::vector<std::string> devices;
  std::vector<std::string> filters;  ///< If there are any, one must stand in "PATH: NAME".
  std::string only_case;             ///< A name, or a number from 1.
  std::int64_t shard = 0;
  std::int64_t shards = 1;
  int jobs = 0;     ///< 0 is one for each core.
  int threads = 0;  ///< For each job. 0 shares the cores out.
  TensorCores tensor_cores = TensorCores::Split;
  double timeout = 0;
  /// Whether a case is to get its results as expectations. Without it, none is.
  std::function<bool(const CaseName&)> updates;
  std::function<bool()> is_interrupted = [] { return false; };
  /// If there are several, each has `jobs` workers, and only the first gets results.
  Ranks* ranks = nullptr;
  std::function<void()> on_other_rank_interrupted;
  /// The options for a case, whose messages must go to `log`.
  std::function<SessionOptions(const std::function<void(std::string_view)>& log)> session_options;
};

struct CampaignOutcome {
  std::int64_t matched = 0;             ///< The cases of all shards that passed the filters.
  std::set<std::string> tested_models;  ///< As canonical paths.
};

/// Runs the cases in parallel. `report` gets the results of each file, in the order of the files.
/// After an interruption it gets those that there are. Throws if a device is absent.
CampaignOutcome run_campaign(const Campaign& campaign,
                             const std::function<void(std::vector<CaseResult>)>& report);

CaseResult::Failure failure_from(const Error& error);

}  // namespace tsrun
