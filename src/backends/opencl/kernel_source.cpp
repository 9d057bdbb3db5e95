#include "backends/opencl/kernel_source.h"

#include <bit>

#include "core/embedded.h"
#include "core/text.h"

namespace tsrun::opencl {
namespace {

std::string with_macros(const KernelWriter::Macros& macros, std::string_view text) {
  std::string before;
  std::string after;
  for (const auto& [head, value] : macros) {
    before += cat("#define ", head, " ", value, "\n");
    after += cat("#undef ", head.substr(0, head.find('(')), "\n");
  }
  return cat(before, text, after);
}

std::string prelude(const std::set<DType>& dtypes, Ptx ptx) {
  std::string text =
      dtypes.contains(DType::Float64) ? "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n" : "";
  text += embedded_file("scalar.cl");
  text += embedded_file("rows.cl");
  text += embedded_file("slabs.cl");
  if (ptx >= Ptx::Ampere) text += embedded_file("ptx.cl");
  if (ptx == Ptx::Hopper) text += embedded_file("ptx_hopper.cl");
  for (const DType dtype : dtypes) {
    const std::string names = cat(dtype, ", ", type_name(dtype));
    if (dtype == DType::Bool) text += cat("BOOL_FUNCTIONS(", names, ")\n");
    if (is_integer(dtype))
      text += cat("INTEGER_FUNCTIONS(", names, size_of(dtype) == 8 ? ", ulong)\n" : ", uint)\n");
    if (is_float(dtype) && !is_half(dtype)) text += cat("FLOAT_FUNCTIONS(", names, ")\n");
  }
  return text;
}

bool is_small(const Kernel& kernel) {
  constexpr std::int64_t most_points = 16384;
  return kernel.symbols.empty() &&
         surely(count_points(*kernel.work) * count_terms(*kernel.work) <= most_points);
}

}  // namespace

KernelWriter::Macros& operator+=(KernelWriter::Macros& first, const KernelWriter::Macros& more) {
  first.insert(first.end(), more.begin(), more.end());
  return first;
}

std::string with_name(std::string_view text, std::string_view name) {
  return join(split(text, '$'), name);
}

std::string KernelSource::name() const { return cat("k", std::hash<std::string>()(text)); }

Variant write_variant(const Kernel& kernel, const Limits& limits, const Bindings& sizes) {
  KernelWriter writer(kernel, limits, sizes);
  std::visit([&](const auto& own) { write(own, writer); }, *kernel.work);
  return writer.finish();
}

Ptx newest_ptx(std::span<const KernelSource* const> sources) {
  Ptx newest = Ptx::None;
  for (const KernelSource* source : sources) newest = std::max(newest, source->ptx);
  return newest;
}

std::string program_text(std::span<const KernelSource* const> sources) {
  std::set<DType> dtypes;
  std::string text;
  for (const KernelSource* source : sources) {
    dtypes.insert(source->dtypes.begin(), source->dtypes.end());
    text += "\n" + with_name(source->text, source->name());
  }
  return prelude(dtypes, newest_ptx(sources)) + text;
}

KernelWriter::KernelWriter(const Kernel& kernel, const Limits& limits, const Bindings& sizes)
    : limits_(limits),
      needs_{{sizes, kernel.inputs.size()},
             is_small(kernel),
             std::vector<DType>(kernel.inputs.size())} {}

std::int64_t KernelWriter::group_size() const {
  return static_cast<std::int64_t>(std::bit_floor(
      static_cast<std::uint64_t>(std::min<std::int64_t>(limits_.work_group_size, 256))));
}

void KernelWriter::reaches(Dim count) {
  if (count.is_fixed()) {
    fixed_reach_ = std::max(fixed_reach_, count.fixed());
  } else if (std::ranges::count(open_reaches_, count) == 0) {
    open_reaches_.push_back(count);
  }
}

void KernelWriter::reaches(const Space& space) {
  reaches(space.count());
  for (const Layout& layout : space.layouts) {
    Dim highest = layout.offset;
    for (std::size_t axis = 0; axis < space.extents.size(); ++axis)
      highest += max(layout.strides[axis], 0) * (space.extents[axis] - 1);
    reaches(highest);
  }
}

std::string KernelWriter::add_function(std::string_view result, std::string_view name,
                                       std::string_view parameters, std::string_view body) {
  variant_.source.text +=
      cat("static ", result, " $_", name, "(PARAMETERS, ", parameters, ") {\n", body, "}\n");
  return cat("$_", name, "(ARGUMENTS, ");
}

std::string KernelWriter::add_store(const Region& region) {
  reaches(region.space);
  set_output(region.dtype());
  const auto core = std::ranges::find(region.terms, Term::Kind::Core, &Term::kind);
  const Dims& extents = region.space.extents;
  return add_function(
      "void", "store",
      cat("INDEX i", core != region.terms.end() ? cat(", ", type_name(core->dtype), " core") : ""),
      cat(coordinates(extents, first_axes(extents.size()), "i", arguments()), terms(region, needs_),
          "  out[", offset(region.space.layouts[0], arguments()), "] = value;\n"));
}

void KernelWriter::add_functions(std::string_view source, const Macros& macros) {
  variant_.source.text += with_macros(macros, embedded_file(cat(source, ".cl")));
}

void KernelWriter::add_pass(std::string_view source, const Macros& macros, Dim groups,
                            std::int64_t group_size) {
  const std::string name = cat("$_", source, variant_.recipe.passes.size());
  variant_.source.text +=
      with_macros({{"NAME", name}}, with_macros(macros, embedded_file(cat(source, ".cl"))));
  variant_.recipe.passes.push_back({name, groups, static_cast<std::size_t>(group_size)});
}

void KernelWriter::add_items(std::string_view source, Dim count, Macros macros) {
  macros.emplace_back("COUNT", index(count));
  add_pass(source, macros, divide_up(count, group_size()), group_size());
}

void KernelWriter::add_entry(std::string_view source, const Macros& macros, Dim groups,
                             std::int64_t group_size, std::int64_t local_bytes) {
  add_pass(source, macros, groups, group_size);
  variant_.recipe.passes.back().local_bytes = local_bytes;
}

void KernelWriter::set_tiled(Ptx ptx) {
  variant_.has_tiles = true;
  variant_.source.seconds_to_compile = 0.4;
  variant_.source.ptx = ptx;
}

bool KernelWriter::needs_wide_indices() {
  if (fixed_reach_ > INT32_MAX || open_reaches_.empty()) return fixed_reach_ > INT32_MAX;
  return arguments().decide([reaches = open_reaches_](const Bindings& sizes) {
    return std::ranges::any_of(reaches, [&](Dim reach) { return sizes(reach) > INT32_MAX; });
  });
}

KernelWriter::Macros KernelWriter::signature() {
  std::vector<std::string> parameters;
  std::vector<std::string> names;
  const auto add = [&](const std::string& type, const std::string& name) {
    parameters.push_back(cat(type, " ", name));
    names.push_back(name);
    variant_.parameters.push_back(type);
  };
  for (std::size_t i = 0; i < needs_.inputs.size(); ++i) {
    add(cat("global const ", type_name(needs_.inputs[i]), "* restrict"), cat("in", i));
  }
  add(cat("global ", type_name(output_), "* restrict"), "out");
  if (variant_.recipe.scratch_bytes != 0) add("global ulong*", "scratch");
  if (!needs_.sites.empty()) {
    add("global int*", "faults");
    add("int", "launch");
  }
  for (std::size_t i = 0; i < arguments().values().size(); ++i) add("long", cat("a", i));
  return {{"INDEX", needs_wide_indices() ? "ulong" : "uint"},
          {"PARAMETERS", join(parameters)},
          {"ARGUMENTS", join(names)},
          {"ENTRY",
           "static inline __attribute__((always_inline)) void NAME(PARAMETERS, INDEX group, "
           "uint id, local ulong* local_room)"}};
}

Variant KernelWriter::finish() {
  KernelSource& source = variant_.source;
  Recipe& recipe = variant_.recipe;
  source.text = with_macros(signature(), source.text);
  source.dtypes = needs_.dtypes;
  recipe.sites = needs_.sites;
  recipe.arguments = arguments().values();
  variant_.guards = arguments().guards();
  variant_.elements = needs_.inputs;
  variant_.elements.push_back(output_);
  recipe.buffers = variant_.elements.size();
  return std::move(variant_);
}

}  // namespace tsrun::opencl
