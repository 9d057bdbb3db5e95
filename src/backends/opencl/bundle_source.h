#pragma once

#include "backends/opencl/kernel_source.h"

// A launch costs more than a small kernel does, so the independent kernels of a bundle share one
// where they can. Each takes a range of its work-groups. If they read the first kernel, and that is
// the work of one group, it is their lead: each of their groups first makes its own copy of that.

namespace tsrun::opencl {

/// The launches for a bundle, at the sizes for which the guards hold.
struct BundleVariant {
  struct Part {
    KernelSource source;
    Recipe recipe;
    std::vector<std::size_t> members;  ///< Their places in the bundle, in the order of the recipe.
  };

  std::vector<Part> parts;
  std::vector<Guard> guards;
};

/// It leaves out the kernels that have no points or no terms at those sizes.
BundleVariant write_bundle(std::span<const Kernel> kernels, const Limits& limits,
                           const Bindings& sizes);

/// Whether later kernels read the first.
bool is_first_read(std::span<const Kernel> kernels);

/// Cuts a list of kernels where one does not join the one before it.
std::vector<std::vector<Kernel>> bundles_of(std::span<const Kernel* const> kernels);

Symbols symbols_of(std::span<const Kernel> kernels);

}  // namespace tsrun::opencl
