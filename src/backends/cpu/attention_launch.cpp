#include <map>
#include <ranges>

#include "backends/cpu/launches.h"
#include "backends/cpu/tile_runner.h"
#include "core/memory.h"
#include "kernels/cpu/attention.h"

namespace tsrun::cpu {
namespace {

AttentionShape shape_of(const AttentionKernel& kernel) {
  AttentionShape shape = {kernel.batch,
                          {.queries = kernel.queries,
                           .keys = kernel.keys,
                           .depth = kernel.depth,
                           .value_depth = kernel.value_depth,
                           .is_causal = kernel.op.is_causal,
                           .softcap = static_cast<float>(kernel.op.softcap),
                           .zeroes_blind_queries = kernel.op.zeroes_blind_queries ||
                                                   kernel.op.zeroes_nan_weights || kernel.keys == 0,
                           .zeroes_nan_weights = kernel.op.zeroes_nan_weights,
                           .mask_hides = kernel.op.mask_hides,
                           .hidden_score = static_cast<float>(kernel.op.hidden_score)},
                          strided(kernel.query),
                          strided(kernel.key),
                          strided(kernel.values),
                          {},
                          {DType::Float32, kernel.result.offset, kernel.result.strides}};
  for (std::size_t i = 0; i < shape.adjustments.size(); ++i) {
    if (kernel.adjustments[i]) shape.adjustments[i] = strided(kernel.adjustments[i]->operand);
  }
  return shape;
}

/// The part of a bias's or a mask's formula that some consecutive queries need.
class Stripe {
 public:
  Stripe(const Region& formula, const Operand& operand, const AttentionKernel& kernel)
      : tiling_(Tiling::in_order(formula.space.extents, tile_points)),
        program_(formula, tiling_.points()),
        whole_(strided(operand)),
        keys_(kernel.keys),
        matrix_size_(kernel.queries * kernel.keys),
        matrices_(formula.space.count() / matrix_size_),
        element_bytes_(static_cast<std::int64_t>(size_of(formula.dtype()))) {}

  std::int64_t bytes_for(std::int64_t queries) const {
    return static_cast<std::int64_t>(
        round_to_lines(matrices_ * slot_size(queries) * element_bytes_));
  }

  /// Says where in `memory` it has put them.
  Strided make(std::byte* memory, Range queries, std::span<std::byte* const> inputs,
               ThreadPool& pool) const {
    const std::int64_t slot = slot_size(queries.count);
    const std::int64_t offset = tile_points - queries.first * keys_;
    const std::int64_t parts = divide_up(queries.count * keys_, 16 * tile_points);
    FaultTrap trap;
    pool.run(matrices_ * parts, [&](std::int64_t task, int /*thread*/) {
      const std::int64_t matrix = task / parts;
      const std::int64_t first = tile_at(matrix * matrix_size_ + queries.first * keys_);
      const std::int64_t count =
          tile_at(matrix * matrix_size_ + queries.end() * keys_ - 1) + 1 - first;
      TileRunner runner(program_, inputs, nullptr, trap);
      Tile tile;
      for (std::int64_t i = count * (task % parts) / parts; i < count * (task % parts + 1) / parts;
           ++i) {
        tiling_.place(first + i, tile);
        runner.store(tile, memory + (matrix * (slot - matrix_size_) + offset) * element_bytes_);
      }
    });
    trap.rethrow();
    Strided made = {whole_.dtype, offset, whole_.strides};
    for (std::int64_t& stride : std::span(made.strides).first(made.strides.size() - 2))
      stride = stride / matrix_size_ * slot;
    return made;
  }

 private:
  /// The tiles at both ends reach beyond the stripe.
  std::int64_t slot_size(std::int64_t queries) const { return queries * keys_ + 2 * tile_points; }

  std::int64_t tile_at(std::int64_t position) const {
    Tile tile;
    const auto is_reached = [&](std::int64_t number) {
      return tiling_.place(number, tile).first <= position;
    };
    return *std::ranges::partition_point(std::views::iota(std::int64_t{0}, tiling_.tile_count()),
                                         is_reached) -
           1;
  }

  Tiling tiling_;
  TileProgram program_;
  Strided whole_;
  std::int64_t keys_;
  std::int64_t matrix_size_;
  std::int64_t matrices_;
  std::int64_t element_bytes_;
};

class AttentionLaunch : public Launch {
 public:
  AttentionLaunch(const AttentionKernel& kernel, ThreadPool& pool)
      : kernel_(kernel), shape_(shape_of(kernel)), pool_(pool) {
    for (std::size_t i = 0; const auto& one : kernel.adjustments) {
      if (one && one->formula && kernel.keys > 0)
        stripes_.try_emplace(i, *one->formula, one->operand, kernel);
      ++i;
    }
  }

  void run(std::span<std::byte* const> inputs, std::byte* output) override {
    AttentionOperands operands = {inputs[kernel_.query.input],
                                  inputs[kernel_.key.input],
                                  inputs[kernel_.values.input],
                                  {},
                                  scale(inputs),
                                  output};
    for (std::size_t i = 0; i < kernel_.adjustments.size(); ++i) {
      if (kernel_.adjustments[i])
        operands.adjustments[i] = inputs[kernel_.adjustments[i]->operand.input];
    }
    const std::int64_t height = stripe_height();
    thread_local Scratch own;
    for (std::int64_t first = 0; first < kernel_.queries; first += height) {
      operands.queries = {first, std::min(height, kernel_.queries - first)};
      for (std::byte* memory = own.at_least(stripe_bytes(height));
           const auto& [i, stripe] : stripes_) {
        shape_.adjustments[i] = stripe.make(memory, operands.queries, inputs, pool_);
        operands.adjustments[i] = memory;
        memory += stripe.bytes_for(height);
      }
      run_attention(shape_, operands, pool_);
    }
  }

 private:
  double scale(std::span<std::byte* const> inputs) const {
    double product = 1;
    for (const auto& [number, divides] : kernel_.factors) {
      const double factor = *reinterpret_cast<const float*>(inputs[number.input]);
      product = divides ? product / factor : product * factor;
    }
    return product;
  }

  std::int64_t stripe_bytes(std::int64_t height) const {
    std::int64_t bytes = 0;
    for (const auto& [i, stripe] : stripes_) bytes += stripe.bytes_for(height);
    return bytes;
  }

  std::int64_t stripe_height() const {
    constexpr std::int64_t cached_bytes = 8 << 20;
    constexpr std::int64_t unit = AttentionForm::most_task_queries;
    const std::int64_t bytes = stripe_bytes(unit);
    return bytes == 0
               ? kernel_.queries
               : std::min(std::max<std::int64_t>(cached_bytes / bytes, 1) * unit, kernel_.queries);
  }

  AttentionKernel kernel_;
  AttentionShape shape_;
  ThreadPool& pool_;
  std::map<std::size_t, Stripe> stripes_;  ///< By the number of their adjustment.
};

}  // namespace

std::unique_ptr<Launch> prepare(const AttentionKernel& kernel, ThreadPool& pool) {
  return std::make_unique<AttentionLaunch>(kernel, pool);
}

}  // namespace tsrun::cpu
