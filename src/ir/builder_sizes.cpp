#include <algorithm>
#include <stdexcept>

#include "core/convert.h"
#include "ir/builder.h"
#include "ir/size_arithmetic.h"

// The Builder's knowledge of sizes: what it assumes of them, and which values are made of them.

namespace tsrun {
namespace {

/// A longer tensor is data, and no list of sizes.
constexpr std::int64_t most_sizes = 2 * most_tensor_axes;

bool is_short_list(const ValueType& type) {
  return (is_integer(type.dtype) || type.dtype == DType::Bool) && type.dtype != DType::UInt64 &&
         type.shape.is_fixed() && type.count().fixed() <= most_sizes;
}

Dims numbers_in(const Tensor& tensor) {
  const Tensor wide = convert(tensor, DType::Int64);
  return {wide.elements<std::int64_t>().begin(), wide.elements<std::int64_t>().end()};
}

/// Whether to look behind it for sizes. That keeps constants apart from data, as in [count, -1],
/// and shows how sizes are related, as in end - start.
bool is_worth_tracing(const Program& program, const Instruction& step) {
  using enum Scalar;
  constexpr std::array linear = {Cast, Negate, Add, Subtract, Maximum, Minimum};
  const auto* map = step.as<prim::Map>();
  const bool is_plain = map != nullptr ? std::ranges::count(linear, map->function) > 0
                                       : step.is_view() || step.as<prim::Assemble>() != nullptr;
  return is_plain && std::ranges::all_of(step.inputs, [&](ValueId input) {
           return is_short_list(program[input].type) && program[input].type.dtype != DType::Bool;
         });
}

}  // namespace

/// Gives whether it holds at the sizes at hand, and keeps the program to those where it does so.
bool Builder::guard(const Condition& condition) {
  const bool holds = program_.usual(condition);
  const Condition kept = holds ? condition : !condition;
  if (assumed_.insert(kept).second) guards_.push_back(kept);
  return holds;
}

bool Builder::decide(const Condition& condition) {
  if (surely(condition) || assumed_.contains(condition)) return true;
  if (surely(!condition) || assumed_.contains(!condition)) return false;
  return is_at_hand(condition) ? guard(condition) : fix(indicator(condition)) == 1;
}

bool Builder::require(const Condition& condition) {
  if (surely(condition) || assumed_.contains(condition)) return true;
  if (surely(!condition) || assumed_.contains(!condition)) return false;
  if (is_at_hand(condition)) return guard(condition);
  if (late_sizes_ == LateSizes::Unknown) return true;
  // Whatever rests on it has the last of its symbols, and so will wait for the check.
  const ValueId binder = binder_of(condition.value);
  if (binder < 0) throw std::logic_error(cat("nothing binds the sizes in ", condition));
  const ValueId check = emit(prim::Check{condition}).id();
  checks_.push_back({condition, binder, std::exchange(last_checks_[binder], check)});
  assumed_.insert(condition);
  return true;
}

bool Builder::expect(const Condition& condition) {
  // A size is negative only where a model is not meant to run. A number from the data may be.
  const bool is_of_data =
      std::ranges::count(condition.value.symbols(), Symbol::Kind::Signed, &Symbol::kind) > 0;
  return late_sizes_ == LateSizes::Unknown && is_of_data ? decide(condition) : require(condition);
}

std::optional<Value> Builder::Aside::checks() const {
  std::vector<Value> made;
  for (const Check& check : std::span(builder_.checks_).subspan(checks_))
    made.emplace_back(builder_, builder_.last_checks_.at(check.binder));
  return made.empty() ? std::nullopt : std::optional(builder_.emit(prim::Group{}, made));
}

void Builder::forget_checks_from(std::size_t first) {
  for (; checks_.size() > first; checks_.pop_back()) {
    last_checks_[checks_.back().binder] = checks_.back().replaced;
    assumed_.erase(checks_.back().condition);
  }
}

std::int64_t Builder::fix(Dim size) {
  if (size.is_fixed()) return size.fixed();
  if (!program_.usual.has_all(size.symbols()))
    return read(sizes({size}, DType::Int64)).elements<std::int64_t>()[0];
  guard(equals(size, program_.usual(size)));
  return program_.usual(size);
}

Shape Builder::fix(const Dims& shape) {
  Shape numbers;
  for (const Dim size : shape) numbers.push_back(fix(size));
  return numbers;
}

const Symbol* Builder::new_symbol(Symbol::Kind kind) {
  return Symbol::of(cat("?", ++late_symbols_), kind);
}

ValueId Builder::binder_of(Dim size) const {
  ValueId last = -1;
  for (const Symbol* symbol : size.symbols()) {
    if (const auto found = binders_.find(symbol); found != binders_.end())
      last = std::max(last, found->second);
  }
  return last;
}

void Builder::add_binders(Instruction& instruction) const {
  if (binders_.empty() && inherited_binders.empty()) return;
  Symbols symbols;
  program_.add_symbols_of(instruction, symbols);
  if (symbols.empty()) return;
  std::vector<ValueId>& binders = instruction.binders = inherited_binders;
  for (const Symbol* symbol : symbols) {
    const auto found = binders_.find(symbol);
    if (found != binders_.end() && std::ranges::count(instruction.binds(), symbol) == 0)
      binders.push_back(last_checks_.at(found->second));
  }
  std::ranges::sort(binders);
  binders.erase(std::unique(binders.begin(), binders.end()), binders.end());
}

Value Builder::sizes(const Dims& elements, DType dtype, const Shape& shape) {
  if (elements.is_fixed())
    return constant(convert(Literal{Tensor::of(shape, elements.fixed()), false}, dtype));
  const Dim count = std::ssize(elements);
  const auto add = [&](Primitive primitive, std::vector<ValueId> inputs, Dims sizes) {
    return append({std::move(primitive), std::move(inputs), {dtype, std::move(sizes)}, origin_})
        .id();
  };
  ValueId whole = -1;
  if (count == 1) {
    whole = add(prim::Size{elements[0], dtype}, {}, {});
  } else {
    prim::Assemble list{{count}, {}};
    std::vector<ValueId> pieces;
    for (const Dim element : elements) {
      list.windows.push_back({{std::ssize(pieces)}, {1}, {1}});
      pieces.push_back(sizes({element}, dtype, {1}).id());
    }
    whole = add(std::move(list), std::move(pieces), {count});
  }
  // A reshape of the result may go back to its storage.
  if (!is_float(dtype)) known_sizes_[whole] = elements;
  if (program_[whole].type.shape != Dims(shape)) whole = add(prim::Reshape{shape}, {whole}, shape);
  if (!is_float(dtype)) known_sizes_[whole] = elements;
  return {*this, whole};
}

const Dims* Builder::sizes_in(Value value) const {
  const auto found = known_sizes_.find(value.id());
  return found != known_sizes_.end() ? &found->second : nullptr;
}

bool Builder::is_at_hand(Value value) const {
  const Dims* known = sizes_in(value);
  return known == nullptr ? is_constant(value) : std::ranges::all_of(*known, [&](Dim size) {
    return program_.usual.has_all(size.symbols());
  });
}

/// The elements of what is computed from sizes and constants alone.
std::optional<Dims> Builder::fold_known(const Instruction& instruction) {
  const auto is_known = [&](ValueId id) { return known_sizes_.contains(id); };
  const auto can_be_had = [&](ValueId id) {
    return is_known(id) || (constant_[id] && is_short_list(program_[id].type));
  };
  if (known_sizes_.empty() || std::ranges::none_of(instruction.inputs, is_known) ||
      !std::ranges::all_of(instruction.inputs, can_be_had))
    return std::nullopt;
  std::vector<Dims> inputs;
  for (const ValueId id : instruction.inputs)
    inputs.push_back(is_known(id) ? known_sizes_.at(id) : numbers_in(read({*this, id})));
  return fold(instruction, inputs);
}

std::optional<Dims> Builder::fold(const Instruction& instruction, const std::vector<Dims>& inputs) {
  const auto& [dtype, shape] = instruction.type;
  const auto* map = instruction.as<prim::Map>();
  const bool gives_float =
      map != nullptr && map->function == Scalar::Cast && is_float(dtype) && !is_half(dtype);
  if (gives_float) return inputs[0].size() == 1 ? std::optional(inputs[0]) : std::nullopt;
  if (!is_short_list(instruction.type)) return std::nullopt;
  std::optional<Dims> elements = fold_sizes(*this, instruction, inputs);
  const auto fits = [&](Dim element) {
    return require_to_fit(*this, element, instruction.type.dtype);
  };
  const bool computes = map != nullptr || instruction.as<prim::Reduce>() != nullptr;
  return elements && (!computes || std::ranges::all_of(*elements, fits)) ? elements : std::nullopt;
}

/// A fed shape is likely to stay as it is, and to hold a -1.
bool Builder::stays_a_number(Value value) const {
  if (late_sizes_ == LateSizes::Read || is_constant(value) || read_.contains(value.id()))
    return true;
  const auto* input = program_[program_.source_of(value.id())].as<prim::Input>();
  return late_sizes_ == LateSizes::Computed && input != nullptr && !refuses_fed_reads;
}

Dims Builder::read_sizes(Value value) {
  if (const Dims* known = sizes_in(value)) return *known;
  return is_short_list(value.type()) ? trace_sizes(value, 0) : numbers_in(read(value));
}

Dims Builder::trace_sizes(Value value, int depth) {
  constexpr int deepest = 32;
  if (const Dims* known = sizes_in(value)) return *known;
  if (const auto found = traced_sizes_.find(value.id()); found != traced_sizes_.end())
    return found->second;
  if (stays_a_number(value)) return numbers_in(read(value));
  const Instruction step = program_[value.id()];
  std::optional<Dims> elements;
  if (depth < deepest && is_worth_tracing(program_, step)) {
    std::vector<Dims> inputs;
    for (const ValueId input : step.inputs)
      inputs.push_back(trace_sizes({*this, input}, depth + 1));
    elements = fold(step, inputs);
  }
  return traced_sizes_[value.id()] = elements ? *elements : bind(value, Symbol::Kind::Signed);
}

Dim Builder::read_count(Value count) {
  if (const Dims* known = sizes_in(count)) return known->front();
  if (const auto found = traced_sizes_.find(count.id()); found != traced_sizes_.end())
    return max(found->second[0], 0);
  // The trips of a loop within a loop can be had in no other way.
  const bool must_bind = is_in_loop && program_[count.id()].as<prim::Loop>() != nullptr;
  if (stays_a_number(count) && !must_bind) return numbers_in(read(count))[0];
  return (traced_sizes_[count.id()] = bind(count, Symbol::Kind::Unnamed))[0];
}

Dims Builder::bind(Value value, Symbol::Kind kind) {
  prim::Bind binding;
  Dims elements;
  while (std::ssize(elements) < value.count().fixed())
    elements.push_back(Dim::of(binding.binds.emplace_back(new_symbol(kind))));
  emit(std::move(binding), {cast(value, DType::Int64)});
  return elements;
}

}  // namespace tsrun
