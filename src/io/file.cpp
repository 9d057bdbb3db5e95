#include "io/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <map>
#include <mutex>
#include <tuple>
#include <utility>

#include "core/error.h"
#include "core/memory.h"
#include "io/confinement.h"
#include "io/descriptor.h"
#include "io/file_ledger.h"
#include "io/mapping.h"
#include "io/text/encoding.h"

namespace tsrun {
namespace {

namespace fs = std::filesystem;

/// Below this size a copy is cheaper than setting up a mapping.
constexpr std::size_t smallest_mapped = std::size_t{256} << 10;

std::string near_name_hint(const fs::path& path) {
  std::error_code failure;
  fs::directory_iterator entry(folder_of(path), failure);
  if (failure) return cat("there is no folder '", folder_of(path), "'");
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
  return Error(subject, code == EISDIR ? "it is a folder, not a file" : system_reason(code));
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

/// The contents that someone still holds, by the file and the state that they were read from.
class HeldFiles {
 public:
  /// Without data if nobody holds them.
  Bytes find(const struct stat& file) {
    const std::scoped_lock lock(mutex_);
    const auto found = files_.find(version_of(file));
    return found == files_.end() ? Bytes() : Bytes{found->second.data.lock(), found->second.size};
  }

  Bytes add(const struct stat& file, Bytes contents) {
    const std::scoped_lock lock(mutex_);
    if (files_.size() >= next_sweep_) {
      std::erase_if(files_, [](const auto& entry) { return entry.second.data.expired(); });
      next_sweep_ = 2 * files_.size() + 16;
    }
    files_[version_of(file)] = {contents.data, contents.size};
    return contents;
  }

 private:
  using Version = std::tuple<dev_t, ino_t, off_t, time_t, long>;
  struct Held {
    std::weak_ptr<std::byte> data;
    std::size_t size = 0;
  };

  /// Unlike the time of modification, that of the last change cannot be set back.
  static Version version_of(const struct stat& file) {
    return {file.st_dev, file.st_ino, file.st_size, file.st_ctim.tv_sec, file.st_ctim.tv_nsec};
  }

  std::mutex mutex_;
  std::map<Version, Held> files_;
  std::size_t next_sweep_ = 0;
};

Bytes read_regular(int descriptor, const struct stat& status, const std::string& path) {
  static HeldFiles files;
  Bytes held = files.find(status);
  // A mapping shows even a change that came too soon for the file's clock. A copy must be compared.
  if (std::get_deleter<Unmap>(held.data) != nullptr) return held;
  const std::size_t size = status.st_size;
  Bytes fresh = size >= smallest_mapped ? map_whole(descriptor, size) : Bytes();
  if (!fresh.data) fresh = read_to_end(descriptor, size, path);
  if (held.data && held.view() == fresh.view()) return held;
  return files.add(status, std::move(fresh));
}

}  // namespace

void Unmap::operator()(std::byte* memory) const { munmap(memory, size); }

Bytes map_whole(int descriptor, std::size_t size) {
  void* memory = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (memory == MAP_FAILED) return {};
  auto* start = static_cast<std::byte*>(memory);
  return {{start, Unmap{start, size}}, size};
}

Bytes read_descriptor(int descriptor, const std::string& path) {
  struct stat status = {};
  if (fstat(descriptor, &status) != 0) throw read_failure(path, errno);
  if (!S_ISREG(status.st_mode)) return read_to_end(descriptor, 0, path);
  // Part of standard input may have been read already.
  if (lseek(descriptor, 0, SEEK_CUR) != 0) return read_to_end(descriptor, status.st_size, path);
  return read_regular(descriptor, status, path);
}

bool Bytes::is_mapped() const { return std::get_deleter<Unmap>(data) != nullptr; }

void Bytes::evict() const {
  if (!is_mapped()) return;
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  void* first = data.get();
  std::size_t rest = size;
  if (std::align(page, page, first, rest) != nullptr)
    madvise(first, rest - rest % page, MADV_DONTNEED);
}

Descriptor open_for_reading(const std::string& path) {
  if (!is_standard_input(path)) check_links_in_confinement(path);
  Descriptor file(is_standard_input(path) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                          : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status = {};
  if (file.get() < 0 || fstat(file.get(), &status) != 0) throw read_failure(path, errno);
  if (S_ISDIR(status.st_mode)) throw read_failure(path, EISDIR);
  note_read(path);
  return file;
}

Bytes read_file(const std::string& path) {
  return read_descriptor(open_for_reading(path).get(), path);
}

bool is_standard_input(std::string_view path) { return path == "-" || path == "/dev/stdin"; }

bool has_extension(std::string_view path, std::initializer_list<std::string_view> extensions) {
  const std::string lower = lower_case(path);
  return std::ranges::any_of(extensions,
                             [&](std::string_view end) { return lower.ends_with(end); });
}

bool has_unpacked_extension(std::string_view path,
                            std::initializer_list<std::string_view> extensions) {
  constexpr std::string_view packed = ".gz";
  if (has_extension(path, {packed})) path.remove_suffix(packed.size());
  return has_extension(path, extensions);
}

void require_extension(const std::string& path, std::string_view what,
                       std::initializer_list<std::string_view> extensions) {
  if (!fs::path(path).has_extension() || has_extension(path, extensions)) return;
  throw Error(what, ", which '", path, "' is not")
      .hint("end the name in one of: ", join({extensions.begin(), extensions.end()}));
}

bool is_pipe_name(std::string_view path) {
  return path == "/dev/stdin" || path.starts_with("/dev/fd/") || path.starts_with("/proc/self/fd/");
}

bool is_same_file(const std::string& a, const std::string& b) {
  std::error_code ignored;
  return fs::equivalent(a, b, ignored);
}

std::string real_path(const std::string& path) {
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
}

std::string folder_of(const std::string& path) {
  const fs::path folder = fs::path(path).parent_path();
  return folder.empty() ? "." : folder;
}

std::string display_name(const std::string& path) { return path == "-" ? "<stdin>" : path; }

SourcePtr read_source(const std::string& path) {
  return decode_source(display_name(path), read_file(path).view());
}

std::string named_at(const Span& span, const std::string& relative) {
  try {
    return beside(span.source->name, relative);
  } catch (Error& error) {
    error.at(span);
    throw;
  }
}

std::string beside(const std::string& file, const std::string& relative) {
  std::string path =
      is_pipe_name(file) ? relative : (fs::path(file).parent_path() / relative).string();
  // A name inside a file never means standard input.
  if (path == "-") path = "./-";
  check_inside_root(file, path);
  return path;
}

}  // namespace tsrun
