#include "backends/opencl/variant_launch.h"

#include <utility>

namespace tsrun::opencl {

template <class T>
void VariantLaunch::set_argument(std::size_t index, T value) {
  for (const auto& kernel : kernels_) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a buffer is passed as its handle
    check(cl().clSetKernelArg(kernel.get(), static_cast<cl_uint>(index), sizeof(T), &value),
          "pass an argument");
  }
}

VariantLaunch::VariantLaunch(Queue& queue, cl_program program, const KernelSource& source,
                             Recipe recipe, std::size_t buffers)
    : queue_(queue),
      recipe_(std::move(recipe)),
      bound_(buffers + (recipe_.scratch_bytes != 0 ? 1 : 0)),
      numbers_(recipe_.arguments.size() + recipe_.members.size()) {
  const std::string kernel_name = source.name();
  for (const Recipe::Pass& pass : recipe_.passes) {
    cl_int status = CL_SUCCESS;
    const std::string name = with_name(pass.name, kernel_name);
    kernels_.emplace_back(cl().clCreateKernel(program, name.c_str(), &status));
    check(status, "make a kernel");
  }
  if (!recipe_.sites.empty()) set_argument(bound_.size(), queue.fault_buffer());
}

std::optional<std::int64_t> VariantLaunch::smaller_group() const {
  for (std::size_t i = 0; i < kernels_.size(); ++i) {
    const std::size_t largest = queue_.largest_group(kernels_[i].get());
    if (recipe_.passes[i].group_size > largest) return largest;
  }
  return std::nullopt;
}

void VariantLaunch::resize(const Bindings& sizes) {
  const std::size_t first = bound_.size() + (recipe_.sites.empty() ? 0 : 2);
  for (std::size_t i = 0; i < recipe_.arguments.size(); ++i) {
    const std::int64_t number = sizes(recipe_.arguments[i]);
    if (std::exchange(numbers_[i], number) != number) set_argument<cl_long>(first + i, number);
  }
  groups_.clear();
  for (const auto& [buffers, groups] : recipe_.members) groups_.push_back(sizes(groups));
  for (std::size_t i = 0; recipe_.members.empty() && i < kernels_.size(); ++i)
    groups_.push_back(sizes(recipe_.passes[i].groups));
  scratch_bytes_ = sizes(recipe_.scratch_bytes);
  if (recipe_.sites.empty()) return;
  // Launches that are still queued keep the old list.
  std::vector<KernelFault> faults;
  faults.reserve(recipe_.sites.size());
  for (const Site& site : recipe_.sites)
    faults.push_back({site.fault, site.origin, 0, sizes(site.size)});
  faults_ = std::make_shared<const std::vector<KernelFault>>(std::move(faults));
}

void VariantLaunch::run(std::span<const Call> calls, std::span<const std::size_t> members,
                        std::byte* scratch) {
  // A new buffer may get the handle of a released one, so equal handles prove nothing after that.
  if (const std::uint64_t now = queue_.releases(); std::exchange(releases_seen_, now) != now)
    std::ranges::fill(bound_, std::nullopt);
  if (members.size() > 1) return run_together(calls, members, scratch);
  if (!calls[members[0]].buffers.empty()) run_alone(calls[members[0]], scratch);
}

void VariantLaunch::bind(std::size_t index, std::byte* buffer) {
  if (std::exchange(bound_[index], buffer) != buffer) set_argument(index, as_buffer(buffer));
}

void VariantLaunch::run_alone(const Call& call, std::byte* scratch) {
  for (std::size_t i = 0; i < bound_.size(); ++i)
    bind(i, i < call.buffers.size() ? call.buffers[i] : scratch);
  if (faults_) set_argument(bound_.size() + 1, queue_.watch(faults_));
  for (std::size_t i = 0; i < kernels_.size(); ++i)
    queue_.enqueue(kernels_[i].get(), groups_[i], recipe_.passes[i].group_size, {&call.timer, 1});
}

/// A member that is not to run gets no groups.
void VariantLaunch::run_together(std::span<const Call> calls, std::span<const std::size_t> members,
                                 std::byte* scratch) {
  std::size_t next = 0;
  std::int64_t end = 0;
  timers_.clear();
  for (std::size_t m = 0; m < members.size(); ++m) {
    const Call& call = calls[members[m]];
    const bool runs = !call.buffers.empty();
    for (std::size_t i = 0; i < recipe_.members[m].first; ++i)
      bind(next++, runs ? call.buffers[i] : nullptr);
    if (runs) timers_.push_back(call.timer);
    end += runs ? static_cast<std::int64_t>(groups_[m]) : 0;
    const std::size_t number = recipe_.arguments.size() + m;
    if (m + 1 < members.size() && std::exchange(numbers_[number], end) != end)
      set_argument(bound_.size() + number, static_cast<cl_uint>(end));
  }
  if (next < bound_.size()) bind(next, scratch);
  if (end > 0) queue_.enqueue(kernels_[0].get(), end, recipe_.passes[0].group_size, timers_);
}

}  // namespace tsrun::opencl
