#include "backends/cpu/tile_runner.h"

#include <cstring>
#include <limits>
#include <utility>

#include "core/memory.h"

namespace tsrun::cpu {
namespace {

constexpr std::int64_t nothing_copied = std::numeric_limits<std::int64_t>::min();

void splat(std::byte* to, const void* element, std::int64_t count, std::size_t element_bytes) {
  constexpr std::int64_t one = 1;
  constexpr std::int64_t zero = 0;
  copy_box(to, &one, element, &zero, {&count, 1}, element_bytes);
}

Tiling tiling_for(const Region& region) {
  if (std::ranges::count(region.terms, Term::Kind::ReduceRow, &Term::kind) == 0)
    return Tiling::for_loads(region.space);
  // The steps on one value for each row are short, so more rows should share them. A lone softmax
  // keeps nothing in the registers, and overlaps the rows that it is given.
  std::int64_t points = 2 * tile_points;
  if (const std::int64_t share = region.space.count() / 64;
      share > points && TileProgram(region, points).is_one_softmax())
    points = std::min(share, 32 * tile_points);
  return Tiling::in_order(region.space.extents, std::max(points, region.space.extents.back()));
}

}  // namespace

TileRunner::TileRunner(const TileProgram& program, std::span<std::byte* const> inputs,
                       const std::byte* core, FaultTrap& trap)
    : program_(program),
      inputs_(inputs),
      core_(core),
      trap_(trap),
      rank_(program.space_.extents.size()) {
  const std::size_t state_bytes = round_to_lines(program.steps_.size() * sizeof(State));
  const std::size_t link_bytes = round_to_lines(program.longest_chain_ * sizeof(Link));
  thread_local Scratch own;
  std::byte* scratch = own.at_least(state_bytes + link_bytes + program.register_bytes_);
  states_ = reinterpret_cast<State*>(scratch);
  links_ = reinterpret_cast<Link*>(scratch + state_bytes);
  registers_ = scratch + state_bytes + link_bytes;
  for (const int index : program.uniform_) run_uniform(index);
}

void TileRunner::run_uniform(int index) {
  const Step& step = program_.steps_[index];
  std::uint64_t bits = step.bits;
  if (step.action == Action::Map) {
    map(index, reinterpret_cast<std::byte*>(&bits));
  } else if (step.action == Action::Load) {
    const std::int64_t offset = program_.space_.layouts[step.layout].offset;
    std::memcpy(&bits, source_of(step) + offset * step.element_bytes, step.element_bytes);
  }
  if (step.needs_all_points) {
    splat(register_of(index), &bits, program_.points_, step.element_bytes);
  } else {
    std::memcpy(register_of(index), &bits, sizeof bits);
  }
  states_[index] = {register_of(index), 0, register_of(index)};
}

void TileRunner::adopt_shape(const Tile& tile) {
  // Not memcmp, whose wide loads would wait for the stores that have just placed the tile.
  if (points_ != 0 &&
      std::equal(extents_.begin(), extents_.begin() + rank_, tile.extents.begin(), std::equal_to()))
    return;
  points_ = 1;
  for (std::size_t axis = rank_; axis-- > 0; points_ *= extents_[axis]) {
    extents_[axis] = tile.extents[axis];
    strides_[axis] = points_;
  }
  columns_ = rank_ > 0 ? extents_[rank_ - 1] : 1;
  rows_ = points_ / columns_;
  for (const int index : program_.varying_) states_[index].copied_from = nothing_copied;
}

const std::byte* TileRunner::evaluate(const Tile& tile) {
  adopt_shape(tile);
  run(tile, {});
  return dense(static_cast<int>(program_.steps_.size()) - 1);
}

void TileRunner::store(const Tile& tile, std::byte* output) {
  adopt_shape(tile);
  const Layout& layout = program_.space_.layouts[0];
  const int last = static_cast<int>(program_.steps_.size()) - 1;
  const Step& step = program_.steps_[last];
  std::byte* to = output + offset_of(layout, tile) * static_cast<std::int64_t>(step.element_bytes);
  const std::optional<std::int64_t> row_stride = row_stride_of(layout);
  // Only a chain may write what it reads, as the epilogue of a product does.
  const bool is_direct =
      step.spread == Spread::All && row_stride && has_contiguous_rows(layout) &&
      (step.action == Action::Chain || (row_stride == columns_ && output != core_));
  if (row_stride == columns_) read_ahead(to, step);
  run(tile, is_direct ? Destination{to, *row_stride} : Destination());
  if (states_[last].values == to) return;
  if (points_ == 1) return static_cast<void>(std::memcpy(to, dense(last), step.element_bytes));
  copy_box(to, layout.strides.data(), dense(last), strides_.data(), {extents_.data(), rank_},
           step.element_bytes);
}

void TileRunner::run(const Tile& tile, Destination destination) {
  const int last = static_cast<int>(program_.steps_.size()) - 1;
  std::size_t steps_left = program_.varying_.size();
  for (const int index : program_.varying_) {
    const Step& step = program_.steps_[index];
    if (step.action != Action::Load || steps_left == 1) prefetcher_.fetch(steps_left);
    --steps_left;
    const bool is_direct = index == last && destination.values != nullptr;
    const Destination to = is_direct ? destination : Destination{register_of(index), columns_};
    switch (step.action) {
      case Action::Map:
        map(index, step.spread == Spread::All ? to.values : rows_register_of(index));
        break;
      case Action::Chain: chain(index, to); break;
      case Action::Load:
        step.spread == Spread::All ? load(index, tile, to) : load_rows(index, tile);
        break;
      case Action::Position: count_positions(index, tile); break;
      case Action::ReduceRows: reduce_rows(index); break;
      default:
        float_loops().softmax(reinterpret_cast<float*>(to.values),
                              reinterpret_cast<const float*>(dense(step.arguments[0])), rows_,
                              columns_);
        set_dense(index, to.values);
    }
  }
}

void TileRunner::read_ahead(const std::byte* values, const Step& step) {
  const std::size_t bytes = points_ * step.element_bytes;
  if (step.is_streamed) prefetcher_.add(values + bytes, bytes);
}

void TileRunner::map(int index, std::byte* to) {
  const Step& step = program_.steps_[index];
  std::array<const std::byte*, 3> operands{};
  for (std::size_t i = 0; i < step.arguments.size(); ++i)
    operands[i] =
        step.spread == Spread::All ? dense(step.arguments[i]) : states_[step.arguments[i]].values;
  const std::int64_t count = step.spread == Spread::All   ? points_
                             : step.spread == Spread::One ? 1
                                                          : rows_;
  if (const Fault fault = step.loop(to, operands[0], operands[1], operands[2], count);
      fault != Fault::None)
    trap_.record({fault, step.origin}, index);
  states_[index] = step.spread == Spread::All ? State{to, columns_, to} : State{to, 1};
}

void TileRunner::chain(int index, Destination to) {
  const Step& step = program_.steps_[index];
  // Vectors across very short rows would be nearly empty.
  constexpr std::int64_t shortest_row = 8;
  const bool flattens =
      columns_ < shortest_row && to.row_stride == columns_ && points_ <= program_.points_;
  bool is_one_row = to.row_stride == columns_;
  const auto operand = [&](int source) -> BlockOperand {
    const Spread spread = program_.steps_[source].spread;
    const State& state = states_[source];
    if (spread == Spread::One) return {state.values, 0, true};
    if (flattens) return {dense(source), columns_};
    is_one_row = is_one_row && spread == Spread::All && state.row_stride == columns_;
    return {state.values, state.row_stride, spread == Spread::OnePerRow};
  };
  const BlockOperand first = operand(step.arguments[0]);
  for (std::size_t i = 0; i < step.links.size(); ++i) {
    const auto& [function, is_swapped, source, through] = step.links[i];
    links_[i] = {function, is_swapped, source < 0 ? BlockOperand() : operand(source), through};
  }
  float_loops().chain({first, program_.steps_[step.arguments[0]].dtype, links_,
                       std::ssize(step.links), to.values, step.dtype, to.row_stride,
                       is_one_row ? 1 : rows_, is_one_row ? points_ : columns_});
  set_dense(index, to.values);
}

/// In the same pieces as a kernel of its own would take, which gives the same bits.
void TileRunner::reduce_rows(int index) {
  const Step& step = program_.steps_[index];
  const ReduceLoops& loops = *step.reduce_loops;
  std::byte* states = registers_ + program_.spare_offset_;
  const std::byte* values = dense(step.arguments[0]);
  loops.start(states, rows_);
  if (columns_ <= tile_points) loops.absorb_rows(states, values, rows_, columns_, 0);
  for (std::int64_t row = 0; columns_ > tile_points && row < rows_; ++row) {
    for (std::int64_t first = 0; first < columns_; first += tile_points) {
      loops.absorb_rows(states + row * loops.state_bytes,
                        values + (row * columns_ + first) * step.element_bytes, 1,
                        std::min(tile_points, columns_ - first), first);
    }
  }
  if (step.scaled_sum) step.scaled_sum->scale(states, rows_);
  loops.finish(rows_register_of(index), states, rows_);
  states_[index] = {rows_register_of(index), 1};
}

void TileRunner::load(int index, const Tile& tile, Destination destination) {
  const Step& step = program_.steps_[index];
  if (step.operand < 0 && core_rows_.values != nullptr) {
    const bool is_dense = rows_ == 1 || core_rows_.row_stride == columns_;
    states_[index] = {core_rows_.values, core_rows_.row_stride, nullptr, nothing_copied};
    if (is_dense) set_dense(index, core_rows_.values);
    return;
  }
  const Layout& layout = program_.space_.layouts[step.layout];
  const std::int64_t offset = offset_of(layout, tile);
  const std::byte* from = source_of(step) + offset * static_cast<std::int64_t>(step.element_bytes);
  State& state = states_[index];
  const bool is_own = destination.values == register_of(index);
  if (is_own && state.copied_from == offset) return set_dense(index, destination.values);
  const std::optional<std::int64_t> row_stride =
      has_contiguous_rows(layout) ? row_stride_of(layout) : std::nullopt;
  if (row_stride == columns_) {
    read_ahead(from, step);
    return set_dense(index, from);
  }
  if (row_stride && !step.needs_all_points) {
    state = {from, *row_stride, nullptr, nothing_copied};
    return;
  }
  copy_box(destination.values, strides_.data(), from, layout.strides.data(),
           {extents_.data(), rank_}, step.element_bytes);
  state = {destination.values, columns_, destination.values, is_own ? offset : nothing_copied};
}

void TileRunner::load_rows(int index, const Tile& tile) {
  const Step& step = program_.steps_[index];
  const Layout& layout = program_.space_.layouts[step.layout];
  const std::byte* from =
      source_of(step) + offset_of(layout, tile) * static_cast<std::int64_t>(step.element_bytes);
  if (rows_ > 1 && row_stride_of(layout) != 1) {
    std::array<std::int64_t, 64> strides;
    for (std::size_t axis = 0; axis + 1 < rank_; ++axis) strides[axis] = strides_[axis] / columns_;
    copy_box(rows_register_of(index), strides.data(), from, layout.strides.data(),
             {extents_.data(), rank_ - 1}, step.element_bytes);
    from = rows_register_of(index);
  }
  states_[index] = {from, 1};
}

const std::byte* TileRunner::spread_out(int index) {
  const Step& step = program_.steps_[index];
  State& state = states_[index];
  const std::array<std::int64_t, 2> to_strides = {columns_, 1};
  const std::array<std::int64_t, 2> from_strides = {state.row_stride,
                                                    step.spread == Spread::All ? 1 : 0};
  copy_box(register_of(index), to_strides.data(), state.values, from_strides.data(),
           std::array{rows_, columns_}, step.element_bytes);
  return state.dense = register_of(index);
}

void TileRunner::count_positions(int index, const Tile& tile) {
  const Layout& layout = program_.space_.layouts[program_.steps_[index].layout];
  auto* positions = reinterpret_cast<std::int64_t*>(register_of(index));
  const std::int64_t offset = offset_of(layout, tile);
  if (std::exchange(states_[index].copied_from, offset) == offset) return;
  positions[0] = offset;
  // Each axis repeats the block of the axes after it, shifted by its stride.
  for (std::size_t axis = rank_; axis-- > 0;) {
    const std::int64_t block = strides_[axis];
    const std::int64_t stride = layout.strides[axis];
    for (std::int64_t i = block, end = block * extents_[axis]; i < end; ++i)
      positions[i] = positions[i - block] + stride;
  }
  set_dense(index, register_of(index));
}

std::byte* TileRunner::rows_register_of(int index) const {
  return register_of(index) +
         round_to_lines(program_.points_ * program_.steps_[index].element_bytes);
}

std::int64_t TileRunner::offset_of(const Layout& layout, const Tile& tile) const {
  std::int64_t offset = layout.offset;
  for (std::size_t axis = 0; axis < rank_; ++axis)
    offset += tile.start[axis] * layout.strides[axis];
  return offset;
}

std::optional<std::int64_t> TileRunner::row_stride_of(const Layout& layout) const {
  std::int64_t stride = columns_;
  std::int64_t rows = 1;
  for (std::size_t axis = rank_ - 1; rows < rows_; rows *= extents_[axis]) {
    if (extents_[--axis] == 1) continue;
    if (rows == 1) stride = layout.strides[axis];
    if (layout.strides[axis] != stride * rows) return std::nullopt;
  }
  return stride;
}

RegionWriter::RegionWriter(const Region& region, ThreadPool& pool)
    : pool_(pool),
      tiling_(tiling_for(region)),
      program_(region, tiling_.points()),
      cost_(program_.cost() * static_cast<double>(region.space.count())) {}

void RegionWriter::run(std::span<std::byte* const> inputs, const std::byte* core,
                       std::byte* output) const {
  FaultTrap trap;
  share_out(pool_, tiling_.tile_count(), cost_, [&](std::int64_t begin, std::int64_t end) {
    TileRunner runner(program_, inputs, core, trap);
    Tile tile;
    for (std::int64_t number = begin; number < end; ++number) {
      tiling_.place(number, tile);
      runner.store(tile, output);
    }
  });
  trap.rethrow();
}

}  // namespace tsrun::cpu
