#pragma once

#include "backends/opencl/queue.h"

namespace tsrun::opencl {

/// A kernel that a plan has asked to run.
struct Call {
  std::vector<std::byte*> buffers;  ///< Its inputs, and then its output. Empty if it is not to run.
  std::size_t timer = 0;
};

/// One compiled variant of a kernel, or of several that share a launch, with the arguments that it
/// has been given.
class VariantLaunch {
 public:
  VariantLaunch(Queue& queue, cl_program program, const KernelSource& source, Recipe recipe);

  /// If a pass needs so many registers that its work-groups are too large: a size that would do.
  std::optional<std::int64_t> smaller_group() const;

  void resize(const Bindings& sizes);
  std::size_t scratch_bytes() const { return scratch_bytes_; }
  /// `members` says which of the calls are for it.
  void run(std::span<const Call> calls, std::span<const std::size_t> members, std::byte* scratch);

 private:
  template <class T>
  void set_argument(std::size_t index, T value);
  void bind(std::size_t index, std::byte* buffer);
  void set_number(std::size_t index, std::int64_t number);
  void run_alone(const Call& call, std::byte* scratch);
  void run_together(std::span<const Call> calls, std::span<const std::size_t> members,
                    std::byte* scratch);

  Queue& queue_;
  Recipe recipe_;
  std::vector<Owned<cl_kernel>> kernels_;  ///< One for each pass.
  std::vector<std::size_t> groups_;        ///< For each pass, or each range.
  /// The buffers that the kernels' arguments are set to. An empty tensor may have none.
  std::vector<std::optional<std::byte*>> bound_;
  std::vector<std::byte*> wanted_;                    ///< Those for the next shared launch.
  std::vector<std::optional<std::int64_t>> numbers_;  ///< The same for the later arguments.
  std::uint64_t releases_seen_ = 0;
  std::size_t scratch_bytes_ = 0;
  std::shared_ptr<const std::vector<KernelFault>> faults_;
  std::vector<std::size_t> timers_;
};

}  // namespace tsrun::opencl
