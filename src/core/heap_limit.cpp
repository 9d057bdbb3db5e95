// Holds what `new` hands out to the budget of core/memory_limit.h. A short model can ask for a huge
// graph, list or string in more ways than could be checked one by one.

#include <malloc.h>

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

void operator delete(void* memory, std::size_t /*bytes*/) noexcept { operator delete(memory); }

void* operator new(std::size_t bytes) {
  void* memory = std::malloc(bytes);
  if (memory == nullptr) throw std::bad_alloc();
  if (count(bytes_taken_by(memory)) && is_past_budget()) {
    operator delete(memory);
    throw std::bad_alloc();
  }
  return memory;
}
