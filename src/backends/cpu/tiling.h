#pragma once

#include <array>

#include "backends/cpu/bound_kernel.h"

namespace tsrun::cpu {

/// Points in a tile: enough to spread the cost of each loop's call, and few enough that a
/// formula's temporaries stay in the first-level cache.
inline constexpr std::int64_t tile_points = 1024;

/// A box within a space. A simplified space has no axis of extent 1, so 64 axes are enough.
struct Tile {
  std::array<std::int64_t, 64> start;
  std::array<std::int64_t, 64> extents;
};

/// Cuts a box into tiles of one shape, which are smaller at the far edges.
class Tiling {
 public:
  Tiling(Shape extents, Shape tile);

  /// Tiles of at most `points` that each cover consecutive row-major positions.
  static Tiling in_order(const Shape& extents, std::int64_t points);
  /// Tiles that suit the loads of `space`: square where one of them is transposed.
  static Tiling for_loads(const Space& space);

  std::int64_t tile_count() const { return tile_count_; }
  /// Of a full tile.
  std::int64_t points() const { return points_; }

  struct Placed {
    std::int64_t first;  ///< The row-major position of its first point.
    std::int64_t points;
  };
  /// Writes the tile of that number into the axes of `tile` from `first_axis` on.
  Placed place(std::int64_t number, Tile& tile, std::size_t first_axis = 0) const;

 private:
  Shape extents_;
  Shape tile_;
  Ints tiles_along_;
  std::int64_t tile_count_;
  std::int64_t points_;
};

}  // namespace tsrun::cpu
