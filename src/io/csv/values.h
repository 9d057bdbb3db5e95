#pragma once

#include "core/dtype.h"
#include "io/csv/reader.h"
#include "io/csv/spelling.h"

namespace tsrun::csv {

/// Reads the cells of a Reader's current row as numbers, and keeps track of each column's decimal
/// mark. Its errors name the file, the line and the column.
class Values {
 public:
  explicit Values(const Reader& reader);

  /// Stores cells, one after another, as elements of any dtype but string. A float may round, and
  /// nothing else may change. True and false are 1 and 0, and a missing value is NaN for a float.
  void store(std::span<const std::size_t> columns, DType dtype, std::byte* out);

  /// A cell's number as read_plain() takes it, or "nan" if it is missing. It lasts until the next
  /// call.
  std::string_view plain(std::size_t column);

 private:
  template <class T>
  T read(std::size_t column);
  template <class T>
  T read_text(std::size_t column);
  std::string_view quick_plain(std::size_t column);
  void settle_doubt(std::size_t column, char mark);
  Error failure(std::size_t column, std::string_view problem) const;
  Error no_number(std::size_t column) const;
  Error missing_value(std::size_t column, DType dtype) const;
  void check_is_data() const;

  const Reader& reader_;
  std::vector<char> decimal_marks_;  ///< Of each column; 0 until a number shows it.
  char shown_mark_ = 0;              ///< What the first rows show for the whole file, or 0.
  char usual_mark_ = 0;              ///< What goes with the separator, if they show nothing else.
  std::string plain_;
};

}  // namespace tsrun::csv
