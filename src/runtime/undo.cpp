#include "runtime/undo.h"

#include <array>

namespace tsrun {

Undo::Undo(const Kernel& scatter, Device& device)
    : places_(std::get<ScatterKernel>(*scatter.work).gather), device_(device) {
  GatherKernel places = places_;
  places.table = 0;
  places.indices = 1;
  Kernel saving = scatter;
  saving.work = places;
  saving.inputs = {scatter.inputs[places_.table], scatter.inputs[places_.indices]};
  Kernel restoring = saving;
  restoring.work = ScatterKernel{places, 2, std::nullopt};
  restoring.inputs.push_back(scatter.inputs[std::get<ScatterKernel>(*scatter.work).updates]);
  launches_ = device.compile(std::array<const Kernel*, 2>{&saving, &restoring});
}

bool Undo::save(std::span<std::byte* const> arguments, const Bindings& sizes) {
  has_rows_ = false;
  const std::size_t picks = sizes(places_.batch * places_.picks);
  const std::size_t elements = picks * sizes(places_.outer * places_.inner);
  if (elements == 0) return false;
  for (const std::unique_ptr<Launch>& launch : launches_) launch->resize(sizes);
  const std::size_t index_bytes = picks * size_of(places_.index_dtype);
  indices_.reserve(device_, index_bytes);
  rows_.reserve(device_, elements * size_of(places_.dtype));
  device_.copy({arguments[places_.indices]}, {indices_.memory.get()}, index_bytes);
  launches_[0]->run(std::array{arguments[places_.table], indices_.memory.get()},
                    rows_.memory.get());
  return has_rows_ = true;
}

void Undo::restore(std::byte* table) {
  if (!has_rows_) return;
  launches_[1]->run(std::array{table, indices_.memory.get(), rows_.memory.get()}, table);
  // A device that finds faults late meets the scatter's again.
  device_.abandon();
}

}  // namespace tsrun
