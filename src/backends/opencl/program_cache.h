#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tsrun::opencl {

/// Compiled programs on disk. It never fails: a damaged entry or an unwritable folder costs time.
class ProgramCache {
 public:
  /// In $TSRUN_CACHE_DIR, $XDG_CACHE_HOME/tsrun or ~/.cache/tsrun. An empty TSRUN_CACHE_DIR turns
  /// it off.
  static ProgramCache from_environment();

  explicit ProgramCache(std::string folder, std::size_t capacity_bytes = std::size_t{512} << 20)
      : folder_(std::move(folder)), capacity_bytes_(capacity_bytes) {}

  bool is_on() const { return !folder_.empty(); }

  /// `key` holds all that the binary depends on.
  std::optional<std::string> load(std::string_view key) const;
  void store(std::string_view key, std::string_view binary) const;
  /// Keeps to the capacity, by removing the entries that were used longest ago.
  void trim() const;

 private:
  std::string path_of(std::string_view key) const;

  std::string folder_;
  std::size_t capacity_bytes_;
};

}  // namespace tsrun::opencl
