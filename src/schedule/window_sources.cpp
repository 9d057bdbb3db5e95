#include "schedule/window_sources.h"

namespace tsrun {
namespace {

/// Smaller images stay in the second-level cache anyway.
constexpr double fewest_bytes = 512 << 10;

/// Whether the images are the kernel's last input, and it has no other use for them.
bool can_take_source(const Kernel& kernel, const WindowKernel& windows) {
  const auto loads_images = [&](const Term& term) {
    return term.kind == Term::Kind::Load && term.operand == windows.images;
  };
  return windows.images + 1 == std::ssize(kernel.inputs) && windows.filter != windows.images &&
         windows.geometry.channels > 1 &&
         std::ranges::none_of(windows.epilogue.terms, loads_images);
}

}  // namespace

void join_window_sources(const FusionState& state, std::vector<Kernel>& kernels) {
  const Program& program = state.program;
  std::vector<int> readers(program.size());
  for (const ValueId root : program.roots()) ++readers[program.storage_of(root)];
  std::map<ValueId, Kernel*> products;
  for (Kernel& kernel : kernels) {
    for (const ValueId input : kernel.inputs) ++readers[input];
    if (kernel.work && std::holds_alternative<MatMulKernel>(*kernel.work))
      products[kernel.output] = &kernel;
  }
  for (Kernel& kernel : kernels) {
    auto* windows = kernel.work ? std::get_if<WindowKernel>(&*kernel.work) : nullptr;
    if (windows == nullptr || !can_take_source(kernel, *windows)) continue;
    const ValueId images = kernel.inputs.back();
    if (!products.contains(images) || readers[images] != 1 || !state.is_on_host(images) ||
        !state.is_on_host(kernel.output) ||
        state.constant[images] != state.constant[kernel.output] ||
        state.estimate(program[images].type.bytes()) < fewest_bytes)
      continue;
    Kernel& source = *products[images];
    auto& product = std::get<MatMulKernel>(*source.work);
    if (!product.batch.empty() || product.n != windows->geometry.channels) continue;
    windows->source = std::move(product);
    kernel.inputs.pop_back();
    kernel.inputs.insert(kernel.inputs.end(), source.inputs.begin(), source.inputs.end());
    kernel.covers.insert(kernel.covers.end(), source.covers.begin(), source.covers.end());
    kernel.binders.insert(kernel.binders.end(), source.binders.begin(), source.binders.end());
    for (const Symbol* symbol : source.symbols) add_symbols(Dims{Dim::of(symbol)}, kernel.symbols);
    source.output = -1;
  }
  std::erase_if(kernels, [](const Kernel& kernel) { return kernel.output < 0; });
}

}  // namespace tsrun
