#include "runtime/workspace.h"

#include <algorithm>

#include "core/memory.h"
#include "core/memory_limit.h"

namespace tsrun {

void Block::reserve(Device& device, std::size_t bytes) {
  if (memory && bytes <= capacity) return;
  // A small block that grows takes long strides, since on a GPU to allocate costs many launches.
  constexpr std::size_t longest_stride = 256 << 10;
  const std::size_t ahead =
      std::max(std::min(capacity, bytes / 2), std::min(8 * capacity, longest_stride));
  *this = {};
  const std::size_t wanted = std::max<std::size_t>(
      is_within_budget(allocated_bytes() + 4 * bytes) ? bytes + ahead : bytes, 1);
  memory = device.allocate(wanted);
  capacity = wanted;
}

Block Recycler::next(std::size_t bytes) {
  constexpr std::size_t most_blocks = 4;
  auto free = std::ranges::find_if(
      blocks_, [](const Block& block) { return block.memory.use_count() <= 1; });
  if (free == blocks_.end()) {
    if (blocks_.size() == most_blocks) blocks_.erase(blocks_.begin());
    free = blocks_.emplace(blocks_.end());
  }
  free->reserve(*device_, bytes);
  return *free;
}

void Recycler::trade(const Block& own, const Block& other) {
  const auto found = std::ranges::find(blocks_, own.memory, &Block::memory);
  if (found != blocks_.end()) *found = other;
}

Block BlockPool::take(Device& device, std::size_t bytes) {
  constexpr std::size_t page = 4096;
  const auto fitting = free_.lower_bound(bytes);
  // A small value must not hold a block that a large one will want.
  if (fitting != free_.end() && fitting->first <= 8 * bytes + page)
    return std::move(free_.extract(fitting).mapped());
  // The nearest smaller one grows, so that blocks do not pile up as sizes change.
  Block block;
  if (fitting != free_.begin() && std::prev(fitting)->first >= bytes / 2)
    block = std::move(free_.extract(std::prev(fitting)).mapped());
  block.reserve(device, bytes);
  return block;
}

Block& Workspace::slot(int device, std::size_t number) {
  std::deque<Block>& slots = slots_[device];
  if (slots.size() <= number) slots.resize(number + 1);
  return slots[number];
}

Workspace& Workspace::inner() {
  if (!inner_) inner_ = std::make_unique<Workspace>();
  return *inner_;
}

}  // namespace tsrun
