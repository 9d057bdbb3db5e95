#include "backends/opencl/chain_launch.h"

#include <utility>

#include "backends/opencl/compiler.h"
#include "schedule/binding.h"

namespace tsrun::opencl {

ChainLaunch::ChainLaunch(Compiler& compiler, Queue& queue, std::vector<Kernel> kernels)
    : compiler_(compiler),
      queue_(queue),
      kernels_(std::move(kernels)),
      symbols_(symbols_of(kernels_)),
      sizes_(with_estimates({}, symbols_)),
      calls_(kernels_.size()) {
  while (bundles_.size() < kernels_.size()) {
    const std::span bundle = first_bundle(std::span(kernels_).subspan(bundles_.size()));
    bundles_.insert(bundles_.end(), bundle.size(), {bundles_.size(), is_first_read(bundle)});
  }
  if (symbols_.empty()) wait();
}

ChainLaunch::~ChainLaunch() { compiler_.stop_waiting(*this); }

void ChainLaunch::resize(const Bindings& sizes) {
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

void ChainLaunch::run(std::size_t member, std::span<std::byte* const> inputs, std::byte* output) {
  if (!is_built()) {
    wait();  // An earlier build may have failed.
    compiler_.build();
  }
  const bool starts_again = member <= std::exchange(last_called_, member);
  if (!queue_.is_held_by(this) || starts_again || conflicts_with_held(member, inputs, output)) {
    queue_.send_held();
    for (Call& earlier : calls_) earlier.buffers.clear();
    if (member + 1 < calls_.size())
      queue_.hold(this, [self = shared_from_this()] { self->send(); });
  }
  Call& call = calls_[member];
  call.buffers.assign(inputs.begin(), inputs.end());
  call.buffers.push_back(output);
  call.timer = queue_.new_timer();
  if (member + 1 == calls_.size()) queue_.is_held_by(this) ? queue_.send_held() : send();
}

/// Memory that is taken from a pool may be that of a value which a kernel beside it reads.
bool ChainLaunch::conflicts_with_held(std::size_t member, std::span<std::byte* const> inputs,
                                      std::byte* output) const {
  const auto [start, is_first_read] = bundles_[member];
  const std::span beside = std::span(calls_).subspan(start, member - start);
  return std::ranges::any_of(beside, [&, leads = is_first_read](const Call& call) {
    const std::vector<std::byte*>& held = call.buffers;
    const bool goes_first = leads && &call == beside.data();
    return !held.empty() && (std::count(held.begin(), held.end() - 1, output) > 0 ||
                             (!goes_first && std::ranges::count(inputs, held.back()) > 0));
  });
}

void ChainLaunch::send() {
  for (auto& [launch, members] : current_->launches) {
    if (launch.scratch_bytes() > 0) scratch_ = compiler_.scratch_of(launch.scratch_bytes());
    launch.run(calls_, members, scratch_.get());
  }
}

ChainVariant ChainLaunch::write(Limits limits) const {
  limits.work_group_size = std::min(limits.work_group_size, largest_group_);
  return write_chain(kernels_, limits, sizes_);
}

bool ChainLaunch::take(ChainVariant variant,
                       const std::function<cl_program(const KernelSource&)>& program_with) {
  Built built{std::move(variant.guards)};
  for (auto& [source, recipe, members] : variant.launches) {
    VariantLaunch launch(queue_, program_with(source), source, std::move(recipe));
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

void ChainLaunch::use(Built& variant) {
  for (auto& [launch, members] : variant.launches) launch.resize(sizes_);
  current_ = &variant;
}

void ChainLaunch::wait() { compiler_.wait_for(*this); }

}  // namespace tsrun::opencl
