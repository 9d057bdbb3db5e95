#include "core/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <utility>

#include "core/confinement.h"
#include "core/error.h"
#include "core/memory.h"

namespace tsrun {
namespace {

struct Unmap {
  std::size_t size;
  void operator()(std::byte* start) const { munmap(start, size); }
};

namespace fs = std::filesystem;

/// Below this size a copy is cheaper than setting up a mapping.
constexpr std::size_t smallest_mapped = std::size_t{256} << 10;

/// An open file, closed at the end of its scope. Negative if opening failed.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  int get() const { return number_; }
  /// Some file systems report a failed write only now.
  bool close() { return ::close(std::exchange(number_, -1)) == 0; }

 private:
  int number_;
};

std::string reason(int code) {
  // Unlike strerror, this is never translated.
  const char* text = strerrordesc_np(code);
  return text != nullptr ? lower_case(text) : cat("system error ", code);
}

fs::path folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

std::string near_name_hint(const fs::path& path) {
  std::error_code failure;
  fs::directory_iterator entry(folder_of(path), failure);
  if (failure) return cat("there is no folder '", folder_of(path).string(), "'");
  std::vector<std::string> names;
  for (; entry != fs::directory_iterator(); entry.increment(failure)) {
    names.push_back(entry->path().filename());
  }
  std::ranges::sort(names);
  auto near = closest(path.filename().string(), names);
  for (const std::string& name : names) {
    const fs::path stem = fs::path(name).stem();
    const bool other_extension = stem == path.stem() || stem == path.filename();
    if (!near && other_extension && name != path.filename()) near = name;
  }
  return near ? cat("did you mean '", (path.parent_path() / *near).string(), "'?") : "";
}

Error read_failure(const std::string& path, int code) {
  const std::string subject = cat("cannot read '", display_name(path), "': ");
  if (code == ENOENT || code == ENOTDIR) {
    return Error(subject, "no such file").as(Error::Kind::Missing).hint(near_name_hint(path));
  }
  return Error(subject, code == EISDIR ? "it is a folder, not a file" : reason(code));
}

Bytes read_to_end(int descriptor, std::size_t expected, const std::string& path) {
  // The spare room lets the read that finds the end happen without growing.
  std::size_t capacity = expected + 4096;
  Bytes bytes{allocate_bytes(capacity), 0};
  while (true) {
    if (bytes.size == capacity) {
      capacity *= 2;
      auto larger = allocate_bytes(capacity);
      std::memcpy(larger.get(), bytes.data.get(), bytes.size);
      bytes.data = std::move(larger);
    }
    const ssize_t got = read(descriptor, bytes.data.get() + bytes.size, capacity - bytes.size);
    if (got == 0) return bytes;
    if (got > 0) bytes.size += got;
    if (got < 0 && errno != EINTR) throw read_failure(path, errno);
  }
}

Bytes read_descriptor(int descriptor, const std::string& path) {
  struct stat status = {};
  if (fstat(descriptor, &status) != 0) throw read_failure(path, errno);
  const std::size_t size = S_ISREG(status.st_mode) ? status.st_size : 0;
  if (size >= smallest_mapped && lseek(descriptor, 0, SEEK_CUR) == 0) {
    // Private and writable, so that it behaves as any other memory does.
    void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, descriptor, 0);
    if (memory != MAP_FAILED) {
      return {{static_cast<std::byte*>(memory), Unmap{size}}, size};
    }
  }
  return read_to_end(descriptor, size, path);
}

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

int write_path(const std::string& path, const Parts& parts, Flush flush) {
  // These may be redirected to a regular file, which must not be replaced under the shell.
  if (path == "-" || path == "/dev/stdout") return write_parts(STDOUT_FILENO, parts);
  if (path == "/dev/stderr") return write_parts(STDERR_FILENO, parts);
  if (path.starts_with("/dev/fd/") || path.starts_with("/proc/")) {
    return write_in_place(path, parts);
  }

  struct stat old = {};
  if (stat(path.c_str(), &old) != 0) {
    return errno == ENOENT ? write_and_rename(link_target(path), nullptr, parts, flush) : errno;
  }
  if (!S_ISREG(old.st_mode)) return write_in_place(path, parts);
  if (access(path.c_str(), W_OK) != 0) return errno;
  const int failure = write_and_rename(link_target(path), &old, parts, flush);
  // EBUSY: the file is a mount point, as one shared with a container is.
  const bool irreplaceable = failure == EACCES || failure == EPERM || failure == EBUSY;
  return irreplaceable ? write_in_place(path, parts) : failure;
}

}  // namespace

void Bytes::evict() const {
  if (std::get_deleter<Unmap>(data) == nullptr) return;
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  void* first = data.get();
  std::size_t rest = size;
  if (std::align(page, page, first, rest) != nullptr)
    madvise(first, rest - rest % page, MADV_DONTNEED);
}

Bytes read_file(const std::string& path) {
  if (path == "-" || path == "/dev/stdin") return read_descriptor(STDIN_FILENO, path);
  check_links_in_confinement(path);
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.get() < 0) throw read_failure(path, errno);
  return read_descriptor(file.get(), path);
}

std::string display_name(const std::string& path) { return path == "-" ? "<stdin>" : path; }

SourcePtr read_source(const std::string& path) {
  return decode_source(display_name(path), read_file(path).view());
}

std::string beside(const std::string& file, const std::string& relative) {
  const bool is_stream = file == "/dev/stdin" || file.starts_with("/dev/fd/");
  const std::string path =
      is_stream ? relative : (fs::path(file).parent_path() / relative).string();
  check_inside_confinement(path);
  // A name inside a file never means standard input.
  return path == "-" ? "./-" : path;
}

void write_file(const std::string& path, const std::vector<std::string_view>& parts, Flush flush) {
  if (path != "-") check_links_in_confinement(path);
  const int failure = write_path(path, parts, flush);
  if (failure == 0) return;
  std::string cause = reason(failure);
  if (failure == ENOENT) cause = cat("there is no folder '", folder_of(path).string(), "'");
  if (failure == EISDIR) cause = "it is a folder";
  throw Error("cannot write ", path == "-" ? "to standard output" : cat("'", path, "'"), ": ",
              cause)
      .as(Error::Kind::Runtime);
}

}  // namespace tsrun
