#include "backends/opencl/early_uploads.h"

namespace tsrun::opencl {

EarlyUploads::Slot& EarlyUploads::take_slot() {
  const std::scoped_lock lock(mutex_);
  const auto free = std::ranges::find(slots_, false, &Slot::is_taken);
  Slot& slot = free != slots_.end() ? *free : slots_.emplace_back();
  slot.is_taken = true;
  return slot;
}

std::shared_ptr<void> EarlyUploads::upload(std::span<const std::byte> bytes) {
  if (!queue_) return nullptr;
  Slot& slot = take_slot();
  std::shared_ptr<void> handle(&slot, [self = shared_from_this()](Slot* own) {
    const std::scoped_lock lock(self->mutex_);
    own->is_taken = false;
    own->original = {};
  });
  if (slot.capacity < bytes.size()) {
    slot.buffer.reset(
        cl().clCreateBuffer(context_, CL_MEM_READ_WRITE, bytes.size(), nullptr, nullptr));
    slot.capacity = slot.buffer ? bytes.size() : 0;
  }
  // After a failure the usual upload takes place, and tells what is wrong.
  if (!slot.buffer ||
      cl().clEnqueueWriteBuffer(queue_.get(), slot.buffer.get(), CL_FALSE, 0, bytes.size(),
                                bytes.data(), 0, nullptr, nullptr) != CL_SUCCESS ||
      cl().clFinish(queue_.get()) != CL_SUCCESS)
    return nullptr;
  const std::scoped_lock lock(mutex_);
  slot.original = bytes;
  return handle;
}

std::optional<Address> EarlyUploads::find(std::span<const std::byte> bytes) {
  const std::scoped_lock lock(mutex_);
  const auto start = reinterpret_cast<std::uintptr_t>(bytes.data());
  for (const Slot& slot : slots_) {
    const std::size_t offset = start - reinterpret_cast<std::uintptr_t>(slot.original.data());
    if (offset < slot.original.size() && bytes.size() <= slot.original.size() - offset)
      return Address{reinterpret_cast<std::byte*>(slot.buffer.get()), offset};
  }
  return std::nullopt;
}

}  // namespace tsrun::opencl
