#pragma once

#include <cstdlib>
#include <string>

namespace tsrun {

/// Turns on the cache of compiled kernels, which the tests otherwise leave off.
struct ScopedCache {
  explicit ScopedCache(const std::string& folder) { setenv("TSRUN_CACHE_DIR", folder.c_str(), 1); }
  ~ScopedCache() { setenv("TSRUN_CACHE_DIR", "", 1); }
  ScopedCache(const ScopedCache&) = delete;
  ScopedCache& operator=(const ScopedCache&) = delete;
};

}  // namespace tsrun
