#include "kernels/cpu/simd/elements.h"
#include "kernels/cpu/simd/kernel_set.h"
#include "kernels/cpu/simd/transpose.h"
#include "kernels/cpu/simd/vector.h"

// A box is copied as a stack of planes, by the routine that suits the strides of a plane.

namespace tsrun::cpu::TSRUN_ISA {
namespace {

struct Axis {
  std::int64_t extent;
  std::int64_t to_stride;
  std::int64_t from_stride;
};

template <class T>
using CopyPlane = void (*)(T* to, const T* from, const Axis& rows, const Axis& columns);

/// Copies rows that are contiguous in `to`, and in `from` contiguous or all one element. They move
/// in the widest pieces that fit; the last piece of a row may overlap the one before it.
template <class T, bool IsSplat, int Bytes = vector_bytes>
void copy_runs(T* to, const T* from, const Axis& rows, const Axis& columns) {
  constexpr std::int64_t step = Bytes / sizeof(T);
  if constexpr (step > 1) {
    if (columns.extent < step) return copy_runs<T, IsSplat, Bytes / 2>(to, from, rows, columns);
  }
  const auto [count, to_stride, from_stride] = rows;
  const std::int64_t last = columns.extent - step;
  for (std::int64_t r = 0; r < count; ++r) {
    T* target = to + r * to_stride;
    const T* source = from + r * from_stride;
    const auto repeated = *source - Vector<T, Bytes>{};
    for (std::int64_t c = 0; c < last; c += step) {
      store(target + c, IsSplat ? repeated : load<Bytes>(source + c));
    }
    store(target + last, IsSplat ? repeated : load<Bytes>(source + last));
  }
}

/// Copies element by element, along the longer axis if the rows are short.
template <class T>
void copy_elements(T* to, const T* from, const Axis& rows, const Axis& columns) {
  const bool goes_down = columns.extent < 8 && rows.extent > columns.extent;
  const Axis outer = goes_down ? columns : rows;
  const Axis inner = goes_down ? rows : columns;
  // Going down passes over the same cache lines again, so it goes a short way at a time.
  const std::int64_t stretch = goes_down ? 256 : inner.extent;
  for (std::int64_t begin = 0; begin < inner.extent; begin += stretch) {
    const std::int64_t end = minimum(begin + stretch, inner.extent);
    for (std::int64_t o = 0; o < outer.extent; ++o) {
      T* target = to + o * outer.to_stride;
      const T* source = from + o * outer.from_stride;
#pragma GCC unroll 4
      for (std::int64_t i = begin; i < end; ++i) {
        target[i * inner.to_stride] = source[i * inner.from_stride];
      }
    }
  }
}

/// Copies a plane whose rows are contiguous in `to` and whose columns are contiguous in `from`.
/// It is at least one block large. Blocks at the far edges overlap their neighbours.
template <class T, int Bytes = vector_bytes>
void copy_transposed(T* to, const T* from, const Axis& rows, const Axis& columns) {
  constexpr std::int64_t width = Bytes / sizeof(T);
  if constexpr (width > group_lanes<T>) {
    if (columns.extent < width) return copy_transposed<T, Bytes / 2>(to, from, rows, columns);
  }
  constexpr std::int64_t band = 64;  // Rows whose cache lines in `to` wait to be filled.
  const std::int64_t to_stride = rows.to_stride;
  const std::int64_t from_stride = columns.from_stride;
  const std::int64_t last_row = rows.extent - group_lanes<T>;
  const std::int64_t last_column = columns.extent - width;
  for (std::int64_t top = 0; top < rows.extent; top += band) {
    const std::int64_t bottom = minimum(top + band, rows.extent);
    for (std::int64_t next_column = 0; next_column < columns.extent; next_column += width) {
      const std::int64_t c = minimum(next_column, last_column);
      for (std::int64_t next_row = top; next_row < bottom; next_row += group_lanes<T>) {
        const std::int64_t r = minimum(next_row, last_row);
        const T* source = from + c * from_stride + r;
        T* target = to + r * to_stride + c;
        Vector<T, Bytes> block[group_lanes<T>];
        load_transposed<T, Bytes>(block, [=](int i) { return source + i * from_stride; });
        for (int i = 0; i < group_lanes<T>; ++i) store(target + i * to_stride, block[i]);
      }
    }
  }
}

template <class T>
CopyPlane<T> routine_for(const Axis& rows, const Axis& columns) {
  if (columns.to_stride != 1) return copy_elements<T>;
  if (columns.from_stride == 1) return copy_runs<T, false>;
  if (columns.from_stride == 0) return copy_runs<T, true>;
  const bool holds_block = rows.extent >= group_lanes<T> && columns.extent >= group_lanes<T>;
  return rows.from_stride == 1 && holds_block ? copy_transposed<T> : copy_elements<T>;
}

/// The axes of a box, innermost first, with as few as will do but at least two.
class Box {
 public:
  Box(const std::int64_t* to_strides, const std::int64_t* from_strides,
      std::span<const std::int64_t> extents) {
    for (std::size_t i = extents.size(); i-- > 0;) {
      if (extents[i] != 1) add_outer({extents[i], to_strides[i], from_strides[i]});
    }
    while (rank_ < 2) axes_[rank_++] = {1, 0, 0};
    bring_contiguous_axis(0, &Axis::to_stride);
    if (axes_[0].from_stride != 0 && axes_[0].from_stride != 1) {
      bring_contiguous_axis(1, &Axis::from_stride);
    }
  }

  template <class T>
  void copy(void* to, const void* from) const {
    copy_axis(rank_ - 1, static_cast<T*>(to), static_cast<const T*>(from),
              routine_for<T>(axes_[1], axes_[0]));
  }

 private:
  void add_outer(const Axis& axis) {
    if (rank_ > 0) {
      Axis& inner = axes_[rank_ - 1];
      if (axis.to_stride == inner.extent * inner.to_stride &&
          axis.from_stride == inner.extent * inner.from_stride) {
        inner.extent *= axis.extent;
        return;
      }
    }
    axes_[rank_++] = axis;
  }

  /// Swaps the axis at `place` with the first from there on whose `stride` is 1, if there is one.
  void bring_contiguous_axis(int place, std::int64_t Axis::*stride) {
    int found = place;
    while (found < rank_ && axes_[found].*stride != 1) ++found;
    if (found == place || found == rank_) return;
    const Axis displaced = axes_[place];
    axes_[place] = axes_[found];
    axes_[found] = displaced;
  }

  template <class T>
  void copy_axis(int index, T* to, const T* from, CopyPlane<T> copy_plane) const {
    if (index == 1) return copy_plane(to, from, axes_[1], axes_[0]);
    const Axis& axis = axes_[index];
    for (std::int64_t i = 0; i < axis.extent; ++i) {
      copy_axis(index - 1, to + i * axis.to_stride, from + i * axis.from_stride, copy_plane);
    }
  }

  Axis axes_[64];  // Each at least doubles the number of elements, so there cannot be more.
  int rank_ = 0;
};

}  // namespace

void copy_box(void* to, const std::int64_t* to_strides, const void* from,
              const std::int64_t* from_strides, std::span<const std::int64_t> extents,
              std::size_t element_bytes) {
  const Box box(to_strides, from_strides, extents);
  switch (element_bytes) {
    case 1: return box.copy<std::uint8_t>(to, from);
    case 2: return box.copy<std::uint16_t>(to, from);
    case 4: return box.copy<std::uint32_t>(to, from);
    default: return box.copy<std::uint64_t>(to, from);
  }
}

}  // namespace tsrun::cpu::TSRUN_ISA
