#include "backends/opencl/kernel_source.h"

#include <bit>

#include "core/embedded.h"
#include "core/text.h"

namespace tsrun::opencl {
namespace {

std::string with_name(std::string_view text, std::string_view name) {
  return join(split(text, '$'), name);
}

std::string with_macros(const KernelWriter::Macros& macros, std::string_view text) {
  std::string before;
  std::string after;
  for (const auto& [head, value] : macros) {
    before += cat("#define ", head, " ", value, "\n");
    after += cat("#undef ", head.substr(0, head.find('(')), "\n");
  }
  return cat(before, text, after);
}

std::string prelude(const std::set<DType>& dtypes) {
  std::string text =
      dtypes.contains(DType::Float64) ? "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n" : "";
  text += embedded_file("scalar.cl");
  text += embedded_file("rows.cl");
  for (const DType dtype : dtypes) {
    const std::string names = cat(dtype, ", ", type_name(dtype));
    if (dtype == DType::Bool) text += cat("BOOL_FUNCTIONS(", names, ")\n");
    if (is_integer(dtype))
      text += cat("INTEGER_FUNCTIONS(", names, size_of(dtype) == 8 ? ", ulong)\n" : ", uint)\n");
    if (is_float(dtype) && !is_half(dtype)) text += cat("FLOAT_FUNCTIONS(", names, ")\n");
  }
  return text;
}

}  // namespace

ProgramSource write_program(std::span<const Kernel* const> kernels,
                            const std::vector<Limits>& limits, const Bindings& sizes) {
  ProgramSource program;
  std::set<DType> dtypes;
  std::map<std::string, std::string> name_by_text;
  for (const Kernel* kernel : kernels) {
    KernelWriter writer(*kernel, limits[program.recipes.size()]);
    std::visit([&](const auto& work) { write(work, writer); }, bind_sizes(*kernel->work, sizes));
    dtypes.merge(writer.needs().dtypes);
    const auto [entry, is_new] = name_by_text.emplace(writer.text(), cat("k", name_by_text.size()));
    if (is_new) program.text += "\n" + with_name(entry->first, entry->second);
    program.recipes.push_back(writer.recipe(entry->second));
  }
  program.text.insert(0, prelude(dtypes));
  return program;
}

KernelWriter::KernelWriter(const Kernel& kernel, const Limits& limits) : limits_(limits) {
  needs_.inputs.resize(kernel.inputs.size());
}

std::int64_t KernelWriter::group_size() const {
  return static_cast<std::int64_t>(std::bit_floor(
      static_cast<std::uint64_t>(std::min<std::int64_t>(limits_.work_group_size, 256))));
}

void KernelWriter::reaches(const Space& space) {
  reaches(space.count());
  for (const Layout& layout : space.layouts) {
    std::int64_t highest = layout.offset;
    for (std::size_t axis = 0; axis < space.extents.size(); ++axis) {
      highest += std::max<std::int64_t>(layout.strides[axis], 0) * (space.extents[axis] - 1);
    }
    reaches(highest);
  }
}

std::string KernelWriter::add_function(std::string_view result, std::string_view name,
                                       std::string_view parameters, std::string_view body) {
  body_ += cat("static ", result, " $_", name, "(PARAMETERS, ", parameters, ") {\n", body, "}\n");
  return cat("$_", name, "(ARGUMENTS, ");
}

std::string KernelWriter::add_store(const Region& region) {
  reaches(region.space);
  set_output(region.dtype());
  const auto core = std::ranges::find(region.terms, Term::Kind::Core, &Term::kind);
  const Shape& extents = region.space.extents;
  return add_function(
      "void", "store",
      cat("INDEX i", core != region.terms.end() ? cat(", ", type_name(core->dtype), " core") : ""),
      cat(coordinates(extents, first_axes(extents.size()), "i"), terms(region, needs_), "  out[",
          offset(region.space.layouts[0]), "] = value;\n"));
}

void KernelWriter::add_functions(std::string_view source, const Macros& macros) {
  body_ += with_macros(macros, embedded_file(cat(source, ".cl")));
}

void KernelWriter::add_pass(std::string_view source, const Macros& macros, std::int64_t groups,
                            std::int64_t group_size) {
  const std::string name = cat("$_", source, recipe_.passes.size());
  body_ += with_macros({{"NAME", name}}, with_macros(macros, embedded_file(cat(source, ".cl"))));
  recipe_.passes.push_back(
      {name, static_cast<std::size_t>(groups * group_size), static_cast<std::size_t>(group_size)});
}

void KernelWriter::add_items(std::string_view source, std::int64_t count, Macros macros) {
  macros.emplace_back("COUNT", cat(count));
  add_pass(source, macros, divide_up(count, group_size()), group_size());
}

std::string KernelWriter::text() const {
  std::vector<std::string> parameters;
  std::vector<std::string> arguments;
  const auto add = [&](const std::string& type, const std::string& name) {
    parameters.push_back(cat(type, " ", name));
    arguments.push_back(name);
  };
  for (std::size_t i = 0; i < needs_.inputs.size(); ++i) {
    add(cat("global const ", type_name(needs_.inputs[i]), "* restrict"), cat("in", i));
  }
  add(cat("global ", type_name(output_), "* restrict"), "out");
  if (recipe_.scratch_bytes > 0) add("global ulong*", "scratch");
  if (!needs_.sites.empty()) {
    add("global int*", "faults");
    add("int", "launch");
  }
  const bool is_wide = reach_ > INT32_MAX;
  return with_macros({{"INDEX", is_wide ? "ulong" : "uint"},
                      {"PARAMETERS", join(parameters)},
                      {"ARGUMENTS", join(arguments)}},
                     body_);
}

Recipe KernelWriter::recipe(std::string_view name) const {
  Recipe recipe = recipe_;
  for (Recipe::Pass& pass : recipe.passes) pass.name = with_name(pass.name, name);
  recipe.sites = needs_.sites;
  return recipe;
}

}  // namespace tsrun::opencl
