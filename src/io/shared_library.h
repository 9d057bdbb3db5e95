#pragma once

#include <dlfcn.h>

#include "core/error.h"

namespace tsrun {

/// A library of the system that few runs need, and that would slow the start of all. It stays
/// loaded.
class SharedLibrary {
 public:
  SharedLibrary(const char* file, const char* package)
      : package_(package), handle_(checked(dlopen(file, RTLD_NOW | RTLD_LOCAL))) {}

  template <class Pointer>
  Pointer find(const char* name) const {
    return reinterpret_cast<Pointer>(checked(dlsym(handle_, name)));
  }

 private:
  void* checked(void* found) const {
    if (found != nullptr) return found;
    throw Error("cannot load a library: ", dlerror())
        .as(Error::Kind::Runtime)
        .hint("install it; Debian and Ubuntu call it ", package_);
  }

  const char* package_;
  void* handle_;
};

}  // namespace tsrun

/// A member for the function or the object of that name, in a class with a `library`.
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name to declare
#define TSRUN_IMPORT(name) decltype(&::name) name = library.find<decltype(&::name)>(#name)
