#pragma once

#include <array>
#include <variant>

#include "ir/composites/attention.h"
#include "kernels/window_geometry.h"
#include "schedule/space.h"

// What a device is asked to run: one launch each, over whole buffers. It names no graph. A Size is
// a Dim, or for a device that works with numbers, its value in one run.

namespace tsrun {

/// One scalar step of a Region.
struct Term {
  enum class Kind : std::uint8_t {
    Load,  ///< An element of the kernel's input `operand`, found through `layout`.
    Core,  ///< In an epilogue: the element that the reduction or product gave, through `layout`.
    Position,  ///< The int64 position that `layout` gives.
    Literal,   ///< A number whose bytes start `bits`.
    Size,      ///< The size of number `operand` in the region, as that dtype.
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
  /// If it is the softmax of an earlier term along the last axis: that term. A device with a loop
  /// for this skips the terms between, which have no other user.
  int softmax_of = -1;
  bool is_within_softmax = false;
};

/// A fused run of elementwise primitives and views: a formula for each point of a space. The last
/// term is the result, and the space's first layout says where it goes.
template <class Size>
struct BasicRegion {
  BasicSpace<Size> space;
  std::vector<Term> terms;
  SizeList<Size> sizes;
  bool keeps_last_axis = false;  ///< It is the columns of a product, or a row that is reduced.

  DType dtype() const { return terms.back().dtype; }
  /// Whether, as an epilogue, it only stores what it is given.
  bool is_pass_through() const { return terms.size() == 1 && terms[0].kind == Term::Kind::Core; }
};

template <class Size>
struct BasicMapKernel {
  BasicRegion<Size> body;
};

/// Combines the points of `body` that go to one place (its reduced axes have a stride of 0 in the
/// first layout), then runs the epilogue on each result.
template <class Size>
struct BasicReduceKernel {
  Reduction reduction;
  BasicRegion<Size> body;
  BasicRegion<Size> epilogue;

  /// The axes of the body that are kept, or that are reduced, in order.
  std::vector<std::size_t> axes(bool reduced) const {
    std::vector<std::size_t> found;
    for (std::size_t axis = 0; axis < body.space.extents.size(); ++axis) {
      if ((body.space.layouts[0].strides[axis] == 0) == reduced) found.push_back(axis);
    }
    return found;
  }
};

/// A constant that a device may rearrange once, for all the kernels that want it in that form.
class Packable {
 public:
  using Use = std::function<void(const std::byte* elements)>;
  using Pack = std::function<std::shared_ptr<std::byte>(const std::byte* elements)>;

  virtual ~Packable() = default;
  /// Calls `pack`, unless it has been packed in that `form` before.
  virtual const std::byte* packed(const Ints& form, const Pack& pack) = 0;

  // For one that is packed together with another.
  virtual void lend(const Use& use) const = 0;
  /// No other has had the same.
  virtual std::int64_t serial_number() const = 0;
};

/// An input that a kernel reads in place, as [batch..., rows, columns].
template <class Size>
struct BasicOperand {
  int input;
  BasicLayout<Size> layout;
  DType dtype = DType::Float32;
  bool is_reused = false;            ///< The same in each of many runs, and so worth packing.
  std::shared_ptr<Packable> weight;  ///< If so, the plan puts its elements here for the host.
};

/// How a product gets the numbers of a right operand that has 16-bit floats, or codes
/// that stand for (code - zero) * scale. The sums are float32, or int32 if the left
/// operand has 8-bit integers.
template <class Size>
struct BasicEncoding {
  int bits;  ///< With 4, the layout counts half bytes.
  std::int64_t block;
  std::optional<BasicOperand<Size>> scales;  ///< [batch..., k / block, n]
  std::optional<BasicOperand<Size>> zeros;
  int zero = 0;  ///< In place of `zeros`.
  std::optional<BasicOperand<Size>>
      left_zero;  ///< One number. It also fills the padding of images.
  bool may_round_left = false;
  bool is_left_rectified = false;  ///< Its zero point is the lowest code, as after a ReLU.
};

/// A product of strided operands, then an epilogue whose last axis is the product's columns. That
/// keeps the dtype, unless there is an encoding.
template <class Size>
struct BasicMatMulKernel {
  using Operand = BasicOperand<Size>;

  SizeList<Size> batch;
  Size m;
  Size n;
  Size k;
  Operand left;
  Operand right;
  BasicRegion<Size> epilogue;
  /// If given, the left input is images.
  std::optional<BasicWindowMatrix<Size>> windows;
  std::optional<BasicEncoding<Size>> encoding;

  DType sum_dtype() const {
    return !encoding ? epilogue.dtype() : is_integer(left.dtype) ? DType::Int32 : DType::Float32;
  }

  /// The right operand, and its scales and zero points.
  std::vector<Operand*> right_parts() {
    std::vector<Operand*> parts = {&right};
    if (encoding && encoding->scales) parts.push_back(&*encoding->scales);
    if (encoding && encoding->zeros) parts.push_back(&*encoding->zeros);
    return parts;
  }
};

/// composite::Attention in float32. Its operands may be 16-bit floats.
template <class Size>
struct BasicAttentionKernel {
  using Operand = BasicOperand<Size>;

  /// One number that the scores are multiplied or divided by.
  struct Factor {
    Operand number;
    bool divides;
  };

  /// If it may be too large to store, the kernel makes it for some queries at a time. The operand
  /// then leads to the row-major places of that formula.
  struct Adjustment {
    Operand operand;
    std::optional<BasicRegion<Size>> formula;
  };

  composite::Attention op;
  SizeList<Size> batch;
  Size queries;
  Size keys;
  Size depth;
  Size value_depth;
  Operand query;
  Operand key;  ///< [batch..., depth, keys]
  Operand values;
  std::array<std::optional<Adjustment>, 3> adjustments;  ///< The bias, the mask and the late bias.
  std::vector<Factor> factors;
  BasicLayout<Size> result;
  DType result_dtype = DType::Float32;  ///< Off the host it may be a 16-bit float.
};

/// For each window and channel of float32 images, the sum of its products with a
/// filter, or else its maximum. The epilogue is as that of a product, with the channels as columns;
/// on the host it may change the dtype.
template <class Size>
struct BasicWindowKernel {
  BasicWindowGeometry<Size> geometry;
  int images;
  std::optional<int> filter;
  BasicRegion<Size> epilogue;
  /// Only on the host: it makes the images, a few lines at a time. Its inputs are those from
  /// `images` on.
  std::optional<BasicMatMulKernel<Size>> source;
  DType dtype = DType::Float32;  ///< Of the images. Only off the host may it be a 16-bit float.
};

/// prim::Gather. `table` and `indices` are numbers of inputs.
template <class Size>
struct BasicGatherKernel {
  int table;
  int indices;
  DType dtype;
  DType index_dtype;
  Size batch;
  Size outer;
  Size rows;
  Size picks;
  Size inner;
  OriginId origin;
};

/// prim::Scatter: it writes where `gather` would read.
template <class Size>
struct BasicScatterKernel {
  BasicGatherKernel<Size> gather;
  int updates;
  std::optional<Reduction> combine;
};

// These have one input.

template <class Size>
struct BasicFoldKernel {
  Sliding sliding;
  DType dtype;
  SizeList<Size> shape;  ///< Of the result.
};

template <class Size>
struct BasicAccumulateKernel {
  Reduction reduction;
  DType dtype;
  Size outer;
  Size length;
  Size inner;
};

template <class Size>
struct BasicSortKernel {
  DType dtype;
  Size rows;
  Size length;
  Size count;
  bool descending;
};

/// prim::Trees, with the same inputs.
template <class Size>
struct BasicTreesKernel {
  prim::Trees op;
  DType dtype;
  Size rows;
  Size columns;
  std::int64_t splits;
  std::int64_t trees;
  /// Where a device may keep the trees in a form of its own, for its launches at all sizes.
  std::shared_ptr<std::shared_ptr<const void>> packed;
};

template <class Size>
using BasicWork =
    std::variant<BasicMapKernel<Size>, BasicReduceKernel<Size>, BasicMatMulKernel<Size>,
                 BasicWindowKernel<Size>, BasicGatherKernel<Size>, BasicScatterKernel<Size>,
                 BasicFoldKernel<Size>, BasicAccumulateKernel<Size>, BasicSortKernel<Size>,
                 BasicAttentionKernel<Size>, BasicTreesKernel<Size>>;

using Region = BasicRegion<Dim>;
using MapKernel = BasicMapKernel<Dim>;
using ReduceKernel = BasicReduceKernel<Dim>;
using MatMulKernel = BasicMatMulKernel<Dim>;
using AttentionKernel = BasicAttentionKernel<Dim>;
using WindowKernel = BasicWindowKernel<Dim>;
using GatherKernel = BasicGatherKernel<Dim>;
using ScatterKernel = BasicScatterKernel<Dim>;
using FoldKernel = BasicFoldKernel<Dim>;
using AccumulateKernel = BasicAccumulateKernel<Dim>;
using SortKernel = BasicSortKernel<Dim>;
using TreesKernel = BasicTreesKernel<Dim>;

/// How a kernel stands to that of the step before it: see bundles.h and chains.h.
enum class Link : std::uint8_t {
  None,
  Beside,  ///< In one bundle.
  After,   ///< In the next bundle of one chain.
};

struct Kernel {
  using Work = BasicWork<Dim>;

  /// A bool scalar, and the value that it must have for the kernel to run.
  struct Condition {
    ValueId flag;
    bool wanted;
  };

  /// Empty for what the plan does itself: a token, a host call, a loop or its result.
  std::optional<Work> work;
  std::optional<Condition> condition;
  std::vector<ValueId> inputs;
  ValueId output = 0;            ///< Several kernels in a row may each write a part of it.
  std::vector<ValueId> covers;   ///< The instructions that it computes, in order.
  std::vector<ValueId> binders;  ///< Those that it must wait for.
  Symbols symbols;               ///< All that its work and the size of its output depend on.
  Link link = Link::None;
};

/// Thrown by a device whose kernel met a Fault.
struct KernelFault {
  Fault fault = Fault::None;
  OriginId origin = 0;
  std::int64_t index = 0;  ///< For IndexOutOfRange: the index, and the size of its axis.
  std::int64_t size = 0;
};

/// The product in a kernel, if any, and the number of the kernel's input at which its own start.
std::pair<MatMulKernel*, int> product_in(Kernel& kernel);
inline std::pair<const MatMulKernel*, int> product_in(const Kernel& kernel) {
  return product_in(const_cast<Kernel&>(kernel));
}

/// How many points it has. A kernel without any is not launched.
Dim count_points(const Kernel::Work& work);

/// How many terms a reduction or a product combines into each result, or how many updates a scatter
/// has. 1 for any other kernel.
Dim count_terms(const Kernel::Work& work);

/// What takes the place of such a kernel when there are none.
Kernel without_terms(Kernel kernel);

/// A short formula for the profile, such as "add, max".
std::string describe(const Kernel& kernel);

/// The input that a kernel copies whole, and as it is, to the start of its output before all else.
std::optional<std::size_t> copied_input(const Kernel& kernel);

}  // namespace tsrun
