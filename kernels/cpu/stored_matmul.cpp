#include "kernels/cpu/stored_matmul.h"

#include <array>
#include <atomic>
#include <cstring>

#include "kernels/cpu/integer_winograd.h"
#include "kernels/cpu/panel_packing.h"
#include "kernels/cpu/stored_arithmetic.h"

namespace tsrun::cpu {
namespace {

std::int64_t next_run() {
  static std::atomic<std::int64_t> count = 0;
  return ++count;
}

/// Short runs are worth no call.
inline void copy_run(std::byte* to, const std::byte* from, std::int64_t bytes) {
  if (bytes < 16 || bytes > 32) return static_cast<void>(std::memcpy(to, from, bytes));
  std::memcpy(to, from, 16);
  std::memcpy(to + bytes - 16, from + bytes - 16, 16);
}

/// Writes one row [width, channels] of a window, whose first tap is at `x` in a line of pixels.
/// That is null in the padding.
inline void copy_taps(std::byte* out, const std::byte* line, const WindowGeometry::Axis& across,
                      std::int64_t x, std::int64_t pixel_bytes, int padding) {
  if (line != nullptr && across.dilation == 1 && x >= 0 && x + across.window <= across.size)
    return copy_run(out, line + x * pixel_bytes, across.window * pixel_bytes);
  for (std::int64_t tap = 0; tap < across.window; ++tap, x += across.dilation, out += pixel_bytes) {
    const bool is_inside = line != nullptr && x >= 0 && x < across.size;
    is_inside ? std::memcpy(out, line + x * pixel_bytes, pixel_bytes)
              : std::memset(out, padding, pixel_bytes);
  }
}

void copy_stored_windows(std::byte* out, std::int64_t stride, const std::byte* images,
                         const WindowGeometry geometry, std::int64_t element_bytes, Range windows,
                         int padding) {
  const auto& [batch, down, across, channels] = geometry;
  const std::int64_t pixel_bytes = channels * element_bytes;
  for (std::int64_t window = windows.first; window < windows.end();) {
    const std::int64_t line = window / across.results;
    const std::byte* image = images + line / down.results * down.size * across.size * pixel_bytes;
    const std::int64_t top = line % down.results * down.stride - down.before;
    for (std::int64_t column = window % across.results;
         column < across.results && window < windows.end(); ++column, ++window, out += stride) {
      for (std::int64_t tap = 0, y = top; tap < down.window; ++tap, y += down.dilation) {
        copy_taps(out + tap * across.window * pixel_bytes,
                  y >= 0 && y < down.size ? image + y * across.size * pixel_bytes : nullptr, across,
                  column * across.stride - across.before, pixel_bytes, padding);
      }
    }
  }
}

/// In place if they are contiguous, and otherwise in `room`, whose rows are `stride` bytes apart.
LeftRows left_rows(const StoredShape& shape, const StoredOperands& operands, std::int64_t matrix,
                   Range rows, std::byte* room, std::int64_t stride) {
  const auto bytes = static_cast<std::int64_t>(size_of(shape.left.dtype));
  if (shape.windows) {
    copy_stored_windows(room, stride, operands.left, *shape.windows, bytes, rows,
                        operands.left_zero);
    return {room, stride, rows.count, operands.left_zero};
  }
  const MatrixView left = shape.left.matrix(operands.left, shape.batch, matrix);
  const std::byte* first = left.data + left.position(rows.first, 0) * bytes;
  if (left.column_stride == 1)
    return {first, left.row_stride * bytes, rows.count, operands.left_zero};
  copy_box(room, std::array<std::int64_t, 2>{stride / bytes, 1}.data(), first,
           std::array{left.row_stride, left.column_stride}.data(), std::array{rows.count, shape.k},
           bytes);
  return {room, stride, rows.count, operands.left_zero};
}

}  // namespace

struct StoredMatMul::Task {
  std::int64_t run = 0;  ///< Tells the calls of all products apart.
  const StoredOperands& operands;
  const MatMul::BlockDone& done;
  std::int64_t matrix;
  Range rows;
  Range panels;
};

StoredMatMul::StoredMatMul(StoredShape shape, ThreadPool& pool)
    : shape_(std::move(shape)),
      pool_(pool),
      arithmetic_(arithmetic_for(shape_)),
      winograd_(IntegerWinograd::prepare(shape_)) {
  plan();
}

StoredMatMul::~StoredMatMul() = default;

void StoredMatMul::plan() {
  const StoredArithmetic::Sizes& sizes = arithmetic_->sizes;
  const std::int64_t matrices = element_count(shape_.batch);
  plan_ = {.right_access = kept_ != nullptr ? RightAccess::Kept : RightAccess::Packed,
           .matrices = {matrices, 1},
           .rows = {shape_.m, sizes.strip_rows},
           .columns = {shape_.n, sizes.tile_panels * sizes.format.lanes}};
  if (kept_ == nullptr) {
    constexpr std::int64_t packed_bytes = 256 << 10;
    const std::int64_t tile_bytes = sizes.tile_panels * sizes.format.panel_bytes();
    plan_.columns.parts =
        divide_up(plan_.columns.units(), std::max<std::int64_t>(packed_bytes / tile_bytes, 4));
  } else {
    plan_.rows.parts = divide_up(shape_.m, sizes.band_rows);
  }
  // A few rows take as long as a dozen, since they wait for memory.
  constexpr double products_per_task = 400'000;
  const double worth = static_cast<double>(matrices * std::max<std::int64_t>(shape_.m, 12)) *
                       static_cast<double>(shape_.n * shape_.k) / products_per_task;
  plan_.is_shared = worth >= 2;
  if (plan_.is_shared) cut_for_threads(plan_, worth, pool_.size(), kept_ != nullptr ? 8 : 4);
}

Ints StoredMatMul::distinct_batch() const {
  Ints batch = shape_.batch;
  for (std::size_t axis = 0; axis < batch.size(); ++axis) {
    const auto varies = [&](const std::optional<Strided>& part) {
      return part && part->strides[axis] != 0;
    };
    if (!varies(shape_.codes) && !varies(shape_.scales) && !varies(shape_.zeros)) batch[axis] = 1;
  }
  return batch;
}

Ints StoredMatMul::packed_form() const {
  const PanelFormat& format = arithmetic_->sizes.format;
  Ints form = {shape_.n,
               shape_.k,
               shape_.zero,
               format.bits,
               format.lanes,
               static_cast<int>(format.dtype),
               format.block,
               format.header_bytes,
               winograd_ ? winograd_->panel_columns() : 0};
  const auto add = [&](const Ints& numbers) {
    form.insert(form.end(), numbers.begin(), numbers.end());
  };
  const Ints batch = distinct_batch();
  for (const std::optional<Strided>& part :
       {std::optional(shape_.codes), shape_.scales, shape_.zeros}) {
    if (!part) continue;
    add({static_cast<int>(part->dtype), part->offset, part->strides[batch.size()],
         part->strides.back()});
    for (std::size_t axis = 0; axis < batch.size(); ++axis) {
      if (batch[axis] > 1) add({batch[axis], part->strides[axis]});
    }
  }
  return form;
}

std::shared_ptr<std::byte> StoredMatMul::pack_right(const StoredRight& right) const {
  if (winograd_) return winograd_->pack(right, pool_);
  const PanelFormat& format = arithmetic_->sizes.format;
  const Ints batch = distinct_batch();
  Cut panels{divide_up(shape_.n, format.lanes), 128 / format.lanes};
  panels.parts = panels.units();
  std::shared_ptr<std::byte> packed =
      allocate_weight(element_count(batch) * panels.length * format.panel_bytes());
  pool_.run(element_count(batch) * panels.parts, [&](std::int64_t task, int /*thread*/) {
    const std::int64_t matrix = task / panels.parts;
    const Range part = panels.part(task % panels.parts);
    pack_panels(packed.get() + (matrix * panels.length + part.first) * format.panel_bytes(), format,
                shape_, right, batch, matrix, part);
  });
  return packed;
}

void StoredMatMul::use_packed_right(const std::byte* packed) {
  kept_ = packed;
  plan();
}

const std::byte* StoredMatMul::kept_panels(std::int64_t matrix) const {
  const PanelFormat& format = arithmetic_->sizes.format;
  const std::byte* panels = kept_;
  if (matrix == 0) return panels;
  const Ints batch = distinct_batch();
  std::int64_t stride = divide_up(shape_.n, format.lanes) * format.panel_bytes();
  for (std::size_t axis = batch.size(); axis-- > 0; matrix /= shape_.batch[axis]) {
    if (batch[axis] > 1) panels += matrix % batch[axis] * stride;
    stride *= batch[axis];
  }
  return panels;
}

void StoredMatMul::run(const StoredOperands& operands, const MatMul::BlockDone& done) const {
  if (winograd_ && kept_ != nullptr) return winograd_->run(operands, kept_, done, pool_);
  const std::int64_t run = next_run();
  const auto task = [&](std::int64_t index, int /*thread*/) {
    const std::int64_t row_task = index / plan_.columns.parts;
    const Range matrices = plan_.matrices.part(row_task / plan_.rows.parts);
    for (std::int64_t matrix = matrices.first; matrix < matrices.end(); ++matrix) {
      run_task({run, operands, done, matrix, plan_.rows.part(row_task % plan_.rows.parts),
                panels_of(index % plan_.columns.parts)});
    }
  };
  if (plan_.is_shared) return pool_.run(plan_.tasks(), task);
  for (std::int64_t index = 0; index < plan_.tasks(); ++index) task(index, 0);
}

void StoredMatMul::run_rows(const StoredOperands& operands, Range rows,
                            const MatMul::BlockDone& done) const {
  if (winograd_ && kept_ != nullptr) return winograd_->run_rows(operands, kept_, rows, done);
  const std::int64_t run = next_run();
  if (kept_ != nullptr)
    return run_task(
        {run, operands, done, 0, rows, {0, divide_up(shape_.n, arithmetic_->sizes.format.lanes)}});
  for (std::int64_t part = 0; part < plan_.columns.parts; ++part)
    run_task({run, operands, done, 0, rows, panels_of(part)});
}

Range StoredMatMul::panels_of(std::int64_t part) const {
  const Range columns = plan_.columns.part(part);
  const std::int64_t lanes = arithmetic_->sizes.format.lanes;
  return {columns.first / lanes, divide_up(columns.count, lanes)};
}

void StoredMatMul::run_task(const Task& task) const {
  const StoredArithmetic::Sizes& sizes = arithmetic_->sizes;
  const std::int64_t panel_bytes = sizes.format.panel_bytes();
  const std::byte* panels = nullptr;
  if (kept_ != nullptr) {
    panels = kept_panels(task.matrix) + task.panels.first * panel_bytes;
  } else {
    thread_local Scratch own;
    std::byte* packed = own.at_least(task.panels.count * panel_bytes);
    pack_panels(packed, sizes.format, shape_, task.operands.right, shape_.batch, task.matrix,
                task.panels);
    panels = packed;
  }
  const Cut bands{task.rows.count, sizes.strip_rows, divide_up(task.rows.count, sizes.band_rows)};
  for (std::int64_t band = 0; band < bands.parts; ++band)
    run_band(task, panels, {task.rows.first + bands.part(band).first, bands.part(band).count});
}

/// The rows of a band, as they are stored and as the arithmetic reads them.
struct StoredMatMul::Band {
  std::array<std::int64_t, 4> key;
  Scratch memory;
  LeftRows stored;
  std::byte* prepared;
};

/// A thread's next task is likely to have other columns of the same rows, so it keeps its last
/// band.
const StoredMatMul::Band& StoredMatMul::band_for(const Task& task, Range rows) const {
  thread_local Band band;
  const std::array key = {task.run, task.matrix, rows.first, rows.count};
  if (band.key == key) return band;
  const StoredArithmetic::Sizes& sizes = arithmetic_->sizes;
  const std::int64_t room = divide_up(rows.count, sizes.strip_rows) * sizes.strip_rows;
  const std::int64_t prepared_bytes = divide_up(room * sizes.row_bytes * sizes.row_room, 64) * 64;
  const auto stored_bytes = static_cast<std::int64_t>(shape_.k * size_of(shape_.left.dtype));
  band.prepared = band.memory.at_least(prepared_bytes + rows.count * stored_bytes);
  band.stored =
      sizes.takes_rows_as_they_are
          ? left_rows(shape_, task.operands, task.matrix, rows, band.prepared, sizes.row_bytes)
          : left_rows(shape_, task.operands, task.matrix, rows, band.prepared + prepared_bytes,
                      stored_bytes);
  if (band.stored.first != band.prepared) arithmetic_->prepare(band.prepared, band.stored);
  band.key = key;
  return band;
}

void StoredMatMul::run_band(const Task& task, const std::byte* panels, Range rows) const {
  const StoredArithmetic::Sizes& sizes = arithmetic_->sizes;
  const std::int64_t lanes = sizes.format.lanes;
  // An epilogue works on eight vectors at a time, and each call has a fixed cost.
  const std::int64_t chunk = 8 * std::max<std::int64_t>(512 / (rows.count * lanes), 1);
  thread_local Scratch own;
  std::byte* sums =
      own.at_least(divide_up(rows.count, sizes.strip_rows) * sizes.strip_rows * chunk * lanes * 4);
  const Band& band = band_for(task, rows);
  for (std::int64_t first = 0; first < task.panels.count; first += chunk) {
    const std::int64_t count = std::min(chunk, task.panels.count - first);
    const std::int64_t column = (task.panels.first + first) * lanes;
    const std::int64_t bytes = task.operands.result_bytes;
    const std::byte* results =
        task.operands.results + ((task.matrix * shape_.m + rows.first) * shape_.n + column) * bytes;
    arithmetic_->multiply(
        {sizes.format, panels + first * sizes.format.panel_bytes(), count, band.prepared,
         sizes.row_bytes, rows.count, sums, count * lanes, results, shape_.n * bytes, bytes},
        band.stored);
    task.done({task.matrix * shape_.m + rows.first, rows.count, column,
               std::min(count * lanes, shape_.n - column), sums, count * lanes});
  }
}

}  // namespace tsrun::cpu
