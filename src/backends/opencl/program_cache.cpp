#include "backends/opencl/program_cache.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "core/error.h"
#include "io/file.h"
#include "io/file_ledger.h"

// An entry is a line with the binary's hash, then the whole key, then the binary. So neither a
// collision of file names nor a damaged file ever reaches the driver.

namespace tsrun::opencl {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view extension = ".clbin";

std::string hash_of(std::string_view bytes) { return cat(std::hash<std::string_view>()(bytes)); }

}  // namespace

ProgramCache ProgramCache::from_environment() {
  if (const char* folder = std::getenv("TSRUN_CACHE_DIR")) return ProgramCache(folder);
  const char* base = std::getenv("XDG_CACHE_HOME");
  if (base != nullptr && *base != '\0') return ProgramCache(cat(base, "/tsrun"));
  const char* home = std::getenv("HOME");
  return ProgramCache(home != nullptr ? cat(home, "/.cache/tsrun") : "");
}

std::string ProgramCache::path_of(std::string_view key) const {
  return cat(folder_, "/", hash_of(key), extension);
}

std::optional<std::string> ProgramCache::load(std::string_view key) const {
  const std::string path = path_of(key);
  std::error_code ignored;
  if (!is_on() || !fs::is_regular_file(path, ignored)) return std::nullopt;
  try {
    const InRole own_file(FileRole::Exempt);
    const Bytes bytes = read_file(path);
    const std::string_view hash = bytes.view().substr(0, bytes.view().find('\n'));
    const std::string_view rest = bytes.view().substr(std::min(hash.size() + 1, bytes.size));
    if (!rest.starts_with(key) || hash != hash_of(rest.substr(key.size()))) return std::nullopt;
    fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
    return std::string(rest.substr(key.size()));
  } catch (const Error&) {
    return std::nullopt;
  }
}

void ProgramCache::store(std::string_view key, std::string_view binary) const {
  if (!is_on()) return;
  try {
    fs::create_directories(folder_);
    write_file(path_of(key), {hash_of(binary), "\n", key, binary});
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next run compiles again
  }
}

void ProgramCache::trim() const {
  if (!is_on()) return;
  std::vector<std::tuple<fs::file_time_type, std::size_t, fs::path>> entries;
  try {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
      if (entry.path().extension() == extension)
        entries.emplace_back(entry.last_write_time(), entry.file_size(), entry.path());
    }
  } catch (const fs::filesystem_error&) {
    return;  // Another process may be trimming too.
  }
  std::ranges::sort(entries, std::greater<>());
  std::size_t kept = 0;
  std::error_code ignored;
  for (const auto& [time, size, path] : entries) {
    kept += size;
    if (kept > capacity_bytes_) fs::remove(path, ignored);
  }
}

}  // namespace tsrun::opencl
