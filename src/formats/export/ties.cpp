#include "formats/export/ties.h"

#include <algorithm>

namespace tsrun::exporting {
namespace {

constexpr std::size_t largest_searched_group = 8;

using Members = std::vector<std::size_t>;
using Test = std::function<bool(const Ties&)>;

Members members_of(const Ties& ties, std::int64_t group) {
  Members members;
  for (std::size_t i = 0; i < ties.size(); ++i) {
    if (ties[i] == group) members.push_back(i);
  }
  return members;
}

bool split_off(Ties& ties, const Members& members, const Test& works) {
  Ties looser = ties;
  const std::int64_t group = std::ranges::max(ties) + 1;
  for (const std::size_t member : members) looser[member] = group;
  if (!works(looser)) return false;
  ties = std::move(looser);
  return true;
}

/// Into two groups of several members each.
bool split_in_two(Ties& ties, const Members& group, const Test& works) {
  for (std::size_t chosen = 1; 2 * chosen < std::size_t{1} << group.size(); ++chosen) {
    Members part;
    for (std::size_t i = 0; i < group.size(); ++i) {
      if ((chosen >> i) % 2 == 1) part.push_back(group[i]);
    }
    if (part.size() > 1 && part.size() + 1 < group.size() && split_off(ties, part, works))
      return true;
  }
  return false;
}

}  // namespace

bool loosen(Ties& ties, const Test& works) {
  for (std::size_t i = 0; i < ties.size(); ++i) {
    if (std::ranges::count(ties, ties[i]) > 1) split_off(ties, {i}, works);
  }
  bool is_complete = true;
  for (std::int64_t group = 0; !ties.empty() && group <= std::ranges::max(ties);) {
    const Members members = members_of(ties, group);
    const bool is_searched = members.size() <= largest_searched_group;
    is_complete = is_complete && is_searched;
    if (!is_searched || !split_in_two(ties, members, works)) ++group;
  }
  return is_complete;
}

}  // namespace tsrun::exporting
