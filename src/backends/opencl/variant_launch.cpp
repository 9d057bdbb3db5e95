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
                             Recipe recipe)
    : queue_(queue),
      recipe_(std::move(recipe)),
      bound_(recipe_.buffers + (recipe_.scratch_bytes != 0 ? 1 : 0)),
      numbers_(recipe_.arguments.size() + recipe_.ranges.size()) {
  const std::string kernel_name = source.name();
  for (const Recipe::Pass& pass : recipe_.passes) {
    cl_int status = CL_SUCCESS;
    const std::string name = with_name(pass.name, kernel_name);
    kernels_.emplace_back(cl().clCreateKernel(program, name.c_str(), &status));
    check(status, "make a kernel");
  }
  if (!recipe_.sites.empty()) set_argument(bound_.size(), queue.fault_buffer());
  if (recipe_.is_chain) set_argument(bound_.size(), queue.chain_counter());
}

std::optional<std::int64_t> VariantLaunch::smaller_group() const {
  for (std::size_t i = 0; i < kernels_.size(); ++i) {
    const std::size_t largest = queue_.largest_group(kernels_[i].get());
    if (recipe_.passes[i].group_size > largest) return largest;
  }
  return std::nullopt;
}

void VariantLaunch::resize(const Bindings& sizes) {
  for (std::size_t i = 0; i < recipe_.arguments.size(); ++i)
    set_number(i, sizes(recipe_.arguments[i]));
  groups_.clear();
  for (const Recipe::Range& range : recipe_.ranges) groups_.push_back(sizes(range.groups));
  for (std::size_t i = 0; recipe_.ranges.empty() && i < kernels_.size(); ++i)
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
  if (!recipe_.ranges.empty()) return run_together(calls, members, scratch);
  if (!calls[members[0]].buffers.empty()) run_alone(calls[members[0]], scratch);
}

void VariantLaunch::bind(std::size_t index, std::byte* buffer) {
  if (std::exchange(bound_[index], buffer) != buffer) set_argument(index, as_buffer(buffer));
}

void VariantLaunch::set_number(std::size_t index, std::int64_t number) {
  if (std::exchange(numbers_[index], number) == number) return;
  const std::size_t first =
      bound_.size() + (recipe_.sites.empty() ? 0 : 2) + (recipe_.is_chain ? 1 : 0);
  if (index < recipe_.arguments.size()) return set_argument<cl_long>(first + index, number);
  set_argument(first + index, static_cast<cl_uint>(number));
}

void VariantLaunch::run_alone(const Call& call, std::byte* scratch) {
  for (std::size_t i = 0; i < bound_.size(); ++i)
    bind(i, i < call.buffers.size() ? call.buffers[i] : scratch);
  if (faults_) set_argument(bound_.size() + 1, queue_.watch(faults_));
  for (std::size_t i = 0; i < kernels_.size(); ++i) {
    if (groups_[i] > 0)
      queue_.enqueue(kernels_[i].get(), groups_[i], recipe_.passes[i].group_size, {&call.timer, 1});
  }
}

/// A member that is not to run gets no groups.
void VariantLaunch::run_together(std::span<const Call> calls, std::span<const std::size_t> members,
                                 std::byte* scratch) {
  std::int64_t end = 0;
  timers_.clear();
  wanted_.assign(recipe_.buffers, nullptr);
  for (std::size_t r = 0; r < members.size(); ++r) {
    const Call& call = calls[members[r]];
    for (std::size_t i = 0; i < call.buffers.size(); ++i)
      wanted_[recipe_.ranges[r].buffers[i]] = call.buffers[i];
    if (!call.buffers.empty()) {
      timers_.push_back(call.timer);
      end += static_cast<std::int64_t>(groups_[r]);
    }
    set_number(recipe_.arguments.size() + r, end);
  }
  for (std::size_t i = 0; i < bound_.size(); ++i)
    bind(i, i < wanted_.size() ? wanted_[i] : scratch);
  if (end > 0) queue_.enqueue(kernels_[0].get(), end, recipe_.passes[0].group_size, timers_);
}

}  // namespace tsrun::opencl
