#pragma once

#include "backends/opencl/kernel_source.h"

namespace tsrun::opencl {

/// How an operand lies in local memory.
struct Slab {
  std::int64_t x_step;
  std::int64_t k_step;
  std::int64_t size;
  bool is_swizzled = false;  ///< As warpgroups read it, and not by those steps.
};

/// For the tensor cores. The padding puts any 8 lines into different banks.
inline Slab slab_of_halves(std::int64_t side, std::int64_t depth, bool is_along_k) {
  return is_along_k ? Slab{depth + 8, 1, side * (depth + 8)}
                    : Slab{1, side + 8, depth * (side + 8)};
}

inline Slab swizzled_slab(std::int64_t side, std::int64_t depth) {
  return {1, 1, side * depth, true};
}

/// In place of an operand's input: see aligned_operands.h.
inline constexpr int scratch_input = -1;

/// An operand of a product, seen as [batch, x, k]: x is the left one's row, or the right one's
/// column.
class MatMulOperand {
 public:
  using Operand = MatMulKernel::Operand;

  /// How a kernel reads it: see kernels/opencl/slabs.cl.
  struct Reading {
    DType dtype;  ///< What its elements become.
    std::int64_t width;
    /// An x is below the next multiple of `side`, and a k below that of `depth`.
    std::int64_t side = 1;
    std::int64_t depth = 1;
    Slab slab = {};
    /// Its runs are along k, and put together from single elements.
    bool gathers = false;
  };

  /// A right operand's layout is [batch..., k, x].
  MatMulOperand(const Operand& operand, const Dims& batch, Dim side, Dim k, bool is_left);
  MatMulOperand(const MatMulKernel& kernel, bool is_left);

  DType dtype() const { return dtype_; }
  /// Whether its elements are nearest to each other along k.
  bool is_along_k() const;
  /// Whether so many of those can be read at once, at all sizes.
  bool has_runs_of(std::int64_t width) const;
  /// The same, with a variant for the sizes at which they are aligned and that `pays`.
  bool has_runs_of(std::int64_t width, Arguments& arguments, const Condition& pays) const;

  /// Adds the functions that find and read it, and gives the macros that start with `name`.
  KernelWriter::Macros add_to(KernelWriter& writer, std::string_view name,
                              const Reading& reading) const;
  /// Adds only the function (batch, x, k, is_whole) that reads it. Gives the start of a call.
  std::string add_reader(KernelWriter& writer, std::string_view name, const Reading& reading) const;

 private:
  std::string elements() const;
  /// What must be multiples of the width of a run. It has a 1 if nothing would do.
  Dims steps_between_runs() const;
  /// Statements that give the element's `place`, and say whether it `is_there`.
  std::string find(KernelWriter& writer, const Reading& reading) const;
  std::string find_in_windows(Arguments& arguments) const;
  std::string distance(Arguments& arguments) const;
  std::string find_in_layout(Arguments& arguments) const;
  std::string add_gatherer(KernelWriter& writer, std::string_view name, Reading reading) const;
  bool has_runs_along_k(const Reading& reading) const { return reading.gathers || is_along_k(); }
  std::string place_in_slab(std::string_view name, const Reading& reading) const;
  /// The element `index` of the `run`, in the dtype of the reading.
  std::string decoded(KernelWriter& writer, const Reading& reading, std::int64_t index) const;
  std::string parameter(KernelWriter& writer, const Operand& operand, std::int64_t index) const;

  int input_;
  DType dtype_;
  Dims batch_;
  Space space_;
  std::optional<BasicWindowMatrix<Dim>> windows_;
  std::optional<BasicEncoding<Dim>> encoding_;  ///< Only if it has codes.
};

/// The type of `width` elements.
std::string run_type(DType dtype, std::int64_t width);

}  // namespace tsrun::opencl
