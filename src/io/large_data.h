#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "io/descriptor.h"
#include "io/file.h"

// Bytes that may be larger than memory. They are mapped, but are read through the file, since each
// page of a mapping that is touched stays in the process's memory.

namespace tsrun {

/// Data up to this size is simply kept in memory.
inline constexpr std::size_t small_data_bytes = std::size_t{8} << 20;
/// Larger data is worked on in pieces of about this size.
inline constexpr std::size_t data_piece_bytes = std::size_t{1} << 20;

/// Collects bytes: in memory at first, and then in a temporary file without a name.
class Spool {
 public:
  void add(std::string_view bytes);
  std::size_t size() const { return size_; }
  /// Nothing may be added after this.
  Bytes finish();

 private:
  void flush();

  std::string pending_;
  std::size_t size_ = 0;
  Descriptor file_;
  std::string folder_;
};

/// As read_file(), for the functions below. A pipe goes through a Spool.
Bytes read_large_file(const std::string& path);

/// Copies the runs of `length` bytes that start at these multiples of it to `out`.
void copy_runs(const Bytes& from, std::span<const std::int64_t> runs, std::size_t length,
               std::byte* out);

inline void copy_all(const Bytes& from, std::byte* out) {
  const std::int64_t first = 0;
  copy_runs(from, {&first, 1}, from.size, out);
}

void for_each_piece(const Bytes& bytes, const std::function<void(std::string_view)>& use);

}  // namespace tsrun
