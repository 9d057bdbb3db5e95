#include "tools/test/portion.h"

#include <utility>

#include "core/current_error.h"
#include "core/pattern.h"
#include "tools/ranks/ranks.h"
#include "tools/test/runner.h"
#include "tools/test/update.h"

namespace tsrun {
namespace {

using Message = Workers::Message;

class Server {
 public:
  Server(const Campaign& campaign, int threads)
      : campaign_(campaign), context_({.threads = threads, .tensor_cores = campaign.tensor_cores}) {
    options_ = campaign.session_options([this](std::string_view text) {
      constexpr std::size_t longest_log = std::size_t{1} << 20;
      if (log_.size() < longest_log) log_ += text;
    });
    if (campaign.ranks != nullptr) context_.devices.set_turn(campaign.ranks->seat().on_host);
  }

  void serve(const Portion& portion, const Workers::Send& send) {
    options_.placement.device = campaign_.devices[portion.device];
    try {
      require_device(options_.placement.device, context_.devices);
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
    SuiteRunner runner(suite, context_, options_);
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
      if ((outcome.news.empty() && outcome.bounds.empty()) || !campaign_.updates ||
          !campaign_.updates({suite.path, suite.name_of(i), options_.placement.device})) {
        finish(outcome, send);
        continue;
      }
      send({"later"});
      log_.clear();
      for (const NamedTensor& result : outcome.news) held_bytes += result.tensor.type().bytes();
      updates[i] = {std::move(outcome.news), std::move(outcome.bounds)};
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
      CaseOutcome outcome = runner.run(index);
      if (refusals.contains(index)) outcome.failures.push_back(refusals.at(index));
      finish(outcome, send);
    }
  }

  void finish(const CaseOutcome& outcome, const Workers::Send& send) {
    Message measures = outcome.measures.pack();
    measures.insert(measures.begin(), "measures");
    if (outcome.measures.rows > 0) send(measures);
    send(ending(outcome.failures));
  }

  static Message start(const TestSuite& suite, std::size_t index, bool is_rewritten) {
    return {"start", cat(index), suite.name_of(index), suite.selector_of(index),
            is_rewritten ? "rewritten" : ""};
  }

  Message ending(const std::vector<Error>& errors) {
    Message message = {"end", std::exchange(log_, {})};
    for (const Error& error : errors) {
      const CaseResult::Failure failure = failure_from(error);
      message.insert(message.end(),
                     {failure.message, failure.report, failure.coloured_report, failure.place});
    }
    return message;
  }

  const Campaign& campaign_;
  Context context_;
  SessionOptions options_;
  std::string log_;
};

}  // namespace

Workers::Serve portion_server(const Campaign& campaign, int threads) {
  return [server = std::make_shared<Server>(campaign, threads)](const Message& request,
                                                                const Workers::Send& send) {
    server->serve(Portion::unpack(request), send);
  };
}

}  // namespace tsrun
