#include "core/memory.h"

#include <sys/mman.h>

#include <cstdlib>

#include "core/error.h"

namespace tsrun {

std::shared_ptr<std::byte> allocate_bytes(std::size_t bytes) {
  constexpr std::size_t cache_line = 64;
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  const bool is_large = bytes >= huge_page;
  void* memory = nullptr;
  if (posix_memalign(&memory, is_large ? huge_page : cache_line, bytes == 0 ? 1 : bytes) != 0) {
    throw Error("out of memory: cannot allocate ", byte_size(bytes)).as(Error::Kind::Runtime);
  }
  // Faulting a large tensor in by 4 KiB pages takes longer than most kernels that fill it.
  if (is_large) madvise(memory, bytes, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(memory), std::free};
}

}  // namespace tsrun
