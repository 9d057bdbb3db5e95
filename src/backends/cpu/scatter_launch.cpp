#include <cstring>

#include "backends/cpu/launches.h"
#include "backends/cpu/tasks.h"
#include "kernels/cpu/combine.h"

namespace tsrun::cpu {
namespace {

/// Threads share the places, not the updates, so each place takes in its updates in order.
class ScatterLaunch : public Launch {
 public:
  ScatterLaunch(const ScatterKernel& kernel, ThreadPool& pool)
      : sizes_(kernel.gather),
        updates_(kernel.updates),
        pool_(pool),
        row_bytes_(sizes_.inner * size_of(sizes_.dtype)) {
    if (kernel.combine) combine_ = find_combine_loops(*kernel.combine, sizes_.dtype).into;
  }

  void run(std::span<std::byte* const> inputs, std::byte* output) override {
    const std::int64_t slabs = sizes_.batch * sizes_.outer;
    // Each part of a slab reads all its indices, so only wide rows are worth several parts.
    const std::int64_t parts =
        std::clamp<std::int64_t>(std::min(sizes_.inner / 16, sizes_.rows), 1, 8);
    const double cost =
        static_cast<double>(slabs) *
        static_cast<double>(
            ((output != inputs[sizes_.table] ? sizes_.rows : 0) + 4 * sizes_.picks) * sizes_.inner);
    FaultTrap trap;
    share_out(pool_, slabs * parts, cost, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t item = begin; item < end; ++item) {
        const std::int64_t part = item % parts;
        update_rows(inputs, output, item / parts, sizes_.rows * part / parts,
                    sizes_.rows * (part + 1) / parts, trap);
      }
    });
    trap.rethrow();
  }

 private:
  std::int64_t index_at(const std::byte* indices, std::int64_t position) const {
    return sizes_.index_dtype == DType::Int32
               ? reinterpret_cast<const std::int32_t*>(indices)[position]
               : reinterpret_cast<const std::int64_t*>(indices)[position];
  }

  void update_rows(std::span<std::byte* const> inputs, std::byte* output, std::int64_t slab,
                   std::int64_t first, std::int64_t end, FaultTrap& trap) const {
    const std::size_t start = (slab * sizes_.rows + first) * row_bytes_;
    if (output != inputs[sizes_.table])
      std::memcpy(output + start, inputs[sizes_.table] + start, (end - first) * row_bytes_);
    const std::int64_t first_index = slab / sizes_.outer * sizes_.picks;
    for (std::int64_t pick = 0; pick < sizes_.picks; ++pick) {
      const std::int64_t row = index_at(inputs[sizes_.indices], first_index + pick);
      if (row < 0 || row >= sizes_.rows) {
        return trap.record({Fault::IndexOutOfRange, sizes_.origin, row, sizes_.rows},
                           first_index + pick);
      }
      if (row < first || row >= end) continue;
      std::byte* to = output + (slab * sizes_.rows + row) * row_bytes_;
      const std::byte* from = inputs[updates_] + (slab * sizes_.picks + pick) * row_bytes_;
      if (combine_ != nullptr) {
        combine_(to, from, sizes_.inner);
      } else {
        std::memcpy(to, from, row_bytes_);
      }
    }
  }

  GatherKernel sizes_;
  int updates_;
  ThreadPool& pool_;
  std::size_t row_bytes_;
  decltype(CombineLoops::into) combine_ = nullptr;
};

}  // namespace

std::unique_ptr<Launch> prepare(const ScatterKernel& kernel, ThreadPool& pool) {
  return std::make_unique<ScatterLaunch>(kernel, pool);
}

}  // namespace tsrun::cpu
