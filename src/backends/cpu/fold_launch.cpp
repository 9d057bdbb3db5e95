#include <cstring>
#include <utility>

#include "backends/cpu/launches.h"
#include "backends/cpu/tasks.h"
#include "kernels/cpu/combine.h"

namespace tsrun::cpu {
namespace {

/// The offsets of the points of a box, in row-major order.
Ints offsets_of(const Shape& box, const Ints& strides) {
  Ints offsets = {0};
  for (std::size_t axis = 0; axis < box.size(); ++axis) {
    Ints longer;
    for (const std::int64_t offset : offsets) {
      for (std::int64_t i = 0; i < box[axis]; ++i) longer.push_back(offset + i * strides[axis]);
    }
    offsets = std::move(longer);
  }
  return offsets;
}

/// Adds each window to its place, a run of adjacent elements at a time.
class FoldLaunch : public Launch {
 public:
  FoldLaunch(const FoldKernel& kernel, ThreadPool& pool)
      : pool_(pool),
        add_(find_combine_loops(Reduction::Sum, kernel.dtype).into),
        batch_(kernel.shape.front()),
        sample_bytes_(element_count(kernel.shape) * size_of(kernel.dtype) / batch_),
        run_(kernel.shape.back()) {
    const Sliding& sliding = kernel.sliding;
    const auto element_bytes = static_cast<std::int64_t>(size_of(kernel.dtype));
    const Ints strides = row_major_strides(kernel.shape);
    Ints window_strides;
    Ints tap_strides;
    for (std::size_t axis = 0; axis < sliding.rank(); ++axis) {
      window_strides.push_back(strides[axis + 1] * sliding.strides[axis] * element_bytes);
      tap_strides.push_back(strides[axis + 1] * sliding.dilations[axis] * element_bytes);
    }
    const Shape unfolded = sliding.unfolded(kernel.shape).fixed();
    windows_ =
        offsets_of({unfolded.begin() + 1, unfolded.begin() + 1 + sliding.rank()}, window_strides);
    Shape taps = sliding.size;
    if (sliding.dilations.back() == 1) run_ *= std::exchange(taps.back(), 1);
    taps_ = offsets_of(taps, tap_strides);
    run_bytes_ = run_ * element_bytes;
  }

  void run(std::span<std::byte* const> inputs, std::byte* output) override {
    const auto runs = static_cast<std::int64_t>(windows_.size() * taps_.size());
    share_out(pool_, batch_, static_cast<double>(batch_ * runs * (4 * run_ + 32)),
              [&](std::int64_t begin, std::int64_t end) {
                for (std::int64_t sample = begin; sample < end; ++sample) {
                  fold_sample(output + sample * sample_bytes_,
                              inputs[0] + sample * runs * run_bytes_);
                }
              });
  }

 private:
  void fold_sample(std::byte* to, const std::byte* from) const {
    std::memset(to, 0, sample_bytes_);
    for (const std::int64_t window : windows_) {
      for (const std::int64_t tap : taps_) {
        add_(to + window + tap, from, run_);
        from += run_bytes_;
      }
    }
  }

  ThreadPool& pool_;
  decltype(CombineLoops::into) add_;
  std::int64_t batch_;
  std::size_t sample_bytes_;
  std::int64_t run_;
  std::int64_t run_bytes_ = 0;
  Ints windows_;  ///< In bytes, as are the taps.
  Ints taps_;
};

}  // namespace

std::unique_ptr<Launch> prepare(const FoldKernel& kernel, ThreadPool& pool) {
  return std::make_unique<FoldLaunch>(kernel, pool);
}

}  // namespace tsrun::cpu
