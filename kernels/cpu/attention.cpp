#include "kernels/cpu/attention.h"

#include "core/memory.h"
#include "kernels/cpu/matmul_plan.h"

namespace tsrun::cpu {
namespace {

float* attention_scratch(std::int64_t count) {
  thread_local Scratch own;
  return reinterpret_cast<float*>(own.at_least(count * sizeof(float)));
}

/// Each part copies all keys and values, so there are only as many as keep the threads busy.
Cut cut_queries(std::int64_t count, std::int64_t heads, std::int64_t threads) {
  Cut cut{count, current_kernels().find_multiply_kernels(DType::Float32)->panel_columns};
  const std::int64_t fewest = divide_up(count, AttentionForm::most_task_queries);
  cut.parts = std::clamp(divide_up(threads > 1 ? 4 * threads : 1, heads), fewest,
                         std::max(divide_up(count, 64), fewest));
  return cut;
}

}  // namespace

void run_attention(const AttentionShape& shape, const AttentionOperands& operands,
                   ThreadPool& pool) {
  const AttentionForm& form = shape.form;
  const std::int64_t heads = element_count(shape.batch);
  constexpr double fewest_shared_products = 200'000;
  const bool is_shared = static_cast<double>(heads * std::max<std::int64_t>(form.queries, 4)) *
                             static_cast<double>(form.keys * (form.depth + form.value_depth)) >=
                         fewest_shared_products;
  const Cut queries = cut_queries(operands.queries.count, heads, is_shared ? pool.size() : 1);
  const auto task = [&](std::int64_t index, int /*thread*/) {
    const auto view = [&](const Strided& operand, const std::byte* data) {
      return operand.matrix(data, shape.batch, index / queries.parts);
    };
    const auto adjustment = [&](std::size_t i) {
      return shape.adjustments[i] ? view(*shape.adjustments[i], operands.adjustments[i])
                                  : MatrixView();
    };
    // Under a causal mask the last queries take longest, so they go first.
    Range part = queries.part(queries.parts - 1 - index % queries.parts);
    part.first += operands.queries.first;
    const MatrixView result = view(shape.result, operands.result);
    float_loops().attend(
        {form, part.first, part.count, view(shape.query, operands.query),
         view(shape.key, operands.key), view(shape.values, operands.values), adjustment(0),
         adjustment(1), adjustment(2), operands.scale,
         reinterpret_cast<float*>(operands.result) + result.position(part.first, 0),
         result.row_stride, result.column_stride, attention_scratch});
  };
  if (is_shared) return pool.run(heads * queries.parts, task);
  for (std::int64_t index = 0; index < heads * queries.parts; ++index) task(index, 0);
}

}  // namespace tsrun::cpu
