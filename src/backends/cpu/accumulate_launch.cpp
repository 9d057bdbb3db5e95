#include <cstring>

#include "backends/cpu/launches.h"
#include "backends/cpu/tasks.h"
#include "kernels/cpu/combine.h"

namespace tsrun::cpu {
namespace {

class AccumulateLaunch : public Launch {
 public:
  AccumulateLaunch(const AccumulateKernel& kernel, ThreadPool& pool)
      : kernel_(kernel), pool_(pool), loops_(find_combine_loops(kernel.reduction, kernel.dtype)) {}

  void run(std::span<std::byte* const> inputs, std::byte* output) override {
    constexpr std::int64_t widest = 1024;
    const std::int64_t strips = divide_up(kernel_.inner, widest);
    const double cost = 8 * static_cast<double>(kernel_.outer * kernel_.length * kernel_.inner);
    share_out(pool_, kernel_.outer * strips, cost, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t item = begin; item < end; ++item) {
        const std::int64_t column = item % strips * widest;
        const std::size_t start =
            (item / strips * kernel_.length * kernel_.inner + column) * size_of(kernel_.dtype);
        run_strip(output + start, inputs[0] + start, std::min(widest, kernel_.inner - column));
      }
    });
  }

 private:
  void run_strip(std::byte* to, const std::byte* from, std::int64_t width) const {
    if (kernel_.inner == 1) return loops_.running(to, from, kernel_.length);
    const std::size_t bytes = width * size_of(kernel_.dtype);
    const std::size_t stride = kernel_.inner * size_of(kernel_.dtype);
    std::memcpy(to, from, bytes);
    for (std::int64_t i = 1; i < kernel_.length; ++i) {
      std::memcpy(to + i * stride, to + (i - 1) * stride, bytes);
      loops_.into(to + i * stride, from + i * stride, width);
    }
  }

  AccumulateKernel kernel_;
  ThreadPool& pool_;
  CombineLoops loops_;
};

}  // namespace

std::unique_ptr<Launch> prepare(const AccumulateKernel& kernel, ThreadPool& pool) {
  return std::make_unique<AccumulateLaunch>(kernel, pool);
}

}  // namespace tsrun::cpu
