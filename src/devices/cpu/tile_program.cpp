#include "devices/cpu/tile_program.h"

#include <limits>

#include "compile/scalar_info.h"
#include "core/error.h"

namespace tsrun::cpu {
namespace {

using Kind = Term::Kind;

constexpr std::size_t cache_line = 64;
constexpr std::int64_t nothing_copied = std::numeric_limits<std::int64_t>::min();

std::size_t round_to_lines(std::size_t bytes) {
  return (bytes + cache_line - 1) / cache_line * cache_line;
}

std::byte* thread_scratch(std::size_t bytes) {
  struct alignas(cache_line) Line {
    std::array<std::byte, cache_line> bytes;
  };
  thread_local std::vector<Line> scratch;
  if (scratch.size() * cache_line < bytes) scratch.resize(bytes / cache_line + 1);
  return scratch.data()->bytes.data();
}

MapLoop loop_for(const Region& region, const Term& term) {
  const DType operand = region.terms[term.arguments.back()].dtype;
  if (const MapLoop loop = find_map_loop(term.function, operand, term.dtype)) return loop;
  throw std::logic_error(cat("no loop for ", info_of(term.function).name, " of ", operand));
}

std::vector<bool> find_uniform_terms(const Region& region) {
  std::vector<bool> uniform;
  for (const Term& term : region.terms) {
    const Dims& strides = region.space.layouts[term.layout].strides;
    if (term.kind == Kind::Apply || term.kind == Kind::Literal) {
      uniform.push_back(std::ranges::all_of(term.arguments, [&](int i) { return uniform[i]; }));
    } else {
      uniform.push_back(term.kind == Kind::Load &&
                        std::ranges::count(strides, 0) == std::ssize(strides));
    }
  }
  return uniform;
}

void splat(std::byte* to, const void* element, std::int64_t count, std::size_t element_bytes) {
  constexpr std::int64_t one = 1;
  constexpr std::int64_t zero = 0;
  copy_box(to, &one, element, &zero, {&count, 1}, element_bytes);
}

}  // namespace

TileProgram::TileProgram(const Region& region, std::int64_t points)
    : space_(region.space), points_(points) {
  const std::vector<Term>& terms = region.terms;
  const std::vector<bool> uniform = find_uniform_terms(region);
  std::vector<std::size_t> last_use(terms.size());
  std::size_t widest = 1;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    for (const int argument : terms[i].arguments) last_use[argument] = i;
    widest = std::max(widest, size_of(terms[i].dtype));
  }

  // Uniform terms and loads keep their registers, as their contents can serve the next tile too.
  const auto is_temporary = [&](std::size_t i) {
    return terms[i].kind == Kind::Apply && !uniform[i];
  };
  std::vector<std::size_t> free_registers;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const Term& term = terms[i];
    Step step{term.kind,    size_of(term.dtype), register_bytes_, nullptr,    {},
              term.operand, term.layout,         term.bits,       term.origin};
    if (is_temporary(i) && !free_registers.empty()) {
      step.register_offset = free_registers.back();
      free_registers.pop_back();
    } else {
      // The extra line keeps registers from falling into the same cache sets.
      register_bytes_ += round_to_lines(points * widest) + cache_line;
    }
    if (term.kind == Kind::Apply) {
      step.loop = loop_for(region, term);
      step.arguments.fill(term.arguments[0]);
      std::ranges::copy(term.arguments, step.arguments.begin());
    }
    for (const int argument : term.arguments) {
      if (!is_temporary(argument) || last_use[argument] != i) continue;
      free_registers.push_back(steps_[argument].register_offset);
      last_use[argument] = 0;
    }
    steps_.push_back(step);
    (uniform[i] ? uniform_ : varying_).push_back(static_cast<int>(i));
    if (!uniform[i]) cost_ += term.kind == Kind::Apply ? info_of(term.function).cost : 2;
  }
  cost_ += 2;
}

TileRunner::TileRunner(const TileProgram& program, std::span<std::byte* const> inputs,
                       const std::byte* core, FaultTrap& trap)
    : program_(program),
      inputs_(inputs),
      core_(core),
      trap_(trap),
      rank_(program.space_.extents.size()) {
  const std::size_t state_bytes = round_to_lines(program.steps_.size() * sizeof(State));
  std::byte* scratch = thread_scratch(state_bytes + program.register_bytes_);
  states_ = reinterpret_cast<State*>(scratch);
  registers_ = scratch + state_bytes;
  for (const int index : program.uniform_) run_uniform(index);
}

void TileRunner::run_uniform(int index) {
  const Step& step = program_.steps_[index];
  std::byte* target = registers_ + step.register_offset;
  if (step.kind == Kind::Apply) {
    std::uint64_t result = 0;
    apply(index, 1, reinterpret_cast<std::byte*>(&result));
    splat(target, &result, program_.points_, step.element_bytes);
  } else if (step.kind == Kind::Literal) {
    splat(target, &step.bits, program_.points_, step.element_bytes);
  } else {
    const std::int64_t offset = program_.space_.layouts[step.layout].offset;
    splat(target, source_of(step) + offset * step.element_bytes, program_.points_,
          step.element_bytes);
  }
  states_[index].values = target;
}

void TileRunner::adopt_shape(const Tile& tile) {
  if (points_ != 0 && std::equal(extents_.begin(), extents_.begin() + rank_, tile.extents.begin()))
    return;
  points_ = 1;
  for (std::size_t axis = rank_; axis-- > 0; points_ *= extents_[axis]) {
    extents_[axis] = tile.extents[axis];
    strides_[axis] = points_;
  }
  for (const int index : program_.varying_) states_[index].copied_from = nothing_copied;
}

const std::byte* TileRunner::run(const Tile& tile, std::byte* destination) {
  adopt_shape(tile);
  const int last = static_cast<int>(program_.steps_.size()) - 1;
  for (const int index : program_.varying_) {
    const Step& step = program_.steps_[index];
    std::byte* direct = index == last ? destination : nullptr;
    if (step.kind == Kind::Apply) {
      apply(index, points_, direct != nullptr ? direct : registers_ + step.register_offset);
    } else if (step.kind == Kind::Position) {
      count_positions(index, tile);
    } else {
      load(index, tile, direct);
    }
  }
  return states_[last].values;
}

void TileRunner::store(const Tile& tile, std::byte* output) {
  adopt_shape(tile);
  const Layout& layout = program_.space_.layouts[0];
  const std::size_t element_bytes = program_.steps_.back().element_bytes;
  std::byte* to = output + offset_of(layout, tile) * static_cast<std::int64_t>(element_bytes);
  // A loop must not write what it reads, as the epilogue of a product would.
  const std::byte* values = run(tile, is_contiguous(layout) && output != core_ ? to : nullptr);
  if (values != to)
    copy_box(to, layout.strides.data(), values, strides_.data(), {extents_.data(), rank_},
             element_bytes);
}

void TileRunner::apply(int index, std::int64_t points, std::byte* destination) {
  const Step& step = program_.steps_[index];
  const auto& [a, b, c] = step.arguments;
  const Fault fault =
      step.loop(destination, states_[a].values, states_[b].values, states_[c].values, points);
  if (fault != Fault::None) trap_.record({fault, step.origin}, index);
  states_[index].values = destination;
}

void TileRunner::load(int index, const Tile& tile, std::byte* destination) {
  const Step& step = program_.steps_[index];
  const Layout& layout = program_.space_.layouts[step.layout];
  const std::int64_t offset = offset_of(layout, tile);
  const std::byte* from = source_of(step) + offset * static_cast<std::int64_t>(step.element_bytes);
  State& state = states_[index];
  if (is_contiguous(layout)) {
    state.values = from;
    return;
  }
  std::byte* to = destination != nullptr ? destination : registers_ + step.register_offset;
  if (destination != nullptr || state.copied_from != offset) {
    copy_box(to, strides_.data(), from, layout.strides.data(), {extents_.data(), rank_},
             step.element_bytes);
  }
  state = {to, destination != nullptr ? nothing_copied : offset};
}

void TileRunner::count_positions(int index, const Tile& tile) {
  const Step& step = program_.steps_[index];
  const Layout& layout = program_.space_.layouts[step.layout];
  auto* positions = reinterpret_cast<std::int64_t*>(registers_ + step.register_offset);
  positions[0] = offset_of(layout, tile);
  // Each axis repeats the block of the axes after it, shifted by its stride.
  for (std::size_t axis = rank_; axis-- > 0;) {
    const std::int64_t block = strides_[axis];
    const std::int64_t stride = layout.strides[axis];
    for (std::int64_t i = block, end = block * extents_[axis]; i < end; ++i)
      positions[i] = positions[i - block] + stride;
  }
  states_[index].values = registers_ + step.register_offset;
}

std::int64_t TileRunner::offset_of(const Layout& layout, const Tile& tile) const {
  std::int64_t offset = layout.offset;
  for (std::size_t axis = 0; axis < rank_; ++axis)
    offset += tile.start[axis] * layout.strides[axis];
  return offset;
}

bool TileRunner::is_contiguous(const Layout& layout) const {
  for (std::size_t axis = 0; axis < rank_; ++axis) {
    if (extents_[axis] > 1 && layout.strides[axis] != strides_[axis]) return false;
  }
  return true;
}

RegionWriter::RegionWriter(const Region& region, ThreadPool& pool)
    : pool_(pool),
      tiling_(Tiling::for_loads(region.space)),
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
