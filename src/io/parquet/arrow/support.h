#pragma once

#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/result.h>
#include <arrow/util/thread_pool.h>

#include <deque>
#include <mutex>

#include "io/parquet/library.h"

// What the parts of libtsrun_parquet.so share.

namespace tsrun::parquet {

using arrow::Result;
using arrow::Status;
using ArrayPointer = std::shared_ptr<arrow::Array>;
using TypePointer = std::shared_ptr<arrow::DataType>;
using BatchPointer = std::shared_ptr<arrow::RecordBatch>;

/// Turns whatever goes wrong into a Failure.
class Guard {
 public:
  template <class Action>
  Failure operator()(const Action& action) {
    try {
      const Status status = action();
      if (status.ok()) return nullptr;
      message_ = status.message();
    } catch (const std::exception& error) {
      message_ = error.what();
    }
    return message_.c_str();
  }

 private:
  std::string message_;
};

/// A damaged file may ask for any amount.
class BudgetedPool : public arrow::ProxyMemoryPool {
 public:
  explicit BudgetedPool(HasRoom has_room)
      : ProxyMemoryPool(arrow::system_memory_pool()), has_room_(has_room) {}

  Status Allocate(std::int64_t size, std::int64_t alignment, std::uint8_t** out) override {
    ARROW_RETURN_NOT_OK(check(size));
    return ProxyMemoryPool::Allocate(size, alignment, out);
  }
  Status Reallocate(std::int64_t old_size, std::int64_t size, std::int64_t alignment,
                    std::uint8_t** memory) override {
    ARROW_RETURN_NOT_OK(check(size));
    return ProxyMemoryPool::Reallocate(old_size, size, alignment, memory);
  }

 private:
  Status check(std::int64_t size) const {
    if (size >= 0 && has_room_(static_cast<std::size_t>(size) + bytes_allocated()))
      return Status::OK();
    return Status::OutOfMemory(size, " more bytes would pass the limit on memory");
  }

  HasRoom has_room_;
};

/// A reader, as the writer that it passes columns to sees it.
class PassingReader : public FileReader {
 public:
  virtual arrow::FieldVector passed_fields() const = 0;

  /// The next of the rows that are passed on: at least one, and at most `rows`.
  Result<BatchPointer> take_passed(std::int64_t rows) {
    const std::lock_guard lock(mutex_);
    if (passed_.empty()) return Status::Invalid("more rows are written than were read");
    const BatchPointer first = passed_.front();
    passed_.pop_front();
    if (first->num_rows() > rows) passed_.push_front(first->Slice(rows));
    return first->Slice(0, rows);
  }

 protected:
  void pass_on(BatchPointer batch) {
    const std::lock_guard lock(mutex_);
    passed_.push_back(std::move(batch));
  }
  void forget_passed() { passed_.clear(); }

 private:
  std::mutex mutex_;
  std::deque<BatchPointer> passed_;
};

/// Whether Arrow is to use its pool of threads, which then has that many.
inline bool use_threads(int threads) {
  return threads > 1 && arrow::SetCpuThreadPoolCapacity(threads).ok();
}

FileReader* make_arrow_reader(HasRoom has_room, int threads);
FileWriter* make_arrow_writer(HasRoom has_room, int threads);

}  // namespace tsrun::parquet
