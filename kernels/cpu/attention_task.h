#pragma once

#include "kernels/cpu/strided.h"

namespace tsrun::cpu {

/// All but the operands of attention in one head.
struct AttentionForm {
  std::int64_t queries = 1;
  std::int64_t keys = 1;
  std::int64_t depth = 1;
  std::int64_t value_depth = 1;
  bool is_causal = false;  ///< Query i sees no key after the ith.
  float softcap = 0;
  bool zeroes_blind_queries = false;  ///< Otherwise one that sees no key gives NaN.
  bool zeroes_nan_weights = false;
  bool mask_hides = false;  ///< It is true, and not false, for the keys that are not seen.
  /// What the mask gives those. A bias that is no larger also takes the place of the score.
  float hidden_score = -__builtin_inff();

  /// With fewer, a vector runs along the depth, and not across the queries.
  static constexpr std::int64_t fewest_for_lanes = 4;
  static constexpr std::int64_t most_task_queries = 192;
};

/// Some queries of one head. The matrices are as in AttentionShape.
struct AttentionTask {
  AttentionForm form;
  std::int64_t first_query;
  std::int64_t queries;
  MatrixView query;
  MatrixView key;
  MatrixView values;
  MatrixView bias;
  MatrixView mask;
  MatrixView late_bias;
  double scale;   ///< Several factors may have more range together than a float.
  float* result;  ///< Where the first query's goes.
  std::int64_t result_row_stride;
  std::int64_t result_column_stride;
  /// Gives the calling thread's memory, for so many floats.
  float* (*scratch)(std::int64_t count);
};

}  // namespace tsrun::cpu
