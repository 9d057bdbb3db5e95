#pragma once

#include <list>
#include <mutex>

#include "backends/opencl/queue.h"

namespace tsrun::opencl {

/// Feeds that travel to the device on a queue of their own, while its kernels work on earlier ones.
/// Any thread may use it.
class EarlyUploads : public std::enable_shared_from_this<EarlyUploads> {
 public:
  explicit EarlyUploads(const Queue& main)
      : context_(main.context()), queue_(main.second_queue()) {}

  /// See Device::upload_early().
  std::shared_ptr<void> upload(std::span<const std::byte> bytes);
  /// Where those bytes are on the device, if they have arrived.
  std::optional<Address> find(std::span<const std::byte> bytes);

 private:
  struct Slot {
    Owned<cl_mem> buffer;
    std::size_t capacity = 0;
    bool is_taken = false;
    std::span<const std::byte> original;  ///< Empty until the copy is whole.
  };

  Slot& take_slot();

  cl_context context_;
  Owned<cl_command_queue> queue_;
  std::mutex mutex_;
  std::list<Slot> slots_;  ///< They are used again, since to free a buffer may stall the device.
};

}  // namespace tsrun::opencl
