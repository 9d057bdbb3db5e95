#include "devices/cpu/block_epilogue.h"
#include "devices/cpu/launches.h"

namespace tsrun::cpu {
namespace {

class WindowLaunch : public Launch {
 public:
  WindowLaunch(const WindowKernel& kernel, ThreadPool& pool)
      : pool_(pool),
        geometry_(kernel.geometry),
        images_(kernel.images),
        filter_(kernel.filter),
        windows_(geometry_.batch * geometry_.rows.results * geometry_.columns.results),
        cost_(2.0 * static_cast<double>(windows_ * geometry_.channels) *
              static_cast<double>(geometry_.rows.window * geometry_.columns.window)) {
    if (!kernel.epilogue.is_pass_through()) epilogue_.emplace(kernel.epilogue);
  }

  void run(std::span<std::byte* const> inputs, std::byte* output) override {
    // A band's results should still be in the first-level cache for the epilogue.
    const std::int64_t band = 8 * std::max<std::int64_t>(512 / geometry_.channels, 1);
    FaultTrap trap;
    share_out(pool_, divide_up(windows_, band), cost_, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t first = begin * band; first < end * band; first += band) {
        const WindowRun windows{&geometry_, reinterpret_cast<const float*>(inputs[images_]), first,
                                std::min(band, windows_ - first)};
        float* results = reinterpret_cast<float*>(output) + first * geometry_.channels;
        if (filter_) {
          float_loops().depthwise(results, windows,
                                  reinterpret_cast<const float*>(inputs[*filter_]));
        } else {
          float_loops().max_pool(results, windows);
        }
        if (epilogue_)
          epilogue_->run({first, windows.count, 0, geometry_.channels}, inputs, output, trap);
      }
    });
    trap.rethrow();
  }

 private:
  ThreadPool& pool_;
  WindowGeometry geometry_;
  int images_;
  std::optional<int> filter_;
  std::int64_t windows_;
  double cost_;
  std::optional<BlockEpilogue> epilogue_;
};

}  // namespace

std::unique_ptr<Launch> prepare(const WindowKernel& kernel, ThreadPool& pool) {
  return std::make_unique<WindowLaunch>(kernel, pool);
}

}  // namespace tsrun::cpu
