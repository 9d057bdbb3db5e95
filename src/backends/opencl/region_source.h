#pragma once

#include <set>
#include <string>

#include "backends/opencl/arguments.h"
#include "schedule/kernel.h"

namespace tsrun::opencl {

/// The OpenCL C type that holds a dtype.
std::string_view type_name(DType dtype);

/// An expression for `x` in another dtype.
std::string converted(std::string x, DType from, DType to);

/// A literal of `dtype` from its bits: exact, and the same in any locale.
std::string literal(DType dtype, std::uint64_t bits);

/// What a reduction starts from, and the function that joins two of its values.
std::string identity_literal(Reduction reduction, DType dtype);
std::string combiner(Reduction reduction, DType dtype);

/// A place where a kernel can report a fault. For an index, `size` is that of its axis.
struct Site {
  Fault fault;
  OriginId origin;
  Dim size;
};

/// What writing a kernel's source finds that it needs.
struct Needs {
  Arguments arguments;
  bool is_small;              ///< Its time is that of a launch, whatever its arithmetic.
  std::vector<DType> inputs;  ///< For each input of the kernel.
  std::set<DType> dtypes;     ///< Whose scalar functions it calls.
  std::vector<Site> sites;
};

/// Statements that name the coordinates of `axes` c0, c1, ... (by axis), given the variable
/// `position` that counts through them in row-major order.
std::string coordinates(const Dims& extents, const std::vector<std::size_t>& axes,
                        std::string_view position, Arguments& arguments);

/// An expression for where `layout` leads from those coordinates.
std::string offset(const Layout& layout, Arguments& arguments);

/// Computes one term as t0, t1, ..., from the coordinates and the earlier ones.
std::string statement(const Region& region, std::size_t index, Needs& needs);

/// Statements that compute the region's terms from the coordinates, from the inputs in0, in1, ...
/// and from the variable `core`. They leave the result in `value`.
std::string terms(const Region& region, Needs& needs);

/// 0, 1, ..., rank - 1.
std::vector<std::size_t> first_axes(std::size_t rank);

}  // namespace tsrun::opencl
