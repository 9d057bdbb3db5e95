#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/source.h"

namespace tsrun {

/// The contents of a file, or a part of them. Copies share the memory.
struct Bytes {
  std::shared_ptr<std::byte> data;
  std::size_t size = 0;

  std::string_view view() const { return {reinterpret_cast<const char*>(data.get()), size}; }
  /// A part, which must lie within the whole and keeps it alive.
  Bytes slice(std::size_t offset, std::size_t length) const {
    return {{data, data.get() + offset}, length};
  }
  /// For bytes that were copied: if they are mapped, they stop taking up memory until they are read
  /// again.
  void evict() const;
  bool is_mapped() const;
};

/// All of a file, a pipe or, for "-", standard input. Large files are mapped. While anyone
/// holds them, all readers of an unchanged file share its bytes, so none may write to them.
Bytes read_file(const std::string& path);

bool is_standard_input(std::string_view path);

/// Whether the path ends in one of these, in any letter case.
bool has_extension(std::string_view path, std::initializer_list<std::string_view> extensions);
/// The same, before a last .gz if there is one.
bool has_unpacked_extension(std::string_view path,
                            std::initializer_list<std::string_view> extensions);

/// For a file to be written, whose extension must not promise another format: throws unless the
/// path has one of these, or none at all. `what` says what would be written.
void require_extension(const std::string& path, std::string_view what,
                       std::initializer_list<std::string_view> extensions);

/// Whether it names an open file, and so says nothing of where that lies.
bool is_pipe_name(std::string_view path);

bool is_same_file(const std::string& a, const std::string& b);

/// Without links and dots, as far as it exists.
std::string real_path(const std::string& path);

/// "." for a bare name.
std::string folder_of(const std::string& path);

/// What messages call the file at `path`: "-" is "<stdin>".
std::string display_name(const std::string& path);

/// Whether this is the stand-in that Git leaves for a large file that was not fetched.
inline bool is_lfs_pointer(std::string_view bytes) {
  return bytes.starts_with("version https://git-lfs");
}

/// A text file, decoded as io/text/encoding.h says.
SourcePtr read_source(const std::string& path);

/// The path that `relative` means when it is written inside `file`. Throws if it is outside
/// that file's root: see confinement.h.
std::string beside(const std::string& file, const std::string& relative);

/// The same for a path that is written at `span`, which an error then points to.
std::string named_at(const Span& span, const std::string& relative);

enum class Flush : bool { No, ToDisk };

/// Writes the parts one after another. A regular file is replaced in one step, keeping its
/// permissions and the symbolic links to it, so a failure or a kill leaves the old one whole; with
/// `flush`, so does a crash of the machine. What cannot be replaced (a device, a pipe, a file in a
/// read-only folder) is written in place. "-" is standard output. An input of the command is
/// refused: see file_ledger.h.
void write_file(const std::string& path, const std::vector<std::string_view>& parts,
                Flush flush = Flush::No);

}  // namespace tsrun
