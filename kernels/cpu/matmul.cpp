#include "kernels/cpu/matmul.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

#include "core/error.h"
#include "core/memory.h"
#include "kernels/cpu/kernel_set.h"
#include "kernels/cpu/matmul_plan.h"

namespace tsrun::cpu {
namespace {

/// One matrix of each operand and of the result.
struct Matrices {
  const std::byte* left;
  const std::byte* right;
  std::byte* result;
};

/// A part of the result, and what the thread that makes it needs.
struct Task {
  Range rows;
  Range columns;
  std::byte* left_scratch;
  std::byte* right_scratch;
  const MatMul::BlockDone* done;  ///< Null if bands are not to be reported.
};

/// A load that crosses from one cache line to the next takes twice as long.
std::int64_t in_whole_lines(std::int64_t count, std::int64_t element_bytes) {
  const std::int64_t line = 64 / element_bytes;
  return count < line ? count : divide_up(count, line) * line;
}

class BlockedMatMul final : public MatMul {
 public:
  BlockedMatMul(const MatMulShape& shape, const MultiplyKernels& kernels, ThreadPool& pool)
      : kernels_(kernels),
        pool_(pool),
        bytes_(static_cast<std::int64_t>(size_of(shape.dtype))),
        windows_(shape.windows),
        layout_(simplest_layout(shape)),
        plan_(plan_matmul(layout_, kernels, bytes_, false, pool)),
        panel_width_(std::min(kernels.panel_columns, in_whole_lines(layout_.n, bytes_))) {}

  Ints packed_form() const override {
    Ints form = {layout_.k, layout_.n, layout_.right.depth, layout_.right.outer, panel_width_};
    const MatMulLayout distinct = distinct_matrices();
    for (const auto& axis : distinct.batch) form.insert(form.end(), {axis.size, axis.right_stride});
    return form;
  }

  std::shared_ptr<std::byte> pack_right(const void* right) const override {
    const MatMulLayout distinct = distinct_matrices();
    const std::int64_t matrix_bytes = layout_.k * padded(layout_.n) * bytes_;
    std::shared_ptr<std::byte> packed = allocate_weight(distinct.matrices() * matrix_bytes);
    for (std::int64_t index = 0; index < distinct.matrices(); ++index)
      keep_matrix(packed.get() + index * matrix_bytes,
                  static_cast<const std::byte*>(right) + offsets_of(distinct, index).right);
    return packed;
  }

  void use_packed_right(const std::byte* packed) override {
    kept_ = packed;
    plan_ = plan_matmul(layout_, kernels_, bytes_, true, pool_);
    std::int64_t stride = layout_.k * padded(layout_.n);
    for (auto& axis : layout_.batch) {
      if (axis.right_stride == 0) continue;
      axis.right_stride = stride;
      stride *= axis.size;
    }
  }

  void run(const void* left, const void* right, void* result, const BlockDone& done) override {
    if (layout_.is_exchanged) std::swap(left, right);
    const Matrices first = first_matrices(left, right, result);
    const auto task = [&](std::int64_t index, int /*thread*/) {
      const std::int64_t row_task = index / plan_.columns.parts;
      run_task(first, plan_.matrices.part(row_task / plan_.rows.parts),
               plan_.rows.part(row_task % plan_.rows.parts),
               plan_.columns.part(index % plan_.columns.parts), done);
    };
    if (plan_.is_shared) return pool_.run(plan_.tasks(), task);
    for (std::int64_t index = 0; index < plan_.tasks(); ++index) task(index, 0);
  }

  void run_rows(const void* left, const void* right, void* result, Range rows,
                const BlockDone& done) const override {
    for (std::int64_t part = 0; part < plan_.columns.parts; ++part)
      run_task(first_matrices(left, right, result), {0, 1}, rows, plan_.columns.part(part), done);
  }

 private:
  Matrices first_matrices(const void* left, const void* right, void* result) const {
    return {static_cast<const std::byte*>(left),
            kept_ != nullptr ? kept_ : static_cast<const std::byte*>(right),
            static_cast<std::byte*>(result)};
  }

  /// Matrices that a stride of 0 repeats are packed once.
  MatMulLayout distinct_matrices() const {
    MatMulLayout distinct = layout_;
    std::erase_if(distinct.batch, [](const auto& axis) { return axis.right_stride == 0; });
    return distinct;
  }

  struct Offsets {
    std::int64_t left = 0;
    std::int64_t right = 0;
  };

  /// How many bytes from the first matrices those at `index` in the batch are.
  Offsets offsets_of(const MatMulLayout& layout, std::int64_t index) const {
    Offsets offsets;
    for (const auto& axis : layout.batch) {
      const std::int64_t position = index < axis.size ? index : index % axis.size;
      index = index < axis.size ? 0 : index / axis.size;
      offsets.left += position * axis.left_stride * bytes_;
      offsets.right += position * axis.right_stride * bytes_;
    }
    return offsets;
  }

  std::int64_t padded(std::int64_t columns) const {
    return divide_up(columns, panel_width_) * panel_width_;
  }

  /// The last band takes in a remainder of less than a strip.
  std::int64_t longest_band() const { return plan_.band_rows + kernels_.strip_rows - 1; }

  Range depth_block(std::int64_t first) const {
    const bool kernel_cuts_depth = plan_.right_access == RightAccess::Columns;
    return {first, std::min(kernel_cuts_depth ? layout_.k : plan_.block_depth, layout_.k - first)};
  }

  const std::byte* element(const std::byte* matrix, const MatMulLayout::Strides& strides,
                           Range outer, Range depth) const {
    return matrix + (outer.first * strides.outer + depth.first * strides.depth) * bytes_;
  }

  /// Copies a block of a right matrix as [panel, depth, column in the panel].
  void pack_block(std::byte* to, const std::byte* matrix, Range columns, Range depth) const {
    const auto [depth_stride, column_stride] = layout_.right;
    const std::int64_t panel_size = depth.count * panel_width_;
    // With depth as the outer axis, a row-major matrix is read in order.
    const std::array to_strides = {panel_width_, panel_size, std::int64_t{1}};
    const std::array from_strides = {depth_stride, panel_width_ * column_stride, column_stride};
    const auto copy_panels = [&](std::int64_t first, std::int64_t count, std::int64_t width) {
      if (count == 0 || width == 0) return;
      const std::byte* from = element(matrix, layout_.right, columns, depth);
      copy_box(to + first * panel_size * bytes_, to_strides.data(),
               from + first * from_strides[1] * bytes_, from_strides.data(),
               std::array{depth.count, count, width}, bytes_);
    };
    const std::int64_t whole_panels = columns.count / panel_width_;
    copy_panels(0, whole_panels, panel_width_);
    copy_panels(whole_panels, 1, columns.count % panel_width_);
  }

  /// Packs a whole right matrix, one block of depth after another.
  void keep_matrix(std::byte* to, const std::byte* matrix) const {
    for (std::int64_t first = 0; first < layout_.k; first += plan_.block_depth) {
      pack_block(to + first * padded(layout_.n) * bytes_, matrix, {0, layout_.n},
                 {first, std::min(plan_.block_depth, layout_.k - first)});
    }
  }

  const std::byte* kept_block(const std::byte* matrix, Range columns, Range depth) const {
    return matrix + (depth.first * padded(layout_.n) + columns.first * depth.count) * bytes_;
  }

  void set_right(BlockProduct& product, const std::byte* matrix, const Task& task,
                 Range depth) const {
    product.right_depth_stride = panel_width_;
    product.right_group_stride = depth.count * panel_width_;
    switch (plan_.right_access) {
      case RightAccess::Rows:
      case RightAccess::Columns:
        product.right = element(matrix, layout_.right, task.columns, depth);
        product.right_depth_stride = layout_.right.depth;
        product.right_group_stride =
            plan_.right_access == RightAccess::Rows ? panel_width_ : layout_.right.outer;
        break;
      case RightAccess::Packed:
        pack_block(task.right_scratch, matrix, task.columns, depth);
        product.right = task.right_scratch;
        break;
      case RightAccess::Kept: product.right = kept_block(matrix, task.columns, depth); break;
    }
  }

  void set_left(BlockProduct& product, const std::byte* matrix, const Task& task, Range rows,
                Range depth) const {
    product.left = element(matrix, layout_.left, rows, depth);
    product.left_row_stride = layout_.left.outer;
    product.left_depth_stride = layout_.left.depth;
    if (!plan_.packs_left) return;
    const std::array to_strides = {depth.count, std::int64_t{1}};
    const std::array from_strides = {layout_.left.outer, layout_.left.depth};
    copy_box(task.left_scratch, to_strides.data(), product.left, from_strides.data(),
             std::array{rows.count, depth.count}, bytes_);
    product.left = task.left_scratch;
    product.left_row_stride = depth.count;
    product.left_depth_stride = 1;
  }

  void set_left_to_windows(BlockProduct& product, const std::byte* images, const Task& task,
                           Range rows, Range depth) const {
    const Range windows = windows_->is_transposed ? depth : rows;
    const Range part = windows_->is_transposed ? rows : depth;
    float_loops().copy_windows(
        reinterpret_cast<float*>(task.left_scratch),
        {&windows_->geometry, reinterpret_cast<const float*>(images), windows.first, windows.count},
        part.first, part.count);
    product.left = task.left_scratch;
    product.left_row_stride = windows_->is_transposed ? 1 : part.count;
    product.left_depth_stride = windows_->is_transposed ? part.count : 1;
  }

  /// `rows` are counted through the batch.
  void report(const BlockDone& done, Range rows, Range columns) const {
    if (layout_.is_exchanged) {
      done({rows.first * layout_.n + columns.first, rows.count * columns.count, 0, 1});
    } else {
      done({rows.first, rows.count, columns.first, columns.count});
    }
  }

  /// For a right block that is not yet in the cache: each panel is fetched while the one before it
  /// is used.
  void multiply_cold(BlockProduct product, const std::byte* next_block) const {
    for (std::int64_t rest = product.columns; rest > 0; rest -= panel_width_) {
      const std::byte* next_panel =
          static_cast<const std::byte*>(product.right) + product.right_group_stride * bytes_;
      product.columns = std::min(rest, panel_width_);
      product.upcoming = rest > panel_width_ ? next_panel : next_block;
      kernels_.by_panels(product);
      product.right = next_panel;
      product.result = static_cast<std::byte*>(product.result) + panel_width_ * bytes_;
    }
  }

  /// Makes the task's part of the result matrix at `index` in the batch.
  void multiply(const Matrices& first, std::int64_t index, const Task& task) const {
    const Offsets offsets = offsets_of(layout_, index);
    BlockProduct product{};
    product.columns = task.columns.count;
    product.result_row_stride = layout_.n;
    for (Range depth = depth_block(0); depth.count > 0; depth = depth_block(depth.end())) {
      product.depth = depth.count;
      product.adds = depth.first > 0;
      set_right(product, first.right + offsets.right, task, depth);
      for (std::int64_t row = task.rows.first; row < task.rows.end(); row += product.rows) {
        const std::int64_t batch_row = index * layout_.m + row;
        const std::int64_t rest = task.rows.end() - row;
        product.rows = rest <= longest_band() ? rest : plan_.band_rows;
        product.result = first.result + (batch_row * layout_.n + task.columns.first) * bytes_;
        if (windows_) {
          set_left_to_windows(product, first.left, task, {row, product.rows},
                              {index * layout_.k + depth.first, depth.count});
        } else {
          set_left(product, first.left + offsets.left, task, {row, product.rows}, depth);
        }
        if (plan_.right_access == RightAccess::Columns) {
          kernels_.by_columns(product, plan_.block_depth);
        } else if (kept_ != nullptr && row == task.rows.first &&
                   product.rows >= kernels_.strip_rows) {
          multiply_cold(product, kept_block(first.right + offsets.right, task.columns,
                                            depth_block(depth.end())));
        } else {
          kernels_.by_panels(product);
        }
        if (task.done != nullptr && depth.end() == layout_.k) {
          report(*task.done, {batch_row, product.rows}, task.columns);
        }
      }
    }
  }

  /// Small results are reported several at a time, to spread the cost of the call.
  void multiply_all(const Matrices& first, Range matrices, Task task) const {
    constexpr std::int64_t reported_size = 4096;
    const std::int64_t size = layout_.m * layout_.n;
    const bool are_whole = task.rows.count * task.columns.count == size;
    const BlockDone* grouped =
        are_whole && size <= reported_size ? std::exchange(task.done, nullptr) : nullptr;
    std::int64_t waiting = 0;
    for (std::int64_t index = matrices.first; index < matrices.end(); ++index) {
      multiply(first, index, task);
      ++waiting;
      if (grouped != nullptr && (waiting * size >= reported_size || index + 1 == matrices.end())) {
        report(*grouped, {(index + 1 - waiting) * layout_.m, waiting * layout_.m}, task.columns);
        waiting = 0;
      }
    }
  }

  [[gnu::noinline]] void run_task(const Matrices& first, Range matrices, Range rows, Range columns,
                                  const BlockDone& done) const {
    Task task = {.rows = rows, .columns = columns, .done = done ? &done : nullptr};
    // On the stack, every product of a model shares the same warm memory, of under 1 MiB.
    constexpr std::size_t cache_line_bits = 512;
    const std::int64_t right_size =
        plan_.right_access == RightAccess::Packed ? padded(task.columns.count) : 0;
    const std::int64_t left_size = plan_.packs_left ? longest_band() : 0;
    task.right_scratch = static_cast<std::byte*>(__builtin_alloca_with_align(
        (right_size + left_size) * plan_.block_depth * bytes_ + 1, cache_line_bits));
    task.left_scratch = task.right_scratch + right_size * plan_.block_depth * bytes_;
    multiply_all(first, matrices, task);
  }

  const MultiplyKernels& kernels_;
  ThreadPool& pool_;
  std::int64_t bytes_;  ///< Of one element.
  std::optional<WindowMatrix> windows_;
  MatMulLayout layout_;
  MatMulPlan plan_;
  std::int64_t panel_width_;
  const std::byte* kept_ = nullptr;
};

}  // namespace

std::unique_ptr<MatMul> prepare_matmul(const MatMulShape& shape, ThreadPool& pool) {
  const MultiplyKernels* kernels = current_kernels().find_multiply_kernels(shape.dtype);
  if (kernels == nullptr) throw Error("cannot multiply matrices of ", shape.dtype);
  return std::make_unique<BlockedMatMul>(shape, *kernels, pool);
}

}  // namespace tsrun::cpu
