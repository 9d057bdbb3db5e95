#pragma once

#include <set>
#include <string>

#include "backends/cpu/bound_kernel.h"

namespace tsrun::opencl {

using cpu::AccumulateKernel;
using cpu::FoldKernel;
using cpu::GatherKernel;
using cpu::Layout;
using cpu::MapKernel;
using cpu::MatMulKernel;
using cpu::ReduceKernel;
using cpu::Region;
using cpu::ScatterKernel;
using cpu::SortKernel;
using cpu::Space;
using cpu::WindowKernel;

/// The OpenCL C type that holds a dtype.
std::string_view type_name(DType dtype);

/// A literal of `dtype` from its bits: exact, and the same in any locale.
std::string literal(DType dtype, std::uint64_t bits);

/// What a reduction starts from, and the function that joins two of its values.
std::string identity_literal(Reduction reduction, DType dtype);
std::string combiner(Reduction reduction, DType dtype);

/// What writing a kernel's source finds that it needs.
struct Needs {
  std::vector<DType> inputs;       ///< For each input of the kernel.
  std::set<DType> dtypes;          ///< Whose scalar functions it calls.
  std::vector<KernelFault> sites;  ///< The faults that it can report.
};

/// Statements that name the coordinates of `axes` c0, c1, ... (by axis), given the variable
/// `position` that counts through them in row-major order.
std::string coordinates(const Shape& extents, const std::vector<std::size_t>& axes,
                        std::string_view position);

/// An expression for where `layout` leads from those coordinates.
std::string offset(const Layout& layout);

/// Computes one term as t0, t1, ..., from the coordinates and the earlier ones.
std::string statement(const Region& region, std::size_t index, Needs& needs);

/// Statements that compute the region's terms from the coordinates, from the inputs in0, in1, ...
/// and from the variable `core`. They leave the result in `value`.
std::string terms(const Region& region, Needs& needs);

/// 0, 1, ..., rank - 1.
std::vector<std::size_t> first_axes(std::size_t rank);

}  // namespace tsrun::opencl
