#pragma once

#include "diff/changes.h"
#include "diff/repro.h"

namespace tsrun {

/// Whether a float's error against float64 is what rounding explains.
struct Rounding {
  double bound;
  bool explains;
  std::optional<Tolerance> proposal;
};

struct OutputDrift {
  std::string name;
  std::string other_name;  ///< In the candidate. Empty if that lacks it.
  TensorType type;
  Drift drift;
  std::optional<Rounding> rounding;
};

struct Comparison {
  std::string reference;
  std::string candidate;
  std::vector<OutputDrift> outputs;
  std::optional<std::vector<Change>> changes;  ///< For two models.
  std::optional<Divergence> divergence;
  std::optional<Repro> repro;

  bool differs() const;
};

/// Gives the candidate the reference's feeds. An input that it lacks by name goes to its own input
/// in that position, if the reference lacks that one.
std::vector<Feed> translate_feeds(const std::vector<Feed>& feeds, const Graph& from,
                                  const Graph& to);

/// Runs both, and traces a difference. The candidate's fetches are set here: those of the same
/// names, or else its outputs in the same positions.
Comparison compare_sides(const Side& reference, Side& candidate, const Limits& limits);

}  // namespace tsrun
