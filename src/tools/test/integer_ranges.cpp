// With all elements of each feed at one value, interval arithmetic tells how many uses could be
// upset. A range ends at the last value for which that number does not grow.

#include "tools/test/integer_ranges.h"

#include <cmath>
#include <map>

namespace tsrun {
namespace {

constexpr double largest_size = 6;
constexpr double largest_for_loop = 100;
constexpr double masking_penalty = 1000;  ///< From here on, a factor switches attention off.

struct Bounds {
  double least;
  double most;
  bool is_drawn = false;       ///< It depends on the feed whose range is sought.
  bool counts = false;         ///< It is 0, 1, 2, ...: the classes or the positions.
  bool is_complement = false;  ///< It is 1 - x, for a drawn x.

  bool holds(double number) const { return least <= number && number <= most; }
};
using Known = std::optional<Bounds>;

Bounds hull(std::initializer_list<double> numbers) {
  return {std::min(numbers), std::max(numbers)};
}

Bounds truth(bool is_certain, bool is_impossible) {
  return {is_certain ? 1.0 : 0.0, is_impossible ? 0.0 : 1.0};
}

Known bounds_of(const Tensor& tensor) {
  constexpr std::int64_t most_scanned = 4096;
  const std::int64_t count = tensor.count();
  if (tensor.dtype() == DType::String || count == 0 || count > most_scanned) return std::nullopt;
  Bounds bounds{tensor.number_at(0), tensor.number_at(0), false, count > 1};
  for (std::int64_t i = 0; i < count; ++i) {
    const double number = tensor.number_at(i);
    bounds.least = std::min(bounds.least, number);
    bounds.most = std::max(bounds.most, number);
    bounds.counts = bounds.counts && number == static_cast<double>(i);
  }
  return bounds;
}

Known quotient(const Bounds& a, const Bounds& b, DType dtype) {
  if (b.holds(0)) return std::nullopt;
  const Bounds exact =
      hull({a.least / b.least, a.least / b.most, a.most / b.least, a.most / b.most});
  return is_float(dtype) ? exact : Bounds{std::floor(exact.least), std::floor(exact.most)};
}

Known of_two(const prim::Map& map, const Bounds& a, const Bounds& b) {
  const bool are_apart = a.most < b.least || b.most < a.least;
  const bool are_same = a.least == b.most && a.most == b.least;
  switch (map.function) {
    case Scalar::Add: return Bounds{a.least + b.least, a.most + b.most};
    case Scalar::Subtract:
      return Bounds{.least = a.least - b.most,
                    .most = a.most - b.least,
                    .is_complement = b.is_drawn && !a.is_drawn && a.least == 1 && a.most == 1};
    case Scalar::Multiply:
      return hull({a.least * b.least, a.least * b.most, a.most * b.least, a.most * b.most});
    case Scalar::Divide:
    case Scalar::FloorDivide: return quotient(a, b, map.result);
    case Scalar::Remainder:
    case Scalar::FloorMod:
      if (b.least <= 0) return std::nullopt;
      return Bounds{a.least < 0 && map.function == Scalar::Remainder ? 1 - b.most : 0, b.most - 1};
    case Scalar::Maximum: return Bounds{std::max(a.least, b.least), std::max(a.most, b.most)};
    case Scalar::Minimum: return Bounds{std::min(a.least, b.least), std::min(a.most, b.most)};
    case Scalar::Less: return truth(a.most < b.least, a.least >= b.most);
    case Scalar::LessEqual: return truth(a.most <= b.least, a.least > b.most);
    case Scalar::Equal: return truth(are_same, are_apart);
    case Scalar::NotEqual: return truth(are_apart, are_same);
    default: break;
  }
  if (map.result != DType::Bool) return std::nullopt;
  if (map.function == Scalar::And) return truth(a.least * b.least == 1, a.most * b.most == 0);
  if (map.function == Scalar::Or) return truth(a.least + b.least > 0, a.most + b.most == 0);
  return std::nullopt;
}

Known of_one(const prim::Map& map, const Bounds& a) {
  switch (map.function) {
    case Scalar::Cast:
      return map.result == DType::Bool ? truth(!a.holds(0), a.least == 0 && a.most == 0) : a;
    case Scalar::Negate: return Bounds{-a.most, -a.least};
    case Scalar::Abs: return Bounds{std::max({a.least, -a.most, 0.0}), std::max(a.most, -a.least)};
    case Scalar::Not:
      return map.result == DType::Bool ? Known(Bounds{1 - a.most, 1 - a.least}) : std::nullopt;
    default: return std::nullopt;
  }
}

Known either(std::span<const Known> choices) {
  if (std::ranges::count(choices, false, &Known::has_value) > 0) return std::nullopt;
  Bounds all{choices[0]->least, choices[0]->most};
  for (const Known& one : choices) all = hull({all.least, all.most, one->least, one->most});
  return all;
}

Known of_map(const prim::Map& map, std::span<const Known> in) {
  if (map.function == Scalar::Select) {
    const bool is_decided = in[0] && in[0]->least == in[0]->most;
    return is_decided ? in[in[0]->least != 0 ? 1 : 2] : either(in.subspan(1));
  }
  if (std::ranges::count(in, false, &Known::has_value) > 0) return std::nullopt;
  return in.size() == 1 ? of_one(map, *in[0]) : of_two(map, *in[0], *in[1]);
}

Known of_instruction(const Instruction& instruction, std::span<const Known> in) {
  if (const auto* constant = instruction.as<prim::Constant>()) return bounds_of(constant->value);
  if (const auto* iota = instruction.as<prim::Iota>(); iota != nullptr && iota->count.is_fixed())
    return Bounds{0, static_cast<double>(iota->count.fixed() - 1), false, true};
  if (const auto* map = instruction.as<prim::Map>()) return of_map(*map, in);
  if (instruction.as<prim::Assemble>() != nullptr) return either(in);
  if (instruction.as<prim::Choose>() != nullptr) return either(in.subspan(1));
  const auto* reduce = instruction.as<prim::Reduce>();
  const bool picks = instruction.is_view() || instruction.as<prim::Mark>() != nullptr ||
                     (instruction.as<prim::Gather>() != nullptr && in[0] && in[0]->is_drawn) ||
                     (reduce != nullptr &&
                      (reduce->reduction == Reduction::Max || reduce->reduction == Reduction::Min));
  return picks ? in[0] : std::nullopt;
}

bool leaves(const Known& value, double least, double most) {
  return value && value->is_drawn && (value->least < least || value->most > most);
}

/// Whether `a` could upset a function whose other operand is `b`, in either order.
bool upsets_either_way(Scalar function, const Known& a, const Known& b) {
  if (!a || !b || b->is_drawn) return false;
  if (function == Scalar::Multiply)
    return a->is_complement && std::abs(b->least) >= masking_penalty && leaves(a, 0, 1);
  if (!b->counts) return false;
  if (function == Scalar::Equal) return leaves(a, 0, b->most);
  return (function == Scalar::Less || function == Scalar::LessEqual) && leaves(a, 1, b->most + 1);
}

bool upsets(const prim::Map& map, std::span<const Known> in) {
  if (in.size() != 2) return false;
  switch (map.function) {
    case Scalar::Divide:
    case Scalar::FloorDivide:
    case Scalar::Remainder:
    case Scalar::FloorMod: return in[1] && in[1]->is_drawn && in[1]->holds(0);
    case Scalar::Power:
    case Scalar::ShiftLeft:
    case Scalar::ShiftRight: return leaves(in[1], 0, largest_size);
    default:
      return upsets_either_way(map.function, in[0], in[1]) ||
             upsets_either_way(map.function, in[1], in[0]);
  }
}

bool is_failure(const Instruction& instruction) {
  const auto* host = instruction.as<prim::Host>();
  return host != nullptr && host->effect == prim::Host::Effect::Fails;
}

class UpsetCounter {
 public:
  using Given = std::function<Known(const prim::Input&)>;

  /// Gives the bounds of each value.
  std::vector<Known> walk(const Program& program, const Given& given) {
    std::vector<Known> known(program.size());
    std::vector<Known> in;
    for (ValueId id = 0; id < program.size(); ++id) {
      const Instruction& instruction = program[id];
      in.clear();
      for (const ValueId input : instruction.inputs) in.push_back(known[input]);
      const auto* input = instruction.as<prim::Input>();
      known[id] = input != nullptr ? given(*input) : of_instruction(instruction, in);
      if (std::ranges::none_of(in, [](const Known& one) { return one && one->is_drawn; })) continue;
      if (known[id]) known[id]->is_drawn = true;
      look_at(program, instruction, in);
    }
    return known;
  }

  void note(bool is_upset) { count_ += is_upset ? 1 : 0; }
  int count() const { return count_; }
  /// Of the tables that the feed indexes.
  std::int64_t most_rows() const { return most_rows_; }

 private:
  void look_at(const Program& program, const Instruction& instruction, std::span<const Known> in) {
    if (const auto* map = instruction.as<prim::Map>()) {
      note(upsets(*map, in));
    } else if (instruction.as<prim::Gather>() != nullptr ||
               instruction.as<prim::Scatter>() != nullptr) {
      const std::int64_t rows = program.usual_type(instruction.inputs[0]).shape[2];
      note(leaves(in[1], 0, static_cast<double>(rows - 1)));
      if (in[1] && in[1]->is_drawn) most_rows_ = std::max(most_rows_, rows);
    } else if (const auto* group = instruction.as<prim::Group>()) {
      note(group->is_conditional && leaves(in[0], 0, 0) &&
           is_failure(program[instruction.inputs[1]]));
    } else if (const auto* loop = instruction.as<prim::Loop>()) {
      for (std::size_t i = 0; loop->stops && i < in.size(); ++i)
        note(program[instruction.inputs[i]].type.count() == 1 &&
             leaves(in[i], 1, largest_for_loop));
      walk(*loop->body, [&](const prim::Input& input) {
        const bool is_given =
            input.source == prim::Input::Source::Carried && input.index >= loop->carried;
        return is_given ? in[input.index] : std::nullopt;
      });
    }
  }

  int count_ = 0;
  std::int64_t most_rows_ = 0;
};

IntegerRange whole_range(DType dtype) {
  const bool is_signed = dtype == DType::Int8 || dtype == DType::Int16 || dtype == DType::Int32 ||
                         dtype == DType::Int64;
  const int bits = std::min(static_cast<int>(size_of(dtype)) * 8, 32) - (is_signed ? 1 : 0);
  const std::int64_t span = std::int64_t{1} << bits;
  return {is_signed ? -span : 0, span - 1, false};
}

/// Narrow integers are pixels and samples, which fill their dtype. Wide ones are counts.
IntegerRange usual_range(DType dtype) {
  constexpr std::int64_t usual_count = 1000;
  const IntegerRange whole = whole_range(dtype);
  if (size_of(dtype) <= 2) return whole;
  return {std::max(whole.least, -usual_count), usual_count, false};
}

class RangeSearch {
 public:
  RangeSearch(const RunPrograms& programs, const std::vector<IntegerFeed>& feeds)
      : programs_(programs) {
    for (const IntegerFeed& feed : feeds) values_[feed.index] = 1;
  }

  /// The feed then stays at the top of its range, so that a sum of several still fits its use.
  IntegerRange find(const IntegerFeed& feed) {
    std::int64_t& value = values_[feed.index];
    const auto upsets_at = [&](std::int64_t tried) {
      value = tried;
      return walk_for(feed).count();
    };
    const int at_zero = upsets_at(0);
    const int tolerated = std::min(at_zero, upsets_at(1));
    const auto takes = [&](std::int64_t tried) { return upsets_at(tried) <= tolerated; };
    const std::int64_t least = at_zero == tolerated ? 0 : 1;
    const std::int64_t top = whole_range(feed.dtype).most;
    IntegerRange usual = usual_range(feed.dtype);
    // An index that is clipped or wrapped takes any value, but must still reach every row.
    usual.most = std::clamp(walk_for(feed).most_rows(), usual.most, top);
    IntegerRange range{least, least};
    if (takes(top))
      range = {least == 0 && takes(usual.least) ? usual.least : least, usual.most, false};
    for (std::int64_t too_much = top; range.is_bounded && range.most + 1 < too_much;) {
      const std::int64_t tried = std::min(range.most * 4 + 1, (range.most + too_much) / 2);
      (takes(tried) ? range.most : too_much) = tried;
    }
    value = range.is_bounded ? range.most : 1;
    return range;
  }

 private:
  UpsetCounter walk_for(const IntegerFeed& feed) const {
    const auto given = [&](const prim::Input& input) -> Known {
      const auto found = values_.find(input.index);
      if (input.source != prim::Input::Source::Feed || found == values_.end()) return std::nullopt;
      const auto value = static_cast<double>(found->second);
      return Bounds{value, value, input.index == feed.index};
    };
    UpsetCounter counter;
    for (const Program& guard : programs_.guards) {
      const ValueId read = guard.outputs[0];
      const Known size = counter.walk(guard, given)[read];
      counter.note(guard[read].type.dtype != DType::Bool && leaves(size, 1, largest_size));
    }
    counter.walk(programs_.main, given);
    return counter;
  }

  const RunPrograms& programs_;
  std::map<std::size_t, std::int64_t> values_;  ///< By the index of the feed.
};

}  // namespace

std::vector<IntegerRange> find_integer_ranges(const RunPrograms& programs,
                                              const std::vector<IntegerFeed>& feeds) {
  std::vector<IntegerRange> ranges;
  if (feeds.empty()) return ranges;
  RangeSearch search(programs, feeds);
  for (const IntegerFeed& feed : feeds) ranges.push_back(search.find(feed));
  return ranges;
}

}  // namespace tsrun
