#include "backends/cpu/launches.h"
#include "backends/cpu/tasks.h"
#include "core/memory.h"
#include "kernels/cpu/forest_tops.h"
#include "kernels/cpu/kernel_set.h"

namespace tsrun::cpu {
namespace {

/// The tops cost as much for one row as for a block.
constexpr std::int64_t fewest_rows_for_tops = 40;

template <class T>
class TreesLaunch : public Launch {
 public:
  using Loop = void (*)(const ForestTask<T>& task);

  TreesLaunch(TreesKernel kernel, Loop loop, ThreadPool& pool)
      : kernel_(std::move(kernel)), loop_(loop), pool_(pool) {}

  void run(std::span<std::byte* const> inputs, std::byte* output) override {
    using enum prim::Trees::Input;
    const ForestTask<T> all = {.features = reinterpret_cast<const T*>(inputs[Features]),
                               .rows = kernel_.rows,
                               .columns = kernel_.columns,
                               .splits = reinterpret_cast<const Split<T>*>(inputs[Splits]),
                               .trees = reinterpret_cast<const Tree*>(inputs[Roots]),
                               .tree_count = kernel_.trees,
                               .leaves = reinterpret_cast<const T*>(inputs[Leaves]),
                               .reduction = kernel_.op.reduction,
                               .targets = kernel_.op.targets,
                               .result = reinterpret_cast<T*>(output)};
    const PackedTops<T>* tops = all.rows >= fewest_rows_for_tops ? tops_for(all) : nullptr;
    const double cost = 16 * static_cast<double>(all.rows * (all.tree_count + all.columns));
    share_out(pool_, divide_up(all.rows, forest_block_rows), cost,
              [&](std::int64_t begin, std::int64_t end) {
                for (; begin < end; ++begin) run_block(all, begin * forest_block_rows, tops);
              });
  }

 private:
  const PackedTops<T>* tops_for(const ForestTask<T>& task) const {
    if (!*kernel_.packed) {
      *kernel_.packed = std::make_shared<const PackedTops<T>>(
          std::span(task.splits, kernel_.splits), std::span(task.trees, task.tree_count),
          task.leaves, current_kernels().forest_loops.byte_lanes);
    }
    const auto* tops = static_cast<const PackedTops<T>*>(kernel_.packed->get());
    return tops->saves_time() ? tops : nullptr;
  }

  void run_block(ForestTask<T> task, std::int64_t first_row, const PackedTops<T>* tops) const {
    thread_local Scratch bytes;
    thread_local Scratch totals;
    task.rows = std::min<std::int64_t>(forest_block_rows, task.rows - first_row);
    task.features += first_row * task.columns;
    task.result += first_row * task.targets;
    task.totals =
        reinterpret_cast<double*>(totals.at_least(task.rows * task.targets * sizeof(double)));
    if (tops == nullptr || task.rows < fewest_rows_for_tops) return loop_(task);
    const ForestTops<T> view = tops->view();
    task.tops = &view;
    task.bytes =
        reinterpret_cast<std::int8_t*>(bytes.at_least(tops->byte_columns() * forest_block_rows));
    loop_(task);
  }

  TreesKernel kernel_;
  Loop loop_;
  ThreadPool& pool_;
};

}  // namespace

std::unique_ptr<Launch> prepare(const TreesKernel& kernel, ThreadPool& pool) {
  const ForestLoops& loops = current_kernels().forest_loops;
  if (kernel.dtype == DType::Float64)
    return std::make_unique<TreesLaunch<double>>(kernel, loops.doubles, pool);
  return std::make_unique<TreesLaunch<float>>(kernel, loops.floats, pool);
}

}  // namespace tsrun::cpu
