#pragma once

#include <memory>
#include <optional>
#include <string>

#include "io/file.h"
#include "io/text/encoding.h"

namespace tsrun::csv {

/// No line or record may be longer. It bounds the memory that a stream can take.
inline constexpr std::size_t longest_record = std::size_t{64} << 20;

/// The lines of a file, a pipe or, for "-", standard input, as they arrive. It unpacks gzip, drops
/// a byte-order mark, and turns UTF-16 and UTF-32 into UTF-8.
class LineStream {
 public:
  explicit LineStream(const std::string& path);
  /// For a file that has been read already.
  explicit LineStream(Bytes contents);
  ~LineStream();

  /// Appends one or more whole lines, each with its line end, and waits only for the first.
  /// Returns false if there are no more.
  bool read(std::string& out);

  /// Whether read() would return without waiting, or does so after a wait of that length.
  bool is_ready(int milliseconds = 0);

  /// What has arrived and is not read yet, from the first character that is not white space. It
  /// waits for that character.
  std::string_view peek();

  /// How much of a regular file has been read, from 0 to 1.
  std::optional<double> progress() const;

 private:
  class File;
  class Unpacker;

  void advance();
  void find_encoding();
  void decode();

  std::unique_ptr<File> file_;
  std::unique_ptr<Unpacker> unpacker_;
  std::string bytes_;                 ///< Not decoded yet.
  std::string text_;                  ///< Decoded, and not handed over yet.
  std::size_t whole_lines_ = 0;       ///< The length of those at the start of `text_`.
  std::optional<Encoding> encoding_;  ///< Once enough has arrived to tell.
  bool has_ended_ = false;
};

}  // namespace tsrun::csv
