#pragma once

#include <compare>

#include "ir/program.h"

// How the ranks hold each value of a program between them.

namespace tsrun {

struct Holding {
  enum class Kind : std::uint8_t {
    Whole,    ///< Each rank has all of it.
    Rows,     ///< Each has the elements that belong to its rows of the batch.
    Partial,  ///< Each has a tensor of the full shape, and `reduction` makes the value of those.
  };

  Kind kind = Kind::Whole;
  /// Position p along this axis belongs to the row p / run % rows. So the rows are still known
  /// after a reshape has merged their axis with others.
  std::int64_t axis = 0;
  std::int64_t run = 1;
  Reduction reduction = Reduction::Sum;

  static Holding rows(std::int64_t axis, std::int64_t run = 1) { return {Kind::Rows, axis, run}; }
  static Holding partial(Reduction reduction = Reduction::Sum) {
    return {.kind = Kind::Partial, .reduction = reduction};
  }
  bool is_rows() const { return kind == Kind::Rows; }
  /// The same rows along another axis.
  Holding along(std::int64_t other) const { return rows(other, run); }

  auto operator<=>(const Holding&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
};

/// If an instruction's inputs are held so, each rank can run it on what it has.
struct Holdings {
  std::vector<Holding> inputs;
  Holding result;
};

/// Chooses them with an eye to how the inputs are `held` now. Nothing if one is held by rows, and
/// the instruction mixes those or gives strings. It is not for loops, their results or groups.
std::optional<Holdings> choose_holdings(const Program& program, ValueId id,
                                        const std::vector<Holding>& held, std::int64_t rows);

/// Where the rows are after a reshape, unless it spreads them over several axes.
std::optional<Holding> after_reshape(Holding held, const Shape& from, const Shape& to,
                                     std::int64_t rows);

/// Whether a value is plainly all zeros, which makes it its own partial sum.
bool is_all_zeros(const Program& program, ValueId id);

}  // namespace tsrun
