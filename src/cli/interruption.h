#pragma once

#include <array>
#include <csignal>

namespace tsrun::cli {

/// While it lives, the first Ctrl-C or SIGTERM is only noted. A second one ends the process.
class Interruption {
 public:
  Interruption() {
    received_ = 0;
    struct sigaction action = {};
    action.sa_handler = [](int number) { received_ = number; };
    action.sa_flags = SA_RESETHAND | SA_RESTART;
    for (std::size_t i = 0; i < signals.size(); ++i) sigaction(signals[i], &action, &earlier_[i]);
  }
  ~Interruption() {
    for (std::size_t i = 0; i < signals.size(); ++i) sigaction(signals[i], &earlier_[i], nullptr);
  }
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

  /// The signal's number, or 0.
  static int received() { return received_; }
  /// For a signal that another rank got.
  static void note(int number) { received_ = number; }

 private:
  static constexpr std::array signals = {SIGINT, SIGTERM};
  static inline volatile std::sig_atomic_t received_ = 0;
  std::array<struct sigaction, signals.size()> earlier_{};
};

}  // namespace tsrun::cli
