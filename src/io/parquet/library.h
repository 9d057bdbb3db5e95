#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "core/dtype.h"

// The seam between tsrun and libtsrun_parquet.so, which is made of arrow/ and loaded only when a
// file needs it. Each side has its own C++ runtime. So no exception crosses, and neither frees what
// the other has allocated.

namespace tsrun::parquet {

/// Null, or why a call failed. It lasts until the next call on that object.
using Failure = const char*;

/// One level of lists.
struct Level {
  const std::int64_t* starts;  ///< One more than there are lists.
  const std::uint8_t* nulls;   ///< A flag for each, or null if there are none.
};

/// A column of some rows, with the elements of all its lists one after another.
struct Cells {
  DType dtype;
  std::int64_t count;
  const void*
      values;  ///< Strings have their bytes here, and one more start than there are strings.
  const std::int64_t* text_starts;
  const std::uint8_t* nulls;
  std::span<const Level> levels;  ///< The outermost first.
};

struct ColumnInfo {
  std::string_view name;
  std::string_view type;  ///< As Arrow names it.
  /// What its elements are read as: Bool, Int64, UInt64, Float32, Float64, or for all else String.
  DType dtype;
  int depth;           ///< How many levels of lists it has.
  bool is_json;        ///< As a whole, a cell is a number, a list or the like, and not a string.
  bool is_string;      ///< Its elements are text in the file too, and not dates or the like.
  std::int64_t bytes;  ///< In all row groups, without compression.
};

enum class Form : std::uint8_t {
  Elements,  ///< In their own dtype.
  Texts,     ///< Each element as text. One that has parts is JSON, less a struct's null fields.
  Whole,     ///< Each cell as one text.
};

/// Of the rows `first`, `first + step`, ..., these columns go on to a FileWriter as they are.
struct Passing {
  std::span<const std::size_t> columns;
  std::int64_t first = 0;
  std::int64_t step = 1;
};

class FileReader {
 public:
  virtual ~FileReader() = default;

  /// The bytes must outlive the reader.
  virtual Failure open(std::string_view bytes) = 0;
  virtual std::span<const ColumnInfo> columns() const = 0;
  virtual std::int64_t rows() const = 0;
  /// The JSON that pandas has stored, if any.
  virtual std::string_view pandas_metadata() const = 0;

  /// Adds an int64 column that the file does not store: `start` in its first row, and so on.
  virtual void add_range(std::string_view name, std::int64_t start, std::int64_t step) = 0;

  /// Goes to the first row, and will read only `columns` and those that are passed on.
  virtual Failure start(std::span<const std::size_t> columns, Passing passing,
                        std::int64_t batch_rows) = 0;
  /// Moves to the next batch. It has no rows at the end.
  virtual Failure next(std::int64_t& rows) = 0;
  /// They last until the next batch.
  virtual Failure cells(std::size_t column, Form form, Cells& cells) = 0;
};

struct WrittenColumn {
  std::string_view name;
  bool has_type;  ///< If not, all its cells are null.
  bool is_binary;
  Cells cells;
  /// If there are any, each run of so many elements is a struct with these fields.
  std::span<const std::string_view> fields;
};

class FileWriter {
 public:
  virtual ~FileWriter() = default;

  /// The file starts with the columns that `source` passes on, under these names. That may read on
  /// another thread meanwhile, and must outlive the writer.
  virtual void take_from(FileReader& source, std::span<const std::string_view> names,
                         std::string_view pandas_metadata) = 0;
  /// All calls have columns of the same types.
  virtual Failure write(std::int64_t rows, std::span<const WrittenColumn> columns) = 0;
  virtual Failure close() = 0;
  /// Those of the file since the last call. They last until the next.
  virtual std::string_view take_bytes() = 0;
};

/// Says whether that much memory may be in use.
using HasRoom = bool (*)(std::size_t bytes);

/// What the library exports, as tsrun_parquet.
struct Library {
  FileReader* (*make_reader)(HasRoom has_room, int threads);
  FileWriter* (*make_writer)(HasRoom has_room, int threads);
};

}  // namespace tsrun::parquet
