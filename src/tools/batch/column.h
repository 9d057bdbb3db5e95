#pragma once

#include "core/tensor.h"

namespace tsrun::batch {

/// Its bytes, and those of the text of its strings.
std::size_t bytes_with_text(const Tensor& tensor);

/// Tensors of one type, one after another.
class Column {
 public:
  explicit Column(TensorType type) : type_(std::move(type)), row_bytes_(type_.bytes()) {}
  /// Those that lie in `all`, which it shares. No more can be added.
  Column(TensorType type, const Tensor& all)
      : type_(std::move(type)), row_bytes_(type_.bytes()), shared_(all.storage()) {}

  /// Copies the elements. Returns how many bytes they take, with the text of strings.
  std::size_t add(const Tensor& tensor);

  /// `count` of them along a new first axis, and the last again until there are `size`. Strings
  /// last as long as the column. No more may be added after this.
  Tensor take(std::int64_t first, std::int64_t count, std::int64_t size) const;

 private:
  TensorType type_;
  std::size_t row_bytes_;
  std::shared_ptr<std::byte> shared_;  ///< In place of `bytes_`.
  std::shared_ptr<std::vector<std::byte>> bytes_ = std::make_shared<std::vector<std::byte>>();
  std::vector<std::shared_ptr<std::byte>> texts_;  ///< Keeps strings alive.
};

}  // namespace tsrun::batch
