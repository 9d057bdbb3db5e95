#include "io/parquet/loader.h"

#include <dlfcn.h>

#include <filesystem>

#include "core/error.h"
#include "core/memory.h"
#include "core/memory_limit.h"

namespace tsrun::parquet {
namespace {

const Library& load_library() {
  std::error_code ignored;
  const auto folder = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
  // In the build folder, and under a prefix.
  for (const auto& prefix : {folder, folder.parent_path()}) {
    const auto path = prefix / "lib/tsrun/libtsrun_parquet.so";
    if (!std::filesystem::exists(path, ignored)) continue;
    void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    const void* library = handle != nullptr ? dlsym(handle, "tsrun_parquet") : nullptr;
    if (library != nullptr) return *static_cast<const Library*>(library);
    throw Error("cannot load the library for Parquet: ", dlerror()).as(Error::Kind::Runtime);
  }
  throw Error("this tsrun has no library for Parquet")
      .as(Error::Kind::Runtime)
      .hint("it belongs in ", (folder.parent_path() / "lib/tsrun").string(),
            "; the build makes it if pip can download pyarrow");
}

const Library& library() {
  static const Library& loaded = load_library();
  return loaded;
}

bool has_room(std::size_t bytes) { return is_within_budget(bytes + allocated_bytes()); }

}  // namespace

std::unique_ptr<FileReader> make_file_reader(int threads) {
  return std::unique_ptr<FileReader>(library().make_reader(has_room, threads));
}

std::unique_ptr<FileWriter> make_file_writer(int threads) {
  return std::unique_ptr<FileWriter>(library().make_writer(has_room, threads));
}

}  // namespace tsrun::parquet
