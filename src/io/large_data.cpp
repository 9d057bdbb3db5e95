#include "io/large_data.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "core/error.h"
#include "io/mapping.h"

namespace tsrun {
namespace {

/// /tmp comes last, since it often lies in memory.
Descriptor open_temporary_file(std::string& folder) {
  const char* chosen = std::getenv("TMPDIR");
  using Folders = std::vector<std::string>;
  for (const std::string& tried :
       chosen != nullptr && *chosen != 0 ? Folders{chosen} : Folders{"/var/tmp", "/tmp"}) {
    folder = tried;
    std::string name = folder + "/tsrun-XXXXXX";
    Descriptor file(mkostemp(name.data(), O_CLOEXEC));
    if (file.get() >= 0 && unlink(name.c_str()) == 0) return file;
  }
  return Descriptor();
}

Error spool_failure(const std::string& folder) {
  return Error("cannot keep the data in a temporary file in '", folder, "': ", system_reason(errno))
      .as(Error::Kind::Runtime)
      .hint("set TMPDIR to a folder with room for it");
}

/// Null unless the bytes should be read through their file.
const Unmap* file_behind(const Bytes& bytes) {
  // A call of the system for each row is felt by a small model, and this much memory is not.
  constexpr std::size_t largest_touched = std::size_t{64} << 20;
  const auto* mapping = std::get_deleter<Unmap>(bytes.data);
  return mapping != nullptr && mapping->file && mapping->size > largest_touched ? mapping : nullptr;
}

struct FileRead {
  iovec to;
  off_t from;
};

void read_fully(int file, FileRead part) {
  for (std::size_t done = 0; done < part.to.iov_len;) {
    const ssize_t got = pread(file, static_cast<std::byte*>(part.to.iov_base) + done,
                              part.to.iov_len - done, part.from + static_cast<off_t>(done));
    if (got > 0) {
      done += got;
    } else if (got == 0 || errno != EINTR) {
      throw Error("cannot read the data: ",
                  got == 0 ? "its file has become shorter" : system_reason(errno))
          .as(Error::Kind::Runtime);
    }
  }
}

/// A read that would wait only starts the disk, which so gets all the requests at once.
void read_together(int file, const std::vector<FileRead>& parts) {
  std::vector<FileRead> waiting;
  bool can_try = parts.size() > 1;
  for (const FileRead& part : parts) {
    const ssize_t got = can_try ? preadv2(file, &part.to, 1, part.from, RWF_NOWAIT) : 0;
    if (got < 0 && errno != EAGAIN) can_try = false;
    if (got != static_cast<ssize_t>(part.to.iov_len)) waiting.push_back(part);
  }
  for (const FileRead& part : waiting) read_fully(file, part);
}

Bytes keeping_open(Bytes bytes, Descriptor file) {
  if (auto* mapping = std::get_deleter<Unmap>(bytes.data); mapping != nullptr && !mapping->file)
    mapping->file = std::make_shared<Descriptor>(std::move(file));
  return bytes;
}

}  // namespace

void Spool::add(std::string_view bytes) {
  size_ += bytes.size();
  // Where no file can be made, it all stays in memory.
  if (size_ > small_data_bytes && folder_.empty()) file_ = open_temporary_file(folder_);
  if (file_.get() >= 0 && pending_.size() + bytes.size() > data_piece_bytes) flush();
  pending_ += bytes;
}

void Spool::flush() {
  for (std::string_view rest = pending_; !rest.empty();) {
    const ssize_t written = write(file_.get(), rest.data(), rest.size());
    if (written >= 0) rest.remove_prefix(written);
    if (written < 0 && errno != EINTR) throw spool_failure(folder_);
  }
  pending_.clear();
  if (pending_.capacity() > 2 * data_piece_bytes) pending_.shrink_to_fit();
}

Bytes Spool::finish() {
  if (file_.get() < 0) {
    const auto owner = std::make_shared<std::string>(std::move(pending_));
    return {{owner, reinterpret_cast<std::byte*>(owner->data())}, size_};
  }
  flush();
  Bytes mapped = map_whole(file_.get(), size_);
  if (!mapped.data) throw spool_failure(folder_);
  return keeping_open(std::move(mapped), std::move(file_));
}

Bytes read_large_file(const std::string& path) {
  Descriptor file = open_for_reading(path);
  if (struct stat status = {}; fstat(file.get(), &status) != 0 || S_ISREG(status.st_mode)) {
    Bytes bytes = read_descriptor(file.get(), path);
    return keeping_open(std::move(bytes), std::move(file));
  }
  Spool spool;
  std::string block(std::size_t{64} << 10, '\0');
  while (true) {
    const ssize_t got = read(file.get(), block.data(), block.size());
    if (got == 0) return spool.finish();
    if (got > 0) spool.add({block.data(), static_cast<std::size_t>(got)});
    if (got < 0 && errno != EINTR)
      throw Error("cannot read '", display_name(path), "': ", system_reason(errno));
  }
}

void copy_runs(const Bytes& from, std::span<const std::int64_t> runs, std::size_t length,
               std::byte* out) {
  const Unmap* mapping = file_behind(from);
  if (mapping == nullptr) {
    for (const std::int64_t run : runs)
      out = std::copy_n(from.data.get() + run * length, length, out);
    return;
  }
  std::vector<FileRead> parts;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    if (i == 0 || runs[i] != runs[i - 1] + 1)
      parts.push_back({{out + i * length, 0}, from.data.get() + runs[i] * length - mapping->start});
    parts.back().to.iov_len += length;
  }
  read_together(mapping->file->get(), parts);
}

void for_each_piece(const Bytes& bytes, const std::function<void(std::string_view)>& use) {
  if (file_behind(bytes) == nullptr) return use(bytes.view());
  std::string piece;
  for (std::size_t done = 0; done < bytes.size; done += piece.size()) {
    piece.resize(std::min(data_piece_bytes, bytes.size - done));
    copy_all(bytes.slice(done, piece.size()), reinterpret_cast<std::byte*>(piece.data()));
    use(piece);
  }
}

}  // namespace tsrun
