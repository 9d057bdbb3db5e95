#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

#include "tools/batch/window.h"

namespace tsrun::batch {

/// Reads the next windows on a second thread, for as long as their rows are there. That thread
/// never waits for input, since it would then hold up the exit after an error.
class ReadAhead {
 public:
  ReadAhead(WindowReader& reader, bool has_thread) : reader_(reader), has_thread_(has_thread) {}

  RowWindow next();

 private:
  void read_on(const std::stop_token& stop);

  WindowReader& reader_;
  bool has_thread_;
  bool is_reading_ = false;  ///< The next window comes from the thread.
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::future<RowWindow>> windows_;
  std::jthread thread_;
};

}  // namespace tsrun::batch
