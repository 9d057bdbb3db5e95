#include "tools/train/dataset.h"

#include <zlib.h>

#include <cmath>

namespace tsrun {
namespace {

class Fingerprint {
 public:
  Fingerprint(const std::string& name, const TensorType& type) { add(cat(name, type)); }

  void add(const Tensor& tensor) {
    if (tensor.dtype() != DType::String)
      return add({reinterpret_cast<const char*>(tensor.data()), tensor.bytes()});
    for (std::int64_t i = 0; i < tensor.count(); ++i) add(cat(tensor.string_at(i), "\n"));
  }

  /// These are added up, so that the order of the options does not matter.
  std::int64_t value() const { return static_cast<std::int64_t>(checksum_); }

 private:
  void add(std::string_view bytes) {
    if (!bytes.empty())
      checksum_ = crc32_z(checksum_, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  }

  uLong checksum_ = 0;
};

void for_each_converted(const StoredRows& rows, DType dtype,
                        const std::function<void(const Tensor&)>& use) {
  const std::int64_t piece = rows.rows_in_piece();
  for (std::int64_t first = 0; first < rows.count(); first += piece) {
    const Literal stored = rows.take_run(first, piece);
    try {
      use(convert(stored, dtype));
    } catch (Error& error) {
      if (first > 0) error.hint("that index counts from row ", first);
      throw;
    }
  }
}

bool surely_converts(DType from, DType to) {
  return from == to || (is_float(to) && is_float(from)) ||
         (is_float(to) && is_integer(from) && size_of(from) < size_of(to));
}

/// Small data is converted once. Large data is converted batch by batch, but a value that does not
/// fit should not wait for its batch.
void prepare_rows(StoredRows& rows, DType dtype) {
  const auto most_elements = static_cast<std::int64_t>(small_data_bytes / size_of(dtype));
  if (rows.is_in_memory() || (rows.type().count() <= most_elements && dtype != DType::String)) {
    rows = StoredRows({convert(rows.whole(), dtype)});
  } else if (!surely_converts(rows.type().dtype, dtype)) {
    for_each_converted(rows, dtype, [](const Tensor&) {});
  }
}

}  // namespace

Dataset::Dataset(std::vector<DataColumn> columns, Session& session) : columns_(std::move(columns)) {
  for (const auto& [name, rows] : columns_)
    feeds_.push_back(
        {name, rows.is_in_memory() || rows.count() == 0 ? rows.whole() : rows.take_run(0, 1)});
  const std::vector<FeedType> types = session.types_of(feeds_);
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    auto& [name, rows] = columns_[i];
    if (rows.count() == 0) {
      throw Error("the data for '", name, "' have no rows: their shape is ", rows.type().shape)
          .hint("a value that every step gets whole goes in --feed");
    }
    if (i == 0) rows_ = rows.count();
    if (rows.count() != rows_) {
      throw Error("the data for '", name, "' have ", counted(rows.count(), "row"),
                  ", but those for '", columns_[0].name, "' have ", rows_);
    }
    dtypes_.push_back(types[i].type.dtype);
    feeds_[i].literal = {};
    try {
      prepare_rows(rows, dtypes_[i]);
    } catch (Error& error) {
      error.within(cat("the data for '", name, "' must be ", dtypes_[i]));
      throw;
    }
  }
}

void Dataset::fill(std::span<const std::int64_t> rows, std::vector<Feed>& feeds) const {
  const std::span<Feed> own = std::span(feeds).last(columns_.size());
  for (std::size_t i = 0; i < own.size(); ++i) {
    own[i].literal = columns_[i].rows.take(rows);
    if (own[i].literal.tensor.dtype() != dtypes_[i])
      own[i].literal = {convert(own[i].literal, dtypes_[i])};
  }
}

std::string Dataset::first_nan() const {
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    if (!is_float(dtypes_[i])) continue;
    std::int64_t before = 0;
    bool is_found = false;
    for_each_converted(columns_[i].rows, DType::Float64, [&](const Tensor& piece) {
      if (is_found) return;
      const auto values = piece.elements<double>();
      const auto nan = std::ranges::find_if(values, [](double x) { return std::isnan(x); });
      before += nan - values.begin();
      is_found = nan != values.end();
    });
    if (!is_found) continue;
    const std::int64_t width = element_count(columns_[i].rows.type().shape) / rows_;
    return cat("row ", before / width + 1, " of '", columns_[i].name, "'",
               width > 1 ? cat(", in column ", before % width + 1) : "");
  }
  return {};
}

std::int64_t Dataset::fingerprint() const {
  std::int64_t sum = 0;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    const auto& [name, rows] = columns_[i];
    Fingerprint print(name, {dtypes_[i], rows.type().shape});
    for_each_converted(rows, dtypes_[i], [&](const Tensor& piece) { print.add(piece); });
    sum += print.value();
  }
  return sum;
}

std::int64_t fingerprint_of(const std::vector<Feed>& feeds) {
  std::int64_t sum = 0;
  for (const Feed& feed : feeds) {
    Fingerprint print(feed.name, feed.literal.tensor.type());
    print.add(feed.literal.tensor);
    sum += print.value();
  }
  return sum;
}

}  // namespace tsrun
