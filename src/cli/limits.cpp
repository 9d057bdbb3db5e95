#include "cli/limits.h"

#include <unistd.h>

#include <cmath>
#include <cstdlib>

#include "cli/command_line.h"
#include "core/byte_count.h"

namespace tsrun::cli {
namespace {

std::optional<std::size_t> memory_limit_of(const Options& options) {
  if (options.memory_limit.empty()) return std::nullopt;
  try {
    return read_byte_count(options.memory_limit);
  } catch (Error& error) {
    error.within("--memory-limit");
    throw;
  }
}

Confinement::Options confinement_of(const Options& options) {
  Confinement::Options confinement{options.confine, options.allowed, options.arguments};
  const char* listed = std::getenv("TSRUN_ALLOW");
  for (const std::string& folder : split(listed != nullptr ? listed : "", ':')) {
    if (!folder.empty()) confinement.allowed.push_back(folder);
  }
  return confinement;
}

void end_process(int /*signal*/, siginfo_t* info, void* /*context*/) {
  const auto& text = *static_cast<const std::string*>(info->si_value.sival_ptr);
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
  _exit(exit_code::run_failed);
}

/// A long kernel or a stalled pipe never looks at the clock, so a signal ends those a little later.
std::optional<timer_t> start_watchdog(double seconds, std::string& last_words) {
  constexpr double grace_seconds = 1;
  struct sigaction action = {};
  action.sa_sigaction = end_process;
  action.sa_flags = SA_SIGINFO;
  sigevent event = {};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGRTMIN;
  event.sigev_value.sival_ptr = &last_words;
  timer_t timer = nullptr;
  if (sigaction(SIGRTMIN, &action, nullptr) != 0 ||
      timer_create(CLOCK_MONOTONIC, &event, &timer) != 0)
    return std::nullopt;
  double whole = 0;
  const double fraction = std::modf(seconds + grace_seconds, &whole);
  const itimerspec once = {{}, {static_cast<time_t>(whole), static_cast<long>(fraction * 1e9)}};
  timer_settime(timer, 0, &once, nullptr);
  return timer;
}

}  // namespace

LimitsInForce::LimitsInForce(const Options& options)
    : confinement_(confinement_of(options)),
      memory_(memory_limit_of(options)),
      time_(options.time_limit) {
  if (options.time_limit == 0) return;
  last_words_ = time_.error().render();
  watchdog_ = start_watchdog(options.time_limit, last_words_);
}

LimitsInForce::~LimitsInForce() {
  if (watchdog_) timer_delete(*watchdog_);
}

}  // namespace tsrun::cli
