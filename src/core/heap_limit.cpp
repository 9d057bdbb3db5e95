// Holds what `new` hands out to the budget of core/memory_limit.h. A short model can ask for a huge
// graph, list or string in more ways than could be checked one by one.

#include <malloc.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <new>

#include "core/memory.h"
#include "core/memory_limit.h"

namespace {

/// Less is never refused, so that a small limit is about the tensors alone.
constexpr std::int64_t always_allowed = std::int64_t{256} << 20;
/// A thread adds to the total in steps of this size, which keeps `new` fast.
constexpr std::int64_t step = std::int64_t{1} << 20;

std::atomic<std::int64_t> total = 0;
thread_local std::int64_t uncounted = 0;

std::int64_t bytes_taken_by(void* memory) {
  return static_cast<std::int64_t>(malloc_usable_size(memory) + sizeof(std::size_t));
}

/// Returns whether the total changed.
bool count(std::int64_t bytes) {
  uncounted += bytes;
  if (std::abs(uncounted) < step) return false;
  total += uncounted;
  uncounted = 0;
  return true;
}

/// Small blocks that a thread has freed, and that stay counted. To count each one anew would take a
/// quarter of the time of lowering.
struct Spares {
  std::array<void*, 31> blocks;
  std::size_t count;
};
thread_local std::array<Spares, 16> spares;

/// The sizes are those of malloc's own blocks: 8, 24, 40 and so on. Null for a large one.
Spares* spares_for(std::size_t bytes) {
  return bytes <= 16 * spares.size() - 8 ? &spares[(bytes + 7) / 16] : nullptr;
}

bool is_past_budget() {
  const std::int64_t heap = total;
  return heap > always_allowed && !tsrun::is_within_budget(heap + tsrun::allocated_bytes());
}

}  // namespace

void operator delete(void* memory) noexcept {
  if (memory == nullptr) return;
  count(-bytes_taken_by(memory));
  std::free(memory);
}

void operator delete(void* memory, std::size_t bytes) noexcept {
  Spares* kept = spares_for(bytes);
  if (memory == nullptr || kept == nullptr || kept->count == kept->blocks.size())
    return operator delete(memory);
  kept->blocks[kept->count++] = memory;
}

void* operator new(std::size_t bytes) {
  Spares* kept = spares_for(bytes);
  if (kept != nullptr && kept->count > 0) return kept->blocks[--kept->count];
  void* memory = std::malloc(kept != nullptr ? ((bytes + 7) | 15) - 7 : bytes);
  if (memory == nullptr) throw std::bad_alloc();
  if (count(bytes_taken_by(memory)) && is_past_budget()) {
    operator delete(memory);
    throw std::bad_alloc();
  }
  return memory;
}
