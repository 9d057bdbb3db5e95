#include "schedule/region_builder.h"

#include <cstring>
#include <set>

#include "ir/composites.h"
#include "ir/scalar_info.h"
#include "schedule/products.h"
#include "schedule/window_matching.h"

namespace tsrun {
namespace {

// Per region. An epilogue and a body together stay well under the 128 arguments that every OpenCL
// device allows, and generated source stays quick to compile.
constexpr std::size_t most_loads = 40;
constexpr std::size_t most_requests = 1500;

/// Repeating this much work costs about as much as one more kernel.
constexpr double free_waste = 65536;
/// And this much per point costs less than storing a value and loading it again.
constexpr double free_waste_per_point = 2;

/// A longer row would not stay in the cache while it is reduced. A GPU's registers hold half of
/// that.
constexpr double longest_row = 16384;

bool is_literal(const Instruction& instruction) {
  return instruction.as<prim::Constant>() != nullptr && instruction.type.count() == 1 &&
         instruction.type.dtype != DType::String;
}

/// Within a few steps.
bool follows_reduction(const Program& program, ValueId value, int steps = 6) {
  const Instruction& instruction = program[value];
  if (instruction.as<prim::Reduce>() != nullptr) return true;
  return steps > 0 &&
         (instruction.as<prim::Map>() != nullptr || instruction.as<prim::Reshape>() != nullptr) &&
         std::ranges::any_of(instruction.inputs, [&](ValueId input) {
           return follows_reduction(program, input, steps - 1);
         });
}

/// Marks the term `result` as the softmax of `operand`, if the region has all that lies between
/// them, and uses that for nothing else.
void mark_softmax(std::vector<Term>& terms, int result, int operand) {
  std::set<int> parts;
  for (std::vector<int> stack = terms[result].arguments; !stack.empty();) {
    const int part = stack.back();
    stack.pop_back();
    if (part == operand || !parts.insert(part).second) continue;
    if (terms[part].arguments.empty()) return;
    stack.insert(stack.end(), terms[part].arguments.begin(), terms[part].arguments.end());
  }
  const auto is_part = [&](int term) { return parts.contains(term); };
  for (int i = 0; i < std::ssize(terms); ++i) {
    if (i != result && !is_part(i) && std::ranges::any_of(terms[i].arguments, is_part)) return;
  }
  // Along an axis of one element, nothing is reduced.
  const auto reduces = [&](int part) { return terms[part].kind == Term::Kind::ReduceRow; };
  if (std::ranges::none_of(parts, reduces)) return;
  for (const int part : parts) terms[part].is_within_softmax = true;
  terms[result].softmax_of = operand;
}

}  // namespace

bool FusionState::can_join(ValueId value, ValueId root) const {
  if (value == root) return true;
  return options.fuse && !stored[value] && is_beside(value, root);
}

ValueId FusionState::store(ValueId value) {
  value = program.storage_of(value);
  stored[value] = true;
  return value;
}

int FusionState::add_input(Kernel& kernel, ValueId value) {
  value = store(value);
  const auto found = std::ranges::find(kernel.inputs, value);
  if (found != kernel.inputs.end()) return static_cast<int>(found - kernel.inputs.begin());
  kernel.inputs.push_back(value);
  return static_cast<int>(kernel.inputs.size()) - 1;
}

RegionBuilder::RegionBuilder(FusionState& state, Kernel& kernel, Dims extents, Layout destination)
    : state_(state), program_(state.program), kernel_(kernel) {
  space_.layouts = {std::move(destination), Layout::row_major(extents)};
  space_.extents = std::move(extents);
}

Region RegionBuilder::build(ValueId value, bool allow_core) {
  allow_core_ = allow_core;
  allow_rows_ = allow_core && state_.options.fuse;
  request(value, 1);
  wanted_[value].uses_inside = value == kernel_.output ? state_.uses[value] : 1;
  while (!wanted_.empty()) {
    const auto next = wanted_.extract(wanted_.begin());
    note_softmax(next.key(), next.mapped());
    settle(next.key(), next.mapped());
  }
  return finish();
}

Region RegionBuilder::build_anew(ValueId value, Layout view, Dim large) {
  space_.layouts[1] = std::move(view);
  large_ = large;
  return build(value, false);
}

int RegionBuilder::request(ValueId value, int layout) {
  std::vector<int>& known = wanted_[value].requests;
  for (const int id : known) {
    if (space_.layouts[requests_[id].layout] == space_.layouts[layout]) return id;
  }
  requests_.push_back({.layout = layout});
  known.push_back(static_cast<int>(requests_.size()) - 1);
  return known.back();
}

void RegionBuilder::settle(ValueId value, const Wanted& wanted) {
  const Instruction& instruction = program_[value];
  Term term{.dtype = held_as(instruction.type.dtype), .origin = instruction.origin};
  if (state_.options.fuse && is_literal(instruction)) {
    const Tensor& literal = instruction.as<prim::Constant>()->value;
    std::memcpy(&term.bits, literal.data(), literal.bytes());
    return make_terms(wanted, term);
  }

  if (const auto* size = instruction.as<prim::Size>()) {
    kernel_.covers.push_back(value);
    term.kind = Term::Kind::Size;
    term.operand = static_cast<int>(sizes_.size());
    sizes_.push_back(size->value);
    return make_terms(wanted, term);
  }

  // Views cost nothing, so each user takes its own copy. Anything else joins only if every one of
  // its users did, and if it is not better computed once and for all.
  const ValueId root = kernel_.output;
  const bool is_exclusive = large_ ? is_multiple(instruction.type.count(), *large_)
                                   : wanted.uses_inside == state_.uses[value];
  const bool is_hoisted = !large_ && state_.is_hoisted(value, root);
  bool joined = false;
  if (instruction.as<prim::Reshape>() != nullptr) {
    joined = try_view(value, wanted, is_exclusive);
  } else if (!instruction.is_given() && state_.can_join(value, root)) {
    if (instruction.as<prim::Iota>() != nullptr) {
      term.kind = Term::Kind::Position;
      make_terms(wanted, term);
      joined = true;
    } else {
      joined =
          try_view(value, wanted, is_exclusive) ||
          (is_exclusive && !is_hoisted &&
           (try_map(value, wanted) || try_core(value, wanted) || try_row_reduction(value, wanted)));
    }
  }
  // Nodes that broadcast the same constant share one instruction, which bears the name of the
  // first.
  const bool is_borrowed =
      !is_exclusive && instruction.as<prim::Broadcast>() != nullptr && state_.constant[value];
  if (joined && !is_borrowed) kernel_.covers.push_back(value);
  if (joined) return;

  term.kind = Term::Kind::Load;
  term.operand = state_.add_input(kernel_, value);
  make_terms(wanted, term);
}

bool RegionBuilder::try_view(ValueId value, const Wanted& wanted, bool is_exclusive) {
  const Instruction& instruction = program_[value];
  const std::optional<Layout> view = view_layout(program_, value);
  if (!view && instruction.as<prim::Reshape>() == nullptr) return false;

  std::vector<int> layouts;
  for (const int id : wanted.requests) {
    layouts.push_back(requests_[id].layout);
    if (!view) continue;
    const std::size_t splittable = space_.extents.size() - (keep_last_axis_ ? 1 : 0);
    auto composed = through_view(space_, layouts.back(), instruction.type.shape, *view, splittable);
    if (!composed) return false;
    layouts.back() = add_layout(std::move(*composed));
  }
  const ValueId input = instruction.inputs[0];
  for (std::size_t i = 0; i < layouts.size(); ++i) {
    const int same = request(input, layouts[i]);
    requests_[wanted.requests[i]].same_as = same;
  }
  if (is_exclusive) ++wanted_[input].uses_inside;
  return true;
}

/// A product that this region cannot start with is stored anyway, and best once it is narrow again.
bool RegionBuilder::is_better_stored(ValueId value, const Wanted& wanted) const {
  constexpr int most_steps = 16;
  const DType dtype = program_[value].type.dtype;
  const bool may_become_core = allow_core_ && core_ < 0 && is_used_in_place(value, wanted);
  if (may_become_core || value == kernel_.output || !(is_byte(dtype) || is_half(dtype)))
    return false;
  for (int step = 0; step < most_steps && (step == 0 || state_.uses[value] == 1) &&
                     !program_[value].inputs.empty();
       ++step) {
    if (program_[value].as<prim::MatMul>() != nullptr)
      return has_encoding(state_, value, kernel_.output);
    if (program_[value].as<prim::Map>() == nullptr && !program_[value].is_view()) break;
    value = program_[value].inputs[0];
  }
  return false;
}

bool RegionBuilder::try_map(ValueId value, const Wanted& wanted) {
  const Instruction& instruction = program_[value];
  const auto* map = instruction.as<prim::Map>();
  if (map == nullptr || requests_.size() > most_requests || is_better_stored(value, wanted))
    return false;
  const auto may_load = [&](const auto& entry) { return !is_literal(program_[entry.first]); };
  if (wanted_.size() + kernel_.inputs.size() >= most_loads && value != kernel_.output &&
      std::ranges::count_if(wanted_, may_load) + kernel_.inputs.size() >= most_loads) {
    return false;
  }

  // Under a broadcast, or through several views, an element is computed more than once. A single
  // number is the exception: devices keep it out of their loops.
  const auto points = state_.estimate(space_.count());
  const auto count = state_.estimate(instruction.type.count());
  // So is a value for each row, which other devices than the host share only where they reduce
  // rows.
  const bool is_per_row = is_once_per_row(value, wanted) &&
                          (state_.is_on_host(value) || follows_reduction(program_, value));
  const double repeats = instruction.type.count() == 1 || is_per_row
                             ? 0
                             : points * static_cast<double>(wanted.requests.size()) - count;
  // Off the host, a kernel has time for a cast while it waits for memory.
  const bool is_free =
      map->function == Scalar::Cast && !state_.is_on_host(value) && wanted.requests.size() == 1;
  const double waste =
      waste_ + (is_free ? 0 : std::max(repeats, 0.0) * info_of(map->function).cost);
  if (waste > std::max(free_waste, free_waste_per_point * points)) return false;
  waste_ = waste;

  make_terms(wanted, {.kind = Term::Kind::Apply,
                      .dtype = held_as(map->result),
                      .function = map->function,
                      .origin = instruction.origin});
  for (const ValueId input : instruction.inputs) {
    for (const int id : wanted.requests) {
      const int argument = request(input, requests_[id].layout);
      requests_[id].term.arguments.push_back(argument);
    }
    ++wanted_[input].uses_inside;
  }
  return true;
}

/// Whether each element is used once, at the place where it is made.
bool RegionBuilder::is_used_in_place(ValueId value, const Wanted& wanted) const {
  return wanted.requests.size() == 1 && space_.count() == program_[value].type.count() &&
         space_.is_row_major(space_.layouts[requests_[wanted.requests[0]].layout]);
}

bool RegionBuilder::try_core(ValueId value, const Wanted& wanted) {
  const Instruction& instruction = program_[value];
  const bool is_product = instruction.as<prim::MatMul>() != nullptr;
  if (!allow_core_ || core_ >= 0 || (!is_product && instruction.as<prim::Reduce>() == nullptr)) {
    return false;
  }
  if (!is_used_in_place(value, wanted)) return false;
  const std::optional<WindowMatch> windows =
      is_product ? std::nullopt : match_window_reduction(state_, value, kernel_.output);
  if (is_product || windows) {
    const Dim columns = windows ? Dim(windows->geometry.channels) : instruction.type.shape.back();
    const bool suits_dtype = !is_product ||
                             instruction.type.dtype == program_[kernel_.output].type.dtype ||
                             has_encoding(state_, value, kernel_.output);
    if (!suits_dtype || space_.extents.empty() || !is_multiple(space_.extents.back(), columns)) {
      return false;
    }
    space_.split(space_.extents.size() - 1, columns);
    keep_last_axis_ = true;
  }
  core_ = value;
  allow_rows_ = false;
  make_terms(wanted, {.kind = Term::Kind::Core, .dtype = instruction.type.dtype});
  return true;
}

/// Whether each row along the last axis sees one element of `value`, the next row the next.
bool RegionBuilder::is_once_per_row(ValueId value, const Wanted& wanted) const {
  if (!allow_rows_ || wanted.requests.size() != 1 || space_.extents.empty()) return false;
  const Layout& layout = space_.layouts[requests_[wanted.requests[0]].layout];
  const Space rows{Dims(space_.extents.begin(), space_.extents.end() - 1), {}};
  return layout.strides.back() == 0 && rows.count() == program_[value].type.count() &&
         rows.is_row_major(layout);
}

/// As in softmax and layer normalisation: a reduction that goes back over the rows that it came
/// from. Each row is then read only once.
bool RegionBuilder::try_row_reduction(ValueId value, const Wanted& wanted) {
  const Instruction& instruction = program_[value];
  const auto* reduce = instruction.as<prim::Reduce>();
  if (reduce == nullptr || !is_once_per_row(value, wanted) || !is_float(instruction.type.dtype))
    return false;
  const ValueId input = instruction.inputs[0];
  const Dims& shape = program_[input].type.shape;
  if (reduce->axes != Ints{std::ssize(shape) - 1} || shape.back() != space_.extents.back() ||
      shape.back() == 1 ||
      state_.estimate(shape.back()) >
          (state_.is_on_host(kernel_.output) ? longest_row : longest_row / 2))
    return false;
  allow_core_ = false;
  keep_last_axis_ = true;
  make_terms(wanted, {.kind = Term::Kind::ReduceRow,
                      .dtype = instruction.type.dtype,
                      .reduction = reduce->reduction,
                      .origin = instruction.origin});
  const int argument = request(input, add_layout(Layout::row_major(space_.extents)));
  requests_[wanted.requests[0]].term.arguments = {argument};
  ++wanted_[input].uses_inside;
  return true;
}

void RegionBuilder::make_terms(const Wanted& wanted, const Term& term) {
  for (const int id : wanted.requests) {
    requests_[id].term = term;
    terms_.push_back(id);
  }
}

int RegionBuilder::add_layout(Layout layout) {
  const auto found = std::find(space_.layouts.begin() + 1, space_.layouts.end(), layout);
  if (found != space_.layouts.end()) return static_cast<int>(found - space_.layouts.begin());
  space_.layouts.push_back(std::move(layout));
  return static_cast<int>(space_.layouts.size()) - 1;
}

void RegionBuilder::note_softmax(ValueId value, const Wanted& wanted) {
  for (Softmax& softmax : softmaxes_) {
    if (softmax.operand == value) softmax.operands = wanted.requests;
  }
  const auto found = program_.composites.find(value);
  if (found == program_.composites.end()) return;
  const auto* softmax = found->second.op->as<composite::Softmax>();
  if (softmax != nullptr && !softmax->is_log)
    softmaxes_.push_back({wanted.requests, found->second.operands[0]->storage});
}

Region RegionBuilder::finish() {
  Region region{.space = {space_.extents, {space_.layouts[0]}},
                .sizes = sizes_,
                .keeps_last_axis = keep_last_axis_};
  std::vector<int> term_of(requests_.size());
  const auto term_for = [&](int id) {
    while (requests_[id].same_as >= 0) id = requests_[id].same_as;
    return term_of[id];
  };
  std::vector<int> new_layout(space_.layouts.size());
  for (auto id = terms_.rbegin(); id != terms_.rend(); ++id) {
    term_of[*id] = static_cast<int>(region.terms.size());
    Term& term = region.terms.emplace_back(std::move(requests_[*id].term));
    for (int& argument : term.arguments) argument = term_for(argument);
    if (!term.arguments.empty() || term.kind == Term::Kind::Literal ||
        term.kind == Term::Kind::Size)
      continue;
    const int layout = requests_[*id].layout;
    if (new_layout[layout] == 0) {
      new_layout[layout] = static_cast<int>(region.space.layouts.size());
      region.space.layouts.push_back(space_.layouts[layout]);
    }
    term.layout = new_layout[layout];
  }
  for (const Softmax& softmax : softmaxes_) {
    for (const int result : softmax.results) {
      for (const int operand : softmax.operands)
        mark_softmax(region.terms, term_for(result), term_for(operand));
    }
  }
  region.space.simplify(keep_last_axis_);
  return region;
}

}  // namespace tsrun
