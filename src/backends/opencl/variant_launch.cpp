#include "backends/opencl/variant_launch.h"

#include <atomic>
#include <utility>

namespace tsrun::opencl {
namespace {

/// A new buffer may get the handle of a released one, so equal handles prove nothing after that.
std::atomic<std::uint64_t> released_buffers = 0;

}  // namespace

void release_buffer(std::byte* memory) {
  Release()(as_buffer(memory));
  ++released_buffers;
}

template <class T>
void VariantLaunch::set_argument(std::size_t index, T value) {
  for (const auto& kernel : kernels_) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a buffer is passed as its handle
    check(cl().clSetKernelArg(kernel.get(), static_cast<cl_uint>(index), sizeof(T), &value),
          "pass an argument");
  }
}

VariantLaunch::VariantLaunch(Queue& queue, cl_program program, Recipe recipe, std::size_t inputs)
    : queue_(queue),
      recipe_(std::move(recipe)),
      bound_(inputs + (recipe_.scratch_bytes != 0 ? 2 : 1)) {
  for (const Recipe::Pass& pass : recipe_.passes) {
    cl_int status = CL_SUCCESS;
    kernels_.emplace_back(cl().clCreateKernel(program, pass.name.c_str(), &status));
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
  std::size_t next = bound_.size() + (recipe_.sites.empty() ? 0 : 2);
  for (const Dim argument : recipe_.arguments) set_argument<cl_long>(next++, sizes(argument));
  groups_.clear();
  for (const Recipe::Pass& pass : recipe_.passes) groups_.push_back(sizes(pass.groups));
  scratch_bytes_ = sizes(recipe_.scratch_bytes);
  if (recipe_.sites.empty()) return;
  // Launches that are still queued keep the old list.
  std::vector<KernelFault> faults;
  faults.reserve(recipe_.sites.size());
  for (const Site& site : recipe_.sites)
    faults.push_back({site.fault, site.origin, 0, sizes(site.size)});
  faults_ = std::make_shared<const std::vector<KernelFault>>(std::move(faults));
}

void VariantLaunch::run(std::span<std::byte* const> inputs, std::byte* output, std::byte* scratch) {
  if (const std::uint64_t now = released_buffers; std::exchange(releases_seen_, now) != now)
    std::ranges::fill(bound_, std::nullopt);
  for (std::size_t i = 0; i < bound_.size(); ++i) {
    std::byte* buffer = i < inputs.size() ? inputs[i] : i == inputs.size() ? output : scratch;
    if (std::exchange(bound_[i], buffer) != buffer) set_argument(i, as_buffer(buffer));
  }
  if (faults_) set_argument(bound_.size() + 1, queue_.watch(faults_));
  for (std::size_t i = 0; i < kernels_.size(); ++i)
    queue_.enqueue(kernels_[i].get(), groups_[i], recipe_.passes[i].group_size, i > 0);
}

}  // namespace tsrun::opencl
