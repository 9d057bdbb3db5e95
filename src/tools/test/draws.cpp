#include "tools/test/draws.h"

#include <numbers>
#include <numeric>

#include "runtime/feeds.h"

namespace tsrun {
namespace {

using Engine = std::mt19937_64;

constexpr std::int64_t few_elements = 16;

std::int64_t span_of(const IntegerRange& range) { return range.most - range.least + 1; }

std::int64_t below(std::int64_t bound, Engine& engine) {
  return static_cast<std::int64_t>(engine() % static_cast<std::uint64_t>(bound));
}

Ints uniform_values(const IntegerRange& range, std::int64_t count, Engine& engine) {
  Ints values(count);
  for (std::int64_t& value : values) value = range.least + below(span_of(range), engine);
  return values;
}

/// A part of a walk that meets each value of the range once, so that few rounds meet them all.
Ints walk_values(const IntegerRange& range, std::int64_t part, std::int64_t count) {
  const std::int64_t span = span_of(range);
  auto stride = static_cast<std::int64_t>(static_cast<double>(span) / std::numbers::phi);
  while (std::gcd(stride, span) != 1) ++stride;
  Ints values(count);
  for (std::int64_t i = 0; i < count; ++i)
    values[i] = range.least + (part * count + i) % span * stride % span;
  return values;
}

/// No row is masked whole, which attention could not weigh, and the last has padding.
Ints mask_values(const Shape& shape, Engine& engine) {
  Ints values(element_count(shape));
  const std::int64_t row = shape.empty() ? 1 : shape.back();
  for (std::int64_t i = 0; i < std::ssize(values); ++i)
    values[i] = row > 1 && i % row == 0 ? 1 : std::min<std::int64_t>(below(3, engine), 1);
  if (row > 1 && !values.empty() && below(4, engine) > 0) values.back() = 0;
  return values;
}

/// Odd rounds walk the range. The others are random, so that two inputs do not move in step.
Ints integer_values(const DrawnInput& input, std::int64_t round, Engine& engine) {
  const IntegerRange& range = input.range;
  const std::int64_t count = input.type.count();
  if (round % 2 == 1) return walk_values(range, round / 2, count);
  // Large numbers alone would drown what happens near zero.
  if (round % 4 == 2 && !range.is_bounded)
    return uniform_values({std::max<std::int64_t>(range.least, -3), 4}, count, engine);
  Ints values = uniform_values(range, count, engine);
  // Mistakes gather at the ends, and there may be no second round.
  if (round == 0 && count > 2) {
    const std::int64_t place = below(count, engine);
    values[place] = range.most;
    values[(place + 1) % count] = std::max<std::int64_t>(range.least, 0);
  }
  return values;
}

Tensor words(const Shape& shape, Spread spread, Engine& engine) {
  const std::string_view letters = spread <= Spread::Wide ? "abcdeABCDE 12" : "123456789";
  std::vector<std::string> texts(element_count(shape));
  for (std::string& text : texts) {
    text.resize(1 + below(6, engine));
    for (char& letter : text) letter = letters[below(std::ssize(letters), engine)];
  }
  return Tensor::of_strings(shape, texts);
}

Tensor floats(const Shape& shape, Spread spread, Engine& engine) {
  if (spread <= Spread::Wide) {
    Tensor normal = standard_normal(shape, engine);
    for (float& value : normal.elements<float>()) value *= spread == Spread::Wide ? 10 : 1;
    return normal;
  }
  Tensor values({DType::Float32, shape});
  for (float& value : values.elements<float>()) {
    const float unit = static_cast<float>(engine() >> 40) * 0x1p-24F;
    value = spread == Spread::Fractions ? 0.05F + 0.9F * unit : 1.5F + 100 * unit;
  }
  return values;
}

}  // namespace

bool DrawnInput::is_mask() const {
  // Exporters number their names, as in attention_mask.1 and input_mask:0.
  const std::string stem = lower_case(name.substr(0, name.find_last_not_of("0123456789._:s") + 1));
  const bool indexes = range.is_bounded && range.most > 1;
  return stem.ends_with("mask") && type.dtype != DType::String && !indexes && range.least <= 0 &&
         !(is_added && is_float(type.dtype));
}

std::int64_t DrawnInput::useful_rounds() const {
  const std::int64_t count = std::max<std::int64_t>(type.count(), 1);
  const std::int64_t for_variety = divide_up(4 * few_elements, count);
  if (!is_discrete()) return count < few_elements / 2 ? divide_up(few_elements, count) : 1;
  if (is_mask()) return std::max<std::int64_t>(for_variety, 2);
  return std::max(for_variety, 2 * divide_up(span_of(range), count));
}

Tensor draw(const DrawnInput& input, Spread spread, std::uint64_t seed, std::int64_t round) {
  const auto& [dtype, shape] = input.type;
  Engine engine = engine_for(round == 0 ? input.name : cat(input.name, "@", round), seed);
  if (dtype == DType::String) return words(shape, spread, engine);
  if (!input.is_discrete()) return convert(floats(shape, spread, engine), dtype);
  const Ints values =
      input.is_mask() ? mask_values(shape, engine) : integer_values(input, round, engine);
  Tensor tensor({DType::Int64, shape});
  std::ranges::copy(values, tensor.elements<std::int64_t>().begin());
  return convert(tensor, dtype);
}

}  // namespace tsrun
