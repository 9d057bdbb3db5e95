#pragma once

#include <dlfcn.h>

namespace tsrun {

/// Whether this is a build with AddressSanitizer, which is over ten times slower.
inline bool is_sanitized() { return dlsym(RTLD_DEFAULT, "__asan_init") != nullptr; }

/// How many of `count` random cases to run.
inline unsigned seeds(unsigned count) { return is_sanitized() ? count / 5 : count; }

}  // namespace tsrun
