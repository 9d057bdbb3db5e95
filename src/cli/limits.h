#pragma once

#include <csignal>
#include <ctime>

#include "cli/options.h"
#include "core/memory_limit.h"
#include "core/time_limit.h"
#include "io/confinement.h"
#include "io/file_ledger.h"

namespace tsrun::cli {

/// While it lives, the rules on reading and replacing files, --memory-limit and --timeout hold.
class LimitsInForce {
 public:
  explicit LimitsInForce(const Options& options);
  ~LimitsInForce();
  LimitsInForce(const LimitsInForce&) = delete;
  LimitsInForce& operator=(const LimitsInForce&) = delete;

 private:
  Confinement confinement_;
  FileLedger ledger_;
  MemoryLimit memory_;
  TimeLimit time_;
  std::optional<timer_t> watchdog_;
  std::string last_words_;
};

}  // namespace tsrun::cli
