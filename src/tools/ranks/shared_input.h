#pragma once

#include <atomic>
#include <thread>

#include "io/descriptor.h"
#include "tools/ranks/ranks.h"

// Only rank 0 has the job's standard input, and a pipe can be read only once. These give the bytes
// to every rank as its own standard input. All ranks must call them.

namespace tsrun {

/// Reads rank 0's to its end first.
void copy_standard_input(Ranks& ranks);

/// Whether every rank finds a regular file of the same size at its `path`.
bool is_file_on_all(Ranks& ranks, const std::string& path);

/// Passes on what rank 0 reads from `path` as it arrives, and no faster than rank 0 uses it.
class InputRelay {
 public:
  InputRelay(Ranks& ranks, const std::string& path);
  ~InputRelay();
  InputRelay(const InputRelay&) = delete;
  InputRelay& operator=(const InputRelay&) = delete;

  /// A reader tells the format from as much as has arrived. So that all ranks judge by the same
  /// bytes, the second block is held back until this is called, or for a moment if it is not.
  void go_on() { may_go_on_ = true; }
  /// Throws if what seemed to be the end was a failure to read.
  void check() const;

 private:
  void run();
  std::string read_block();
  std::string receive_block();
  void deliver(std::string_view block) const;
  bool wait_for(int descriptor, short event) const;

  Ranks& ranks_;
  std::string path_;
  Descriptor source_;  ///< On rank 0.
  int sink_ = -1;      ///< The other end of the new standard input.
  std::atomic<bool> may_go_on_ = false;
  std::atomic<bool> must_stop_ = false;
  std::atomic<int> read_error_ = 0;
  std::thread thread_;
};

}  // namespace tsrun
