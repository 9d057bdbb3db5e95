#include "core/memory.h"

#include <sys/mman.h>

#include <atomic>
#include <cstdlib>

#include "core/error.h"
#include "core/memory_limit.h"

namespace tsrun {
namespace {

std::atomic<std::size_t> in_use = 0;

Error out_of_memory(std::size_t bytes) {
  return Error("out of memory: cannot allocate ", byte_size(bytes)).as(Error::Kind::Runtime);
}

}  // namespace

std::size_t allocated_bytes() { return in_use; }

void check_room_for(std::size_t bytes) {
  if (std::size_t total = 0;
      __builtin_add_overflow(bytes, in_use.load(), &total) || !is_within_budget(total))
    throw out_of_memory(bytes).hint(byte_size(in_use), " are in use, and ", memory_budget().text());
}

std::shared_ptr<std::byte> allocate_bytes(std::size_t bytes) {
  constexpr std::size_t cache_line = 64;
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  const bool is_large = bytes >= huge_page;
  check_room_for(bytes);
  void* memory = nullptr;
  if (posix_memalign(&memory, is_large ? huge_page : cache_line, bytes == 0 ? 1 : bytes) != 0)
    throw out_of_memory(bytes);
  // Faulting a large tensor in by 4 KiB pages takes longer than most kernels that fill it.
  if (is_large) madvise(memory, bytes, MADV_HUGEPAGE);
  in_use += bytes;
  return {static_cast<std::byte*>(memory), [bytes](std::byte* start) {
            std::free(start);
            in_use -= bytes;
          }};
}

}  // namespace tsrun
