#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// The rule that a command never replaces a file that it reads. Every read and every write passes
// through here, so the rule also covers the files that a model names.

namespace tsrun {

/// Why a file is read or written. A file may be replaced in the role in which it was read, as a
/// checkpoint is by a run that resumes from it, but never in the plain one.
enum class FileRole : std::uint8_t {
  Plain,
  Checkpoint,
  Baseline,
  Metrics,
  Exempt,  ///< Neither noted nor checked: the caller sees to it that nothing is lost.
};

/// While it lives, this thread reads and writes in that role.
class InRole {
 public:
  explicit InRole(FileRole role);
  ~InRole();
  InRole(const InRole&) = delete;
  InRole& operator=(const InRole&) = delete;

 private:
  FileRole outer_;
};

/// The rule holds while one of these lives, which is for one command.
class FileLedger {
 public:
  FileLedger();
  ~FileLedger();
  FileLedger(const FileLedger&) = delete;
  FileLedger& operator=(const FileLedger&) = delete;
};

/// Announces that `option` will write to `path`, so that a clash comes up when the file is read,
/// before any work is done. Throws if it has been read already, or if another option writes it.
void reserve_output(std::string_view option, const std::string& path);

/// Throws if the file is reserved.
void note_read(const std::string& path);

/// Throws if writing to `path` would replace an input.
void check_replaceable(const std::string& path);

bool has_read(const std::string& path);
std::size_t count_files_read();

}  // namespace tsrun
