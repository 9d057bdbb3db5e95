#pragma once

#include "backends/opencl/kernel_source.h"

namespace tsrun::opencl {

/// An operand of a product, seen as [batch, x, k]: x is the left one's row, or the right one's
/// column.
class MatMulOperand {
 public:
  MatMulOperand(const MatMulKernel& kernel, bool is_left);

  /// Whether its elements are nearest to each other along k.
  bool is_along_k() const;
  /// How many of those can be read at once: 4 if they are aligned at all sizes, else 1.
  std::int64_t widest_run() const;
  /// The same, with a variant for the sizes at which they are aligned and that `pays`.
  std::int64_t widest_run(Arguments& arguments, const Condition& pays) const;
  /// Adds the function (batch, x, k, is_whole, &exists) that points at an element. With `is_whole`,
  /// x and k are known to be in range. Otherwise an x is below the next multiple of `tile`, and a k
  /// below that of `depth`. Gives the start of a call.
  std::string add_finder(KernelWriter& writer, std::string_view name, std::int64_t tile,
                         std::int64_t depth) const;

 private:
  /// What must be multiples of 4 for that. It has a 1 if nothing would do.
  Dims steps_between_runs() const;
  /// Statements that give the element's `place`, and say whether it `is_there`.
  std::string find_in_windows(Arguments& arguments) const;
  std::string find_in_layout(Arguments& arguments) const;

  const MatMulKernel& kernel_;
  int input_;
  Space space_;
  std::optional<BasicWindowMatrix<Dim>> windows_;
};

/// The type of `width` elements.
std::string run_type(DType dtype, std::int64_t width);

}  // namespace tsrun::opencl
