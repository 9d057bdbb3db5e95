#include "backends/cpu/tile_program.h"

#include "core/error.h"
#include "ir/scalar_info.h"

namespace tsrun::cpu {
namespace {

using Kind = Term::Kind;

MapLoop loop_for(const Region& region, const Term& term) {
  const DType operand = region.terms[term.arguments.back()].dtype;
  if (const MapLoop loop = find_map_loop(term.function, operand, term.dtype)) return loop;
  throw std::logic_error(cat("no loop for ", info_of(term.function).name, " of ", operand));
}

}  // namespace

TileProgram::TileProgram(const Region& region, std::int64_t points)
    : space_(region.space), points_(points) {
  std::vector<int> uses(region.terms.size());
  steps_.reserve(region.terms.size());
  for (const Term& term : region.terms) {
    steps_.push_back(step_for(region, term));
    for (const int argument : term.arguments) ++uses[argument];
    if (steps_.back().spread == Spread::All || term.kind == Kind::ReduceRow)
      cost_ += term.kind == Kind::Apply ? info_of(term.function).cost : 2;
  }
  cost_ += 2;
  join_softmaxes(region);
  find_scaled_sums(region, uses);
  join_chains(region, uses);
  steps_.back().needs_all_points = true;
  for (int i = 0; i < std::ssize(steps_); ++i) {
    const Step& step = steps_[i];
    if (step.action == Action::None) continue;
    (step.spread == Spread::One ? uniform_ : varying_).push_back(i);
    longest_chain_ = std::max(longest_chain_, step.links.size());
    if (step.action == Action::Chain || step.spread == Spread::One) continue;
    for (const int argument : step.arguments) steps_[argument].needs_all_points = true;
  }
  assign_registers();
  mark_streams(region);
}

void TileProgram::mark_streams(const Region& region) {
  constexpr std::int64_t fewest_points = 1 << 18;
  // The blocks of an epilogue are in the cache already, and a short formula has nothing to hide the
  // wait behind.
  const auto is_work = [&](int i) { return steps_[i].action != Action::Load; };
  if (space_.count() < fewest_points ||
      std::ranges::count(region.terms, Kind::Core, &Term::kind) > 0 ||
      std::ranges::count_if(varying_, is_work) < 3)
    return;
  for (Step& step : steps_) {
    const Ints& strides = space_.layouts[step.layout].strides;
    step.is_streamed = &step == &steps_.back() ||
                       (step.action == Action::Load && std::ranges::count(strides, 0) == 0);
  }
}

bool TileProgram::is_one_chain() const {
  return steps_.back().action == Action::Chain && std::ranges::all_of(varying_, [&](int i) {
           const Ints& strides = space_.layouts[steps_[i].layout].strides;
           return i + 1 == std::ssize(steps_) ||
                  (steps_[i].action == Action::Load && strides.back() == 1);
         });
}

bool TileProgram::is_one_softmax() const {
  if (steps_.back().action != Action::Softmax || varying_.size() != 2) return false;
  const Step& source = steps_[varying_[0]];
  return source.action == Action::Load && space_.is_row_major(space_.layouts[source.layout]);
}

TileProgram::Step TileProgram::step_for(const Region& region, const Term& term) const {
  Step step{.spread = Spread::All,
            .dtype = term.dtype,
            .element_bytes = size_of(term.dtype),
            .arguments = term.arguments,
            .operand = term.kind == Kind::Core ? -1 : term.operand,
            .layout = term.layout,
            .bits = term.bits,
            .origin = term.origin};
  const Ints& strides = space_.layouts[term.layout].strides;
  switch (term.kind) {
    case Kind::Size:
    case Kind::Literal:
      step.action = Action::Literal;
      step.spread = Spread::One;
      break;
    case Kind::Position: step.action = Action::Position; break;
    case Kind::Core: step.action = Action::Load; break;
    case Kind::Load:
      step.action = Action::Load;
      if (std::ranges::count(strides, 0) == std::ssize(strides)) {
        step.spread = Spread::One;
      } else if (strides.back() == 0) {
        step.spread = Spread::OnePerRow;
      }
      break;
    case Kind::ReduceRow:
      step.action = Action::ReduceRows;
      step.spread = Spread::OnePerRow;
      step.reduce_loops = find_reduce_loops(term.reduction, term.dtype);
      break;
    case Kind::Apply:
      step.action = Action::Map;
      step.loop = loop_for(region, term);
      step.spread = Spread::One;
      for (const int argument : term.arguments)
        step.spread = std::max(step.spread, steps_[argument].spread);
      break;
  }
  return step;
}

void TileProgram::join_softmaxes(const Region& region) {
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    const Term& term = region.terms[i];
    if (term.dtype != DType::Float32) continue;
    if (term.is_within_softmax) steps_[i].action = Action::None;
    if (term.softmax_of < 0) continue;
    steps_[i].action = Action::Softmax;
    steps_[i].spread = Spread::All;
    steps_[i].arguments = {term.softmax_of};
  }
}

void TileProgram::find_scaled_sums(const Region& region, const std::vector<int>& uses) {
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    Step& step = steps_[i];
    if (step.action != Action::ReduceRows || uses[step.arguments[0]] != 1) continue;
    step.scaled_sum = ScaledSum::match(region, region.terms[i].reduction, step.arguments[0]);
    if (!step.scaled_sum) continue;
    steps_[step.arguments[0]].action = Action::None;
    step.arguments = {step.scaled_sum->terms};
  }
}

/// Cheap float32 functions run as chains, and so do casts from float32 and to it.
void TileProgram::join_chains(const Region& region, const std::vector<int>& uses) {
  // With few points there is no memory traffic to save, and plain loops start sooner.
  constexpr std::int64_t fewest_points = 64;
  if (points_ < fewest_points) return;
  for (int i = 0; i < std::ssize(steps_); ++i) {
    Step& step = steps_[i];
    const Term& term = region.terms[i];
    if (step.action != Action::Map || step.spread != Spread::All) continue;
    const auto can_extend = [&](int argument) {
      return steps_[argument].action == Action::Chain &&
             uses[argument] == std::ranges::count(term.arguments, argument);
    };
    const bool is_swapped =
        !can_extend(term.arguments.front()) && can_extend(term.arguments.back());
    const int own = is_swapped ? term.arguments.back() : term.arguments.front();
    const int other = is_swapped ? term.arguments.front() : term.arguments.back();
    const DType from = steps_[own].dtype;
    const bool is_cast = term.function == Scalar::Cast;
    const bool fits = term.dtype == DType::Float32
                          ? (is_cast ? can_start_from(from) : can_link(term.function))
                          : is_cast && from == DType::Float32 && can_narrow_to(term.dtype);
    if (!fits) continue;
    step.action = Action::Chain;
    step.arguments = {own};
    if (can_extend(own)) {
      step.arguments = std::move(steps_[own].arguments);
      step.links = std::move(steps_[own].links);
      steps_[own].action = Action::None;
      if (from != DType::Float32) step.links.push_back({Scalar::Cast, false, -1, from});
    }
    if (!is_cast) step.links.push_back({term.function, is_swapped, other == own ? -1 : other});
  }
}

std::vector<int> TileProgram::needs_of(const Step& step) {
  std::vector<int> needs = step.arguments;
  for (const ChainLink& link : step.links) {
    if (link.operand >= 0) needs.push_back(link.operand);
  }
  return needs;
}

/// Uniform terms and loads keep their registers, as their contents can serve the next tile too.
/// That of a value for each row has room for the same at all points, and then for the rows.
void TileProgram::assign_registers() {
  std::vector<int> last_use(steps_.size(), -1);
  std::size_t widest = 1;
  for (int i = 0; i < std::ssize(steps_); ++i) {
    if (steps_[i].action == Action::None) continue;
    for (const int need : needs_of(steps_[i])) last_use[need] = i;
    widest = std::max(widest, steps_[i].element_bytes);
  }
  const auto is_temporary = [&](const Step& step) {
    return step.spread == Spread::All && step.action != Action::Load &&
           step.action != Action::Position;
  };
  // The extra line keeps registers from falling into the same cache sets.
  const std::size_t register_size = round_to_lines(points_ * widest) + cache_line;
  std::vector<std::size_t> free_registers;
  for (int i = 0; i < std::ssize(steps_); ++i) {
    Step& step = steps_[i];
    if (step.action == Action::None) continue;
    step.register_offset = register_bytes_;
    if (is_temporary(step) && !free_registers.empty()) {
      step.register_offset = free_registers.back();
      free_registers.pop_back();
    } else {
      register_bytes_ += register_size * (step.spread == Spread::OnePerRow ? 2 : 1);
    }
    for (const int need : needs_of(step)) {
      if (!is_temporary(steps_[need]) || last_use[need] != i) continue;
      free_registers.push_back(steps_[need].register_offset);
      last_use[need] = -1;
    }
  }
  spare_offset_ = register_bytes_;
  if (std::ranges::count(steps_, Action::ReduceRows, &Step::action) > 0)
    register_bytes_ += points_ * sizeof(double);
}

}  // namespace tsrun::cpu
