#include "backends/cpu/launches.h"
#include "kernels/cpu/attention.h"

namespace tsrun::cpu {
namespace {

AttentionShape shape_of(const AttentionKernel& kernel) {
  return {kernel.batch,
          {.queries = kernel.queries,
           .keys = kernel.keys,
           .depth = kernel.depth,
           .value_depth = kernel.value_depth,
           .is_causal = kernel.op.is_causal,
           .softcap = static_cast<float>(kernel.op.softcap),
           .zeroes_blind_queries =
               kernel.op.zeroes_blind_queries || kernel.op.zeroes_nan_weights || kernel.keys == 0,
           .zeroes_nan_weights = kernel.op.zeroes_nan_weights},
          strided(kernel.query),
          strided(kernel.key),
          strided(kernel.values),
          strided(kernel.bias),
          strided(kernel.mask),
          {DType::Float32, kernel.result.offset, kernel.result.strides}};
}

class AttentionLaunch : public Launch {
 public:
  AttentionLaunch(const AttentionKernel& kernel, ThreadPool& pool)
      : kernel_(kernel), shape_(shape_of(kernel)), pool_(pool) {}

  void run(std::span<std::byte* const> inputs, std::byte* output) override {
    double scale = 1;
    for (const auto& [number, divides] : kernel_.factors) {
      const double factor = *reinterpret_cast<const float*>(inputs[number.input]);
      scale = divides ? scale / factor : scale * factor;
    }
    run_attention(
        shape_,
        {inputs[kernel_.query.input], inputs[kernel_.key.input], inputs[kernel_.values.input],
         kernel_.bias ? inputs[kernel_.bias->input] : nullptr,
         kernel_.mask ? inputs[kernel_.mask->input] : nullptr, scale, output},
        pool_);
  }

 private:
  AttentionKernel kernel_;
  AttentionShape shape_;
  ThreadPool& pool_;
};

}  // namespace

std::unique_ptr<Launch> prepare(const AttentionKernel& kernel, ThreadPool& pool) {
  return std::make_unique<AttentionLaunch>(kernel, pool);
}

}  // namespace tsrun::cpu
