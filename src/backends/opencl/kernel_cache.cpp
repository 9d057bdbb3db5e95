#include "backends/opencl/kernel_cache.h"

#include <sstream>

#include "core/text.h"

namespace tsrun::opencl {
namespace {

constexpr std::string_view first_gpu_key = "first GPU 3\n";

std::string identity_of(const FoundDevice& device) {
  const DeviceInfo& info = device.info;
  const KernelSource all_functions{
      .dtypes = {DType::Bool, DType::Int8, DType::Int16, DType::Int32, DType::Int64, DType::UInt8,
                 DType::UInt16, DType::UInt32, DType::UInt64, DType::Float32, DType::Float64},
      .ptx = Ptx::Hopper};
  return cat(info.platform, "\n", info.name, "\n", info.driver, "\n", device.build_options, "\n",
             std::hash<std::string>()(program_text(std::array{&all_functions})), "\n");
}

}  // namespace

KernelCache::KernelCache(ProgramCache files, const FoundDevice& device)
    : KernelCache(std::move(files), identity_of(device), device.limits) {
  is_first_gpu_ = device.info.spec == "gpu:0";
}

KernelCache KernelCache::of_first_gpu(ProgramCache files) {
  std::istringstream entry(files.load(first_gpu_key).value_or(""));
  Limits limits;
  int tensor_cores = 0;
  std::string identity;
  entry >> limits.work_group_size >> limits.local_bytes >> limits.compute_units >> tensor_cores >>
      limits.has_warpgroups >> limits.has_chains;
  limits.tensor_cores = static_cast<TensorCores>(tensor_cores);
  if (entry.ignore() && std::getline(entry, identity, '\0'))
    return {std::move(files), identity, limits};
  return {ProgramCache(""), "", {.compute_units = 64}};
}

std::optional<std::string> KernelCache::program_with(const KernelSource& source) const {
  return is_on() ? files_.load(cat(identity_, "kernel\n", source.text, "end\n")) : std::nullopt;
}

std::optional<std::string> KernelCache::binary_of(const std::string& program) const {
  return files_.load(cat(identity_, "program ", program, "\n"));
}

void KernelCache::store(std::span<const KernelSource* const> sources,
                        std::string_view binary) const {
  const std::string program = cat(std::hash<std::string>()(program_text(sources)));
  files_.store(cat(identity_, "program ", program, "\n"), binary);
  for (const KernelSource* source : sources)
    files_.store(cat(identity_, "kernel\n", source->text, "end\n"), program);
  files_.trim();
  if (!is_first_gpu_) return;
  files_.store(first_gpu_key,
               cat(limits_.work_group_size, " ", limits_.local_bytes, " ", limits_.compute_units,
                   " ", static_cast<int>(limits_.tensor_cores), " ", limits_.has_warpgroups ? 1 : 0,
                   " ", limits_.has_chains ? 1 : 0, "\n", identity_));
}

}  // namespace tsrun::opencl
