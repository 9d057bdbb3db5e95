#pragma once

#include <array>
#include <string>
#include <vector>

namespace tsrun {

/// Another program, which reads a text and writes two.
class ChildProcess {
 public:
  /// The first word is looked up on the PATH.
  ChildProcess(std::vector<std::string> command, std::string_view input);
  /// Ends it, if it still runs.
  ~ChildProcess();
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  /// The errno that kept it from starting, or 0.
  int fault() const { return fault_; }
  /// Waits for it to end, and gives whether it did so with status 0.
  bool succeeds();
  std::string output() const { return text_of(1); }
  std::string errors() const { return text_of(2); }

 private:
  std::string text_of(int stream) const;

  /// Files in memory. Unlike pipes they never fill up, so nobody waits for the other.
  std::array<int, 3> streams_ = {-1, -1, -1};
  int process_ = 0;
  int fault_ = 0;
};

}  // namespace tsrun
