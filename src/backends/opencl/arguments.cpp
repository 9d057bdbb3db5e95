#include "backends/opencl/arguments.h"

#include <algorithm>

#include "core/text.h"

namespace tsrun::opencl {
namespace {

/// Any device takes 1024 bytes of arguments. The output, the scratch and the faults need four.
constexpr std::size_t most_arguments = 1024 / sizeof(std::int64_t) - 4;

}  // namespace

Arguments::Arguments(const Bindings& sizes, std::size_t buffers)
    : sizes_(sizes), room_(most_arguments - std::min(buffers, most_arguments)) {}

std::string Arguments::number(Dim size) {
  if (size.is_fixed()) return cat(size);
  const std::size_t place = std::ranges::find(values_, size) - values_.begin();
  if (place == room_) {
    holds(equals(size, sizes_(size)));
    return cat(sizes_(size), "L");
  }
  if (place == values_.size()) values_.push_back(size);
  return cat("a", place);
}

std::string Arguments::index(Dim size) {
  return size.is_fixed() ? cat(size) : cat("(INDEX)", number(size));
}

std::string Arguments::constant(std::int64_t bits) {
  // Half of the room is for open sizes, which have no good substitute.
  if (values_.size() >= room_ / 2) return cat(static_cast<std::uint64_t>(bits), "UL");
  values_.emplace_back(bits);
  return cat("a", values_.size() - 1);
}

bool Arguments::decide(Guard::Question question) {
  const bool answer = question(sizes_);
  guards_.push_back({std::move(question), answer});
  return answer;
}

bool Arguments::holds(const Condition& condition) {
  if (condition.value.is_fixed()) return surely(condition);
  return decide([condition](const Bindings& sizes) { return sizes(condition); });
}

std::int64_t Arguments::bucket(Dim size, std::initializer_list<std::int64_t> bounds,
                               std::int64_t beyond) {
  if (size.is_fixed()) return size.fixed();
  for (const std::int64_t bound : bounds) {
    if (holds(size <= bound)) return bound;
  }
  return beyond;
}

bool Arguments::are_multiples(const Dims& sizes, std::int64_t unit, const Condition& pays) {
  Dims unsure;
  std::ranges::copy_if(sizes, std::back_inserter(unsure),
                       [&](Dim size) { return !is_multiple(size, unit); });
  if (unsure.empty() || std::ranges::any_of(unsure, &Dim::is_fixed)) return unsure.empty();
  return decide([=](const Bindings& at) {
    return at(pays) && std::ranges::all_of(unsure, [&](Dim size) { return at(size) % unit == 0; });
  });
}

}  // namespace tsrun::opencl
