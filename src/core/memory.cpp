#include "core/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "core/error.h"
#include "core/memory_limit.h"

namespace tsrun {
namespace {

constexpr std::size_t cache_line = 64;
constexpr std::size_t huge_page = std::size_t{2} << 20;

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

std::shared_ptr<std::byte> allocate_weight(std::size_t bytes) {
  static std::mutex mutex;
  static std::weak_ptr<std::byte> last_slab;
  static std::size_t room = 0;
  static std::size_t used = 0;
  // What a slab leaves unused is little beside all that is in use.
  const std::size_t slab_bytes = std::min<std::size_t>(in_use / 8 / huge_page, 16) * huge_page;
  if (bytes >= std::min(slab_bytes / 2, huge_page) || !is_within_budget(2 * in_use))
    return allocate_bytes(bytes);
  const std::lock_guard lock(mutex);
  std::shared_ptr<std::byte> slab = last_slab.lock();
  if (!slab || used + bytes > room) {
    last_slab = slab = allocate_bytes(slab_bytes);
    room = slab_bytes;
    used = 0;
  }
  return {slab, slab.get() +
                    std::exchange(used, used + (bytes + cache_line - 1) / cache_line * cache_line)};
}

}  // namespace tsrun
