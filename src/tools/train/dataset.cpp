#include "tools/train/dataset.h"

#include <zlib.h>

#include <random>

#include "ir/algebra.h"

namespace tsrun {

Dataset::Dataset(std::vector<Feed> columns, Session& session) : columns_(std::move(columns)) {
  const std::vector<FeedType> types = session.types_of(columns_);
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    auto& [name, literal, span] = columns_[i];
    if (literal.tensor.rank() == 0 || literal.tensor.shape()[0] == 0) {
      throw Error("the data for '", name, "' have no rows: their shape is ", literal.tensor.shape())
          .hint("a value that every step gets whole goes in --feed");
    }
    if (i == 0) rows_ = literal.tensor.shape()[0];
    if (literal.tensor.shape()[0] != rows_) {
      throw Error("the data for '", name, "' have ", counted(literal.tensor.shape()[0], "row"),
                  ", but those for '", columns_[0].name, "' have ", rows_);
    }
    try {
      literal = {convert(literal, types[i].type.dtype)};
    } catch (Error& error) {
      error.within(cat("the data for '", name, "' must be ", types[i].type.dtype));
      throw;
    }
  }
}

void Dataset::fill(std::span<const std::int64_t> rows, std::vector<Feed>& feeds) const {
  auto feed = feeds.end() - std::ssize(columns_);
  for (const Feed& column : columns_) {
    const Tensor& whole = column.literal.tensor;
    TensorType type = whole.type();
    type.shape[0] = std::ssize(rows);
    Tensor batch(std::move(type));
    const std::size_t bytes = whole.bytes() / rows_;
    std::byte* next = batch.data();
    for (const std::int64_t row : rows) next = std::copy_n(whole.data() + row * bytes, bytes, next);
    (feed++)->literal.tensor = std::move(batch);
  }
}

std::int64_t fingerprint_of(const std::vector<Feed>& feeds) {
  std::int64_t sum = 0;  // So that the order of the options does not matter.
  for (const Feed& feed : feeds) {
    uLong checksum = 0;
    const auto add = [&](std::string_view bytes) {
      if (!bytes.empty())
        checksum = crc32_z(checksum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
    };
    const Tensor& tensor = feed.literal.tensor;
    add(cat(feed.name, tensor.type()));
    if (tensor.dtype() == DType::String) {
      for (std::int64_t i = 0; i < tensor.count(); ++i) add(cat(tensor.string_at(i), "\n"));
    } else {
      add({reinterpret_cast<const char*>(tensor.data()), tensor.bytes()});
    }
    sum += static_cast<std::int64_t>(checksum);
  }
  return sum;
}

Ints shuffled_rows(std::int64_t rows, std::int64_t seed, std::int64_t epoch) {
  Ints order = axis_range(0, rows);
  if (rows < 2) return order;
  // The standard fixes the engine's stream, but not what std::shuffle makes of it.
  std::seed_seq key{seed, seed >> 32, epoch, epoch >> 32};
  std::mt19937_64 engine(key);
  for (std::size_t i = order.size(); i > 1; --i) std::swap(order[i - 1], order[engine() % i]);
  return order;
}

}  // namespace tsrun
