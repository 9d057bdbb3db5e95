#include "ir/loop.h"

#include <map>

#include "core/scoped_value.h"
#include "ir/algebra.h"

namespace tsrun {
namespace {

/// For each instruction from the first placeholder on, whether the body must compute it: it
/// depends on a placeholder, or is needed only under a condition that the body decides.
std::vector<bool> find_inside(const Program& program, ValueId first, ValueId placeholders,
                              const std::vector<ValueId>& roots) {
  std::vector<bool> inside(program.size() - first);
  const auto is_inside = [&](ValueId id) { return id >= first && inside[id - first]; };
  for (ValueId id = first; id < program.size(); ++id) {
    inside[id - first] = id - first < placeholders ||
                         std::ranges::any_of(program[id].inputs, is_inside) ||
                         std::ranges::any_of(program[id].binders, is_inside);
  }
  std::vector<bool> is_eager(inside.size());
  const auto need = [&](ValueId id) {
    if (id >= first) is_eager[id - first] = true;
  };
  std::ranges::for_each(roots, need);
  for (ValueId id = program.size(); id-- > first;) {
    const Instruction& instruction = program[id];
    if (is_eager[id - first]) {
      const std::size_t count =
          inside[id - first] ? instruction.eager_inputs() : instruction.inputs.size();
      std::for_each_n(instruction.inputs.begin(), count, need);
      std::ranges::for_each(instruction.binders, need);
    } else {
      // Inputs, an outer loop's placeholders and what a gradient is asked for must stay as they
      // are.
      inside[id - first] = inside[id - first] ||
                           (!instruction.inputs.empty() && instruction.as<prim::Mark>() == nullptr);
    }
  }
  // A loop and its results cannot be parted.
  for (ValueId id = first; id < program.size(); ++id) {
    if (program[id].as<prim::Result>() == nullptr) continue;
    const ValueId loop = program[id].inputs[0];
    inside[id - first] = is_inside(loop);
  }
  return inside;
}

/// The shapes that the body sees its carried values in.
class CarriedShapes {
 public:
  CarriedShapes(Builder& builder, const std::vector<Value>& initial) : builder_(builder) {
    for (const Value value : initial) types_.push_back(value.type());
  }

  const std::vector<ValueType>& types() const { return types_; }
  const Symbols& growing() const { return growing_; }

  enum class Fit : std::uint8_t {
    Kept,         ///< The trip leaves the shapes as they are.
    Generalised,  ///< It does not, and they have been made more general.
    Never,        ///< It changes what no symbol can stand for.
  };

  /// For a trip that gives `next`. Axes that start alike and change alike share a symbol.
  Fit admit(std::vector<Value>& next) {
    std::vector<Change> changes;
    for (std::size_t i = 0; i < next.size(); ++i) {
      if (next[i].dtype() != types_[i].dtype || next[i].rank() != types_[i].rank())
        return Fit::Never;
      Dims shape = next[i].shape();
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        Dim& size = types_[i].shape[axis];
        if (!is_growing(size) && stays(size, shape[axis])) {
          shape[axis] = size;
        } else {
          changes.push_back({&size, {size, shape[axis]}});
        }
      }
      next[i] = reinterpret(next[i], shape);
    }
    if (std::ranges::all_of(changes,
                            [&](const Change& change) { return is_settled(change, changes); }))
      return Fit::Kept;
    if (builder_.late_sizes() == LateSizes::Read || !builder_.grows_loops) return Fit::Never;
    give_symbols(changes);
    return Fit::Generalised;
  }

 private:
  struct Change {
    Dim* size;
    std::pair<Dim, Dim> step;  ///< From and to.
  };

  bool is_growing(Dim size) const { return std::ranges::count(growing_, size.symbol()) > 0; }

  bool stays(Dim size, Dim next) {
    return size == next ||
           (builder_.is_at_hand(equals(size, next)) && builder_.decide(equals(size, next)));
  }

  bool is_settled(const Change& change, const std::vector<Change>& all) const {
    const auto parts_ways = [&](const Change& other) {
      return other.step.first == change.step.first && other.step.second != change.step.second;
    };
    return is_growing(change.step.first) && std::ranges::none_of(all, parts_ways);
  }

  void give_symbols(const std::vector<Change>& changes) {
    growing_.clear();
    for (const Change& change : changes) {
      const Change& first = *std::ranges::find(changes, change.step, &Change::step);
      *change.size =
          &first == &change ? Dim::of(growing_.emplace_back(builder_.new_symbol())) : *first.size;
    }
  }

  Builder& builder_;
  std::vector<ValueType> types_;
  Symbols growing_;
};

Trip make_placeholders(Builder& builder, const CarriedShapes& shapes,
                       const std::vector<Value>& sliced) {
  Trip trip{builder.emit(prim::Placeholder{{DType::Int64, {}}, shapes.growing()})};
  for (const ValueType& type : shapes.types())
    trip.carried.push_back(builder.emit(prim::Placeholder{type, {}}));
  for (const Value whole : sliced) {
    trip.rows.push_back(builder.emit(
        prim::Placeholder{{whole.dtype(), part_of(whole.shape(), 1, whole.rank())}, {}}));
  }
  return trip;
}

/// Calls `body` until the shapes that it is given are general enough for what it makes of them.
std::optional<std::pair<Trip, TripResult>> trace_body(Builder& builder, CarriedShapes& shapes,
                                                      const std::vector<Value>& sliced,
                                                      const LoopBody& body) {
  constexpr int most_rounds = 8;
  const OriginId origin = builder.origin();
  const ScopedValue within(builder.is_in_loop, true);
  for (int round = 0; round < most_rounds; ++round) {
    const Builder::Aside aside(builder);
    const Trip trip = make_placeholders(builder, shapes, sliced);
    std::optional<TripResult> made = body(trip);
    builder.resume(origin);
    if (!made) break;
    const CarriedShapes::Fit fit = shapes.admit(made->carried);
    if (fit == CarriedShapes::Fit::Never) break;
    if (fit == CarriedShapes::Fit::Generalised) continue;
    if (const std::optional<Value> checks = aside.checks())
      made->token = made->token ? builder.emit(prim::Group{}, {*checks, *made->token}) : checks;
    return std::pair(trip, std::move(*made));
  }
  return std::nullopt;
}

/// Each trip's carried values can be stacked too, for a gradient. A stack that nothing uses is
/// never made.
std::vector<ValueId> roots_of(const Trip& trip, const TripResult& made) {
  std::vector<ValueId> roots;
  for (const auto* values : {&made.carried, &made.rows, &trip.carried}) {
    for (const Value value : *values) roots.push_back(value.id());
  }
  if (made.goes_on) roots.push_back(made.goes_on->id());
  if (made.token) roots.push_back(made.token->id());
  return roots;
}

/// Whether a value is only a few maps and views of constants. The body takes such a value in with
/// all its steps, so that its kernels can read a weight as it is stored.
bool is_spelt_out(const Program& program, ValueId id, std::map<ValueId, bool>& known,
                  int depth = 0) {
  constexpr int deepest = 24;
  const Instruction& instruction = program[id];
  if (instruction.inputs.empty())
    return instruction.as<prim::Input>() == nullptr &&
           instruction.as<prim::Placeholder>() == nullptr;
  if (const auto found = known.find(id); found != known.end()) return found->second;
  return known[id] =
             depth < deepest && !instruction.varies() &&
             (instruction.is_view() || instruction.as<prim::Map>() != nullptr) &&
             std::ranges::all_of(instruction.inputs, [&](ValueId input) {
               return !program[input].varies() && is_spelt_out(program, input, known, depth + 1);
             });
}

/// Cuts the body out of the builder's program, and adds what it captures to `inputs`. Empty if the
/// body decides the shape of a row.
std::optional<Program> cut_body(Builder& builder, const Trip& trip, const TripResult& made,
                                std::vector<Value>& inputs) {
  const Program& program = builder.program();
  const ValueId first = trip.iteration.id();
  const auto placeholders = static_cast<ValueId>(inputs.size()) + 1;
  const std::vector<ValueId> roots = roots_of(trip, made);
  const std::vector<bool> inside = find_inside(program, first, placeholders, roots);
  const auto is_inside = [&](ValueId id) { return id >= first && inside[id - first]; };
  for (const Value row : made.rows) {
    if (std::ranges::any_of(row.shape(),
                            [&](Dim size) { return is_inside(builder.binder_of(size)); }))
      return std::nullopt;
  }
  std::map<ValueId, bool> spelt_out;
  const auto cut = [&](ValueId id) -> std::optional<prim::Input> {
    const Instruction& instruction = program[id];
    if (id == first) return prim::Input{prim::Input::Source::Step, 0, instruction.type};
    if (id > first && id < first + placeholders) {
      return prim::Input{prim::Input::Source::Carried, static_cast<std::size_t>(id - first - 1),
                         instruction.type};
    }
    if (instruction.is_view() || is_spelt_out(program, id, spelt_out) || is_inside(id))
      return std::nullopt;
    inputs.emplace_back(builder, id);
    return prim::Input{prim::Input::Source::Carried, inputs.size() - 1, instruction.type};
  };
  // The loop waits for the binders before it, but for no check that only its body has made.
  const auto binds_here = [&](ValueId id) {
    return is_inside(id) || (id > first && program[id].as<prim::Check>() != nullptr);
  };
  Program body = extract(program, roots, cut, binds_here);
  if (made.token) {
    body.effects = {body.outputs.back()};
    body.outputs.pop_back();
  }
  return body;
}

}  // namespace

std::optional<LoopResult> emit_loop(Builder& builder, const LoopOptions& options,
                                    const LoopBody& body) {
  CarriedShapes shapes(builder, options.initial);
  const auto traced = trace_body(builder, shapes, options.sliced, body);
  if (!traced) return std::nullopt;
  const auto& [trip, made] = *traced;
  std::vector<Value> inputs = options.initial;
  inputs.insert(inputs.end(), options.sliced.begin(), options.sliced.end());
  std::optional<Program> cut = cut_body(builder, trip, made, inputs);
  if (!cut) return std::nullopt;
  const auto program = std::make_shared<Program>(std::move(*cut));
  const Value loop = builder.emit(
      prim::Loop{program, options.initial.size(), options.sliced.size(), options.trips.value_or(0),
                 !options.trips, options.reverse, shapes.growing()},
      inputs);

  LoopResult result;
  std::size_t output = 0;
  for (const ValueType& type : shapes.types())
    result.carried.push_back(builder.emit(prim::Result{output++, type}, {loop}));
  for (const Value row : made.rows) {
    const ValueType type{row.dtype(), joined({*options.trips}, row.shape())};
    result.stacked.push_back(builder.emit(prim::Result{output++, type}, {loop}));
  }
  if (made.token)
    result.token = builder.emit(prim::Result{std::nullopt, made.token->type()}, {loop});
  return result;
}

}  // namespace tsrun
