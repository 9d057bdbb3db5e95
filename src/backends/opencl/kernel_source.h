#pragma once

#include <span>

#include "backends/opencl/limits.h"
#include "backends/opencl/region_source.h"

namespace tsrun::opencl {

/// The newest of NVIDIA's instructions that a kernel has: see ptx.cl and ptx_hopper.cl.
enum class Ptx : std::uint8_t { None, Ampere, Hopper };

/// The text of a Kernel, which is its identity in the caches. No text from a model is in it.
struct KernelSource {
  std::string text;        ///< With $ wherever its name goes.
  std::set<DType> dtypes;  ///< Whose scalar functions it calls.
  Ptx ptx = Ptx::None;
  /// About how long a GPU's driver takes for it. Measured with NVIDIA's driver 580.
  double seconds_to_compile = 0.06;

  /// It follows from the text, so it is the same in any program.
  std::string name() const;
};

/// Puts `name` in the place of each $.
std::string with_name(std::string_view text, std::string_view name);

/// How to launch that text. Each pass takes the `buffers`, which for one kernel are its inputs and
/// its output; then a scratch buffer if `scratch_bytes` is not 0; then the fault buffer and a
/// launch number if there are sites, or a chain's counter; and then the arguments, as longs.
struct Recipe {
  struct Pass {
    std::string name;  ///< With $, as in the text.
    Dim groups;
    std::size_t group_size;
    /// With this it is an ENTRY: a function for one work-group, so that it can share a launch. A
    /// variant's text has no kernel for it yet: see launch_source.h.
    std::optional<std::int64_t> local_bytes;
  };
  /// The work-groups of one kernel in a shared launch.
  struct Range {
    Dim groups;
    std::vector<std::size_t> buffers;  ///< Which of the launch's are its inputs and its output.
  };

  std::vector<Pass> passes;
  std::size_t buffers = 0;
  Dim scratch_bytes;
  std::vector<Site> sites;
  Dims arguments;
  /// If several kernels share its one pass. Their ends then follow the arguments, as uints.
  std::vector<Range> ranges;
  bool is_chain = false;  ///< Some of those wait for others.
};

struct Variant {
  KernelSource source;
  Recipe recipe;
  std::vector<Guard> guards;
  std::vector<DType> elements;          ///< Of its buffers.
  std::vector<std::string> parameters;  ///< The types of all that a pass takes.
  bool has_tiles = false;               ///< It needs most of the registers of a compute unit.
};

/// The variant of a kernel for those sizes, at which it must have points and terms.
Variant write_variant(const Kernel& kernel, const Limits& limits, const Bindings& sizes);

Ptx newest_ptx(std::span<const KernelSource* const> sources);

/// One OpenCL C program with all of these, which must differ.
std::string program_text(std::span<const KernelSource* const> sources);

/// The scratch buffer for sorting that many keys.
inline Dim sorting_bytes(Dim keys) { return keys * 2 * sizeof(std::uint64_t); }

/// Writes one Kernel: helper functions for its regions, then a template from kernels/opencl for
/// each pass, specialised by macros.
class KernelWriter {
 public:
  using Macros = std::vector<std::pair<std::string, std::string>>;

  KernelWriter(const Kernel& kernel, const Limits& limits, const Bindings& sizes);

  const Limits& limits() const { return limits_; }
  /// The work-group size to use: a power of two.
  std::int64_t group_size() const;
  Needs& needs() { return needs_; }
  Arguments& arguments() { return needs_.arguments; }
  /// A size as an expression of type INDEX.
  std::string index(Dim size) { return arguments().index(size); }

  /// Notes that positions reach `count`, which may call for 64-bit index arithmetic.
  void reaches(Dim count);
  void reaches(const Space& space);

  /// Adds a function that sees the kernel's arguments. Gives the start of a call: "f(ARGUMENTS, ".
  std::string add_function(std::string_view result, std::string_view name,
                           std::string_view parameters, std::string_view body);
  /// Adds the function (i) or, for an epilogue, (i, core) that computes point i and stores it.
  std::string add_store(const Region& region);
  /// Adds a template that has no kernel of its own.
  void add_functions(std::string_view source, const Macros& macros);
  void add_pass(std::string_view source, const Macros& macros, Dim groups, std::int64_t group_size);
  /// A pass whose template defines the function ENTRY, which sees `group`, `id` and `local_room`.
  void add_entry(std::string_view source, const Macros& macros, Dim groups, std::int64_t group_size,
                 std::int64_t local_bytes);
  /// A pass with one work-item for each of COUNT things.
  void add_items(std::string_view source, Dim count, Macros macros);

  void set_output(DType dtype) { output_ = dtype; }
  void set_scratch(Dim bytes) { variant_.recipe.scratch_bytes = bytes; }
  void set_tiled(Ptx ptx);

  Variant finish();

 private:
  bool needs_wide_indices();
  Macros signature();

  Limits limits_;
  Needs needs_;
  DType output_ = DType::Float32;
  std::int64_t fixed_reach_ = 0;
  Dims open_reaches_;
  Variant variant_;
};

KernelWriter::Macros& operator+=(KernelWriter::Macros& first, const KernelWriter::Macros& more);

// One for each kind of kernel.
void write(const MapKernel& kernel, KernelWriter& writer);
void write(const ReduceKernel& kernel, KernelWriter& writer);
void write(const MatMulKernel& kernel, KernelWriter& writer);
void write(const AttentionKernel& kernel, KernelWriter& writer);
void write(const WindowKernel& kernel, KernelWriter& writer);
void write(const GatherKernel& kernel, KernelWriter& writer);
void write(const ScatterKernel& kernel, KernelWriter& writer);
void write(const FoldKernel& kernel, KernelWriter& writer);
void write(const AccumulateKernel& kernel, KernelWriter& writer);
void write(const SortKernel& kernel, KernelWriter& writer);
void write(const TreesKernel& kernel, KernelWriter& writer);

}  // namespace tsrun::opencl
