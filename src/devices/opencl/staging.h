#pragma once

#include <array>
#include <span>

#include "devices/opencl/api.h"

namespace tsrun::opencl {

/// Uploads through pinned memory, from which a GPU copies by itself. The host does not wait for
/// that, nor for the kernels before it, so it fills the next part while the last is on its way.
class Staging {
 public:
  Staging(cl_context context, cl_command_queue queue);
  ~Staging();
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;

  /// `from` is free again on return.
  void upload(std::span<const std::byte> from, cl_mem to);

 private:
  static constexpr std::size_t part_bytes = std::size_t{1} << 20;
  static constexpr std::size_t parts = 8;

  cl_command_queue queue_;
  Owned<cl_mem> buffer_;
  std::byte* memory_ = nullptr;
  std::array<Owned<cl_event>, parts> copies_;  ///< The last one from each part.
  std::size_t next_ = 0;
};

}  // namespace tsrun::opencl
