#include "backends/opencl/bundle_launch.h"

#include <utility>

#include "backends/opencl/compiler.h"
#include "schedule/binding.h"

namespace tsrun::opencl {

BundleLaunch::BundleLaunch(Compiler& compiler, Queue& queue, std::vector<Kernel> kernels)
    : compiler_(compiler),
      queue_(queue),
      kernels_(std::move(kernels)),
      is_first_read_(is_first_read(kernels_)),
      symbols_(symbols_of(kernels_)),
      sizes_(with_estimates({}, symbols_)),
      calls_(kernels_.size()) {
  if (symbols_.empty()) wait();
}

BundleLaunch::~BundleLaunch() { compiler_.stop_waiting(*this); }

void BundleLaunch::resize(const Bindings& sizes) {
  const auto is_unchanged = [&](const Symbol* symbol) { return sizes(symbol) == sizes_(symbol); };
  if (is_built() && std::ranges::all_of(symbols_, is_unchanged)) return;
  queue_.send_held();
  for (const Symbol* symbol : symbols_) sizes_.bind(symbol, sizes(symbol));
  current_ = nullptr;
  const auto found = std::ranges::find_if(
      variants_, [&](const Built& variant) { return all_hold(variant.guards, sizes_); });
  if (found == variants_.end()) return wait();
  compiler_.stop_waiting(*this);
  use(*found);
}

void BundleLaunch::run(std::size_t member, std::span<std::byte* const> inputs, std::byte* output) {
  if (!is_built()) {
    wait();  // An earlier build may have failed.
    compiler_.build();
  }
  Call& call = calls_[member];
  if (!queue_.is_held_by(this) || !call.buffers.empty() || conflicts_with_held(inputs, output)) {
    queue_.send_held();
    for (Call& earlier : calls_) earlier.buffers.clear();
    if (member + 1 < calls_.size())
      queue_.hold(this, [self = shared_from_this()] { self->send(); });
  }
  call.buffers.assign(inputs.begin(), inputs.end());
  call.buffers.push_back(output);
  call.timer = queue_.new_timer();
  if (member + 1 == calls_.size()) queue_.is_held_by(this) ? queue_.send_held() : send();
}

/// Memory that is taken from a pool may be that of a value which a held kernel reads.
bool BundleLaunch::conflicts_with_held(std::span<std::byte* const> inputs,
                                       std::byte* output) const {
  return std::ranges::any_of(calls_, [&](const Call& call) {
    const std::vector<std::byte*>& held = call.buffers;
    const bool goes_first = is_first_read_ && &call == calls_.data();
    return !held.empty() && (std::count(held.begin(), held.end() - 1, output) > 0 ||
                             (!goes_first && std::ranges::count(inputs, held.back()) > 0));
  });
}

void BundleLaunch::send() {
  for (auto& [launch, members] : current_->launches) {
    if (launch.scratch_bytes() > 0) scratch_ = compiler_.scratch_of(launch.scratch_bytes());
    launch.run(calls_, members, scratch_.get());
  }
}

BundleVariant BundleLaunch::write(Limits limits) const {
  limits.work_group_size = std::min(limits.work_group_size, largest_group_);
  return write_bundle(kernels_, limits, sizes_);
}

bool BundleLaunch::take(BundleVariant variant,
                        const std::function<cl_program(const KernelSource&)>& program_with) {
  Built built{std::move(variant.guards)};
  for (auto& [source, recipe, members] : variant.parts) {
    std::size_t buffers = 0;
    for (const std::size_t member : members) buffers += kernels_[member].inputs.size() + 1;
    VariantLaunch launch(queue_, program_with(source), source, std::move(recipe), buffers);
    if (const std::optional<std::int64_t> smaller = launch.smaller_group()) {
      if (std::exchange(largest_group_, *smaller) <= *smaller)
        throw std::logic_error("a kernel ignores the limit on its work-groups");
      return false;
    }
    built.launches.emplace_back(std::move(launch), std::move(members));
  }
  use(variants_.emplace_back(std::move(built)));
  return true;
}

void BundleLaunch::use(Built& variant) {
  for (auto& [launch, members] : variant.launches) launch.resize(sizes_);
  current_ = &variant;
}

void BundleLaunch::wait() { compiler_.wait_for(*this); }

}  // namespace tsrun::opencl
