#pragma once

#include "tools/diff/added_errors.h"
#include "tools/diff/changes.h"
#include "tools/diff/likeness.h"
#include "tools/diff/repro.h"

namespace tsrun {

/// Whether a float's error against float64 is what rounding explains.
struct Rounding {
  double bound;
  bool explains;
  bool overflows;  ///< Even exact kernels would give an infinity or NaN that float64 does not.
  std::optional<Tolerance> proposal;
};

struct OutputDrift {
  std::string name;
  std::string other_name;  ///< In the candidate. Empty if that lacks it.
  TensorType type;
  Drift drift;
  std::optional<Rounding> rounding;
  std::optional<DType> former_dtype;  ///< The reference's, if it is a float of another width.
  bool is_dropped = false;            ///< The candidate has the node, but not as an output.
  /// What it is on both sides, if that shows nothing: "all NaN", say.
  std::string blank;

  std::optional<Likeness> likeness;  ///< If it was compared over rows.
  /// If a least cosine or agreement applies to it, those it misses, in words. They then decide for
  /// the drift.
  std::optional<std::vector<std::string>> missed_bounds;

  bool has_other_values() const {
    return missed_bounds ? !missed_bounds->empty() || !drift.mismatch.empty()
                         : drift.differs() || former_dtype;
  }
  bool has_changed() const { return has_other_values() || is_dropped; }
  bool differs() const { return has_changed() || !blank.empty(); }
};

struct Comparison {
  std::string reference;
  std::string candidate;
  std::vector<OutputDrift> outputs;
  std::optional<std::vector<Change>> changes;  ///< For two models.
  std::optional<Divergence> divergence;
  std::string trace_failure;  ///< Why there is no divergence, though values differ.
  std::optional<Repro> repro;
  std::string rows;  ///< Their file, if it was made over rows.
  std::vector<AddedError> added_errors;

  bool differs() const;
};

/// For Drift::mismatch. Empty if they are the same, or if a side has none.
std::string labels_mismatch(const Labels& got, const Labels& want);

/// Whether it has an element that is neither NaN nor infinite.
bool shows_value(const Tensor& tensor);

/// Runs both, and traces a difference. The candidate's fetches are set here.
Comparison compare_sides(const Side& reference, Side& candidate, const Limits& limits);

}  // namespace tsrun
