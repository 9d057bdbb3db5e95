#include <cstring>

#include "backends/cpu/launches.h"
#include "backends/cpu/product.h"
#include "core/memory.h"

namespace tsrun::cpu {
namespace {

/// The rows of a product that a thread has made and still needs, in memory that stays in its cache.
class RecentRows {
 public:
  RecentRows(const Product& product, std::int64_t row_bytes, std::int64_t most_rows)
      : product_(product), row_bytes_(row_bytes) {
    thread_local Scratch scratch;
    memory_ = scratch.at_least(most_rows * row_bytes);
  }

  /// Makes those of `wanted` that it lacks, and forgets earlier ones. Gives where row 0 would be.
  const std::byte* move_on(Range wanted, FaultTrap& trap) {
    wanted = product_.covering(wanted);
    const std::int64_t kept = std::clamp<std::int64_t>(held_.end() - wanted.first, 0, wanted.count);
    if (kept > 0)
      std::memmove(memory_, memory_ + (wanted.first - held_.first) * row_bytes_, kept * row_bytes_);
    held_ = wanted;
    std::byte* origin = memory_ - wanted.first * row_bytes_;
    if (kept < wanted.count)
      product_.run_rows({wanted.first + kept, wanted.count - kept}, origin, trap);
    return origin;
  }

 private:
  const Product& product_;
  std::int64_t row_bytes_;
  std::byte* memory_;
  Range held_{0, 0};
};

class WindowLaunch : public Launch {
 public:
  WindowLaunch(const WindowKernel& kernel, ThreadPool& pool)
      : pool_(pool),
        geometry_(kernel.geometry),
        images_(kernel.images),
        filter_(kernel.filter),
        lines_(geometry_.batch * geometry_.rows.results),
        pixel_bytes_(geometry_.channels * static_cast<std::int64_t>(sizeof(float))),
        changes_dtype_(kernel.epilogue.dtype() != DType::Float32) {
    if (!kernel.epilogue.is_pass_through()) epilogue_.emplace(kernel.epilogue);
    if (kernel.source) source_ = prepare_product(*kernel.source, pool);
  }

  void run(std::span<std::byte* const> inputs, std::byte* output) override {
    FaultTrap trap;
    source_ ? run_with_source({inputs, output, trap}) : run_on_images({inputs, output, trap});
    trap.rethrow();
  }

 private:
  struct Run {
    std::span<std::byte* const> inputs;
    std::byte* output;
    FaultTrap& trap;
  };

  /// A band's results should still be in the first-level cache for the epilogue.
  std::int64_t band() const {
    const std::int64_t windows = 16 * std::max<std::int64_t>(256 / geometry_.channels, 1);
    const std::int64_t line = geometry_.columns.results;
    return line > 4 * windows ? windows : divide_up(windows, line) * line;
  }

  void combine(const Run& run, const std::byte* images, Range windows) const {
    for (std::int64_t first = windows.first; first < windows.end(); first += band()) {
      const WindowRun part{&geometry_, reinterpret_cast<const float*>(images), first,
                           std::min(band(), windows.end() - first)};
      thread_local Scratch own;
      std::byte* apart = changes_dtype_ ? own.at_least(part.count * pixel_bytes_) : nullptr;
      auto* results =
          reinterpret_cast<float*>(changes_dtype_ ? apart : run.output + first * pixel_bytes_);
      if (filter_) {
        float_loops().depthwise(results, part,
                                reinterpret_cast<const float*>(run.inputs[*filter_]));
      } else {
        float_loops().max_pool(results, part);
      }
      if (epilogue_)
        epilogue_->run({first, part.count, 0, geometry_.channels, apart, geometry_.channels},
                       run.inputs, run.output, run.trap);
    }
  }

  void run_on_images(const Run& run) const {
    const std::int64_t windows = lines_ * geometry_.columns.results;
    const double cost = 2.0 * static_cast<double>(windows * geometry_.channels) *
                        static_cast<double>(geometry_.rows.window * geometry_.columns.window);
    share_out(pool_, divide_up(windows, band()), cost, [&](std::int64_t begin, std::int64_t end) {
      combine(run, run.inputs[images_],
              {begin * band(), std::min(end * band(), windows) - begin * band()});
    });
  }

  /// The whole lines of pixels that some lines of windows in one image read.
  Range pixels_under(Range lines) const {
    const WindowGeometry::Axis& down = geometry_.rows;
    const std::int64_t top = lines.first % down.results * down.stride - down.before;
    const std::int64_t first = std::clamp<std::int64_t>(top, 0, down.size - 1);
    const std::int64_t end = std::clamp(top + reach_of(lines.count), first + 1, down.size);
    const std::int64_t width = geometry_.columns.size;
    return {(lines.first / down.results * down.size + first) * width, (end - first) * width};
  }

  std::int64_t reach_of(std::int64_t lines) const {
    return (lines - 1) * geometry_.rows.stride +
           (geometry_.rows.window - 1) * geometry_.rows.dilation + 1;
  }

  void run_with_source(const Run& run) {
    constexpr std::int64_t cached_bytes = 256 << 10;

    const std::int64_t step = std::clamp<std::int64_t>(
        cached_bytes / (geometry_.rows.stride * geometry_.columns.size * pixel_bytes_), 1,
        geometry_.rows.results);
    // Two tasks both make the pixels between them, so they are few.
    const std::int64_t threads = pool_.size();
    const std::int64_t tasks =
        std::min(lines_, threads * std::clamp<std::int64_t>(lines_ / (14 * threads), 1, 4));
    source_->begin(run.inputs.subspan(images_));
    pool_.run(tasks, [&](std::int64_t task, int /*thread*/) {
      RecentRows pixels(*source_, pixel_bytes_, (reach_of(step) + 2) * geometry_.columns.size);
      const std::int64_t end = lines_ * (task + 1) / tasks;
      for (Range lines{lines_ * task / tasks, 0}; lines.first < end; lines.first += lines.count) {
        const std::int64_t in_image = geometry_.rows.results - lines.first % geometry_.rows.results;
        lines.count = std::min({step, in_image, end - lines.first});
        const std::int64_t width = geometry_.columns.results;
        combine(run, pixels.move_on(pixels_under(lines), run.trap),
                {lines.first * width, lines.count * width});
      }
    });
  }

  ThreadPool& pool_;
  WindowGeometry geometry_;
  int images_;
  std::optional<int> filter_;
  std::int64_t lines_;  ///< Of windows, through the batch.
  std::int64_t pixel_bytes_;
  bool changes_dtype_;
  std::optional<BlockEpilogue> epilogue_;
  std::unique_ptr<Product> source_;
};

}  // namespace

std::unique_ptr<Launch> prepare(const WindowKernel& kernel, ThreadPool& pool) {
  return std::make_unique<WindowLaunch>(kernel, pool);
}

}  // namespace tsrun::cpu
