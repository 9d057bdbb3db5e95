#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <string>

#include "core/bindings.h"

namespace tsrun::opencl {

/// A question about sizes, and the answer that a kernel's text relies on.
struct Guard {
  using Question = std::function<bool(const Bindings&)>;

  Question question;
  bool answer;
};

inline bool all_hold(const std::vector<Guard>& guards, const Bindings& sizes) {
  return std::ranges::all_of(
      guards, [&](const Guard& guard) { return guard.question(sizes) == guard.answer; });
}

/// The numbers of a kernel that is being written. Those that it names become literals or arguments,
/// and each question about an open size becomes a guard. So the text serves all the sizes that give
/// the same answers, and which text runs depends on the sizes alone.
class Arguments {
 public:
  /// `sizes` answers the questions, and must outlive it.
  Arguments(const Bindings& sizes, std::size_t buffers);

  /// An expression of type long, or a literal.
  std::string number(Dim size);
  /// The same of type INDEX.
  std::string index(Dim size);
  /// An argument for a number that is fixed, so that kernels which differ in it are one. A literal
  /// if there are too many.
  std::string constant(std::int64_t bits);

  bool decide(Guard::Question question);
  bool holds(const Condition& condition);
  /// A fixed size as it is. For an open one the first of `bounds` that it does not pass, or else
  /// `beyond`.
  std::int64_t bucket(Dim size, std::initializer_list<std::int64_t> bounds, std::int64_t beyond);
  /// Whether `unit` divides them all. If that depends on the sizes, it is taken to do so only where
  /// a variant for it `pays`.
  bool are_multiples(const Dims& sizes, std::int64_t unit, const Condition& pays);

  /// The value of each argument. They are named a0, a1, ...
  const Dims& values() const { return values_; }
  const std::vector<Guard>& guards() const { return guards_; }

 private:
  const Bindings& sizes_;
  std::size_t room_;
  Dims values_;
  std::vector<Guard> guards_;
};

}  // namespace tsrun::opencl
