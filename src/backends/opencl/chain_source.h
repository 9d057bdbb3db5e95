#pragma once

#include "backends/opencl/launch_source.h"

// Finds which kernels of a chain can share a launch: see schedule/chains.h.

namespace tsrun::opencl {

/// The launches for a chain, at the sizes for which the guards hold.
struct ChainVariant {
  std::vector<LaunchSource> launches;
  std::vector<Guard> guards;
};

/// It leaves out the kernels that have no points or no terms at those sizes.
ChainVariant write_chain(std::span<const Kernel> kernels, const Limits& limits,
                         const Bindings& sizes);

/// Cuts a list of kernels into chains. On a device that has none, each is a single bundle.
std::vector<std::vector<Kernel>> chains_of(std::span<const Kernel* const> kernels,
                                           const Limits& limits);

/// The bundle that starts a list of kernels.
std::span<const Kernel> first_bundle(std::span<const Kernel> kernels);

/// Whether later kernels of a bundle read the first.
bool is_first_read(std::span<const Kernel> bundle);

Symbols symbols_of(std::span<const Kernel> kernels);

}  // namespace tsrun::opencl
