#include <cstring>

#include "backends/cpu/launches.h"
#include "backends/cpu/tasks.h"

namespace tsrun::cpu {
namespace {

class GatherLaunch : public Launch {
 public:
  GatherLaunch(const GatherKernel& kernel, ThreadPool& pool)
      : kernel_(kernel), pool_(pool), row_bytes_(kernel.inner * size_of(kernel.dtype)) {}

  void run(std::span<std::byte* const> inputs, std::byte* output) override {
    const std::int64_t rows = kernel_.batch * kernel_.outer * kernel_.picks;
    const double cost = static_cast<double>(rows) * static_cast<double>(kernel_.inner + 8) * 4;
    const std::byte* indices = inputs[kernel_.indices];
    FaultTrap trap;
    share_out(pool_, rows, cost, [&](std::int64_t begin, std::int64_t end) {
      const Rows part{inputs[kernel_.table], output, begin, end, trap};
      if (kernel_.index_dtype == DType::Int32) {
        copy_rows(part, reinterpret_cast<const std::int32_t*>(indices));
      } else {
        copy_rows(part, reinterpret_cast<const std::int64_t*>(indices));
      }
    });
    trap.rethrow();
  }

 private:
  struct Rows {
    const std::byte* table;
    std::byte* output;
    std::int64_t begin;
    std::int64_t end;
    FaultTrap& trap;
  };

  template <class Index>
  void copy_rows(const Rows& rows, const Index* indices) const {
    // With a constant size, memcpy is a single move.
    switch (row_bytes_) {
      case 4: return copy_rows(rows, indices, std::integral_constant<std::size_t, 4>());
      case 8: return copy_rows(rows, indices, std::integral_constant<std::size_t, 8>());
      default: return copy_rows(rows, indices, row_bytes_);
    }
  }

  template <class Index, class Size>
  void copy_rows(const Rows& rows, const Index* indices, Size bytes) const {
    for (std::int64_t row = rows.begin; row < rows.end;) {
      const std::int64_t slab = row / kernel_.picks;
      const std::byte* table = rows.table + slab * kernel_.rows * bytes;
      const Index* index = indices + slab / kernel_.outer * kernel_.picks + row % kernel_.picks;
      for (const std::int64_t end = std::min(rows.end, (slab + 1) * kernel_.picks); row < end;
           ++row, ++index) {
        if (*index < 0 || *index >= kernel_.rows) {
          return rows.trap.record({Fault::IndexOutOfRange, kernel_.origin, *index, kernel_.rows},
                                  row);
        }
        std::memcpy(rows.output + row * bytes, table + *index * bytes, bytes);
      }
    }
  }

  GatherKernel kernel_;
  ThreadPool& pool_;
  std::size_t row_bytes_;
};

}  // namespace

std::unique_ptr<Launch> prepare(const GatherKernel& kernel, ThreadPool& pool) {
  return std::make_unique<GatherLaunch>(kernel, pool);
}

}  // namespace tsrun::cpu
