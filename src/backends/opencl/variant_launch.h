#pragma once

#include "backends/opencl/queue.h"

namespace tsrun::opencl {

/// One compiled variant of a kernel, with the arguments that it has been given.
class VariantLaunch {
 public:
  VariantLaunch(Queue& queue, cl_program program, Recipe recipe, std::size_t inputs);

  /// If a pass needs so many registers that its work-groups are too large: a size that would do.
  std::optional<std::int64_t> smaller_group() const;
  bool serves(const Bindings& sizes) const { return recipe_.serves(sizes); }

  void resize(const Bindings& sizes);
  std::size_t scratch_bytes() const { return scratch_bytes_; }
  void run(std::span<std::byte* const> inputs, std::byte* output, std::byte* scratch);

 private:
  template <class T>
  void set_argument(std::size_t index, T value);

  Queue& queue_;
  Recipe recipe_;
  std::vector<Owned<cl_kernel>> kernels_;  ///< One for each pass.
  std::vector<std::size_t> groups_;        ///< The same.
  /// The buffers that the kernels' arguments are set to. An empty tensor may have none.
  std::vector<std::optional<std::byte*>> bound_;
  std::uint64_t releases_seen_ = 0;
  std::size_t scratch_bytes_ = 0;
  std::shared_ptr<const std::vector<KernelFault>> faults_;
};

inline cl_mem as_buffer(std::byte* memory) { return reinterpret_cast<cl_mem>(memory); }

/// Frees a buffer that launches may have been given.
void release_buffer(std::byte* memory);

}  // namespace tsrun::opencl
