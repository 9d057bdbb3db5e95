#include "tools/batch/read_ahead.h"

namespace tsrun::batch {
namespace {

/// More than one, so that neither thread stands still when the other has a slow turn.
constexpr std::size_t most_windows_ahead = 3;

bool is_followed_at_once(const RowWindow& window) { return !window.is_last && !window.must_wait; }

}  // namespace

RowWindow ReadAhead::next() {
  if (!is_reading_) {
    RowWindow window = reader_.read();
    try {
      if (has_thread_ && is_followed_at_once(window)) {
        thread_ = std::jthread([this](const std::stop_token& stop) { read_on(stop); });
        is_reading_ = true;
      }
    } catch (const std::system_error&) {
      has_thread_ = false;
    }
    return window;
  }
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !windows_.empty(); });
  std::future<RowWindow> first = std::move(windows_.front());
  windows_.pop_front();
  lock.unlock();
  changed_.notify_all();
  RowWindow window = first.get();
  if (window.uploads.valid()) window.uploads.wait();
  is_reading_ = is_followed_at_once(window);
  return window;
}

void ReadAhead::read_on(const std::stop_token& stop) {
  for (bool goes_on = true; goes_on && !stop.stop_requested();) {
    goes_on = false;
    std::packaged_task<RowWindow()> read([&] {
      RowWindow window = reader_.read();
      reader_.upload_early(window);
      goes_on = is_followed_at_once(window);
      return window;
    });
    read();
    std::unique_lock lock(mutex_);
    windows_.push_back(read.get_future());
    changed_.notify_all();
    if (goes_on) changed_.wait(lock, stop, [&] { return windows_.size() < most_windows_ahead; });
  }
}

}  // namespace tsrun::batch
