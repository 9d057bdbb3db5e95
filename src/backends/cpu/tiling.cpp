#include "backends/cpu/tiling.h"

namespace tsrun::cpu {
namespace {

/// Widens `tile` from the last axis outwards, up to `points`.
void grow(Shape& tile, const Shape& extents, std::int64_t points) {
  for (std::size_t axis = tile.size(); axis-- > 0;) {
    const std::int64_t room = points / (element_count(tile) / tile[axis]);
    tile[axis] = std::clamp(room, tile[axis], extents[axis]);
    if (tile[axis] < extents[axis]) return;
  }
}

}  // namespace

Tiling::Tiling(Shape extents, Shape tile) : extents_(std::move(extents)), tile_(std::move(tile)) {
  for (std::size_t axis = 0; axis < tile_.size(); ++axis)
    tiles_along_.push_back(divide_up(extents_[axis], tile_[axis]));
  tile_count_ = element_count(tiles_along_);
  points_ = element_count(tile_);
}

Tiling Tiling::in_order(const Shape& extents, std::int64_t points) {
  Shape tile(extents.size(), 1);
  grow(tile, extents, points);
  return {extents, std::move(tile)};
}

Tiling Tiling::for_loads(const Space& space) {
  const auto first_axis = space.transposed_axis();
  if (!first_axis) return in_order(space.extents, tile_points);
  const auto transposed = std::ranges::find_if(space.layouts, [&](const Layout& layout) {
    return layout.strides[*first_axis] == 1 && std::abs(layout.strides.back()) > 1;
  });
  // Both sides must be several cache lines long, or memory is slow to deliver them. Each may take
  // several axes, as the short ones of a filter do.
  constexpr std::int64_t side = 64;
  Shape tile(space.extents.size(), 1);
  grow(tile, space.extents, side);
  const std::int64_t longest_run = side * side / element_count(tile);
  for (std::int64_t run = 1; run < longest_run;) {
    const auto next = std::ranges::find(transposed->strides, run);
    if (next == transposed->strides.end()) break;
    const std::size_t axis = next - transposed->strides.begin();
    tile[axis] = std::clamp(longest_run / run, tile[axis], space.extents[axis]);
    if (tile[axis] == 1 || tile[axis] < space.extents[axis]) break;
    run *= tile[axis];
  }
  grow(tile, space.extents, side * side);
  return {space.extents, std::move(tile)};
}

Tiling::Placed Tiling::place(std::int64_t number, Tile& tile, std::size_t first_axis) const {
  Placed placed{0, 1};
  std::int64_t stride = 1;
  for (std::size_t axis = tile_.size(); axis-- > 0; stride *= extents_[axis]) {
    const std::int64_t along = tiles_along_[axis];
    const bool is_outermost = number < along;  // Saves a slow division.
    const std::int64_t start = (is_outermost ? number : number % along) * tile_[axis];
    number = is_outermost ? 0 : number / along;
    const std::int64_t extent = std::min(tile_[axis], extents_[axis] - start);
    tile.start[first_axis + axis] = start;
    tile.extents[first_axis + axis] = extent;
    placed.first += start * stride;
    placed.points *= extent;
  }
  return placed;
}

}  // namespace tsrun::cpu
