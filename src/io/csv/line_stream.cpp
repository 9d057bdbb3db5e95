#include "io/csv/line_stream.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <utility>

#include "core/error.h"
#include "io/descriptor.h"
#include "io/file.h"
#include "io/large_data.h"
#include "io/parquet/reader.h"
#include "io/tables/workbook.h"
#include "io/tensors/compression.h"
#include "io/tensors/inflater.h"
#include "io/tensors/zip.h"

namespace tsrun::csv {
namespace {

constexpr std::size_t block_size = std::size_t{64} << 10;
using Block = std::array<char, block_size>;

void check_is_text(std::string_view start) {
  refuse_workbook(start);
  if (is_zip(start))
    throw Error("this is a workbook or an archive, not CSV").hint("save the sheet as CSV");
  if (parquet::has_signature(start))
    throw Error("this is Parquet, not CSV")
        .hint("end its name in .parquet, or say --input-format parquet");
  if (!looks_like_text(start)) throw Error("this is a binary file, not text");
}

}  // namespace

class LineStream::File {
 public:
  explicit File(const std::string& path) : file_(open_for_reading(path)) {}
  explicit File(Bytes contents) : contents_(std::move(contents)) {}

  /// What has arrived, until the next call. Empty only at the end.
  std::string_view read() {
    if (contents_) {
      const std::size_t size = std::min(block_size, contents_->size - taken_);
      copy_all(contents_->slice(taken_, size), reinterpret_cast<std::byte*>(block_.data()));
      taken_ += size;
      return {block_.data(), size};
    }
    while (true) {
      const ssize_t got = ::read(file_.get(), block_.data(), block_.size());
      if (got >= 0) return {block_.data(), static_cast<std::size_t>(got)};
      if (errno != EINTR && errno != EAGAIN) {
        throw Error("cannot read the file: ", system_reason(errno));
      }
      is_ready(-1);
    }
  }

  bool is_ready(int milliseconds = 0) const {
    if (contents_) return true;
    pollfd request{file_.get(), POLLIN, 0};
    return poll(&request, 1, milliseconds) > 0;
  }

  std::optional<double> progress() const {
    struct stat status = {};
    if (fstat(file_.get(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
      return std::nullopt;
    return static_cast<double>(lseek(file_.get(), 0, SEEK_CUR)) /
           static_cast<double>(status.st_size);
  }

 private:
  Descriptor file_{-1};
  std::optional<Bytes> contents_;  ///< In place of `file_`.
  std::size_t taken_ = 0;
  Block block_;
};

/// Unpacks the members of a gzip file, a block at a time.
class LineStream::Unpacker {
 public:
  bool needs_input() const { return rest_.empty() && !is_full_; }

  /// Nothing stands for the end of the file.
  void give(std::string_view packed) {
    if (packed.empty() && !inflater_.is_at_end()) throw inflater_.truncation();
    packed_ = packed;
    rest_ = packed_;
  }

  std::string_view unpack() {
    const std::size_t size = inflater_.unpack(rest_, block_);
    is_full_ = size == block_size && !inflater_.is_at_end();
    return {block_.data(), size};
  }

 private:
  Inflater inflater_{Inflater::Header::Gzip};
  bool is_full_ = false;
  std::string packed_;
  std::string_view rest_;  ///< Of `packed_`.
  Block block_;
};

LineStream::LineStream(const std::string& path) : file_(std::make_unique<File>(path)) {}
LineStream::LineStream(Bytes contents) : file_(std::make_unique<File>(std::move(contents))) {}
LineStream::~LineStream() = default;

bool LineStream::read(std::string& out) {
  while (whole_lines_ == 0 && !has_ended_) advance();
  out.append(text_, 0, whole_lines_);
  text_.erase(0, whole_lines_);
  return std::exchange(whole_lines_, 0) > 0;
}

bool LineStream::is_ready(int milliseconds) {
  while (whole_lines_ == 0 && !has_ended_) {
    if ((!unpacker_ || unpacker_->needs_input()) && !file_->is_ready(milliseconds)) return false;
    advance();
  }
  return true;
}

std::string_view LineStream::peek() {
  while (true) {
    const std::size_t first = text_.find_first_not_of(" \t\r\n");
    if (first != std::string::npos) return std::string_view(text_).substr(first);
    if (has_ended_) return {};
    advance();
  }
}

std::optional<double> LineStream::progress() const { return file_->progress(); }

/// Takes one more block, waiting for the file at most once.
void LineStream::advance() {
  if (!unpacker_ || unpacker_->needs_input()) {
    const std::string_view block = file_->read();
    has_ended_ = block.empty();
    if (unpacker_) unpacker_->give(block);
    if (!unpacker_) bytes_ += block;
  }
  if (!unpacker_ && !encoding_ && is_gzip(bytes_) && !has_ended_) {
    unpacker_ = std::make_unique<Unpacker>();
    unpacker_->give(std::exchange(bytes_, {}));
  }
  if (unpacker_ && !has_ended_) bytes_ += unpacker_->unpack();

  const std::size_t old_size = text_.size();
  decode();
  if (has_ended_ && !text_.empty()) text_ += '\n';
  const std::size_t last = std::string_view(text_).substr(old_size).find_last_of("\r\n");
  if (last != std::string_view::npos) whole_lines_ = old_size + last + 1;
  if (text_.size() > longest_record) {
    throw Error("a line is longer than the limit of ", byte_size(longest_record));
  }
}

void LineStream::find_encoding() {
  constexpr std::size_t widest_unit = 4;
  const std::size_t size = bytes_.size();
  if (size < widest_unit && !has_ended_ && bytes_.find_first_of("\r\n") == std::string::npos)
    return;
  // A block may end inside a character.
  const std::string_view start(bytes_.data(),
                               size < widest_unit ? size : size - size % widest_unit);
  check_is_text(start);
  encoding_ = encoding_of(start);
  bytes_.erase(0, encoding_->mark.size());
}

void LineStream::decode() {
  if (!encoding_) find_encoding();
  if (!encoding_) return;
  std::string_view rest = bytes_;
  if (encoding_->unit == 1) {
    text_ += std::exchange(rest, {});
  } else {
    decode_wide(rest, *encoding_, has_ended_, text_);
  }
  bytes_.erase(0, bytes_.size() - rest.size());
}

}  // namespace tsrun::csv
