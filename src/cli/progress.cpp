#include "cli/progress.h"

#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace tsrun::cli {
namespace {

/// A driver says nothing until it has finished, so another thread shows that time passes.
void show_time(const std::stop_token& stop, const Console& console, const std::string& task) {
  const Stopwatch watch;
  ProgressLine line(console);
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any ended;
  while (!ended.wait_for(lock, stop, std::chrono::milliseconds(500),
                         [&] { return stop.stop_requested(); }))
    line.draw(task, std::nullopt, clock_time(watch.milliseconds() / 1000));
}

}  // namespace

bool ProgressLine::is_due() const {
  return console_.err_columns > 0 && (!was_ever_shown_ || since_drawing_.milliseconds() > 100);
}

void ProgressLine::draw(const std::string& before, std::optional<double> fraction,
                        const std::string& after) {
  // A line that reached the last column would wrap, and could not be drawn over.
  const std::int64_t room = console_.err_columns - 1;
  const std::int64_t width =
      std::clamp<std::int64_t>(room - std::ssize(before) - std::ssize(after) - 4, 5, 30);
  const auto full = static_cast<std::int64_t>(std::clamp(fraction.value_or(0), 0.0, 1.0) *
                                              static_cast<double>(width));
  const std::string bar = cat(" [", std::string(full, '#'), std::string(width - full, '.'), "] ");
  const std::string line = cat(before, fraction ? bar : ", ", after);
  console_.err(cat("\r", line.substr(0, room), "\x1b[K"));
  is_shown_ = was_ever_shown_ = true;
  since_drawing_ = {};
}

void ProgressLine::clear() {
  if (is_shown_) console_.err("\r\x1b[K");
  is_shown_ = false;
}

std::function<void(const std::string&, std::size_t)> compiling_progress(const Console& console) {
  if (console.err_columns == 0) return nullptr;
  return [&console, timer = std::make_shared<std::jthread>()](const std::string& device,
                                                              std::size_t kernels) {
    *timer = kernels == 0
                 ? std::jthread()
                 : std::jthread(show_time, std::cref(console),
                                cat("compiling ", kernels,
                                    kernels == 1 ? " kernel for " : " kernels for ", device));
  };
}

std::string clock_time(double seconds) {
  const std::int64_t whole = std::llround(std::min(seconds, 1e9));
  const auto two_digits = [](std::int64_t n) { return cat(n < 10 ? "0" : "", n); };
  const std::string minutes =
      whole < 3600 ? cat(whole / 60) : cat(whole / 3600, ":", two_digits(whole / 60 % 60));
  return cat(minutes, ":", two_digits(whole % 60));
}

}  // namespace tsrun::cli
