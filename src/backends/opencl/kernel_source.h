#pragma once

#include <map>
#include <span>

#include "backends/opencl/limits.h"
#include "backends/opencl/region_source.h"

namespace tsrun::opencl {

/// How to launch a Kernel. Each pass takes the kernel's inputs and its output; then a scratch
/// buffer if `scratch_bytes` is not 0; then the fault buffer and a launch number if there are
/// sites.
struct Recipe {
  struct Pass {
    std::string name;
    std::size_t global_size;
    std::size_t local_size;
  };

  std::vector<Pass> passes;
  std::size_t scratch_bytes = 0;
  std::vector<KernelFault> sites;
};

/// One OpenCL C program. Sizes are constants in it, and no text from a model is.
struct ProgramSource {
  std::string text;
  std::vector<Recipe> recipes;  ///< One for each kernel.
};

/// Each kernel has its own limits.
ProgramSource write_program(std::span<const Kernel* const> kernels,
                            const std::vector<Limits>& limits, const Bindings& sizes = {});

/// The scratch buffer for sorting that many keys.
inline std::size_t sorting_bytes(std::int64_t keys) { return 2 * sizeof(std::uint64_t) * keys; }

/// Writes one Kernel: helper functions for its regions, then a template from kernels/opencl for
/// each pass, specialised by macros.
class KernelWriter {
 public:
  using Macros = std::vector<std::pair<std::string, std::string>>;

  KernelWriter(const Kernel& kernel, const Limits& limits);

  const Limits& limits() const { return limits_; }
  /// The work-group size to use: a power of two.
  std::int64_t group_size() const;
  Needs& needs() { return needs_; }

  /// Notes that positions reach `count`, which may call for 64-bit index arithmetic.
  void reaches(std::int64_t count) { reach_ = std::max(reach_, count); }
  void reaches(const Space& space);

  /// Adds a function that sees the kernel's arguments. Gives the start of a call: "f(ARGUMENTS, ".
  std::string add_function(std::string_view result, std::string_view name,
                           std::string_view parameters, std::string_view body);
  /// Adds the function (i) or, for an epilogue, (i, core) that computes point i and stores it.
  std::string add_store(const Region& region);
  /// Adds a template that has no kernel of its own.
  void add_functions(std::string_view source, const Macros& macros);
  void add_pass(std::string_view source, const Macros& macros, std::int64_t groups,
                std::int64_t group_size);
  /// A pass with one work-item for each of COUNT things.
  void add_items(std::string_view source, std::int64_t count, Macros macros);

  void set_output(DType dtype) { output_ = dtype; }
  void set_scratch(std::size_t bytes) { recipe_.scratch_bytes = bytes; }

  /// The source, with $ wherever the kernel's name goes. So equal kernels have equal text.
  std::string text() const;
  Recipe recipe(std::string_view name) const;

 private:
  Limits limits_;
  Needs needs_;
  DType output_ = DType::Float32;
  std::int64_t reach_ = 0;
  std::string body_;
  Recipe recipe_;
};

// One for each kind of kernel.
void write(const MapKernel& kernel, KernelWriter& writer);
void write(const ReduceKernel& kernel, KernelWriter& writer);
void write(const MatMulKernel& kernel, KernelWriter& writer);
void write(const WindowKernel& kernel, KernelWriter& writer);
void write(const GatherKernel& kernel, KernelWriter& writer);
void write(const ScatterKernel& kernel, KernelWriter& writer);
void write(const FoldKernel& kernel, KernelWriter& writer);
void write(const AccumulateKernel& kernel, KernelWriter& writer);
void write(const SortKernel& kernel, KernelWriter& writer);

}  // namespace tsrun::opencl
