#include "kernels/cpu/isa.h"

#include <array>
#include <atomic>

#include "kernels/cpu/kernel_set.h"

namespace tsrun::cpu {
namespace {

struct Isa {
  std::string_view name;
  const KernelSet* kernels;
  bool (*is_supported)();
};

bool always() { return true; }

#if defined(__x86_64__)
// Every processor with AVX2 and FMA has F16C too, which older compilers cannot ask about.
bool has_avx2() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }

bool has_avx512() {
  return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}

constexpr std::array isas = {Isa{"baseline", &baseline::kernel_set, always},
                             Isa{"avx2", &avx2::kernel_set, has_avx2},
                             Isa{"avx512", &avx512::kernel_set, has_avx512}};
#elif defined(__aarch64__)
constexpr std::array isas = {Isa{"neon", &baseline::kernel_set, always}};
#else
constexpr std::array isas = {Isa{"baseline", &baseline::kernel_set, always}};
#endif

const Isa* best_isa() {
  const Isa* best = &isas.front();
  for (const Isa& isa : isas) {
    if (isa.is_supported()) best = &isa;
  }
  return best;
}

std::atomic<const Isa*>& chosen_isa() {
  static std::atomic<const Isa*> chosen = best_isa();
  return chosen;
}

}  // namespace

std::vector<std::string_view> available_isas() {
  std::vector<std::string_view> names;
  for (const Isa& isa : isas) {
    if (isa.is_supported()) names.push_back(isa.name);
  }
  return names;
}

std::string_view current_isa() { return chosen_isa().load()->name; }

bool use_isa(std::string_view name) {
  for (const Isa& isa : isas) {
    if (isa.name == name && isa.is_supported()) {
      chosen_isa() = &isa;
      return true;
    }
  }
  return false;
}

const KernelSet& current_kernels() { return *chosen_isa().load()->kernels; }

}  // namespace tsrun::cpu
