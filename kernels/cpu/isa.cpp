#include "kernels/cpu/isa.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__aarch64__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

#include <array>
#include <atomic>
#include <span>

#include "kernels/cpu/kernel_set.h"

namespace tsrun::cpu {
namespace {

template <class Kernels>
struct Isa {
  std::string_view name;
  const Kernels* kernels;
  bool (*is_supported)();
};

using GeneralIsa = Isa<KernelSet>;
using DotIsa = Isa<DotKernels>;

bool always() { return true; }

#if defined(__x86_64__)
// Every processor with AVX2 and FMA has F16C too, which older compilers cannot ask about.
bool has_avx2() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }

bool has_avx512() {
  return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}

/// EAX, EBX, ECX and EDX.
std::array<unsigned, 4> extended_features(unsigned subleaf) {
  unsigned a = 0, b = 0, c = 0, d = 0;
  __get_cpuid_count(7, subleaf, &a, &b, &c, &d);
  return {a, b, c, d};
}

bool has_avx_vnni() { return has_avx2() && (extended_features(1)[0] >> 4 & 1) != 0; }
bool has_avx512_vnni() { return has_avx512() && __builtin_cpu_supports("avx512vnni"); }

/// A process must ask Linux for the use of the tile registers.
bool has_amx() {
  constexpr unsigned tiles_and_int8 = 3U << 24;
  constexpr int request_permission = 0x1023;
  constexpr int tile_data = 18;
  return has_avx512_vnni() && (extended_features(0)[3] & tiles_and_int8) == tiles_and_int8 &&
         syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
}

constexpr std::array general_isas = {GeneralIsa{"baseline", &baseline::kernel_set, always},
                                     GeneralIsa{"avx2", &avx2::kernel_set, has_avx2},
                                     GeneralIsa{"avx512", &avx512::kernel_set, has_avx512}};
constexpr std::array dot_isas = {DotIsa{"baseline", &baseline::dot_kernels, always},
                                 DotIsa{"avx2", &avx2::dot_kernels, has_avx2},
                                 DotIsa{"avx512", &avx512::dot_kernels, has_avx512},
                                 DotIsa{"avx-vnni", &avx_vnni::dot_kernels, has_avx_vnni},
                                 DotIsa{"avx512-vnni", &avx512_vnni::dot_kernels, has_avx512_vnni},
                                 DotIsa{"amx", &amx::dot_kernels, has_amx}};
#elif defined(__aarch64__)
bool has_dotprod() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }

constexpr std::array general_isas = {GeneralIsa{"neon", &baseline::kernel_set, always}};
constexpr std::array dot_isas = {DotIsa{"neon", &baseline::dot_kernels, always},
                                 DotIsa{"dotprod", &dotprod::dot_kernels, has_dotprod}};
#else
constexpr std::array general_isas = {GeneralIsa{"baseline", &baseline::kernel_set, always}};
constexpr std::array dot_isas = {DotIsa{"baseline", &baseline::dot_kernels, always}};
#endif

/// One of some instruction sets, which are in order of merit.
template <class Kernels>
class Choice {
 public:
  explicit Choice(std::span<const Isa<Kernels>> all) : all_(all) {
    for (const Isa<Kernels>& isa : all_) use(isa.name);
  }

  const Isa<Kernels>& current() const { return *current_; }

  std::vector<std::string_view> available() const {
    std::vector<std::string_view> names;
    for (const Isa<Kernels>& isa : all_) {
      if (isa.is_supported()) names.push_back(isa.name);
    }
    return names;
  }

  bool use(std::string_view name) {
    for (const Isa<Kernels>& isa : all_) {
      if (isa.name != name || !isa.is_supported()) continue;
      current_ = &isa;
      return true;
    }
    return false;
  }

 private:
  std::span<const Isa<Kernels>> all_;
  std::atomic<const Isa<Kernels>*> current_;
};

Choice<KernelSet>& general_choice() {
  static Choice<KernelSet> choice(general_isas);
  return choice;
}

/// Apart from the other, since asking about these is slow in a virtual machine.
Choice<DotKernels>& dot_choice() {
  static Choice<DotKernels> choice(dot_isas);
  return choice;
}

}  // namespace

std::vector<std::string_view> available_isas() { return general_choice().available(); }
std::string_view current_isa() { return general_choice().current().name; }
bool use_isa(std::string_view name) { return general_choice().use(name); }
const KernelSet& current_kernels() { return *general_choice().current().kernels; }

std::vector<std::string_view> available_dot_isas() { return dot_choice().available(); }
std::string_view current_dot_isa() { return dot_choice().current().name; }
bool use_dot_isa(std::string_view name) { return dot_choice().use(name); }
const DotKernels& current_dot_kernels() { return *dot_choice().current().kernels; }

}  // namespace tsrun::cpu
