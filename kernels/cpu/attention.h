#pragma once

#include <array>
#include <optional>

#include "kernels/cpu/attention_task.h"
#include "kernels/cpu/matmul.h"
#include "kernels/cpu/thread_pool.h"

namespace tsrun::cpu {

/// softmax(query @ key * scale + bias) @ values, for a batch of heads. No size is 0.
struct AttentionShape {
  Ints batch;
  AttentionForm form;
  Strided
      query;  ///< [batch..., queries, depth], of floats of at most 32 bits, as are the next three.
  Strided key;     ///< [batch..., depth, keys]
  Strided values;  ///< [batch..., keys, value depth]
  /// A bias, a mask of bools and another bias, which apply in this order: [batch..., queries,
  /// keys].
  std::array<std::optional<Strided>, 3> adjustments;
  Strided result;  ///< float32 [batch..., queries, value depth]
};

struct AttentionOperands {
  const std::byte* query;
  const std::byte* key;
  const std::byte* values;
  std::array<const std::byte*, 3> adjustments;
  double scale;
  std::byte* result;
  Range queries;  ///< Those to attend with.
};

/// It stores only a block of the scores at a time, and passes over keys that no query of a block
/// sees. The bits are the same at any batch or number of threads.
void run_attention(const AttentionShape& shape, const AttentionOperands& operands,
                   ThreadPool& pool);

}  // namespace tsrun::cpu
