// Writing files; declared in file.h and growing_file.h.

#include <fcntl.h>
#include <sys/stat.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <filesystem>

#include "core/error.h"
#include "io/confinement.h"
#include "io/file.h"
#include "io/file_ledger.h"
#include "io/growing_file.h"

namespace tsrun {
namespace {

namespace fs = std::filesystem;

// The functions that write return 0 or an errno value.
using Parts = std::vector<std::string_view>;

int write_parts(int descriptor, const Parts& parts) {
  for (std::string_view part : parts) {
    while (!part.empty()) {
      const ssize_t written = write(descriptor, part.data(), part.size());
      if (written >= 0) part.remove_prefix(written);
      if (written < 0 && errno != EINTR) return errno;
    }
  }
  return 0;
}

int write_in_place(const std::string& path, const Parts& parts) {
  Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  struct stat status = {};
  if (file.get() < 0 || fstat(file.get(), &status) != 0) return errno;
  if (S_ISREG(status.st_mode)) {
    off_t size = 0;
    for (const std::string_view part : parts) size += std::ssize(part);
    // With the room taken first, a full disk costs nothing of the old contents.
    const bool has_room = size == 0 || fallocate(file.get(), FALLOC_FL_KEEP_SIZE, 0, size) == 0;
    if ((!has_room && errno != EOPNOTSUPP) || ftruncate(file.get(), size) != 0) return errno;
  }
  if (const int failure = write_parts(file.get(), parts)) return failure;
  return file.close() ? 0 : errno;
}

/// Where a chain of symbolic links ends, even if nothing is there yet.
fs::path link_target(fs::path path) {
  constexpr int most_links = 40;
  for (int i = 0; i < most_links; ++i) {
    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / target;
  }
  return path;
}

fs::path unused_name(const fs::path& folder) {
  static std::atomic<unsigned> serial = 0;
  // Ranks on several hosts may share a folder, and a process number.
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  return folder / cat(".tsrun-", getpid(), "-", now, "-", serial++, ".tmp");
}

/// A file without a name leaves nothing behind if the process is killed. Negative if the system has
/// no such files, or no way to name one later.
int open_unnamed(const fs::path& folder) {
  if (access("/proc/self/fd", X_OK) != 0) return -1;
  return open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
}

int give_name(int unnamed, const fs::path& name) {
  const std::string handle = cat("/proc/self/fd/", unnamed);
  return linkat(AT_FDCWD, handle.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0 ? 0
                                                                                          : errno;
}

/// `old` describes the file being replaced, if there is one.
int write_and_rename(const fs::path& target, const struct stat* old, const Parts& parts,
                     Flush flush) {
  const fs::path temporary = unused_name(folder_of(target));
  const int unnamed = open_unnamed(folder_of(target));
  Descriptor file(unnamed >= 0
                      ? unnamed
                      : open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file.get() < 0) return errno;
  if (old != nullptr) fchmod(file.get(), old->st_mode & 0777);
  int failure = write_parts(file.get(), parts);
  if (failure == 0 && flush == Flush::ToDisk && fdatasync(file.get()) != 0) failure = errno;
  if (failure == 0 && unnamed >= 0) failure = give_name(unnamed, temporary);
  if (failure == 0 && (!file.close() || rename(temporary.c_str(), target.c_str()) != 0))
    failure = errno;
  if (failure != 0) unlink(temporary.c_str());
  return failure;
}

/// It may be redirected to a regular file, which must not be replaced under the shell.
bool names_open_file(const std::string& path) {
  return path.starts_with("/dev/std") || path.starts_with("/dev/fd/") || path.starts_with("/proc/");
}

/// EBUSY: the file is a mount point, as one shared with a container is.
bool is_irreplaceable(int failure) {
  return failure == EACCES || failure == EPERM || failure == EBUSY;
}

int write_path(const std::string& path, const Parts& parts, Flush flush) {
  if (path == "-" || path == "/dev/stdout") return write_parts(STDOUT_FILENO, parts);
  if (path == "/dev/stderr") return write_parts(STDERR_FILENO, parts);
  if (names_open_file(path)) return write_in_place(path, parts);

  struct stat old = {};
  if (stat(path.c_str(), &old) != 0) {
    return errno == ENOENT ? write_and_rename(link_target(path), nullptr, parts, flush) : errno;
  }
  if (!S_ISREG(old.st_mode)) return write_in_place(path, parts);
  if (access(path.c_str(), W_OK) != 0) return errno;
  const int failure = write_and_rename(link_target(path), &old, parts, flush);
  return is_irreplaceable(failure) ? write_in_place(path, parts) : failure;
}

void check_written(const std::string& path, int failure) {
  if (failure == 0) return;
  std::string cause = system_reason(failure);
  if (failure == ENOENT) cause = cat("there is no folder '", folder_of(path), "'");
  if (failure == EISDIR) cause = "it is a folder";
  throw Error("cannot write ", path == "-" ? "to standard output" : cat("'", path, "'"), ": ",
              cause)
      .as(Error::Kind::Runtime);
}

int failure_unless(bool has_succeeded) { return has_succeeded ? 0 : errno; }

}  // namespace

void write_file(const std::string& path, const std::vector<std::string_view>& parts, Flush flush) {
  if (path != "-") {
    check_links_in_confinement(path);
    check_replaceable(path);
  }
  check_written(path, write_path(path, parts, flush));
}

GrowingFile::GrowingFile(std::string path) : path_(std::move(path)) {
  check_links_in_confinement(path_);
  struct stat old = {};
  const bool exists = stat(path_.c_str(), &old) == 0;
  if (exists && S_ISDIR(old.st_mode)) check_written(path_, EISDIR);
  const std::string target = link_target(path_);
  check_written(path_,
                failure_unless(access((exists ? path_ : folder_of(target)).c_str(), W_OK) == 0));
  const bool is_replaceable = S_ISREG(old.st_mode) && !names_open_file(path_) &&
                              access(folder_of(target).c_str(), W_OK) == 0;
  if (exists && !is_replaceable) return;
  partial_ = target + ".partial";
  reserve_output("the partial output", partial_);
}

void GrowingFile::begin() {
  check_replaceable(partial_.empty() ? path_ : partial_);
  if (partial_.empty()) {
    file_ = Descriptor(open(path_.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC));
  } else {
    unlink(partial_.c_str());  // It might be a link.
    file_ = Descriptor(open(partial_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (struct stat old = {}; has_begun() && stat(path_.c_str(), &old) == 0)
      fchmod(file_.get(), old.st_mode & 0777);
  }
  check_written(path_, failure_unless(has_begun()));
}

void GrowingFile::write(std::string_view text) {
  if (!has_begun()) begin();
  check_written(path_, write_parts(file_.get(), {text}));
}

void GrowingFile::complete() {
  write("");
  check_written(path_, failure_unless(file_.close()));
  if (partial_.empty()) return;
  check_replaceable(path_);
  if (rename(partial_.c_str(), link_target(path_).c_str()) == 0) return;
  const InRole own_file(FileRole::Exempt);
  check_written(
      path_, is_irreplaceable(errno) ? write_in_place(path_, {read_file(partial_).view()}) : errno);
  unlink(partial_.c_str());
}

}  // namespace tsrun
