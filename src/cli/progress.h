#pragma once

#include <optional>

#include "cli/console.h"
#include "core/stopwatch.h"

namespace tsrun::cli {

/// One line on standard error that is drawn again and again, if that is a terminal.
class ProgressLine {
 public:
  explicit ProgressLine(const Console& console) : console_(console) {}
  ~ProgressLine() { clear(); }
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  /// Whether it is time to draw.
  bool is_due() const;
  /// Draws `before`, a bar that is that full (if that is known), and `after`, cut to the terminal's
  /// width.
  void draw(const std::string& before, std::optional<double> fraction, const std::string& after);
  void clear();

 private:
  const Console& console_;
  Stopwatch since_drawing_;
  bool is_shown_ = false;
  bool was_ever_shown_ = false;
};

/// For DeviceOptions::on_compiling: a line with the time so far, once a compilation takes a while.
/// Empty unless standard error is a terminal.
std::function<void(const std::string&, std::size_t)> compiling_progress(const Console& console);

/// "0:07", "1:02:03".
std::string clock_time(double seconds);

}  // namespace tsrun::cli
