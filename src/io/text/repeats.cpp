#include "io/text/repeats.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <set>

#include "core/text.h"

namespace tsrun {
namespace {

/// A name taken apart. Its numbers stand between its texts.
struct Numbered {
  std::vector<std::string> texts = {""};
  std::vector<std::int64_t> numbers;
};

/// Leading zeros stay in the text, so that a folded name never stands for one that is not there.
Numbered take_apart(std::string_view name) {
  const auto is_digit = [&](std::size_t i) {
    return i < name.size() && name[i] >= '0' && name[i] <= '9';
  };
  Numbered parts;
  while (!name.empty()) {
    std::int64_t number = 0;
    const auto [end, fault] = std::from_chars(name.begin(), name.end(), number);
    if (is_digit(0) && (name[0] != '0' || !is_digit(1)) && fault == std::errc()) {
      parts.numbers.push_back(number);
      parts.texts.emplace_back();
      name.remove_prefix(end - name.begin());
    } else {
      parts.texts.back() += name[0];
      name.remove_prefix(1);
    }
  }
  return parts;
}

/// As a shell writes them: 7, {0..11}, {0..22..2} or {1,2,5}. Many without a rule are *.
std::string numbers_text(const std::set<std::int64_t>& numbers) {
  constexpr std::size_t most_listed = 4;
  const std::vector<std::int64_t> list(numbers.begin(), numbers.end());
  if (list.size() == 1) return cat(list[0]);
  const std::int64_t step = list[1] - list[0];
  const auto is_uneven = [&](std::int64_t a, std::int64_t b) { return b - a != step; };
  if (list.size() > 2 && std::ranges::adjacent_find(list, is_uneven) == list.end())
    return cat("{", list[0], "..", list.back(), step == 1 ? "" : cat("..", step), "}");
  if (list.size() > most_listed) return "*";
  std::string text;
  for (const std::int64_t number : list) text += cat(text.empty() ? "{" : ",", number);
  return text + "}";
}

std::string folded(const std::vector<std::string>& names) {
  using Numbers = std::vector<std::set<std::int64_t>>;
  std::map<std::vector<std::string>, Numbers> by_texts;
  std::vector<decltype(by_texts)::const_iterator> in_order;
  for (const std::string& name : names) {
    const auto [texts, numbers] = take_apart(name);
    const auto [entry, is_new] = by_texts.try_emplace(texts, numbers.size());
    if (is_new) in_order.emplace_back(entry);
    for (std::size_t i = 0; i < numbers.size(); ++i) entry->second[i].insert(numbers[i]);
  }
  std::vector<std::string> patterns;
  for (const auto entry : in_order) {
    const auto& [texts, numbers] = *entry;
    std::string& pattern = patterns.emplace_back(texts[0]);
    for (std::size_t i = 0; i < numbers.size(); ++i)
      pattern += numbers_text(numbers[i]) + texts[i + 1];
  }
  return join(patterns);
}

}  // namespace

std::vector<Repeat> find_repeats(const std::vector<NamedRow>& rows, Room room) {
  const bool folds = room.is_limited() && rows.size() > most_unfolded_rows;
  std::map<std::pair<std::string, std::set<std::vector<std::string>>>, std::size_t> places;
  std::vector<Repeat> repeats;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    std::set<std::vector<std::string>> texts;
    for (const std::string& name : rows[i].names) texts.insert(take_apart(name).texts);
    const std::size_t place =
        folds ? places.try_emplace({rows[i].facts, texts}, repeats.size()).first->second : i;
    if (place == repeats.size()) repeats.emplace_back();
    repeats[place].rows.push_back(i);
  }
  for (Repeat& repeat : repeats) {
    std::vector<std::string> names;
    for (const std::size_t row : repeat.rows)
      names.insert(names.end(), rows[row].names.begin(), rows[row].names.end());
    repeat.names = repeat.rows.size() > 1 ? folded(names) : list_of_names(names, room);
  }
  return repeats;
}

std::string list_of_names(const std::vector<std::string>& names, Room room) {
  constexpr std::size_t most_unfolded = 6;
  return room.is_limited() && names.size() > most_unfolded ? folded(names) : join(names);
}

}  // namespace tsrun
