#include "tools/test/result.h"

#include <cstdlib>

#include "core/text.h"

namespace tsrun {

std::vector<std::string> Measures::pack() const {
  std::vector<std::string> words = {cat(rows)};
  for (const auto& [name, value, by_row, confusion, expression, bounds] : metrics) {
    words.insert(words.end(), {name, cat(value), expression, bounds, cat(by_row.stretches().size()),
                               cat(confusion.counts().size())});
    for (const auto& [lowest, highest, total, count] : by_row.stretches())
      words.insert(words.end(), {cat(lowest), cat(highest), cat(total), cat(count)});
    for (const auto& [pair, count] : confusion.counts())
      words.insert(words.end(), {pair.first, pair.second, cat(count)});
  }
  return words;
}

Measures Measures::unpack(std::span<const std::string> words) {
  auto next = words.begin();
  const auto number = [&] { return std::strtod((next++)->c_str(), nullptr); };
  const auto integer = [&]() -> std::int64_t { return std::stoll(*next++); };
  Measures measures{integer()};
  while (next != words.end()) {
    Measure& measure = measures.metrics.emplace_back(Measure{*next++, number()});
    measure.expression = *next++;
    measure.bounds = *next++;
    std::vector<RowSeries::Stretch> stretches(integer());
    const std::int64_t pairs = integer();
    for (RowSeries::Stretch& stretch : stretches)
      stretch = {number(), number(), number(), integer()};
    measure.by_row = RowSeries(std::move(stretches));
    for (std::int64_t i = 0; i < pairs; ++i, next += 3)
      measure.confusion.add(next[0], next[1], std::stoll(next[2]));
  }
  return measures;
}

}  // namespace tsrun
