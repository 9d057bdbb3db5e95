#include "backends/cpu/launches.h"
#include "backends/cpu/tile_runner.h"
#include "core/memory.h"
#include "ir/scalar_info.h"

namespace tsrun::cpu {
namespace {

/// How a reduction is cut up. It depends on the shapes alone, so the order of every sum, and with
/// it the result's bits, is the same at any number of threads.
struct Cuts {
  bool by_columns;  ///< A tile is [reduced..., kept...]. Otherwise it is [kept..., reduced...].
  Tiling kept;
  Tiling reduced;
  std::size_t kept_axis;  ///< Where each group of axes starts in a tile.
  std::size_t reduced_axis;
  std::vector<std::size_t> order;  ///< A tile's axes, as axes of the body.
  std::int64_t tiles_per_chunk;    ///< Chunks of a long reduction run in parallel.
};

/// Whether a load moves along a reduced axis, but takes its shortest steps along a kept one.
bool crosses_reduced_axes(const Layout& load, const Layout& destination) {
  std::optional<std::size_t> nearest;
  bool is_reduced = false;
  for (std::size_t axis = 0; axis < load.strides.size(); ++axis) {
    if (load.strides[axis] == 0) continue;
    is_reduced = is_reduced || destination.strides[axis] == 0;
    if (!nearest || std::abs(load.strides[axis]) < std::abs(load.strides[*nearest])) nearest = axis;
  }
  return is_reduced && destination.strides[*nearest] != 0;
}

/// The two ways add floats in different orders. So that a row sums alike in a batch of any size,
/// the choice for them does not go by which load is the largest.
bool goes_by_columns(const ReduceKernel& kernel) {
  if (!is_float(kernel.body.dtype())) return !reads_along_reduced_axes(kernel);
  const std::vector<Layout>& layouts = kernel.body.space.layouts;
  return std::any_of(layouts.begin() + 1, layouts.end(),
                     [&](const Layout& load) { return crosses_reduced_axes(load, layouts[0]); });
}

Cuts cut(const ReduceKernel& kernel) {
  const Space& space = kernel.body.space;
  const auto kept_axes = kernel.axes(false);
  const auto reduced_axes = kernel.axes(true);
  const Shape kept = space.with_axes(kept_axes).extents;
  const Shape reduced = space.with_axes(reduced_axes).extents;
  const bool by_columns = goes_by_columns(kernel);
  auto order = by_columns ? reduced_axes : kept_axes;
  for (const std::size_t axis : by_columns ? kept_axes : reduced_axes) order.push_back(axis);

  if (by_columns) {
    // A tile takes in the outer kept axes only if it holds whole reductions.
    const std::int64_t width =
        std::clamp(tile_points / element_count(reduced),
                   divide_up(kept.back(), divide_up(kept.back(), tile_points)), tile_points);
    const Tiling columns = Tiling::in_order(kept, width);
    return {true,
            columns,
            Tiling::in_order(reduced, tile_points / columns.points()),
            reduced.size(),
            0,
            order,
            256};
  }
  const Tiling row = Tiling::in_order(reduced, tile_points);
  return {false, Tiling::in_order(kept, tile_points / row.points()), row, 0, kept.size(), order,
          64};
}

/// A matrix that is reduced down its columns just as it is. It needs no tiles.
struct PlainMatrix {
  int input;
  std::int64_t offset_bytes;
  std::int64_t element_bytes;
  std::int64_t row_stride;
  std::int64_t rows;
};

std::optional<PlainMatrix> plain_matrix_of(const Region& body) {
  const Term& load = body.terms.back();
  const Layout& layout = body.space.layouts[load.layout];
  if (load.kind != Term::Kind::Load || body.space.layouts[0].strides != Ints{0, 1} ||
      layout.strides[0] <= 0 || layout.strides[1] != 1)
    return std::nullopt;
  const auto bytes = static_cast<std::int64_t>(size_of(load.dtype));
  return PlainMatrix{load.operand, layout.offset * bytes, bytes, layout.strides[0],
                     body.space.extents[0]};
}

class ReduceLaunch : public Launch {
 public:
  /// With a `scaled_sum`, the kernel's body ends before the scaling.
  ReduceLaunch(const ReduceKernel& kernel, std::optional<ScaledSum> scaled_sum, ThreadPool& pool)
      : pool_(pool),
        scaled_sum_(scaled_sum),
        loops_(*find_reduce_loops(kernel.reduction, kernel.body.dtype())),
        cuts_(cut(kernel)),
        matrix_(cuts_.by_columns ? plain_matrix_of(kernel.body) : std::nullopt),
        body_({kernel.body.space.with_axes(cuts_.order), kernel.body.terms},
              cuts_.kept.points() * cuts_.reduced.points()),
        cost_(body_.cost() * static_cast<double>(kernel.body.space.count())),
        results_(kernel.epilogue.space.count()),
        result_bytes_(
            size_of(gives_position(kernel.reduction) ? DType::Int64 : kernel.body.dtype())),
        chunks_(divide_up(cuts_.reduced.tile_count(), cuts_.tiles_per_chunk)) {
    if (chunks_ > 1) partials_ = allocate_bytes(chunks_ * results_ * loops_.state_bytes);
    if (!kernel.epilogue.is_pass_through()) {
      epilogue_.emplace(kernel.epilogue, pool);
      core_ = allocate_bytes(results_ * result_bytes_);
    }
  }

  void run(std::span<std::byte* const> inputs, std::byte* output) override {
    std::byte* results = epilogue_ ? core_.get() : output;
    FaultTrap trap;
    share_out(pool_, cuts_.kept.tile_count() * chunks_, cost_,
              [&](std::int64_t begin, std::int64_t end) {
                TileRunner runner(body_, inputs, nullptr, trap);
                for (std::int64_t item = begin; item < end; ++item)
                  reduce_chunk(runner, inputs, item % cuts_.kept.tile_count(),
                               item / cuts_.kept.tile_count(), results);
              });
    trap.rethrow();
    if (chunks_ > 1) {
      for (std::int64_t chunk = 1; chunk < chunks_; ++chunk)
        loops_.merge(partials_.get(), partial(chunk, 0), results_);
      loops_.finish(results, partials_.get(), results_);
    }
    if (epilogue_) epilogue_->run(inputs, results, output);
  }

 private:
  std::byte* partial(std::int64_t chunk, std::int64_t result) const {
    return partials_.get() + (chunk * results_ + result) * loops_.state_bytes;
  }

  void absorb_in_place(std::span<std::byte* const> inputs, std::byte* states, Tiling::Placed kept,
                       std::int64_t chunk) const {
    const std::int64_t chunk_rows = cuts_.tiles_per_chunk * cuts_.reduced.points();
    const std::int64_t first = chunk * chunk_rows;
    const auto& [input, offset_bytes, element_bytes, row_stride, rows] = *matrix_;
    loops_.absorb_columns(
        states, inputs[input] + offset_bytes + (first * row_stride + kept.first) * element_bytes,
        std::min(chunk_rows, rows - first), kept.points, row_stride, first);
  }

  void reduce_chunk(TileRunner& runner, std::span<std::byte* const> inputs, std::int64_t kept_tile,
                    std::int64_t chunk, std::byte* results) const {
    constexpr std::size_t widest_state = 16;
    alignas(64) std::array<std::byte, tile_points * widest_state> own_states;
    Tile tile;
    const auto kept = cuts_.kept.place(kept_tile, tile, cuts_.kept_axis);
    std::byte* states = own_states.data();
    loops_.start(states, kept.points);
    const std::int64_t first = chunk * cuts_.tiles_per_chunk;
    const std::int64_t last = std::min(first + cuts_.tiles_per_chunk, cuts_.reduced.tile_count());
    if (matrix_) absorb_in_place(inputs, states, kept, chunk);
    for (std::int64_t number = first; number < last && !matrix_; ++number) {
      const auto reduced = cuts_.reduced.place(number, tile, cuts_.reduced_axis);
      const std::byte* values = runner.evaluate(tile);
      if (cuts_.by_columns) {
        loops_.absorb_columns(states, values, reduced.points, kept.points, kept.points,
                              reduced.first);
      } else {
        loops_.absorb_rows(states, values, kept.points, reduced.points, reduced.first);
      }
    }
    if (scaled_sum_) scaled_sum_->scale(states, kept.points);
    if (chunks_ > 1) {
      std::copy_n(states, kept.points * loops_.state_bytes, partial(chunk, kept.first));
    } else {
      loops_.finish(results + kept.first * result_bytes_, states, kept.points);
    }
  }

  ThreadPool& pool_;
  std::optional<ScaledSum> scaled_sum_;
  const ReduceLoops& loops_;
  Cuts cuts_;
  std::optional<PlainMatrix> matrix_;
  TileProgram body_;
  double cost_;
  std::int64_t results_;
  std::size_t result_bytes_;
  std::int64_t chunks_;
  DeviceMemory partials_;
  std::optional<RegionWriter> epilogue_;
  DeviceMemory core_;  ///< The results, before the epilogue.
};

}  // namespace

std::unique_ptr<Launch> prepare(const ReduceKernel& kernel, ThreadPool& pool) {
  const int last = static_cast<int>(kernel.body.terms.size()) - 1;
  const std::optional<ScaledSum> scaled_sum = ScaledSum::match(kernel.body, kernel.reduction, last);
  ReduceKernel unscaled = kernel;
  if (scaled_sum) unscaled.body.terms.resize(scaled_sum->terms + 1);
  return std::make_unique<ReduceLaunch>(unscaled, scaled_sum, pool);
}

}  // namespace tsrun::cpu
