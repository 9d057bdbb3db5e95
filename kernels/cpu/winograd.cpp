#include "kernels/cpu/winograd.h"

#include <array>
#include <bit>
#include <cmath>

#include "core/memory.h"
#include "kernels/cpu/matmul_plan.h"

namespace tsrun::cpu {
namespace {

constexpr std::int64_t planes = 16;
/// Added to the size of a plane, so that the planes fall into different cache sets.
constexpr std::int64_t line = 16;

/// Tiles are windows of 4x4 pixels, two apart.
WindowGeometry tiles_of(WindowGeometry geometry) {
  for (WindowGeometry::Axis* axis : {&geometry.rows, &geometry.columns}) {
    axis->window = 4;
    axis->stride = 2;
    axis->results = divide_up(axis->results, 2);
  }
  return geometry;
}

std::int64_t windows_in_image(const WindowGeometry& geometry) {
  return geometry.rows.results * geometry.columns.results;
}

class Winograd final : public MatMul {
 public:
  Winograd(const MatMulShape& shape, ThreadPool& pool)
      : pool_(pool),
        kernels_(*current_kernels().find_multiply_kernels(DType::Float32)),
        windows_(shape.windows->geometry),
        tiles_(tiles_of(windows_)),
        n_(shape.n),
        filter_stride_(shape.right_strides[0]),
        panel_(kernels_.panel_columns),
        plan_{.matrices = {1, 1},
              .rows = {tiles_.batch * windows_in_image(tiles_), kernels_.strip_rows},
              .columns = {n_, panel_}} {
    plan_.rows.parts = divide_up(plan_.rows.units(), most_strips());
    // Each part of the rows reads the whole filter, so there are no more tasks than it takes.
    cut_for_threads(plan_, pool.size(), pool.size());
  }

  Ints packed_form() const override {
    return {-planes, tiles_.channels, n_, filter_stride_, panel_};
  }

  std::shared_ptr<std::byte> pack_right(const void* right) const override {
    std::shared_ptr<std::byte> packed =
        allocate_weight(plan_.columns.units() * panel_size() * sizeof(float));
    pool_.run(plan_.columns.units(), [&](std::int64_t panel, int /*thread*/) {
      transform_filter(reinterpret_cast<float*>(packed.get()) + panel * panel_size(),
                       static_cast<const float*>(right), panel * panel_);
    });
    return packed;
  }

  void use_packed_right(const std::byte* packed) override {
    kept_ = reinterpret_cast<const float*>(packed);
  }

  void run(const void* left, const void* right, void* result, const BlockDone& done) override {
    pool_.run(plan_.tasks(), [&](std::int64_t task, int /*thread*/) {
      convolve({left, right, result}, plan_.rows.part(task / plan_.columns.parts),
               plan_.columns.part(task % plan_.columns.parts), done);
    });
  }

  void run_rows(const void* left, const void* right, void* result, Range rows,
                const BlockDone& done) const override {
    const std::int64_t first = tile_line_of(rows.first) * tiles_.columns.results;
    Cut cut{(tile_line_of(rows.end() - 1) + 1) * tiles_.columns.results - first, plan_.rows.unit};
    cut.parts = divide_up(cut.units(), most_strips());
    for (std::int64_t part = 0; part < cut.parts; ++part)
      convolve({left, right, result}, {first + cut.part(part).first, cut.part(part).count}, {0, n_},
               done);
  }

  Range covering(Range rows) const override {
    const std::int64_t first = first_result_of(tile_line_of(rows.first));
    return {first, first_result_of(tile_line_of(rows.end() - 1) + 1) - first};
  }

 private:
  struct Operands {
    Operands(const void* left, const void* right, void* sums)
        : images(static_cast<const float*>(left)),
          filter(static_cast<const float*>(right)),
          result(static_cast<float*>(sums)) {}

    const float* images;
    const float* filter;
    float* result;
  };

  /// Tiles that lie side by side, and the results that they cover.
  struct Stretch {
    std::int64_t first_tile;
    std::int64_t first_result;
    std::int64_t lines;
    std::int64_t pixels;
    std::int64_t image;
    std::int64_t y;  ///< Of the first result, within its image.
    std::int64_t x;
  };

  /// Of a task, whose transformed tiles should stay in the second-level cache.
  std::int64_t most_strips() const {
    constexpr std::int64_t most_transformed = 224 << 10;
    return std::clamp<std::int64_t>(most_transformed / (planes * plan_.rows.unit * tiles_.channels),
                                    1, 9);
  }

  /// Lines of tiles are counted through the batch.
  std::int64_t tile_line_of(std::int64_t result) const {
    const std::int64_t y = result / windows_.columns.results;
    return y / windows_.rows.results * tiles_.rows.results + y % windows_.rows.results / 2;
  }

  std::int64_t first_result_of(std::int64_t tile_line) const {
    return tile_line / tiles_.rows.results * windows_in_image(windows_) +
           tile_line % tiles_.rows.results * 2 * windows_.columns.results;
  }

  template <class Visit>
  void for_each_stretch(Range tiles, const Visit& visit) const {
    const std::int64_t across = tiles_.columns.results;
    for (std::int64_t tile = tiles.first; tile < tiles.end();) {
      const std::int64_t y = tile / across % tiles_.rows.results * 2;
      const std::int64_t x = tile % across * 2;
      const std::int64_t count = std::min(across - x / 2, tiles.end() - tile);
      visit(Stretch{tile, first_result_of(tile / across) + x,
                    std::min<std::int64_t>(windows_.rows.results - y, 2),
                    std::min(windows_.columns.results - x, 2 * count),
                    tile / across / tiles_.rows.results, y, x});
      tile += count;
    }
  }

  std::int64_t filter_plane() const { return tiles_.channels * panel_ + line; }
  std::int64_t panel_size() const { return planes * filter_plane(); }

  void transform_filter(float* to, const float* filter, std::int64_t column) const {
    float_loops().winograd_filter({to, filter_plane(), panel_}, filter + column, filter_stride_,
                                  tiles_.channels, std::min(panel_, n_ - column));
  }

  void convolve(const Operands& operands, Range tiles, Range columns, const BlockDone& done) const {
    const std::int64_t image_plane = divide_up(tiles.count * tiles_.channels, line) * line + line;
    const std::int64_t sum_plane = tiles.count * panel_ + line;
    thread_local Scratch own;
    auto* scratch = reinterpret_cast<float*>(
        own.at_least(sizeof(float) *
                     (planes * (image_plane + sum_plane) + (kept_ != nullptr ? 0 : panel_size()))));
    const Planes images{scratch, image_plane, tiles_.channels};
    const Planes sums{scratch + planes * image_plane, sum_plane, panel_};
    float_loops().winograd_images(images, {&tiles_, operands.images, tiles.first, tiles.count});
    for (std::int64_t column = columns.first; column < columns.end(); column += panel_) {
      const Range panel{column, std::min(panel_, n_ - column)};
      float* const spare = sums.values + planes * sum_plane;
      const float* filter = kept_ != nullptr ? kept_ + column / panel_ * panel_size() : spare;
      if (kept_ == nullptr) transform_filter(spare, operands.filter, column);
      multiply(sums, images, filter, tiles.count, panel.count);
      for_each_stretch(tiles, [&](const Stretch& stretch) {
        float* first_sum = sums.values + (stretch.first_tile - tiles.first) * panel_;
        store(operands, stretch, panel, {first_sum, sum_plane, panel_});
      });
    }
    if (done) report(done, tiles, columns);
  }

  void multiply(Planes sums, Planes images, const float* filter, std::int64_t tiles,
                std::int64_t columns) const {
    for (std::int64_t plane = 0; plane < planes; ++plane) {
      const float* right = filter + plane * filter_plane();
      kernels_.by_panels({.rows = tiles,
                          .columns = columns,
                          .depth = tiles_.channels,
                          .left = images.values + plane * images.stride,
                          .left_row_stride = images.row_stride,
                          .left_depth_stride = 1,
                          .right = right,
                          .right_depth_stride = panel_,
                          .result = sums.values + plane * sums.stride,
                          .result_row_stride = sums.row_stride,
                          .upcoming = right + filter_plane()});
    }
  }

  void store(const Operands& operands, const Stretch& stretch, Range columns, Planes sums) const {
    const std::int64_t across = windows_.columns.results;
    const std::int64_t places = 4 * divide_up(stretch.pixels, 2);
    thread_local Scratch own;
    auto* doubts = reinterpret_cast<std::uint64_t*>(own.at_least(places * sizeof(std::uint64_t)));
    float* results = operands.result + stretch.first_result * n_ + columns.first;
    float_loops().winograd_results(
        {results, across * n_, n_, stretch.lines, stretch.pixels, columns.count}, sums, doubts);
    for (std::int64_t place = 0; place < places; ++place) {
      if (doubts[place] == 0) continue;
      const std::int64_t y = place / 2 % 2;
      const std::int64_t x = place / 4 * 2 + place % 2;
      const Place window{operands.images, stretch.image, stretch.y + y, stretch.x + x};
      const float* least = sums.values + place / 4 * sums.row_stride;
      for (std::uint64_t rest = doubts[place]; rest != 0; rest &= rest - 1) {
        const int column = std::countr_zero(rest);
        if (terms_reach(least[column], window, operands.filter + columns.first + column)) continue;
        mend(operands, stretch.first_result + y * across + x, columns, rest);
        break;
      }
    }
  }

  /// Where the window of one result lies.
  struct Place {
    const float* images;
    std::int64_t image;
    std::int64_t y;
    std::int64_t x;
  };

  /// Null in the padding.
  const float* pixel_of(const Place& window, int tap) const {
    const auto& [batch, rows, columns, channels] = windows_;
    const std::int64_t row = window.y + tap / 3 - rows.before;
    const std::int64_t column = window.x + tap % 3 - columns.before;
    if (row < 0 || row >= rows.size || column < 0 || column >= columns.size) return nullptr;
    return window.images + ((window.image * rows.size + row) * columns.size + column) * channels;
  }

  /// Whether the terms of the plain sum have magnitudes that add up to `least`. A result is then
  /// small only because its own terms cancel, and the plain sum would be little better. On ordinary
  /// data the first few terms settle it.
  bool terms_reach(float least, const Place& window, const float* weights) const {
    constexpr std::int64_t step = 8;
    float total = 0;
    for (const int tap : {4, 0, 1, 2, 3, 5, 6, 7, 8}) {
      const float* pixel = pixel_of(window, tap);
      const float* own = weights + tap * windows_.channels * filter_stride_;
      for (std::int64_t channel = 0; pixel != nullptr && channel < windows_.channels; ++channel) {
        total += std::abs(pixel[channel] * own[channel * filter_stride_]);
        if (channel % step == step - 1 && total >= least) return true;
      }
    }
    return total >= least;
  }

  /// Replaces the results of one window whose bits are set in `spoilt` by their plain sums.
  void mend(const Operands& operands, std::int64_t window, Range columns,
            std::uint64_t spoilt) const {
    const std::int64_t depth = 9 * windows_.channels;
    thread_local Scratch own;
    auto* pixels = reinterpret_cast<float*>(own.at_least(sizeof(float) * (depth + panel_)));
    float* plain = pixels + depth;
    float_loops().copy_windows(pixels, {&windows_, operands.images, window, 1}, 0, depth);
    kernels_.by_panels({.rows = 1,
                        .columns = columns.count,
                        .depth = depth,
                        .left = pixels,
                        .left_depth_stride = 1,
                        .right = operands.filter + columns.first,
                        .right_depth_stride = filter_stride_,
                        .result = plain});
    float* results = operands.result + window * n_ + columns.first;
    for (std::int64_t i = 0; i < columns.count; ++i) {
      if ((spoilt >> i & 1) != 0) results[i] = plain[i];
    }
  }

  /// Results that follow each other are reported together.
  void report(const BlockDone& done, Range tiles, Range columns) const {
    ResultBlock block{0, 0, columns.first, columns.count};
    for_each_stretch(tiles, [&](const Stretch& stretch) {
      for (std::int64_t y = 0; y < stretch.lines; ++y) {
        const std::int64_t first = stretch.first_result + y * windows_.columns.results;
        if (block.rows > 0 && block.first_row + block.rows != first) {
          done(block);
          block.rows = 0;
        }
        if (block.rows == 0) block.first_row = first;
        block.rows += stretch.pixels;
      }
    });
    done(block);
  }

  ThreadPool& pool_;
  const MultiplyKernels& kernels_;
  WindowGeometry windows_;
  WindowGeometry tiles_;
  std::int64_t n_;
  std::int64_t filter_stride_;
  std::int64_t panel_;           ///< How many columns one has.
  MatMulPlan plan_;              ///< Only its cuts. A row is a tile.
  const float* kept_ = nullptr;  ///< The transformed filter, as [panel, plane, channel, column].
};

}  // namespace

bool suits_winograd(const MatMulShape& shape) {
  if (!shape.windows || shape.windows->is_transposed || shape.right_strides[1] != 1) return false;
  const WindowGeometry& windows = shape.windows->geometry;
  const auto is_plain = [](const WindowGeometry::Axis& axis) {
    return axis.window == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  // With few channels the transforms cost more than they save. With few tiles, so does reading the
  // larger filter.
  const std::int64_t tiles = windows_in_image(tiles_of(windows));
  return is_plain(windows.rows) && is_plain(windows.columns) && windows.channels >= 16 &&
         windows.channels <= most_winograd_channels && shape.n >= 16 && tiles >= 16 &&
         windows_in_image(windows) >= 3 * tiles;
}

std::unique_ptr<MatMul> prepare_winograd(const MatMulShape& shape, ThreadPool& pool) {
  return std::make_unique<Winograd>(shape, pool);
}

}  // namespace tsrun::cpu
