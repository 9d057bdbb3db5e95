#pragma once

#include "core/dim.h"

namespace tsrun {

/// A statement about sizes. It is no bool: surely() says whether it holds at all sizes, and a
/// Builder can decide it for those at hand.
struct Condition {
  enum class Relation : std::uint8_t { IsZero, IsNotZero, IsNotNegative };

  Dim value;
  Relation relation;

  bool operator==(const Condition&) const = default;
};

struct ConditionHash {
  std::size_t operator()(const Condition& condition) const { return condition.value.hash(); }
};

inline Condition equals(Dim a, Dim b) { return {a - b, Condition::Relation::IsZero}; }
inline Condition operator>=(Dim a, Dim b) { return {a - b, Condition::Relation::IsNotNegative}; }
inline Condition operator<=(Dim a, Dim b) { return b >= a; }
inline Condition operator>(Dim a, Dim b) { return a - b >= 1; }
inline Condition operator<(Dim a, Dim b) { return b > a; }
Condition operator!(const Condition& condition);

/// Whether it can be shown to hold, whatever values the symbols take.
bool surely(const Condition& condition);

/// 1 where it holds, and 0 elsewhere.
Dim indicator(const Condition& condition);

void append(std::string& out, const Condition& condition);  ///< N - 3 >= 0

}  // namespace tsrun
