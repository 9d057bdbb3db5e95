#pragma once

#include <array>
#include <variant>

#include "kernels/window_geometry.h"
#include "schedule/layout.h"

// What a device is asked to run: one launch each, over whole buffers. It names no graph.

namespace tsrun {

/// One scalar step of a Region.
struct Term {
  enum class Kind : std::uint8_t {
    Load,  ///< An element of the kernel's input `operand`, found through `layout`.
    Core,  ///< In an epilogue: the element that the reduction or product gave, through `layout`.
    Position,  ///< The int64 position that `layout` gives.
    Literal,   ///< A number whose bytes start `bits`.
    Apply,     ///< `function` of earlier terms.
    /// `reduction` of an earlier term along the last axis, at each point of it.
    ReduceRow,
  };

  Kind kind = Kind::Literal;
  DType dtype = DType::Float32;
  Scalar function = Scalar::Cast;
  Reduction reduction = Reduction::Sum;
  std::vector<int> arguments;
  int operand = 0;
  int layout = 0;
  std::uint64_t bits = 0;
  OriginId origin = 0;  ///< Whom to blame for a Fault.
};

/// A fused run of elementwise primitives and views: a formula for each point of a space. The last
/// term is the result, and the space's first layout says where it goes.
struct Region {
  Space space;
  std::vector<Term> terms;

  DType dtype() const { return terms.back().dtype; }
  /// Whether, as an epilogue, it only stores what it is given.
  bool is_pass_through() const { return terms.size() == 1 && terms[0].kind == Term::Kind::Core; }
};

struct MapKernel {
  Region body;
};

/// Combines the points of `body` that go to one place (its reduced axes have a stride of 0 in the
/// first layout), then runs the epilogue on each result.
struct ReduceKernel {
  Reduction reduction;
  Region body;
  Region epilogue;

  /// The axes of the body that are kept, or that are reduced, in order.
  std::vector<std::size_t> axes(bool reduced) const;
  /// Whether the largest operand is contiguous along a reduced axis rather than along a kept one.
  bool reads_along_reduced_axes() const;
};

/// A product of strided operands, then an epilogue that keeps the dtype and whose last axis is the
/// product's columns.
struct MatMulKernel {
  struct Operand {
    int input;
    Layout layout;           ///< Over [batch..., m, k] or [batch..., k, n].
    bool is_reused = false;  ///< The same in each of many runs, and so worth preparing.
  };

  Shape batch;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  Operand left;
  Operand right;
  Region epilogue;
  /// If given, the left input is images.
  std::optional<WindowMatrix> windows;
};

/// For each window and channel of float32 images, the sum of its products with a
/// filter, or else its maximum. The epilogue is as that of a product, with the channels as columns.
struct WindowKernel {
  WindowGeometry geometry;
  int images;
  std::optional<int> filter;
  Region epilogue;
  /// Only on the host: it makes the images, a few lines at a time. Its inputs are those from
  /// `images` on.
  std::optional<MatMulKernel> source;
};

/// prim::Gather. `table` and `indices` are numbers of inputs.
struct GatherKernel {
  int table;
  int indices;
  DType dtype;
  DType index_dtype;
  std::int64_t batch;
  std::int64_t outer;
  std::int64_t rows;
  std::int64_t picks;
  std::int64_t inner;
  OriginId origin;
};

/// prim::Scatter: it writes where `gather` would read.
struct ScatterKernel {
  GatherKernel gather;
  int updates;
  std::optional<Reduction> combine;
};

// These have one input.

struct FoldKernel {
  Sliding sliding;
  TensorType result;
};

struct AccumulateKernel {
  Reduction reduction;
  DType dtype;
  std::int64_t outer;
  std::int64_t length;
  std::int64_t inner;
};

struct SortKernel {
  DType dtype;
  std::int64_t rows;
  std::int64_t length;
  std::int64_t count;
  bool descending;
};

struct Kernel {
  using Work = std::variant<MapKernel, ReduceKernel, MatMulKernel, WindowKernel, GatherKernel,
                            ScatterKernel, FoldKernel, AccumulateKernel, SortKernel>;
  /// A bool scalar, and the value that it must have for the kernel to run.
  struct Condition {
    ValueId flag;
    bool wanted;
  };

  /// Empty for what the plan does itself: a group, a host call, a loop or its result.
  std::optional<Work> work;
  std::optional<Condition> condition;
  std::vector<ValueId> inputs;
  ValueId output = 0;           ///< Several kernels in a row may each write a part of it.
  std::vector<ValueId> covers;  ///< The instructions that it computes, in order.
};

/// Thrown by a device whose kernel met a Fault.
struct KernelFault {
  Fault fault = Fault::None;
  OriginId origin = 0;
  std::int64_t index = 0;  ///< For IndexOutOfRange: the index, and the size of its axis.
  std::int64_t size = 0;
};

/// A short formula for the profile, such as "add, max".
std::string describe(const Kernel& kernel);

}  // namespace tsrun
