#pragma once

#include "tools/diff/divergence.h"

namespace tsrun {

struct Repro {
  std::string test_file;
  bool fails;  ///< As it should, when it was tried.
};

/// Throws if writing to `folder` would replace files other than those of an earlier reproduction.
void check_repro_folder(const std::string& folder);

/// Writes just the nodes that diverge, on the candidate's device, and a case with the reference's
/// values before and after them. If that case passes, more of the model is written.
Repro write_repro(const Side& candidate, const Divergence& divergence, const std::string& folder);

}  // namespace tsrun
